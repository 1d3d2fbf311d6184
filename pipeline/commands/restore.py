"""Publish an earlier version of a split again."""

import argparse
import os

from clipshard import storage
from clipshard.settings.field import checked
from clipshard.settings.run import split_name
from clipshard.text import counted, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output_path", metavar="OUT", help="The dataset's folder.")
    parser.add_argument("--split", required=True, help="The split to restore.")
    parser.add_argument("--version", type=int, help="A version that `inspect` lists. The default is the one before.")


def run(arguments: argparse.Namespace) -> int:
    from clipshard.dataset.paths import SplitPaths
    from clipshard.dataset.restore import restore

    output = storage.absolute(os.path.expanduser(arguments.output_path))
    found = restore(SplitPaths(output, checked("--split", arguments.split, split_name)), arguments.version)
    print(
        printable(
            f"Restored version {found.restored_from} of {found.split} as version {found.version}: "
            f"{counted(found.num_examples, 'record')}. Version {found.version - 1} is kept."
        )
    )
    return 0

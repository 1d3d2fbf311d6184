"""Check every checksum, count and index entry of a dataset."""

import argparse
import os

from clipshard import storage
from clipshard.errors import DatasetError, UsageError
from clipshard.text import byte_size, counted, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output_path", metavar="OUT", help="The dataset's folder.")
    parser.add_argument("--split", help="Check only this split's files. Label numbers are compared over all.")
    parser.add_argument("--deep", action="store_true", help="Also decode every frame.")


def run(arguments: argparse.Namespace) -> int:
    from clipshard.dataset.description import split_names
    from clipshard.dataset.differences import split_differences
    from clipshard.dataset.split import all_splits
    from clipshard.dataset.verify import label_faults, split_faults
    from clipshard.storage.own_folders import META

    output = storage.absolute(os.path.expanduser(arguments.output_path))
    names = split_names(output)
    if not names and not any("-of-" in name or name == f"{META}/" for name in storage.names(output)):
        raise UsageError(f"{arguments.output_path} holds no dataset.")
    if not names:
        raise DatasetError(f"{arguments.output_path} has no published split: {META}/ describes none.")
    faults, descriptions = 0, []

    def fault(line: str) -> None:
        nonlocal faults
        faults += 1
        print(printable(line), flush=True)

    splits = all_splits(output)
    if arguments.split and arguments.split not in splits:
        splits[arguments.split] = DatasetError(
            f"{output} has no split {arguments.split!r}. It has: {', '.join(names)}."
        )
    for name, split in splits.items():
        if isinstance(split, DatasetError):
            if arguments.split in (None, name):
                fault(str(split))
            continue
        found, before = split.description, faults
        descriptions.append(found)
        _ = [field.type for field in found.fields]  # A type that is unknown here raises, and is no damage.
        if arguments.split in (None, name):
            for line in split_faults(split, arguments.deep):
                fault(line)
            size = f"{counted(found.num_examples, 'record')} in {counted(len(found.shards), 'shard')}"
            verdict = "whole" if faults == before else "DAMAGED"
            print(printable(f"{name}: {verdict}; {size}, {byte_size(found.size)}."))
    for line in label_faults(descriptions):
        fault(line)
    for line in split_differences(descriptions):
        print(printable(f"Warning: {line}"))
    if faults:
        print(
            f"{counted(faults, 'fault')}. Leave the files where they are, and run the build again with --recheck. "
            "It keeps the intact records, and decodes the damaged ones afresh."
        )
    return 1 if faults else 0

"""Write a manifest for a folder that holds a folder of videos or sound files for each class."""

import argparse
import shlex
import sys
from typing import Any

from clipshard.errors import UsageError
from clipshard.manifest.scan import scan
from clipshard.settings.field import Parser, exact, optional, path, whole
from clipshard.text import counted, printable

_FRACTION = exact("a number between 0 and 1, such as 0.2", lambda fraction: 0 < fraction < 1)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="Local, gs:// or s3://.")
    parser.add_argument(
        "--csv_path",
        "--csv-path",
        help="The manifest to write. Unset, DIR/train.csv, or one named for each split's folder, such as val.",
    )
    parser.add_argument(
        "--validation_fraction",
        "--validation-fraction",
        help="Hold this share of each class out, in a second manifest beside the first.",
    )
    parser.add_argument("--seed", default="0", help="The seed that chooses the videos to hold out. Unset, 0.")
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="Replace manifests that exist. With the same seed and fraction, listed videos stay in their list.",
    )


def run(arguments: argparse.Namespace) -> int:
    result = scan(
        _checked("DIR", path, arguments.folder),
        _checked("--csv_path", optional(path), arguments.csv_path),
        _checked("--validation_fraction", optional(_FRACTION), arguments.validation_fraction),
        _checked("--seed", whole(0), arguments.seed),
        arguments.overwrite,
    )
    for warning in result.warnings:
        print(printable(warning), file=sys.stderr)
    for manifest, videos in result.manifests.items():
        classes = counted(len({video.label for video in videos} - {""}), "class")
        print(printable(f"Wrote {manifest}: {counted(len(videos), 'video')}, {classes}."))
    print("Next:")
    for manifest in result.manifests:
        print(printable(f"  clipshard build --csv_path={shlex.quote(manifest)} --output_path=out"))
    return 0


def _checked(name: str, parse: Parser[Any], value: str | None) -> Any:
    try:
        return parse(value)
    except ValueError as error:
        raise UsageError(f"{name} must be {error}, not {value!r}.") from None

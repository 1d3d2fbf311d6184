"""Turn a folder of raw videos into a trainer's folder of clips and captions: scan, build and export in one."""

import argparse
import dataclasses
import os
import sys
from collections.abc import Iterable
from pathlib import PurePosixPath

from clipshard import storage
from clipshard.errors import UsageError
from clipshard.manifest.split_names import kind_of_folder
from clipshard.pipeline.commands import build, export
from clipshard.pipeline.unused_modules import hide_unused_modules
from clipshard.settings.field import checked, path
from clipshard.text import printable

_DATASET = "dataset"
_DECIDED = ("csv_path", "output_path", "split", "video_root_path", "limit")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "clipshard prepare DIR DEST --config wan|ltx|FILE [--names id] [settings]"
    parser.add_argument("folder", metavar="DIR", help="The videos, each with its caption in a .txt file beside it.")
    parser.add_argument(
        "destination", metavar="DEST", help=f"Gets the clips in train/, and the dataset in {_DATASET}/."
    )
    export.add_names_flag(parser, "source")
    build.add_settings(parser, without=_DECIDED)


def run(arguments: argparse.Namespace) -> int:
    from clipshard.manifest.scan import scan

    if not arguments.config:
        raise UsageError("Say which model the clips are for: --config wan, --config ltx, or a file of your own.")
    settings = build.chosen_settings(arguments, [])
    folder, destination = checked("DIR", arguments.folder, path), checked("DEST", arguments.destination, path)
    if decided := [name for name in (*_DECIDED, "beam") if getattr(settings, name)]:
        raise UsageError(f"The config sets {decided[0]}. For that, run clipshard scan, build and export one by one.")
    _check_apart(_whole(folder), _whole(destination))
    output = storage.join(destination, _DATASET)
    first_list = storage.join(output, "_lists", "train.csv")
    listed = scan(
        folder,
        first_list,
        overwrite=True,
        from_top=True,
        wants_captions=True,
        encoding=settings.encoding,
        with_images=bool(settings.image_rate),
    )
    for warning in listed.warnings:
        print(printable(warning), file=sys.stderr)
    _check_no_split_is_left(output, destination, listed.manifests)
    if arguments.owns_process:
        hide_unused_modules(settings, [])
    for manifest in listed.manifests:
        own = dataclasses.replace(settings, csv_path=manifest, output_path=output, video_root_path=folder)
        if built := build.build_and_tell(own, []):
            export.export_and_tell(output, destination, "folder", built.split, arguments.names, [])
    return 0


def _check_apart(folder: str, destination: str) -> None:
    if destination.startswith(folder):
        raise UsageError("DEST is inside DIR, so the next run would take its clips for footage. Choose another.")
    top = folder.removeprefix(destination).partition("/")[0]
    if folder.startswith(destination) and (top.lower() == _DATASET or kind_of_folder(top)):
        raise UsageError(f"DIR is within DEST/{top}, where the results may go. Choose another DEST.")


def _check_no_split_is_left(output: str, destination: str, manifests: Iterable[str]) -> None:
    """Its videos may have moved to another split, and would then be in both."""
    from clipshard.dataset.description import split_names

    for split in sorted(set(split_names(output)) - {PurePosixPath(each).stem for each in manifests}):
        if storage.names(left := storage.join(destination, split)):
            raise UsageError(f"DIR no longer has the split {split!r}. Delete {left}, or choose another DEST.")


def _whole(folder: str) -> str:
    return storage.join(folder if storage.scheme(folder) else os.path.realpath(folder), "")

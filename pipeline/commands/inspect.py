"""Describe a dataset, one of its records, or any TFRecord files."""

import argparse
import dataclasses
import json
import os
import sys
from collections.abc import Iterable
from typing import Any

from clipshard import storage
from clipshard.errors import DatasetError, UsageError
from clipshard.storage.own_folders import META
from clipshard.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="OUT", nargs="+", help="A dataset's folder, or TFRecord files or folders.")
    parser.add_argument("--json", action="store_true", help="Print JSON, with every label and setting.")
    parser.add_argument("--split", help="Only this split.")
    parser.add_argument("--id", help="Describe this record.")
    parser.add_argument(
        "--export", metavar="FILE", help="With --id: write the record as an .mp4 file, or its sound as a .wav file."
    )
    parser.add_argument("--overwrite", action="store_true", help="Let --export replace a file that is no export.")
    parser.add_argument("--all", action="store_true", help="Read TFRecord files to their ends, however large.")


def run(arguments: argparse.Namespace) -> int:
    paths = [os.path.expanduser(path) for path in arguments.paths]
    if arguments.export is not None and arguments.id is None:
        raise UsageError("--export needs --id, to say which record. clipshard inspect OUT shows some ids.")
    if len(paths) == 1 and f"{META}/" in storage.names(paths[0]):
        return _dataset(paths[0], arguments)
    _files(paths, arguments)
    return 0


def _show(content: Any, lines: Iterable[str], as_json: bool) -> None:
    if as_json:
        # JSON escapes every control character but this one.
        print(json.dumps(content, indent=1, default=dataclasses.asdict).replace("\x7f", "\\u007f"))
    else:
        print("\n".join(lines).rstrip())


def _files(paths: list[str], arguments: argparse.Namespace) -> None:
    from clipshard.report.inspection.foreign import files_overview
    from clipshard.report.inspection.tables import files_lines

    if arguments.id is not None or arguments.split is not None:
        raise UsageError(f"--id and --split need one dataset's folder, and {paths[0]} has no {META}/ in it.")
    overview = files_overview(paths, arguments.all)
    _show(overview, files_lines(paths, overview), arguments.json)


def _dataset(path: str, arguments: argparse.Namespace) -> int:
    from clipshard.dataset.differences import split_differences
    from clipshard.report.inspection.overview import find_record, record_overview, split_overview
    from clipshard.report.inspection.splits import open_splits
    from clipshard.report.inspection.tables import dataset_lines, record_lines

    splits, faults = open_splits(path, arguments.split)
    if arguments.id is None:
        overviews = {}
        for split in splits:
            try:
                overviews[split.paths.split] = split_overview(split)
            except DatasetError as error:
                faults.append(str(error))
        warnings = list(split_differences(split.description for split in splits))
        lines = [*dataset_lines(path, overviews), *(printable(f"Warning: {warning}") for warning in warnings)]
        _show({"splits": overviews, "faults": faults, "warnings": warnings}, lines, arguments.json)
    for fault in faults:
        print(printable(f"clipshard: {fault}"), file=sys.stderr)
    if arguments.id is None:
        return 1 if faults else 0
    split, entry = find_record(splits, arguments.id)
    record = record_overview(split, entry)
    lines = list(record_lines(record, split.description.fields))
    if arguments.export is not None:
        from clipshard.report.inspection.export import export

        export(split, entry, os.path.expanduser(arguments.export), arguments.overwrite)
        lines.append(printable(f"Wrote {arguments.export}"))
    _show(record, lines, arguments.json)
    return 0

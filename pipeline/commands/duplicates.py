"""Find the clips that are copies of each other, within and across splits."""

import argparse
from typing import TYPE_CHECKING

from clipshard import storage
from clipshard.errors import DatasetError, UsageError
from clipshard.settings.cores import usable_cores
from clipshard.text import counted, printable

if TYPE_CHECKING:
    from clipshard.dataset.split import Split


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output_path", metavar="OUT", help="The dataset's folder.")
    parser.add_argument("--workers", type=int, help="How many clips to read at once. The default is one a core.")


def run(arguments: argparse.Namespace) -> int:
    search_and_tell(arguments.output_path, arguments.workers)
    return 0


def search_and_tell(output_path: str, workers: int | None = None) -> None:
    from tqdm import tqdm

    from clipshard.curation.duplicates.list_file import Remark, across_splits
    from clipshard.curation.duplicates.search import search

    if workers is not None and workers < 1:
        raise UsageError(f"--workers must be 1 or more, and is {workers}.")
    splits = _splits_to_compare(output_path)
    with tqdm(desc="Reading", unit=" clips", disable=None, leave=False) as progress:
        findings = search(splits, workers or usable_cores(), progress.update)
    groups, names = findings.groups, ", ".join(split.paths.split for split in splits)
    print(printable(f"Compared {counted(findings.compared, 'clip')} of {names}, and read {findings.read:,} of them."))
    if findings.blank:
        print(f"{counted(findings.blank, 'clip')} with a blank or plain picture could not be compared.")
    if findings.returning:
        print(
            f"The next build brings back {counted(findings.returning, 'clip')} for which no kept copy is certain. "
            "Search again after it."
        )
    path = printable(storage.join(output_path, "_meta", "duplicates.csv"))
    if not groups:
        print(f"There are no duplicates, so {path} lists none.")
        return
    leaks = sum(bool(across_splits(group)) for group in groups)
    unkept = sum(not member.keep for group in groups for member in group)
    print(f"Found {counted(len(groups), 'group')} of duplicates, with {leaks:,} across splits. The list is {path}.")
    print(f"It marks {counted(unkept, 'clip')} to drop. Builds with --drop_duplicates leave those out.")
    unremarked = "", Remark.EDITED, Remark.RETURNS
    if differing := sum(member.keep and member.note not in unremarked for group in groups for member in group):
        print(f"It keeps {counted(differing, 'similar clip')} too, and its column `note` says why.")


def _splits_to_compare(output_path: str) -> list["Split"]:
    from clipshard.report.inspection.splits import open_splits

    splits, faults = open_splits(output_path)
    if faults:  # A list made without one split would let that split's duplicates back in.
        raise DatasetError("\n".join(faults))
    has_real_split = any(not split.description.is_trial for split in splits)
    compared = []
    for split in splits:
        if not split.format.stores_frames:
            print(printable(f"{split.paths.split} is left out, because it stores no frames."))
        elif split.description.is_trial and has_real_split:
            print(printable(f"{split.paths.split} is left out, because it is a trial set that --limit made."))
        else:
            compared.append(split)
    if not compared:
        raise UsageError(f"{output_path} stores no frames to compare. Build it with another frame_format.")
    return compared

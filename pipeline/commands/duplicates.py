"""Find the clips that are copies of each other, within and across splits."""

import argparse
from typing import TYPE_CHECKING

from clipshard import storage
from clipshard.errors import DatasetError, UsageError
from clipshard.settings.cores import usable_cores
from clipshard.text import byte_size, counted, printable

if TYPE_CHECKING:
    from clipshard.dataset.split import Split

MAX_CLIPS = 2_000_000
_BYTES_A_CLIP = 3600
"""What matching takes, going by the measurement in docs/performance.md."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output_path", metavar="OUT", help="The dataset's folder.")
    parser.add_argument("--workers", type=int, help="How many clips to read at once. The default is one a core.")
    parser.add_argument(
        "--max_clips",
        type=int,
        default=MAX_CLIPS,
        help=f"Refuse to compare more clips than this, over all splits. The default is {MAX_CLIPS:,}. "
        f"Each million takes about {byte_size(10**6 * _BYTES_A_CLIP)} of memory.",
    )


def run(arguments: argparse.Namespace) -> int:
    search_and_tell(arguments.output_path, arguments.workers, arguments.max_clips)
    return 0


def search_and_tell(output_path: str, workers: int | None = None, max_clips: int = MAX_CLIPS) -> None:
    from tqdm import tqdm

    from clipshard.curation.duplicates.list_file import Remark, across_splits
    from clipshard.curation.duplicates.search import search

    if workers is not None and workers < 1:
        raise UsageError(f"--workers must be 1 or more, and is {workers}.")
    if max_clips < 1:
        raise UsageError(f"--max_clips must be 1 or more, and is {max_clips}.")
    splits = _splits_to_compare(output_path)
    _check_size(output_path, splits, max_clips)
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


def _check_size(output_path: str, splits: list["Split"], max_clips: int) -> None:
    """The clips that are dropped as duplicates stay in the search, so they count."""
    from clipshard.curation.duplicates.list_file import DUPLICATE

    clips = sum(split.description.num_examples + split.description.dropped.get(DUPLICATE, 0) for split in splits)
    if clips > max_clips:
        raise UsageError(
            f"{output_path} has {clips:,} clips to compare, and the limit is {max_clips:,}. The search holds them "
            f"all at once, which would take about {byte_size(clips * _BYTES_A_CLIP)} of memory. "
            f"If this machine has that much, pass --max_clips {clips}."
        )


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

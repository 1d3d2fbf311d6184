"""Warns of manifests that can be built, but most likely not to what their author means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from clipshard.manifest.paths import some_cells
from clipshard.manifest.table import Origin, column_key
from clipshard.media.units import MICROSECONDS
from clipshard.records.rows import Row

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_SPAN = re.compile(r"(^|[\s;])\d+\.\d+[\s,-]\d+\.\d+($|[\s;])", re.ASCII)
_LIST = re.compile(r"""\[\s*(["'\d.\[-].*)?\]""", re.ASCII | re.DOTALL)
_RATE_COLUMNS = ("fps", "framerate", "videofps")
_FEWEST_DOUBTFUL_CLASSES = 10_000


def check_labels(labels: Mapping[str, str], has_label_map: bool, origin: Origin) -> None:
    """Warn of labels that are no classes. A label map vouches for its names."""
    if labels and not has_label_map and (doubt := _label_doubt(dict(sorted(labels.items())))):
        origin.warn(doubt)
    spellings: dict[str, str] = {}
    for label in sorted(labels):
        if (other := spellings.setdefault(unicodedata.normalize("NFKC", label).casefold(), label)) != label:
            origin.warn(f"the labels {some_cells(sorted({other, label}))} look alike, but are two classes.")
            break


def _label_doubt(labels: Mapping[str, str]) -> str | None:
    """`labels` has the path of one video for each label."""
    shown = some_cells(labels)
    if all(re.fullmatch(r"\d+\.0", label) for label in labels):
        return f"the labels ({shown}) are text, not class numbers. To keep their values, write them without `.0`."
    if all(re.fullmatch(r"0|[1-9][0-9]{0,17}", label) for label in labels):
        if (classes := max(map(int, labels)) + 1) <= max(_FEWEST_DOUBTFUL_CLASSES, 10 * len(labels)):
            return None
        return (
            f"whole-number labels keep their values, so these {len(labels):,} make {classes:,} classes. "
            "To number them from 0, list them in a --label_map. If they are amounts, pass --number_columns."
        )
    numbers = [label for label in labels if _NUMBER.fullmatch(label)]
    if 2 * len(numbers) > len(labels) and any(re.search(r"[.,]\d", label) for label in numbers):
        return (
            f"the labels ({shown}) look like scores, but each becomes a class. To store them as numbers, pass "
            "--number_columns. If they are several labels in a cell, pass --label_separator."
        )
    if found := [label for label in labels if _SPAN.search(label)]:
        return (
            f"the labels ({some_cells(found)}) look like spans of time, but each becomes a class. "
            "Pass --span_columns and --span_format."
        )
    if found := [label for label in labels if _LIST.fullmatch(label)]:
        return f"the labels ({some_cells(found)}) look like lists, but each becomes one class. Pass --list_columns."
    for mark in ";|,":
        if found := [label for label in labels if mark in label and _is_several(label, mark, labels)]:
            return (
                f"the labels ({some_cells(found)}) look like several in a cell, but each becomes one class. "
                f"Pass --label_separator '{mark}'."
            )
    return None


def _is_several(label: str, mark: str, labels: Mapping[str, str]) -> bool:
    """A folder's name is one class. So, as a rule, is one with a comma and a space, such as `man speaking, softly`."""
    if label in labels[label].split("/")[:-1]:
        return False
    parts = label.split(mark)
    return mark != "," or not parts[1].startswith(" ") or all(part.strip() in labels for part in parts)


def time_counts(rows: Sequence[Row]) -> Counter[str]:
    """Count what tells frame numbers from seconds."""
    spans = [(row.start_us, row.end_us) for row in rows if row.end_us]
    spans += [(segment.start_us, segment.end_us) for row in rows for segment in row.segments]
    if any(time % MICROSECONDS for span in spans for time in span):
        return Counter(fractions=1)
    long = sum(end - start >= 100 * MICROSECONDS for start, end in spans)
    return Counter(spans=len(spans), long=long, odd=sum(bool(start % (5 * MICROSECONDS)) for start, _ in spans))


def check_for_frame_numbers(
    counts: Counter[str], names: Collection[str], timed: Collection[str], origin: Origin
) -> None:
    """Warn if times that are read as seconds are all whole numbers, and something more points to frames."""
    if not timed or counts["fractions"]:
        return
    spans, rate = counts["spans"], min((name for name in names if column_key(name) in _RATE_COLUMNS), default=None)
    # People who cut long clips by the second choose round numbers.
    are_long_and_odd = 2 * counts["long"] >= spans and 2 * counts["odd"] > spans > 2
    if (rate and spans) or any("frame" in column_key(name) for name in timed) or are_long_and_odd:
        advice = f"--time_rate {rate}" if rate else "their rate as --time_rate"
        origin.warn(f"the times look like frame numbers, but are read as seconds. If they count frames, pass {advice}.")

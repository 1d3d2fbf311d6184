"""The values of the settings that give frames their size, and clips their number of frames."""

import re
from collections.abc import Iterable
from typing import Any

LARGEST_SIDE, MOST_FRAMES = 8192, 1_000_000
BUCKET_SETTINGS = ("frame_counts", "size_buckets", "max_pixels")

Size = tuple[int, int]
"""A height and a width."""
FrameCounts = tuple[int, ...] | str
"""Counts that rise, or a rule in the form `4n+1`."""


class Buckets(tuple[Size, ...]):
    """Descriptions and messages spell each as HEIGHTxWIDTH."""

    __slots__ = ()


def size(value: Any) -> Size:
    spelled = "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    match = re.fullmatch(r"\s*(\d{1,5})\s*[xX\u00d7]\s*(\d{1,5})\s*", spelled)
    if not match or not all(2 <= int(side) <= LARGEST_SIDE for side in match.groups()):
        raise ValueError(f"HEIGHTxWIDTH, such as 224x224, each from 2 to {LARGEST_SIDE}")
    return int(match[1]), int(match[2])


def _items(value: Any) -> Iterable[Any]:
    return value if isinstance(value, list | tuple) else str(value).strip().strip("[],").split(",")


def size_buckets(value: Any) -> Buckets:
    try:
        return Buckets(dict.fromkeys(map(size, _items(value))))
    except ValueError:
        raise ValueError(f"sizes as HEIGHTxWIDTH, such as 480x832,832x480, each from 2 to {LARGEST_SIDE}") from None


def frame_counts(value: Any) -> FrameCounts:
    rule = re.fullmatch(r"([1-9]\d{0,5})\*?[nk](?:\+(\d{1,6}))?", "".join(str(value).lower().split()))
    if rule:
        return f"{rule[1]}n+{int(rule[2] or 0)}"
    words = [str(each).strip() for each in _items(value)]
    if not all(re.fullmatch(r"\d{1,7}", word) and 1 <= int(word) <= MOST_FRAMES for word in words):
        raise ValueError(f"counts from 1 to {MOST_FRAMES:,}, such as 49,81, or a rule such as 4n+1")
    return tuple(sorted(set(map(int, words))))


def fitting_count(counts: FrameCounts, frames: int) -> int:
    """Return the largest of the counts that is at most `frames`, or 0. In a rule, n is 0 or more."""
    if isinstance(counts, tuple):
        return max((count for count in counts if count <= frames), default=0)
    step, first = map(int, counts.split("n+"))
    return frames - (frames - first) % step if frames >= first else 0


def spelled(counts: FrameCounts) -> str:
    return counts if isinstance(counts, str) else ",".join(map(str, counts))

"""Reads the order of a series of images from their names, such as `7.jpg`, `0007_cam1.jpg` or `1305031102.17.png`."""

import glob
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from fnmatch import fnmatchcase
from fractions import Fraction
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

_WHOLE = re.compile(r"[0-9]+")
_TIME = re.compile(
    r"(?P<date>(?:19|20)\d\d[-_.]?\d\d[-_.]?\d\d[-_ T]?)?"
    r"(?P<clock>\d\d(?(date)[-_:.]?|[-_:])\d\d(?(date)[-_:.]?|[-_:])\d\d)"
    r"(?:(?:\.|[-_]?(?=(?:\d{3})+(?!\d)))(?P<part>\d+))?(?!\d)"
    r"|(?P<day>(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d)(?!\d)"
    r"|\d+\.\d+|1\d{9}[-_](?:\d{3})+(?!\d)|\d+",
    re.ASCII,
)
"""A time of day, with or without a date; a date; seconds with a fraction; or a whole number."""


class Numbered(NamedTuple):
    name: str
    number: str
    """As the name spells it."""
    place: int
    """How many images come before it, the missing ones included."""


def in_order(names: Sequence[str]) -> list[Numbered] | None:
    """Return the images in order, or None if the names are not those of one series.

    `take1.10` follows `take1.9`, but `0.12` comes before `0.2`. So the reading that leaves fewer images missing holds.
    """
    counted = _read(names, _WHOLE)
    if counted and counted[-1].place < len(names):
        return counted
    timed = _read(names, _TIME)
    if not timed or timed[-1].place >= 2 * len(names) or _counts_anew(names):  # `cam1.01` and `cam2.01` are no times.
        return counted
    return counted if counted and counted[-1].place <= timed[-1].place else timed


def _counts_anew(names: Sequence[str]) -> bool:
    """Tell whether the last number counts the same frames from 0 under each of some short numbers, such as cameras'."""
    groups: defaultdict[tuple[str, ...], set[int]] = defaultdict(set)
    for *others, last in (_WHOLE.findall(posixpath.splitext(name)[0]) for name in names):
        groups[tuple(others)].add(int(last))
    are_labels = all(any(map(int, others)) and max(map(len, others)) < 4 for others in groups)
    return (
        len(groups) > 1 and are_labels and all(own == set(range(len(names) // len(groups))) for own in groups.values())
    )


def _read(names: Sequence[str], number: re.Pattern[str]) -> list[Numbered] | None:
    """The frame's number is the one that differs in every name. Any others must stay the same, or rise with it."""
    stems = [posixpath.splitext(name)[0] for name in names]
    if len({number.sub("/", stem) for stem in stems}) > 1:
        return None
    rows = sorted(
        (list(map(_value, found := list(number.finditer(stem)))), name, [match[0] for match in found])
        for name, stem in zip(names, stems, strict=True)
    )
    rising = []
    for at, column in enumerate(zip(*(values for values, _, _ in rows), strict=True)):
        least_step = min((after - before for before, after in pairwise(column)), default=1)
        if least_step > 0:
            rising.append((_places(column), at))
        # A short number that changes now and then counts cameras or takes. A long one is the date or the time.
        elif least_step < 0 or (column[0] != column[-1] and not re.fullmatch(r"(?!000).{6,}", rows[0][2][at])):
            return None
    if not rising:
        return None
    places, at = min(rising, key=lambda each: each[0][-1])
    return [Numbered(name, texts[at], place) for (_, name, texts), place in zip(rows, places, strict=True)]


def _value(match: re.Match[str]) -> int | Fraction:
    if match[0].isdigit() and match.lastgroup is None:
        return int(match[0])
    if match["day"]:
        return _day(match["day"])
    if not match["clock"]:
        return Fraction(re.sub("[-_]", ".", match[0]))
    hours, minutes, seconds = map(int, re.findall(r"\d\d", match["clock"]))
    return (
        ((_day(match["date"] or "") * 24 + hours) * 60 + minutes) * 60 + seconds + Fraction(f"0.{match['part'] or 0}")
    )


def _day(date: str) -> int:
    with suppress(ValueError):
        return datetime.strptime(re.sub(r"\D", "", date), "%Y%m%d").toordinal()
    return 0


def _places(numbers: Sequence[int | Fraction]) -> list[int]:
    """A counter moves in multiples of one step. A clock's steps waver, so one of up to 1.5 usual steps is no gap."""
    steps = [after - before for before, after in pairwise(numbers)]
    regular = steps[:-1] if len(steps) > 2 else steps  # Tools that take every n-th frame often add the last one.
    usual = min(regular, default=1)
    if any(step % usual for step in regular):
        usual = median_low(steps)
    places = [0]
    for step in steps:
        places.append(places[-1] + (1 if 2 * step <= 3 * usual else round(Fraction(step, usual))))
    return places


def series_patterns(names: Sequence[str]) -> Iterator[str]:
    """Yield shell patterns that each pick one series out of `names`, the longest series first."""
    groups: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for name in names:
        stem = posixpath.splitext(name)[0]
        for match in (*_WHOLE.finditer(stem), *_TIME.finditer(stem)):
            groups[name[: match.start()], name[match.end() :]].add(name)
    taken: set[str] = set()
    for (before, after), group in sorted(groups.items(), key=lambda each: (-len(each[1]), len("".join(each[0])))):
        if len(group) < 2 or group & taken or not in_order(list(group)):
            continue
        for number in ("*", "[0-9]*", "*[0-9]", "[0-9]*[0-9]"):
            pattern = glob.escape(before) + number + glob.escape(after)
            if {name for name in names if fnmatchcase(name, pattern)} == group:
                taken |= group
                yield pattern
                break

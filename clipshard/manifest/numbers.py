"""Reads a manifest's numbers, and its times exactly, to the microsecond."""

import math
import re
from collections.abc import Callable, Iterable
from decimal import ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from functools import cached_property

from clipshard.manifest.paths import quoted
from clipshard.manifest.table import RowProblem
from clipshard.media.units import MICROSECONDS

_MOST_SECONDS = 10**9
_LARGEST_FLOAT32 = 3.4e38
_LONGEST = 80
_EXACT = Context(prec=100, rounding=ROUND_HALF_EVEN)
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
_NTSC_RATES = [Fraction(whole * 1000, 1001) for whole in (24, 30, 48, 60, 120)]

_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?", re.ASCII)
# pandas writes a Timedelta with its days in front.
_CLOCK = re.compile(r"(?:(\d+) days? )?(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.ASCII)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)


def true_rate(rate: Fraction) -> Fraction:
    """Return 30000/1001 for 29.97, and so on. The rounded rate would put a frame number's time in the wrong frame."""
    return next((exact for exact in _NTSC_RATES if abs(exact - rate) < Fraction(1, 200)), rate)


class NumberReader:
    """Reads one manifest's numbers. `all_numbers` is asked only if `1,234` could mean two things."""

    def __init__(self, delimiter: str | None, all_numbers: Callable[[], Iterable[str]], first_frame: int = 0) -> None:
        self._delimiter, self._all_numbers, self._first_frame = delimiter, all_numbers, first_frame
        self.marks_elsewhere: set[str] = set()
        """The decimal marks of the list's first block."""
        self.assumed: set[str] = set()
        """The marks that were taken for decimal ones, though no number showed it."""
        self.saw_clock_time = False
        self.least_frame = math.inf

    def microseconds(self, cell: str, name: str, rate: Fraction | None = None) -> int:
        """Read a time, or with a `rate` a frame's number."""
        if rate is None:
            return self._microseconds(cell, name)
        if ":" in cell:
            raise RowProblem(f"{name} {quoted(cell)} is not a frame number, which time_rate says that it is.")
        millionths = self._microseconds(cell, name)
        self.least_frame = min(self.least_frame, millionths / MICROSECONDS)
        if millionths < self._first_frame * MICROSECONDS:
            raise RowProblem(f"{name} {quoted(cell)} is before first_frame, which is {self._first_frame}.")
        time = round((millionths - self._first_frame * MICROSECONDS) / rate)
        if time >= _MOST_SECONDS * MICROSECONDS:
            raise RowProblem(f"{name} {quoted(cell)} is too large for time_rate.")
        return time

    def number(self, cell: str, name: str) -> float:
        """Read a number that a float32 can hold. A cell that says that it has none gives NaN."""
        if cell.lower() in _MISSING:
            return math.nan
        if (value := self._decimal(cell.replace("\u2212", "-"), name)) is None:
            raise RowProblem(f"{name} {quoted(cell)} is not a number.")
        if abs(value) > _LARGEST_FLOAT32:
            raise RowProblem(f"{name} {quoted(cell)} is too large for a 32-bit float.")
        return float(value)

    def rate(self, cell: str, name: str) -> Fraction:
        ratio = re.fullmatch(r"(\d{1,9})/([1-9]\d{0,8})", cell, re.ASCII)
        rate = Fraction(int(ratio[1]), int(ratio[2])) if ratio else Fraction(self._decimal(cell, name) or 0)
        if rate <= 0:
            raise RowProblem(f"{name} {quoted(cell)} is not a number of frames a second, which time_rate needs.")
        return true_rate(rate)

    def _microseconds(self, cell: str, name: str) -> int:
        whole, point, part = cell.partition(".")
        if len(whole) < 10 and len(part) <= 6 and cell.isascii() and whole.isdigit():
            if not point:
                return int(whole) * MICROSECONDS
            if part.isdigit() and (len(part) != 3 or self._delimiter in (",", None)):
                return int(whole + part.ljust(6, "0"))
        seconds = self._clock(cell) if ":" in cell else self._decimal(cell, name, " seconds")
        if seconds is None:
            raise RowProblem(f"{name} {quoted(cell)} is not a time. Write seconds or [HH:]MM:SS[.f].")
        if seconds < 0:
            raise RowProblem(f"{name} {quoted(cell)} is negative.")
        if seconds >= _MOST_SECONDS:
            raise RowProblem(f"{name} {quoted(cell)} is too large. Times are seconds from the video's start.")
        return int(_EXACT.to_integral_value(_EXACT.multiply(seconds, MICROSECONDS)))

    def _clock(self, cell: str) -> Decimal | None:
        if len(cell) > _LONGEST or not (clock := _CLOCK.fullmatch(cell)):
            return None
        self.saw_clock_time = True
        days, hours, minutes = (int(part or 0) for part in clock.groups()[:3])
        return _EXACT.add(((days * 24 + hours) * 60 + minutes) * 60, Decimal(clock[4].replace(",", ".")))

    def _decimal(self, cell: str, name: str, unit: str = "") -> Decimal | None:
        if len(cell) > _LONGEST:
            return None
        if (either := _EITHER.fullmatch(cell)) and not self._is_decimal_mark(either[1]):
            raise RowProblem(
                f"{name} {quoted(cell)} could be {cell.replace(either[1], '')}{unit} or about "
                f"{cell[:-4]}. Write it with no thousands mark, and use one decimal mark throughout."
            )
        if _DECIMAL.fullmatch(cell):
            return Decimal(cell.replace(",", "."))
        if grouped := _GROUPED.fullmatch(cell):
            return Decimal(cell.replace(grouped[1], "").replace(",", "."))
        return None

    def _is_decimal_mark(self, mark: str) -> bool:
        if mark == "." and self._delimiter in (",", None):
            return True
        if self._decimal_marks:
            return self._decimal_marks == {mark}
        if is_decimal := mark == "." or self._delimiter == ";":
            self.assumed.add(mark)
        return is_decimal

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return self.marks_elsewhere | self.decimal_marks()

    def decimal_marks(self) -> set[str]:
        """Return the marks that some number can only have as its decimal one."""
        marks: set[str] = set()
        for cell in self._all_numbers():
            last = max(cell.rfind("."), cell.rfind(","))
            if last < 0 or cell[last] in marks or cell.count(cell[last]) > 1 or _EITHER.fullmatch(cell):
                continue
            if len(cell) <= _LONGEST and (_DECIMAL.fullmatch(cell) or _GROUPED.fullmatch(cell)):
                marks.add(cell[last])
        return marks

"""Shows users' text as text, and numbers as people read them."""

import csv
import io
import unicodedata
from collections.abc import Callable, Iterable

_INVISIBLE = {"Cc", "Cs", "Zl", "Zp"}
_REORDERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def printable(text: str, keep: str = "") -> str:
    """Return `text` with every character that steers a terminal spelled out, bar those in `keep`."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1]
        if char not in keep
        and (unicodedata.category(char) in _INVISIBLE or unicodedata.bidirectional(char) in _REORDERING)
        else char
        for char in text
    )


def _is_formula(text: str) -> bool:
    """Tell whether a spreadsheet would run a cell, were it not for any apostrophes in front."""
    return (bare := text.lstrip("'")).startswith(("\t", "\r")) or bare.lstrip().startswith(tuple("=+-@"))


def guard(cell: str) -> str:
    """Add an apostrophe to `=a`, and to `'=a` too, so that `unguard` tells the two apart."""
    return f"'{cell}" if _is_formula(cell) else cell


def unguard(cell: str) -> str:
    return cell.removeprefix("'") if _is_formula(cell) else cell


def spreadsheet_lines(rows: Iterable[Iterable[object]], shown: Callable[[str], str] = printable) -> bytes:
    """Return CSV in which no text runs as a formula, nor by default steers a terminal."""
    text = io.StringIO()
    # With every text quoted, a spreadsheet that splits on semicolons finds no new cell to run either.
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([shown(guard(cell)) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode()


def counted(count: int, noun: str) -> str:
    """Return "1 clip" or "1,200 clips"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith(("s", "x")) else "s")


def byte_size(size: float) -> str:
    """Return a size in decimal units: "3.2 MB"."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def some(names: list[str], most: int = 5, total: int = 0) -> str:
    """Return the first few of `names`, quoted, and how many more there are. `total` counts those left out of it too."""
    shown, more = ", ".join(repr(name) for name in names[:most]), max(total, len(names)) - len(names[:most])
    return f"{shown} and {more:,} more" if more else shown


def shortened(text: str, most: int = 200) -> str:
    """Return `text` with its middle cut out if it is long. A path's end tells as much as its start."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def duration(seconds: float) -> str:
    """Return "4.5 s", "12 min" or "3.2 h"."""
    if seconds < 99.5:
        return f"{seconds:.2g} s"
    return f"{seconds / 60:.2g} min" if seconds < 99.5 * 60 else f"{seconds / 3600:,.1f} h"


def figure(number: float) -> str:
    """Return a score to three significant digits, or whole if it is large: "0.0123", "-31.5" or "1,080"."""
    return f"{number:,.0f}" if 100 <= abs(number) < 1e12 else f"{number:.3g}"

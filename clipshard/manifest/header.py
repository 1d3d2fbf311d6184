"""Finds a text manifest's delimiter, its column names and the line where its rows start."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from clipshard.errors import UsageError
from clipshard.manifest.cells import DELIMITERS, split_loosely
from clipshard.manifest.columns import has_columns, lacking, telling_columns
from clipshard.manifest.paths import looks_like_video
from clipshard.manifest.table import Origin, column_key
from clipshard.settings.manifest import ManifestSettings

_SEARCHED_LINES = 200
_MOST_TITLES = 5
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)

Line = tuple[int, str]


@dataclass(frozen=True)
class TextLayout:
    """How a text manifest's rows are laid out."""

    names: Sequence[str]
    delimiter: str
    body: int
    """The index of the first line that can be a row."""
    padded_width: int = 0
    """How many cells the first rows have at least."""


def find_header(lines: Sequence[str], settings: ManifestSettings, origin: Origin) -> TextLayout:
    filled = ((index, line) for index, line in enumerate(lines) if line.strip(" \t,;\xa0"))
    top = list(islice(filled, _SEARCHED_LINES))
    delimiter = settings.delimiter
    if top and (declared := _SEP_LINE.fullmatch(top[0][1])) and declared[1] != '"':
        delimiter = delimiter or declared[1]
        del top[0]
    if not top:
        raise UsageError(f"{origin.name} is empty. It needs a header, such as video_path,label, and rows.")
    if settings.column_names:
        return _given_header(top, settings.column_names, delimiter, origin)

    needed = telling_columns(settings)
    plain = [line for line in top if not _is_remark(line)]
    # AudioSet and numpy.savetxt write the header as the last of the opening comments.
    opening = [(i, text.strip().lstrip("#")) for i, text in top if not plain or i < plain[0][0]][::-1]
    for marks in [[delimiter]] if delimiter else [DELIMITERS, [" "]]:
        for index, text in [*plain, *opening]:
            splits = [(split_loosely(text, mark), mark) for mark in marks]
            fitting = [split for split in splits if has_columns(split[0], needed)]
            if fitting:
                names, mark = max(fitting, key=lambda split: len(split[0]))
                _check_titles([line for line in plain if line[0] < index], mark, index, origin)
                return TextLayout(names, mark, index + 1)
    raise _no_header([*opening[:1], *plain], delimiter, settings, origin)


def _is_remark(line: Line) -> bool:
    return line[1].lstrip().startswith("#")


def _check_titles(titles: list[Line], delimiter: str, header: int, origin: Origin) -> None:
    for index, text in titles:
        if any(map(looks_like_video, split_loosely(text, delimiter))):
            raise origin.refusal(
                index + 1,
                f"this looks like a row, but the header comes after it, on line {header + 1}. "
                "Move the header to the top, or start this line with `# `.",
            )
        origin.warn("skipped as a title, since it is above the header.", index + 1)


def _given_header(top: list[Line], names: Sequence[str], delimiter: str | None, origin: Origin) -> TextLayout:
    rows = [line for line in top if not _is_remark(line)] or top
    delimiter = delimiter or _likeliest_delimiter(rows, len(names))
    split = [split_loosely(text, delimiter) for _, text in rows]
    first = next((place for place, cells in enumerate(split) if any(map(looks_like_video, cells))), 0)
    ordered = list(map(column_key, names))
    keys = set(ordered)
    above = [set(map(column_key, filter(None, cells))) for cells in split[:first]]
    # A full line above the first video may be a row whose file has no extension.
    if not 0 < first <= _MOST_TITLES or not all(cells & keys or len(cells) < len(keys) for cells in above):
        return TextLayout(names, delimiter, top[0][0])
    for (index, text), cells in zip(rows, above, strict=False):
        if cells == keys and [column_key(c) for c in split_loosely(text, delimiter) if c] != ordered:
            raise origin.refusal(index + 1, "this header has another order than --column_names. Unset that.")
        if cells != keys:
            origin.warn("skipped as a title or a header, since it names no video.", index + 1)
    return TextLayout(names, delimiter, rows[first - 1][0] + 1)


def _likeliest_delimiter(rows: list[Line], width: int) -> str:
    def fit(mark: str) -> tuple[int, int]:
        split = [split_loosely(text, mark) for _, text in rows]
        # A comma inside a label or a path parts a line too, but it leaves no cell that is a video.
        return (
            sum(len(cells) > 1 and any(map(looks_like_video, cells)) for cells in split),
            # A sentence at the end of a line has blanks of its own.
            sum(len(cells) == width or (mark == " " and not common and len(cells) > width) for cells in split),
        )

    # Blanks are in captions and paths too, so they part cells only if no mark does it as well.
    common = [mark for mark in DELIMITERS if 2 * sum(mark in text for _, text in rows) >= len(rows)]
    best = max(common or [","], key=fit)
    # In `id,30,dog barking` the blank may give the right number of cells, but only by chance.
    split = [split_loosely(text, best) for _, text in rows]
    is_table = len({len(cells) for cells in split}) == 1 and all(cells[1:] and " " not in cells[0] for cells in split)
    are_paths = all(looks_like_video(text.strip()) for _, text in rows)
    return " " if width > 1 and not (is_table or are_paths or fit(best)[0]) and fit(" ") > fit(best) else best


def _no_header(top: list[Line], delimiter: str | None, settings: ManifestSettings, origin: Origin) -> UsageError:
    marks = [delimiter] if delimiter else DELIMITERS
    mark = max(marks, key=lambda mark: sum(mark in text for _, text in top))
    index, text = max(top[:5], key=lambda line: sum(map(bool, split_loosely(line[1], mark))))
    if "\0" in text:
        return origin.refusal(index + 1, "this is not text. A manifest is CSV, JSON or Parquet.")
    cells = split_loosely(text, mark)
    if "://" in text or any(map(looks_like_video, [*cells, *text.split()])):
        return origin.refusal(
            index + 1,
            "this looks like a row, and no header names the columns. Add one, or name them in order, "
            "as in --column_names video_path,label.",
        )
    name = next(name for name in telling_columns(settings) if not has_columns(cells, [name]))
    setting = "path_template" if settings.path_template else "path_column"
    return origin.refusal(index + 1, f"{lacking(name, setting, cells)} If the list has no header, pass --column_names.")

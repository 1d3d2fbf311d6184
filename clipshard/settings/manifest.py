"""The settings that say how to read a manifest."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from clipshard.settings.field import choice, exact, optional, seconds, setting, switch, text, whole

EMBEDDED = "embedded"
"""The value of `subtitles` that stands for the video's own track."""

_SPELLED = {"space": " ", "tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}
_RECORD_KEYS = ("example/", "clip/", "caption/", "text/", "image/", "WAVEFORM/")


def _separator(value: Any) -> str:
    mark = _SPELLED.get(text(value).lower(), text(value))
    if len(mark) != 1 or mark.isalnum() or mark in '"\r\n':
        raise ValueError("one punctuation mark, `space` or `tab`")
    return mark


def _items(value: Any, between: str, expected: str) -> tuple[str, ...]:
    items = re.split(between, value) if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(i, str) and i.strip() for i in items):
        raise ValueError(expected)
    return tuple(item.strip() for item in items)


def _names(value: Any) -> tuple[str, ...]:
    return _items(value, ",", "column names with commas between them")


def _stored_columns(value: Any) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(_names(value)))
    if any(name == "video_path" or name.startswith(_RECORD_KEYS) for name in names):
        raise ValueError(f"names other than the record's own keys (video_path, {'*, '.join(_RECORD_KEYS)}*)")
    if not all(name.isprintable() for name in names):
        raise ValueError("printable names")
    return names


def _conditions(value: Any) -> tuple[str, ...]:
    expected = "COLUMN=VALUE, such as split=train"
    # A comma parts two conditions only before a name and `=`, so a value can hold one.
    conditions = _items(value, r",(?=[^,=]+=)", expected)
    if not all(re.match(r"[^=]*[^=!<>]=(?!=)", condition) for condition in conditions):
        raise ValueError(expected)
    return conditions


def _counted_names(*counts: int) -> Callable[[Any], tuple[str, ...]]:
    def parse(value: Any) -> tuple[str, ...]:
        if len(names := _names(value)) not in (0, *counts):
            raise ValueError(f"{' or '.join(map(str, counts))} column names, with commas between them")
        return names

    return parse


def _encoding(value: Any) -> str:
    try:
        "".encode(name := codecs.lookup(text(value).strip()).name)
    except (LookupError, UnicodeError):
        raise ValueError("the name of a text encoding, such as utf-8, cp1250 or shift_jis") from None
    return name


def _rate_or_column(value: Any) -> Fraction | str:
    if isinstance(value, str) and not re.fullmatch(r"[\d\s.,/+-]*", value):
        return text(value)
    return exact("a number of frames a second, or a column", lambda rate: rate > 0)(value)


def _span_format(value: Any) -> str:
    parts = re.findall(r"\{(.*?)\}", text(value))
    if not {"start", "end"} <= set(parts) <= {"start", "end", "label", "caption"} or len(set(parts)) < len(parts):
        raise ValueError("text with {start} and {end}, and perhaps {label} or {caption}, as in '{label} {start} {end}'")
    if "}{" in value:
        raise ValueError("text with something between its parts, as in '{start}-{end}'")
    return text(value)


def _column(holds: str, usual: str) -> str | None:
    return setting(None, optional(text), f"The column of {holds}, or `none`. Unset, `{usual}` if it is there.")


@dataclass(frozen=True, kw_only=True)
class ManifestSettings:
    """Reading the manifest"""

    path_column: str | None = setting(None, optional(text), "The column of paths. Unset, `video_path`.")
    path_template: str | None = setting(
        None,
        optional(text),
        "Instead of `path_column`: make each path from columns, as in `{label}/{youtube_id}_{start:06d}`. "
        "The extension is found if need be.",
    )
    id_column: str | None = _column("record ids", "id")
    start_column: str | None = _column("start times", "start")
    end_column: str | None = _column("end times", "end")
    label_column: str | None = _column("labels", "label")
    caption_column: str | None = _column("captions", "caption")
    conversation_column: str | None = setting(
        None, optional(text), "The column of conversations, each a list of messages. The preset `chat` sets it."
    )
    context_columns: tuple[str, ...] = setting(
        (), _stored_columns, "Further columns to store as text in each record's context, under these names."
    )
    optional_columns: tuple[str, ...] = setting(
        (), _names, "Columns that a list may lack, as a test list lacks its labels. They are then read as empty."
    )
    column_names: tuple[str, ...] = setting(
        (), _names, "The columns of a list that has no header, in order: `video_path,label`."
    )
    delimiter: str | None = setting(
        None, optional(_separator), "The column separator: one character, `tab` or `space`. Unset, it is detected."
    )
    label_separator: str | None = setting(
        None, optional(_separator), "The separator between several labels in one cell: one character, `tab` or `space`."
    )
    label_from_folder: bool = setting(False, switch, "The label is the name of the video's folder.")
    trimmed: bool = setting(
        False, switch, "The files are cut to the list's times already. One that is far longer fails."
    )
    clip_seconds: Fraction | None = setting(None, optional(seconds), "The length of the clip in rows that give no end.")
    row_seconds: Fraction | None = setting(
        None, optional(seconds), "Like `clip_seconds`, but a `trimmed` file is only held against it, and is not cut."
    )
    row_filter: tuple[str, ...] = setting(
        (), _conditions, "Build only the rows with `COLUMN=VALUE`. `split=train` also names the split."
    )
    max_cell_length: int = setting(1_000_000, whole(1, 2**31 - 1), "The longest cell of a manifest, in characters.")
    max_json_mb: int = setting(1000, whole(1), "The largest manifest that is one JSON array or object, in megabytes.")
    encoding: str | None = setting(
        None,
        optional(_encoding),
        "The encoding of lists, subtitles and names in archives that are not Unicode, such as `cp1250` or `gbk`.",
    )
    rows_key: str | None = setting(
        None, optional(text), "The key under which a JSON manifest has its rows, such as `database` or `data.clips`."
    )
    list_columns: tuple[str, ...] = setting(
        (), _names, "Columns whose cells are lists written as text, such as `['plate', 'cup']` or `[2, 13]`."
    )
    label_remove: str | None = setting(None, optional(text), "Characters to remove from every label, such as `[]`.")
    number_columns: tuple[str, ...] = setting(
        (), _stored_columns, "Columns to store as floats, or lists of floats: regression targets and scores."
    )
    merge_rows: bool = setting(
        False, switch, "Rows with the same video and times become one record, with all their annotations."
    )
    time_rate: Fraction | str | None = setting(
        None,
        optional(_rate_or_column),
        "The manifest's times are frame numbers at this rate: a number, or a column.",
    )
    first_frame: int | None = setting(
        None,
        optional(whole(0, 1)),
        "The number that the manifest gives to a video's first frame: 1 in tracking benchmarks. Unset, 0.",
    )
    key_time_column: str | None = setting(
        None, optional(text), "Instead of start and end: the column of times on which to centre `clip_seconds`."
    )
    span_columns: tuple[str, ...] = setting(
        (),
        _counted_names(1, 2),
        "A row's annotated spans: one column of `[start, end]` pairs, or a column of starts and one of ends.",
    )
    span_label_column: str | None = setting(None, optional(text), "The column of the spans' labels.")
    span_caption_column: str | None = setting(None, optional(text), "The column of the spans' sentences.")
    span_format: str | None = setting(
        None, optional(_span_format), "How a span is written in a cell of text, such as `{label} {start} {end}`."
    )
    span_separator: str = setting(";", _separator, "The separator between the spans that `span_format` describes.")
    spans_as: str = setting(
        "segments",
        choice("segments", "clips"),
        "`segments` stores a row's spans in its one record. `clips` makes a record of each span.",
    )
    span_value_columns: tuple[str, ...] = setting(
        (),
        _names,
        "The number and context columns that have a value for each span's clip, or `none`. Unset, their lengths tell.",
    )
    box_columns: tuple[str, ...] = setting(
        (), _counted_names(1, 4), "A row's boxes: four columns, or one column that holds four numbers for each box."
    )
    box_format: str = setting(
        "xyxy",
        choice("xyxy", "yxyx", "xywh", "cxcywh"),
        "The order of a box's numbers: two corners (`xyxy`, `yxyx`), corner and size (`xywh`), "
        "or centre and size (`cxcywh`).",
    )
    box_units: str = setting(
        "fractions", choice("fractions", "pixels"), "Boxes are in `fractions` of the picture, or the source's `pixels`."
    )
    box_orientation: str = setting(
        "upright",
        choice("upright", "coded"),
        "Boxes were drawn on the `upright` picture that a player shows, or on the `coded` one, before rotation.",
    )
    box_time_column: str | None = setting(
        None, optional(text), "The column of the boxes' times. Unset, the key time, or else every frame of the clip."
    )
    box_label_column: str | None = setting(None, optional(text), "The column of the boxes' labels.")
    box_track_column: str | None = setting(None, optional(text), "The column of the boxes' track numbers.")
    subtitles: str | None = setting(
        None,
        optional(text),
        "A path template for `.srt`, `.vtt` or `.ass` files, such as `{video_stem}.srt`, or `embedded`.",
    )
    subtitle_track: str | None = setting(
        None,
        optional(lambda value: text(str(value))),
        "Which embedded subtitles to take: a number from 0, or a language such as `eng`. Unset, the default full one.",
    )
    missing_subtitles: str = setting(
        "fail", choice("fail", "empty"), "A video that has no subtitles can `fail`, or be built with `empty` ones."
    )

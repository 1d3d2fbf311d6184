"""Decides which column plays which part."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from clipshard.errors import UsageError
from clipshard.manifest.paths import some_cells
from clipshard.manifest.splits import may_name_splits
from clipshard.manifest.table import Origin, column_key
from clipshard.manifest.template import Template, parse_template
from clipshard.records.keys import READER_KEYS
from clipshard.settings.manifest import EMBEDDED, ManifestSettings

VIDEO_STEM = "video_stem"
"""In the template of `subtitles`, this stands for the video's path without its extension."""

USUAL_COLUMNS = ("video_path", "id", "start", "end", "label", "caption")

_LOOKALIKES = {
    "start": re.compile(r"(clip|time|segment)?(start|begin)(s|secs?|seconds|time|timestamp|frame)?(\(.*\))?"),
    "end": re.compile(r"(clip|time|segment)?(end|stop)(s|secs?|seconds|time|timestamp|frame)?(\(.*\))?"),
    "label": re.compile(r"(positive)?labels?(name|id)?|class(es|name|id)?|category|action|jsonvalue"),
    "caption": re.compile(r"captions?|sentence|text|description"),
}
_UPLOAD_IDS = ("ytid", "youtubeid", "videoid")
_ANNOTATION_PARTS = ("key_time", "span_label", "span_caption", "box_time", "box_label", "box_track")


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Places in a record's cells. None is a part that no column plays."""

    path: int | None
    other_paths: Sequence[int]
    """The further alternatives of `path_column` that the list has, for the rows in which the first is empty."""
    template: Template | None
    subtitle_template: Template | None
    slots: Mapping[str, int]
    """The columns that the templates name."""
    id: int | None
    start: int | None
    end: int | None
    upload_id: int | None
    upload_start: int | None
    upload_end: int | None
    """With `trimmed`, these two stand in for `start` and `end`."""
    label: int | None
    caption: int | None
    conversations: Sequence[int]
    """Those of `conversation_column`'s alternatives that the list has. A joined list may use each in some rows."""
    system: int | None
    """The column of the conversations' system prompts."""
    context: Mapping[str, int]
    numbers: Mapping[str, int]
    time_rate: int | None
    key_time: int | None
    spans: Sequence[int]
    span_label: int | None
    span_caption: int | None
    boxes: Sequence[int]
    box_time: int | None
    box_label: int | None
    box_track: int | None
    filters: Mapping[int, Sequence[str]]
    """The values that a row may have, by column."""
    splits: Sequence[int]
    """The columns that may say to which split a row belongs."""

    @property
    def numeric(self) -> list[int]:
        """The columns of times and other numbers."""
        places = (
            self.start,
            self.end,
            self.upload_start,
            self.upload_end,
            self.time_rate,
            self.key_time,
            self.box_time,
        )
        return [place for place in (*places, *self.spans, *self.boxes, *self.numbers.values()) if place is not None]

    @property
    def used(self) -> list[int]:
        own = (
            self.path,
            *self.other_paths,
            self.id,
            self.upload_id,
            self.label,
            self.caption,
            *self.conversations,
            self.system,
            *self.splits,
        )
        annotations = (self.span_label, self.span_caption, self.box_label, self.box_track)
        places = {*own, *annotations, *self.numeric, *self.slots.values(), *self.context.values(), *self.filters}
        return sorted(place for place in places if place is not None)


def path_columns(settings: ManifestSettings) -> list[str]:
    """Return the columns without which no row has a path."""
    if not settings.path_template:
        return [settings.path_column or "video_path"]
    if settings.path_column:
        raise UsageError("Give path_column or path_template, not both. --path_template '' unsets a preset's.")
    return [slot.column for slot in parse_template(settings.path_template).slots if not slot.optional]


def telling_columns(settings: ManifestSettings) -> list[str]:
    """Return the columns by which a header or a row is known. A list that is about one video has none for the path."""
    return path_columns(settings) or ["|".join([*named_columns(settings), *USUAL_COLUMNS])]


def named_columns(settings: ManifestSettings) -> list[str]:
    """Return every column that the settings name, with each of several alternatives apart."""
    parts = ("path", "id", "start", "end", "label", "caption", "conversation", *_ANNOTATION_PARTS)
    names = [getattr(settings, f"{part}_column") for part in parts]
    names += [*settings.context_columns, *settings.number_columns, *settings.span_columns, *settings.box_columns]
    names += [settings.time_rate, *(condition.partition("=")[0].strip() for condition in settings.row_filter)]
    names += [slot.column for template in _templates(settings) if template for slot in template.slots]
    return list(dict.fromkeys(choice for name in names if isinstance(name, str) for choice in name.split("|")))


def has_columns(names: Iterable[str], needed: Iterable[str]) -> bool:
    """Return whether `names` has each needed column, one of its alternatives, or the column that it lies inside."""
    keys = set(map(column_key, names))
    return all(
        any(column_key(choice) in keys or column_key(choice.partition(".")[0]) in keys for choice in _choices(name))
        for name in needed
    )


def place_of(name: str, names: Sequence[str], origin: Origin) -> int | None:
    """Return where a column is. For `a|b`, that is where the first of them is that the manifest has."""
    for choice in map(column_key, _choices(name)):
        places = [place for place, other in enumerate(names) if column_key(other) == choice]
        if len(places) > 1:
            raise UsageError(
                f"{origin.name}: columns {places[0] + 1} and {places[1] + 1} are both named {name!r}. Rename one."
            )
        if places:
            return places[0]
    return None


def _choices(name: str) -> list[str]:
    return [name, *filter(str.strip, name.split("|"))]


def _templates(settings: ManifestSettings) -> tuple[Template | None, Template | None]:
    path, subtitles = settings.path_template, settings.subtitles
    of_videos = parse_template(path) if path else None
    of_subtitles = parse_template(subtitles, "subtitles") if subtitles and subtitles != EMBEDDED else None
    if of_subtitles and not of_subtitles.slots and (of_videos is None or of_videos.slots):
        raise UsageError("subtitles would give every video one file. Write it as '{video_stem}.srt', or `embedded`.")
    return of_videos, of_subtitles


def lacking(name: str, setting: str, names: Sequence[str]) -> str:
    """Return the message for a column that is not among `names`."""
    shown = some_cells(filter(None, names), 12)
    advice = f"Check --{setting}."
    if setting == "path_column":
        advice = "Name the column of paths with --path_column, or make paths with --path_template."
        if has_columns(names, ["conversations|messages"]):
            advice += " --config chat reads LLaVA's and LLaMA-Factory's lists."
    return f"there is no column {name!r}. The columns are {shown}. {advice}"


def find_columns(names: Sequence[str], settings: ManifestSettings, origin: Origin) -> Columns:
    def need(name: str, setting: str) -> int:
        if (place := place_of(name, names, origin)) is None:
            raise UsageError(f"{origin.name}: {lacking(name, setting, names)}")
        return place

    def named(part: str) -> int | None:
        name = getattr(settings, f"{part}_column") or "none"
        if name.lower() == "none":
            return None
        wanted = name.removesuffix("|none")
        return need(name, f"{part}_column") if wanted == name else place_of(wanted, names, origin)

    unplayed: list[str] = []

    def usual(part: str, off: bool = False) -> int | None:
        if off:
            return None
        if getattr(settings, f"{part}_column"):
            return named(part)
        if (place := place_of(part, names, origin)) is None:
            unplayed.append(part)
        elif place in taken:
            return None
        return place

    def in_upload(part: str) -> int | None:
        name = getattr(settings, f"{part}_column")
        if not settings.trimmed or (name or "").lower() == "none":
            return None
        alike = [] if name else [key for key in keys if _LOOKALIKES[part].fullmatch(key) and "frame" not in key]
        place = place_of("|".join([name or part, *alike]), names, origin)
        return None if place in taken else place

    template, subtitle_template = _templates(settings)
    required = [need(name, "path_template" if template else "path_column") for name in path_columns(settings)]
    slots = {slot.column: place_of(slot.column, names, origin) for slot in template.slots} if template else {}
    for slot in subtitle_template.slots if subtitle_template else ():
        if slot.column != VIDEO_STEM:
            place = place_of(slot.column, names, origin) if slot.optional else need(slot.column, "subtitles")
            slots[slot.column] = place
    for name in settings.list_columns:
        need(name, "list_columns")
    filters: dict[int, list[str]] = {}
    for name, _, value in (condition.partition("=") for condition in settings.row_filter):
        filters.setdefault(need(name.strip(), "row_filter"), []).append(value.strip())
    spans = [need(name, "span_columns") for name in settings.span_columns]
    parts = {part: named(part) for part in _ANNOTATION_PARTS}
    numbers = {name: need(name, "number_columns") for name in settings.number_columns}
    # A column named `start` or `label` that is given to the spans, boxes or numbers is not also the row's own.
    taken = {*spans, *parts.values(), *(place for name, place in numbers.items() if column_key(name) == "label")}
    keys = list(map(column_key, names))
    label = usual("label", settings.label_from_folder)
    no_times = settings.trimmed or parts["key_time"] is not None

    def alternatives(name: str | None) -> list[int]:
        places = (place_of(choice, names, origin) for choice in filter(str.strip, (name or "").split("|")))
        return list(dict.fromkeys(place for place in places if place is not None))

    said = [] if named("conversation") is None else alternatives(settings.conversation_column)
    columns = Columns(
        path=None if template else required[0],
        other_paths=alternatives(settings.path_column)[1:],
        template=template,
        subtitle_template=subtitle_template,
        slots={name: place for name, place in slots.items() if place is not None},
        id=usual("id"),
        start=usual("start", no_times),
        end=usual("end", no_times),
        upload_id=next((keys.index(key) for key in _UPLOAD_IDS if key in keys), None),
        upload_start=in_upload("start"),
        upload_end=in_upload("end"),
        label=label,
        caption=usual("caption"),
        conversations=said,
        system=place_of("system", names, origin) if said else None,
        context={name: need(name, "context_columns") for name in settings.context_columns},
        numbers=numbers,
        time_rate=need(settings.time_rate, "time_rate") if isinstance(settings.time_rate, str) else None,
        spans=spans,
        boxes=[need(name, "box_columns") for name in settings.box_columns],
        filters=filters,
        splits=[place for place, name in enumerate(names) if may_name_splits(name) and place != label],
        **parts,
    )
    _check_stored_names(columns, origin)
    _warn_of_lookalikes(names, columns, unplayed, settings, origin)
    return columns


def _check_stored_names(columns: Columns, origin: Origin) -> None:
    """Refuse a column in whose place readers would give a value of their own, unless that comes from this column."""
    sources = {"id": columns.id, "label": columns.label, "caption": columns.caption, "captions": columns.caption}
    hidden = [("context_columns", name) for name, place in columns.context.items() if place != sources.get(name)]
    for setting, name in [*hidden, *(("number_columns", name) for name in columns.numbers)]:
        if name in READER_KEYS:
            raise UsageError(
                f"{origin.name}: readers have a {name!r} of their own, which would hide the column. Write {name}_ in "
                f"--{setting}: that finds the same column, and stores it as {name}_."
            )


def _warn_of_lookalikes(
    names: Sequence[str], columns: Columns, unplayed: list[str], settings: ManifestSettings, origin: Origin
) -> None:
    used = columns.used
    for name in (name for place, name in enumerate(names) if place not in used):
        key = column_key(name)
        for part, pattern in _LOOKALIKES.items():
            if part in unplayed and pattern.fullmatch(key):
                origin.warn(f"the column {name!r} is not used. If it is the {part}, pass --{part}_column.")
        if (
            key == "duration"
            and "end" in unplayed
            and columns.start is not None
            and not (settings.clip_seconds or settings.row_seconds)
        ):
            origin.warn(f"the column {name!r} is not used, so clips run to the video's end. Add an end column.")
        if key in ("conversations", "messages") and not settings.conversation_column:
            origin.warn(f"the column {name!r} is not used. If it holds conversations, pass --config chat.")
        if key in ("chosen", "rejected", "rejectedresponse", "ktotag") and columns.conversations:
            origin.warn(f"the column {name!r} is not used, so the conversations lack what it says of their answers.")
        if key in ("timestamps", "segments", "annotations") and not any(f"{name}." in other for other in names):
            origin.warn(f"the column {name!r} is not used. If it holds spans of the video, pass --span_columns.")

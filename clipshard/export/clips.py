"""Turns a published split back into the clips that a build had, from its index and its records' heads."""

from collections.abc import Iterator, Sequence
from typing import Any

from clipshard import storage
from clipshard.dataset.description import Description
from clipshard.dataset.entries import Entry, head_hash
from clipshard.dataset.split import Split
from clipshard.errors import DatasetError
from clipshard.links.locations import under
from clipshard.records import tfrecord
from clipshard.records.annotations.fields import BOXES, SEGMENTS, SUBTITLES
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.record_format import Contents
from clipshard.records.rows import AnnotatedSpan, Box, Row, Subtitle
from clipshard.records.table_type import lines_of
from clipshard.steps.plan.clip import Clip
from clipshard.storage.threads import parallel_map


def label_names(contents: Contents, description: Description) -> list[str]:
    if (names := contents.labels) is not None:
        return names
    by_number = {number: name for name, number in description.labels.items()}
    return [by_number[number] for number in contents.label_numbers]


def clips_of_shard(split: Split, number: int) -> Iterator[Clip]:
    """Yield a shard's clips in order. Their frames, sound and features stay in the shard until they are asked for."""
    description, path = split.description, split.shard_path(number)
    with split.index() as index:
        entries = index.of_shard(number)
    first = sum(shard.num_examples for shard in description.shards[:number])
    for position, (entry, head) in enumerate(zip(entries, heads(split, entries), strict=True), first):
        row = _row(entry, head, description, position)
        yield Clip.published(row, entry, path, split.format, description.fields)


def heads(split: Split, entries: Sequence[Entry]) -> Iterator[Contents]:
    """Yield what the manifest gave these records, without reading the rest of them."""
    return parallel_map(lambda entry: split.contents(entry, _head(split, entry)), entries, split.paths.output)


def _head(split: Split, entry: Entry) -> bytes:
    rest = tfrecord.HEADER + sum(part.length for part in entry.parts) + entry.media_length + tfrecord.FOOTER
    try:
        head = storage.read(split.shard_path(entry.shard), entry.offset + tfrecord.HEADER, entry.length - rest)
    except FileNotFoundError:
        raise DatasetError(f"{split.shard_path(entry.shard)} is missing.") from None
    if head_hash(head) != entry.head_hash:
        raise DatasetError(f"{split.where(entry)} is damaged, or the split was rebuilt meanwhile.")
    return head


def _row(entry: Entry, contents: Contents, description: Description, position: int) -> Row:
    def columns(setting: str) -> list[tuple[str, Any]]:
        return [
            (each.name, contents.value(each))
            for each in description.fields
            if each.name in description.settings[setting]
        ]

    def table(field: Field) -> list[dict[str, Any]]:
        return lines_of(contents.value(field)) if field in description.fields else []

    root, captions = description.settings["video_root_path"] or "", contents.captions
    row = Row(
        number=entry.row,
        id=entry.row_id,
        video_path=entry.source,
        location=under(root)(entry.source),
        root=root,
        start_us=entry.row_start_us,
        end_us=entry.row_end_us,
        position=position,
        labels=tuple(label_names(contents, description)),
        label_numbers=entry.label,
        caption=next(iter(captions), None),
        more_captions=tuple(captions[1:]),
        context=tuple(columns("context_columns")),
        numbers=tuple(
            (name, tuple(value.tolist()) if value.ndim else entry.scores.get(name, float(value)))
            for name, value in columns("number_columns")
        ),
        segments=tuple(map(_segment, table(SEGMENTS))),
        boxes=tuple(_box(line, entry.facts) for line in table(BOXES)),
        subtitles=tuple(Subtitle(**line) for line in table(SUBTITLES)),
    )
    return contents.format.layout.with_own_keys(row, contents.parsed, entry.facts)


def _segment(line: dict[str, Any]) -> AnnotatedSpan:
    return AnnotatedSpan(
        start_us=line["start_us"],
        end_us=line["end_us"],
        label=line["label_name"],
        label_number=line["label"],
        caption=line["caption"],
    )


def _box(line: dict[str, Any], facts: ClipFacts) -> Box:
    """A row's boxes lie on the source's upright picture, so this takes a stored one back out of the crop."""

    def uncropped(edge: float, whole: int, kept: int) -> float:
        return (edge * kept + round((whole - kept) / 2)) / whole

    top, bottom = (uncropped(edge, facts.uncropped_height or facts.height, facts.height) for edge in line["box"][::2])
    left, right = (uncropped(edge, facts.uncropped_width or facts.width, facts.width) for edge in line["box"][1::2])
    return Box(
        time_us=line["time_us"],
        left=left,
        top=top,
        right=right,
        bottom=bottom,
        label=line["label_name"],
        label_number=line["label"],
        track=line["track"],
    )

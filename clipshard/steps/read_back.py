"""Turns a published split back into the clips that a build had, from its index and its records' heads."""

from collections.abc import Iterator
from typing import Any

from clipshard.dataset.entries import Entry
from clipshard.dataset.split import Split
from clipshard.links.locations import under
from clipshard.records.annotations.fields import BOXES, CONVERSATIONS, SEGMENTS, SUBTITLES
from clipshard.records.fields import Field
from clipshard.records.record_format import Contents
from clipshard.records.rows import AnnotatedSpan, Box, Row, Subtitle
from clipshard.records.table_type import lines_of
from clipshard.steps.plan.clip import Clip


def clips_of_shard(split: Split, number: int) -> Iterator[Clip]:
    """Yield a shard's clips in order. Their frames, sound and features stay in the shard until they are asked for."""
    description, path = split.description, split.shard_path(number)
    kept = split.paths.kept(description.shards[number].name, description.shards[number].checksum)
    with split.index() as index:
        entries = index.of_shard(number)
    first = sum(shard.num_examples for shard in description.shards[:number])
    for position, (entry, head) in enumerate(zip(entries, split.heads(entries), strict=True), first):
        row = _row(split, entry, head, position)
        yield Clip.published(row, entry, path, split.format, description.fields, kept_path=kept)


def _row(split: Split, entry: Entry, contents: Contents, position: int) -> Row:
    description = split.description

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
        labels=tuple(split.label_names(entry, contents)),
        label_numbers=entry.label,
        caption=next(iter(captions), None),
        more_captions=tuple(captions[1:]),
        context=tuple(columns("context_columns")),
        numbers=tuple(
            (name, tuple(value.tolist()) if value.ndim else entry.scores.get(name, float(value)))
            for name, value in columns("number_columns")
        ),
        segments=tuple(map(_segment, table(SEGMENTS))),
        boxes=tuple(map(_box, table(BOXES))),
        subtitles=tuple(Subtitle(**line) for line in table(SUBTITLES)),
        conversations=tuple(
            tuple((message["role"], message["content"]) for message in each) for each in contents.value(CONVERSATIONS)
        ),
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


def _box(line: dict[str, Any]) -> Box:
    top, left, bottom, right = line["box"]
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

"""Lays overviews out for a terminal. Every cell goes through `printable`, so no label can add a line either."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from clipshard.notes import note_sentences
from clipshard.records.fields import Field
from clipshard.report.inspection.dropped import DroppedGroup
from clipshard.report.inspection.foreign import FilesOverview
from clipshard.report.inspection.keys import Key, Range
from clipshard.report.inspection.overview import RecordOverview, SplitOverview
from clipshard.report.inspection.wording import changed_settings, span
from clipshard.text import byte_size, counted, duration, figure, printable, shortened, some

_MOST_LABELS = 20


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _table(title: str, rows: Sequence[Sequence[str | int]]) -> Iterator[str]:
    """Yield a title and aligned rows. Columns of numbers are set to the right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    is_numbers = [any(isinstance(cell, int) for cell in column) for column in zip(*rows, strict=True)]
    yield printable(title)
    for row in cells:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = (gap + cell if right else cell + gap for cell, gap, right in zip(row, gaps, is_numbers, strict=True))
        yield ("  " + "  ".join(padded)).rstrip()
    yield ""


def _keys(title: str, keys: list[Key], records: int) -> Iterator[str]:
    rows = [("key", "in", "type", "shape", "example")]
    for key in keys:
        shape = "[" + ", ".join(span(*side) for side in (key.steps, key.values) if side) + "]"
        if key.bytes_per_value:
            shape += f" of {span(*key.bytes_per_value)} B"
        where = key.where + ("" if key.records == records else f" of {key.records:,}")
        more = ", …" if key.values and key.values[0] > len(key.example) else ""
        example = shortened(", ".join(f"{v:g}" if isinstance(v, float) else str(v) for v in key.example), 56) + more
        rows.append((shortened(key.key, 60), where, "/".join(key.types) or "empty", shape, example))
    return _table(title, rows)


def _labels(title: str, counts: Mapping[str, int], numbers: Mapping[str, int]) -> Iterator[str]:
    rows = [(shortened(name, 60), count, numbers.get(name, "")) for name, count in counts.items()]
    if len(rows) > _MOST_LABELS:
        half = _MOST_LABELS // 2
        title += f": the {half} commonest and the {half} rarest of {len(rows):,} (--json has all)"
        rows = [*rows[:half], *rows[-half:]]
    return _table(title, [("label", "records", "number" if numbers else ""), *rows]) if rows else iter(())


def _shapes(shape: Mapping[str, Range], stored: SplitOverview | RecordOverview) -> list[tuple[str, str]]:
    frames = "[" + ", ".join(span(*shape[name]) for name in ("frames", "height", "width")) + ", 3]"
    if not stored.stores_frames:
        frames = f"not stored; sampled as {frames}" if shape["frames"][1] else "none"
    sound = span(*shape["num_samples"]) + ", 2" * (shape["audio_channels"][1] == 2)
    return [("frames", frames), ("sound", f"[{sound}]" if stored.stores_sound else "not stored")]


def _fields(title: str, split: SplitOverview) -> Iterator[str]:
    def values(name: str) -> str:
        return "{} to {}, median {}".format(*(figure(split.scores[name][k]) for k in (0, 2, 1)))

    rows = [
        (
            shortened(field.name, 60),
            field.type.form(field),
            field.part or "manifest",
            values(field.name) if field.name in split.scores else "",
        )
        for field in split.fields
    ]
    return _table(title, [("field", "form", "from", "values" if split.scores else ""), *rows]) if rows else iter(())


def _versions(title: str, split: SplitOverview) -> Iterator[str]:
    rows = [
        (
            each.version,
            each.published_at,
            each.num_examples,
            f"kept, in {byte_size(each.extra_size)} more" if place else "published",
            f"restored from {each.restored_from}" if each.restored_from else "",
        )
        for place, each in enumerate(split.versions)
    ]
    return _table(title, [("version", "made", "records", "", ""), *rows])


def _dropped(name: str, group: DroppedGroup) -> Iterator[str]:
    rows = [
        (
            shortened(clip.video_path),
            f"{clip.start:g} s to " + ("its end" if clip.end is None else f"{clip.end:g} s"),
            ", ".join(f"{score} {figure(value)}" for score, value in clip.scores.items() if score in group.rule),
        )
        for clip in group.examples
    ]
    return _table(
        f"{name}: {group.count:,} dropped by {group.rule}", rows + [("…", "", "")] * (group.count > len(rows))
    )


def dataset_lines(path: str, splits: Mapping[str, SplitOverview]) -> Iterator[str]:
    rows = [
        (name + " (trial)" * s.is_trial, s.num_examples, s.num_failed, s.num_classes, s.num_shards,
         byte_size(s.size), duration(s.seconds))
        for name, s in splits.items()
    ]  # fmt: skip
    yield from _table(path, [("split", "records", "failed", "classes", "shards", "size", "length"), *rows])
    for name, split in splits.items():
        clips = _shapes(split.shape, split)
        if split.num_clamped:
            clips.append(("clamped", f"{counted(split.num_clamped, 'clip')} asked for more than the video has"))
        if split.num_silent:
            clips.append(("silent", f"{counted(split.num_silent, 'clip')} had no sound, and got silence"))
        if split.num_dropped:
            clips.append(("dropped", f"{counted(split.num_dropped, 'clip')}, listed in _meta/{name}.dropped.csv"))
        clips += [("note", sentence) for sentence in note_sentences(split.notes)]
        clips.append(("some ids", ", ".join(shortened(text) for text in split.sampled_ids[:3])))
        yield from _table(f"{name}: clips", clips)
        yield from _table(f"{name}: settings that are not defaults", list(changed_settings(split.settings).items()))
        yield from _versions(f"{name}: versions", split)
        yield from _fields(f"{name}: fields", split)
        sampled = len(split.sampled_ids)
        yield from _keys(f"{name}: keys, in {sampled} of {counted(split.num_examples, 'record')}", split.keys, sampled)
        yield from _labels(f"{name}: labels", split.label_counts, split.labels)
        for group in split.failures:
            examples = [(f"row {e['row']}", shortened(e["video_path"]), shortened(e["detail"])) for e in group.examples]
            more = [("…", "", "")] * (group.count > len(examples))
            yield from _table(f"{name}: {group.count:,} failed as {group.reason}. {group.advice}", [*examples, *more])
        for dropped in split.dropped:
            yield from _dropped(name, dropped)


def record_lines(record: RecordOverview, declared: Sequence[Field]) -> Iterator[str]:
    rows = [
        ("split", record.split),
        ("video", f"{record.video_path}, {record.start:g} s to {record.end:g} s (row {record.row})"),
        ("labels", ", ".join(record.labels)),
        *(("caption", caption) for caption in record.captions),
        *_shapes({name: (side, side) for name, side in record.shape.items()}, record),
        ("stored", f"{record.shard}, {byte_size(record.length)} from byte {record.offset:,}"),
    ]
    yield from _table(record.id, [row for row in rows if row[1]])
    if fields := [(each.name, line) for each in declared for line in each.type.lines(record.fields[each.name])]:
        yield from _table("Fields", fields)
    yield from _keys("Keys", record.keys, 1)


def files_lines(paths: Sequence[str], files: FilesOverview) -> Iterator[str]:
    count = f"{files.records_read:,}"
    rows = [
        ("files", f"{files.num_files:,}, {byte_size(files.size)}"),
        ("records", count if files.complete else f"more than the {count} that were read (--all reads all)"),
    ]
    if files.skipped:
        rows.append(("skipped", f"not TFRecord files: {some(files.skipped, 3)}"))
    yield from _table(paths[0] if len(paths) == 1 else some(list(paths), 2), rows)
    yield from _keys("Keys", files.keys, files.records_read)
    yield from _labels(f"Labels, from {files.label_key!r}", files.label_counts, {})

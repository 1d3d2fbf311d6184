"""Lists the published records, and the dropped clips, that a build can take over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

import pyarrow as pa

from clipshard import storage
from clipshard.dataset import swap
from clipshard.dataset.description import Description
from clipshard.dataset.entries import SCHEMA, Entry, to_entries
from clipshard.dataset.index import Index, read_loose
from clipshard.errors import DatasetError, log
from clipshard.features.choose import make_feature
from clipshard.links.address import may_be_reduced
from clipshard.manifest.pieces import RowPieces
from clipshard.records import tfrecord
from clipshard.records.annotations.item import transform_inputs
from clipshard.records.fields import Field
from clipshard.records.rows import Row
from clipshard.settings.manifest import EMBEDDED
from clipshard.steps.plan.clip import Clip, clip_id
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.recipe import Recipe, decodes_frames, reads_unstored
from clipshard.steps.plan.upgrade import media_fingerprints, upgraded

_BATCH = 2048
# The usual types hold 2 GB a column, which is enough for a shard and may not be for a split.
_WIDER = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}
_WIDE = {field.name: _WIDER.get(field.type, field.type) for field in SCHEMA} | {"timestamps": pa.large_list(pa.int64())}


@dataclass(frozen=True)
class Earlier:
    """What a build must know of the build before it, so that no part of a record goes unnoticed."""

    fields: list[Field]
    from_source: tuple[str, ...]
    """The parts that were made from what the records leave out, so that only the video can give them again."""
    has_same_track: bool
    """Whether the records' subtitles are those of the embedded track that this build asks for."""
    had_pixel_boxes: bool

    @classmethod
    def of(cls, description: Description, recipe: Recipe) -> "Earlier":
        before, format, now = description.settings, description.record_format, recipe.settings
        parts = {field.part for field in description.fields if field.part}
        features = [make_feature(entry) for entry in before["features"]]
        if "quality" in parts - {feature.name for feature in features}:  # `keep` added it.
            features.append(make_feature({"kind": "quality"}))
        had_frames = decodes_frames(before, format, features)
        names = {each.name for each in features if reads_unstored(each, format, had_frames, before["decode_audio"])}
        was_embedded = before["subtitles"] == EMBEDDED
        if was_embedded and now.subtitles != EMBEDDED:
            names.add("subtitles")
        has_same_track = was_embedded and before["subtitle_track"] == now.subtitle_track
        return cls(description.fields, tuple(sorted(names)), has_same_track, before["box_units"] == "pixels")


@dataclass(frozen=True, slots=True)
class Published:
    """An intact record that was made with this build's settings, or a clip that was dropped under them."""

    entry: Entry
    shard_path: str | None
    earlier: Earlier

    def fits(self, row: Row, recipe: Recipe) -> bool:
        """Tell whether the record can serve a row, or a piece of one, with the annotations that it has today."""
        entry, facts = self.entry, self.entry.facts
        if not entry.source_version:  # A row that its columns dropped, of which nothing is known.
            return False
        if recipe.settings.transform_takes_clip and facts.frames:
            told = transform_inputs(row, clip_id(row, entry.segment, entry.segments), facts.start_us, facts.end_us)
            if told != facts.transform_inputs:
                return False
        # Boxes in pixels need the source's full size, and all annotations the frames' times, which format 1 lacks.
        gains_pixel_boxes = row.boxes and row.boxes[0].in_pixels and not self.earlier.had_pixel_boxes
        if gains_pixel_boxes and may_be_reduced(entry.source_version):
            return False
        return not (row.segments or row.boxes) or not facts.frames or bool(facts.frame_times)

    def clip(self, row: Row, recipe: Recipe) -> Clip:
        earlier = self.earlier
        clip = Clip.published(row, self.entry, self.shard_path, recipe.format, earlier.fields, earlier.from_source)
        return upgraded(clip.with_own_annotations(), recipe)


def clips_of(row: Row, published: Sequence[Published], recipe: Recipe) -> list[Clip]:
    """Return a row's published records as its clips, each with its own share of the annotations."""
    pieces, clips = RowPieces(row), []
    for record in published:
        entry = record.entry
        if record.fits(
            piece := pieces.piece(entry.facts.start_us, entry.facts.end_us, entry.segment, entry.segments), recipe
        ):
            clips.append(record.clip(piece, recipe))
    return clips


class PublishedSplit:
    """The split as a build finds it. Damaged records are left out, so they are decoded again."""

    def __init__(self, job: Job, description: Description) -> None:
        self._job, self._description, self._index = job, description, Index(job.paths, description)
        self._earlier = Earlier.of(description, job.workspace.recipe)
        self._paths = [job.paths.file(shard.name) for shard in description.shards]
        self.num_tables = len(self._paths) + bool(description.num_dropped)
        """There is a table of entries for each shard, and then one for the dropped clips."""

    @classmethod
    def open(cls, job: Job) -> "PublishedSplit | None":
        description = swap.published(job.paths)
        # To a bundle that is run again after the swap, the earlier split is gone.
        if description is None or description.last_run.id == job.run_id:
            return None
        if description.media_fingerprint not in media_fingerprints(job.settings):
            return None
        try:
            return cls(job, description)
        except DatasetError as error:
            log.warning("%s Every clip is decoded again.", error)
            return None

    def close(self) -> None:
        self._index.close()

    def of_table(self, number: int) -> Iterator[Published]:
        return self._records(self._usable(number))

    def by_video(self) -> Iterator[tuple[str, Iterator[Published]]]:
        """Return each video's path and records. They wait in Arrow's columns, which take far less room than objects."""
        import pyarrow.compute

        tables = map(self._usable, range(self.num_tables))
        wide = (t.cast(pa.schema([(f.name, _WIDE.get(f.name, f.type)) for f in t.schema])) for t in tables)
        table = pa.concat_tables(wide, promote_options="default").combine_chunks()
        order = pyarrow.compute.sort_indices(table["source"])
        batches = (table.take(order[start : start + _BATCH]) for start in range(0, len(table), _BATCH))
        return groupby(chain.from_iterable(map(self._records, batches)), lambda record: record.entry.source)

    def _usable(self, number: int) -> Any:
        is_shard = number < len(self._paths)
        path = self._paths[number] if is_shard else self._job.paths.dropped_index
        try:
            table = self._index.shard_table(number) if is_shard else read_loose(path)
            version = storage.stat(path).version
        except (DatasetError, FileNotFoundError):
            log.warning("%s or its part of the index is missing or damaged, so its clips are decoded again.", path)
            return SCHEMA.empty_table()
        if is_shard and (self._job.settings.recheck or version != self._description.shards[number].version):
            return table.filter(pa.array([_is_whole(path, entry) for entry in to_entries(table)], pa.bool_()))
        return table

    def _records(self, table: Any) -> Iterator[Published]:
        for entry in to_entries(table):
            yield Published(entry, None if entry.dropped_by else self._paths[entry.shard], self._earlier)


def _is_whole(path: str, entry: Entry) -> bool:
    try:
        tfrecord.unframe(storage.read(path, entry.offset, entry.length), path, entry.checksum)
    except DatasetError:
        log.warning("%s: the record %r is damaged, so its clip is decoded again.", path, entry.id)
        return False
    return True

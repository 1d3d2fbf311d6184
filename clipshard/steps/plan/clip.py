"""A clip: the value that becomes one record."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

from clipshard.dataset.entries import Entry, PartEntry, example_length
from clipshard.dataset.failures import Failure
from clipshard.errors import UsageError, VideoError
from clipshard.flow import pickled_by_values
from clipshard.records.annotations.clip import notes_of, within
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.record_format import Contents, RecordFormat
from clipshard.records.rows import Row
from clipshard.settings import MEDIA_REVISION
from clipshard.steps.plan.blobs import Blob, PublishedBlob, PublishedRecord, load_all


@pickled_by_values
@dataclass(frozen=True, slots=True)
class Part:
    """One feature of one clip."""

    name: str
    fingerprint: str
    fields: tuple[Field, ...]
    scores: Mapping[str, float]
    data: Blob | None
    """None for a clip that an earlier build dropped, of which only the scores are left."""
    computed: bool = False
    """Whether this build computed it."""
    notes: tuple[str, ...] = ()


@pickled_by_values
@dataclass(frozen=True, slots=True)
class Clip:
    """A row, or a segment of one, whose frames and sound are ready."""

    row: Row
    """With this clip's own annotations and labels."""
    segment: int
    segments: int
    """How many clips the row is cut into, or 0 if it is not cut."""
    facts: ClipFacts
    format: RecordFormat
    source_version: str
    media: Blob | None
    """None if the clip was dropped before it was stored."""
    parts: tuple[Part, ...] = ()
    """In the order of their names."""
    revision: int = MEDIA_REVISION
    decoded: bool = False
    """Whether this build decoded it."""
    vanished: bool = False
    """Whether it is a published record that is kept because its video is gone, or fails."""
    dropped_by: str | None = None
    is_dropped_row: bool = False
    """Whether it stands for a whole row that its columns drop, of which nothing was decoded or cut."""
    annotation_notes: tuple[str, ...] = ()
    from_source: tuple[str, ...] = ()
    """The names of those parts of its published record that only the video can give again."""
    given_up: tuple[str, ...] = ()
    """Those of them that this build does not keep, though the video is gone."""

    @property
    def id(self) -> str:
        return clip_id(self.row, self.segment, self.segments)

    @property
    def share(self) -> float:
        """How much of its row this is."""
        return 1 / (self.segments or 1)

    @property
    def scores(self) -> dict[str, float]:
        """The clip's own numbers: those from the manifest, and those from features."""
        return self.row.scores | {name: value for part in self.parts for name, value in part.scores.items()}

    @property
    def is_lost(self) -> bool:
        """Whether a rule drops a published record that its video could not give again."""
        return bool(self.dropped_by and self.vanished and self.media)

    def notes(self) -> list[str]:
        return [*self.facts.notes, *(note for part in self.parts for note in part.notes), *self.annotation_notes]

    def with_own_annotations(self) -> "Clip":
        """Cut the annotations of a manifest's row to the clip. That is done once, when the clip is made."""
        if (own := within(self.row, self.facts)) is self.row:
            return self
        notes = notes_of(self.row, self.facts, self.segment == 0, is_last_piece=self.segment >= self.segments - 1)
        return dataclasses.replace(self, row=own, annotation_notes=tuple(notes))

    def head(self) -> bytes:
        if len(self.row.labels) != len(self.row.label_numbers):
            raise UsageError(f"The row {self.row.id!r} needs one of label_numbers for each of its labels.")
        return self.format.head(self.row, self.id, self.facts)

    def blobs(self) -> list[Blob]:
        """Return all that follows the head, in the record's order."""
        return [blob for blob in (*(part.data for part in self.parts), self.media) if blob]

    def record(self) -> bytes:
        """Return the serialized SequenceExample."""
        return b"".join([self.head(), *load_all(self.blobs())])

    def stored(self) -> Contents:
        """Return the frames and the sound that its record has."""
        assert self.media
        return self.format.read(load_all([self.media])[0], self.facts, f"The clip {self.id!r}", lazily=True)

    def failure(self, error: VideoError) -> Failure:
        return failure_of(self.row, self.segment, self.segments, error, None if self.vanished else self.source_version)

    def entry(self, shard: int = -1, place: PublishedRecord | None = None, stamp: int = 0) -> Entry:
        """Return the clip's row of the index. A dropped clip has no shard and no place in one."""
        row, place = self.row, place or PublishedRecord("", 0, 0, 0, 0)
        return Entry(
            id=self.id,
            shard=shard,
            offset=place.offset,
            length=place.length,
            checksum=place.checksum,
            label=row.label_numbers,
            source=row.video_path,
            source_version=self.source_version,
            row=row.number,
            row_start_us=row.start_us,
            row_end_us=row.end_us,
            segment=self.segment,
            segments=self.segments,
            head_hash=place.head_hash,
            media_length=self.media.length if self.media else 0,
            facts=self.facts,
            revision=self.revision,
            parts=tuple(PartEntry(p.name, p.fingerprint, p.data.length if p.data else 0, p.notes) for p in self.parts),
            dropped_by=self.dropped_by,
            stamp=stamp,
            outline_length=place.outline_length,
            outline_checksum=place.outline_checksum,
            part_places=place.part_places,
            text_counts=row.text_counts,
            scores=self.scores,
        )

    @classmethod
    def published(
        cls,
        row: Row,
        entry: Entry,
        shard: str | None,
        format: RecordFormat,
        fields: list[Field],
        from_source: tuple[str, ...] = (),
        kept_path: str = "",
    ) -> "Clip":
        """Return the clip that an entry describes. `shard` is its file's path, or None if the clip was dropped."""
        record = PublishedRecord.of(shard or "", entry, kept_path)
        end = example_length(entry)

        def blob_before_end(length: int) -> PublishedBlob | None:
            nonlocal end
            end -= length
            return PublishedBlob(record, end, length) if shard else None

        def part(listed: PartEntry) -> Part:
            own = tuple(field for field in fields if field.part == listed.name)
            scores = {field.name: entry.scores[field.name] for field in own if field.name in entry.scores}
            return Part(
                listed.name, listed.fingerprint, own, scores, blob_before_end(listed.length), notes=listed.notes
            )

        media = blob_before_end(entry.media_length)
        parts = tuple(map(part, reversed(entry.parts)))[::-1]
        return cls(
            row=row,
            segment=entry.segment,
            segments=entry.segments,
            facts=entry.facts,
            format=format,
            source_version=entry.source_version,
            media=media,
            parts=parts,
            revision=entry.revision,
            dropped_by=entry.dropped_by,
            from_source=from_source,
        )


def clip_id(row: Row, segment: int, segments: int) -> str:
    return f"{row.id}#{segment}" if segments else row.id


def failure_of(row: Row, segment: int, segments: int, error: VideoError, source_version: str | None) -> Failure:
    return Failure(
        row=row.number,
        id=clip_id(row, segment, segments),
        video_path=row.video_path,
        reason=error.reason,
        detail=error.detail,
        share=1 / (segments or 1),
        row_id=row.id,
        row_start_us=row.start_us,
        row_end_us=row.end_us,
        source_version=source_version,
    )

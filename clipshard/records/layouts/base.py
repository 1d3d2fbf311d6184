"""What a record layout must offer."""

from abc import ABC, abstractmethod
from typing import ClassVar

from clipshard.records import keys
from clipshard.records.annotations.fields import BOXES, CONVERSATIONS, SEGMENTS, SUBTITLES, number_field
from clipshard.records.annotations.tables import box_table, span_table, subtitle_table
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import FrameFormat, SoundFormat
from clipshard.records.protos import Parsed, SequenceExample, Values, get_integers, get_texts, serialized_context, texts
from clipshard.records.rows import Row


class Layout(ABC):
    """Says under which keys a record has all that comes from the manifest."""

    formats: ClassVar[tuple[type[FrameFormat], type[SoundFormat]] | None] = None
    """The layout's own ways to store frames and sound, or None if the settings choose them."""

    @abstractmethod
    def context(self, row: Row, clip_id: str, facts: ClipFacts, frames: FrameFormat) -> dict[str, Values]:
        """Return the layout's own keys."""

    def head(self, row: Row, clip_id: str, facts: ClipFacts, frames: FrameFormat) -> bytes:
        """Return the record's first part, a serialized SequenceExample."""
        features = {key: texts([text]) for key, text in row.context} | self.context(row, clip_id, facts, frames)
        if row.captions:
            features[keys.CAPTION] = texts(row.captions)
        return serialized_context(features) + self._annotations(row, facts)

    def _annotations(self, row: Row, facts: ClipFacts) -> bytes:
        """Return the end of the head: a row's numbers, annotations and conversations, which all layouts store alike.

        The row is one that `annotations.clip.within` has cut to the clip.
        """
        if not (row.numbers or row.segments or row.boxes or row.subtitles or row.conversations):
            return b""
        example = SequenceExample()
        for name, value in row.numbers:
            (field := number_field(name)).type.store(example, field, value, facts)
        if row.segments:
            SEGMENTS.type.store(example, SEGMENTS, span_table(row.segments), facts)
        if row.boxes:
            BOXES.type.store(example, BOXES, box_table(row.boxes, facts.times_us()), facts)
        if row.subtitles:
            SUBTITLES.type.store(example, SUBTITLES, subtitle_table(row.subtitles), facts)
        if row.conversations:
            said = [[{"role": role, "content": content} for role, content in each] for each in row.conversations]
            CONVERSATIONS.type.store(example, CONVERSATIONS, said, facts)
        return bytes(example.SerializeToString())

    def with_own_keys(self, row: Row, record: Parsed, facts: ClipFacts) -> Row:
        """Add to a row that is read back from a record what this layout alone stores of it."""
        return row

    def label_numbers(self, record: Parsed) -> list[int]:
        return get_integers(record.context, keys.LABEL_INDEX)

    def labels(self, record: Parsed) -> list[str] | None:
        """Return the labels' names, or None if the layout has no place for them."""
        return get_texts(record.context, keys.LABEL_TEXT)

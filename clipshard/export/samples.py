"""Makes the files and the JSON that stand for a clip in an export."""

import io
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from clipshard.dataset.description import Description
from clipshard.dataset.entries import Entry
from clipshard.dataset.split import Split
from clipshard.export.columns import JsonColumns
from clipshard.export.names import Keys, safe_name
from clipshard.records.fields import Field
from clipshard.records.formats.flac import Flac, encode_flac
from clipshard.records.formats.mp4 import Mp4
from clipshard.records.record_format import Contents
from clipshard.records.rows import NO_NUMBER
from clipshard.settings.cores import usable_cores

T = TypeVar("T")

VIDEO, SOUND, CAPTION = "mp4", "flac", "txt"
_RESERVED = {"video", "files", "labels", "label_numbers", "captions"}
"""Names that an export, or Hugging Face's loader, may put beside the declared fields."""


@dataclass(frozen=True)
class Sample:
    key: str
    facts: dict[str, Any]
    files: dict[str, bytes]
    """By their endings, such as `mp4` and `dino.npy`."""


def array_fields(description: Description) -> dict[str, Field]:
    """Return the fields that are exported as NumPy files, by those files' endings. The rest go into the JSON."""
    fields = (field for field in description.fields if field.type.has_own_file(field))
    return {f"{safe_name(field.name)}.npy": field for field in fields}


def file_endings(description: Description, has_frames: bool, has_sound: bool) -> tuple[str, ...]:
    """Return the files that every sample of a split has. `has_frames` and `has_sound` tell what was decoded."""
    stored = description.record_format
    media = [VIDEO] * (has_frames and stored.stores_frames) + [SOUND] * (has_sound and stored.stores_sound)
    return (*media, *array_fields(description))


@dataclass(frozen=True)
class SampleReader:
    """Reads a split's records as samples. All have the same files and keys, which Hugging Face's loader insists on."""

    split: Split
    keys: Keys
    endings: tuple[str, ...]
    columns: JsonColumns
    own_captions: int
    """The most that a clip of this split has."""
    advance: Callable[[int], None]
    """Takes how many more clips are exported."""

    @property
    def most_captions(self) -> int:
        return max(self.own_captions, self.columns.most_captions)

    def each(self, entries: Sequence[Entry], read: Callable[[Entry], T], counts: bool = True) -> Iterator[T]:
        """Yield `read` of each entry in order, with a call under way on every core."""
        cores = usable_cores()
        with ThreadPoolExecutor(cores) as executor:
            for first in range(0, len(entries), 4 * cores):
                yield from executor.map(read, batch := entries[first : first + 4 * cores])
                self.advance(len(batch) if counts else 0)

    def sample(self, entry: Entry) -> Sample:
        contents = self.split.contents(entry)
        files = {ending: self._file(contents, ending) for ending in self.endings}
        return Sample(self.keys.key(entry.id, entry.source, entry.facts.start_us), self.facts(entry, contents), files)

    def record(self, entry: Entry) -> bytes:
        """Return a clip's record. If that stores an MP4 file, it gets the one that a sample has."""
        record = self.split.record(entry)
        if not (entry.facts.frames and isinstance(self.split.format.frames, Mp4)):
            return record
        from clipshard.export.video import with_clip_video

        contents = self.split.contents(entry, record)
        return with_clip_video(record, entry.media_length, contents, self.split.description.settings)

    def facts(self, entry: Entry, contents: Contents | None = None) -> dict[str, Any]:
        """Return what the JSON says of a clip."""
        contents, facts = contents or self.split.contents(entry), entry.facts
        found: dict[str, Any] = {"id": entry.id, "video_path": entry.source}
        found |= {"start_us": facts.start_us, "end_us": facts.end_us, "caption": next(iter(contents.captions), "")}
        if self.most_captions > 1:
            found["captions"] = contents.captions if self.own_captions else [""]
        if self.columns.has_labels and self.columns.fills_labels:
            found |= {"labels": [""], "label_numbers": [NO_NUMBER]}
        elif self.columns.has_labels:
            found |= {"labels": self.split.label_names(entry, contents), "label_numbers": list(entry.label)}
        if facts.frames:
            found |= {name: getattr(facts, name) for name in ("frames", "height", "width", "frame_rate")}
            found["timestamps"] = list(contents.timestamps())
        if facts.sample_rate:
            found |= {"sample_rate": facts.sample_rate, "has_audio": facts.has_audio}
        for field in self.columns.fields:
            name = field.name
            while name in found or name in _RESERVED or name.endswith(("file_name", "file_names")):
                name += "_"
            found[name] = self.columns.value(field, contents)
        return found

    def _file(self, contents: Contents, ending: str) -> bytes:
        if ending == VIDEO:
            from clipshard.export.video import clip_video

            return clip_video(contents, self.split.description.settings)
        if ending == SOUND:
            return _sound(contents)
        file = io.BytesIO()
        np.save(file, contents.value(array_fields(self.split.description)[ending]), allow_pickle=False)
        return file.getvalue()


def _sound(contents: Contents) -> bytes:
    if isinstance(stored := contents.format.sound, Flac):
        return stored.file(contents.parsed)
    sound = contents.sound()
    assert sound is not None, "a split has sound for every clip, or for none"
    return encode_flac(sound, contents.facts.sample_rate)

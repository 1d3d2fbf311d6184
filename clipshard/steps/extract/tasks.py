"""The task by which a decoder process makes clips. Only that process imports the decoder."""

import dataclasses
import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field

from clipshard import heartbeat
from clipshard.errors import VideoError
from clipshard.media.sampling import Span
from clipshard.records.raw_media import RawFiles
from clipshard.records.record_format import RecordFormat
from clipshard.records.rows import Row
from clipshard.settings import Settings
from clipshard.steps.extract.staging import StagedClip, stage_clip


@dataclass(frozen=True)
class StageClips:
    """Decodes clips of one video into their staged files, and yields how each fared."""

    location: str
    paths: dict[Span, str]
    run_id: str
    settings: Settings
    """As the build has decided them, which may be after the process started."""
    decodes_frames: bool = True
    raw_folder: str | None = None
    """Where to leave, for features, the frames and sound that records leave out."""
    listed: dict[Span, tuple[Row, str]] = field(default_factory=dict)
    """Each clip's row and id, if `frame_transform` takes them."""

    def run(self, _: Settings) -> Iterator[tuple[Span, StagedClip | VideoError]]:
        from clipshard.steps.producers import produce
        from clipshard.steps.producers.base import Order

        started = set()

        def new_raw() -> RawFiles:
            started.add(file := RawFiles(os.path.join(self.raw_folder or "", uuid.uuid4().hex)))
            return file

        format = RecordFormat.of(vars(self.settings))
        raw = new_raw if self.raw_folder else None
        order = Order(self.location, list(self.paths), self.settings, format, raw, self.listed)
        try:
            for span, result in produce(order, self.decodes_frames):
                if isinstance(result, VideoError):
                    yield span, result
                    continue
                facts = result.facts if self.decodes_frames else result.facts.of_sound_alone()
                with heartbeat.waiting_for_storage():
                    staged = stage_clip(self.paths[span], facts, result.media, self.run_id, result.dropped_by)
                started.discard(result.raw)
                yield span, dataclasses.replace(staged, raw=result.raw)
        finally:
            for file in started:  # These are of clips that failed, or that were begun a second time.
                file.delete()

"""Gives features a clip's frames and sound. Where those come from is decided here alone."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from typing import Any

from clipshard import heartbeat
from clipshard.dataset.labels import may_have_several
from clipshard.errors import BuildError, Reason, VideoError
from clipshard.features.base import ClipView
from clipshard.records.annotations.fields import BOXES
from clipshard.records.clip_media import ClipMedia
from clipshard.records.facts import pack_times
from clipshard.records.formats.base import Image
from clipshard.records.raw_media import RawFiles, RawMedia
from clipshard.settings import Settings
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.feature_plan import PlannedFeature
from clipshard.steps.plan.probe import run_whole
from clipshard.steps.plan.recipe import Recipe


def check_inputs(planned: PlannedFeature, clip: Clip, recipe: Recipe) -> None:
    """Raise if a feature can't do with what is stored. A pipeline of the user's may have stored other formats."""
    feature, has_sound = planned.feature, clip.format.stores_sound and clip.facts.sample_rate
    lacks_frames = feature.reads_frames and recipe.decodes_frames and not clip.format.stores_frames
    lacks_sound = feature.reads_sound and recipe.settings.decode_audio and not has_sound
    if not (lacks_frames or lacks_sound):
        return
    lacking = "frames" if lacks_frames else "sound"
    if clip.vanished:
        raise VideoError(Reason.MISSING, f"{planned.name} needs the video, since the record has no {lacking}.")
    raise BuildError(
        f"{planned.name} reads {lacking}, which the clips don't store. Give ExtractClips the same `features`, and "
        "change the rows before that step."
    )


def view_of(clip: Clip, raw: RawFiles | None, recipe: Recipe, pool: Pool) -> ClipView:
    """`raw` has what the record leaves out, if the clip has just been decoded."""
    stored, facts = clip.stored(), clip.facts
    if facts.frames and not facts.frame_times:
        facts = dataclasses.replace(facts, frame_times=pack_times(stored.timestamps()))
    if not recipe.decodes_frames:  # A pipeline of the user's may have stored some all the same.
        facts = dataclasses.replace(facts, frames=0)
    left_out = RawMedia(raw, facts) if raw else stored
    picture: ClipMedia = stored if clip.format.stores_frames else left_out
    picture = _InDecoder(clip, pool) if clip.format.frames.holds_source_packets else picture
    audio = stored if clip.format.stores_sound else left_out

    def run(task: object) -> Any:
        (result,) = run_whole(pool.functions, task)
        return result

    return ClipView(
        id=clip.id,
        row=clip.row,
        facts=facts,
        times_us=facts.times_us() if facts.frames else [],
        frames=picture.frames if facts.frames else lambda steps=None: iter(()),
        sound=cache(lambda: audio.mono(facts.sample_rate)) if facts.sample_rate else lambda: None,
        run=run,
        has_boxes=BOXES in recipe.fields,
        has_label_lists=may_have_several(vars(recipe.settings)),
    )


@dataclass(frozen=True)
class _InDecoder(ClipMedia):
    """A record's frames, as a decoder process reads them."""

    clip: Clip
    pool: Pool

    def timestamps(self) -> Sequence[int]:
        return self.clip.facts.times_us()

    def frames(self, steps: Sequence[int] | None = None) -> Iterator[Image]:
        # It keeps a frame ahead, so that the process is free when the last one is taken.
        frames = self.pool.run(_ReadFrames(self.clip, steps))
        return (frame for frame, _ in pairwise(chain(frames, [None])) if frame is not None)


@dataclass(frozen=True)
class _ReadFrames:
    clip: Clip
    steps: Sequence[int] | None

    def run(self, _: Settings) -> Iterator[Image]:
        with heartbeat.waiting_for_storage():
            stored = self.clip.stored()
        yield from stored.frames(self.steps)

"""Runs one feature on arrays, with no build around it."""

from dataclasses import replace

import numpy as np

from clipshard.features.base import ClipView
from clipshard.features.batching import Batcher
from clipshard.features.choose import make_feature
from clipshard.records.facts import ClipFacts, pack_times
from clipshard.records.record_format import RecordFormat
from clipshard.records.rows import Row
from clipshard.settings import Settings
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.feature_plan import PlannedFeature
from clipshard.steps.plan.feature_values import compute_part


def view_of(frames=(), sound=None, rate=16000, caption=None):
    """Return a clip with a frame a second."""
    height, width = frames[0].shape[:2] if len(frames) else (0, 0)
    seconds = len(frames) if sound is None else len(sound) / rate
    sample_rate = 0 if sound is None else rate
    facts = ClipFacts(
        0,
        round(seconds * 1e6),
        frames=len(frames),
        height=height,
        width=width,
        num_samples=0 if sound is None else len(sound),
        sample_rate=sample_rate,
    )
    facts = replace(facts, frame_times=pack_times([step * 10**6 for step in range(len(frames))]))
    return ClipView(
        id="clip",
        row=Row(0, "clip", "clip.mp4", "clip.mp4", caption=caption),
        facts=facts,
        times_us=[step * 10**6 for step in range(len(frames))],
        frames=lambda steps=None: iter(frames),
        sound=lambda: sound,
        run=lambda task: next(task.run(None)),
    )


def ready(kind, **options):
    return make_feature({"kind": kind, **options}).pinned()


def computed(feature, **clip):
    (value,) = Batcher(feature).values(view_of(**clip))
    return value.data


def cosines(one, other):
    one, other = np.asarray(one, np.float64), np.asarray(other, np.float64)
    assert one.shape == other.shape
    return (one * other).sum(-1) / np.linalg.norm(one, axis=-1) / np.linalg.norm(other, axis=-1)


def stored(feature, view):
    """Return the feature's part, and its contents as a reader has them."""
    format = RecordFormat.of(vars(Settings()))
    clip = Clip(view.row, 0, 0, view.facts, format, "1", None)
    part = compute_part(PlannedFeature.of(feature, Settings(), has_frames=True), clip, view)
    return part, format.read(part.data.load(), view.facts, "the part")

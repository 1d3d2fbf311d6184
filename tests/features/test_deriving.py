"""Adds features to staged clips, with no pipeline and no decoder."""

import dataclasses
import uuid
from contextlib import closing

import numpy as np
import pytest

from clipshard.dataset.failures import Failure
from clipshard.errors import BuildError
from clipshard.records.facts import ClipFacts, pack_times
from clipshard.records.record_format import RecordFormat
from clipshard.records.rows import Row
from clipshard.settings.config import resolve
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.extract.deriving import add_features
from clipshard.steps.extract.staging import stage_clip
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.recipe import Recipe
from clipshard.steps.plan.workspace import Workspace
from support.videos import stamped

FIRST = {"kind": "python", "name": "first", "function": "support.user_functions:first_number"}
ECHO = {"kind": "python", "name": "echo", "function": "support.user_functions:echo"}


def staged_clip(folder, number=7, caption="0", **settings):
    """Return a second with one frame, as an ExtractClips with these settings would leave it."""
    settings = resolve(None, settings)
    format, rate = RecordFormat.of(vars(settings)), 16000 if settings.decode_audio else 0
    facts = ClipFacts(0, 10**6, frames=1, height=96, width=160, sample_rate=rate, frame_times=pack_times([0]))
    writer = format.frames.writer((96, 160), [0], 1)
    writer.append(format.frames.encode(stamped(number)))
    media = format.media(writer, np.zeros(rate, np.float32) if rate else None, rate)
    staged = stage_clip(str(folder / f"clip-{number}"), dataclasses.replace(facts, num_samples=rate), media, "run")
    return Clip(Row(0, "a", "a.mp4", "a.mp4", caption=caption), 0, 0, staged.facts, format, "1", staged.media)


def with_features(clip, folder, *features, **settings):
    recipe = Recipe.of(resolve(None, {"features": features, **settings}))
    workspace = Workspace(recipe, str(folder), str(folder), uuid.uuid4().hex)
    with closing(Pool(workspace.settings)) as pool:
        return add_features(clip, workspace, pool)


def test_a_staged_feature_is_not_taken_for_frames_that_were_decoded_otherwise(tmp_path):
    scores = [with_features(staged_clip(tmp_path, number), tmp_path, FIRST).scores for number in (7, 8)]
    assert scores == [{"first": 7}, {"first": 8}]


def test_an_edited_caption_computes_only_the_features_that_read_it(tmp_path):
    done = with_features(staged_clip(tmp_path, caption="1"), tmp_path, ECHO, "optical_flow")
    edited = dataclasses.replace(done, row=dataclasses.replace(done.row, caption="2"), parts=())
    again = with_features(edited, tmp_path, ECHO, "optical_flow")
    assert (again.scores, [part.computed for part in again.parts]) == ({"echo": 2}, [True, False])


def test_stored_sound_serves_without_the_settings_that_stored_it(tmp_path):
    (part,) = with_features(staged_clip(tmp_path, decode_audio=True, audio_format="flac"), tmp_path, "log_mel").parts
    assert part.fields[0].shape == (64,)


def test_clips_without_the_sound_that_a_feature_needs_stop_the_pipeline(tmp_path):
    with pytest.raises(BuildError, match="Give ExtractClips the same `features`"):
        with_features(staged_clip(tmp_path), tmp_path, "log_mel")


@pytest.mark.parametrize(
    ("result", "settings", "reason", "complaint"),
    [
        ("np.zeros(300_000)", {"max_record_mb": 1}, "too_large", "1.2 MB, over the limit of 1 MB"),
        ("[1, 2]", {"keep": "echo > 0"}, "feature_failed", "keep tests echo, which is not one number"),
    ],
)
def test_a_value_that_the_settings_rule_out_fails_its_clip(tmp_path, result, settings, reason, complaint):
    outcome = with_features(staged_clip(tmp_path, caption=result), tmp_path, ECHO, **settings)
    assert isinstance(outcome, Failure)
    assert outcome.reason == reason
    assert complaint in outcome.detail

"""What becomes of a row's published records, with no Beam and no video."""

from dataclasses import replace

import pytest

from clipshard.errors import Reason, VideoError
from clipshard.records.facts import ClipFacts
from clipshard.records.rows import Row
from clipshard.settings.config import resolve
from clipshard.steps.plan.blobs import StagedBlob
from clipshard.steps.plan.clip import Clip, Part
from clipshard.steps.plan.recipe import Recipe
from clipshard.steps.plan.reuse import SourceState, decide

ROW = Row(0, "a", "a.mp4", "/videos/a.mp4", numbers=(("mos", 3.0),))
FACTS = ClipFacts(0, 2_000_000, frames=20, height=8, width=8)
BYTES = StagedBlob("anywhere", 0, 1, 0)
HERE, CHANGED = SourceState("v1"), SourceState("v2")
GONE = SourceState(None, VideoError(Reason.MISSING, "it is gone."))


def recipe(**settings):
    return Recipe.of(resolve(None, {"number_columns": "mos"} | settings))


def record(made_by=None, segment=0, segments=0, scores=None, **changes):
    made_by = made_by or recipe()
    clip = Clip(ROW, segment, segments, FACTS, made_by.format, "v1", BYTES)
    parts = tuple(Part(each.name, each.fingerprint(clip), (), scores or {}, BYTES) for each in made_by.features)
    from_source = tuple(each.name for each in made_by.features if made_by.needs_source(each))
    return replace(clip, parts=parts, from_source=from_source, **changes)


def test_a_current_record_is_kept_whole():
    wanted = recipe(features="quality")
    decision = decide(ROW, [record(wanted)], HERE, wanted)
    assert (list(decision.kept), decision.is_done(wanted)) == ([record(wanted)], True)


def test_a_row_with_no_record_is_decoded_or_fails():
    assert decide(ROW, [], HERE, recipe()).to_decode.row == ROW
    assert [failure.reason for failure in decide(ROW, [], GONE, recipe()).failures] == ["missing"]


@pytest.mark.parametrize(
    ("source", "changes", "settings"),
    [(CHANGED, {}, {}), (HERE, {"revision": 1}, {}), (HERE, {}, {"recompute": "media"})],
)
def test_a_record_that_is_out_of_date_is_the_fallback_of_its_decoding(source, changes, settings):
    decision = decide(ROW, [record(**changes)], source, recipe(**settings))
    assert (list(decision.kept), decision.to_decode.fallback) == ([], (record(**changes),))


def test_parts_are_kept_and_made_one_by_one():
    wanted = recipe(features=["quality", {"kind": "optical_flow", "dtype": "float16"}])
    decision = decide(ROW, [record(recipe(features="quality,optical_flow"))], HERE, wanted)
    ((clip,), lacking) = decision.kept, wanted.lacking(*decision.kept)
    assert ([part.name for part in clip.parts], [each.name for each in lacking]) == (["quality"], ["optical_flow"])
    assert (decision.to_decode, decision.is_done(wanted)) == (None, False)


def test_a_feature_of_frames_that_are_not_stored_takes_a_decoding_that_keeps_the_others():
    before, wanted = (recipe(frame_format="none", features=each) for each in ("quality", "quality,optical_flow"))
    left = decide(ROW, [record(before)], HERE, wanted).to_decode
    assert [part.name for part in left.published[0].parts] == ["quality"]


def test_only_the_missing_segments_are_decoded_or_fail():
    records = [record(segment=number, segments=3) for number in (0, 2)]
    assert decide(ROW, records, HERE, recipe()).to_decode.done == {0, 2}
    decision = decide(ROW, records, GONE, recipe())
    assert ([clip.vanished for clip in decision.kept], [each.id for each in decision.failures]) == ([True] * 2, ["a#1"])


@pytest.mark.parametrize(("frame_format", "given_up"), [("none", ("optical_flow",)), ("jpeg", ())])
def test_a_part_is_given_up_if_only_a_gone_video_could_give_it_again(frame_format, given_up):
    before, wanted = (recipe(frame_format=frame_format, features=each) for each in ("quality,optical_flow", "quality"))
    (clip,) = decide(ROW, [record(before)], GONE, wanted).kept
    assert clip.given_up == given_up


@pytest.mark.parametrize("keep", ["mos > 4", "black < 0.5", "frames > 20"])
@pytest.mark.parametrize(("source", "is_lost"), [(HERE, False), (GONE, True)])
def test_a_rule_drops_a_record_without_decoding_and_loses_it_if_the_video_is_gone(keep, source, is_lost):
    published = record(recipe(features="quality"), scores={"black": 0.9})
    decision = decide(ROW, [published], source, recipe(features="quality", keep=keep))
    assert ([(clip.dropped_by, clip.is_lost) for clip in decision.kept], decision.to_decode) == (
        [(keep, is_lost)],
        None,
    )


@pytest.mark.parametrize("source", [HERE, GONE, SourceState(None)])
def test_a_new_row_that_its_columns_drop_needs_no_video(source):
    decision = decide(ROW, [], source, recipe(keep="black < 0.5 and mos > 4"))
    assert ([clip.dropped_by for clip in decision.kept], decision.to_decode, decision.failures) == (
        ["mos > 4"],
        None,
        (),
    )


@pytest.mark.parametrize(("keep", "is_decoded"), [("black < 0.8", False), ("black < 1", True)])
def test_a_dropped_clip_is_decoded_only_if_the_rules_let_it_back_in(keep, is_decoded):
    dropped = record(recipe(features="quality"), scores={"black": 0.9}, media=None, dropped_by="black < 0.5")
    assert bool(decide(ROW, [dropped], HERE, recipe(keep=keep)).to_decode) == is_decoded

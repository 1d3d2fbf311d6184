"""Signatures, the index and the groups, on made clips whose copies are known."""

from functools import cache

import cv2
import numpy as np
import pytest
import simplejpeg

from clipshard.curation.duplicates.candidates import candidate_pairs
from clipshard.curation.duplicates.groups import SignedClip, find_groups, is_held_out
from clipshard.curation.duplicates.signature import (
    MIRROR,
    SAMPLE,
    Signature,
    bits_apart,
    is_copy,
    most_reduction,
    pack,
    sign,
)
from clipshard.records.facts import ClipFacts
from clipshard.records.record_format import RecordFormat
from clipshard.settings import Settings
from support.scenery import scenery


@cache
def pan(seed, count=30):
    """Return frames, ten a second."""
    wall = scenery(seed, 72, 128 + 3 * count)
    return tuple(np.ascontiguousarray(wall[:, 3 * number :][:, :128]) for number in range(count))


def signed(frames, gap_us=100_000):
    return sign(frames, [number * gap_us for number in range(len(frames))])


@pytest.mark.parametrize("shape", [(96, 128), (256, 341), (361, 641), (720, 1280)])
def test_small_grey_frames_of_a_record_give_the_signature_of_its_whole_frames(shape):
    form, times = RecordFormat.of(vars(Settings())), [200_000 * number for number in range(8)]
    wall, writer = scenery(0, shape[0], shape[1] + 8 * 40), form.frames.writer(shape, times, 5)
    for number in range(8):
        writer.append(form.frames.encode(np.ascontiguousarray(wall[:, 40 * number :][:, : shape[1]])))
    facts = ClipFacts(0, 1_600_000, frames=8, height=shape[0], width=shape[1])
    contents = form.read(form.media(writer, None, 0), facts, "the clip")
    quick = sign(contents.grey_frames(range(8), most_reduction(*shape)), times)
    plain = sign(contents.frames(), times)
    assert len(plain.samples) == 8
    assert bits_apart(quick.samples["signs"], plain.samples["signs"]).mean() <= 1
    assert quick.sharpness == pytest.approx(plain.sharpness, rel=0.05)


def with_logo(frame):
    return cv2.rectangle(frame.copy(), (106, 4), (124, 12), (255, 255, 255), -1)


CHANGES = {
    "recoded": lambda frame: simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(frame, 25)),
    "squeezed": lambda frame: cv2.resize(frame, (60, 48), interpolation=cv2.INTER_AREA),
    "bars": lambda frame: cv2.copyMakeBorder(frame, 14, 14, 0, 0, cv2.BORDER_CONSTANT),
    "regraded": lambda frame: (30 + 220 * (frame / 255) ** 0.7).astype(np.uint8),
    "logo": with_logo,
    "mirrored": lambda frame: cv2.flip(frame, 1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_picture_is_a_copy_of_its_original_alone(change):
    copy = signed([CHANGES[change](frame) for frame in pan(1)])
    assert [is_copy(copy, signed(pan(seed))) for seed in (1, 2)] == [True, False]


def test_all_changes_at_once_with_a_trim_and_another_rate_make_a_copy():
    frames = pan(1)[7:27:2]
    for change in ("logo", "mirrored", "bars", "regraded", "recoded"):
        frames = [CHANGES[change](frame) for frame in frames]
    assert is_copy(signed(frames, 200_000), signed(pan(1)))


@pytest.mark.parametrize("picture", [0, 128, np.arange(128)[:, None] * 2], ids=["black", "grey", "gradient"])
def test_a_plain_clip_is_a_copy_of_nothing(picture):
    plain = signed([np.full((72, 128, 3), picture, np.uint8)] * 10)
    assert not is_copy(plain, plain)


def walk(rows, columns):
    """Return a fixed camera's view of something that moves."""
    places = zip(
        np.linspace(*columns, 30).astype(int).tolist(), np.linspace(*rows, 30).astype(int).tolist(), strict=True
    )
    return [cv2.circle(pan(1)[0].copy(), place, 4, (20, 20, 20), -1) for place in places]


def test_another_recording_by_the_same_fixed_camera_is_no_copy():
    one, other = walk((20, 30), (20, 110)), walk((55, 45), (100, 30))
    assert not is_copy(signed(one), signed(other))
    assert is_copy(signed(one), signed([CHANGES["recoded"](frame) for frame in one]))


def test_the_index_finds_planted_pairs_and_few_others():
    random = np.random.default_rng(0)
    signs = random.random((5000, 3, 128)) < 0.5
    signs[4900:] = signs[:100] ^ (random.random((100, 3, 128)) < 0.08)
    samples = np.zeros((5000, 3), SAMPLE)
    samples["signs"] = pack(signs)
    samples["signs"][4950:] ^= MIRROR
    pairs = candidate_pairs([Signature(each.tobytes()) for each in samples], threads=2)
    assert sorted(pairs.tolist()) == [[number, 4900 + number] for number in range(100)]


def clip(name, frames, split="train", video=None, start=0, pixels=1000):
    start_us = start * 100_000
    return SignedClip(split, name, video or name, start_us, start_us + len(frames) * 100_000, pixels, signed(frames))


def groups(*clips):
    return [[each.id for each in group] for group in find_groups(clips, threads=1)]


def test_a_group_keeps_a_held_out_clip_then_the_longest_then_the_largest_then_the_sharpest():
    clips = [
        clip("held out", pan(1)[:20], "kinetics_val", pixels=10),
        clip("longest", pan(1), pixels=20),
        clip("largest", [cv2.blur(frame, (3, 3)) for frame in pan(1)[:22]], pixels=2000),
        clip("sharpest", pan(1)[:22]),
        clip("blurred", [cv2.blur(frame, (3, 3)) for frame in pan(1)[:23]]),
    ]
    assert [groups(*clips[first:])[0][0] for first in range(4)] == ["held out", "longest", "largest", "sharpest"]


def test_held_out_splits_are_told_by_their_names():
    names = ["test", "val", "Validation", "k400_val", "testlist01", "dev", "train", "train_val", "valleys", "contest"]
    assert [name for name in names if is_held_out(name)] == names[:6]


def test_a_chain_of_overlapping_clips_is_not_one_group():
    film = pan(3, 70)
    found = groups(*(clip(f"from {first:02}", film[first : first + 30]) for first in (0, 8, 16, 24, 32, 40)))
    assert found
    assert not any({"from 00", "from 32"} <= set(group) for group in found)


def test_the_pieces_of_one_video_are_copies_only_if_they_repeat():
    still, film = [pan(1)[0]] * 20, pan(2)
    pieces = [("still", still, 0), ("still too", still, 20), ("goal", film[:20], 40), ("overlap", film[6:26], 46)]
    clips = [clip(name, frames, video="one.mp4", start=start) for name, frames, start in pieces]
    assert groups(*clips) == []
    assert groups(*clips[:3], clip("replay", film[:20], video="one.mp4", start=90)) == [["goal", "replay"]]


def test_many_copies_of_one_clip_are_one_group():
    signature = signed(pan(1)[:5])
    clips = [SignedClip("train", str(number), str(number), 0, 500_000, 1, signature) for number in range(100)]
    assert [len(group) for group in find_groups(clips, threads=1)] == [100]

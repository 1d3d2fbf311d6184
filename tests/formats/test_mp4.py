"""`frame_format: mp4` holds the samples that JPEG would."""

import io
import os
from fractions import Fraction

import av
import numpy as np
import pytest

from clipshard.errors import DatasetError
from clipshard.records.formats import h264
from clipshard.records.formats.h264_frames import read_frames
from clipshard.steps.producers import decoded
from support.formats import NATIVE, produced, stored_video
from support.videos import colour_error, make_video, number_of, stamped

MP4 = {"frame_format": "mp4", "short_side": 64}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return make_video(tmp_path_factory.mktemp("mp4") / "a.mp4", 4, tags={"colorspace": 1})


@pytest.fixture(scope="module")
def clip(video):
    return produced(decoded, video, **MP4)[0]


@pytest.mark.parametrize("size", ["64x96", "65x97", "64x97", "65x96"])
def test_frames_times_and_facts_are_those_of_jpeg(video, size):
    (ours,) = produced(decoded, video, [(0.5, 2.5)], size=size, frame_format="mp4")
    (theirs,) = produced(decoded, video, [(0.5, 2.5)], size=size)
    frames = np.array(list(ours.frames()))
    assert (ours.facts, list(ours.timestamps())) == (theirs.facts, list(theirs.timestamps()))
    assert frames.shape == (20, *map(int, size.split("x")), 3)
    assert list(map(number_of, frames)) == list(range(15, 75, 3))
    assert max(map(colour_error, frames)) < 6


def test_an_rgb_source_keeps_its_colours(tmp_path):
    path = make_video(tmp_path / "a.mov", 0.2, size=(97, 65), codec="png", pix_fmt="rgb24")
    (clip,) = produced(decoded, path, frame_format="mp4", **NATIVE)
    assert max(map(colour_error, clip.frames())) < 4


def test_another_reader_finds_the_colours_rate_and_length_in_the_file(clip):
    with av.open(io.BytesIO(stored_video(clip))) as container:
        assert (container.streams.video[0].average_rate, container.duration) == (10, 4_000_000)
        frames = list(container.decode(video=0))
    assert [frame.pts * frame.time_base for frame in frames] == [Fraction(k, 10) for k in range(40)]
    assert {(frame.colorspace, frame.color_range) for frame in frames} == {(6, 2)}
    assert max(colour_error(frame.to_ndarray(format="rgb24")) for frame in frames) < 6


def test_uneven_frames_keep_their_times(tmp_path):
    numbers = [0, 1, 2, 3, 20, 21, 49]
    path = make_video(tmp_path / "a.mkv", 2, 25, keep=numbers.__contains__)
    (clip,) = produced(decoded, path, frame_format="mp4", **NATIVE)
    with av.open(io.BytesIO(stored_video(clip))) as container:
        assert [frame.pts * frame.time_base * 25 for frame in container.decode(video=0)] == numbers


@pytest.mark.parametrize("count", [1, 2, 9])
def test_short_clips_and_repeated_frames_are_whole(video, count):
    (clip,) = produced(decoded, video, [(1, 1.1)], num_frames=count, **MP4)
    (jpeg,) = produced(decoded, video, [(1, 1.1)], num_frames=count, short_side=64)
    assert list(map(number_of, clip.frames())) == list(map(number_of, jpeg.frames()))


@pytest.mark.parametrize("steps", [[0], [39], [15, 16], [1, 18, 35], range(7, 23)])
def test_some_frames_are_those_of_the_whole(clip, steps):
    assert np.array_equal(list(clip.frames(steps)), np.array(list(clip.frames()))[list(steps)])


def spoiled(video, numbers):
    """Return the file with zeros in the place of these packets."""
    content = bytearray(video)
    with av.open(io.BytesIO(video)) as container:
        for number, packet in enumerate(container.demux(video=0)):
            if number in numbers:
                content[packet.pos : packet.pos + packet.size] = bytes(packet.size)
    return bytes(content)


def test_a_window_is_read_without_the_groups_around_it(clip):
    video, shape = spoiled(stored_video(clip), [*range(16), *range(32, 40)]), (clip.facts.height, clip.facts.width)
    assert list(map(number_of, read_frames(memoryview(video), shape, [18, 31]))) == [54, 93]
    with pytest.raises(ValueError, match="can't be decoded"):
        list(read_frames(memoryview(video), shape, [3]))


def test_a_video_that_is_cut_short_is_damage(video):
    (clip,) = produced(decoded, video, [(0, 1)], **MP4)
    clip.parsed.context["clip/encoded_media_bytes"].bytes_list.value[0] = stored_video(clip)[:500]
    with pytest.raises(DatasetError, match="the record is damaged"):
        list(clip.frames())


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system can't hold a thread to one core")
def test_bytes_repeat_on_one_core_and_beside_other_clips(video, clip):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        again, _ = produced(decoded, video, [(0, None), (1, 2)], **MP4)
    finally:
        os.sched_setaffinity(0, cores)
    assert stored_video(again) == stored_video(clip)


def test_a_higher_quality_is_larger_and_truer():
    noise = np.random.default_rng(0).integers(0, 60, (96, 160, 1), np.uint8)
    image, sizes, errors = stamped(5) // 2 + noise, [], []
    for quality in (1, 50, 90, 100):
        encoder = h264.Encoder((96, 160), [0], 10, quality)
        encoder.append(h264.to_yuv(image))
        sizes.append(len(video := encoder.finish()))
        errors.append(np.abs(next(read_frames(memoryview(video), (96, 160), [0])) - image.astype(int)).mean())
    assert (np.diff(sizes) > 0).all()
    assert (np.diff(errors) < 0).all()

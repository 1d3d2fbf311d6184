"""`frame_format: copy` stores exactly a clip's frames, and readers show them as they would the source's."""

import dataclasses
import io
import random
import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from clipshard.errors import DatasetError, Reason
from clipshard.export.video import clip_video
from clipshard.media.copying.reuse import retimed
from clipshard.pipeline import build
from clipshard.steps.producers import copied, decoded
from support.datasets import write_manifest
from support.decoding import every_frame, remux
from support.formats import NATIVE, plain_frames, produced, stored_video
from support.videos import make_video, number_of

COPY = {"num_frames": None, "max_frames": None, "video_quality": 90} | NATIVE | {"frame_format": "copy"}
SIZE = (96, 64)
ENCODERS = {
    "h264": ("libx264", "mp4", {"preset": "ultrafast", "x264-params": "bframes=0:scenecut=0"}),
    "h264 intra": ("libx264", "mp4", {"preset": "ultrafast", "x264-params": "keyint=1"}),
    "h264 pyramid": ("libx264", "mkv", {"preset": "veryfast", "x264-params": "bframes=5:b-adapt=0:scenecut=0"}),
    "h264 open": ("libx264", "mov", {"preset": "veryfast", "x264-params": "bframes=3:b-adapt=0:open-gop=1"}),
    "h264 ts": ("libx264", "ts", {"preset": "veryfast", "x264-params": "bframes=2:b-adapt=0"}),
    "hevc": ("libx265", "mp4", {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:frame-threads=1"}),
    "vp9": ("libvpx-vp9", "webm", {"cpu-used": "8", "auto-alt-ref": "1", "lag-in-frames": "8"}),
    "av1": ("libsvtav1", "mkv", {"preset": "12", "svtav1-params": "lp=1"}),
    "mpeg4": ("mpeg4", "mp4", {"bf": "2"}),
}


@pytest.mark.parametrize("gop", [7, 30])
@pytest.mark.parametrize("name", ENCODERS)
def test_a_copy_decodes_in_plain_pyav_to_the_sources_frames_and_no_others(tmp_path, name, gop):
    (codec, ending, options), draw = ENCODERS[name], random.Random(f"{name} {gop}")
    # The numbers of the frames that the file has, at 25 a second: every one, or with gaps.
    numbers = [n for n in range(50) if gop != 7 or n in (0, 48, 49) or draw.random() < 0.7]
    path = make_video(tmp_path / f"a.{ending}", 2, 25, SIZE, codec, gop, options, keep=numbers.__contains__)
    source = every_frame(path)
    assert len(source) == len(numbers)
    hundredths = [(0, 200), (0, 1), (199, 200), *(sorted(draw.sample(range(201), 2)) for _ in range(5))]
    clips = produced(copied, path, [(start / 100, end / 100) for start, end in hundredths], **COPY)
    for (start, end), clip in zip(hundredths, clips, strict=True):
        first = max(place for place, n in enumerate(numbers) if 4 * n <= start)
        stop = sum(4 * n < end for n in numbers)
        assert clip.facts.notes == ()
        assert plain_frames(stored_video(clip)) == source[first:stop], (start, end)
        steps = sorted({0, (stop - first) // 2, stop - first - 1})
        assert [number_of(frame) for frame in clip.frames(steps)] == [numbers[first + step] for step in steps]


def turned(degrees, hflip=False):
    return {"prepare": lambda stream: stream.set_display_rotation(degrees, hflip)}


def wide_pixels(stream):
    stream.codec_context.sample_aspect_ratio = Fraction(3, 2)


LOOKS = {
    "rotated.mp4": turned(90),
    "mirrored.mp4": turned(180, hflip=True),
    "anamorphic.mkv": {"prepare": wide_pixels},
    "bt709.mp4": {"tags": {"colorspace": 1, "color_range": 2}},
    "bt709.webm": {"codec": "libvpx-vp9", "tags": {"colorspace": 1}},
    "hlg.mkv": {"pix_fmt": "yuv420p10le", "tags": {"colorspace": 9, "color_primaries": 9, "color_trc": 18}},
    "pq.webm": {
        "codec": "libvpx-vp9",
        "tags": {"colorspace": 9, "color_primaries": 9, "color_trc": 16},
    },
    "odd.mp4": {"size": (97, 65), "pix_fmt": "yuv444p"},
}


def assert_same_as_png(path, times=((0.11, 0.3),), **settings):
    (ours,) = produced(copied, path, times, **COPY, **settings)
    (theirs,) = produced(decoded, path, times, **NATIVE, frame_format="png", **settings)
    assert ours.facts == theirs.facts
    assert np.array_equal(list(ours.frames()), list(theirs.frames()))
    assert list(ours.timestamps()) == list(theirs.timestamps())
    return ours, theirs


@pytest.mark.parametrize("name", LOOKS)
def test_a_copy_looks_just_as_png_at_native_size_does(tmp_path, name):
    assert_same_as_png(make_video(tmp_path / name, 0.4, **{"size": SIZE} | LOOKS[name]))


def test_margins_that_the_container_hides_stay_hidden(tmp_path):
    data = bytearray(make_video(tmp_path / "a.mov", 0.4, size=(116, 76)).read_bytes())
    clap, at = struct.pack(">I4s8i", 40, b"clap", 96, 1, 64, 1, 4, 1, -2, 1), data.rindex(b"moov")
    for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(name, at)
        data[at - 4 : at] = (int.from_bytes(data[at - 4 : at]) + len(clap)).to_bytes(4)
    (tmp_path / "a.mov").write_bytes(data[: at + 82] + clap + data[at + 82 :])
    ours, _ = assert_same_as_png(tmp_path / "a.mov")
    assert (ours.facts.width, ours.facts.height) == (96, 64)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return make_video(tmp_path_factory.mktemp("copy") / "a.mp4", 2, 25, SIZE, gop=20, audio="aac")


@pytest.mark.parametrize("audio_format", ["floats", "flac"])
def test_sound_is_stored_as_with_any_other_format(video, audio_format):
    ours, theirs = assert_same_as_png(video, [(0.5, 1)], decode_audio=True, audio_format=audio_format)
    assert ours.sound().any()
    assert np.array_equal(ours.sound(), theirs.sound())


def test_a_source_with_an_edit_list_of_its_own_is_copied(video, tmp_path):
    (cut,) = produced(copied, video, [(0.4, 1.5)], **COPY)
    (tmp_path / "cut.mp4").write_bytes(stored_video(cut))
    (again,) = produced(copied, tmp_path / "cut.mp4", [(0.08, None)], **COPY)
    assert (again.facts.notes, plain_frames(stored_video(again))) == ((), every_frame(video)[12:38])


def test_the_file_lasts_from_its_first_frame_to_the_clips_end(video):
    (clip,) = produced(copied, video, [(0.5, 1.5)], **COPY)
    with av.open(io.BytesIO(stored_video(clip))) as container:
        assert (container.start_time, container.duration) == (0, 1_020_000)
    assert clip.parsed.context["clip/encoded_media_start_timestamp"].int64_list.value == [480_000]


def test_a_clip_is_the_same_whatever_others_are_cut_with_it(video):
    (alone,) = produced(copied, video, [(1, 1.5)], **COPY)
    assert stored_video(produced(copied, video, [(0, 2), (1, 1.5)], **COPY)[1]) == stored_video(alone)


def test_any_frames_can_be_read(video):
    (clip,) = produced(copied, video, [(0.4, 1.9)], **COPY)
    assert [number_of(frame) for frame in clip.frames([1, 15, 16, 37])] == [11, 25, 26, 47]


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("vp8.webm", {"codec": "libvpx"}),
        ("odd.mkv", {"codec": "ffv1", "size": (97, 65)}),
        ("reordered.avi", {"codec": "mpeg4", "options": {"bf": "2"}}),
    ],
)
def test_what_cannot_be_copied_is_encoded_and_noted(tmp_path, name, how):
    path = make_video(tmp_path / name, 0.6, **{"size": SIZE} | how)
    (ours,), (theirs,) = produced(copied, path, **COPY), produced(decoded, path, **NATIVE, frame_format="mp4")
    assert ours.facts == dataclasses.replace(theirs.facts, notes=("not_copied",))
    assert np.array_equal(list(ours.frames()), list(theirs.frames()))


def test_reordered_frames_under_their_decoding_times_are_not_copied(video, tmp_path):
    def with_decoding_time(packet):
        packet.pts = packet.dts
        return packet.stream.type == "video"

    (clip,) = produced(copied, remux(video, tmp_path / "a.mp4", 1, with_decoding_time), [(0.2, 0.6)], **COPY)
    numbers = [number_of(frame) for frame in clip.frames()]
    assert (clip.facts.notes, numbers) == (("not_copied",), list(range(numbers[0], numbers[0] + 10)))


@pytest.mark.parametrize(("name", "tag"), [("hevc", "hvc1"), ("hevc", "hev1"), ("h264", "avc3"), ("h264", "avc1")])
def test_a_copy_and_its_export_keep_the_sources_tag(tmp_path, name, tag):
    def tagged(stream):
        stream.codec_context.codec_tag = tag

    codec, _, options = ENCODERS[name]
    path = make_video(tmp_path / "a.mp4", 0.6, 25, SIZE, codec, 30, options, prepare=tagged)
    (clip,) = produced(copied, path, **COPY)
    slower = retimed(stored_video(clip), range(0, 1_600_000, 100_000))
    for video in (path.read_bytes(), stored_video(clip), clip_video(clip, COPY), slower):
        assert video[video.rindex(b"stsd") + 16 :][:4] == tag.encode()
        assert plain_frames(video) == every_frame(path)


def test_a_bad_clip_fails_alone(video):
    good, late = produced(copied, video, [(0, 1), (5, 6)], **COPY)
    assert (good.facts.frames, late.reason) == (25, Reason.START_PAST_END)


def test_a_file_with_other_frames_than_the_index_lists_is_damaged(video):
    (clip,) = produced(copied, video, [(0, 1)], **COPY)
    with pytest.raises(DatasetError, match="shows 25 frames, and should show 24"):
        list(dataclasses.replace(clip, facts=dataclasses.replace(clip.facts, frames=24)).frames())


def test_features_see_copied_packets_that_a_decoder_process_has_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr("clipshard.media.copying.show.show_frames", None)  # This process can't.
    manifest = write_manifest(tmp_path / "train.csv", [{"video_path": make_video(tmp_path / "v.mp4", seconds=0.5)}])
    features = ["quality", "optical_flow", "python:support.user_functions:first_number"]
    found = build(manifest, tmp_path / "out", frame_format="copy", features=features, workers=1)
    assert (found["num_examples"], found["notes"]) == (1, {})

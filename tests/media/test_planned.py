"""The planned decoder gives the very frames that plain forward decoding gives."""

import math
import random
from fractions import Fraction

import av
import pytest

from clipshard.media.containers import scan
from clipshard.media.decoding import builtin, forward
from clipshard.media.sampling import Span
from support.decoding import decode, decode_all, every_frame, numbers, pixels, span, untrusted
from support.videos import make_video

SECONDS = 4


def x264(params):
    return {"preset": "veryfast", "x264-params": f"b-adapt=0:scenecut=0:{params}"}


def x265(params):
    return {"preset": "ultrafast", "x265-params": f"log-level=none:scenecut=0:pools=none:{params}"}


REALTIME = {"deadline": "realtime", "cpu-used": "8"}
PLANNED = {
    "h264.mp4": ("libx264", x264("bframes=3")),
    "h264_no_b.mp4": ("libx264", x264("bframes=0")),
    "h264_many_refs.mkv": ("libx264", x264("bframes=7:ref=6:b-pyramid=normal:weightp=2:direct=temporal")),
    "h264_open.mp4": ("libx264", x264("bframes=3:open-gop=1")),
    "h264_open.ts": ("libx264", x264("bframes=3:open-gop=1")),
    "h264.flv": ("libx264", x264("bframes=0")),
    "hevc_open.mp4": ("libx265", x265("bframes=4")),
    "hevc_closed.mkv": ("libx265", x265("bframes=4:open-gop=0")),
    "hevc_layers.mp4": ("libx265", x265("bframes=3:temporal-layers=3")),
    "hevc.ts": ("libx265", x265("bframes=2")),
    "vp8.webm": ("libvpx", REALTIME),
    "vp9.webm": ("libvpx-vp9", {"cpu-used": "8", "auto-alt-ref": "1", "lag-in-frames": "16"}),
    "av1.mp4": ("libsvtav1", {"preset": "12", "svtav1-params": "lp=1"}),
    "mpeg2.ts": ("mpeg2video", {"bf": "2"}),
    "mpeg4.mp4": ("mpeg4", {"bf": "2"}),
    "mpeg4.avi": ("mpeg4", {}),
    "wmv2.wmv": ("wmv2", {}),
    "ffv1.mkv": ("ffv1", {}),
}
FORWARD = {
    "mpeg4_b.avi": ("mpeg4", {"bf": "2"}),
    "h264_b.avi": ("libx264", x264("bframes=3")),
    "mpeg2.mpg": ("mpeg2video", {"bf": "2"}),
    "h264_refresh.mp4": ("libx264", x264("bframes=0:intra-refresh=1")),
    "h264_raw.h264": ("libx264", x264("bframes=2")),
}


def random_spans(rng):
    starts = [Fraction(rng.randrange(SECONDS * 100 - 10), 100) for _ in range(5)]
    return [Span(start, rng.choice([None, start + Fraction(rng.randrange(1, 200), 100)])) for start in starts]


def expected_numbers(clip, rate, fps):
    end = min(clip.end or SECONDS, SECONDS)
    times = [clip.start + Fraction(k) / fps for k in range(math.ceil((end - clip.start) * fps))]
    return [min(math.floor((time + Fraction(1, 1000)) * rate), SECONDS * rate - 1) for time in times]


@pytest.mark.parametrize("name", [*PLANNED, *FORWARD])
def test_frames_are_those_of_forward_decoding(name, tmp_path, monkeypatch):
    monkeypatch.setenv("SVT_LOG", "0")
    rng = random.Random(name)
    codec, options = (PLANNED | FORWARD)[name]
    if name in PLANNED:
        monkeypatch.setattr(builtin, "ForwardPass", None)  # Falling back would hide a wrong plan.
    for gop in [*rng.sample([5, 12, 17, 30], 2), 250]:
        path = make_video(tmp_path / f"{gop}_{name}", SECONDS, 25, (96, 64), codec, gop, options)
        truth = every_frame(path)
        assert len(truth) == SECONDS * 25
        for kept_bytes in (2**30, 0):
            monkeypatch.setattr(scan, "KEPT_BYTES", kept_bytes)
            monkeypatch.setattr(forward, "KEPT_FRAME_BYTES", kept_bytes)
            fps, clips = rng.choice([Fraction(1, 2), 1, 3, 10, 25, 40]), random_spans(rng)
            together = decode_all(path, clips, pixels, fps=fps)
            for clip in clips:
                wanted = [truth[number] for number in expected_numbers(clip, 25, fps)]
                assert together[clip].frames == wanted, (gop, fps, clip)
                assert decode_all(path, [clip], pixels, fps=fps)[clip].frames == wanted, (gop, fps, clip)


@pytest.fixture
def decoded_frames(monkeypatch):
    """Counts the frames that the codec really produces."""
    seen = []
    for window in (builtin.PlannedPass, forward.ForwardDecoding):
        monkeypatch.setattr(window, "_feed", lambda *a, feed=window._feed: (seen.append(1) or f for f in feed(*a)))
    return seen


@pytest.mark.parametrize(("room", "passes"), [(2**30, 1), (2**16, 2)])
def test_forward_decoding_is_repeated_only_if_the_frames_do_not_fit(
    tmp_path, monkeypatch, decoded_frames, room, passes
):
    monkeypatch.setattr(forward, "KEPT_FRAME_BYTES", room)
    monkeypatch.setattr(builtin, "PredictedPass", untrusted)
    path = make_video(tmp_path / "a.avi", 2, 25, (96, 64), "mpeg4", 12, {"bf": "2"})
    assert decode_all(path, [span()], pixels, fps="native")[span()].frames == every_frame(path)
    assert len(decoded_frames) == 50 * passes


@pytest.mark.parametrize("name", ["h264_b.avi", "mpeg4_b.avi", "h264_raw.h264"])
@pytest.mark.parametrize("clips", [[span()], [span(0, 1), span(0.5, 1.5), span(1, 2)]])
def test_times_in_decoding_order_take_one_pass_and_no_room(name, clips, tmp_path, monkeypatch, decoded_frames):
    monkeypatch.setattr(forward, "KEPT_FRAME_BYTES", 0)
    codec, options = FORWARD[name]
    truth = every_frame(path := make_video(tmp_path / name, 2, 25, (96, 64), codec, 12, options))
    for clip, media in decode_all(path, clips, pixels, fps=25).items():
        assert media.frames == [truth[n] for n in expected_numbers(Span(clip.start, clip.end or 2), 25, 25)]
    assert len(decoded_frames) == 50


def test_a_sparse_clip_leaves_most_frames_undecoded(tmp_path, decoded_frames):
    path = make_video(tmp_path / "a.mp4", 10, gop=30)
    assert numbers(decode(path, fps="1/4", sample_offset="1/16")) == [7, 127, 247]
    assert len(decoded_frames) <= 3 * 6


def test_overlapping_clips_share_their_decoding(tmp_path, decoded_frames):
    path = make_video(tmp_path / "a.mp4", 6)
    results = decode_all(path, [span(start / 4, start / 4 + 3) for start in range(12)], fps="native")
    assert [len(media.frames) for media in results.values()] == [90, 91] * 6
    assert len(decoded_frames) <= 180


def test_a_tolerance_of_one_keyframe_interval_decodes_keyframes_alone(tmp_path, decoded_frames):
    media = decode(make_video(tmp_path / "a.mp4", 10, gop=30), num_frames=4, time_tolerance=1)
    assert numbers(media) == [0, 90, 210, 270]
    assert media.times_us == [0, 3_000_000, 7_000_000, 9_000_000]
    assert len(decoded_frames) == 4


def test_a_small_tolerance_moves_samples_to_reference_frames_and_stores_their_times(tmp_path):
    media = decode(make_video(tmp_path / "a.mp4", 4, gop=250), 1, 3, fps=5, time_tolerance="0.07")
    found = numbers(media)
    assert all(number % 4 == 0 for number in found[1:])
    assert all(abs(number - exact) <= 2 for number, exact in zip(found, range(30, 90, 6), strict=True))
    assert media.times_us == [round(Fraction(number, 30) * 10**6) for number in found]


def test_times_on_the_wrong_packets_do_not_shuffle_the_frames(tmp_path):
    """Copying B-frames out of an AVI gives such files: each packet's time is its place in decoding order."""
    with av.open(str(make_video(tmp_path / "a.mp4", 3))) as old, av.open(str(tmp_path / "b.mkv"), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for place, packet in enumerate(p for p in old.demux() if p.size):
            packet.pts = packet.dts = place * packet.duration
            packet.stream = stream
            new.mux(packet)
    assert numbers(decode(tmp_path / "b.mkv", 1, 2.5)) == list(range(30, 75, 3))

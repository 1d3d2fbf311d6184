"""Which frames a clip gets, and where it ends."""

from fractions import Fraction

import pytest

from clipshard.errors import VideoError
from clipshard.media.containers import jumps
from clipshard.media.timeline import Clock, Timeline
from support.decoding import decode, numbers, remux
from support.videos import make_video


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return make_video(tmp_path_factory.mktemp("time") / "a.mp4", 4)


@pytest.mark.parametrize(
    ("start", "end", "settings", "frames"),
    [
        (1.05, 1.55, {}, [31, 34, 37, 40, 43]),
        (0.1, 0.3, {}, [3, 6]),
        (1, 1.01, {}, [30]),
        (0.9995, 1.1, {}, [30, 33]),
        (0.998, 1.05, {}, [29]),
        (0, 0.1, {"fps": 60}, [0, 0, 1, 1, 2, 2]),
        (0, None, {"fps": 1, "sample_offset": 0.5}, [15, 45, 75, 105]),
        (1, 1.2, {"fps": 1, "sample_offset": 0.5}, [35]),
        (1, 1.2, {"fps": "native"}, [30, 31, 32, 33, 34, 35]),
        (0, None, {"num_frames": 4}, [0, 39, 79, 119]),
        (1, 2, {"num_frames": 1}, [44]),
        (1, 1.1, {"num_frames": 5}, [30, 30, 31, 31, 32]),
        (0, None, {"fps": 2, "max_frames": 3}, [0, 30, 75]),
    ],
)
def test_samples_follow_the_rules(video, decoder, start, end, settings, frames):
    assert numbers(decode(video, start, end, decoder=decoder, **settings)) == frames


def test_times_are_sample_times_in_the_source(video):
    media = decode(video, 1, 2, fps=3)
    assert (media.times_us, media.frame_rate) == ([1_000_000, 1_333_333, 1_666_667], 3)
    media = decode(video, 1.01, 1.1, fps="native")
    assert (media.times_us, media.frame_rate) == ([1_010_000, 1_033_333, 1_066_667], 30)


def test_an_end_past_the_video_is_clamped(video, decoder):
    media = decode(video, 3.8, 9, decoder=decoder)
    assert (numbers(media), media.end, media.clamped) == ([114, 117], 4, True)
    assert not decode(video, 3.8, 4, decoder=decoder).clamped


@pytest.mark.parametrize("start", [4, 417])
def test_a_start_past_the_end_hints_at_trimmed_files(video, decoder, start):
    with pytest.raises(VideoError, match=r"past the end of the video \(4.00 s\).*--trimmed") as caught:
        decode(video, start, start + 10, decoder=decoder)
    assert caught.value.reason == "start_past_end"


@pytest.mark.parametrize("name", ["a.mkv", "a.flv", "a.ts", "a.mov"])
@pytest.mark.parametrize("fps", [24, 30])
def test_every_container_gives_the_exact_length(tmp_path, name, fps):
    media = decode(make_video(tmp_path / name, 2, fps), fps="native")
    assert (media.end, numbers(media)) == (2, list(range(2 * fps)))


def test_an_ntsc_rate_does_not_drift(tmp_path):
    path = make_video(tmp_path / "a.mp4", 40, "30000/1001", (48, 32))
    assert numbers(decode(path, 35, 38, fps=1)) == [1048, 1078, 1108]


def test_a_variable_rate_repeats_frames(tmp_path, decoder):
    path = make_video(tmp_path / "a.mp4", 3, keep=lambda number: number < 30 or number % 10 == 0)
    assert numbers(decode(path, 0.9, 1.5, decoder=decoder)) == [27, 30, 30, 30, 30, 40]


@pytest.mark.parametrize("shift", [3600, 95440.5])
def test_time_zero_is_the_start_of_the_stream_even_where_its_clock_wraps(video, tmp_path, decoder, shift):
    path = remux(video, tmp_path / "a.ts", Fraction(shift))
    assert numbers(decode(path, 2.9, None, fps=2, decoder=decoder)) == [87, 102, 117]


def test_frames_hidden_by_an_edit_list_do_not_count(video, tmp_path, decoder):
    path = remux(video, tmp_path / "cut.mp4", Fraction(-3, 2), keep=lambda p: p.dts * p.time_base > 0.92)
    media = decode(path, num_frames=2, decoder=decoder)
    assert (numbers(media), media.end) == ([45, 119], Fraction(5, 2))


def test_a_picture_that_starts_after_the_sound_shows_its_first_frame_until_then(tmp_path, decoder):
    path = make_video(tmp_path / "a.mkv", 2, audio="flac", keep=lambda number: number >= 15)
    assert numbers(decode(path, 0, 1, fps=5, decoder=decoder)) == [15, 15, 15, 18, 24]


def test_joined_recordings_play_one_after_the_other(tmp_path):
    parts = [make_video(tmp_path / f"{n}.ts", 2, first=60 * n).read_bytes() for n in range(3)]
    (tmp_path / "all.ts").write_bytes(b"".join(parts))
    assert numbers(decode(tmp_path / "all.ts", fps=1)) == [0, 30, 60, 90, 120, 150]
    assert numbers(decode(tmp_path / "all.ts", 3.5, 4.5, fps=2)) == [105, 120]


@pytest.mark.parametrize(
    ("name", "codec", "muxer"),
    [("a.mp4", "libx264", {"movflags": "frag_keyframe+delay_moov"}), ("a.webm", "libvpx", {"live": "1"})],
)
def test_a_streamed_file_needs_no_duration_in_its_header(tmp_path, decoder, name, codec, muxer):
    media = decode(make_video(tmp_path / name, 3, codec=codec, muxer=muxer), 2.5, 9, fps=4, decoder=decoder)
    assert (numbers(media), media.end) == ([75, 82], 3)


@pytest.mark.parametrize("full_pass_bytes", [2**30, 0])
def test_a_short_part_before_a_long_one_shifts_it(tmp_path, monkeypatch, decoder, full_pass_bytes):
    monkeypatch.setattr(jumps, "_FULL_PASS_BYTES", full_pass_bytes)
    monkeypatch.setattr(jumps, "_NEAREST_PROBE", 2000)
    parts = [make_video(tmp_path / "a.ts", 1), make_video(tmp_path / "b.ts", 30, first=30)]
    (tmp_path / "all.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert numbers(decode(tmp_path / "all.ts", 20, 21, fps=2, decoder=decoder)) == [600, 615]


@pytest.mark.parametrize("name", ["a.mp4", "a.flv", "a.mkv"])
def test_a_still_stretch_near_the_end_adds_no_time(tmp_path, name):
    path = make_video(tmp_path / name, 20, keep=lambda number: number < 20 or number in (200, 201, 400, 599))
    assert decode(path, fps=1).end == pytest.approx(20, abs=0.04)


def test_a_long_still_picture_over_running_sound_is_no_jump_of_the_clock(tmp_path):
    # Small frames share a packet of the container, and only the first of them has its time stored.
    path = make_video(
        tmp_path / "a.mpg", 14, 25, (640, 384), "mpeg2video", 1, None, "mp2", keep=lambda n: not 25 <= n < 325
    )
    media = decode(path, fps="1/4")
    assert (media.end, numbers(media)) == (pytest.approx(14, abs=0.1), [0, 24, 24, 24])


@pytest.mark.parametrize("tick", [Fraction(1, 2_000_000), Fraction(1001, 30000), Fraction(1, 90000)])
def test_whole_numbers_round_times_as_fractions_do(tick):
    timeline = Timeline(Clock(tick, 7 * tick), range(-20, 200), None)
    assert timeline.microseconds(range(220)) == [round(stamp * tick * 10**6) for stamp in range(-27, 193)]

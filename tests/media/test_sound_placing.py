"""Unbroken sound stays whole whatever its packets' times say, and real gaps stay gaps."""

import random

import av
import numpy as np
import pytest

from clipshard.errors import Reason, VideoError
from clipshard.media.sound.placing import find_stretches
from clipshard.notes import Note
from support.decoding import decode, decode_all, lag_and_gain, remux, span
from support.videos import make_video

PACKET = 1024 / 48000
NUMBERS = np.arange(400)
WOBBLES = {
    "sine": 0.04 * np.sin(NUMBERS / 3),
    "slow sine": 0.03 * np.sin(NUMBERS / 30),
    "jitter": np.random.default_rng(0).uniform(-0.05, 0.05, len(NUMBERS)),
    "bursts": (4 - NUMBERS % 9) * PACKET,
    "square": np.where(NUMBERS // 15 % 2, 0.02, -0.02),
    "one wild time": np.where(NUMBERS == 200, 5.0, 0),
    "none": np.zeros(len(NUMBERS)),
}


def stretches(offsets):
    found = find_stretches(NUMBERS * PACKET + offsets, np.full(len(NUMBERS), PACKET))
    return [(round(each.in_chain / PACKET), each.in_file - each.in_chain) for each in found]


@pytest.mark.parametrize("wobble", WOBBLES)
def test_times_that_come_back_break_nothing(wobble):
    assert stretches(WOBBLES[wobble]) == [(0, pytest.approx(0, abs=0.021))]


@pytest.mark.parametrize("wobble", WOBBLES)
@pytest.mark.parametrize("gap", [0.3, -0.3])
def test_a_gap_or_an_overlap_is_found_at_its_packet_among_the_wobble(wobble, gap):
    found = stretches(WOBBLES[wobble] + gap * (NUMBERS >= 123))
    assert found == [(0, pytest.approx(0, abs=0.03)), (123, pytest.approx(gap, abs=0.03))]


def test_every_lost_packet_leaves_its_gap():
    places = [1, 50, 51, 60, 399]
    found = stretches(sum(0.02 * (place <= NUMBERS) for place in places))
    assert found == [(place, pytest.approx(0.02 * count)) for count, place in enumerate([0, *places])]


def test_a_clock_that_creeps_keeps_the_sound_near_its_picture():
    offsets = NUMBERS * PACKET * 0.03
    firsts, placed = np.array(stretches(offsets)).T
    assert np.abs(placed[np.searchsorted(firsts, NUMBERS, "right") - 1] - offsets).max() < 0.07


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    path = tmp_path_factory.mktemp("steady") / "a.mp4"
    return make_video(path, 4, 5, (48, 32), audio="aac", audio_rate=48000)


def sound(path, start=0, end=None, **settings):
    return decode(path, start, end, decode_audio=True, fps=1, **settings).sound


def restamped(source, target, seconds):
    def keep(packet):
        if packet.stream.type == "audio" and packet.pts > 5000:
            packet.pts = packet.dts = packet.pts + round(seconds(packet.pts // 1024) * 48000)
        return True

    return remux(source, target, keep=keep)


@pytest.mark.parametrize("name", ["b.mp4", "b.mkv"])
def test_a_video_whose_sound_is_stamped_by_a_wall_clock_is_not_chopped_up(steady, tmp_path, decoder, name):
    path = restamped(steady, tmp_path / name, lambda number: 0.04 * np.sin(number / 3))
    lag, gain = lag_and_gain(sound(path, 1, 3.5, decoder=decoder), 1)
    assert abs(lag) < 0.03
    assert gain == pytest.approx(1, abs=0.03)


def test_such_a_clip_is_the_same_alone_and_in_company(steady, tmp_path):
    draw = random.Random(0)
    path = restamped(steady, tmp_path / "b.mp4", lambda number: 0.04 * np.sin(number / 3) + draw.uniform(0, 0.005))
    clips = [span(start / 100, (start + 70) / 100) for start in draw.sample(range(330), 8)]
    for clip, media in decode_all(path, clips, decode_audio=True, fps=1).items():
        assert media.sound.tobytes() == sound(path, clip.start, clip.end).tobytes()


@pytest.mark.parametrize("rates", [(44100, 48000), (48000, 32000)])
def test_sound_whose_rate_changes_is_whole_on_both_sides(tmp_path, rates):
    parts = []
    for number, rate in enumerate(rates):
        made = make_video(
            tmp_path / f"{number}.ts", 2 + 2 * number, 5, (48, 32), gop=5, options={"bf": "0"}, audio="aac",
            keep=lambda frame, first=10 * number: frame >= first,
            audio_span=(2 * number, 2 * number + 2), audio_rate=rate,
            muxer={"output_ts_offset": "10", "max_delay": "700000", "mpegts_flags": "initial_discontinuity"},
        )  # fmt: skip
        parts.append(made.read_bytes())
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    whole = sound(tmp_path / "a.ts")
    before, after = lag_and_gain(whole[4800:91200], 0.1), lag_and_gain(whole[105600:182400], 2.2)
    assert before[1] == pytest.approx(1, abs=0.05)
    assert after == (pytest.approx(before[0], abs=0.001), pytest.approx(1, abs=0.05))
    assert lag_and_gain(sound(tmp_path / "a.ts", 2.7, 3.7), 2.7) == pytest.approx(after, abs=0.03)


@pytest.mark.parametrize(
    ("gains", "settings", "notes"),
    [
        ((1, -1), {}, (Note.CANCELLED_SOUND,)),
        ((1, -0.9), {}, (Note.CANCELLED_SOUND,)),
        ((1, -1), {"audio_channel": 0}, ()),
        ((1, 0), {}, ()),
        ((0, 0), {}, ()),
        ((0, 0, 1, 0, 0, 0), {}, ()),
    ],
)
def test_channels_that_cancel_out_are_noted(tmp_path, gains, settings, notes):
    path = make_video(tmp_path / "a.mkv", 0.4, 5, (48, 32), audio="flac", gains=gains)
    assert decode(path, decode_audio=True, **settings).notes == notes


def with_a_bad_packet(source, target, number, spoil):
    with av.open(str(source)) as container:
        packet = [packet for packet in container.demux(audio=0) if packet.size][number]
    target.write_bytes(source.read_bytes().replace(bytes(packet), spoil(bytes(packet))))
    return target, float(packet.pts * packet.time_base)


def test_damage_that_only_the_log_tells_of_fails_the_clip(tmp_path):
    good = make_video(tmp_path / "a.mov", 1, 5, (48, 32), audio="alac")
    bad, _ = with_a_bad_packet(good, tmp_path / "b.mov", 3, lambda data: data[:99] + b"\0" * (len(data) - 99))
    with pytest.raises(VideoError, match="damaged"):
        sound(bad)


@pytest.mark.parametrize("codec", ["flac", "ac3", "eac3"])
@pytest.mark.parametrize("number", [0, 10, -1])
def test_damage_that_a_decoder_would_hide_fails_only_the_clips_that_it_reaches(tmp_path, codec, number):
    good = make_video(tmp_path / "a.mp4", 2, 5, (48, 32), audio=codec, audio_rate=48000)
    bad, time = with_a_bad_packet(
        good, tmp_path / "b.mp4", number, lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]
    )
    with pytest.raises(VideoError) as caught:
        sound(bad)
    assert caught.value.reason is Reason.DAMAGED
    clear = (0.1, 0.2) if time > 0.25 else (1, 2)
    assert sound(bad, *clear).tobytes() == sound(good, *clear).tobytes()


@pytest.mark.parametrize(("name", "number"), [("a.mp4", 40), ("a.ts", 0)])
def test_both_decoders_fail_a_clip_whose_first_or_later_sound_is_damaged(tmp_path, decoder, name, number):
    good = make_video(tmp_path / name, 3, 5, (48, 32), gop=5, audio="aac", audio_rate=48000)
    with av.open(str(good)) as container:
        head = bytes(list(container.demux(audio=0))[number])[:24]
    good.write_bytes(good.read_bytes().replace(head, bytes(24), 1))
    found = decode_all(good, [span(0, 1), span(2, 2.5)], decode_audio=True, decoder=decoder)
    assert (found[span(0, 1)].reason, found[span(2, 2.5)].has_audio) == (Reason.DAMAGED, True)


def test_an_opus_packet_that_the_demuxer_leaves_out_fails_its_clip_if_sound_is_wanted(tmp_path):
    good = make_video(tmp_path / "a.mkv", 3, 5, (48, 32), gop=5, audio="libopus", audio_rate=48000)
    bad, _ = with_a_bad_packet(good, tmp_path / "b.mkv", 75, lambda data: b"\x03\0" + data[2:])
    found = decode_all(bad, [span(0, 0.5), span(1, 2)], decode_audio=True)
    assert (found[span(0, 0.5)].has_audio, found[span(1, 2)].reason) == (True, Reason.DAMAGED)
    assert len(decode(bad, 1, 2).frames) == 10


def test_half_a_packet_with_a_false_header_at_the_start_is_no_damage(tmp_path):
    path = make_video(tmp_path / "split.mpg", codec="mpeg2video", audio="mp2")
    with av.open(str(path)) as container:
        first = bytes(next(container.demux(audio=0)))
    torn = (b"\x55" * 20 + b"\xff\xfd\x10\xc4").ljust(len(first), b"\x55")
    path.write_bytes(path.read_bytes().replace(first, torn))
    sound = decode(path, decode_audio=True).sound
    assert lag_and_gain(sound[24000:48000], 0.5)[1] == pytest.approx(1, abs=0.1)

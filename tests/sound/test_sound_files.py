"""Sound files as sources."""

import random
import wave
from fractions import Fraction

import av
import numpy as np
import pytest

from clipshard.errors import Reason, VideoError
from clipshard.media.containers.file import VideoFile
from clipshard.media.sound import track
from clipshard.records.raw_media import RawFiles, RawMedia
from clipshard.records.record_format import RecordFormat
from clipshard.steps.producers import find_end
from clipshard.steps.producers.base import Order
from clipshard.steps.producers.sound_only import produce
from support.decoding import decode, lag_and_gain, span
from support.sounds import CODECS, make_sound, plain_sound, sound_clip, sound_clips, sound_settings
from support.videos import chirp, make_video

COUNT = 5 * 48000 + 900
LOSSLESS = (".wav", ".aiff", ".flac")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sounds")
    fast = {".m4a": {"aac_coder": "fast", "aac_pns": "0"}, ".aac": {"aac_coder": "fast", "aac_pns": "0"}}
    return {
        ending: make_sound(
            folder / f"a{ending}",
            COUNT,
            cover=ending in (".mp3", ".flac", ".m4a"),
            muxer={"movflags": "faststart"} if ending == ".m4a" else None,
            options=fast.get(ending, {"compression_level": "5"}),
        )
        for ending in CODECS
    }


def reason_of(path, start=0, end=None, **settings):
    with pytest.raises(VideoError) as caught:
        sound_clip(path, start, end, **settings)
    return caught.value.reason


# Raw AAC has no place to tell of its encoder's delay, and FFmpeg's own Vorbis encoder pads the sound itself.
@pytest.mark.parametrize("ending", sorted(CODECS.keys() - {".aac", ".ogg"}))
def test_a_whole_file_has_the_samples_that_were_encoded_and_no_others(files, ending):
    clip = sound_clip(files[ending])
    assert (clip.facts.frames, clip.facts.num_samples, clip.facts.has_audio) == (0, COUNT, True)
    assert lag_and_gain(clip.sound(), 0) == (0, pytest.approx(1, abs=0.06))
    assert round(find_end(str(files[ending]), sound_settings(), decodes_frames=False) * 48000) == COUNT


@pytest.mark.parametrize("ending", CODECS)
def test_any_clip_is_that_slice_of_a_plain_decode_alone_and_in_company(files, ending):
    whole, draw = plain_sound(files[ending]), random.Random(ending)
    starts = [0, 4990, *(draw.randrange(4900) for _ in range(6))]
    spans = [span(Fraction(start, 1000), Fraction(min(start + 400, 5016), 1000)) for start in starts]
    for each, clip in sound_clips(files[ending], spans).items():
        wanted = whole[round(each.start * 48000) : round(each.end * 48000)]
        np.testing.assert_allclose(clip.sound(), wanted, atol=0 if ending in LOSSLESS else 1e-3)
        assert clip.sound().tobytes() == sound_clip(files[ending], each.start, each.end).sound().tobytes()


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.ogg"])
def test_resampled_segments_join_without_a_seam(tmp_path, name):
    path = make_sound(tmp_path / name, 4 * 44100, 44100)
    segments = sound_clips(path, [span(second, second + 1) for second in range(4)], sample_rate=16000)
    joined = np.concatenate([clip.sound() for clip in segments.values()])
    np.testing.assert_allclose(joined, sound_clip(path, 0, 4, sample_rate=16000).sound(), atol=1e-4)


def test_a_start_between_two_samples_is_rounded_the_same_way_everywhere(tmp_path):
    whole = plain_sound(path := make_sound(tmp_path / "a.wav", 4 * 22050, 22050))
    spans = [span(Fraction(start, 100), Fraction(start + 2, 100)) for start in range(1, 390, 26)]
    for each, clip in sound_clips(path, spans, sample_rate=22050).items():
        np.testing.assert_array_equal(clip.sound(), whole[round(each.start * 22050) :][:441])


def test_an_mp3_frame_gets_the_bits_that_it_keeps_far_back(tmp_path):
    with av.open(str(tmp_path / "a.mp3"), "w") as container:
        stream = container.add_stream("libmp3lame", rate=24000, layout="stereo", bit_rate=8000)
        # Silence fills the store of spare bytes, a few to a frame, and each burst then empties it.
        bursts = chirp(0, 8 * 24000, 24000) * (np.arange(8 * 24000) % 48000 > 46000)
        frame = av.AudioFrame.from_ndarray(np.stack([bursts, bursts]), "fltp", "stereo")
        frame.sample_rate = 24000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    whole = plain_sound(tmp_path / "a.mp3")
    assert whole[5 * 24000 : 6 * 24000].any()
    clip = sound_clip(tmp_path / "a.mp3", 5.9, 6.1, sample_rate=24000)
    np.testing.assert_allclose(clip.sound(), whole[141600:146400], atol=1e-5)


def test_apples_note_of_the_true_length_is_followed(tmp_path):
    source = make_sound(tmp_path / "a.m4a", 48000)
    with (
        av.open(str(source)) as old,
        av.open(str(tmp_path / "b.m4a"), "w", options={"movflags": "use_metadata_tags"}) as new,
    ):
        new.metadata["iTunSMPB"] = f" 00000000 00000400 00000064 {47900:016X} 00000000"
        stream = new.add_stream_from_template(old.streams.audio[0])
        for packet in old.demux():
            if packet.size:
                packet.stream = stream
                new.mux(packet)
    assert sound_clip(tmp_path / "b.m4a").facts.num_samples == 47900


@pytest.mark.parametrize("ending", CODECS)
def test_a_truncated_file_fails_and_its_early_clips_are_right(files, tmp_path, ending):
    data, path = files[ending].read_bytes(), tmp_path / f"cut{ending}"
    path.write_bytes(data[: len(data) * 3 // 4])
    assert reason_of(path) is Reason.TRUNCATED
    assert reason_of(path, 4.5, 5) is Reason.TRUNCATED
    assert sound_clip(path, 0.5, 1).sound().tobytes() == sound_clip(files[ending], 0.5, 1).sound().tobytes()


def test_an_mp3_that_is_cut_between_frames_is_known_by_its_header(files, tmp_path):
    data = files[".mp3"].read_bytes()
    (tmp_path / "a.mp3").write_bytes(data[: -384 * 20])
    assert reason_of(tmp_path / "a.mp3") is Reason.TRUNCATED


@pytest.mark.parametrize("ending", [".flac", ".opus", ".ogg", ".mp3", ".m4a"])
def test_damage_fails_the_clips_that_it_reaches(files, tmp_path, ending):
    data, path = bytearray(files[ending].read_bytes()), tmp_path / f"bad{ending}"
    data[len(data) * 7 // 10 : len(data) * 7 // 10 + 900] = random.Random(0).randbytes(900)
    path.write_bytes(data)
    assert reason_of(path, 2, 4.5) is Reason.DAMAGED
    assert sound_clip(path, 0, 1).sound().tobytes() == sound_clip(files[ending], 0, 1).sound().tobytes()


def spoiled(source, target, number, offset=0):
    """Write zeros over 24 bytes, from `offset` in one packet on."""
    data = source.read_bytes()
    with av.open(str(source)) as container:
        packet = [packet for packet in container.demux(audio=0) if packet.size][number]
    at = data.index(bytes(packet)[:16], packet.pos or 0) + offset
    target.write_bytes(data[:at] + bytes(24) + data[at + 24 :])
    return target


@pytest.mark.parametrize(
    ("ending", "number", "offset"),
    [(".ogg", 0, 0), (".opus", 0, 0), (".webm", 0, -12), (".flac", 1, 0), (".mp3", 0, 0)],
)
def test_a_file_whose_start_is_lost_has_no_times_and_gives_no_clip(files, tmp_path, ending, number, offset):
    path = spoiled(files[ending], tmp_path / f"a{ending}", number, offset)
    assert (reason_of(path), reason_of(path, 3, 4)) == (Reason.DAMAGED, Reason.DAMAGED)


@pytest.mark.parametrize(
    ("name", "codec", "offset"),
    [
        ("a.wma", "wmav2", -12),
        ("a.flv", "aac", -12),
        ("a.ogg", "flac", 0),
        ("a.mp3", "libmp3lame", 0),
        ("a.mp2", "mp2", 0),
    ],
)
def test_clips_on_both_sides_of_lost_sound_keep_their_places(tmp_path, name, codec, offset):
    good = make_sound(tmp_path / name, 8 * 48000, codec=codec, options={"aac_pns": "0", "aac_coder": "fast"})
    with av.open(str(good)) as container:
        count = sum(1 for _ in container.demux())
    bad = spoiled(good, tmp_path / f"bad-{name}", count * 3 // 8, offset)
    assert reason_of(bad, 2, 4) is Reason.DAMAGED
    for times in ((0, 1), (7, None)):
        np.testing.assert_allclose(sound_clip(bad, *times).sound(), sound_clip(good, *times).sound(), atol=1e-3)


def test_raw_aac_has_no_times_past_lost_frames_and_keeps_them_past_a_tag(files, tmp_path):
    path = spoiled(files[".aac"], tmp_path / "a.aac", 100)
    assert reason_of(path, 4, 5) is Reason.DAMAGED
    assert sound_clip(path, 0, 1).sound().tobytes() == sound_clip(files[".aac"], 0, 1).sound().tobytes()
    data, tag = files[".aac"].read_bytes(), b"ID3\4\0\0\0\0\x10\0" + bytes(2048)
    (tmp_path / "plain.aac").write_bytes(data * 2)
    (tmp_path / "tagged.aac").write_bytes(data + tag + data)
    plain, tagged = (sound_clip(tmp_path / name, 8, 9).sound() for name in ("plain.aac", "tagged.aac"))
    np.testing.assert_allclose(tagged, plain, atol=1e-3)


@pytest.mark.parametrize(("name", "codec"), [("a.mp3", "libmp3lame"), ("a.ac3", "ac3"), ("a.ts", "mp2")])
def test_a_last_frame_that_is_whole_and_damaged_is_not_taken_for_a_cut(tmp_path, name, codec):
    bad = spoiled(make_sound(tmp_path / name, 2 * 48000, codec=codec), tmp_path / f"bad-{name}", -1)
    assert reason_of(bad) is Reason.DAMAGED
    assert sound_clip(bad, 0, 1).facts.num_samples == 48000


@pytest.mark.parametrize("ending", [".mp3", ".wav", ".flac", ".aac"])
def test_a_tag_after_the_sound_changes_nothing(files, tmp_path, ending):
    (path := tmp_path / f"a{ending}").write_bytes(files[ending].read_bytes() + b"TAG" + b"Title".ljust(125, b"\0"))
    assert sound_clip(path).sound().tobytes() == sound_clip(files[ending]).sound().tobytes()


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000, 0])
def test_a_wav_that_was_written_to_a_pipe_is_whole(files, tmp_path, size):
    data = files[".wav"].read_bytes()
    at = data.index(b"data") + 4
    (tmp_path / "a.wav").write_bytes(data[:at] + size.to_bytes(4, "little") + data[at + 4 :])
    assert sound_clip(tmp_path / "a.wav").facts.num_samples == COUNT


def test_padding_after_ac3_or_between_joined_mp3_files_is_no_damage(files, tmp_path):
    (tmp_path / "a.mp3").write_bytes((files[".mp3"].read_bytes() + bytes(77)) * 2)
    assert sound_clip(tmp_path / "a.mp3", 8, 9).facts.has_audio
    (tmp_path / "b.ac3").write_bytes(make_sound(tmp_path / "a.ac3", 48000, codec="ac3").read_bytes() + bytes(3000))
    assert sound_clip(tmp_path / "b.ac3").facts.seconds == pytest.approx(1, abs=0.04)


def test_joined_mp3_files_play_on(files, tmp_path):
    (tmp_path / "a.mp3").write_bytes(files[".mp3"].read_bytes() * 2)
    assert sound_clip(tmp_path / "a.mp3").facts.seconds == pytest.approx(2 * COUNT / 48000, abs=0.1)


def test_joined_ogg_files_are_refused(files, tmp_path):
    other = make_sound(tmp_path / "b.opus", 4800)
    (tmp_path / "a.opus").write_bytes(files[".opus"].read_bytes() + other.read_bytes())
    assert reason_of(tmp_path / "a.opus") is Reason.UNSUPPORTED


@pytest.mark.parametrize("count", [1, 100])
def test_a_few_samples_are_a_clip(tmp_path, count):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 48000, 0, "NONE", ""))
        file.writeframes(np.full(count, 16384, "<i2").tobytes())
    assert sound_clip(tmp_path / "a.wav").sound().tolist() == [0.5] * count


def test_what_the_file_does_not_hold_fails_with_its_reason(files, tmp_path):
    assert reason_of(files[".wav"], 6) is Reason.START_PAST_END
    assert reason_of(files[".wav"], audio_track=1) is Reason.NO_AUDIO
    assert reason_of(files[".wav"], sample_rate=384000, max_record_mb=1) is Reason.TOO_LARGE
    (tmp_path / "a.wav").write_bytes(files[".wav"].read_bytes()[:78])
    assert reason_of(tmp_path / "a.wav") is Reason.TRUNCATED


def test_an_end_past_the_files_is_clamped(files):
    facts = sound_clip(files[".flac"], 5, 9).facts
    assert (facts.clamped, facts.num_samples) == (True, 900)


@pytest.mark.parametrize("name", ["a.mp3", "a.wav"])
def test_a_late_clip_of_a_long_file_reads_little_of_it(files, tmp_path, monkeypatch, name):
    path = tmp_path / name
    data = make_sound(
        path, 48000, muxer={"write_xing": "0", "id3v2_version": "0"} if name == "a.mp3" else None
    ).read_bytes()
    head = data[: data.index(b"data") + 4] + b"\xff" * 4 if name == "a.wav" else b""
    path.write_bytes(head + data[len(head) :] * (8_000_000 // len(data)))
    end, sizes, read = find_end(str(path), sound_settings(), decodes_frames=False), [], VideoFile.read
    monkeypatch.setattr(VideoFile, "read", lambda *arguments: sizes.append(len(got := read(*arguments))) or got)
    assert sound_clip(path, end - 4, end - 3).facts.num_samples == 48000
    assert sum(sizes) < 3_000_000


@pytest.mark.parametrize("ending", [".mp3", ".aac"])
@pytest.mark.parametrize("lost", [0, 700])
def test_packets_kept_from_the_survey_give_what_a_second_reading_does(files, tmp_path, monkeypatch, ending, lost):
    data, clips = files[ending].read_bytes(), [span(0, 0.5), span(0.2, 1), span()]
    middle = len(data) // 2

    def outcomes(name, order):
        (path := tmp_path / f"{name}{ending}").write_bytes(data[:middle] + bytes(lost) + data[middle + lost :])
        found = sound_clips(path, order)
        return [str(each) if isinstance(each := found[clip], VideoError) else each.sound().tobytes() for clip in clips]

    kept = outcomes("forwards", clips), outcomes("backwards", clips[::-1])
    monkeypatch.setattr(track, "SMALL_FILE", 0)
    assert kept[0] == kept[1] == outcomes("again", clips)
    assert isinstance(kept[0][-1], str) == bool(lost)


def test_a_videos_clip_has_the_sound_and_the_end_that_it_has_with_frames(tmp_path):
    path = make_video(tmp_path / "a.mp4", 2, size=(48, 32), audio="aac")
    clip, media = sound_clip(path, 0.7), decode(path, 0.7, decode_audio=True)
    assert clip.sound().tobytes() == media.sound.tobytes()
    assert find_end(str(path), sound_settings(), decodes_frames=False) == media.end


def test_sound_that_is_not_stored_is_left_for_the_features(files, tmp_path):
    settings = sound_settings(audio_format="none")
    order = Order(
        str(files[".wav"]), [span()], settings, RecordFormat.of(vars(settings)), lambda: RawFiles(f"{tmp_path}/a")
    )
    ((_, product),) = produce(order)
    assert product.media == b""
    np.testing.assert_array_equal(RawMedia(product.raw, product.facts).sound(), plain_sound(files[".wav"]))

"""Sound that is stored as floats keeps its waveform, however far beyond full scale it is."""

from fractions import Fraction

import av
import numpy as np
import pytest

from clipshard.errors import Reason
from clipshard.steps.producers import copied
from support.decoding import decode, span
from support.formats import NATIVE, produced
from support.sounds import sound_clip, sound_clips
from support.videos import make_video

RATE = 16000


def swell(rate=RATE):
    """A tone whose three seconds peak at 0.1, 0.5 and 1."""
    return np.sin(np.arange(3 * rate) * 2 * np.pi * 200 / rate) * np.repeat([0.1, 0.5, 1], rate)


def written(path, samples, codec="pcm_f32le"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=RATE, layout="mono")
        if codec == "wavpack":
            stream.codec_context.format = "fltp"
        for at in range(0, len(samples), 1000):
            frame = av.AudioFrame.from_ndarray(samples[None, at : at + 1000], "dbl", "mono")
            frame.sample_rate, frame.pts, frame.time_base = RATE, at, Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


@pytest.mark.parametrize("peak", [0.9, 1.5, 4, 2**31])
@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_f32le"),
        ("a.w64", "pcm_f64le"),
        ("a.caf", "pcm_f32be"),
        ("a.aiff", "pcm_f64be"),
        ("a.au", "pcm_f32be"),
        ("a.mov", "pcm_f32le"),
        ("a.mka", "pcm_f32le"),
        ("a.wv", "wavpack"),
    ],
)
def test_every_clip_is_divided_by_the_peak_of_the_whole_file(tmp_path, name, codec, peak):
    path, wanted = written(tmp_path / name, swell() * peak, codec), swell() * min(peak, 1)
    for second in range(3):
        sound = sound_clip(path, second, second + 1, sample_rate=RATE).sound()
        np.testing.assert_allclose(sound, wanted[second * RATE :][:RATE], atol=1e-6)


@pytest.mark.parametrize("audio_format", ["floats", "flac"])
def test_the_waveform_survives_resampling_and_sixteen_bits(tmp_path, audio_format):
    path = written(tmp_path / "a.wav", swell() * 32767)
    sound = sound_clip(path, 2.1, 2.9, sample_rate=24000, audio_format=audio_format).sound()
    np.testing.assert_allclose(sound, swell(24000)[50400:69600], atol=1e-3)


def test_a_videos_floats_get_one_gain_from_both_decoders_and_in_a_copy(tmp_path, decoder):
    how = {"size": (48, 32), "audio": "pcm_f32le", "audio_rate": 48000}
    loud, plain = (make_video(tmp_path / f"{gain}.mov", gains=(gain,), **how) for gain in (40, 1))
    with av.open(str(plain)) as container:
        whole = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    wanted = whole[24000:48000] / abs(whole).max()
    np.testing.assert_allclose(decode(loud, 0.5, 1, decode_audio=True, decoder=decoder).sound, wanted, atol=1e-6)
    (copy,) = produced(copied, loud, [(0.5, 1)], **NATIVE, frame_format="copy", decode_audio=True)
    np.testing.assert_allclose(copy.sound(), wanted, atol=1e-6)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_a_value_that_is_no_sound_fails_its_own_clip_and_leaves_the_gain_alone(tmp_path, value):
    samples = swell() * 4
    samples[RATE + 4000] = value
    path = written(tmp_path / "a.wav", samples)
    before, within = sound_clips(path, [span(0, 1), span(1, 2)], sample_rate=RATE).values()
    np.testing.assert_allclose(before.sound(), swell()[:RATE], atol=1e-6)
    assert within.reason is Reason.DAMAGED


def test_a_lossy_codecs_overshoot_is_cut_off_and_changes_no_gain(tmp_path):
    path = written(tmp_path / "a.m4a", np.concatenate([swell()[:RATE], np.sign(swell())]), "aac")
    with av.open(str(path)) as container:
        whole = np.concatenate([frame.to_ndarray()[0] for frame in container.decode()])[: 4 * RATE]
    assert whole.max() > 1.05
    np.testing.assert_allclose(sound_clip(path, sample_rate=RATE).sound(), whole.clip(-1, 1), atol=1e-3)


def test_lossy_sound_far_beyond_full_scale_is_refused_with_advice(tmp_path):
    (error,) = sound_clips(written(tmp_path / "a.m4a", swell() * 12000, "aac"), [span(0)]).values()
    assert (error.reason, "pcm_f32le" in error.detail) == (Reason.UNSUPPORTED, True)

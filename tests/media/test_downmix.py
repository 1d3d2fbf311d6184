"""The mix of several channels is their mean, unless that would cancel the sound."""

import wave

import numpy as np
import pytest

from support.decoding import span
from support.sounds import sound_clip, sound_clips

RATE = 16000
TIME = np.arange(4 * RATE) / RATE
TONE = 0.4 * np.sin(2 * np.pi * 400 * TIME)
NOISE, OTHER_NOISE = np.random.default_rng(0).uniform(-0.3, 0.3, (2, len(TIME)))


def written(folder, *channels):
    """Return a WAV file, and its channels as they are after rounding."""
    samples = np.round(np.stack(channels, axis=1) * 32768).astype("<i2")
    with wave.open(str(folder / "a.wav"), "wb") as file:
        file.setparams((len(channels), 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return folder / "a.wav", samples.T / np.float32(32768)


@pytest.mark.parametrize(
    "channels",
    [(TONE, -TONE), (NOISE, -0.6 * NOISE), (NOISE, 0.2 * OTHER_NOISE - 1.1 * NOISE), (TONE, np.roll(TONE, 18))],
    ids=["inverted", "inverted and quieter", "nearly inverted", "delayed"],
)
def test_every_clip_of_channels_that_cancel_has_the_first_one(tmp_path, channels):
    path, (first, _) = written(tmp_path, *channels)
    for each, clip in sound_clips(path, [span(0), span(0, 0.1), span(1.5, 2), span(3)], sample_rate=RATE).items():
        np.testing.assert_array_equal(clip.sound(), first[round(each.start * RATE) :][: len(clip.sound())])


@pytest.mark.parametrize(
    "channels",
    [(TONE, TONE), (NOISE, OTHER_NOISE), (0 * TONE, TONE), (TONE, 0.4 * np.sin(2 * np.pi * 401 * TIME))],
    ids=["alike", "unrelated", "one silent", "in and out of phase"],
)
def test_ordinary_stereo_is_exactly_its_mean(tmp_path, channels):
    path, (left, right) = written(tmp_path, *(np.tile(channel, 10) for channel in channels))
    np.testing.assert_array_equal(sound_clip(path, sample_rate=RATE).sound(), (left + right) / 2)


def test_an_inverted_stretch_keeps_its_sound_and_the_rest_its_mean(tmp_path):
    path, (left, right) = written(tmp_path, NOISE, np.where((TIME > 2.03) & (TIME < 3.04), -NOISE, OTHER_NOISE))
    sound = sound_clip(path, sample_rate=RATE).sound()
    inverted, clear = (TIME > 2.03) & (TIME < 3.04), (TIME < 1.7) | (TIME > 3.4)
    np.testing.assert_array_equal(sound[inverted], left[inverted])
    np.testing.assert_array_equal(sound[clear], (left + right)[clear] / 2)


def test_an_inverted_pair_is_heard_beside_a_louder_channel(tmp_path):
    path, (left, _, centre) = written(tmp_path, 0.3 * TONE, -0.3 * TONE, 2 * NOISE)
    np.testing.assert_allclose(sound_clip(path, sample_rate=RATE).sound(), (left + centre) / 2, atol=1e-6)

"""Each style against the code that its models were trained with."""

import importlib.metadata
import runpy
import tracemalloc

import numpy as np
import pytest
import tensorflow as tf

from clipshard.errors import UsageError
from clipshard.features.log_mel import STYLES, LogMel, log_mel
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.protos import SequenceExample, parse_example
from support.features import view_of
from support.videos import chirp

NOISE = np.random.default_rng(0).normal(0.05, 0.1, 30011).astype(np.float32)
SOUND = np.concatenate([NOISE, np.zeros(9000, np.float32), chirp(0, 50000, 16000), NOISE[:999] / 1000])


def vggish(sound):
    # The package's own __init__ would import a resampler and a sound file reader, which this module does not use.
    path = importlib.metadata.distribution("torchvggish").locate_file("torchvggish/mel_features.py")
    return runpy.run_path(str(path))["log_mel_spectrogram"](
        sound, audio_sample_rate=16000, log_offset=0.01, num_mel_bins=64, lower_edge_hertz=125, upper_edge_hertz=7500
    )


def ast(sound):
    from transformers import ASTFeatureExtractor

    extractor = ASTFeatureExtractor(max_length=(len(sound) - 240) // 160, do_normalize=False)
    return extractor(sound, sampling_rate=16000)["input_values"][0]


def whisper(sound):
    from transformers import WhisperFeatureExtractor

    return WhisperFeatureExtractor()(sound, sampling_rate=16000, padding="longest")["input_features"][0].T


def mbt(sound):
    """Its authors' script is not public, so this is the documented recipe in TensorFlow's signal functions."""
    padded = np.pad(sound.astype(np.float64), (0, 240), "reflect")
    spectra = tf.abs(tf.signal.stft(padded, 400, 160, 512, tf.signal.hamming_window))
    return tf.math.log(spectra @ tf.signal.linear_to_mel_weight_matrix(128, 257, 16000, 125, 7500, tf.float64) + 0.01)


def computed(sound, rate, style):
    (value,) = LogMel(name="mel", style=style).compute(view_of(sound=sound, rate=rate))
    return value


@pytest.mark.filterwarnings("ignore:At least one mel filter")
@pytest.mark.parametrize("length", [len(SOUND), 80000, 80160, 401])
@pytest.mark.parametrize("reference", [vggish, ast, whisper, mbt])
def test_a_style_gives_its_references_values(reference, length):
    ours, theirs = computed(SOUND[:length], 16000, reference.__name__).data, reference(SOUND[:length])
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs).max() < 1e-3


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_sound_at_another_rate_is_resampled_without_delay(rate):
    ours, theirs = computed(chirp(0, 2 * rate, rate), rate, "vggish").data, vggish(chirp(0, 32000, 16000))
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs)[1:].max() < 0.02


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("length", [0, 1, 100])
def test_sound_shorter_than_a_window_gives_no_rows(style, length):
    assert computed(NOISE[:length], 48000, style).data.shape == (0, STYLES[style].bands)


def test_memory_beyond_the_result_does_not_grow_with_the_sound():
    sound = np.zeros(120 * 16000, np.float32)
    tracemalloc.start()
    rows = log_mel(sound, STYLES["whisper"])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak - rows.nbytes < len(rows) * 400 * 8 / 3


def test_an_unknown_style_is_refused():
    with pytest.raises(UsageError, match="vggish, ast, whisper, mbt, not 'kaldi'"):
        LogMel(name="mel", style="kaldi")


@pytest.mark.parametrize("steps", [None, [], [0, 99, 100, 100, 249]])
def test_rows_that_are_stored_by_the_second_come_back_without_the_filling(steps):
    value = computed(SOUND[:40000], 16000, "mbt")
    field = Field("mel", "mel/feature/floats", "float32", (128,), "time", value.rate, codec=value.type)
    example = SequenceExample()
    field.type.store(example, field, value.data, ClipFacts(0, 2_500_000))
    loaded = field.type.load(parse_example(example.SerializeToString(), "it"), field, steps)
    np.testing.assert_array_equal(loaded, value.data if steps is None else value.data[steps], strict=True)

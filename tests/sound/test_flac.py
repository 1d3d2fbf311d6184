"""`audio_format: flac`."""

import io

import av
import numpy as np
import pytest

from clipshard import DatasetError
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.flac import encode_flac
from clipshard.records.record_format import RecordFormat
from clipshard.settings import Settings

FORMAT = RecordFormat.of(vars(Settings(audio_format="flac")))
LEVELS = np.random.default_rng(0).integers(-32768, 32768, 300_001).astype(np.int16)


def read(record, count, rate=16000):
    return FORMAT.read(record, ClipFacts(0, 1, sample_rate=rate, num_samples=count), "the record")


@pytest.mark.parametrize(("count", "rate"), [(0, 8000), (1, 1000), (4097, 70001), (len(LEVELS), 48000)])
def test_sixteen_bits_come_back_exactly(count, rate):
    sound = LEVELS[:count] / np.float32(32768)
    np.testing.assert_array_equal(read(FORMAT.media(None, sound, rate), count, rate).sound(), sound, strict=True)


def test_the_stored_bytes_are_a_flac_file_that_knows_its_length():
    record = read(FORMAT.media(None, LEVELS / np.float32(32768), 44100), len(LEVELS))
    with av.open(io.BytesIO(FORMAT.sound.file(record.parsed))) as file:
        assert (file.streams[0].duration, file.streams[0].codec_context.sample_rate) == (len(LEVELS), 44100)
        np.testing.assert_array_equal(np.concatenate([frame.to_ndarray()[0] for frame in file.decode()]), LEVELS)


def test_full_scale_does_not_wrap_around():
    sound = np.float32([1, -1, 0.99999])
    np.testing.assert_allclose(read(FORMAT.media(None, sound, 16000), 3).sound(), sound, atol=2**-15)


def test_bytes_repeat_and_name_no_encoder():
    sound = LEVELS[:9000] / np.float32(65536)
    assert encode_flac(sound, 16000) == encode_flac(sound.copy(), 16000)
    assert b"Lav" not in encode_flac(sound, 16000)


def test_ten_seconds_of_silence_take_under_two_kilobytes():
    assert len(encode_flac(np.zeros(480_000, np.float32), 48000)) < 2000


def test_damaged_or_missing_samples_are_not_served():
    record = FORMAT.media(None, LEVELS[:9000] / np.float32(32768), 16000)
    with pytest.raises(DatasetError, match="the record is damaged"):
        read(record[:500] + bytes([record[500] ^ 1]) + record[501:], 9000).sound()
    with pytest.raises(DatasetError, match="should have 9001"):
        read(record, 9001).sound()

"""A window's sound is decoded without the rest of the FLAC file."""

import numpy as np
import pytest

from clipshard.records.facts import ClipFacts
from clipshard.records.formats.flac import Flac
from clipshard.records.protos import SequenceExample, parse_example


def stored(length, rate):
    example, sound = SequenceExample(), np.random.default_rng(0).uniform(-1, 1, length).astype(np.float32)
    Flac().store(example, sound, rate)
    return parse_example(example.SerializeToString(), "it"), ClipFacts(0, 1, sample_rate=rate, num_samples=length)


@pytest.mark.parametrize(("length", "rate"), [(100, 8000), (3 * 4096, 11025), (135 * 4096 + 7, 48000)])
def test_any_part_is_that_of_the_whole(length, rate):
    record, facts = stored(length, rate)
    whole = Flac().decode(record, facts)
    for start in (0, 4095, 4096, 129 * 4096 + 5, max(length - 5000, 0), length - 1, length):
        for count in (1, 4096, 9000):
            assert np.array_equal(Flac().decode(record, facts, start, count), whole[start : start + count])


def test_the_frames_around_a_part_are_not_decoded():
    record, facts = stored(10 * 4096, 16000)
    whole, file = Flac().decode(record, facts), Flac().file(record)
    record.lists["WAVEFORM/feature/bytes"][0].bytes_list.value[0] = file[:100] + bytes(50) + file[150:-50]
    assert np.array_equal(Flac().decode(record, facts, 15000, 5000), whole[15000:20000])

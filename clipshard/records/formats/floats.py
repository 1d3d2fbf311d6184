"""`audio_format: floats`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import Sound, SoundFormat
from clipshard.records.lazy import Bytes, only_steps_floats
from clipshard.records.protos import Parsed, set_floats


@dataclass(frozen=True)
class FloatSound(SoundFormat):
    bytes_a_sample = 4

    def store(self, example: Any, sound: Sound, rate: int) -> None:
        step = example.feature_lists.feature_list.add(key=keys.WAVEFORM).value.feature.add()
        set_floats(step, sound.astype("<f4", copy=False).tobytes())

    def decode(self, record: Parsed, facts: ClipFacts, start: int = 0, count: int | None = None) -> Sound:
        kind = np.dtype("<f4" if facts.audio_channels == 1 else ("<f4", facts.audio_channels))
        return samples_of(only_steps_floats(record.lists[keys.WAVEFORM]), kind, start, count)


def samples_of(data: Bytes, kind: np.dtype[Any], start: int, count: int | None) -> NDArray[Any]:
    stop = None if count is None else (start + count) * kind.itemsize
    return np.frombuffer(data[start * kind.itemsize : stop], kind)

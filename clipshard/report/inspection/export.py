"""Turns a record back into a file to play: MP4, with its frames at their own times and its sound, or WAV."""

import io
import wave

import av
import numpy as np
from numpy.typing import NDArray

from clipshard import storage
from clipshard.dataset.entries import Entry
from clipshard.dataset.split import Split
from clipshard.errors import UsageError
from clipshard.export.video import playable_video
from clipshard.media.sound.aac import AacTrack

_NOTE = b"exported by clipshard"
_MARKS = {
    ".mp4": (8 + len(_NOTE)).to_bytes(4) + b"free" + _NOTE,
    ".wav": b"JUNK" + (len(_NOTE) + 1).to_bytes(4, "little") + _NOTE + b"\0",
}
"""Players skip these. Unlike a tag, they are gone from any copy that an editor saves."""


def export(split: Split, entry: Entry, target: str, overwrite: bool = False) -> None:
    if (kind := target[-4:].lower()) not in _MARKS:
        raise UsageError(f"--export writes MP4 or WAV, so its name must end in .mp4 or .wav, unlike {target!r}.")
    mark = _MARKS[kind]
    if (
        not overwrite
        and storage.exists(target)
        and storage.read(target, max(storage.stat(target).size - len(mark), 0)) != mark
    ):
        raise UsageError(f"{target} is there already, and is no export. Choose another name, or pass --overwrite.")
    contents = split.contents(entry)
    samples, has_frames = contents.sound(), kind == ".mp4" and split.format.stores_frames and entry.facts.frames > 0
    if samples is None and not has_frames:
        what = "no sound" if kind == ".wav" else "neither frames nor sound"
        raise UsageError(f"The split {split.paths.split!r} stores {what}, so there is nothing to write to {target}.")
    if samples is None or has_frames:
        storage.write(target, playable_video(contents, split.description.settings) + mark)
    else:
        storage.write(target, (_wav if kind == ".wav" else _mp4)(samples, entry.facts.sample_rate))


def _wav(samples: NDArray[np.float32], rate: int) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((samples.ndim, 2, rate, len(samples), "NONE", ""))
        writer.writeframes(np.clip(np.rint(samples * 2**15), -(2**15), 2**15 - 1).astype(np.int16).tobytes())
    chunks = file.getvalue()[8:] + _MARKS[".wav"]
    return b"RIFF" + len(chunks).to_bytes(4, "little") + chunks


def _mp4(samples: NDArray[np.float32], rate: int) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        container.mux(AacTrack(samples, rate).packets(container))
    return file.getvalue() + _MARKS[".mp4"]

"""Turns a record back into a file to play: MP4, with its frames at their own times and its sound, or WAV."""

import io
import wave
from contextlib import ExitStack
from fractions import Fraction
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from clipshard import storage
from clipshard.dataset.entries import Entry
from clipshard.dataset.split import Split
from clipshard.errors import UsageError
from clipshard.export.video import playable_video

_FALLBACK_RATE = 48_000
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
    if samples is not None and kind == ".wav":
        storage.write(target, _wav(samples, entry.facts.sample_rate))
    else:
        video = playable_video(contents, split.description.settings) if has_frames else None
        storage.write(target, _mp4(video, samples, entry.facts.sample_rate))


def _wav(samples: NDArray[np.float32], rate: int) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, rate, len(samples), "NONE", ""))
        writer.writeframes(np.clip(np.rint(samples * 2**15), -(2**15), 2**15 - 1).astype(np.int16).tobytes())
    chunks = file.getvalue()[8:] + _MARKS[".wav"]
    return b"RIFF" + len(chunks).to_bytes(4, "little") + chunks


def _mp4(video: bytes | None, samples: NDArray[np.float32] | None, rate: int) -> bytes:
    file, packets = io.BytesIO(), []
    with ExitStack() as stack:
        container = stack.enter_context(av.open(file, "w", format="mp4"))
        if video:
            # FFmpeg's parser would mark again the keyframes that other tools must not start from.
            source = av.open(io.BytesIO(video), "r", container_options={"fflags": "+noparse"})
            stack.callback(source.close)
            stream = container.add_stream_from_template(source.streams.video[0], opaque=True)
            packets = [packet for packet in source.demux(video=0) if packet.size]
            for packet in packets:
                packet.stream = stream
        packets += [] if samples is None else _sound(container, samples, rate)
        container.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * (packet.time_base or 1)))
    return file.getvalue() + _MARKS[".mp4"]


def _sound(container: Any, samples: NDArray[np.float32], rate: int) -> list[Any]:
    if not len(samples):
        return []
    supported = av.Codec("aac", "w").audio_rates or ()
    stream = container.add_stream("aac", rate=rate if rate in supported else _FALLBACK_RATE, layout="mono")
    frame = av.AudioFrame.from_ndarray(np.array(samples)[None], "fltp", "mono")
    frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
    return [*stream.encode(frame), *stream.encode(None)]

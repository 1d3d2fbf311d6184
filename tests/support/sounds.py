"""Makes real encoded sound files, and builds their clips in this process."""

from fractions import Fraction

import av
import numpy as np

from clipshard.records.record_format import RecordFormat
from clipshard.settings.config import resolve
from clipshard.steps.producers.base import Order
from clipshard.steps.producers.sound_only import produce
from support.decoding import span
from support.videos import chirp

CODECS = {
    ".wav": "pcm_s16le",
    ".aiff": "pcm_s16be",
    ".flac": "flac",
    ".mp3": "libmp3lame",
    ".m4a": "aac",
    ".aac": "aac",
    ".opus": "libopus",
    ".webm": "libopus",
    ".ogg": "vorbis",
}


def make_sound(path, count, rate=48000, codec=None, cover=False, muxer=None, options=None):
    """Write `count` samples of the chirp, in stereo, and return the path."""
    with av.open(str(path), "w", "mp4" if path.suffix == ".m4a" else None, options=muxer or {}) as container:
        options = {"strict": "experimental"} | (options or {})
        stream = container.add_stream(codec or CODECS[path.suffix], rate=rate, layout="stereo", options=options)
        stream.codec_context.bit_rate = 128_000
        if cover:
            picture = container.add_stream("mjpeg", width=16, height=16, pix_fmt="yuvj420p")
            picture.disposition = av.stream.Disposition.attached_pic.value
            container.mux(picture.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), "rgb24")))
        samples = np.tile(chirp(0, count, rate), (2, 1))
        for at in range(0, count, 4096):
            frame = av.AudioFrame.from_ndarray(samples[:, at : at + 4096].copy(), "fltp", "stereo")
            frame.sample_rate, frame.pts, frame.time_base = rate, at, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def plain_sound(path):
    """Return the mean of the channels, as PyAV decodes them from the file's start."""
    with av.open(str(path)) as container:
        floats = av.AudioResampler("fltp")
        frames = [each for frame in container.decode(audio=0) for each in floats.resample(frame)]
        return np.concatenate([frame.to_ndarray().mean(axis=0) for frame in frames])


def sound_settings(**settings):
    return resolve(None, {"frame_format": "none", "decode_audio": True} | settings)


def sound_clips(path, spans, **settings):
    """Return each span's parsed record, or its error."""
    chosen = sound_settings(**settings)
    form = RecordFormat.of(vars(chosen))
    return {
        each: result if isinstance(result, Exception) else form.read(result.media, result.facts, "the clip")
        for each, result in produce(Order(str(path), spans, chosen, form))
    }


def sound_clip(path, start=0, end=None, **settings):
    (result,) = sound_clips(path, [span(start, end)], **settings).values()
    if isinstance(result, Exception):
        raise result
    return result

"""Drives the decoder in this process, and decodes plainly with PyAV for a second opinion."""

from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import simplejpeg

from clipshard.media.containers.file import VideoFile
from clipshard.media.decoding.clips import ClipDecoder, open_decoder
from clipshard.media.decoding.interface import Untrusted
from clipshard.media.decoding.output import into_lists
from clipshard.media.picture.renderer import Renderer
from clipshard.media.sampling import Span
from clipshard.records.formats.jpeg import Jpeg
from clipshard.settings.config import resolve
from support.videos import chirp, number_of


def span(start=0, end=None):
    return Span(Fraction(str(start)), None if end is None else Fraction(str(end)))


def untrusted(*_):
    """Stands in for a pass that is to be left out."""
    raise Untrusted


def jpeg_renderer(settings):
    renderer, jpeg = Renderer(settings.interpolation, settings.scales_like_opencv), Jpeg(settings.jpeg_quality)
    return lambda frame, geometry: jpeg.encode(renderer.planes(frame, geometry))


def decode_all(path, spans, render=None, **settings):
    """Return each span's media or error. Frames are JPEGs unless `render` says otherwise."""
    chosen = resolve(
        None, settings if {"size", "size_buckets"} & settings.keys() else {"short_side": "native"} | settings
    )
    with closing(VideoFile.open(str(path))) as file, closing(open_decoder(file, chosen)) as decoder:
        return dict(ClipDecoder(decoder, chosen, into_lists(render or jpeg_renderer(chosen))).decode(spans))


def decode(path, start=0, end=None, **settings):
    (result,) = decode_all(path, [span(start, end)], **settings).values()
    if isinstance(result, Exception):
        raise result
    return result


def images(media):
    return [simplejpeg.decode_jpeg(frame) for frame in media.frames]


def numbers(media):
    return [number_of(image) for image in images(media)]


def pixels(frame, geometry=None):
    """Return a decoded frame's own planes, without their padding."""
    return b"".join(
        np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width].tobytes() for plane in frame.planes
    )


def every_frame(path):
    """Return the pixels of all frames, from the file's start and in the decoder's order."""
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return [pixels(frame) for frame in container.decode(video=0)]


def lag_and_gain(sound, start, rate=48000):
    """Return by how many seconds `sound` is behind the chirp at `start`, and how loud it is beside it."""
    reach = rate // 10
    truth = chirp(Fraction(str(start)) - Fraction(reach, rate), len(sound) + 2 * reach, rate)
    size = len(truth)
    match = np.fft.irfft(np.fft.rfft(truth) * np.fft.rfft(sound, size).conj(), size)[: 2 * reach + 1]
    best = int(match.argmax())
    return (reach - best) / rate, float(match[best] / (truth[best : best + len(sound)] ** 2).sum())


def remux(source, target, shift=0, keep=lambda packet: True, muxer=None, prepare=lambda stream: None):
    """Copy a file's packets into another container, `shift` seconds later."""
    with av.open(str(source)) as old, av.open(str(target), "w", options=muxer or {}) as new:
        streams = {stream.index: new.add_stream_from_template(stream) for stream in old.streams}
        prepare(new.streams.video[0])
        for packet in old.demux():
            if packet.size and keep(packet):
                ticks = round(shift / packet.time_base)
                packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
                packet.stream = streams[packet.stream.index]
                new.mux(packet)
    return target

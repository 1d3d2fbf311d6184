"""Drives the producers in this process, and reads what they store, without a build."""

import io

import av

from clipshard.records.record_format import RecordFormat
from clipshard.settings.config import resolve
from clipshard.steps.producers.base import Order
from support.decoding import pixels, span

NATIVE = {"fps": "native", "short_side": "native"}


def produced(producer, path, times=((0, None),), **settings):
    """Return each clip's parsed record, or its error, in the order of `times`."""
    chosen, spans = resolve(None, settings), [span(*pair) for pair in times]
    format = RecordFormat.of(vars(chosen))
    results = dict(producer.produce(Order(str(path), spans, chosen, format)))
    return [
        result if isinstance(result, Exception) else format.read(result.media, result.facts, "the record")
        for result in map(results.get, spans)
    ]


def stored_video(contents):
    return contents.parsed.context["clip/encoded_media_bytes"].bytes_list.value[0]


def plain_frames(video):
    """Return the planes of all frames that PyAV gives for an MP4 file's bytes."""
    with av.open(io.BytesIO(video)) as container:
        return [pixels(frame) for frame in container.decode(video=0)]

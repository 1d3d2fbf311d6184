"""Makes clips by decoding a video, and encoding its frames and sound in the build's formats."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from clipshard import heartbeat
from clipshard.errors import VideoError
from clipshard.media.decoding import limits
from clipshard.media.decoding.clips import ClipDecoder, Media, open_source
from clipshard.media.decoding.interface import Decoder, VideoHeader
from clipshard.media.decoding.output import Output, into_lists
from clipshard.media.picture.geometry import Geometry
from clipshard.media.picture.renderer import Renderer
from clipshard.media.sampling import Samples, Span
from clipshard.media.units import MICROSECONDS, NEARLY_A_RATE
from clipshard.notes import Note
from clipshard.records.annotations.clip import boxes_on_frames
from clipshard.records.annotations.item import listed_item, transform_inputs
from clipshard.records.facts import ClipFacts, pack_times
from clipshard.records.formats.base import FrameWriter, Image
from clipshard.records.formats.packed import scaled
from clipshard.records.raw_media import RawFiles
from clipshard.settings import Settings
from clipshard.steps.producers.base import Order, Product, Products
from clipshard.steps.producers.transforming import transformed


def produce(order: Order) -> Products:
    with open_source(order.location, order.settings) as decoder:
        for span, media in ClipDecoder(decoder, order.settings, _output(order)).decode(order.spans):
            try:
                yield span, media if isinstance(media, VideoError) else product_of(media, span, decoder, order)
            except VideoError as error:
                yield span, error


def _writer(order: Order, shape: tuple[int, int], times_us: list[int], rate: float) -> FrameWriter:
    if order.raw and not order.format.stores_frames:
        return order.raw()
    return order.format.frames.writer(shape, times_us, rate)


def _output(order: Order) -> Output[Any]:
    frames, settings = order.format.frames, order.settings
    renderer = Renderer(settings.interpolation, settings.scales_like_opencv)
    if settings.frame_transform:
        return into_lists(renderer.rgb)
    render = renderer.planes if frames.takes_planes else renderer.rgb

    def new_writer(geometry: Geometry, samples: Samples) -> FrameWriter:
        return _writer(order, geometry.shape, samples.times_us, samples.rate)

    return Output(
        lambda frame, geometry: frames.encode(render(frame, geometry)),
        new_writer,
        frames.bytes_a_pixel,
        order.format.sound.bytes_a_sample,
    )


def product_of(media: Media[Any], span: Span, decoder: Decoder, order: Order) -> Product:
    settings, writer, facts = order.settings, media.frames, facts_of(media, decoder.header, order.settings)
    if settings.frame_transform:
        images, facts = _transformed(media, span, facts, order)
        if images is None:
            return Product(facts, None, dropped_by="frame_transform")
        writer = _writer(order, (facts.height, facts.width), media.times_us, media.frame_rate)
        for image in images:
            writer.append(order.format.frames.encode(image))
            limits.check_record_size(writer.size, media.end - media.start, settings)
            heartbeat.beat()
    raw = None
    if order.raw:
        raw = writer if isinstance(writer, RawFiles) else order.raw()
        if media.sound is not None and not order.format.stores_sound:
            raw.append_sound(media.sound)
    stored = order.format.media(writer, media.sound, settings.sample_rate)
    return Product(facts, stored, raw)


def _transformed(media: Media[Any], span: Span, facts: ClipFacts, order: Order) -> tuple[Image | None, ClipFacts]:
    """Return what `frame_transform` makes of the frames, and the facts that go with that."""
    settings, frames, clip = order.settings, np.stack(media.frames), None
    assert settings.frame_transform
    media.frames.clear()
    if span in order.listed:
        row, clip_id = order.listed[span]
        clip = listed_item(row, clip_id, media.times_us, boxes_on_frames(row, facts) if settings.box_columns else None)
        facts = replace(facts, transform_inputs=transform_inputs(row, clip_id, facts.start_us, facts.end_us))
    if (images := transformed(settings.frame_transform, frames, span, clip)) is None:
        return None, facts
    if settings.layout == "packed" and settings.size:
        images = np.stack([scaled(image, settings.size) for image in images])
    return images, replace(facts, height=images.shape[1], width=images.shape[2])


def facts_of(media: Media[Any], header: VideoHeader, settings: Settings) -> ClipFacts:
    geometry, notes = media.geometry, list(media.notes)
    if settings.size_buckets and geometry.upscale > 1:
        notes.append(Note.ENLARGED)
    if (
        settings.fps != "native"
        and not settings.num_frames
        and media.source_rate < NEARLY_A_RATE * Fraction(settings.fps)
    ):
        notes.append(Note.SLOW_SOURCE)
    return ClipFacts(
        start_us=round(media.start * MICROSECONDS),
        end_us=round(media.end * MICROSECONDS),
        clamped=media.clamped,
        frames=len(media.times_us),
        height=geometry.shape[0],
        width=geometry.shape[1],
        frame_rate=media.frame_rate,
        sample_rate=0 if media.sound is None else settings.sample_rate,
        num_samples=0 if media.sound is None else len(media.sound),
        has_audio=media.has_audio,
        source_height=header.height,
        source_width=header.width,
        timestamps=tuple(media.times_us) if settings.layout == "packed" else (),
        frame_times=pack_times(media.times_us),
        flip_rows=geometry.flip_rows,
        flip_columns=geometry.flip_columns,
        transpose=geometry.transpose,
        uncropped_height=geometry.uncropped[0],
        uncropped_width=geometry.uncropped[1],
        notes=tuple(map(str, notes)),
        audio_channels=1 if media.sound is None else settings.audio_channels,
        source_frame_rate=media.source_rate,
        upscale=geometry.upscale,
        bar_top=geometry.bars.top,
        bar_bottom=geometry.bars.bottom,
        bar_left=geometry.bars.left,
        bar_right=geometry.bars.right,
        unused_us=round(media.unused * MICROSECONDS),
    )

"""Makes clips by copying a video's packets. Those that can't be copied exactly are encoded, and noted."""

import dataclasses
from contextlib import closing

from clipshard.errors import Reason, VideoError
from clipshard.media.containers.file import VideoFile
from clipshard.media.copying.cut import copy_clip
from clipshard.media.decoding import limits
from clipshard.media.decoding.builtin import BuiltinDecoder
from clipshard.media.image_folder import is_image_folder
from clipshard.media.sampling import Span
from clipshard.notes import Note
from clipshard.records.formats.copy import CopyWriter
from clipshard.steps.producers import decoded
from clipshard.steps.producers.base import Order, Product, Products


def produce(order: Order) -> Products:
    left = dict.fromkeys(order.spans)
    for span, result in () if is_image_folder(order.location, order.settings) else _copied(order):
        del left[span]
        yield span, result
    for span, result in decoded.produce(dataclasses.replace(order, spans=list(left))) if left else ():
        if isinstance(result, Product):
            facts = dataclasses.replace(result.facts, notes=(*result.facts.notes, str(Note.NOT_COPIED)))
            result = dataclasses.replace(result, facts=facts)
        yield span, result


def _copied(order: Order) -> Products:
    with closing(VideoFile.open(order.location)) as file:
        try:
            decoder = BuiltinDecoder(file, order.settings)
        except VideoError as error:
            if error.reason is Reason.UNSUPPORTED:
                return  # The ffmpeg program may have the codec, if the settings name it.
            raise
        with closing(decoder):
            for span in dict.fromkeys(order.spans):
                try:
                    result: Product | VideoError | None = _product(decoder, span, order)
                except VideoError as error:
                    result = error
                if result is not None:
                    yield span, result


def _product(decoder: BuiltinDecoder, span: Span, order: Order) -> Product | None:
    if (cut := copy_clip(decoder, span, order.settings)) is None:
        return None
    copied, media = cut
    writer = CopyWriter(copied.video, copied.start_us, media.times_us)
    product = decoded.product_of(dataclasses.replace(media, frames=writer), span, decoder, order)
    limits.check_record_size(len(product.media or b""), media.end - media.start, order.settings)
    return product

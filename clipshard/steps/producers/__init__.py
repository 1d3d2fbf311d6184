"""The ways in which a decoder process makes clips of a source. Only that process imports them."""

from fractions import Fraction

from clipshard.errors import Reason, Unfit, VideoError
from clipshard.media.decoding.clips import open_source
from clipshard.media.image_folder import is_image_folder
from clipshard.media.sampling import Span
from clipshard.settings import Settings
from clipshard.steps.producers import copied, decoded, sound_only
from clipshard.steps.producers.base import Order, Product, Products


def produce(order: Order, decodes_frames: bool = True) -> Products:
    if not (decodes_frames or is_image_folder(order.location, order.settings)):
        return sound_only.produce(order)
    results = copied.produce(order) if order.settings.frame_format == "copy" else decoded.produce(order)
    return ((span, _dropped(span, each) if isinstance(each, Unfit) else each) for span, each in results)


def _dropped(span: Span, unfit: Unfit) -> Product:
    assert unfit.end is not None
    return Product(sound_only.times_of(span, unfit.end), None, dropped_by=unfit.rule)


def find_end(location: str, settings: Settings, decodes_frames: bool = True) -> Fraction:
    opened = open_source if decodes_frames or is_image_folder(location, settings) else sound_only.open_recording
    with opened(location, settings) as source:
        return source.end()


def stated_rate(location: str, settings: Settings) -> Fraction | None:
    with open_source(location, settings) as decoder:
        return decoder.header.rate


def ends_badly(location: str, settings: Settings) -> bool:
    """Tell whether a file is cut short, or damaged up to its end."""
    try:
        if not is_image_folder(location, settings):
            with sound_only.open_recording(location, settings) as recording:
                sound_only.sound_of(recording, Span(max(recording.end() - Fraction(1, 1000), Fraction(0)), None))
    except VideoError as error:
        return error.reason in (Reason.TRUNCATED, Reason.DAMAGED)
    return False

"""Makes clips of a folder of numbered images."""

from fractions import Fraction

from clipshard.media.image_folder import open_folder
from clipshard.records.formats.copy import Copy
from clipshard.settings import Settings
from clipshard.steps.producers.base import Order, Products
from clipshard.steps.producers.copied import noted_as_encoded
from clipshard.steps.producers.decoded import decode_clips


def produce(order: Order) -> Products:
    products = decode_clips(open_folder(order.location, order.settings), order)
    yield from noted_as_encoded(products) if isinstance(order.format.frames, Copy) else products


def find_end(location: str, settings: Settings) -> Fraction:
    return open_folder(location, settings).end()

"""The ways in which a decoder process makes clips of a source. Only that process imports them."""

from contextlib import closing
from fractions import Fraction
from typing import Protocol

from clipshard.errors import Reason, VideoError
from clipshard.media.containers.file import VideoFile
from clipshard.media.decoding.clips import open_decoder
from clipshard.media.image_folder import is_image_folder
from clipshard.settings import Settings
from clipshard.steps.producers import copied, decoded, image_folder, sound_only
from clipshard.steps.producers.base import Order, Products


class Producer(Protocol):
    """A module of this package."""

    def produce(self, order: Order) -> Products: ...

    def find_end(self, location: str, settings: Settings) -> Fraction: ...


def producer_for(location: str, settings: Settings, decodes_frames: bool) -> Producer:
    if is_image_folder(location, settings):
        return image_folder
    if not decodes_frames:
        return sound_only
    return copied if settings.frame_format == "copy" else decoded


def stated_rate(location: str, settings: Settings) -> Fraction | None:
    if is_image_folder(location, settings):
        return settings.image_rate
    with closing(VideoFile.open(location)) as file, closing(open_decoder(file, settings)) as decoder:
        return decoder.header.rate


def ends_badly(location: str, settings: Settings) -> bool:
    try:
        if not is_image_folder(location, settings):
            sound_only.check_end(location, settings)
    except VideoError as error:
        return error.reason in (Reason.TRUNCATED, Reason.DAMAGED)
    return False

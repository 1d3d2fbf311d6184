"""Shows a folder of numbered images as a silent video at a stated rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import av

from clipshard import heartbeat, storage
from clipshard.errors import Reason, VideoError
from clipshard.media.decoding.interface import VideoHeader
from clipshard.media.image_file import ImageDecoder
from clipshard.media.image_numbers import Numbered
from clipshard.media.image_series import image_series
from clipshard.media.sampling import Span
from clipshard.media.sound.mixing import TimedFrame
from clipshard.media.timeline import Clock, Flaw, Timeline
from clipshard.settings import Settings
from clipshard.storage.threads import parallel_map


@dataclass(frozen=True, kw_only=True)
class _Gap(Flaw):
    before: str
    after: str

    def error(self) -> VideoError:
        return VideoError(self.reason, f"the folder has no image between numbers {self.before} and {self.after}.")


class ImageFolder:
    """A `Decoder`, which is also its one way to decode any span.

    The first image is at time zero, and `image_rate` images make a second, whatever the step between their numbers.
    """

    def __init__(self, location: str, series: Sequence[Numbered], rate: Fraction, settings: Settings) -> None:
        self._images = ImageDecoder(settings)
        self._paths = [storage.join(location, image.name) for image in series]
        clock, every = Clock(1 / rate, Fraction(0)), range(len(series))
        gaps = [
            _Gap((one.place + 1) / rate, other.place / rate, Reason.DAMAGED, before=one.number, after=other.number)
            for one, other in pairwise(series)
            if other.place > one.place + 1
        ]
        self._end = (series[-1].place + 1) / rate
        self.timeline = Timeline(clock, [image.place for image in series], self._end, gaps, every, every)
        (first,) = self.frames([0])
        self.header = VideoHeader(first.width, first.height, Fraction(1), self._end, rate)

    def end(self) -> Fraction:
        return self._end

    def passes(self, span: Span, fastest_only: bool = False) -> Iterator["ImageFolder"]:
        yield self

    def close(self) -> None:
        pass

    def pixel_aspect(self, frame: av.VideoFrame) -> Fraction:
        return Fraction(1)

    def sound(self, start: Fraction, end: Fraction) -> Iterator[TimedFrame]:
        return iter(())

    def frames(self, wanted: Sequence[int]) -> Iterator[av.VideoFrame]:
        paths = [self._paths[number] for number in wanted]
        contents = parallel_map(_read, paths, self._paths[0])
        for path in paths:
            with heartbeat.waiting_for_storage():
                data = next(contents)
            yield self._images.decode(data, path.rpartition("/")[2])


def is_image_folder(location: str, settings: Settings) -> bool:
    """Planning marks the folders that it has found with a slash at their end."""
    return bool(settings.image_rate) and location.endswith("/")


def open_folder(location: str, settings: Settings) -> ImageFolder:
    assert settings.image_rate, "without a rate, planning takes no folder for a source"
    with heartbeat.waiting_for_storage():
        series = image_series(location, settings)
    return ImageFolder(location, series, settings.image_rate, settings)


def _read(path: str) -> bytes:
    try:
        return storage.read(path)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise VideoError.of_path(path, error) from None

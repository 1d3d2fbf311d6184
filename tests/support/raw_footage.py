"""Footage as it comes to a video generator: mixed rates and shapes, behind bars, and turned.

Each picture has its frame's number in its middle, so that it can be read after a crop. The left channel has the chirp,
and the right one a quarter of it, upside down.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from support.videos import make_video, number_of, stamped

GAINS = (1, -0.25)
SURROUND = (150, 120, 90)


@dataclass(frozen=True)
class Source:
    """All sides are those of the upright picture, as height and width. `bars` are top, bottom, left and right."""

    fps: object
    picture: tuple
    bars: tuple = (0, 0, 0, 0)
    turn: int = 0
    seconds: float = 2.4

    def upright(self, number):
        height, width = self.picture
        image = np.full((height, width, 3), SURROUND, np.uint8)
        image[height // 4 : height * 3 // 4, width // 4 : width * 3 // 4] = stamped(number, width // 2, height // 2)
        return np.pad(image, (self.bars[:2], self.bars[2:], (0, 0)))

    def write(self, path, **options):
        def coded(number, *_):
            return np.rot90(self.upright(number), -self.turn // 90).copy()

        def turn(stream):
            if self.turn:
                stream.set_display_rotation(self.turn)

        options = {"audio": "aac", "gains": GAINS, "picture": coded, "prepare": turn} | options
        return make_video(path, self.seconds, self.fps, coded(0).shape[1::-1], **options)

    def numbers(self, start, fps, count):
        """Return those of the frames that are on screen at each of a clip's times."""
        times = (Fraction(start) + Fraction(step) / fps + Fraction(1, 1000) for step in range(count))
        return [int(time * Fraction(self.fps)) for time in times]

    def number_in(self, frame):
        """Read a frame that has the middle of the picture, scaled to cover it."""
        scale = max(frame.shape[0] / self.picture[0], frame.shape[1] / self.picture[1])
        top, left = (round((side - own * scale / 2) / 2) for side, own in zip(frame.shape, self.picture, strict=False))
        return number_of(frame[top : frame.shape[0] - top, left : frame.shape[1] - left])


SOURCES = {
    "wide": Source(30, (108, 192)),
    "ntsc": Source("30000/1001", (120, 160)),
    "slow": Source(12, (128, 128)),
    "letterboxed": Source(25, (96, 192), (24, 24, 0, 0)),
    "pillarboxed": Source(50, (144, 88), (0, 0, 84, 84)),
    "turned": Source(24, (192, 108), turn=90),
    "turned_boxed": Source(60, (96, 168), (40, 56, 0, 0), turn=270),
}


def write_sources(folder):
    for name, source in SOURCES.items():
        source.write(folder / f"{name}.mp4")
        (folder / f"{name}.txt").write_text(f"The {name} one.\n")
    return folder


def nearest(source, buckets):
    return min(buckets, key=lambda size: abs(np.log(size[0] / size[1] * source.picture[1] / source.picture[0])))

"""Draws the demo's videos: a ball that bounces, orbits or swings, with a tone that follows its height."""

import io
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np

from clipshard.media.picture.geometry import Image

_SECONDS, _FPS, _RATE = 4, 30, 44100
_COLOURS = {"orange": (255, 150, 40), "teal": (40, 210, 190), "pink": (255, 110, 170)}


@dataclass(frozen=True)
class Scene:
    motion: str
    colour: str
    width: int
    height: int

    @property
    def file(self) -> str:
        return f"videos/{self.motion}-{self.colour}.mp4"

    @property
    def caption(self) -> str:
        return f"The {self.colour} ball {self.motion}s."

    def ball(self, time: float) -> tuple[float, float]:
        """Return the ball's place, as shares of the width and the height."""
        if self.motion == "bounce":
            return 0.12 + 0.19 * time, 0.8 - 0.55 * abs(math.sin(math.pi * time * 1.25))
        if self.motion == "orbit":
            return 0.5 + 0.33 * math.cos(math.pi * time), 0.5 + 0.27 * math.sin(math.pi * time)
        angle = 0.75 * math.cos(math.pi * time)
        return 0.5 + 0.5 * math.sin(angle), 0.08 + 0.66 * math.cos(angle)


SCENES = [
    Scene("bounce", "orange", 480, 270),
    Scene("bounce", "teal", 400, 300),
    Scene("orbit", "pink", 480, 270),
    Scene("orbit", "orange", 320, 320),
    Scene("swing", "teal", 480, 270),
    Scene("swing", "pink", 400, 300),
]
_BOUNCE, _ORBIT = Scene("bounce", "orange", 320, 180), Scene("orbit", "pink", 320, 180)
_SUNSET = (170, 60, 40)


def _draw(scene: Scene, sky: Image, time: float) -> Image:
    image, radius = sky.copy(), scene.height // 12
    x, y = scene.ball(time)
    centre = round(x * scene.width), round(y * scene.height)
    if scene.motion == "swing":
        cv2.line(image, (scene.width // 2, 0), centre, (220, 220, 230), 2, cv2.LINE_AA)
    elif scene.motion == "orbit":
        cv2.circle(image, (scene.width // 2, scene.height // 2), radius * 3 // 2, (255, 225, 120), -1, cv2.LINE_AA)
    else:
        image[round(0.8 * scene.height) + radius :] = (50, 110, 70)
    cv2.circle(image, centre, radius, _COLOURS[scene.colour], -1, cv2.LINE_AA)
    cv2.putText(image, f"{time:.1f} s", (10, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2, cv2.LINE_AA)
    return image


def _tone(scene: Scene) -> av.AudioFrame:
    coarse = np.linspace(0, _SECONDS, 400)
    heights = [1 - scene.ball(time)[1] for time in coarse]
    height = np.interp(np.arange(_SECONDS * _RATE) / _RATE, coarse, heights)
    wave = (0.6 * height**2 * np.sin(2 * np.pi * np.cumsum(220 + 440 * height) / _RATE)).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
    frame.sample_rate, frame.pts, frame.time_base = _RATE, 0, Fraction(1, _RATE)
    return frame


def _frames(scene: Scene, seconds: int, zenith: tuple[int, int, int] = (25, 35, 80)) -> list[Image]:
    fade = np.linspace(zenith, (90, 120, 180), scene.height).astype(np.uint8)
    sky = np.repeat(fade[:, None], scene.width, axis=1)
    return [_draw(scene, sky, number / _FPS) for number in range(seconds * _FPS)]


def _encoded(frames: list[Image], tone: av.AudioFrame | None = None) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        video = container.add_stream("libx264", rate=_FPS, options={"preset": "veryfast"})
        assert isinstance(video, av.VideoStream)
        video.height, video.width, video.pix_fmt = *frames[0].shape[:2], "yuv420p"
        packets: list[av.Packet[Any]] = []
        if tone:
            audio = container.add_stream("aac", rate=_RATE, layout="mono")
            packets += [*audio.encode(tone), *audio.encode(None)]
        for frame in frames:
            packets += video.encode(av.VideoFrame.from_ndarray(frame, "rgb24"))
        container.mux([*packets, *video.encode(None)])
    return file.getvalue()


def film(scene: Scene) -> bytes:
    """Return the scene as an MP4 file."""
    return _encoded(_frames(scene, _SECONDS), _tone(scene))


def edited_film() -> bytes:
    """Return three shots with cuts between them, of which the last is black."""
    shots = _frames(_BOUNCE, 2) + _frames(_ORBIT, 2, _SUNSET)
    return _encoded(shots + [np.zeros_like(shots[0])] * _FPS)


def reupload() -> bytes:
    """Return the second shot of `edited_film`, smaller, mirrored and between bars."""
    small = (
        cv2.resize(frame[:, ::-1], (192, 108), interpolation=cv2.INTER_AREA) for frame in _frames(_ORBIT, 2, _SUNSET)
    )
    return _encoded([np.pad(frame, ((18, 18), (0, 0), (0, 0))) for frame in small])

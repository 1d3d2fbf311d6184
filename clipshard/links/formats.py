"""Chooses among the formats in which a site offers a video."""

import math
import re
from dataclasses import dataclass
from typing import Any

from clipshard.errors import Reason, VideoError
from clipshard.settings import Settings

Format = dict[str, Any]

_LEAST_SIDE = 360
"""Sites starve their smaller formats of bits."""
_PROTOCOLS = {"http", "https", "m3u8", "m3u8_native", "http_dash_segments"}
"""The others need a program of their own, or are not HTTP."""


@dataclass(frozen=True)
class Needs:
    """What a build wants from a video."""

    short_side: int | None
    """None is the largest there is."""
    sound: bool

    @classmethod
    def of(cls, settings: Settings) -> "Needs":
        sizes = settings.size_buckets or [*filter(None, [settings.size])]
        side = max(map(max, sizes), default=math.isqrt(settings.max_pixels or 0) or settings.short_side)
        may_crop = settings.video_filter or settings.crop_bars
        if isinstance(side, str) or may_crop or counts_source_pixels(settings):
            return cls(None, settings.decode_audio)
        return cls(max(side, _LEAST_SIDE), settings.decode_audio)

    @property
    def order(self) -> list[str]:
        """In yt-dlp's words: the smallest picture that is large enough, in the codec that decodes fastest."""
        size = "res" if self.short_side is None else f"+res:{self.short_side}"
        return [size, "lang", "hdr:SDR", "vcodec:h264", "acodec:aac"]


def counts_source_pixels(settings: Settings) -> bool:
    """Tell whether boxes or a rule go by the source's size. For a page, that is the size of its largest picture."""
    has_pixel_boxes = bool(settings.box_columns) and settings.box_units == "pixels"
    return has_pixel_boxes or re.search(r"\bsource_(height|width)\b", settings.keep or "") is not None


def choose(formats: list[Format], needs: Needs) -> list[Format]:
    """Return the picture's format, and the sound's if that is another. `formats` go from worst to best."""
    usable = [each for each in formats if each.get("protocol") in _PROTOCOLS and each.get("has_drm") is not True]
    # yt-dlp says "none" for a stream that is absent, and nothing for one that it knows nothing of.
    pictures = [each for each in usable if each.get("vcodec") != "none"]
    sounds = [each for each in usable if each.get("acodec") != "none"]
    if not pictures:
        if any(each.get("vcodec") != "none" for each in formats):
            raise VideoError(Reason.DOWNLOAD_FAILED, "the video is copy-protected, or not served over HTTP")
        raise VideoError(Reason.NOT_VIDEO, "the page offers sound alone")
    picture = pictures[-1]
    if not needs.sound or picture.get("acodec") != "none":
        return [picture]
    if sounds:
        return [picture, ([each for each in sounds if each.get("vcodec") == "none"] or sounds)[-1]]
    if any(each.get("acodec") != "none" for each in formats):
        raise VideoError(Reason.DOWNLOAD_FAILED, "the sound is copy-protected, or not served over HTTP")
    return [picture]

"""The settings that decide a record's pixels and sound. Changing any of them decodes afresh."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from clipshard.settings import shapes
from clipshard.settings.field import choice, exact, frame_rate, optional, seconds, setting, switch, text, whole, word_or
from clipshard.settings.functions import UserFunction, user_function
from clipshard.settings.shapes import LARGEST_SIDE, MOST_FRAMES, Buckets, FrameCounts, Size

STEREO = "stereo"


def _track(value: Any) -> int | str:
    word = str(value).strip().lower()
    if not re.fullmatch(r"[0-9]{1,3}|[a-z]{2,3}", word):
        raise ValueError("a track's number, from 0, or a language code such as `eng`")
    return int(word) if word.isdigit() else word


@dataclass(frozen=True, kw_only=True)
class MediaSettings:
    """Frames and sound"""

    fps: Fraction | str = setting(
        Fraction(10),
        word_or("native", frame_rate),
        "How many frames to take a second (`12.5`, `30000/1001`), or `native` for every frame.",
    )
    num_frames: int | None = setting(
        None,
        optional(whole(1, MOST_FRAMES)),
        "Instead of `fps`: this many frames, evenly from the clip's first to its last.",
    )
    max_frames: int | None = setting(
        None, optional(whole(1)), "Keep at most this many of a clip's frames, evenly spaced."
    )
    frame_counts: FrameCounts | None = setting(
        None,
        optional(shapes.frame_counts),
        "Counts such as `49,81`, or a rule such as `4n+1`. A clip ends after the largest that fits, or is dropped.",
    )
    sample_offset: Fraction = setting(
        Fraction(0),
        exact("a number from 0 to below 1", lambda offset: 0 <= offset < 1),
        "Where in each interval of `1/fps` the frame is taken: 0 is the start, and 0.5 the middle.",
    )
    time_tolerance: Fraction = setting(
        Fraction(0),
        exact("a number of seconds, 0 or more", lambda tolerance: tolerance >= 0),
        "Seconds that a sample may move to reach a frame that is cheaper to decode.",
    )
    segment_seconds: Fraction | None = setting(
        None,
        optional(seconds),
        "Cut each row into consecutive clips of this length; the last may be shorter.",
    )
    segment_hop: Fraction | None = setting(
        None,
        optional(seconds),
        "Seconds between the starts of `segment_seconds` clips. Unset, each starts where the last ends.",
    )
    split_shots: bool = setting(
        False, switch, "Cut each row into its shots, and leave out the frames of dissolves and fades."
    )
    shot_sensitivity: Fraction = setting(
        Fraction(1),
        exact("a number from 0.25 to 4", lambda number: Fraction(1, 4) <= number <= 4),
        "How readily `split_shots` cuts. Above 1 it finds more cuts, and below 1 fewer.",
    )
    image_rate: Fraction | None = setting(
        None,
        optional(frame_rate),
        "How many images make a second, in the sources that are folders of numbered images.",
    )
    image_pattern: str | None = setting(
        None, optional(text), "A shell pattern, such as `img_*`, for the names of the frames in a folder of images."
    )
    short_side: int | str = setting(
        256,
        word_or("native", whole(2, LARGEST_SIDE)),
        "Scale the shorter side to this and keep the aspect, or `native` for no scaling.",
    )
    center_crop: bool = setting(False, switch, "Crop to a square after scaling.")
    size: Size | None = setting(None, optional(shapes.size), "Instead of `short_side`: stretch to `HEIGHTxWIDTH`.")
    size_buckets: Buckets | None = setting(
        None,
        optional(shapes.size_buckets),
        "Instead of `short_side`: sizes such as `480x832,832x480`. Scale to cover the nearest in shape, and crop.",
    )
    max_pixels: int | None = setting(
        None,
        optional(whole(4, LARGEST_SIDE**2)),
        "Instead of `short_side`: keep the shape, and scale down to this area.",
    )
    size_multiple: int | None = setting(
        None, optional(whole(1, LARGEST_SIDE)), "Crop each side to a multiple of this after scaling."
    )
    crop_bars: bool = setting(False, switch, "Cut away black bars before scaling.")
    interpolation: str = setting(
        "bilinear",
        choice("bilinear", "bicubic", "area", "lanczos"),
        "The scaling filter: `bilinear`, `bicubic`, `area` or `lanczos`.",
    )
    square_pixels: bool = setting(True, switch, "Stretch anamorphic video as a player does.")
    frame_transform: UserFunction | None = setting(
        None,
        optional(user_function),
        "A function, as `module:name`, that changes a clip's frames before they are stored, or drops the clip.",
    )
    layout: str = setting(
        "sequence",
        choice("sequence", "packed", "audioset"),
        "The record's keys: `sequence` (MediaSequence), `packed` (raw blobs) or `audioset` (Google's release).",
    )
    frame_format: str = setting(
        "jpeg",
        choice("jpeg", "png", "mp4", "copy", "none"),
        "How frames are stored: `jpeg`, `png`, `mp4`, `copy` (the source's own packets) or `none`.",
    )
    video_quality: int = setting(90, whole(1, 100), "The quality of `mp4`, from 1 to 100, on the scale of JPEG's.")
    jpeg_quality: int = setting(90, whole(1, 100), "The quality of `jpeg`, from 1 to 100.")
    decode_audio: bool = setting(False, switch, "Store the clip's sound too.")
    sample_rate: int = setting(48000, whole(1000, 384000), "The sample rate of the stored sound, in Hz.")
    audio_format: str = setting(
        "floats",
        choice("floats", "flac", "none"),
        "How sound is stored: `floats`, `flac` (16 bits) or `none`, which keeps it for features alone.",
    )
    audio_track: int | str | None = setting(
        None, optional(_track), "A sound track by number, from 0, or by language. Unset, the one a player picks."
    )
    audio_channel: int | str = setting(
        "mix",
        word_or("mix", word_or(STEREO, whole(0, 63))),
        "`mix` for the mean of the channels, less any that cancels another, `stereo`, or one by number, from 0.",
    )
    missing_audio: str = setting(
        "silence", choice("silence", "fail"), "What a clip with no sound gets: `silence`, or `fail`."
    )
    decoder: str = setting(
        "pyav", choice("pyav", "ffmpeg"), "`pyav` is built in; `ffmpeg` drives your own ffmpeg program."
    )
    video_filter: str | None = setting(
        None, optional(text), "An FFmpeg filter chain to run before scaling. Needs `decoder: ffmpeg`."
    )

    @property
    def cuts_rows(self) -> bool:
        return bool(self.segment_seconds or self.split_shots)

    @property
    def audio_channels(self) -> int:
        return 2 if self.audio_channel == STEREO else 1

    @property
    def scales_like_opencv(self) -> bool:
        """The models that read the packed layout were trained on what OpenCV decodes and resizes."""
        return self.layout == "packed"

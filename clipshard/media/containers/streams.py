"""Chooses among a file's streams as a player does."""

import math
from collections.abc import Sequence

import av
from av.container import InputContainer
from av.stream import Disposition

from clipshard.errors import Reason, VideoError
from clipshard.media.containers.languages import language_code

_NOT_THE_VIDEO = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
_NOT_THE_MAIN_SOUND = Disposition.visual_impaired | Disposition.descriptions | Disposition.comment


def moving_pictures(container: InputContainer) -> list[av.VideoStream]:
    """Return the video streams, without cover art, thumbnails and the still that an animated AVIF also holds."""
    videos = [stream for stream in container.streams.video if not stream.disposition & _NOT_THE_VIDEO]
    return [stream for stream in videos if stream.frames != 1] or videos


def choose_video(videos: Sequence[av.VideoStream], has_sound: bool) -> av.VideoStream:
    """Return the default stream, or else the largest, among those that can be decoded."""

    def merit(stream: av.VideoStream) -> tuple[bool, bool, int]:
        area = stream.codec_context.width * stream.codec_context.height if stream.codec_context else 0
        return area > 0, _is_default(stream), area

    if not videos:
        hint = " To use its sound alone, set frame_format to none, with decode_audio." if has_sound else ""
        raise VideoError(Reason.NOT_VIDEO, f"the file has no video stream (cover art is not one).{hint}")
    return max(videos, key=merit)


def soundtracks_of(container: InputContainer, video: av.VideoStream) -> list[av.AudioStream]:
    """Return a video's sound tracks. A broadcast may carry several programmes, each listing its picture first."""
    tracks = list(container.streams.audio)
    following = min((other.index for other in container.streams.video if other.index > video.index), default=math.inf)
    own = [stream for stream in tracks if video.index < stream.index < following]
    return own if own and container.format.name == "mpegts" else tracks


def choose_soundtrack(tracks: Sequence[av.AudioStream], audio_track: int | str | None) -> av.AudioStream | None:
    """Return the track that `audio_track` names, or the one that a player picks. A silent file gives None.

    Raises VideoError if the file has sound, but not the track that is asked for.
    """
    if not tracks:
        return None
    if isinstance(audio_track, int):
        candidates = list(tracks[audio_track : audio_track + 1])
    else:
        candidates = [track for track in tracks if audio_track is None or _speaks(track, audio_track)]
    if not candidates:
        listed = ", ".join(f"{number} ({track.language or 'no language'})" for number, track in enumerate(tracks))
        raise VideoError(Reason.NO_AUDIO, f"audio_track is {audio_track}, and the file's sound tracks are {listed}.")
    return max(candidates, key=_merit_of_sound)


def _merit_of_sound(track: av.AudioStream) -> tuple[bool, bool, bool]:
    can_be_decoded = track.codec_context is not None and track.codec_context.sample_rate > 0
    return can_be_decoded, not track.disposition & _NOT_THE_MAIN_SOUND, _is_default(track)


def _speaks(track: av.AudioStream, language: str) -> bool:
    return language_code(language) in map(language_code, (track.language or "und").split(","))


def _is_default(stream: av.VideoStream | av.AudioStream) -> bool:
    return bool(stream.disposition & Disposition.default)

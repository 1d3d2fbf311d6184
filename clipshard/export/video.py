"""Makes the MP4 file that holds a clip's frames and no others, with its sound."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from clipshard.errors import DatasetError
from clipshard.media.copying.reuse import SLACK_US, is_plain, retimed
from clipshard.media.sound.aac import AacTrack
from clipshard.media.units import MICROSECONDS
from clipshard.records import keys
from clipshard.records.formats.copy import Copy
from clipshard.records.formats.h264 import Encoder, to_yuv
from clipshard.records.formats.mp4 import Mp4, store_video
from clipshard.records.protos import SequenceExample
from clipshard.records.record_format import Contents

_LEAST_QUALITY = 96
"""H.264's quantiser 12, at which natural footage keeps a PSNR of about 45 dB."""


def _frame_edges(contents: Contents, settings: Mapping[str, Any]) -> list[int]:
    """Return when each of a clip's frames begins, and when the last one ends, in the source's microseconds.

    OpenCV finds a frame by its number and the mean rate, so the rate is steady wherever the frames allow it.
    """
    facts, times = contents.facts, np.array(contents.timestamps())
    interval = MICROSECONDS / facts.frame_rate
    steady = np.arange(len(times) + 1) * interval
    if settings["fps"] == "native" and not (settings["num_frames"] or settings["max_frames"]):
        # The first frame's time is the clip's start if it came on screen before that.
        steady += times[-1] - steady[-2]
        is_steady = times[0] - steady[0] < interval and (abs(times - steady[:-1])[1:] <= SLACK_US).all()
    else:
        steady += times[0]
        is_steady = (abs(times - steady[:-1]) < interval).all() or not np.diff(times).all()
    edges = steady if is_steady else np.append(times, max(facts.end_us, times[-1] + 1))
    return list(map(round, edges.tolist()))


def _sound(contents: Contents, edges_us: Sequence[int]) -> AacTrack | None:
    """Return the sound from the first frame's start to the last one's end, which the clip's own may not quite be."""
    if (sound := contents.sound()) is None:
        return None
    facts = contents.facts
    first, stop = (round((edges_us[at] - facts.start_us) * facts.sample_rate / MICROSECONDS) for at in (0, -1))
    laid = np.zeros((stop - first, *sound.shape[1:]), np.float32)
    heard = sound[max(first, 0) : max(stop, 0)]
    laid[max(-first, 0) :][: len(heard)] = heard
    return AacTrack(laid, facts.sample_rate)


def clip_video(contents: Contents, settings: Mapping[str, Any]) -> bytes:
    """Return the stored packets if they are the clip and nothing else, or else the frames encoded anew."""
    edges = _frame_edges(contents, settings)
    return _video(contents, settings, range(contents.facts.frames), edges, _sound(contents, edges))[0]


def playable_video(contents: Contents, settings: Mapping[str, Any]) -> bytes:
    """Like `clip_video`, but it begins and ends with the clip's sound, and a frame that is repeated is there once."""
    facts, steps = contents.facts, {time: step for step, time in enumerate(contents.timestamps())}
    edges = [facts.start_us, *list(steps)[1:], facts.end_us]
    return _video(contents, settings, list(steps.values()), edges, _sound(contents, edges))[0]


def _video(
    contents: Contents,
    settings: Mapping[str, Any],
    steps: Sequence[int],
    edges_us: Sequence[int],
    sound: AacTrack | None,
) -> tuple[bytes, bool]:
    """Return a file of these frames, and whether its packets are the stored ones."""
    stored, facts = contents.format.frames, contents.facts
    try:
        video = stored.video(contents.parsed) if isinstance(stored, Mp4) and len(steps) == facts.frames else None
        is_copy = keys.IS_COPY in contents.parsed.context
        if video and (not is_copy or is_plain(video, (facts.frames, facts.height, facts.width))):
            return retimed(video, edges_us, sound), True
        quality = max(settings["video_quality"], _LEAST_QUALITY)
        encoder = Encoder((facts.height, facts.width), edges_us[:-1], facts.frame_rate, quality)
        decode = partial(stored.decode, as_planes=True) if isinstance(stored, Copy) else stored.decode
        for picture in decode(contents.parsed, facts, steps):
            encoder.append(to_yuv(picture))
        return retimed(encoder.finish(), edges_us, sound), False
    except (LookupError, ValueError) as error:
        raise DatasetError(f"{contents.where} is damaged: {error}.") from None


def with_clip_video(record: bytes, media_length: int, contents: Contents, settings: Mapping[str, Any]) -> bytes:
    """Return a record that stores an MP4 file with that of `clip_video` in its place, but for the sound."""
    edges = _frame_edges(contents, settings)
    video, is_stored = _video(contents, settings, range(contents.facts.frames), edges, None)
    if [video] == contents.parsed.context[keys.ENCODED_MEDIA].bytes_list.value:
        return record
    media = SequenceExample.FromString(record[-media_length:])
    replaced = {keys.ENCODED_MEDIA, keys.ENCODED_MEDIA_START, *([] if is_stored else [keys.IS_COPY])}
    kept = SequenceExample(
        context={"feature": [entry for entry in media.context.feature if entry.key not in replaced]},
        feature_lists={
            "feature_list": [each for each in media.feature_lists.feature_list if each.key != keys.TIMESTAMP]
        },
    )
    store_video(kept, video, edges[0], contents.timestamps())
    return record[:-media_length] + bytes(kept.SerializeToString())

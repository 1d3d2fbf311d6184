"""Joins a picture and a sound that a site serves apart, without decoding either.

It runs in a process of its own, since a stranger's file can crash or hang FFmpeg's parsers.
"""

import errno
import heapq
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from clipshard.errors import Reason, StorageError, VideoError

DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_DISK_FAILED = 3
_CONTAINERS = "mov,matroska,mpegts,flv,ogg,aac,mp3,ac3,eac3,flac,wav"
"""No playlist is among them, so nothing else is opened."""


def merge(picture: str, sound: str) -> str:
    """Return the path of a new file beside `picture`, with its picture and the sound of `sound`."""
    target = f"{picture}-merged"
    seconds = 120 + (os.path.getsize(picture) + os.path.getsize(sound)) / 1_000_000
    command = [sys.executable, "-P", "-m", __name__, picture, sound, target]
    try:
        run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise VideoError(Reason.DOWNLOAD_FAILED, "joining its picture and sound took too long") from None
    cause = run.stdout.decode(errors="replace").strip() or f"exit status {run.returncode}"
    if run.returncode == _DISK_FAILED:
        raise StorageError(f"Could not write {target}: {cause}.")
    if run.returncode:
        raise VideoError(Reason.DOWNLOAD_FAILED, f"its picture and sound could not be joined ({cause})")
    os.unlink(picture)
    os.unlink(sound)
    return target


def _packets(source: Any, target: Any) -> Iterator[Any]:
    for packet in source.container.demux(source):
        if packet.size:
            packet.stream = target
            yield packet


def _remux(picture: str, sound: str, target: str) -> None:
    import av

    options = {"format_whitelist": _CONTAINERS}
    with (
        av.open(f"file:{picture}", options=options, metadata_errors="ignore") as first,
        av.open(f"file:{sound}", options=options, metadata_errors="ignore") as second,
    ):
        if not first.streams.video or not second.streams.audio:
            raise ValueError("one of them is not in the site's file")
        sources: list[Any] = [first.streams.video[0], second.streams.audio[0]]
        # Each container keeps the pre-roll of its own kind of sound, and with it time zero.
        codecs = {each.codec_context.codec.canonical_name for each in sources}
        kind = "matroska" if codecs & {"opus", "vorbis", "vp8"} else "mp4"
        with av.open(f"file:{target}", "w", format=kind) as output:
            tracks = [_packets(each, output.add_stream_from_template(each, opaque=True)) for each in sources]
            for packet in heapq.merge(*tracks, key=lambda packet: (packet.dts or 0) * packet.time_base):
                output.mux(packet)


def _main() -> int:
    import av

    try:
        _remux(*sys.argv[1:])
    except (av.FFmpegError, OSError, ValueError) as error:
        print(getattr(error, "strerror", None) or error)
        return _DISK_FAILED if getattr(error, "errno", 0) in DISK_FAULTS else 1
    return 0


if __name__ == "__main__":
    sys.exit(_main())

"""Learns from ffmpeg's log what frames come out of a filter chain: their times and how to read their pixels."""

import re
import subprocess
from dataclasses import dataclass
from fractions import Fraction

from av.logging import ERROR, WARNING

from clipshard import heartbeat
from clipshard.media.containers.complaints import is_damage
from clipshard.media.decoding.program.command import Input, failure, running

_OURS = "showinfo@clipshard"
_TICK = re.compile(r"config in time_base: (\d+/\d+)")
_FRAME = re.compile(r"n: *\d+ +pts: *(-?\d+) .*sar:(\d+)/(\d+) +s:(\d+x\d+) +i:(\w) +iskey:(\d)")
_COLOURS = re.compile(r"color_range:(\S+) color_space:(\S+) color_primaries:(\S+) color_trc:(\S+)")
_DAMAGE = re.compile(r"corrupt decoded frame|concealing \d+|Error while decoding|Decoding error|Error submitting")
_FROM_CODEC = re.compile(r"\[([\w-]+) @ \w+\] \[(error|warning)\] (.*)")
_ALSO_CODECS = ("gif", "apng", "h264", "hevc", "mjpeg")
_DECODING_BEGINS = "Stream mapping:"


@dataclass
class Listed:
    time: Fraction
    pixel_aspect: Fraction
    size: str
    scan: str
    """P for progressive, else the first field: T or B."""
    is_key: bool
    follows_damage: bool
    colours: tuple[str, ...] = ("unknown",) * 4
    """FFmpeg's names of the range, the matrix, the primaries and the transfer."""


def _tells_of_damage(line: str, kind: str) -> bool:
    """The demuxer reads ahead of the frames, so its complaints are left to our own scan, which knows their place."""
    said = _FROM_CODEC.search(line)
    if (
        said
        and said[1] not in (kind if kind not in _ALSO_CODECS else None, "null", "NULL", "swscaler")
        and not said[1].startswith("Parsed_")
    ):
        level = ERROR if said[2] == "error" else WARNING
        if is_damage(level, said[3], past_is_missing=True):
            return True
    return _DAMAGE.search(line) is not None


def list_frames(source: Input, chain: str, until: Fraction | None, starts_at_keyframe: bool = False) -> list[Listed]:
    """Return the frames up to the first one past `until`.

    Complaints before the first frame count only with `starts_at_keyframe`, since packets before one can't be decoded.
    """
    command = source.command(vf=f"{chain},{_OURS}=checksum=0", fps_mode="passthrough", f="null")
    frames: list[Listed] = []
    tick, damaged, errors = Fraction(1), False, ""
    listening = False
    with running(command, subprocess.DEVNULL, subprocess.PIPE) as process:
        assert process.stderr
        for raw in process.stderr:
            heartbeat.beat()
            line = raw.decode(errors="replace")
            if not line.startswith(f"[{_OURS} "):
                listening |= bool(frames) or (starts_at_keyframe and _DECODING_BEGINS in line)
                damaged |= listening and _tells_of_damage(line, source.kind)
                errors += line if len(errors) < 4000 and ("[error]" in line or "[fatal]" in line) else ""
            elif found := _FRAME.search(line):
                if frames and until is not None and frames[-1].time > until:
                    return frames
                aspect = Fraction(int(found[2]), int(found[3]) or 1) or Fraction(1)
                frames.append(Listed(int(found[1]) * tick, aspect, found[4], found[5], found[6] == "1", damaged))
                damaged = False
            elif frames and (found := _COLOURS.search(line)):
                frames[-1].colours = found.groups()
            elif found := _TICK.search(line):
                tick = Fraction(found[1])
        status = process.wait()
    if status < 0 or (status and not frames and source.seek is None):
        raise failure(status, errors)
    if frames and (damaged or status):
        frames[-1].follows_damage = True
    return frames

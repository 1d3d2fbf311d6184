"""Finds, checks and runs the ffmpeg program."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import IO, Any

import ffmpeg

from clipshard.errors import BuildError, Reason, UsageError, VideoError

_MISSING = "decoder: ffmpeg needs an ffmpeg program, 5.1 or later, on PATH. Install one, or use decoder: pyav."
_QUIET = ("-nostdin", "-hide_banner", "-nostats", "-loglevel", "repeat+level+info", "-filter_threads", "1")
_WRONG_CHAIN = re.compile("No such filter|not found|Error parsing|Unable to parse|Error applying|Simple filtergraph")


def check_program(video_filter: str | None) -> None:
    """Raise UsageError unless ffmpeg is there, and takes the filter chain."""
    if shutil.which("ffmpeg") is None:
        raise UsageError(_MISSING)
    trial = ffmpeg.input("color=size=640x480:duration=0.2", f="lavfi")
    command = trial.output("-", vf=video_filter or "null", fps_mode="passthrough", t=0.2, f="null")
    log = subprocess.run(command.compile(["ffmpeg", *_QUIET]), capture_output=True, text=True, errors="replace").stderr
    errors = error_lines(log)
    if any("fps_mode" in line for line in errors):
        raise UsageError(f"{shutil.which('ffmpeg')} is too old. {_MISSING}")
    # Other errors may only be the trial picture's: a crop that is larger than it, say.
    if any(_WRONG_CHAIN.search(line) for line in errors):
        raise UsageError(f"ffmpeg does not take the video_filter {video_filter!r}: {errors[0]}")


def error_lines(log: str) -> list[str]:
    return re.findall(r"\[(?:error|fatal)\] (.*\S)", log)


@dataclass(frozen=True)
class Input:
    """One stream of a local file, read from about `seek` on the file's own clock."""

    path: str
    kind: str
    stream: int
    seek: Fraction | None
    keeps_times: bool
    codec: str | None = None
    """A decoder other than the program's usual one."""

    def command(self, **output: Any) -> list[str]:
        # A named format and the one protocol: the path is never a flag, a pattern, an address or a playlist.
        options: dict[str, Any] = {"f": self.kind, "protocol_whitelist": "file", "threads": 1}
        if self.codec:
            options["vcodec"] = self.codec
        if self.seek is not None:
            options |= {"ss": f"{float(self.seek):.6f}", "seek_timestamp": 1, "noaccurate_seek": None}
        stream = ffmpeg.input(f"file:{self.path}", **options)[str(self.stream)]
        return list(stream.output("pipe:1", **output).compile(["ffmpeg", *_QUIET, *["-copyts"] * self.keeps_times]))


@contextmanager
def running(command: list[str], stdout: int, stderr: int | IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    """Run ffmpeg for as long as its output is wanted."""
    try:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
    except FileNotFoundError:
        raise BuildError(_MISSING) from None
    with process:
        try:
            yield process
        finally:
            process.kill()


def failure(status: int, log: str) -> VideoError:
    if status < 0:
        return VideoError(Reason.CRASHED, f"the ffmpeg program died of signal {-status}.")
    said = " ".join(error_lines(log)[:2]) or f"exit status {status}"
    return VideoError(Reason.UNSUPPORTED, f"the ffmpeg program failed: {said[:300]}")

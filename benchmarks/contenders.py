"""Runs clipshard and its rivals as whole processes, start-up included, and checks that each did the work."""

import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import rivals

from clipshard.dataset.split import Split

CORES = len(os.sched_getaffinity(0))
COMMAND = Path(sys.executable).with_name("clipshard")
SPLIT = "bench"

_MARKS = {"jpeg": b"\xff\xd8\xff", "png": b"\x89PNG\r\n"}
_JPEG = re.compile(rb"\xff\xd8\xff\xe0.*?\xff\xd9", re.DOTALL)
_SIGN = f"""
import sys
from clipshard.curation.duplicates.signing import Signer
from clipshard.dataset.split import Split
assert all(clip.signature.packed for _, clip in Signer(Split.open(sys.argv[1], {SPLIT!r}), {CORES}, int).clips())
"""
_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
"""An installed package is not compiled again at each start."""


@dataclass(frozen=True)
class Task:
    """Clips as (source, first frame or None for the whole), and what to make of each."""

    clips: list[tuple[Path, int | None]]
    frames: list[int]
    width: int
    flags: tuple[str, ...] = ()
    sample_rate: int = 0
    """It is 0 for no sound. A clip with sound lasts 10 s."""
    frame_format: str = "jpeg"
    flow: bool = False


def whole(sources: list[Path]) -> list[tuple[Path, int | None]]:
    return [(source, None) for source in sources]


def timed(*commands: list[object]) -> float:
    began = time.perf_counter()
    processes = [
        subprocess.Popen(list(map(str, c)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=_ENVIRONMENT)
        for c in commands
    ]
    for process in processes:
        said = process.communicate()[1]
        if process.returncode:
            raise RuntimeError(f"{process.args} failed:\n{said.decode()}")
    return time.perf_counter() - began


def _check(name: str, what: str, found: float, wanted: float, slack: float = 0) -> None:
    if abs(found - wanted) > slack * wanted:
        raise RuntimeError(f"{name} made {found} {what}, not {wanted}")


class Bench:
    """Each method that runs a contender returns its seconds."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.out, self._theirs = folder, folder / "out", folder / "theirs"
        self._ffmpeg_quality = 3
        folder.mkdir(parents=True, exist_ok=True)

    def clear(self) -> None:
        """Remove what the last contender wrote, so that the next does not wait for it to reach the disk."""
        for folder in (self.out, self._theirs):
            shutil.rmtree(folder, ignore_errors=True)

    def command(self, task: Task) -> list[object]:
        lines = [
            f"{path},," if first is None else f"{path},{first / 30:.6f},{first / 30 + 3:.6f}"
            for path, first in task.clips
        ]
        manifest = self.folder / f"{SPLIT}.csv"
        manifest.write_text("\n".join(["video_path,start,end,label", *(f"{line},any" for line in lines)]))
        self.clear()
        words = [f"--csv_path={manifest}", f"--output_path={self.out}", "--max_failure_rate=0"]
        words += [f"--frame_format={task.frame_format}", *["--features=optical_flow"] * task.flow]
        words += ["--decode_audio", f"--sample_rate={task.sample_rate}"] * bool(task.sample_rate)
        return [COMMAND, "build", *words, *task.flags]

    def ours(self, task: Task) -> float:
        seconds = timed(self.command(task))
        facts = [entry.facts for batch in Split.open(self.out, SPLIT).batches(1000) for entry in batch]
        _check("clipshard", "frames", sum(each.frames for each in facts), len(task.clips) * len(task.frames))
        samples = len(task.clips) * 10 * task.sample_rate
        _check("clipshard", "samples", sum(each.num_samples for each in facts), samples, 0.01)
        return seconds

    def rival(self, name: str, task: Task) -> float:
        self.clear()
        choices = task.width, task.sample_rate, task.frame_format, task.flow, self._ffmpeg_quality
        work = [
            rivals.Work(str(path), f"{self._theirs}/{n}", [(first or 0) + f for f in task.frames], *choices)
            for n, (path, first) in enumerate(task.clips)
        ]
        seconds = self._shared_out(name, work)
        for each in work:
            if task.frames:
                _check(name, "frames", Path(each.out).read_bytes().count(_MARKS[task.frame_format]), len(task.frames))
            if task.sample_rate:
                _check(name, "samples", os.path.getsize(f"{each.out}.f32") / 4, 10 * task.sample_rate, 0.01)
            if task.flow:
                _check(name, "flows", len(Path(f"{each.out}.flow").read_text().split()), len(task.frames) - 1)
        return seconds

    def our_signatures(self) -> float:
        """Sign the last build's clips, as `clipshard duplicates` does before it compares them."""
        shutil.rmtree(self.out / "_meta" / "signatures", ignore_errors=True)
        return timed([sys.executable, "-c", _SIGN, self.out])

    def their_signatures(self, task: Task) -> float:
        """Hash the frames that the last build stored."""
        work = []
        for shard in sorted(self.out.glob(f"{SPLIT}-*")):
            starts = [found.start() for found in _JPEG.finditer(shard.read_bytes())] + [shard.stat().st_size]
            for first in range(0, len(starts) - 1, len(task.frames)):
                bounds = starts[first : first + len(task.frames) + 1]
                work.append(rivals.Work(str(shard), f"{self._theirs}/{len(work)}", bounds))
        seconds = self._shared_out("phash", work)
        hashes = sum(len(Path(each.out).read_text().split()) for each in work)
        _check("phash", "hashes", hashes, len(task.clips) * len(task.frames))
        return seconds

    def match_quality(self, task: Task) -> None:
        """Give ffmpeg the JPEG setting whose files are nearest in size to ours, for a task of one clip."""
        self.ours(task)
        (shard,) = self.out.glob(f"{SPLIT}-*")
        wanted, sizes = sum(map(len, _JPEG.findall(shard.read_bytes()))), {}
        for self._ffmpeg_quality in range(2, 6):
            self.rival("ffmpeg", task)
            sizes[self._ffmpeg_quality] = (self._theirs / "0").stat().st_size
        self._ffmpeg_quality = min(sizes, key=lambda quality: abs(sizes[quality] - wanted))

    def _shared_out(self, name: str, work: list[rivals.Work]) -> float:
        """Run a process a core, each with the same mix of clips."""
        self._theirs.mkdir(exist_ok=True)
        work = sorted(work, key=lambda item: _size(Path(item.path)))
        shares = [self.folder / f"{core}.json" for core in range(CORES)]
        for core, share in enumerate(shares):
            share.write_text(json.dumps([dataclasses.asdict(each) for each in work[core::CORES]]))
        return timed(*([sys.executable, rivals.__file__, name, share] for share in shares))


def _size(source: Path) -> int:
    return (min(source.iterdir()) if source.is_dir() else source).stat().st_size

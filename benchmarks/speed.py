"""Times clipshard and its rivals as whole processes, start-up included, taking turns."""

import argparse
import dataclasses
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import rivals
from footage import Footage, keyframe_interval

from clipshard.dataset.split import Split

CORES = len(os.sched_getaffinity(0))
LIBRARIES = ["opencv", "decord", "torchcodec"]


@dataclass(frozen=True)
class Task:
    """Clips as (video, first frame or None for the whole), and which of a clip's frames to take."""

    clips: list[tuple[Path, int | None]]
    frames: list[int]
    width: int
    flags: tuple[str, ...] = ()


def timed(*commands: list[object]) -> float:
    began = time.perf_counter()
    processes = [
        subprocess.Popen(list(map(str, c)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) for c in commands
    ]
    for process in processes:
        said = process.communicate()[1]
        if process.returncode:
            raise RuntimeError(f"{process.args} failed:\n{said.decode()}")
    return time.perf_counter() - began


def with_cpu(turn: Callable[[], float]) -> tuple[float, float]:
    """Return a turn's seconds, and the processor seconds of all the processes that it waited for."""
    before, seconds = resource.getrusage(resource.RUSAGE_CHILDREN), turn()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class Bench:
    def __init__(self, folder: Path, rounds: int, other: Path | None = None, alone: bool = False) -> None:
        self.other, self.alone = other, alone
        self.folder, self.out, self.rounds = folder, folder / "out", rounds
        self.ffmpeg_quality = 3

    def _clear(self) -> None:
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()

    def command(self, task: Task, *flags: str) -> list[object]:
        lines = [
            f"{path},," if first is None else f"{path},{first / 30:.6f},{first / 30 + 3:.6f}"
            for path, first in task.clips
        ]
        (self.folder / "bench.csv").write_text(
            "\n".join(["video_path,start,end,label", *(f"{line},any" for line in lines)])
        )
        self._clear()
        words = [f"--csv_path={self.folder / 'bench.csv'}", f"--output_path={self.out}", "--max_failure_rate=0"]
        return [Path(sys.executable).with_name("clipshard"), "build", *words, *task.flags, *flags]

    def ours(self, task: Task, *flags: str, cores: int = CORES) -> float:
        allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
        return timed(["taskset", "--cpu-list", allowed, *self.command(task, *flags)])

    def rival(self, name: str, task: Task) -> float:
        if name == "other_clipshard":
            return timed([self.other, *self.command(task)[1:]])
        self._clear()
        sound = "--decode_audio" in task.flags
        work = [
            rivals.Work(
                str(path),
                f"{self.out}/{n}",
                [(first or 0) + f for f in task.frames],
                task.width,
                sound,
                self.ffmpeg_quality,
            )
            for n, (path, first) in enumerate(task.clips)
        ]
        # Each core gets the same mix of clips.
        work.sort(key=lambda item: os.stat(item.path).st_ino)
        for core in range(CORES):
            (self.folder / f"{core}.json").write_text(json.dumps([dataclasses.asdict(w) for w in work[core::CORES]]))
        seconds = timed(
            *([sys.executable, rivals.__file__, name, self.folder / f"{core}.json"] for core in range(CORES))
        )
        if name != "bare_decode" and (found := (self.out / "0").read_bytes().count(b"\xff\xd8\xff")) != len(
            task.frames
        ):
            raise RuntimeError(f"{name} wrote {found} frames, not {len(task.frames)}")
        return seconds

    def match_quality(self, task: Task) -> None:
        """Give ffmpeg the JPEG setting whose files are nearest in size to ours."""
        self.ours(task)
        split = Split.open(self.out, "bench")
        with split.index() as index:
            wanted = sum(
                len(step.bytes_list.value[0])
                for step in split.contents(index.of_shard(0)[0]).parsed.lists["image/encoded"]
            )
        sizes = {}
        for self.ffmpeg_quality in range(2, 6):
            self.rival("ffmpeg", task)
            sizes[self.ffmpeg_quality] = (self.out / "0").stat().st_size
        self.ffmpeg_quality = min(sizes, key=lambda quality: abs(sizes[quality] - wanted))
        print(f"ffmpeg gets -q:v {self.ffmpeg_quality}: JPEGs {sizes[self.ffmpeg_quality] / wanted:.2f} times our size")

    def race(self, title: str, task: Task, names: list[str], **more: Callable[[], float]) -> dict[str, float]:
        turns = {"clipshard": lambda: self.ours(task)} | {n: lambda n=n: self.rival(n, task) for n in names} | more
        if self.alone:
            turns = {name: turn for name, turn in turns.items() if name in ("clipshard", "other_clipshard")}
        # Every other round goes backwards, so that neither drift nor a neighbour's leavings favour anyone.
        rounds = [{name: with_cpu(turns[name]) for name in list(turns)[:: (-1) ** n]} for n in range(self.rounds)]
        times, cpu = ({name: statistics.median(found[name][k] for found in rounds) for name in turns} for k in (0, 1))
        print(f"\n{title}")
        for name, seconds in times.items():
            print(f"  {name:<22}{seconds:7.2f} s  {seconds / times['clipshard']:5.2f} times clipshard's;", end="")
            print(f"  CPU {cpu[name]:7.2f} s  {cpu[name] / cpu['clipshard']:5.2f} times", flush=True)
        return times


def whole(videos: list[Path]) -> list[tuple[Path, int | None]]:
    return [(video, None) for video in videos]


def ten_of(count: int) -> list[int]:
    return [j * (count - 1) // 9 for j in range(10)]


def frames_decoded(video: Path, starts: list[int]) -> int:
    """Count the frames that come out of the codec for clips of 3 s, in the batches that a build makes of them."""
    from clipshard.media.decoding.planned import PlannedPass
    from clipshard.records.rows import Row
    from clipshard.settings import Settings
    from clipshard.steps.extract.tasks import StageClips
    from clipshard.steps.plan.cutting import neighbours
    from clipshard.steps.plan.requests import ClipRequest

    seen, feed = [], PlannedPass._feed
    PlannedPass._feed = lambda *arguments: (seen.append(1) or frame for frame in feed(*arguments))
    requests = [ClipRequest(Row(0, "", "", ""), round(n / 30 * 1e6), round(n / 30 * 1e6) + 3_000_000) for n in starts]
    for batch in neighbours(requests, CORES):
        paths = {(request.start_us, request.end_us): str(video.with_name("staged")) for request in batch}
        list(StageClips(str(video), paths, "", Settings()).run(Settings()))
    return len(seen)


def run(bench: Bench, footage: Footage, rows: set[int], libraries: list[str]) -> None:
    dense, sound, ten = list(range(0, 300, 3)), ("--decode_audio",), ("--num_frames=10",)
    everyone = ["ffmpeg", *libraries, *(["other_clipshard"] if bench.other else [])]
    single = Task(whole(footage.small(1)), dense, 340, sound)
    bench.match_quality(Task(whole(footage.large(1)), dense, 455))
    if 1 in rows:
        task = Task(whole(footage.large(60)), dense, 455, sound)
        bench.race(
            "1. 60 clips, 720p, with sound",
            task,
            [*everyone, "bare_decode"],
            on_one_core=lambda: bench.ours(task, cores=1),
        )
    if 2 in rows:
        bench.race(
            "2. 200 clips, 340x256, with sound",
            Task(whole(footage.small(200)), dense, 340, sound),
            [*everyone, "bare_decode"],
        )
    if 3 in rows:
        task = Task(whole(footage.large(120)), ten_of(300), 455, ten)
        mean, longest = keyframe_interval(footage.large(120))
        print(f"\nKeyframes are {mean:.1f} s apart on average, and at most {longest:.1f} s.")
        tolerant = lambda: bench.ours(task, f"--time_tolerance={longest:.3f}")  # noqa: E731
        start_up = lambda: bench.ours(single)  # noqa: E731
        times = bench.race(
            "3. 10 frames of each of 120 clips", task, everyone, with_tolerance=tolerant, start_up=start_up
        )
        gain = (times["clipshard"] - times["start_up"]) / (times["with_tolerance"] - times["start_up"])
        print(f"  Start-up aside, the tolerance makes it {gain:.1f} times as fast.")
    if 4 in rows:
        task = Task(whole(footage.long(60)), ten_of(5400), 455, ten)
        few = dataclasses.replace(task, clips=task.clips[:CORES])
        bare = lambda: bench.rival("bare_decode", few) * 60 / CORES  # noqa: E731
        bench.race(
            "4. 10 frames of each of 60 3-minute videos",
            task,
            ["ffmpeg_seeking", *libraries],
            bare_decode_scaled_up=bare,
        )
    if 5 in rows:
        (video,), starts = footage.long(1), [53 * n for n in range(100)]
        task = Task([(video, start) for start in starts], list(range(0, 90, 3)), 455)
        bench.race(
            "5. 100 overlapping 3 s clips of one video", task, everyone, on_one_core=lambda: bench.ours(task, cores=1)
        )
        print(f"  It decodes {frames_decoded(video, starts) / 5400:.2f} times the video's frames.")
    if 6 in rows:
        starter = Bench(bench.folder, max(bench.rounds, 7))
        starter.race(
            "6. One small clip",
            single,
            [],
            import_apache_beam=lambda: timed([sys.executable, "-c", "import apache_beam"]),
        )
    if 7 in rows:
        import readers

        bench.ours(Task(whole(footage.small(200)), dense, 340, sound))
        print("\n7. Windows of 16 frames from 200 clips")
        for name, ours, theirs in readers.compare(str(bench.out), "bench"):
            print(f"  {name:<22}{ours:7.2f} s, by hand {theirs:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", nargs="+", type=Path, help="Videos, or a folder of them.")
    parser.add_argument("--rows", default="1234567", help="Which rows of the table to run.")
    parser.add_argument("--rounds", type=int, default=2, help="Turns for each contender. The median counts.")
    parser.add_argument("--without", nargs="*", default=[], choices=LIBRARIES, help="Libraries to leave out.")
    parser.add_argument("--folder", type=Path, default=Path(".cache/bench"), help="Where to make the videos.")
    parser.add_argument("--other", type=Path, help="The `clipshard` command of another checkout, to measure a change.")
    parser.add_argument("--alone", action="store_true", help="In rows 1 and 2, race that one and nothing else.")
    arguments = parser.parse_args()
    bench = Bench(arguments.folder.resolve(), arguments.rounds, arguments.other, arguments.alone)
    footage = Footage(arguments.footage, bench.folder)
    libraries = [name for name in LIBRARIES if name not in arguments.without]
    for name in list(libraries):
        try:
            bench.rival(name, Task(whole(footage.small(1)), [0, 3], 340))
        except RuntimeError as error:
            libraries.remove(name)
            print(f"{name} does not run here, and is left out: {str(error).splitlines()[-1]}")
    run(bench, footage, set(map(int, arguments.rows)), libraries)


if __name__ == "__main__":
    main()

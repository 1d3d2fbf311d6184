"""Measures how memory grows with the number of clips and a video's length."""

import argparse
import subprocess
import time
from pathlib import Path

import psutil
from contenders import Bench, Task, whole
from footage import Footage


def peak_megabytes(command: list[object]) -> float:
    """Return the largest sum of the resident memory of a process and all below it."""
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        try:
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return peak / 1e6


def memory(bench: Bench, footage: Footage) -> None:
    for count in (40, 400):
        task = Task(whole(footage.small(count)), [], 340, ("--decode_audio",))
        print(f"{count} clips of 340x256 with sound: {peak_megabytes(bench.command(task)):.0f} MB")
    (short,) = footage.long(1)
    long = short.with_name("half-an-hour.mp4")
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-stream_loop", "9", "-i", short, "-c", "copy", long], check=True)
    for name, video in (("3 minutes", short), ("30 minutes", long)):
        for flags in (("--num_frames=10",), ("--segment_seconds=10", "--fps=0.1", "--decode_audio")):
            peak = peak_megabytes(bench.command(Task(whole([video]), [], 455, flags)))
            print(f"{name} of 720p, {' '.join(flags)}: {peak:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", nargs="+", type=Path, help="Videos, or a folder of them.")
    parser.add_argument("--folder", type=Path, default=Path(".cache/bench"), help="Where to make the videos.")
    arguments = parser.parse_args()
    bench = Bench(arguments.folder.resolve())
    memory(bench, Footage(arguments.footage, bench.folder))


if __name__ == "__main__":
    main()

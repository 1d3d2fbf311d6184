"""Measures how memory grows with the number of clips and a video's length, and planning time with the rows."""

import argparse
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import psutil
from footage import Footage
from speed import Bench, Task, whole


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


def plan(manifest: Path) -> None:
    """Run the build command up to its last planned run, with a decoding step that only counts the clips."""
    began = time.perf_counter()

    from clipshard.pipeline import cli
    from clipshard.transforms import extract_clips

    clips = 0

    def count(_: object, run: Any) -> None:
        nonlocal clips
        clips += len(run.requests)

    def stop(_: object) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(f"{manifest.name}: {clips:,} planned in {time.perf_counter() - began:.1f} s, {peak:.0f} MB", flush=True)
        os._exit(0)

    extract_clips._Decode.process, extract_clips._Decode.finish_bundle = count, stop
    sys.argv[1:] = ["build", f"--csv_path={manifest}", f"--output_path={manifest.with_name('out')}"]
    cli.main()


def planning(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for count, each in ((100, 4), (100_000, 4), (1_000_000, 4), (1_000_000, 1)):
        manifest = folder / f"{count}-rows-{each}-a-video.csv"
        with manifest.open("w") as file:
            file.write("video_path,start,end,label,caption\n")
            for row in range(count):
                name = f"{row // each // 1000}/{row // each}.mp4"
                if row % each == 0 and not (folder / name).exists():
                    (folder / name).parent.mkdir(exist_ok=True)
                    os.close(os.open(folder / name, os.O_CREAT))
                file.write(f'{name},{row % 4 * 7.5},{row % 4 * 7.5 + 10},class {row % 700},"Clip {row}, as listed."\n')
        subprocess.run([sys.executable, __file__, "--plan", manifest], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "footage", nargs="*", type=Path, help="Videos, or a folder of them. Without any, only planning is timed."
    )
    parser.add_argument("--plan", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, default=Path(".cache/bench"), help="Where to make the videos.")
    arguments = parser.parse_args()
    if arguments.plan:
        plan(arguments.plan)
        return
    bench = Bench(arguments.folder.resolve(), 1)
    if arguments.footage:
        memory(bench, Footage(arguments.footage, bench.folder))
    planning(bench.folder / "planning")


if __name__ == "__main__":
    main()

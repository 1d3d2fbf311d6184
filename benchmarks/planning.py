"""Measures how the time and memory of all but decoding grow with a manifest's rows."""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SIZES = ((100, 4), (100_000, 4), (1_000_000, 4), (1_000_000, 1))
"""Rows, and rows a video."""
STEPS = ("plan", "build", "rerun")


def run_step(step: str, manifest: Path) -> None:
    """Run the build command in this process.

    `plan` stops at the last planned batch, and `build` has a stand-in for the decoder. `rerun` is the command as it is.
    """
    began = time.perf_counter()

    from clipshard.pipeline import cli
    from clipshard.records.facts import ClipFacts
    from clipshard.steps.extract.staging import stage_clip
    from clipshard.steps.plan.clip import Clip
    from clipshard.transforms.decode_clips import _Decode

    def report(what: str) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(f"{manifest.stem}, {what} in {time.perf_counter() - began:.1f} s, {peak:.0f} MB", flush=True)

    clips = 0

    def count(_: object, batch: Any) -> None:
        nonlocal clips
        clips += len(batch.requests)

    def stop(_: object) -> None:
        report(f"first build: {clips:,} clips planned")
        os._exit(0)

    def stand_in(self: Any, batch: Any) -> Iterator[Clip]:
        format = self.workspace.recipe.format
        for request in batch.requests:
            yield Clip(request.row, 0, 0, staged.facts, format, batch.version, staged.media, decoded=True)

    def note_the_end(self: Any, finish: Any = _Decode.finish_bundle) -> Iterator[Any]:
        yield from finish(self)
        report("rerun: planned")

    if step == "plan":
        _Decode.process, _Decode.finish_bundle = count, stop
    elif step == "build":
        facts = ClipFacts(0, 10_000_000, False, 100, 256, 455, 10.0, 0, 0, False, 720, 1280)
        staged = stage_clip(str(manifest.with_name("clip")), facts, bytes(100), "")
        _Decode.work, _Decode.is_quick = stand_in, lambda *_: True
    else:
        _Decode.finish_bundle = note_the_end

    def run(words: list[str], command: Any = cli.run) -> int:
        status = command(words)
        report("first build: ended" if step == "build" else "rerun: ended")
        return status

    cli.run = run
    sys.argv[1:] = ["build", f"--csv_path={manifest}", f"--output_path={manifest.with_name('out')}"]
    cli.main()


def write_manifest(folder: Path, count: int, each: int) -> Path:
    """The videos are empty files, since no step opens one."""
    manifest = folder / f"{count}-rows-{each}-a-video.csv"
    with manifest.open("w") as file:
        file.write("video_path,start,end,label,caption\n")
        for row in range(count):
            name = f"{row // each // 1000}/{row // each}.mp4"
            if row % each == 0 and not (folder / name).exists():
                (folder / name).parent.mkdir(exist_ok=True)
                os.close(os.open(folder / name, os.O_CREAT))
            file.write(f'{name},{row % 4 * 7.5},{row % 4 * 7.5 + 10},class {row % 700},"Clip {row}, as listed."\n')
    return manifest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, default=Path(".cache/bench/planning"), help="Where to make the files.")
    parser.add_argument("--most_rows", type=int, default=10**6, help="Leave out the larger manifests.")
    arguments = parser.parse_args()
    if arguments.step:
        run_step(arguments.step[0], Path(arguments.step[1]))
        return
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    for count, each in (size for size in SIZES if size[0] <= arguments.most_rows):
        manifest = write_manifest(folder, count, each)
        shutil.rmtree(folder / "out", ignore_errors=True)
        for step in STEPS:
            ended = subprocess.run([sys.executable, __file__, "--step", step, manifest], capture_output=True, text=True)
            if ended.returncode:
                sys.exit(ended.stderr)
            lines = ended.stdout.splitlines()
            print(*(line for line in lines if line.startswith((manifest.stem, "  clips"))), sep="\n", flush=True)


if __name__ == "__main__":
    main()

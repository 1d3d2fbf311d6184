"""Runs the build command with a stand-in for the decoder, on lists of videos that are empty files."""

import gc
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

HEADER = "video_path,start,end,label,caption\n"
COMMAND = [sys.executable, "-m", "clipshard.pipeline"]


def line(row: int, each: int = 4) -> str:
    """`each` is how many rows a video has."""
    times = f"{row % 4 * 7.5},{row % 4 * 7.5 + 10}"
    return f'{row // each // 1000}/{row // each}.mp4,{times},class {row % 700},"Clip {row}, as listed."\n'


def write_manifest(path: Path, rows: Iterable[int], each: int = 4) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.write(HEADER)
        for text in (line(row, each) for row in rows):
            if not os.path.exists(video := f"{path.parent}/{text.partition(',')[0]}"):
                os.makedirs(os.path.dirname(video), exist_ok=True)
                os.close(os.open(video, os.O_CREAT))
            file.write(text)
    return path


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the largest process."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def cost_of(words: list[Any], environment: Mapping[str, str] | None = None) -> Cost:
    began = time.monotonic()
    with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        said = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(said.decode())
    return Cost(time.monotonic() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def build(
    manifest: Path, output: object, *flags: str, size: int = 100, environment: Mapping[str, str] | None = None
) -> Cost:
    """Every clip gets `size` bytes of media."""
    paths = [f"--csv_path={manifest}", f"--output_path={output}"]
    return cost_of(
        [sys.executable, __file__, manifest.with_name(f"clip-{size}"), str(size), *paths, *flags], environment
    )


def main() -> None:
    gc.set_threshold(200_000)  # As the command does before its imports.
    import apache_beam as beam

    from clipshard.pipeline import cli, graph
    from clipshard.pipeline.runners import Runner
    from clipshard.records.facts import ClipFacts
    from clipshard.steps.extract.staging import stage_clip
    from clipshard.steps.plan.clip import Clip
    from clipshard.transforms import decode_clips

    facts = ClipFacts(0, 10_000_000, False, 100, 256, 455, 10.0, 0, 0, False, 720, 1280)
    media = stage_clip(sys.argv[1], facts, bytes(int(sys.argv[2])), "").media

    class StandIn(decode_clips._Decode):
        """It is pickled whole, so a cluster's workers need not import this file."""

        def is_quick(self, _: object) -> bool:
            return True

        def outcomes(self, work: Any) -> Iterator[Any]:
            if not hasattr(work, "requests"):
                yield work
            for request in getattr(work, "requests", ()):
                yield Clip(request.row, 0, 0, facts, self.workspace.recipe.format, work.version, media, decoded=True)

    graph.decode_clips = beam.ptransform_fn(lambda work, *job: StandIn(work.pipeline, *job).over(work, "Decode", {}))
    Runner._check_paths = lambda *_: None  # The cluster is on this machine.
    sys.argv[1:] = ["build", *sys.argv[3:]]
    cli.main()


if __name__ == "__main__":
    main()

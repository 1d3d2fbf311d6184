"""Shows where a decoder process's time goes, by profiling its work on the benchmark's clips."""

import argparse
import cProfile
import pstats
from pathlib import Path

from footage import DISTINCT, Footage

from clipshard.media.sampling import Span
from clipshard.settings.config import resolve
from clipshard.steps.extract.tasks import StageClips

PARTS = {
    "codecs": ("'decode' of 'av.codec",),
    "scaling and colour": ("'reformat' of", "<addWeighted>", "<resize>", "<copyMakeBorder>"),
    "JPEG": ("formats/jpeg.py",),
    "resampling": ("'resample' of",),
}


def breakdown(title: str, videos: list[Path], spans: list[tuple[int, int | None]], **settings: object) -> None:
    chosen, profile = resolve(None, settings), cProfile.Profile()
    for video in videos:
        task = StageClips(
            str(video), dict.fromkeys([Span.of(*span) for span in spans], str(video.with_name("staged"))), "", chosen
        )
        profile.runcall(list, task.run(chosen))
    own = [(f"{file} {name}", times[2]) for (file, _, name), times in pstats.Stats(profile).stats.items()]
    total = sum(seconds for _, seconds in own)
    shares = {
        part: sum(seconds for name, seconds in own if any(mark in name for mark in marks)) / total
        for part, marks in PARTS.items()
    }
    shares["the rest"] = 1 - sum(shares.values())
    print(f"{title}: " + ", ".join(f"{part} {share:.0%}" for part, share in shares.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", nargs="+", type=Path, help="Videos, or a folder of them.")
    parser.add_argument("--folder", type=Path, default=Path(".cache/bench"), help="Where to make the videos.")
    arguments = parser.parse_args()
    footage, whole = Footage(arguments.footage, arguments.folder.resolve()), [(0, None)]
    breakdown("Warming up", footage.small(1), whole, decode_audio=True)
    breakdown("1", footage.large(DISTINCT), whole, decode_audio=True)
    breakdown("2", footage.small(2 * DISTINCT), whole, decode_audio=True)
    breakdown("3", footage.large(DISTINCT), whole, num_frames=10)
    breakdown("4", footage.long(1), whole, num_frames=10)
    starts = [round(53 * n / 30 * 1e6) for n in range(25)]
    breakdown("5", footage.long(1), [(start, start + 3_000_000) for start in starts])


if __name__ == "__main__":
    main()

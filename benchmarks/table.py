"""Prints the table of docs/performance.md: clipshard against other tools, wherever people wait."""

import argparse
from functools import partial
from pathlib import Path

import builds
import generation
import models
import training
from footage import Footage
from race import HEADING

PARTS = training.PARTS | {"models": models.results, "generation": generation.results}
PARTS |= {name: partial(builds.results, only=[name]) for name in builds.ROWS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", nargs="+", type=Path, help="Videos, or a folder of them.")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="The parts to run.")
    parser.add_argument("--rounds", type=int, default=2, help="Turns for each contender. The median counts.")
    parser.add_argument("--folder", type=Path, default=Path(".cache/bench"), help="Where to make the videos.")
    arguments = parser.parse_args()
    footage = Footage(arguments.footage, arguments.folder.resolve())
    print(HEADING, flush=True)
    for name in arguments.only:
        (folder := footage.folder / "work" / name).mkdir(parents=True, exist_ok=True)
        for result in PARTS[name](footage, folder, arguments.rounds):
            print(result.line(), flush=True)


if __name__ == "__main__":
    main()

"""Measures what features cost: log-mel's share of a build, and memory."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import transformers
from footage import Footage
from memory import peak_megabytes

from clipshard.pipeline import build

PARTS = ("log_mel", "memory")


def manifest_of(videos: list[Path], folder: Path) -> Path:
    """Return a list of these videos, with no dataset left beside it."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "train.csv").write_text("video_path\n" + "".join(f"{video}\n" for video in videos))
    return folder / "train.csv"


def clocks() -> np.ndarray:
    """Return the time on the wall, and the CPU time of this process and its finished children."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def timed_build(videos: list[Path], folder: Path, config: str | None = None, **settings: object) -> np.ndarray:
    manifest, began = manifest_of(videos, folder), clocks()
    build(manifest, folder / "out", config, **settings)
    return clocks() - began


def log_mel(videos: list[Path], folder: Path, size: str, rounds: int) -> None:
    timed_build(videos[:1], folder, decode_audio=True, features="log_mel")
    times = [
        [timed_build(videos, folder, decode_audio=True, features=features) for features in (None, "log_mel")]
        for _ in range(rounds)
    ]
    plain, more = np.min(times, axis=0)
    print(f"{len(videos)} clips of {size} with sound: {plain[0]:.2f} s, and with log_mel {more[0]:.2f} s")
    print("  log_mel adds {:.1%} ({:.1%} of CPU time)".format(*more / plain - 1))


def memory(footage: Footage, folder: Path, clips: int) -> None:
    """The model is a tiny one, which gets through an hour's frames in seconds. It takes them at their full size."""
    sizes = {"hidden_size": 384, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    transformers.ViTModel(transformers.ViTConfig(patch_size=56, **sizes)).save_pretrained(folder / "model")
    transformers.ViTImageProcessor().save_pretrained(folder / "model")
    hour = footage.folder / "hour-at-1-fps.mp4"
    if not hour.exists():
        ten_seconds = hour.with_name("ten-seconds-at-1-fps.mp4")
        ffmpeg = ["ffmpeg", "-v", "error", "-y"]
        subprocess.run([*ffmpeg, "-i", footage.small(1)[0], "-an", "-vf", "fps=1", ten_seconds], check=True)
        subprocess.run([*ffmpeg, "-stream_loop", "359", "-i", ten_seconds, "-c", "copy", hour], check=True)
    cases = {f"{count} clips": footage.small(count) for count in (clips, 10 * clips)} | {"one clip of an hour": [hour]}
    for name, videos in cases.items():
        paths = [f"--csv_path={manifest_of(videos, folder)}", f"--output_path={folder / 'out'}"]
        flags = ["--config=clip_features", f"--features=image_embedding:{folder / 'model'}"]
        peak = peak_megabytes([sys.executable, "-m", "clipshard.pipeline", "build", *paths, *flags])
        print(f"memory for {name}, a frame a second: {peak:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", nargs="+", type=Path, help="Videos, or a folder of them.")
    parser.add_argument("--folder", type=Path, default=Path(".cache/bench"), help="Where to make the videos.")
    parser.add_argument(
        "--clips", type=int, default=10, help="How many clips of 720p it builds. Other sizes follow from this."
    )
    parser.add_argument("--rounds", type=int, default=2, help="Of the log-mel builds, of which the fastest count.")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="The parts to run.")
    arguments = parser.parse_args()
    footage, folder = Footage(arguments.footage, arguments.folder.resolve()), arguments.folder.resolve() / "features"
    folder.mkdir(exist_ok=True)
    transformers.utils.logging.disable_progress_bar()
    if "log_mel" in arguments.only:
        log_mel(footage.small(4 * arguments.clips), folder, "340x256", arguments.rounds)
        log_mel(footage.large(arguments.clips), folder, "720p", arguments.rounds)
    if "memory" in arguments.only:
        memory(footage, folder, arguments.clips)


if __name__ == "__main__":
    main()

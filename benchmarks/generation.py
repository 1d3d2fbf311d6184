"""Races `prepare --config wan`, from raw footage to a trainer's folder, against PySceneDetect with ffmpeg."""

import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
import cv2
import generation_rival
import numpy as np
from contenders import COMMAND, CORES, timed
from footage import Footage
from race import OURS, Result, race

import clipshard
from clipshard.pipeline import build

VIDEOS_A_CORE, PRESETS = 8, ("superfast", "veryfast")
"""clipshard encodes with the first of x264's presets, and PySceneDetect's own command for cutting with the second."""
_SAMPLE_FRAMES = 33


def _frames(path: Path) -> np.ndarray:
    with av.open(path) as container:
        return np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def _quantisers(video: Path, folder: Path) -> dict[str, int]:
    """Return for each preset the coarsest quantiser that keeps our PSNR. Each tool is held against its own pictures."""
    (folder / "sample.csv").write_text(f"video_path,start,end\n{video},0,{_SAMPLE_FRAMES / 16}\n")
    (sample := folder / "sample.mp4").unlink(missing_ok=True)
    shape = {"fps": 16, "size_buckets": "480x832", "interpolation": "bicubic"}
    ours = []
    for name, settings in (
        ("lossy", {"frame_format": "mp4"}),
        ("exact", {"frame_format": "mp4", "video_quality": 100}),
    ):
        build(folder / "sample.csv", folder / name, overwrite=True, **shape, **settings)
        ours.append(clipshard.Dataset(folder / name, "sample")[0]["frames"])

    def theirs(preset: str, quantiser: int) -> np.ndarray:
        generation_rival.cut(
            str(video), 0, _SAMPLE_FRAMES, sample, "-preset", preset, "-tune", "psnr", "-qp", quantiser
        )
        return _frames(sample)

    wanted, exact = cv2.PSNR(*ours), theirs("ultrafast", 3)
    return {
        each: next(qp for qp in range(22, 3, -1) if cv2.PSNR(theirs(each, qp), exact) >= wanted) for each in PRESETS
    }


def _count(folder: Path) -> int:
    total = 0
    for path in folder.glob("*.mp4"):
        with av.open(path) as container:
            total += container.streams.video[0].frames
    return total


def results(footage: Footage, folder: Path, rounds: int) -> Iterator[Result]:
    raw, out, made = folder / "raw", folder / "out", {}
    shutil.rmtree(raw, ignore_errors=True)
    raw.mkdir()
    videos = [raw / f"{number}.mp4" for number in range(VIDEOS_A_CORE * CORES)]
    for video in videos:
        os.link(footage.part(), video)
        video.with_suffix(".txt").write_text("A caption.")
    quantisers = _quantisers(videos[0], folder)

    def turn(name: str, *commands: list[object]) -> float:
        shutil.rmtree(out, ignore_errors=True)
        (out / "train").mkdir(parents=True)
        seconds, made[name] = timed(*commands), _count(out / "train")
        return seconds

    turns = {OURS: partial(turn, OURS, [COMMAND, "prepare", raw, out, "--config=wan"])}
    for preset, quantiser in quantisers.items():
        words = sys.executable, generation_rival.__file__, out / "train", preset, quantiser
        name = f"PySceneDetect and ffmpeg, {preset}"
        turns[name] = partial(turn, name, *([*words, *videos[core::CORES]] for core in range(CORES)))
    result = race(f"{len(videos)} videos of 30 s at 720p, made into clips for Wan", turns, rounds)
    print(f"Quantisers: {quantisers}. Frames: {made}.", file=sys.stderr)
    if min(made.values()) < 0.9 * max(made.values()):
        raise RuntimeError("The contenders kept such different amounts of footage that their times can't be compared.")
    shutil.rmtree(out)
    yield result

"""Races builds, and the signing of clips, against other tools that do the same work."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from contenders import Bench, Task, whole
from footage import Footage
from race import OURS, Result, race

DENSE = list(range(0, 300, 3))
"""Ten frames a second, of 10 s at 30."""
LIBRARIES = ("opencv", "decord", "torchcodec")
EVERYONE = (*LIBRARIES, "ffmpeg")
NAMES = {"opencv": "OpenCV", "opencv_images": "OpenCV", "ffmpeg_seeking": "ffmpeg", "phash": "pHash"}


@dataclass(frozen=True)
class Row:
    work: str
    clips: int
    task: Callable[[Footage, int], Task]
    """Takes the number of clips."""
    rivals: tuple[str, ...]


def _ten_of(videos: list[Path], frames: int) -> Task:
    return Task(whole(videos), [j * (frames - 1) // 9 for j in range(10)], 455, ("--num_frames=10",))


def _overlapping(footage: Footage, count: int) -> Task:
    (video,) = footage.long(1)
    return Task([(video, 53 * n) for n in range(count)], DENSE[:30], 455)


def _images(height: int, footage: Footage, count: int) -> Task:
    return Task(whole(footage.images(count, height)), list(range(100)), 455, ("--image_rate=10",))


def _sounds(ending: str, rate: int, footage: Footage, count: int) -> Task:
    return Task(whole(footage.sounds(count, ending)), [], 0, sample_rate=rate, frame_format="none")


def _small(footage: Footage, count: int, **choices: object) -> Task:
    return Task(whole(footage.small(count)), DENSE, 340, **choices)


ROWS = {
    "720p": Row(
        "clips of 720p, with sound", 40, lambda f, n: Task(whole(f.large(n)), DENSE, 455, sample_rate=48000), EVERYONE
    ),
    "small": Row("clips of 340x256, with sound", 160, partial(_small, sample_rate=48000), EVERYONE),
    "sparse": Row("clips of 720p, 10 frames of each", 12, lambda f, n: _ten_of(f.large(n), 300), EVERYONE),
    "long": Row(
        "videos of 3 minutes, 10 frames of each",
        4,
        lambda f, n: _ten_of(f.long(n), 5400),
        (*LIBRARIES, "ffmpeg_seeking"),
    ),
    "overlapping": Row("overlapping 3 s clips of one video", 20, _overlapping, EVERYONE),
    "avi": Row("clips of 1080p H.264 in AVI", 16, lambda f, n: Task(whole(f.avi(n)), DENSE, 455), ("opencv",)),
    "jpeg720": Row("folders of 100 JPEGs of 720p", 96, partial(_images, 720), ("opencv_images",)),
    "jpeg256": Row("folders of 100 JPEGs of 256p", 300, partial(_images, 256), ("opencv_images",)),
    "wav": Row("WAV files", 800, partial(_sounds, "wav", 44100), ("soundfile",)),
    "resampled": Row("WAV files, resampled to 16 kHz", 800, partial(_sounds, "wav", 16000), ("soundfile",)),
    "mp3": Row("MP3 files, resampled to 16 kHz", 600, partial(_sounds, "mp3", 16000), ("soundfile",)),
    "flac": Row("FLAC files, resampled to 16 kHz", 600, partial(_sounds, "flac", 16000), ("soundfile",)),
    "png": Row("clips of 340x256, as PNG", 48, partial(_small, frame_format="png"), ("opencv",)),
    "flow": Row("clips of 340x256, with optical flow", 24, partial(_small, flow=True), ("opencv",)),
    "signatures": Row("stored clips, given signatures", 160, _small, ("phash",)),
}


def results(footage: Footage, folder: Path, rounds: int, only: Collection[str] = ()) -> Iterator[Result]:
    """Yield all rows of the table, or `only` those with these names."""
    bench, rows = Bench(folder), [row for name, row in ROWS.items() if name in only or not only]
    if any(name.startswith("ffmpeg") for row in rows for name in row.rivals):
        bench.match_quality(Task(whole(footage.large(1)), DENSE, 455))
    for row in rows:
        task = row.task(footage, row.clips)
        if row.rivals == ("phash",):
            bench.ours(task)
            turns = {OURS: bench.our_signatures, "phash": partial(bench.their_signatures, task)}
        else:
            turns = {OURS: partial(bench.ours, task)} | {name: partial(bench.rival, name, task) for name in row.rivals}
        yield race(f"{row.clips:,} {row.work}", {NAMES.get(name, name): turn for name, turn in turns.items()}, rounds)
        bench.clear()

"""Times whole epochs of a training loop's input, against what else people feed their models with.

Each contender runs in a process of its own, with a worker or a thread for each core. Two batches warm it up, and
then a whole epoch is timed.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from footage import DISTINCT, Footage
from race import OURS, Result, race

CLIPS, FEATURE_CLIPS, DISTINCT_CLIPS = 384, 12_800, 48


def _seconds_a_clip(module: str, contender: str, **given: object) -> float:
    words = [sys.executable, __file__, module, contender, json.dumps(given, default=str)]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{contender} failed:\n{done.stderr}")
    return float(done.stdout.split()[-1])


def _measure(module: str, contender: str, given: dict) -> None:
    """A contender returns an epoch, which can be read again and again, and each batch's expected shape and type."""
    shape, dtype, count = tuple(given.pop("shape")), given.pop("dtype"), given.pop("count")
    epoch, read = getattr(__import__(module), contender)(**given), 0
    list(map(type, islice(epoch, 2)))
    time.sleep(1.5)  # The workers finish the batches that they have begun.
    began = time.perf_counter()
    for batch in epoch:
        values = batch["frames" if "frames" in batch else "feature"] if isinstance(batch, dict) else batch[0]
        if sorted(values.shape[1:]) != sorted(shape) or dtype not in str(values.dtype):
            sys.exit(f"{contender} gave {values.dtype} of {values.shape}")
        read += len(values)
    if read != count:
        sys.exit(f"{contender} read {read} items of {count}")
    print((time.perf_counter() - began) / count)


def _built(videos: list[Path], output: Path, config: str | None = None, **settings: object) -> Path:
    from clipshard.pipeline import build

    rows = "".join(f"{number},{video},{number % 10}\n" for number, video in enumerate(videos))
    (manifest := output.with_suffix(".csv")).write_text("id,video_path,label\n" + rows)
    build(manifest, output, config, split="train", **settings)
    return output


def _fast_to_decode(videos: list[Path], folder: Path) -> list[Path]:
    """Make the MP4 files that suit torchcodec best: just the frames that we store, and close keyframes."""
    folder.mkdir(exist_ok=True)
    for number, video in enumerate(videos):
        if not (made := folder / f"{number}.mp4").exists():
            tuning = ["-an", "-vf", "fps=10", "-tune", "fastdecode", "-g", "16", "-crf", "18"]
            subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-i", video, *tuning, made], check=True)
    return [folder / f"{number}.mp4" for number in range(len(videos))]


def recipe(footage: Footage, folder: Path, rounds: int) -> Iterator[Result]:
    videos = footage.small(DISTINCT_CLIPS)
    outputs = {name: _built(videos, folder / (name or "jpeg"), name) for name in (None, "compact")}
    mp4s = _fast_to_decode(videos[:DISTINCT], folder / "fast") * (DISTINCT_CLIPS // DISTINCT)
    for dtype in ("float32", "uint8"):
        given = {
            "shape": (16, 224, 224, 3),
            "dtype": dtype,
            "count": CLIPS,
            "clips": CLIPS,
            "as_floats": dtype != "uint8",
        }
        time_of = partial(_seconds_a_clip, "torch_contenders", **given)
        turns = {
            OURS: partial(time_of, "our_recipe", output=outputs[None]),
            "torchcodec": partial(time_of, "torchcodec_recipe", videos=mp4s),
            "compact": partial(time_of, "our_recipe", output=outputs["compact"]),
        }
        seconds = dict(race("", turns, rounds).seconds)
        compact = seconds.pop("compact")
        yield Result(f"the training recipe through `loader`, {dtype}", seconds)
        yield Result(f"the same on `compact`, {dtype}", seconds | {OURS: compact})
    given = {"shape": (16, 224, 224, 3), "dtype": "float32", "count": CLIPS, "clips": CLIPS, "output": outputs[None]}
    time_of = partial(_seconds_a_clip, "tf_contenders", **given)
    turns = {
        OURS: partial(time_of, "our_recipe"),
        "a DMVR-style pipeline": partial(time_of, "dmvr_recipe", is_tuned=False),
    }
    turns["the same, tuned"] = partial(time_of, "dmvr_recipe", is_tuned=True)
    yield race("the training recipe in `tf_data`", turns, rounds)


def from_list(footage: Footage, folder: Path, rounds: int) -> Iterator[Result]:
    from torch_contenders import LIST_SAMPLINGS

    for name, videos, scaled in (("340x256", footage.small(240), None), ("720p", footage.large(64), (256, 455))):
        rows = "".join(f"{video},{number % 10}\n" for number, video in enumerate(videos))
        (manifest := folder / f"{name}.csv").write_text("video_path,label\n" + rows)
        for sampling, (count, _) in LIST_SAMPLINGS.items():
            given = {"shape": (count, 224, 224, 3), "dtype": "float32", "count": len(videos), "clips": len(videos)}
            time_of = partial(_seconds_a_clip, "torch_contenders", sampling=sampling, **given)
            turns = {OURS: partial(time_of, "our_list", manifest=manifest)}
            for rival in ("torchcodec", "decord"):
                turns[rival] = partial(time_of, "rival_list", videos=videos, rival=rival, scaled=None)
                turns |= {f"{rival} scaling": partial(turns[rival], scaled=scaled)} if scaled else {}
            yield race(f"`from_list`, {name}, {sampling}", turns, rounds)


def opening_a_list(footage: Footage, folder: Path, rounds: int) -> Iterator[Result]:
    import clipshard
    from clipshard.manifest import read_manifest
    from clipshard.settings.config import resolve

    (video,) = footage.small(1)
    rows = "".join(f"clips/{n}.mp4,{n % 90},{n % 90 + 10},class {n % 400}\n" for n in range(50_000))
    (manifest := folder / "train.csv").write_text(f"video_path,start,end,label\n{video},0,1,class 0\n{rows}")
    (folder / "clips").mkdir(exist_ok=True)
    shutil.copyfile(video, folder / "clips/0.mp4")

    def seconds(work: Callable[[], object]) -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    turns = {
        OURS: partial(seconds, lambda: clipshard.Dataset.from_list(manifest)),
        "a build's reading of the list": partial(seconds, lambda: read_manifest(resolve({"csv_path": manifest}))),
    }
    turns[OURS]()  # It imports what it needs.
    yield race("opening a list of 50,000 rows", turns, rounds)


def noise(item: dict, rows: int, width: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((rows, width), np.float32)


def _features(footage: Footage, folder: Path, shape: tuple[int, int]) -> Path:
    """Return a split of features alone, with a folder of the same arrays as NumPy files inside it."""
    import clipshard

    tiny = folder / f"{shape[0]}-frames.mp4"
    if not tiny.exists():
        small = ["-an", "-vf", f"fps={shape[0] / 10},scale=16:16", tiny]
        subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-i", footage.small(1)[0], *small], check=True)
    feature = {"kind": "python", "name": "feature", "function": partial(noise, rows=shape[0], width=shape[1])}
    settings = {"frame_format": "none", "short_side": 16, "fps": "native", "features": [feature | {"runs_by": "frame"}]}
    output = _built([tiny] * (FEATURE_CLIPS // 20), folder / f"features-{shape[0]}", **settings)
    shutil.rmtree(arrays := output.with_suffix(".arrays"), ignore_errors=True)
    arrays.mkdir()
    for number, item in enumerate(clipshard.Dataset(output, "train", keys=["feature"])):
        np.save(arrays / f"{number}.npy", item["feature"])
    return output


def features(footage: Footage, folder: Path, rounds: int) -> Iterator[Result]:
    for shape in ((10, 768), (100, 384)):
        given = {"shape": shape, "dtype": "float32", "count": FEATURE_CLIPS, "clips": FEATURE_CLIPS}
        time_of, name = partial(_seconds_a_clip, output=_features(footage, folder, shape), **given), list(shape)
        turns = {
            OURS: partial(time_of, "torch_contenders", "our_features"),
            "`np.load`": partial(time_of, "torch_contenders", "numpy_features"),
        }
        yield race(f"features of {name} alone, PyTorch", turns, rounds)
        turns = {
            OURS: partial(time_of, "tf_contenders", "our_features"),
            "TensorFlow's parsing": partial(time_of, "tf_contenders", "parsed_features", width=shape[1]),
        }
        yield race(f"features of {name} alone, TensorFlow", turns, rounds)


def frame_pairs(footage: Footage, folder: Path, rounds: int) -> Iterator[Result]:
    for name, videos, shape in (("340x256", footage.small(12), (256, 340)), ("720p", footage.large(2), (720, 1280))):
        for shuffle in (False, True):
            count = 49 * len(videos) // (3 if shuffle else 1)
            given = {"shape": (3, 3, *shape), "dtype": "float32", "count": count, "samples": count}
            time_of = partial(_seconds_a_clip, "torch_contenders", videos=videos, shuffle=shuffle, **given)
            turns = {OURS: partial(time_of, "our_pairs")}
            turns |= {
                rival: partial(time_of, "rival_pairs", rival=rival) for rival in ("torchcodec", "decord", "OpenCV")
            }
            yield race(f"`FramePairDataset`, {name}, {'shuffled' if shuffle else 'in order'}", turns, rounds)


PARTS = {
    "recipe": recipe,
    "from_list": from_list,
    "opening": opening_a_list,
    "features": features,
    "frame_pairs": frame_pairs,
}

if __name__ == "__main__":
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
    _measure(sys.argv[1], sys.argv[2], json.loads(sys.argv[3]))

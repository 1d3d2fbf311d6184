"""Times the shard readers against readers written by hand, and against decord.

The windows are shuffled batches of 16 random frames, a random crop of 224, the matching sound and the label, with
every checksum checked. The segments are 8 frames across each clip, which decord reads from the 720p sources. Each
contender has a process of its own, and they take turns. Imports and the first batch are not timed.
"""

import argparse
import json
import random
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FRAMES, CROP, BATCH, CLIPS, ROUNDS = 16, 224, 8, 200, 2
SEGMENTS, SOURCE_RATE, DECORD_CLIPS = 8, 30, 6
SOUND = "WAVEFORM/feature/floats"


def _facts(output: str, split: str) -> tuple[list[str], int]:
    """Return the shards, and the sound samples a frame."""
    description = json.loads(Path(output, "_meta", f"{split}.json").read_text())
    settings = description["settings"]
    step = settings["sample_rate"] // 10 if settings["decode_audio"] else 0
    return [str(Path(output, shard["name"])) for shard in description["shards"]], step


def our_tf(output: str, split: str, clips: int) -> Iterable[Any]:
    from clipshard.readers import tf_data

    items = tf_data.load(output, split, num_frames=FRAMES, crop=CROP, augment=True, shuffle=True)
    return items.repeat().take(clips).batch(BATCH).prefetch(2)


def plain_tf(output: str, split: str, clips: int) -> Iterable[Any]:
    import tensorflow as tf

    files, step = _facts(output, split)
    lists = {"image/encoded": tf.io.FixedLenSequenceFeature((), tf.string)}
    if step:
        lists[SOUND] = tf.io.RaggedFeature(tf.float32)

    def parse(record: Any) -> dict[str, Any]:
        context, found = tf.io.parse_single_sequence_example(
            record, {"clip/label/index": tf.io.FixedLenFeature((), tf.int64)}, lists
        )
        count = tf.shape(found["image/encoded"])[0]
        first = tf.random.uniform((), 0, tf.maximum(count - FRAMES, 0) + 1, tf.int32)
        chosen = tf.gather(found["image/encoded"], tf.minimum(first + tf.range(FRAMES), count - 1))
        frames = tf.map_fn(lambda jpeg: tf.io.decode_jpeg(jpeg, 3), chosen, fn_output_signature=tf.uint8)
        item = {"frames": tf.image.random_crop(frames, (FRAMES, CROP, CROP, 3)), "label": context["clip/label/index"]}
        if step:
            sound = found[SOUND].values[first * step : (first + FRAMES) * step]
            item["audio"] = tf.pad(sound, [[0, FRAMES * step - tf.size(sound)]])
        return item

    records = tf.data.TFRecordDataset(files).shuffle(128).repeat().take(clips)
    return records.map(parse, tf.data.AUTOTUNE).batch(BATCH).prefetch(2)


def _loader(dataset: Any, clips: int) -> Iterable[Any]:
    from torch.utils.data import DataLoader, RandomSampler

    return DataLoader(dataset, BATCH, sampler=RandomSampler(dataset, num_samples=clips))


def our_torch(output: str, split: str, clips: int) -> Iterable[Any]:
    from clipshard.readers.pytorch import ClipDataset

    return _loader(ClipDataset(output, split, num_frames=FRAMES, crop=CROP, augment=True), clips)


class PlainClips:
    """It borrows only the message class and the checksum's mask, which anyone would copy from TensorFlow."""

    def __init__(self, output: str, split: str) -> None:
        files, self.step = _facts(output, split)
        self.places = []
        for path in files:
            with open(path, "rb") as file:
                while header := file.read(12):
                    self.places.append((path, file.tell(), struct.unpack("<QI", header)[0]))
                    file.seek(self.places[-1][2] + 4, 1)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: int) -> dict[str, Any]:
        import cv2
        import numpy as np

        from clipshard.records.protos import parse_example
        from clipshard.records.tfrecord import checksum

        path, offset, length = self.places[index]
        with open(path, "rb") as file:
            file.seek(offset)
            record = file.read(length)
            if checksum(record) != int.from_bytes(file.read(4), "little"):
                raise ValueError(f"{path} is damaged")
        context, lists = parse_example(record, path)
        steps = lists["image/encoded"]
        first = random.randint(0, max(0, len(steps) - FRAMES))
        jpegs = [steps[min(first + k, len(steps) - 1)].bytes_list.value[0] for k in range(FRAMES)]
        images = [cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB) for jpeg in jpegs]
        top, left = (random.randint(0, side - CROP) for side in images[0].shape[:2])
        frames = np.stack([image[top : top + CROP, left : left + CROP] for image in images])
        item = {"frames": frames, "label": context["clip/label/index"].int64_list.value[0]}
        if self.step:
            sound = lists[SOUND][0].float_list.value[first * self.step : (first + FRAMES) * self.step]
            item["audio"] = np.pad(np.array(sound, np.float32), (0, FRAMES * self.step - len(sound)))
        return item


def plain_torch(output: str, split: str, clips: int) -> Iterable[Any]:
    return _loader(PlainClips(output, split), clips)


def our_segments(output: str, split: str, clips: int) -> Iterable[Any]:
    from clipshard.readers.pytorch import ClipDataset

    return _loader(
        ClipDataset(output, split, keys=["frames"], num_frames=SEGMENTS, sampling="segments", crop=CROP), clips
    )


def decord_segments(output: str, split: str, clips: int) -> Iterable[Any]:
    from decord import VideoReader

    import clipshard

    items = list(
        clipshard.Dataset(output, split, keys=["video_path", "timestamps"], num_frames=SEGMENTS, sampling="segments")
    )
    for number in range(clips):
        item = items[number % len(items)]
        reader = VideoReader(item["video_path"], width=455, height=256, num_threads=1)
        frames = reader.get_batch([round(time_us * SOURCE_RATE / 1e6) for time_us in item["timestamps"]]).asnumpy()
        yield {"frames": frames[None, :, 16 : 16 + CROP, 115 : 115 + CROP].copy()}


RIVALS = {"tf_data.load": (our_tf, plain_tf), "ClipDataset": (our_torch, plain_torch)}


def _measure(reader: str, output: str, split: str, clips: int) -> None:
    """Print the wall and CPU seconds that a clip takes in this process."""
    batches = iter(globals()[reader](output, split, clips + (first := 1 if reader == "decord_segments" else BATCH)))
    read = next(batches)["frames"].shape[0] - first
    wall, cpu = time.perf_counter(), time.process_time()
    read += sum(batch["frames"].shape[0] for batch in batches)
    if read != clips:
        sys.exit(f"{reader} read {read} clips of {clips}")
    print((time.perf_counter() - wall) / clips, (time.process_time() - cpu) / clips)


@dataclass(frozen=True)
class Contender:
    reader: Any
    clips: int

    def seconds(self, output: str, split: str) -> list[float]:
        words = [sys.executable, "-P", __file__, "--measure", self.reader.__name__, output, split]
        done = subprocess.run([*words, str(self.clips)], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{self.reader.__name__} failed:\n{done.stderr}")
        return [float(word) for word in done.stdout.split()]


def race(contenders: list[Contender], output: str, split: str, rounds: int) -> list[list[float]]:
    """Return each one's median wall and CPU seconds a clip. Every second round runs backwards."""
    times: dict[Contender, list[list[float]]] = {contender: [] for contender in contenders}
    for turn in range(rounds):
        for contender in contenders[:: -1 if turn % 2 else 1]:
            times[contender].append(contender.seconds(output, split))
    return [[statistics.median(clock) for clock in zip(*runs, strict=True)] for runs in times.values()]


def compare(output_path: str, split: str, clips: int = CLIPS, rounds: int = ROUNDS) -> list[tuple[str, float, float]]:
    """Return each reader's name, our wall seconds for that many clips, and those of the reader written by hand."""
    rows = []
    for name, pair in RIVALS.items():
        ours, plain = race([Contender(reader, clips) for reader in pair], output_path, split, rounds)
        rows.append((name, ours[0] * clips, plain[0] * clips))
    return rows


def _built(videos: list[Path], output: Path, split: str) -> str:
    from clipshard.pipeline import build

    manifest = output.with_name(f"readers-{split}.csv")
    manifest.write_text("video_path,label\n" + "".join(f"{video},a\n" for video in videos))
    build(manifest, output, split=split, decode_audio=True)
    return str(output)


def _tell(title: str, names: list[str], times: list[list[float]]) -> None:
    print(title)
    for number, (name, (wall, cpu)) in enumerate(zip(names, times, strict=True)):
        ratios = f"  we are {wall / times[0][0]:.2f} times as fast, {cpu / times[0][1]:.2f} by CPU" if number else ""
        print(f"  {name:<14}{wall * 1000:7.1f} ms a clip,{cpu * 1000:7.1f} ms of CPU{ratios}", flush=True)


def main() -> None:
    from footage import DISTINCT, Footage

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", nargs="+", type=Path, help="Videos, or a folder of them.")
    parser.add_argument("--by-hand", action="store_true", help="Also time the readers that are written by hand.")
    parser.add_argument("--clips", type=int, default=CLIPS, help="How many each reader reads in a turn.")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="Turns for each contender. The median counts.")
    parser.add_argument("--folder", type=Path, default=Path(".cache/bench"), help="Where to make the videos.")
    arguments = parser.parse_args()
    folder, clips = arguments.folder.resolve(), arguments.clips
    footage = Footage(arguments.footage, folder)
    output = _built(footage.small(8 * DISTINCT), folder / "readers", "small")
    for name, (ours, plain) in RIVALS.items():
        contenders = {name: Contender(ours, clips)}
        if arguments.by_hand:
            contenders["by hand"] = Contender(plain, clips)
        times = race(list(contenders.values()), output, "small", arguments.rounds)
        _tell(f"Windows of {FRAMES} frames from clips of 340x256 with sound", list(contenders), times)
    _built(footage.large(DISTINCT), folder / "readers", "large")
    pair = [Contender(our_segments, clips), Contender(decord_segments, DECORD_CLIPS)]
    _tell(
        f"{SEGMENTS} frames across a 720p clip",
        ["ClipDataset", "decord"],
        race(pair, output, "large", arguments.rounds),
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        _measure(*sys.argv[2:5], int(sys.argv[5]))
    else:
        main()

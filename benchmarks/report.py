"""Times `clipshard report` and `inspect` on a synthetic index of a million records, and measures the page.

Every entry points at one real record, which has 100 frames of noise and 10 s of sound: the worst case
for the page's size. Each has the quality scores, at random. The numbers are for a warm disk cache.
"""

import argparse
import dataclasses
import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av
import numpy as np
import pyarrow as pa

from clipshard import storage
from clipshard.dataset import failures
from clipshard.dataset.description import File, file_checksum
from clipshard.dataset.failures import Failure
from clipshard.dataset.index import to_parquet
from clipshard.dataset.paths import SplitPaths
from clipshard.dataset.split import Split
from clipshard.errors import Reason

COMMAND = [sys.executable, "-m", "clipshard.pipeline"]
RANDOM = np.random.default_rng(0)


def seed_split(folder: Path) -> Split:
    """Build one real record of noise."""
    with av.open(str(folder / "noise.mkv"), "w") as container:
        video, audio = container.add_stream("ffv1", rate=10), container.add_stream("flac", rate=48000, layout="mono")
        video.width, video.height, video.pix_fmt = 160, 160, "bgr0"
        sound = av.AudioFrame.from_ndarray(RANDOM.uniform(-1, 1, (1, 480_000)).astype(np.float32), "flt", "mono")
        sound.sample_rate, sound.pts = 48000, 0
        for _ in range(100):
            noise = RANDOM.integers(0, 256, (160, 160, 3), np.uint8)
            container.mux(video.encode(av.VideoFrame.from_ndarray(noise, "rgb24")))
        container.mux([*video.encode(None), *audio.encode(sound), *audio.encode(None)])
    (folder / "seed.csv").write_text("video_path,caption\nnoise.mkv,Nothing but noise.\n")
    flags = ["--csv_path=seed.csv", "--output_path=seed", "--decode_audio", "--short_side=native"]
    flags.append("--features=quality")
    subprocess.run([*COMMAND, "build", *flags], cwd=folder, check=True, capture_output=True)
    return Split.open(folder / "seed", "seed")


def write_split(seed: Split, paths: SplitPaths, first: int, count: int, classes: int) -> None:
    """Write a split with long-tailed labels, clips of many lengths and sizes, and a tenth as many failures."""
    with seed.index() as index:
        entry = index.shard_table(0)
    scores = [field.name for field in seed.description.fields]
    parts, shards, num_shards = [], [], math.isqrt(count)
    for number, rows in enumerate(np.array_split(np.arange(first, first + count), num_shards)):
        size = len(rows)
        heights = RANDOM.choice([240, 360, 480, 720, 1080, 2160], size)
        columns = entry.take(np.zeros(size, int)).to_pydict() | {
            "id": [RANDOM.bytes(10).hex() for _ in rows],
            "shard": [number] * size,
            "row": rows,
            "label": [[label] for label in (classes * RANDOM.random(size) ** 3).astype(int)],
            "source": [f"videos/{row % 997:03d}/video-{row:09d}.mp4" for row in rows],
            "source_version": [f"{RANDOM.integers(10**7)}:{RANDOM.integers(10**18)}" for _ in rows],
            "end_us": RANDOM.integers(10**6, 30 * 10**6, size),
            "source_height": heights,
            "source_width": heights * RANDOM.choice([9, 12, 16], size) // 9,
        }
        columns |= {name: RANDOM.random(size) for name in scores}
        name = paths.part_name(paths.index, number, num_shards)
        storage.write(paths.file(name), data := to_parquet(pa.Table.from_pydict(columns, entry.schema)))
        parts.append(File(name, len(data), file_checksum(paths.file(name)), size))
        shards.append(File(paths.shard_name(number, num_shards), size * entry["length"][0].as_py(), "", size))
        os.link(seed.shard_path(0), paths.file(shards[-1].name))
    reasons = [Reason.MISSING] * (count // 10) + [Reason.DAMAGED]  # The last makes the report read the whole file.
    failed = [
        Failure(row=k, id=f"f{k}", video_path=f"videos/gone-{k}.mp4", reason=reason, detail="it is gone.")
        for k, reason in enumerate(reasons)
    ]
    Path(paths.failures).write_bytes(data := failures.HEADER + failures.failure_lines(failed))
    lists = [File(paths.relative(paths.failures), len(data), file_checksum(paths.failures), len(failed))]
    description = dataclasses.replace(
        seed.description, split=paths.split, num_examples=count, num_failed=len(failed), num_classes=classes,
        labels={f"class {k}": k for k in range(classes)}, shards=shards, index=parts, lists=lists,
        failures={"missing": count // 10, "damaged": 1},
    )  # fmt: skip
    Path(paths.description).write_bytes(description.to_json())


def measure(*words: str) -> None:
    began = time.monotonic()
    process = subprocess.Popen([*COMMAND, *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"clipshard {words[0]} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{words[0]}: {time.monotonic() - began:.1f} s, {cpu:.1f} s of CPU, {peak:.0f} MB of memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="In train. A second split has a twentieth.")
    parser.add_argument("--classes", type=int, default=5000)
    parser.add_argument("--keep", metavar="FILE.html", help="Save the page here.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        seed, out = seed_split(Path(name)), Path(name, "out")
        (out / "_meta").mkdir(parents=True)
        count = arguments.records
        with ProcessPoolExecutor(1) as executor:  # A child's peak memory starts at its parent's, so this stays small.
            for split, first, size in (("train", 0, count), ("val", count - count // 100, count // 20)):
                executor.submit(write_split, seed, SplitPaths(str(out), split), first, size, arguments.classes).result()
        measure("inspect", str(out))
        measure("report", str(out))
        page = (out / "_meta/report.html").read_bytes()
        print(f"page: {len(page) / 1e6:.1f} MB")
        if arguments.keep:
            Path(arguments.keep).write_bytes(page)


if __name__ == "__main__":
    main()

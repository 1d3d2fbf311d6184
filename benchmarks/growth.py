"""Measures what adding rows to a split rewrites, on a disk and on emulated buckets, and how even its shards stay."""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import stand_in

from clipshard import storage

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
RECORD_BYTES = 4000


def described(output: object) -> dict:
    return json.loads(storage.read(f"{output}/_meta/train.json"))


def append(rows: list[int], place: int, manifest: Path, output: object, *flags: str) -> str:
    """Put 1% more rows at that place of the list, build, and say what was rewritten."""
    before = described(output)
    rows[place:place] = range(len(rows), len(rows) + len(rows) // 400 * 4)
    cost = stand_in.build(stand_in.write_manifest(manifest, rows), output, *flags, size=RECORD_BYTES)
    after = described(output)
    total = sum(each["size"] for each in after["shards"] + after["index"])
    shards, index = ([each for each in after[kind] if each not in before[kind]] for kind in ("shards", "index"))
    return (
        f"{cost}; {len(shards)} of {len(after['shards'])} shards rewritten, which are "
        f"{sum(each['size'] for each in shards) / total:.1%} of {total / 1e6:.0f} MB, "
        f"and {sum(each['size'] for each in index) / total:.1%} more for the index"
    )


def first_build(count: int, manifest: Path, output: object, *flags: str) -> list[int]:
    stand_in.build(stand_in.write_manifest(manifest, rows := list(range(count))), output, *flags, size=RECORD_BYTES)
    return rows


def on_a_disk(manifest: Path, count: int, nights: int) -> None:
    shutil.rmtree(output := manifest.with_name("out"), ignore_errors=True)
    rows, rng, most = first_build(count, manifest, output), random.Random(0), 0.0
    for night in range(nights):
        cost = append(rows, [0, len(rows) // 2, rng.randrange(len(rows))][min(night, 2)], manifest, output)
        sizes = [each["size"] for each in described(output)["shards"]]
        most = max(most, max(sizes) * len(sizes) / sum(sizes))
        print(
            f"Night {night + 1}, {len(rows):,} rows: {cost}.\n  No shard was over {most:.2f} times the mean.",
            flush=True,
        )


def appends(service: Any, flags: list[str], manifest: Path, count: int) -> None:
    """The videos and the stand-in's clip are local, so all that is counted is the split's own."""
    rows = first_build(count, manifest, output := f"{service.new_bucket()}/out", *flags)
    for where, place in (("top", 0), ("middle", count // 2)):
        service.reset()
        print(f"  At the {where}: {append(rows, place, manifest, output, *flags)}.")
        up = sum(int(each.headers.get("Content-Length", 0)) for each in service.seen) / 1e6
        down = sum(each.sent for each in service.seen) / 1e6
        print(f"    {said(Counter(each.method for each in service.seen))}, {up:.1f} MB up, {down:.1f} MB down")


def requests_of_a_clip(service: Any, flags: list[str], folder: Path) -> None:
    """Really build 100 videos from the bucket, and 200 elsewhere, and say what each further one cost."""
    source = ["-f", "lavfi", "-i", "testsrc2=size=340x256:rate=30:duration=10"]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *source, video := folder / "video.mp4"], check=True)
    costs: dict[str, list[Counter]] = {"A first build": [], "A rerun": []}
    for count in (100, 200):
        root, names = service.new_bucket(), [f"{number}.mp4" for number in range(count)]
        for name in names:
            storage.write(f"{root}/videos/{name}", video.read_bytes())
        storage.write(f"{root}/videos/train.csv", "\n".join(["video_path", *names]).encode())
        paths = [f"--csv_path={root}/videos/train.csv", f"--output_path={root}/out", "--num_shards=2"]
        for found in costs.values():
            service.reset()
            stand_in.cost_of([*stand_in.COMMAND, "build", "--config=compact", *paths, *flags])
            found.append(Counter(each.method for each in service.seen))
    for what, (few, many) in costs.items():
        print(f"  {what}, for 100 more videos of {video.stat().st_size / 1e6:.1f} MB: {said(many - few)}")


def said(methods: Counter) -> str:
    return f"{methods.total()} requests ({', '.join(f'{n} {method}' for method, n in methods.most_common())})"


def on_a_bucket(kind: str, manifest: Path, count: int) -> None:
    from cluster.rig import closed_environment

    from support.buckets import emulator

    with emulator(kind) as service, closed_environment(manifest.parent) as closed:
        os.environ.update(closed | service.environment)
        storage.configure(service.options)
        flags = [f"--{name}={value}" for name, value in service.options.items()]
        print(f"On {kind}://")
        appends(service, flags, manifest, count)
        requests_of_a_clip(service, flags, manifest.parent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".cache/bench/growth"), help="Where to make the files.")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--nights", type=int, default=100, help="How many times to add 1%%.")
    parser.add_argument("--buckets", nargs="*", default=["gs", "s3"])
    arguments, manifest = (parsed := parser.parse_args()), parsed.folder.resolve() / "train.csv"
    import conftest  # noqa: F401 - It keeps the clients on this machine.

    manifest.parent.mkdir(parents=True, exist_ok=True)
    if arguments.nights:
        on_a_disk(manifest, arguments.rows, arguments.nights)
    for kind in arguments.buckets:
        on_a_bucket(kind, manifest, arguments.rows)


if __name__ == "__main__":
    main()

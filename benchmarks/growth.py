"""Measures what adding rows to a split rewrites, on a disk and on emulated buckets, and how even its shards stay."""

import argparse
import json
import os
import random
import shutil
import sys
from collections import Counter
from pathlib import Path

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
        said = append(rows, [0, len(rows) // 2, rng.randrange(len(rows))][min(night, 2)], manifest, output)
        sizes = [each["size"] for each in described(output)["shards"]]
        most = max(most, max(sizes) * len(sizes) / sum(sizes))
        print(
            f"Night {night + 1}, {len(rows):,} rows: {said}.\n  No shard was over {most:.2f} times the mean.",
            flush=True,
        )


def on_a_bucket(kind: str, manifest: Path, count: int) -> None:
    """The videos and the stand-in's clip are local, so all that is counted is the split's own."""
    from cluster.rig import closed_environment

    from support.buckets import emulator

    with emulator(kind) as service, closed_environment(manifest.parent) as closed:
        os.environ.update(closed | service.environment)
        storage.configure(service.options)
        output, flags = f"{service.new_bucket()}/out", [f"--{name}={value}" for name, value in service.options.items()]
        rows = first_build(count, manifest, output, *flags)
        for where, place in (("top", 0), ("middle", count // 2)):
            service.reset()
            said = append(rows, place, manifest, output, *flags)
            methods = ", ".join(f"{n} {method}" for method, n in Counter(e.method for e in service.seen).most_common())
            up = sum(int(each.headers.get("Content-Length", 0)) for each in service.seen) / 1e6
            down = sum(each.sent for each in service.seen) / 1e6
            print(f"{kind}://, at the {where}: {said}.")
            print(f"  {len(service.seen)} requests ({methods}), {up:.1f} MB up, {down:.1f} MB down", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".cache/bench/growth"), help="Where to make the files.")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--nights", type=int, default=100, help="How many times to add 1%%.")
    parser.add_argument("--buckets", nargs="*", default=["gs", "s3"])
    arguments, manifest = (parsed := parser.parse_args()), parsed.folder.resolve() / "train.csv"
    import conftest  # noqa: F401 - It keeps the clients on this machine.

    if arguments.nights:
        on_a_disk(manifest, arguments.rows, arguments.nights)
    for kind in arguments.buckets:
        on_a_bucket(kind, manifest, arguments.rows)


if __name__ == "__main__":
    main()

"""Measures how the time and memory of all but decoding grow with a manifest's rows."""

import argparse
import pickle
import resource
import shutil
import subprocess
import sys
import wave
from pathlib import Path

import stand_in

SIZES = ((100, 4, -1), (100_000, 4, -1), (100_000, 4, 99_999), (1_000_000, 4, -1), (1_000_000, 1, -1))
"""Rows, rows a video, and `num_shards`."""


def measure(folder: Path, count: int, each: int, shards: int) -> None:
    manifest, out = stand_in.write_manifest(folder / "train.csv", range(count), each), folder / "out"
    shutil.rmtree(out, ignore_errors=True)
    print(f"{count:,} rows, {each} a video" + (f", in {shards:,} shards" if shards > 0 else ""))
    print(f"  first build  {stand_in.build(manifest, out, f'--num_shards={shards}')}", flush=True)
    rerun = stand_in.cost_of([*stand_in.COMMAND, "build", f"--csv_path={manifest}", f"--output_path={out}"])
    print(f"  rerun        {rerun}", flush=True)
    subprocess.run([sys.executable, __file__, "--read", out], check=True)


def read(out: Path) -> None:
    """Say what a reader holds when it has opened the split, and when it has been to every part of the index."""
    import psutil

    from clipshard.dataset.split import Split
    from clipshard.readers.shards.catalogue import Catalogue

    catalogue = Catalogue(split := Split.open(out, "train"))
    catalogue.entry(0)
    opened = psutil.Process().memory_info().rss
    for start in catalogue.starts[:-1]:
        catalogue.entry(start)
    ended, held = psutil.Process().memory_info().rss, len(pickle.dumps(catalogue._parts)) / len(catalogue)
    stored = sum(part.size for part in split.description.index) / len(catalogue)
    print(f"  index        {stored:.0f} bytes a record, of which a reader keeps {held:.0f}")
    print(f"  reader       {opened / 1e6:.0f} MB at first, {ended / 1e6:.0f} MB in the end")


def own_time(folder: Path, count: int) -> float:
    """Really build so many sound files, and return the CPU time of the main process alone."""
    folder.mkdir(exist_ok=True)
    for number in range(count):
        with wave.open(str(folder / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            file.writeframes(bytes(3200))
    (folder / "train.csv").write_text("video_path,label\n" + "".join(f"{n}.wav,{n % 700}x\n" for n in range(count)))
    shutil.rmtree(folder / "out", ignore_errors=True)
    return float(subprocess.check_output([sys.executable, __file__, "--sounds", folder]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sounds", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, default=Path(".cache/bench/planning"), help="Where to make the files.")
    parser.add_argument("--most_rows", type=int, default=10**6, help="Leave out the larger manifests.")
    arguments = parser.parse_args()
    if arguments.read:
        read(arguments.read)
        return
    if folder := arguments.sounds:
        from clipshard.pipeline import build

        build(folder / "train.csv", folder / "out", frame_format="none", decode_audio=True, sample_rate=16000)
        print(sum(resource.getrusage(resource.RUSAGE_SELF)[:2]))
        return
    folder = arguments.folder.resolve()
    for size in (size for size in SIZES if size[0] <= arguments.most_rows):
        measure(folder, *size)
    few, many = (own_time(folder / "sounds", count) for count in (1000, 21_000))
    print(f"The main process works {(many - few) / 20:.2f} ms for each clip that is really decoded.")


if __name__ == "__main__":
    main()

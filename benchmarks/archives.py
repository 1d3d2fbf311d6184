"""Times the planning of manifests whose videos all lie in one archive, at two sizes."""

import argparse
import io
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path

from clipshard.manifest.locate import find
from clipshard.settings.config import resolve

CONTENT = bytes(2000)


def pack(path: Path, names: list[str]) -> None:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as zipped:
            for name in names:
                zipped.writestr(name, CONTENT)
        return
    with tarfile.open(path, "w") as tar:
        for name in names:
            entry = tarfile.TarInfo(name)
            entry.size = len(CONTENT)
            tar.addfile(entry, io.BytesIO(CONTENT))


def seconds_to_find(archive: Path, count: int) -> float:
    """Return the CPU time in which a build learns where each member is and its version, the indexing included."""
    names, settings = [f"videos/{number}.mp4" for number in range(count)], resolve()
    pack(archive, names)
    began = time.process_time()
    for name in names:
        find(f"{archive}/{name}", settings)
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=2000, help="The smaller size. The other is ten times it.")
    few = parser.parse_args().members
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("tar", "zip"):
            short, long = (seconds_to_find(Path(folder, f"{count}.{kind}"), count) for count in (few, 10 * few))
            print(f"{kind}: {few:,} members in {short:.2f} s, {10 * few:,} in {long:.2f} s ({long / short:.1f} times)")


if __name__ == "__main__":
    main()

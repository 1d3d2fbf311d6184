"""Reads the conformance cases straight from their list, whole and in windows, and checks every frame and the sound.

    python tests/conformance/lists.py FOLDER

FOLDER has the programs that check builds, with their cases and their right answers.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import clipshard
from clipshard.pipeline import build

sys.path.insert(0, sys.argv[1])
import check
import odd
import stamps

READINGS = [{}, {"num_frames": 4, "stride": 2, "augment": True}, {"num_frames": 3, "sampling": "segments"}]


def faults(case, listed, built):
    """Take a function for each of READINGS that gives the case's item, from the list and from a lossless build."""
    for read, read_built in zip(listed, built, strict=True):
        try:
            item = read(case)
        except clipshard.VideoError as error:
            yield from [] if case.fails else [str(error)]
            return
        if case.fails:
            yield "gives an item, and should fail"
            return
        steps = [round((time / 1e6 - case.start) * check.FPS) for time in item["timestamps"]]
        wanted, found = [check.on_screen(case, step) for step in steps], list(map(stamps.frame_number, item["frames"]))
        if np.abs(np.subtract(found, wanted)).max() > case.frame_slack:
            yield f"shows the frames {found}, not {wanted}"
        yield from (
            f"has other {key} than a build" for key, value in read_built(case).items() if np.any(item[key] != value)
        )


def real_videos(folder):
    """Yield a line for each clip of the real videos beside FOLDER that differs from a lossless build's."""
    videos = sorted(Path(sys.argv[1]).resolve().with_name("data").glob("videos/*"))
    rows = "".join(f"{video},{times}\n" for video in videos for times in ("0,0.9", "0.4,5"))
    (manifest := folder / "real.csv").write_text("video_path,start,end\n" + rows)
    config = {"decode_audio": True, "sample_rate": 8000, "short_side": 32, "max_failure_rate": 1}
    build(manifest, folder / "out", config, frame_format="png")
    arguments = {"keys": ["id", "video_path", "frames", "timestamps", "audio"], "num_frames": 4, "sampling": "segments"}
    listed = {item["id"]: item for item in clipshard.Dataset.from_list(manifest, config, "replace", **arguments)}
    for item in clipshard.Dataset(folder / "out", "real", **arguments):
        if odd_keys := [key for key in item if not np.array_equal(listed.get(item["id"], {}).get(key), item[key])]:
            yield f"{item['video_path']} has other {', '.join(odd_keys)} than a build"


def main(folder):
    cases = [*check.CASES, *odd.ODD]
    check.VIDEOS.mkdir(exist_ok=True)
    for case in (case for case in cases if not (check.VIDEOS / case.file).exists()):
        case.make(check.VIDEOS / case.file)
    rows = "".join(f"{case.file},{case.file},{case.start},{case.asked_end or case.end}\n" for case in cases)
    (manifest := folder / "cases.csv").write_text("id,video_path,start,end\n" + rows)
    config = {"video_root_path": check.VIDEOS, "decode_audio": True, "short_side": 128}
    build(manifest, folder / "out", config, frame_format="png", max_failure_rate=1)

    def reading(dataset, ids):
        return lambda case: dataset.sample(ids.index(case.file), np.random.default_rng(cases.index(case)))

    ids = list(clipshard.index(folder / "out")["id"])
    built = [reading(clipshard.Dataset(folder / "out", "cases", **each), ids) for each in READINGS]
    listed = [
        reading(clipshard.Dataset.from_list(manifest, config, **each), [c.file for c in cases]) for each in READINGS
    ]
    short = [f"{case.file}: {'; '.join(found)}" for case in cases if (found := list(faults(case, listed, built)))]
    print(*short, f"{len(cases) - len(short)} of {len(cases)} cases right", sep="\n")
    print(*(unlike := list(real_videos(folder))), f"{len(unlike)} clips of the real videos differ", sep="\n")
    return bool(short or unlike)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))

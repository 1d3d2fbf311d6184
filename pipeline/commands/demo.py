"""Make a few videos in ./clipshard-demo/, build and curate them, and write their reports."""

import argparse
import csv
import io
from collections.abc import Callable, Sequence
from functools import partial

from clipshard import storage
from clipshard.errors import UsageError
from clipshard.pipeline.commands.build import build_and_tell
from clipshard.pipeline.commands.duplicates import search_and_tell
from clipshard.pipeline.commands.report import report_and_tell
from clipshard.settings.config import resolve

_FOLDER = "clipshard-demo"
_MANIFEST, _OUT = f"{_FOLDER}/train.csv", f"{_FOLDER}/out"
_RAW_MANIFEST, _CURATED = f"{_FOLDER}/raw.csv", f"{_FOLDER}/curated"
_KEEP = "black < 0.5"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> int:
    if storage.names(_FOLDER) and not storage.exists(_MANIFEST):
        raise UsageError(f"{_FOLDER}/ is there already, and is not a demo's. Move it, or run this elsewhere.")
    status = max(_show_build(), _show_curation())
    print(
        "\nOpen the reports in a browser. Then try:\n"
        f"  clipshard inspect {_OUT}\n"
        f"  python -c \"import clipshard; print(clipshard.Dataset('{_OUT}', 'train')[0]['frames'].shape)\"\n"
        f"  python -c \"import clipshard; print(clipshard.index('{_CURATED}'))\"\n"
        "  clipshard build --csv_path YOURS.csv --output_path out --decode_audio"
    )
    return status


def _show_build() -> int:
    from clipshard.pipeline.demo_videos import SCENES, film

    rows = [("video_path", "start", "end", "label", "caption")]
    for scene in SCENES:
        rows += [(scene.file, start, end, scene.motion, scene.caption) for start, end in (("0", "2"), ("2", "4"))]
    rows.append(("videos/never-downloaded.mp4", "0", "2", SCENES[0].motion, "Here to show a failure."))
    _make(_MANIFEST, partial(_to_csv, rows))
    for scene in SCENES:
        _make(f"{_FOLDER}/{scene.file}", partial(film, scene))
    print(f"{_MANIFEST} lists {len(SCENES)} videos, and has one row that is meant to fail. Running:\n")
    print(f"  clipshard build --csv_path {_MANIFEST} --output_path {_OUT} --decode_audio\n", flush=True)
    build_and_tell(resolve(None, {"csv_path": _MANIFEST, "output_path": _OUT, "decode_audio": True}), [])
    print()
    return report_and_tell(_OUT)


def _show_curation() -> int:
    from clipshard.pipeline.demo_videos import edited_film, reupload

    videos = {"edited": edited_film, "reupload": reupload}
    _make(_RAW_MANIFEST, partial(_to_csv, [("id", "video_path"), *((name, f"raw/{name}.mp4") for name in videos)]))
    for name, video in videos.items():
        _make(f"{_FOLDER}/raw/{name}.mp4", video)
    print(f"\n{_RAW_MANIFEST} lists a film of three shots, one of them black, and a re-upload of one. Running:\n")
    print(f"  clipshard build --csv_path {_RAW_MANIFEST} --output_path {_CURATED} --split_shots --keep '{_KEEP}'")
    print(f"  clipshard duplicates {_CURATED}\n", flush=True)
    settings = {"csv_path": _RAW_MANIFEST, "output_path": _CURATED, "split_shots": True, "keep": _KEEP}
    build_and_tell(resolve(None, settings), [])
    print()
    search_and_tell(_CURATED)
    print()
    return report_and_tell(_CURATED)


def _make(path: str, contents: Callable[[], bytes]) -> None:
    """Write a file unless it is there, so that a second demo keeps the user's edits and reuses its clips."""
    if not storage.exists(path):
        storage.write(path, contents())


def _to_csv(rows: Sequence[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()

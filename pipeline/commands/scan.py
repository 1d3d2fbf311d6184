"""Write a manifest for a folder of videos, sound files or frame folders, with their class folders and captions."""

import argparse
import shlex
import sys

from clipshard.manifest.scan import Video, scan
from clipshard.settings import SPECS, plain
from clipshard.settings.field import checked, exact, optional, path, whole
from clipshard.text import counted, printable

_FRACTION = exact("a number between 0 and 1, such as 0.2", lambda fraction: 0 < fraction < 1)
_SOUND_ALONE = ["--frame_format=none", "--decode_audio"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="A folder, a tar or a zip: local, gs:// or s3://.")
    parser.add_argument(
        "--csv_path",
        "--csv-path",
        help="The manifest to write. Unset, DIR/train.csv, or one named for each split's folder, such as val.",
    )
    parser.add_argument(
        "--validation_fraction",
        "--validation-fraction",
        help="Hold this share of each class out, in a second manifest beside the first.",
    )
    parser.add_argument("--seed", default="0", help="The seed that chooses the videos to hold out. Unset, 0.")
    parser.add_argument("--encoding", help="The encoding of an archive's names or of captions, such as gbk.")
    parser.add_argument(
        "--image_rate",
        "--image-rate",
        help="How many images make a second. With it, folders of numbered images are listed beside videos too.",
    )
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="Replace manifests that exist. With the same seed and fraction, listed videos stay in their list.",
    )


def run(arguments: argparse.Namespace) -> int:
    encoding = checked("--encoding", arguments.encoding, SPECS["encoding"].parse)
    image_rate = checked("--image_rate", arguments.image_rate, SPECS["image_rate"].parse)
    result = scan(
        checked("DIR", arguments.folder, path),
        checked("--csv_path", arguments.csv_path, optional(path)),
        checked("--validation_fraction", arguments.validation_fraction, optional(_FRACTION)),
        checked("--seed", arguments.seed, whole(0)),
        arguments.overwrite,
        encoding,
        with_images=bool(image_rate),
    )
    for warning in result.warnings:
        print(printable(warning), file=sys.stderr)
    for manifest, videos in result.manifests.items():
        classes = counted(len({video.label for video in videos} - {""}), "class")
        if captions := sum(bool(video.caption) for video in videos):
            classes += f", {counted(captions, 'caption')}"
        sounds = sum(video.is_sound for video in videos)
        kinds = {"video": len(videos) - sounds, "sound file": sounds}
        listed = " and ".join(counted(count, kind) for kind, count in kinds.items() if count)
        print(printable(f"Wrote {manifest}: {listed}, {classes}."))
        if sounds and _wants_frames(videos):
            print("  Its sound files have no frames, and will fail unless you build sound alone:", *_SOUND_ALONE)
    has_folders = any(video.is_folder for videos in result.manifests.values() for video in videos)
    print("Next, with how many images make a second for RATE:" if has_folders and not image_rate else "Next:")
    for manifest, videos in result.manifests.items():
        flags = [f"--csv_path={shlex.quote(manifest)}", "--output_path=out"]
        flags += [f"--encoding={encoding}"] if encoding else []
        flags += [] if _wants_frames(videos) else _SOUND_ALONE
        if any(video.is_folder for video in videos):
            flags.append(f"--image_rate={plain(image_rate) or 'RATE'}")
        print(printable("  clipshard build " + " ".join(flags)))
    return 0


def _wants_frames(videos: list[Video]) -> bool:
    return any(video.is_folder for video in videos) or 2 * sum(video.is_sound for video in videos) <= len(videos)

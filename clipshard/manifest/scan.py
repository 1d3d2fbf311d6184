"""Lists a tree of videos as manifests. Class folders give their labels, and text files their captions."""

import hashlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import filterfalse

from clipshard import storage
from clipshard.errors import UsageError
from clipshard.manifest.nested import as_one_text
from clipshard.manifest.read import read_manifest
from clipshard.manifest.sidecars import caption_files, read_captions
from clipshard.manifest.split_folders import by_split, own_split
from clipshard.manifest.split_names import kind_of_folder
from clipshard.media.image_series import numbered_images
from clipshard.settings import Settings
from clipshard.storage.backend import UnreadableError
from clipshard.storage.extensions import MEDIA_EXTENSIONS, SOUND_EXTENSIONS, VIDEO_EXTENSIONS
from clipshard.text import counted, guard, some


@dataclass(frozen=True)
class Video:
    """A file in the tree, or a folder of images."""

    path: str
    """From the tree's top."""
    label: str
    """The top folder that it is in, other than its split's. A file beside those folders has none."""
    caption: str = ""

    @property
    def is_sound(self) -> bool:
        return self.path.lower().endswith((*SOUND_EXTENSIONS, ".ogg"))

    @property
    def is_folder(self) -> bool:
        return self.path.endswith("/")


@dataclass(frozen=True)
class Tree:
    """The videos under a folder, sorted, and the paths that were left out, by why."""

    videos: list[Video] = field(default_factory=list)
    left_out: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    guessed: list[str] = field(default_factory=list)
    """The caption files whose encoding had to be guessed."""


@dataclass(frozen=True)
class Written:
    """What `scan` wrote."""

    manifests: dict[str, list[Video]]
    warnings: list[str]


def scan(
    folder: str,
    csv_path: str | None = None,
    validation_fraction: Fraction | None = None,
    seed: int = 0,
    overwrite: bool = False,
    encoding: str | None = None,
    with_images: bool = False,
    from_top: bool = False,
    wants_captions: bool = False,
) -> Written:
    """Write a manifest for each split of the videos under `folder`, and one for validation if asked.

    `encoding` is that of the names in an archive, and of the captions that are not UTF-8. With `from_top`, paths
    start at `folder`, which a build must then be given as its root.
    """
    if csv_path:
        _check_is_file(csv_path)
    tree = read_tree(folder, encoding, with_images)
    manifests, train_path = _manifests(folder, csv_path, tree, holds_out=bool(validation_fraction))
    validation_path = _path_beside(train_path, "validation")
    # This hidden file remembers how the lists were split, which they have no place for.
    choice_path = storage.join(storage.parent(train_path), f".{posixpath.basename(validation_path)}.split")
    own_files = (*manifests, validation_path, choice_path)
    warnings = [
        f"Left out {counted(len(paths), 'path')} ({why}): {some(paths, 3)}."
        for why, found in tree.left_out.items()
        if (paths := [path for path in found if storage.join(folder, path) not in own_files])
    ]
    if not tree.videos:
        raise UsageError(" ".join([f"There are no videos under {folder}. Check the folder.", *warnings]))
    for path in [*manifests, validation_path] if validation_fraction else manifests:
        _check_is_file(path)
        if not overwrite and storage.exists(path):
            raise UsageError(f"{path} exists. Pass --overwrite, or another --csv_path.")
    if storage.may_need_encoding(folder, encoding):
        warnings.append(
            f"The archive has names that are not {encoding or 'UTF-8'}, so labels may be garbled. "
            "Pass their --encoding, such as gbk or shift_jis."
        )
    labelled = (videos for videos in manifests.values() if any(video.label for video in videos))
    if loose := [video.path for videos in labelled for video in videos if not video.label]:
        warnings.append(f"No label for {counted(len(loose), 'video')} outside the class folders: {some(loose)}.")
    if tree.guessed:
        warnings.append(f"Check --encoding, which was guessed for {some(tree.guessed, 3)}.")
    bare = [video.path for video in tree.videos if not video.caption]
    if bare and (wants_captions or len(bare) < len(tree.videos)):
        warnings.append(f"No caption for {counted(len(bare), 'video')}: {some(bare)}.")

    prefix = "" if from_top else _prefix(folder, storage.parent(train_path))
    if validation_fraction:
        videos = manifests[train_path]
        choice = f"--validation_fraction={validation_fraction} --seed={seed}\n".encode()
        is_other_choice = storage.exists(choice_path) and storage.read(choice_path) != choice
        placed = {} if is_other_choice else _placed_before(train_path, validation_path, prefix)
        if is_other_choice and storage.exists(validation_path):
            warnings.append("The seed or the fraction has changed, so videos may have moved between the two lists.")
        manifests[train_path], manifests[validation_path] = stratify(videos, validation_fraction, seed, placed)
        if kept := sum(video.path in placed for video in videos):
            warnings.append(
                f"Kept {counted(kept, 'video')} in the same list as before. For a new split, change --seed."
            )
        if not manifests[validation_path]:
            cause = "has a new video to hold out" if placed else "has two videos, so none can be held out"
            raise UsageError(f"No class under {folder} {cause}.")
        if absent := {v.label for v in videos} - {v.label for v in manifests[validation_path]}:
            warnings.append(f"These classes have no video in the validation list: {some(sorted(absent))}.")
    elif validation_path not in manifests and storage.exists(validation_path):
        warnings.append(f"{validation_path} is from before, and its videos may be in {train_path} too.")
    for path, videos in manifests.items():
        storage.write(path, _csv(videos, prefix))
    if validation_fraction:
        storage.write(choice_path, choice)
    return Written(manifests, warnings)


def _manifests(folder: str, csv_path: str | None, tree: Tree, holds_out: bool) -> tuple[dict[str, list[Video]], str]:
    """Return the videos by their manifests' paths, and the path of the one that videos can be held out from."""
    home = folder
    while storage.is_in_archive(home):
        home = storage.parent(home)
    by_name = {video.path.rstrip("/"): video for video in tree.videos}
    splits = {
        split: {by_name[name].path: replace(by_name[name], label=label) for name, label in labels.items()}
        for split, labels in by_split(list(by_name)).items()
    }
    if not splits:
        path = csv_path or storage.join(home, f"{own_split(folder) or 'train'}.csv")
        return {path: tree.videos}, path
    kinds = list(map(kind_of_folder, splits))
    if holds_out and (kinds.count("train") != 1 or "validation" in kinds):
        raise UsageError(
            f"{folder} has the splits {some(list(splits))} already. Leave --validation_fraction out, or scan one."
        )
    tree.left_out["outside the folders of the splits"] = [
        video.path for video in tree.videos if not any(video.path in own for own in splits.values())
    ]
    manifests = {
        _path_beside(csv_path or storage.join(home, "train.csv"), split): list(videos.values())
        for split, videos in splits.items()
    }
    return manifests, next(iter(manifests))


def _check_is_file(path: str) -> None:
    if not storage.scheme(path) and (os.path.isdir(path) or path.endswith("/")):
        raise UsageError(f"{path} is a folder. --csv_path names the file to write.")


def read_tree(folder: str, encoding: str | None = None, with_images: bool = False) -> Tree:
    """Folders of images beside videos may be their thumbnails, and are then listed only `with_images`."""
    top = storage.as_stored(folder, encoding)
    if not storage.scheme(top) and not os.path.isdir(top) and not storage.is_in_archive(top):
        raise UsageError(f"{folder} is not a folder. Name the one that holds the videos.")
    tree = Tree()
    paths = list(_files(top, "", frozenset(), tree))
    with_images = with_images or not any(path.lower().endswith(MEDIA_EXTENSIONS) for path in paths)
    sources = (path for path in paths if path.lower().endswith((*MEDIA_EXTENSIONS, *"/" * with_images)))
    captions = read_captions(top, files := caption_files(sources, paths), encoding)
    tree.guessed.extend(files[video] for video, caption in captions.items() if caption.guess not in (None, "utf-8"))
    for stored in filterfalse(set(files.values()).__contains__, paths):
        path = _as_read(top, stored, encoding)
        label = path.partition("/")[0] if "/" in path.rstrip("/") else ""
        if path.endswith("/") and not with_images:
            tree.left_out["a folder of numbered images: pass --image_rate to list it"].append(path)
        elif not path.lower().endswith((*MEDIA_EXTENSIONS, "/")):
            tree.left_out["no extension of a video or a sound file"].append(path)
        elif not _can_be_listed(path) or path != path.strip() or label != label.strip():
            tree.left_out["rename it: a backslash, an outer blank or an unprintable character"].append(path)
        else:
            tree.videos.append(Video(path, label, captions[stored].text.strip() if stored in captions else ""))
    return tree


def _as_read(top: str, path: str, encoding: str | None) -> str:
    if not encoding or path.isascii() or not storage.is_in_archive(top):
        return path
    whole = storage.as_read(storage.join(top, path.rstrip("/")), encoding)
    return whole.removeprefix(storage.join(storage.as_read(top, encoding), "")) + "/" * path.endswith("/")


def stratify(
    videos: list[Video], fraction: Fraction, seed: int, placed: Mapping[str, bool]
) -> tuple[list[Video], list[Video]]:
    """Return the videos to train on and those held out. A new class of two or more has some in both.

    `placed` says of the videos that are listed already whether they are held out. They stay where they are, since a
    model may have been trained on one list and judged on the other.
    """
    classes: defaultdict[str, list[Video]] = defaultdict(list)
    for video in videos:
        classes[video.label].append(video)
    held = {video for video in videos if placed.get(video.path)}
    for members in classes.values():
        wanted = min(max(round(len(members) * fraction), 1), len(members) - 1)
        new = [video for video in members if video.path not in placed]
        new.sort(key=lambda video: hashlib.sha256(f"{seed}\0{video.path}".encode()).digest())
        held.update(new[: max(wanted - len(held.intersection(members)), 0)])
    return [video for video in videos if video not in held], [video for video in videos if video in held]


def _placed_before(csv_path: str, validation_path: str, prefix: str) -> dict[str, bool]:
    """Return whether an earlier scan held each video out. With no validation list there was no split to keep."""
    if not storage.exists(validation_path):
        return {}
    placed: dict[str, bool] = {}
    for path in filter(storage.exists, (csv_path, validation_path)):
        try:
            rows = read_manifest(Settings(csv_path=path, split="scan")).rows
        except UsageError as error:
            raise UsageError(f"{error} Its videos must keep their places, so mend or delete that list.") from None
        placed |= {row.video_path.removeprefix(prefix): path == validation_path for row in rows}
    return placed


def _files(top: str, inner: str, above: frozenset[str], tree: Tree) -> Iterator[str]:
    folder = storage.join(top, inner)
    real = folder if storage.scheme(folder) else os.path.realpath(folder)
    if real in above:
        tree.left_out["a link back to a folder above it"].append(inner)
        return
    try:
        names = storage.names(folder)
    except UnreadableError as error:
        raise UsageError(f"{folder} can't be listed: {error.strerror}.") from None
    except PermissionError:
        raise UsageError(f"{folder}: this user may not list it. Check its permissions.") from None
    images = set(numbered_images(names))
    if inner and len(images) > 1 and not any(name.lower().endswith(VIDEO_EXTENSIONS) for name in names):
        yield inner
        names = [name for name in names if name not in images]
    for name in names:
        if name.startswith(".") or name == "__MACOSX/":
            tree.left_out["hidden"].append(inner + name)
        elif name.endswith("/"):
            yield from _files(top, inner + name, above | {real}, tree)
        else:
            yield inner + name


def _can_be_listed(path: str) -> bool:
    return not any(char == "\\" or char < " " or "\ud800" <= char <= "\udfff" for char in path)


def _path_beside(csv_path: str, split: str) -> str:
    """Return the path of another split's list: `pets_val.csv` beside `pets.csv`, or beside `pets_train.csv`."""
    stem, extension = posixpath.splitext(posixpath.basename(csv_path))
    name = stem.removesuffix("train") if stem.endswith(("_train", "-train")) or stem == "train" else f"{stem}_"
    return storage.join(storage.parent(csv_path), f"{name}{split}{extension}")


def _prefix(folder: str, manifest_folder: str) -> str:
    """Return what leads to the tree: from the manifest's folder if it is inside that, else from anywhere."""
    top, base = (
        storage.join(path if storage.scheme(path) else os.path.realpath(path or "."), "")
        for path in (folder, manifest_folder)
    )
    prefix = top.removeprefix(base)
    if not _can_be_listed(prefix) or prefix != prefix.lstrip():
        raise UsageError(f"A manifest can't spell {prefix!r}. Write it into that folder, or rename the folder.")
    return prefix


def _csv(videos: list[Video], prefix: str) -> bytes:
    rows = [
        ("video_path", "label", "caption"),
        *((prefix + video.path, video.label, as_one_text(video.caption)) for video in videos),
    ]
    columns = 3 if any(video.caption for video in videos) else 2
    lines = [",".join(map(_cell, row[:columns])) for row in rows]
    text = "\n".join([*lines, ""])
    # Excel takes a file with no byte-order mark for its own code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _cell(text: str) -> str:
    # The csv module can't be told to quote a cell that would start a comment, or that other locales split.
    text = guard(text)
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in '",;#\n\t|') else text

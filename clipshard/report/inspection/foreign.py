"""Describes TFRecord files that come with no description: anybody's SequenceExamples or Examples."""

import gzip
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

from clipshard import storage
from clipshard.errors import DatasetError, UsageError
from clipshard.records import keys, tfrecord
from clipshard.records.protos import get_integers, get_texts, parse_example
from clipshard.report.inspection.keys import Key, KeyTally
from clipshard.storage.threads import parallel_map
from clipshard.text import some

MOST_RECORDS, MOST_BYTES = 10_000, 500 * 10**6
_LABEL_KEYS = (keys.LABEL_TEXT, keys.LABEL_STRING, keys.LABEL_INDEX, "labels", "label", "image/class/label")


@dataclass(frozen=True)
class FilesOverview:
    num_files: int
    size: int
    records_read: int
    complete: bool
    """False if reading stopped early, so that the files hold more than `records_read`."""
    skipped: list[str]
    """Files that are no TFRecords, among those that were reached, and folders."""
    keys: list[Key]
    label_key: str | None
    label_counts: dict[str, int]


class _NotTFRecord(DatasetError):
    pass


def _is_framed(start: bytes) -> bool:
    return not start or start[8 : tfrecord.HEADER] == tfrecord.checksum(start[:8]).to_bytes(4, "little")


def _records(path: str) -> Iterator[bytes]:
    try:
        with storage.open_file(path) as stored:
            file, start = stored, stored.read(tfrecord.HEADER)
            if not _is_framed(start) and start.startswith(b"\x1f\x8b"):
                stored.seek(0)
                file = cast(BinaryIO, gzip.GzipFile(fileobj=stored))
                start = file.read(tfrecord.HEADER)
            if not _is_framed(start):
                raise _NotTFRecord
            file.seek(0)
            yield from tfrecord.read_records(file, path)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DatasetError(f"{path} is a damaged gzip file ({error}).") from None


def _list(paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the files that `paths` name or hold, and the folders that they hold."""
    files, folders = [], []
    for path in paths:
        if names := storage.names(path):
            files += [storage.join(path, name) for name in names if not name.endswith("/")]
            folders += [storage.join(path, name) for name in names if name.endswith("/")]
        elif storage.exists(path):
            files.append(path)
        else:
            raise UsageError(f"There is no dataset and no file at {path}.")
    return files, folders


def _labels(context: dict[str, Any], key: str) -> set[str]:
    return {*get_texts(context, key), *map(str, get_integers(context, key))}


def files_overview(paths: Sequence[str], everything: bool = False) -> FilesOverview:
    """Read files, or the files of folders, up to `MOST_RECORDS` and `MOST_BYTES` unless `everything` is wanted."""
    files, skipped = _list(paths)
    tally, count, read, complete, label_key = KeyTally(), 0, 0, True, None
    labels: Counter[str] = Counter()

    def walk() -> Iterator[tuple[str, bytes]]:
        for path in files:
            try:
                yield from ((f"{path}, record {number}", record) for number, record in enumerate(_records(path)))
            except _NotTFRecord:
                skipped.append(path)

    for where, record in walk():
        if not everything and (count >= MOST_RECORDS or read >= MOST_BYTES):
            complete = False
            break
        context, lists = parse_example(record, where)
        tally.add(context, lists)
        if label_key := label_key or next((key for key in _LABEL_KEYS if key in context), None):
            labels.update(_labels(context, label_key))
        count, read = count + 1, read + len(record)
    kept = sorted(set(files) - set(skipped))
    if not kept:
        raise UsageError(f"{some(list(paths), 3)}: found neither a dataset nor a TFRecord file, plain or gzipped.")
    size = sum(info.size for info in parallel_map(storage.stat, kept, kept[0]))
    counts = dict(sorted(labels.items(), key=lambda item: (-item[1], len(item[0]) * item[0].isdigit(), item[0])))
    return FilesOverview(len(kept), size, count, complete, skipped, tally.result(), label_key, counts)

"""`_meta/SPLIT.json`, by which a split describes itself."""

import dataclasses
import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import xxhash

from clipshard import storage
from clipshard.dataset.paths import DESCRIPTION_SUFFIX, JOURNAL_SUFFIX, SplitPaths
from clipshard.dataset.upgrade import upgraded_description
from clipshard.errors import DatasetError
from clipshard.records.fields import Field
from clipshard.records.record_format import RecordFormat
from clipshard.storage.own_folders import META

FORMAT = "clipshard"
FORMAT_VERSION = 6
_CHECKSUM = re.compile("[0-9a-f]*")


class Checksummed:
    """Follows a file's bytes as they are written, and hands them on to `write`."""

    def __init__(self, write: Callable[[bytes], object] = len) -> None:
        self._write, self.digest, self.size, self.tail = write, xxhash.xxh3_128(), 0, b""

    def write(self, data: bytes) -> int:
        self._write(data)
        self.digest.update(data)
        self.size, self.tail = self.size + len(data), (self.tail + data[-4:])[-4:]
        return len(data)


def file_checksum(path: str) -> str:
    digest = xxhash.xxh3_128()
    with storage.open_file(path) as file:
        while block := file.read(8 * 2**20):
            digest.update(block)
    return digest.hexdigest()


@dataclass(frozen=True)
class File:
    """A shard, a part of an index, or a list."""

    name: str
    """Its path within the dataset's folder."""
    size: int
    checksum: str
    """XXH3-128 of the file. Formats 1 and 2 have none for their lists and their dropped clips."""
    num_examples: int
    version: str = ""
    """The file's version when it was published. While that holds, a rebuild need not check its bytes."""


@dataclass(frozen=True)
class LastRun:
    id: str
    decoded: int
    reused: int
    vanished: int
    """Clips whose records were kept though their videos are gone, or fail."""
    vanished_paths: list[str]
    """The first few of those videos."""
    removed: int = 0
    """Published records that this build took out, not counting those that a rule dropped."""
    computed: dict[str, int] = field(default_factory=dict)
    """For each feature, how many clips it was computed for."""
    changed_settings: list[str] = field(default_factory=list)
    """The settings for frames and sound that differ from the build before."""


@dataclass(frozen=True)
class Description:
    split: str
    num_examples: int
    num_failed: int
    num_classes: int
    num_clamped: int
    num_silent: int
    labels: dict[str, int]
    failures: dict[str, int]
    settings: dict[str, Any]
    media_fingerprint: str
    last_run: LastRun
    shards: list[File]
    index: list[File]
    """Its parts, each of which has the records of some neighbouring shards."""
    dropped_index: list[File]
    lists: list[File]
    """Those of the failures and of the dropped clips."""
    fields: list[Field] = field(default_factory=list)
    num_dropped: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    """How many clips each rule dropped."""
    notes: dict[str, int] = field(default_factory=dict)
    version: int = 1
    published_at: str = ""
    restored_from: int | None = None
    ids_checksum: str = ""
    """Of the records' ids in order. The packed layout has them in the index alone."""
    ranges: dict[str, list[float]] = field(default_factory=dict)
    """The least and the most of some columns of the index, so that a reader need not go through that."""
    format_version: int = FORMAT_VERSION

    @property
    def files(self) -> list[File]:
        return [*self.shards, *self.index, *self.dropped_index, *self.lists]

    def has_records_of(self, other: "Description") -> bool:
        """Tell whether a reader gets the same items from both, and can take a part of either index."""
        ours, theirs = (
            (
                [(shard.name, shard.checksum) for shard in each.shards],
                [part.num_examples for part in each.index],
                each.ids_checksum,
                each.fields,
            )
            for each in (self, other)
        )
        return ours == theirs

    @property
    def record_format(self) -> RecordFormat:
        return RecordFormat.of(self.settings)

    @cached_property
    def label_names(self) -> dict[int, str]:
        """A name for each number. Where a label map gives it several, the first."""
        return {number: name for name, number in reversed(self.labels.items())}

    @property
    def size(self) -> int:
        return sum(shard.size for shard in self.shards)

    @property
    def is_trial(self) -> bool:
        """A trial set follows the other splits' label numbers, and binds none of them."""
        return self.settings["limit"] is not None

    def to_dict(self) -> dict[str, Any]:
        content = dataclasses.asdict(self)
        content["fields"] = [each | {"shape": list(each["shape"])} for each in content["fields"]]
        return {"format": FORMAT, "format_version": self.format_version, **content}

    def to_json(self) -> bytes:
        return json.dumps(self.to_dict(), indent=1).encode() + b"\n"

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "Description":
        fields = _known(cls, content := upgraded_description(content))
        fields["last_run"] = LastRun(**_known(LastRun, content["last_run"]))
        for kind in ("shards", "index", "dropped_index", "lists"):
            fields[kind] = [File(**_known(File, each)) for each in content[kind]]
        fields["fields"] = [Field.from_dict(each) for each in content["fields"]]
        description = cls(**fields)
        paths = SplitPaths("", description.split)
        if "/" in paths.split or not all(
            paths.is_own(each.name) and _CHECKSUM.fullmatch(each.checksum) for each in description.files
        ):
            raise ValueError("a file has a name that is not this split's")
        return description


def _known(kind: type, content: dict[str, Any]) -> dict[str, Any]:
    return {each.name: content[each.name] for each in dataclasses.fields(kind) if each.name in content}


class NotADescription(DatasetError):
    """The file is somebody else's, or damaged."""


def parse_description(data: bytes, path: str) -> Description:
    try:
        content = json.loads(data)
        if content["format"] != FORMAT:
            raise ValueError("another format")
        if content["format_version"] <= FORMAT_VERSION:
            return Description.from_dict(content)
    except (ValueError, KeyError, TypeError):
        raise NotADescription(f"{path} is damaged, or is not a description that clipshard wrote.") from None
    raise DatasetError(f"{path} has format version {content['format_version']}. Upgrade clipshard to use it.")


def find_description(paths: SplitPaths) -> Description | None:
    """Return the split's description if it has one, whether or not a swap is under way."""
    data = storage.read_if_there(paths.description)
    return None if data is None else parse_description(data, paths.description)


def read_description(paths: SplitPaths) -> Description:
    """Return the description of a split that is whole, or raise DatasetError."""
    description = find_description(paths)
    if storage.exists(paths.journal):
        raise DatasetError(
            f"The split {paths.split!r} in {paths.output} is half published: a build is swapping its files, "
            "or was interrupted while it did. Run that build again to finish it."
        )
    if description is None:
        names = split_names(paths.output)
        there = f"It has: {', '.join(names)}." if names else f"It has no {META}/ descriptions at all."
        raise DatasetError(f"{paths.output} has no split {paths.split!r}. {there}")
    return description


def split_names(output: str) -> list[str]:
    """Return the names of the splits that are published or half published."""
    return sorted(
        {
            name.removesuffix(suffix)
            for name in storage.names(storage.join(output, META))
            for suffix in (DESCRIPTION_SUFFIX, JOURNAL_SUFFIX)
            if name.endswith(suffix) and not name.startswith(".")
        }
    )


def is_foreign(paths: SplitPaths, error: DatasetError) -> bool:
    """Tell whether what could not be opened is somebody's own notes among the descriptions, and no split."""
    return isinstance(error, NotADescription) and not (storage.exists(paths.index) or storage.names(paths.index))


def other_descriptions(paths: SplitPaths) -> list[Description]:
    """Return the descriptions of the folder's other splits, bar trial sets."""
    found = []
    for name in split_names(paths.output):
        try:
            description = find_description(SplitPaths(paths.output, name)) if name != paths.split else None
        except NotADescription as error:
            if is_foreign(SplitPaths(paths.output, name), error):
                continue
            raise
        if description and not description.is_trial:
            found.append(description)
    return found


def now() -> str:
    """Return the time as `published_at` has it."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())

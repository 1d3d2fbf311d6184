"""The settings of a build as a whole: where it writes, and the limits that it keeps."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from clipshard.settings.field import exact, optional, path, setting, switch, whole

MOST_SHARDS = 99_999


def split_name(value: Any) -> str:
    """Parse a split's name, which becomes part of file names."""
    name = str(value)
    if name.startswith(".") or len(name.encode(errors="replace")) > 150 or not name.isprintable():
        raise ValueError("a printable name of at most 150 bytes that does not start with a dot")
    if not name or re.search(r"[/\\*?\[\]]", name):
        raise ValueError(r"a name without / \ * ? [ or ]")
    return name


def _paths(value: Any) -> str | tuple[str, ...]:
    if not isinstance(value, list | tuple):
        return path(value)
    if not value:
        raise ValueError("a path, or a list of at least one")
    return tuple(map(path, value)) if len(value) > 1 else path(value[0])


def _num_shards(value: Any) -> int:
    try:
        return -1 if str(value).strip() == "-1" else whole(1, MOST_SHARDS)(value)
    except ValueError as error:
        raise ValueError(f"{error}, or -1") from None


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """Input and output"""

    csv_path: str | tuple[str, ...] | None = setting(
        None, optional(_paths), "The manifest: local, `gs://` or `s3://`. A glob, or a list of paths, makes one split."
    )
    output_path: str | None = setting(None, optional(path), "The dataset's folder. It can hold several splits.")
    split: str | None = setting(
        None,
        optional(split_name),
        "The split's name. Unset, the split in `row_filter`, or the manifest's file name.",
    )
    video_root_path: str | None = setting(
        None,
        optional(path),
        "The base of relative paths. Unset, the manifest's folder if the first rows are there, else the current one.",
    )
    label_map: str | None = setting(None, optional(path), "A file that fixes the label numbers.")
    num_shards: int = setting(
        -1,
        _num_shards,
        "How many shards to write. -1 keeps a published split's count, or else takes the square root of the row count, "
        "and more if they would average 1 GB.",
    )
    reshard: bool = setting(
        False, switch, "Deal all records out afresh, as a first build does, which evens the shards."
    )
    keep_versions: int = setting(
        1, whole(0), "How many earlier versions of the split to keep, for open readers and for `clipshard restore`."
    )
    shuffle_csv: bool = setting(False, switch, "Write the records in a seeded random order.")
    seed: int = setting(0, whole(0), "The seed of the random order of `shuffle_csv`.")
    max_failure_rate: Fraction = setting(
        Fraction(1, 2),
        exact("a number from 0 to 1", lambda rate: 0 <= rate <= 1),
        "If a larger share of the rows fails, nothing is published.",
    )
    max_removed_rate: Fraction | None = setting(
        None,
        optional(exact("a number from 0 to 1", lambda rate: 0 <= rate <= 1)),
        "If a larger share of the published records would leave, by a rule too, nothing is published. "
        "Unset, a list that has lost the rows of more than half of them is refused.",
    )
    recheck: bool = setting(
        False, switch, "Check the bytes of every published record before reusing it, and decode the damaged ones again."
    )
    limit: int | None = setting(
        None, optional(whole(1)), "Build a trial set of this many rows, as the split `SPLIT_trial`."
    )
    overwrite: bool = setting(
        False,
        switch,
        "Go on where a build would refuse: replace files that clipshard did not write, "
        "take a list that has lost most of its rows, remove records or features that can't be made again, "
        "or renumber labels by `label_map`.",
    )
    workers: int | None = setting(
        None, optional(whole(1, 1024)), "Decoder processes on each machine. Unset, one a core."
    )
    verbose: bool = setting(False, switch, "Show the logs of Beam and FFmpeg, and tracebacks.")


@dataclass(frozen=True, kw_only=True)
class LimitSettings:
    """Limits"""

    max_frame_pixels: int = setting(8192 * 8192, whole(1, 2**31 - 1), "The largest source frame, in pixels.")
    max_record_mb: int = setting(512, whole(1, 2000), "The largest record, in megabytes.")
    decoder_timeout: Fraction = setting(
        Fraction(60),
        exact("a number of seconds above 0, up to 1000000", lambda limit: 0 < limit <= 10**6),
        "Seconds that a decoder may spend on one packet or frame before it is stopped.",
    )
    decoder_memory_mb: int = setting(
        4096, whole(256), "The most memory that one decoder process may take (enforced on Linux)."
    )

"""`_meta/duplicates.csv`, which `clipshard duplicates` writes, people may edit, and `drop_duplicates` obeys."""

import csv
import io
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum

from clipshard import storage
from clipshard.errors import UsageError
from clipshard.manifest.table import Origin
from clipshard.manifest.text_file import decode
from clipshard.text import spreadsheet_lines, unguard

DUPLICATE = "duplicate"
"""The `dropped_by` of the clips that this file drops."""

COLUMNS = ("group", "split", "id", "keep")
"""Those that the file must have."""
_FURTHER = ("video_path", "start", "end", "note", "stamp", "copy_of")
_KEEP = {"1": True, "1.0": True, "true": True, "yes": True, "0": False, "0.0": False, "false": False, "no": False}


class Remark(StrEnum):
    """The `note` column: how a clip stands to the nearest one that is kept."""

    COPY = "copy"
    LEAK = "shares footage with a held-out clip"
    PICTURE = "the picture differs in places"
    LABEL = "other labels"
    CAPTION = "other captions"
    ANNOTATIONS = "other annotations or columns"
    SOUND = "other sound"
    UNHEARD = "its sound is not stored"
    TIMES = "other times of the same video"
    MORE = "has footage that the other lacks"
    LARGER = "shorter but larger"
    RETURNS = "comes back with the next build"
    EDITED = "your choice"


@dataclass(frozen=True)
class Member:
    """One clip of a group of duplicates, and one line of the file."""

    group: str
    split: str
    id: str
    keep: bool
    note: str = ""
    stamp: str = ""
    """Stands for the split, the id, the video's version and the times."""
    copy_of: str = ""
    """The stamp of the clip for which the search would drop this one."""
    is_added: bool = field(default=False, compare=False)
    """Whether it lacks a stamp in a list that has that column, as a line does that somebody added."""
    place: tuple[str, float, float] | None = field(default=None, compare=False)
    """The video's path, and the clip's start and end in seconds. They are for people, and are never read back."""

    @property
    def key(self) -> str:
        return self.stamp or id_key(self.split, self.id, self.is_added)

    @property
    def is_edited(self) -> bool:
        return self.keep == bool(self.copy_of)


def id_key(split: str, clip_id: str, is_added: bool) -> str:
    """Return what names a line that has no stamp."""
    return f"{'added' if is_added else 'found'}/{split}/{clip_id}"


def across_splits(group: Sequence[Member]) -> list[Member]:
    """Return the members that have a copy in another split. In a list without stamps, all of a group are copies."""
    if not any(member.stamp for member in group):
        return list(group) if len({member.split for member in group}) > 1 else []
    splits = {member.stamp: member.split for member in group if member.stamp}
    copies = [member for member in group if splits.get(member.copy_of, member.split) != member.split]
    stamps = {stamp for member in copies for stamp in (member.stamp, member.copy_of)}
    return [member for member in group if member.stamp in stamps]


def to_csv(members: Iterable[Member]) -> bytes:
    lines = (
        (m.group, m.split, m.id, int(m.keep), *(m.place or ("", "", "")), m.note, m.stamp, m.copy_of) for m in members
    )
    return f"{','.join(COLUMNS + _FURTHER)}\n".encode() + spreadsheet_lines(lines, shown=str)


def read_members(path: str) -> list[Member]:
    """Return the file's lines, or none if there is no file. A spreadsheet may have saved it in its own way."""
    if (data := storage.read_if_there(path)) is None:
        return []
    origin = Origin(path)
    text = _text(data, origin)
    header = io.StringIO(text.lstrip(), newline="").readline()
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=max(",;\t", key=header.count), strict=True)
    try:
        lines = [(reader.line_num, cells) for cells in reader if any(map(str.strip, cells))]
    except csv.Error as error:
        raise origin.refusal(reader.line_num, f"this is not CSV ({error}). Correct the line.") from None
    names = [name.strip().lower() for name in lines[0][1]] if lines else []
    if not set(COLUMNS) <= set(names):
        raise UsageError(
            f"{path} must begin with the columns {', '.join(COLUMNS)}. "
            "Restore them, or delete the file and run `clipshard duplicates` again."
        )
    members = []
    for line, cells in lines[1:]:
        cell = dict(zip(names, cells, strict=False))
        if (keep := _KEEP.get(cell.get("keep", "").strip().lower())) is None:
            raise origin.refusal(line, f"keep is {cell.get('keep', '')!r}. Write 1 to keep the clip, or 0 to drop it.")
        group, split, clip_id = (unguard(cell.get(name, "")) for name in ("group", "split", "id"))
        if not split.strip() or not clip_id:
            raise origin.refusal(line, "the split or the id is empty. Fill it in, or take the line out.")
        note, stamp, copy_of = (cell.get(name, "").strip() for name in ("note", "stamp", "copy_of"))
        is_added = "stamp" in names and not stamp
        members.append(Member(group.strip(), split.strip(), clip_id, keep, note, stamp, copy_of, is_added))
    return members


def _text(data: bytes, origin: Origin) -> str:
    """UTF-8 is read as it is, because `decode` would change a carriage return within an id."""
    with suppress(UnicodeError):
        if b"\0" not in data[:8]:
            return data.decode("utf-8-sig")
    return decode(data, origin)

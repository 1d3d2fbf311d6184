"""`_meta/SPLIT.dropped.csv`, which lists the clips that rules dropped, for people to read."""

from collections.abc import Sequence

from clipshard.dataset.entries import Entry
from clipshard.text import spreadsheet_lines


def to_csv(entries: Sequence[Entry]) -> bytes:
    names = sorted({name for entry in entries for name in entry.scores})
    lines = (
        [e.id, e.source, e.dropped_by, e.facts.seconds or "", *(e.scores.get(n, "") for n in names)] for e in entries
    )
    return spreadsheet_lines([["id", "video_path", "rule", "seconds", *names], *lines])

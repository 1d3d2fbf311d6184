"""`_meta/SPLIT.dropped.csv`, which lists the clips that rules dropped, for people to read."""

import csv
import io
from collections.abc import Sequence

from clipshard.dataset.entries import Entry
from clipshard.text import printable, spreadsheet_cell


def to_csv(entries: Sequence[Entry]) -> bytes:
    names, text = sorted({name for entry in entries for name in entry.scores}), io.StringIO()
    # With every text quoted, a spreadsheet that splits on semicolons finds no new cell to run either.
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(spreadsheet_cell, ["id", "video_path", "rule", "seconds", *names]))
    for entry in entries:
        texts = (printable(spreadsheet_cell(cell)) for cell in (entry.id, entry.source, entry.dropped_by or ""))
        writer.writerow([*texts, entry.facts.seconds, *(entry.scores.get(name, "") for name in names)])
    return text.getvalue().encode()

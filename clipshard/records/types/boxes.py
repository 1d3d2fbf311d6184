"""Rectangles on the frames, under MediaSequence's `region/` keys."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.field_type import Drawing, Outlines, TensorSpec
from clipshard.records.fields import HEAD, Field, FieldTable
from clipshard.records.protos import Parsed, floats, integers, texts
from clipshard.records.record_format import Contents
from clipshard.records.rows import NO_NUMBER
from clipshard.records.table_type import NUMBERS, TEXTS, TableType, lines_of, same_lengths, take
from clipshard.records.views import View
from clipshard.text import counted

_EDGES = (keys.BOX_TOP, keys.BOX_LEFT, keys.BOX_BOTTOM, keys.BOX_RIGHT)
_BOX = TensorSpec("float32", (None, 4))


class Boxes(TableType):
    """Its rows are in the order of their frames. A box with no area is not stored, but marks its frame as annotated."""

    columns: ClassVar = {
        "frame": NUMBERS,
        "time_us": NUMBERS,
        "box": _BOX,
        "label": NUMBERS,
        "label_name": TEXTS,
        "track": NUMBERS,
    }
    required = ("frame", "box")
    main_key = keys.BOX_TOP
    lies_on_picture = True

    def checked(self, field: Field, value: Any, facts: ClipFacts) -> FieldTable:
        table = super().checked(field, value, facts)
        frames, edges = table["frame"], table["box"]
        if ((frames < 0) | (frames >= facts.frames)).any():
            raise ValueError(f"has a box on a frame that is not among the clip's {facts.frames:,}")
        # A detector's boxes often reach a little past the picture. Those in pixels lie wholly outside it.
        if not has_area(edges.clip(0, 1)).all() or (np.abs(edges) > 2).any():
            raise ValueError(
                "has a box that is not (top, left, bottom, right) in fractions of the picture, from 0 to 1"
            )
        times = np.array(facts.times_us(), np.int64)[frames]
        return take(table | {"box": edges.clip(0, 1), "time_us": times}, np.argsort(frames, kind="stable"))

    def store(self, example: Any, field: Field, value: FieldTable, facts: ClipFacts) -> None:
        times, annotated = facts.times_us(), dict(zip(value["frame"].tolist(), value["time_us"].tolist(), strict=True))
        shown = take(value, np.flatnonzero(has_area(value["box"])))
        steps = [slice(*ends) for ends in pairwise(np.searchsorted(shown["frame"], range(len(times) + 1)).tolist())]
        lists = {
            key: [floats(edges[step]) for step in steps]
            for key, edges in zip(_EDGES, shown["box"].T.tolist(), strict=True)
        }
        lists |= {
            keys.BOX_TIMESTAMP: [integers([time]) for time in times],
            keys.BOX_ANNOTATED_TIMESTAMP: [integers([annotated.get(*frame)]) for frame in enumerate(times)],
            keys.BOX_COUNT: [integers([step.stop - step.start]) for step in steps],
            keys.BOX_IS_ANNOTATED: [integers([int(field.part != HEAD or at in annotated)]) for at in range(len(times))],
            keys.BOX_LABEL_INDEX: [integers(shown["label"][step]) for step in steps],
            keys.BOX_LABEL_STRING: [texts(shown["label_name"][step]) for step in steps],
            keys.BOX_TRACK: [integers(shown["track"][step]) for step in steps],
        }
        self.store_lists(example, field, lists)

    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> FieldTable:
        column = partial(self.load_list, record, field)
        counts = column(keys.BOX_COUNT)
        table = {
            "frame": np.repeat(np.arange(len(counts), dtype=np.int64), counts),
            "time_us": np.repeat(column(keys.BOX_ANNOTATED_TIMESTAMP), counts),
            "box": np.stack([column(key, _BOX) for key in _EDGES], axis=1),
            "label": column(keys.BOX_LABEL_INDEX),
            "label_name": column(keys.BOX_LABEL_STRING, TEXTS),
            "track": column(keys.BOX_TRACK),
        }
        return same_lengths(table)

    def follow(self, contents: Contents, field: Field, view: View) -> FieldTable:
        """The view's `frame` counts its own frames, and a held frame repeats its boxes."""
        table = contents.value(field)
        moved = view.region.boxes(table["box"], (contents.facts.height, contents.facts.width))
        firsts, ends = (np.searchsorted(table["frame"], view.selection.steps, side) for side in ("left", "right"))
        places = np.repeat(np.arange(len(firsts)), ends - firsts)
        rows = np.array([row for first, end in zip(firsts, ends, strict=True) for row in range(first, end)], np.int64)
        is_visible = has_area(moved[rows])
        return take(table | {"box": moved}, rows[is_visible]) | {"frame": places[is_visible]}

    def key_frames(self, contents: Contents, field: Field) -> Sequence[int]:
        return list(np.unique(contents.value(field)["frame"]).tolist()) if field.part == HEAD else ()

    def lines(self, summary: Any) -> list[str]:
        return [
            f"{len(summary):,} on {counted(len({row['frame'] for row in summary}), 'frame')}" if summary else "none"
        ]

    def drawing(self, contents: Contents, field: Field) -> Drawing:
        def words(row: dict[str, Any]) -> str:
            return row["label_name"] or ("" if row["track"] == NO_NUMBER else f"#{row['track']}")

        return Outlines([(row["frame"], tuple(row["box"]), words(row)) for row in lines_of(contents.value(field))])


def has_area(edges: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((edges[:, 2] > edges[:, 0]) & (edges[:, 3] > edges[:, 1]))

"""Makes one row of several that have the same video and times."""

import dataclasses
import math
from collections.abc import Collection, Sequence

from clipshard.manifest.table import Origin
from clipshard.records.rows import Row

Number = float | tuple[float, ...]


def merged(rows: Sequence[Row], line: int, list_columns: Collection[str], origin: Origin) -> Row:
    """Return the first row, which is on `line`, with the annotations of them all."""
    first = rows[0]
    context = []
    for place, (key, _) in enumerate(first.context):
        texts = list(dict.fromkeys(text for row in rows if (text := row.context[place][1])))
        if len(texts) > 1:
            origin.warn(f"the rows merged with this one differ in {key!r}, and only its first value is stored.", line)
        context.append((key, texts[0] if texts else ""))
    numbers: list[tuple[str, Number]] = []
    for place, (key, _) in enumerate(first.numbers):
        values = [row.numbers[place][1] for row in rows]
        joined = tuple(number for value in values for number in as_list(value))
        if key in list_columns or any(isinstance(value, tuple) for value in values):
            numbers.append((key, joined))
        elif len(set(joined)) <= 1:
            numbers.append((key, joined[0] if joined else math.nan))
        else:
            problem = f"the rows merged with this one differ in {key!r}. To keep each value, add it to --list_columns."
            return dataclasses.replace(first, problem=f"{origin.at(line)}: {problem}")
    if len({row.subtitle_path for row in rows}) > 1:
        origin.warn("the rows merged with this one name other subtitle files, and only its own is read.", line)
    if first.conversations and len({row.labels for row in rows}) > 1:
        origin.warn(
            "the rows merged with this one differ in their labels, and each conversation will have them all. "
            "To keep a label with its conversation, pass --nomerge_rows.",
            line,
        )
    captions = [caption for row in rows for caption in row.captions]
    return dataclasses.replace(
        first,
        labels=tuple(dict.fromkeys(label for row in rows for label in row.labels)),
        caption=captions[0] if captions else None,
        more_captions=tuple(captions[1:]),
        conversations=tuple(each for row in rows for each in row.conversations),
        context=tuple(context),
        numbers=tuple(numbers),
        segments=tuple(segment for row in rows for segment in row.segments),
        boxes=tuple(box for row in rows for box in row.boxes),
    )


def as_list(value: Number) -> tuple[float, ...]:
    """Return a number column's value as a list, in which an empty cell has nothing."""
    return value if isinstance(value, tuple) else () if math.isnan(value) else (value,)

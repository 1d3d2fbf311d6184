"""Chooses the few records of a split that the report shows."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from clipshard.dataset.streaming import with_starts
from clipshard.report.inspection.splits import LabelTally, spread

_CLIPS_A_LABEL = 4
_CLIPS_WITH_NO_NUMBERS = 24
_NO_LABEL = -(2**63)

Occurrence = tuple[float, int]
"""A value, and how many times it has come before."""


def find_places(
    pieces: Iterable[tuple[NDArray[Any], NDArray[Any]]], wanted: Iterable[Occurrence]
) -> dict[Occurrence, int]:
    """Return the place of the record that has each occurrence. A piece is some values, and their records' places."""
    pending: dict[float, list[int]] = {}
    for value, rank in sorted(wanted, reverse=True):
        pending.setdefault(value, []).append(rank)
    seen, found = dict.fromkeys(pending, 0), dict[Occurrence, int]()
    for values, places in pieces:
        for value, ranks in pending.items():
            own = places[values == value]
            while ranks and ranks[-1] < seen[value] + len(own):
                rank = ranks.pop()
                found[value, rank] = int(own[rank - seen[value]])
            seen[value] += len(own)
        if not (pending := {value: ranks for value, ranks in pending.items() if ranks}):
            break
    return found


def _numbers(tables: Iterable[Any]) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    for start, table in with_starts(tables):
        lengths = pc.list_value_length(table["label"]).to_numpy()
        places, unlabelled = start + np.arange(len(table)), lengths == 0
        numbers = np.concatenate([pc.list_flatten(table["label"]).to_numpy(), np.full(unlabelled.sum(), _NO_LABEL)])
        yield numbers, np.concatenate([places.repeat(lengths), places[unlabelled]])


def choose(labels: LabelTally, tables: Iterable[Any], quota: int) -> list[tuple[int | None, int]]:
    """Return up to `quota` pairs of a label's number, or None for no label, and the place of a record that has it.

    `tables` have the index's `label` column. If there are too many classes, they are taken evenly from the commonest to
    the rarest. Every class gets its first record before any gets a second, and no record comes twice.
    """
    ranked = labels.ranked(labels.counts)
    shown = [ranked[rank] for rank in spread(len(ranked), max(quota - bool(labels.num_unlabelled), 1))]
    sizes = {number: labels.counts[number] for number in shown}
    if labels.num_unlabelled:
        sizes[_NO_LABEL] = labels.num_unlabelled
    each = min(max(quota // len(sizes), 1), _CLIPS_A_LABEL if ranked else _CLIPS_WITH_NO_NUMBERS)
    generator = np.random.default_rng(0)
    # The rarest go first, or a common class could take the only record that one of them has.
    # Each draws enough to have its own, even if all that the earlier ones take are among them.
    drawn = {
        number: generator.choice(size, min(size, each * turn), replace=False).tolist()
        for turn, (number, size) in enumerate(sorted(sizes.items(), key=lambda item: item[1]), 1)
    }
    places = find_places(_numbers(tables), ((number, rank) for number, ranks in drawn.items() for rank in ranks))
    chosen: list[tuple[int, int | None, int]] = []
    taken: set[int] = set()
    for number, ranks in drawn.items():
        fresh = sorted([place for rank in ranks if (place := places[number, rank]) not in taken][:each])
        taken.update(fresh)
        chosen += [(turn, None if number == _NO_LABEL else number, place) for turn, place in enumerate(fresh)]
    return [(number, place) for _, number, place in sorted(chosen, key=lambda choice: choice[0])][:quota]

"""Chooses the few records of a split that the report shows."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from clipshard.report.inspection.splits import spread

_CLIPS_A_LABEL = 4
_CLIPS_WITH_NO_NUMBERS = 24


def choose(labels: Any, quota: int) -> list[tuple[int | None, int]]:
    """Return up to `quota` pairs of a label's number, or None for no label, and the place of a record that has it.

    `labels` is the index's column. If there are too many classes, they are taken evenly from the commonest to the
    rarest. Every class gets its first record before any gets a second, and no record comes twice.
    """
    column = labels.combine_chunks()
    numbers = pc.list_flatten(column).to_numpy()
    owners = pc.list_parent_indices(column).to_numpy()
    unlabelled = np.flatnonzero(pc.list_value_length(column).to_numpy() == 0)
    classes, counts = np.unique(numbers, return_counts=True)
    ranked = classes[np.argsort(-counts, kind="stable")]
    shown = ranked[spread(len(ranked), max(quota - bool(len(unlabelled)), 1))]
    groups: dict[int | None, Any] = {int(number): owners[numbers == number] for number in shown}
    if len(unlabelled):
        groups[None] = unlabelled
    each = min(max(quota // len(groups), 1), _CLIPS_A_LABEL if len(classes) else _CLIPS_WITH_NO_NUMBERS)
    generator = np.random.default_rng(0)
    chosen: list[tuple[int, int | None, int]] = []
    taken: set[int] = set()
    # The rarest go first, or a common class could take the only record that one of them has.
    for number, places in sorted(groups.items(), key=lambda item: len(item[1])):
        drawn = generator.choice(places, min(len(places), each + len(taken)), replace=False).tolist()
        fresh = sorted([place for place in drawn if place not in taken][:each])
        taken.update(fresh)
        chosen += [(turn, number, place) for turn, place in enumerate(fresh)]
    return [(number, place) for _, number, place in sorted(chosen, key=lambda choice: choice[0])][:quota]

"""Puts the detectors' findings together, and gives the shots between them."""

from collections.abc import Iterable
from dataclasses import replace

from clipshard.curation.shots.compare import FrameComparer
from clipshard.curation.shots.cuts import find_cuts
from clipshard.curation.shots.dissolves import find_dissolves
from clipshard.curation.shots.fades import find_fades
from clipshard.curation.shots.frames import ThumbnailSequence, Transition

Shot = tuple[int, int | None]
"""A start and an end in microseconds. An end of None is the video's."""

_SHORTEST_US = 150_000
"""Less than this between two transitions is a mixed or a white frame of one edit, and no shot."""
_LONGEST_PAUSE_US = 5_000_000
"""A blank picture beside a fade is part of the fade. One that lasts longer than this is a shot."""


def find_transitions(sequence: ThumbnailSequence, sensitivity: float) -> list[Transition]:
    comparer = FrameComparer(sequence)
    found = list(find_cuts(sequence, comparer, sensitivity))
    if len(sequence.steps):
        found += find_fades(sequence, comparer)
        found += list(find_dissolves(sequence, comparer, found, sensitivity))
    return found


def shots_between(transitions: Iterable[Transition], end_us: int) -> list[Shot]:
    """Return the shots of a video. The transitions may overlap, and come in any order and in pieces."""
    found = list(transitions)

    def of_kind(*kinds: str) -> list[Transition]:
        return [each for each in found if each.kind in kinds]

    pauses = [each for each in _joined(of_kind("blank")) if each.end_us - each.start_us <= _LONGEST_PAUSE_US]
    fades = [each for each in _joined([*of_kind("fade"), *pauses]) if each.kind == "fade"]
    gaps = _joined([*fades, *of_kind("cut", "dissolve")])
    starts = [0, *(gap.end_us for gap in gaps)]
    ends = [*(gap.start_us for gap in gaps), end_us]
    shots: list[Shot] = [
        (start, None if end == end_us else end)
        for start, end in zip(starts, ends, strict=True)
        if end - start >= _SHORTEST_US
    ]
    return shots or [(0, None)]


def _joined(transitions: list[Transition]) -> list[Transition]:
    """Join the transitions that have no shot between them. One that holds a fade is a fade."""
    joined: list[Transition] = []
    for each in sorted(transitions):
        if joined and each.start_us - joined[-1].end_us < _SHORTEST_US:
            kind = "fade" if each.kind == "fade" else joined[-1].kind
            joined[-1] = replace(joined[-1], end_us=max(joined[-1].end_us, each.end_us), kind=kind)
        else:
            joined.append(each)
    return joined

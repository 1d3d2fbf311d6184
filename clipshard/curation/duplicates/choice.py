"""Decides which clips of a group are kept. A clip goes only for a kept one that a close look has found it in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipshard.curation.duplicates.comparison import Compared, Finding, place
from clipshard.curation.duplicates.groups import foremost, is_held_out
from clipshard.curation.duplicates.list_file import Remark
from clipshard.curation.duplicates.signature import OUTLINE, Placement

Compare = Callable[[Compared, Compared, Placement], Finding]

_MOST_PLACED, _MOST_LOOKS = 16, 3
"""Of the many clips by a fixed camera, a clip is held only against the nearest."""


@dataclass(frozen=True)
class Choice:
    keep: bool = True
    note: str = ""
    copy_of: str = ""


def choose(group: Sequence[Compared], settled: Mapping[str, frozenset[str]], compare: Compare) -> dict[str, Choice]:
    """Return a choice for each clip's stamp. All of the clips have records.

    `settled` has the clips that somebody chose to keep, each with the clips that were then listed beside it. Such a
    clip goes only for a held-out one that has come since.
    """
    chooser = _Chooser(group, settled, compare)

    def precedence(clip: Compared) -> tuple[object, ...]:
        return not is_held_out(clip.signed.split), clip.stamp not in settled, -clip.signed.length_us, _in_list(clip)

    for clip in sorted(group, key=precedence):
        chooser.judge(clip)
    return chooser.choices


def _in_list(clip: Compared) -> tuple[str, int, int]:
    return clip.signed.split, clip.found.entry.row, clip.signed.start_us


def _summary(clip: Compared) -> NDArray[np.float32]:
    """Return how a clip's outline is and varies, the same for its mirror image."""
    outlines = clip.signed.signature.samples["outline"].astype(np.float32)
    if not len(outlines):
        return np.zeros(2 * OUTLINE, np.float32)
    summary = np.concatenate([np.abs(outlines.mean(axis=0)), outlines.std(axis=0)])
    return np.asarray(summary / (np.linalg.norm(summary) + 1), np.float32)


class _Chooser:
    def __init__(self, group: Sequence[Compared], settled: Mapping[str, frozenset[str]], compare: Compare) -> None:
        self._group, self._settled, self._compare = group, settled, compare
        self._numbers = {clip: number for number, clip in enumerate(group)}
        self._summaries = np.array([_summary(clip) for clip in group])
        self._labels = np.array([hash(frozenset(clip.found.entry.label)) for clip in group])
        self._is_held_out = np.array([is_held_out(clip.signed.split) for clip in group])
        self._is_kept = np.zeros(len(group), np.bool_)
        self._copies: dict[Compared, list[Compared]] = {}
        self.choices: dict[str, Choice] = {}

    def judge(self, clip: Compared, may_replace: bool = True) -> None:
        remarks = []
        for holder, finding in self._findings(clip):
            remark = self._remark(clip, holder, finding)
            if remark == Remark.COPY and self._is_better(clip, holder, finding):
                if may_replace and holder.stamp not in self._settled and holder.lies_in(clip, -finding.delay_us):
                    return self._replace(holder, clip)
                remark = remark if holder.signed in foremost([holder.signed, clip.signed]) else Remark.LARGER
            if remark in (Remark.COPY, Remark.LEAK):
                return self._drop(clip, holder, remark)
            remarks.append(remark)
        is_first = not self._is_kept.any() or clip.stamp in self._settled
        note = next((remark for remark in remarks if remark != Remark.PICTURE), "" if is_first else Remark.PICTURE)
        return self._keep(clip, note)

    def _findings(self, clip: Compared) -> Iterator[tuple[Compared, Finding]]:
        """Compare a clip with the nearest kept ones: first with those whose leak it may be."""
        number = self._numbers[clip]
        would_leak = self._is_held_out & ~self._is_held_out[number]
        distances = np.linalg.norm(self._summaries - self._summaries[number], axis=1)
        distances += ~would_leak & (self._labels != self._labels[number])
        for pool in (would_leak,) if clip.stamp in self._settled else (would_leak, ~would_leak):
            kept = np.flatnonzero(pool & self._is_kept)
            nearest = (self._group[each] for each in kept[np.argsort(distances[kept], kind="stable")[:_MOST_PLACED]])
            unsettled = (holder for holder in nearest if holder.stamp not in self._settled.get(clip.stamp, ()))
            placed = [(holder, placement) for holder in unsettled if (placement := place(clip, holder))]
            looks = 0
            for holder, placement in sorted(placed, key=lambda pair: pair[1].distance):
                yield holder, (finding := self._compare(clip, holder, placement))
                if (looks := looks + (finding.remark == Remark.PICTURE)) == _MOST_LOOKS:
                    break

    @staticmethod
    def _remark(clip: Compared, holder: Compared, finding: Finding) -> Remark:
        if finding.remark != Remark.COPY:
            return finding.remark
        if clip.lies_in(holder, finding.delay_us):
            return Remark.COPY
        return Remark.LEAK if clip.signed.would_leak(holder.signed) else Remark.MORE

    @staticmethod
    def _is_better(clip: Compared, holder: Compared, finding: Finding) -> bool:
        if len(best := foremost([clip.signed, holder.signed])) == 1:
            return best[0] is clip.signed
        if finding.plainer:
            return finding.plainer > 0
        return _in_list(clip) < _in_list(holder)

    def _keep(self, clip: Compared, note: str) -> None:
        self._is_kept[self._numbers[clip]] = True
        self.choices[clip.stamp] = Choice(True, note)

    def _drop(self, clip: Compared, holder: Compared, note: str) -> None:
        self._is_kept[self._numbers[clip]] = False
        self.choices[clip.stamp] = Choice(False, note, holder.stamp)
        self._copies.setdefault(holder, []).append(clip)

    def _replace(self, holder: Compared, clip: Compared) -> None:
        """A copy of a copy may be no copy, so those that went for the holder are judged again."""
        self._keep(clip, self.choices[holder.stamp].note)
        self._drop(holder, clip, Remark.COPY)
        for copy in self._copies.pop(holder, []):
            self.judge(copy, may_replace=False)

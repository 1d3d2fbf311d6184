"""Turns what a player shows, cue by cue, into subtitles in which each word stands once."""

import dataclasses
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from clipshard.links.conceal import conceal_in_prose
from clipshard.notes import Note
from clipshard.records.rows import Subtitle

_WIDEST_GAP_US = 250_000
"""Cues that are no further apart follow each other at once."""
_LONGEST_HOLD_US = 20_000
"""YouTube holds each finished line for 10 ms before it moves the line up. Nobody says anything that fast."""
_MOST_ROLLING_LINES = 8


class BadSubtitles(ValueError):
    """The message lacks the file's name."""


class NoSubtitles(BadSubtitles):
    """There is no such file or track."""


@dataclass(frozen=True)
class Cue:
    start_us: int
    end_us: int
    runs: tuple[str, ...]
    """Its plain text, cut wherever the styling changes."""

    @cached_property
    def text(self) -> str:
        lines = "".join(self.runs).replace("\0", "").replace("\xa0", " ").split("\n")
        return "\n".join(filter(None, map(str.strip, lines)))


@dataclass(frozen=True)
class Transcript:
    subtitles: tuple[Subtitle, ...] = ()
    notes: tuple[Note, ...] = ()


def spoken(cues: Iterable[Cue]) -> tuple[Subtitle, ...]:
    """Return the subtitles in the order of their starts.

    A cue that is given twice, as in the layers of a sign or the pieces of a stream, counts once.
    """
    distinct = {(cue.start_us, cue.end_us, cue.text): cue for cue in cues}
    ordered = list(_without_highlights(sorted(distinct.values(), key=lambda cue: cue.start_us)))
    subtitles: list[Subtitle] = []
    for cue, text in zip(ordered, _new_texts(ordered), strict=True):
        if text:
            subtitles.append(Subtitle(start_us=cue.start_us, end_us=cue.end_us, text=conceal_in_prose(text)))
        elif cue.text:  # It only holds what the last one said.
            subtitles[-1] = dataclasses.replace(subtitles[-1], end_us=cue.end_us)
    return tuple(subtitles)


def _follows(before: Cue, cue: Cue) -> bool:
    return abs(cue.start_us - before.end_us) <= _WIDEST_GAP_US


def _without_highlights(cues: Sequence[Cue]) -> Iterator[Cue]:
    """Join the cues that show one sentence while a highlight moves from word to word."""
    start = None
    for cue, after in pairwise([*cues, None]):
        assert cue
        start = cue.start_us if start is None else start
        if not (after and _follows(cue, after) and _has_moved(cue, after)):
            yield cue if start == cue.start_us else dataclasses.replace(cue, start_us=start)
            start = None


def _has_moved(cue: Cue, after: Cue) -> bool:
    """A style for the whole cue is no highlight: it may be that of another speaker who says the same."""
    is_partly_styled = any(sum(bool(run.strip()) for run in each.runs) > 1 for each in (cue, after))
    return after.text == cue.text and after.runs != cue.runs and is_partly_styled


def _new_texts(cues: Sequence[Cue]) -> Iterator[str]:
    """Yield each cue's text. Where the captions roll, that is only what the cue adds to the screen.

    People repeat themselves too, so one cue that begins as the last one ended is not enough. A neighbour must do so
    too, or most of the track.
    """
    added = [*(cue.text for cue in cues[:1]), *(_added(before, cue) for before, cue in pairwise(cues))]
    carries = [new != cue.text for new, cue in zip(added, cues, strict=True)]
    all_roll = 2 * sum(carries) > max(2, sum(bool(cue.text) for cue in cues))
    for place, (cue, new) in enumerate(zip(cues, added, strict=True)):
        yield new if all_roll or not new or sum(carries[max(place - 1, 0) : place + 2]) > 1 else cue.text


def _added(before: Cue, cue: Cue) -> str:
    """Return a cue's text without the lines that stay on the screen from the one before."""
    lines = before.text.split("\n")[-_MOST_ROLLING_LINES:]
    for kept in ("\n".join(lines[first:]) for first in range(len(lines) if before.text else 0)):
        if cue.text.startswith(kept):
            rest = cue.text[len(kept) :]
            is_held = not rest and cue.end_us - cue.start_us <= _LONGEST_HOLD_US
            # Chinese and Japanese have no spaces between their words.
            has_grown = bool(rest) and (rest[0] == " " or unicodedata.east_asian_width(rest[0]) == "W")
            if rest.startswith("\n") or ((is_held or has_grown) and _follows(before, cue)):
                return rest.lstrip()
    return cue.text

"""Holds the records of two clips that look alike against each other."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xxhash

from clipshard import storage
from clipshard.curation.duplicates.groups import LOOSE, SignedClip
from clipshard.curation.duplicates.list_file import Remark
from clipshard.curation.duplicates.overlay import ClipFrames
from clipshard.curation.duplicates.pictures import match
from clipshard.curation.duplicates.signature import Placement, placements
from clipshard.curation.duplicates.sounds import sound_alike
from clipshard.curation.duplicates.verdicts import Found
from clipshard.records.fields import HEAD
from clipshard.records.record_format import Contents
from clipshard.storage.own_folders import META

_REVISION = 1
"""Raise this when a change makes new findings unlike the stored ones."""
_SAME_TIME_US = 50_000
_MOST_OVERHANG_US = 200_000
"""A clip may stick out of the one that holds it by this much, or by a tenth of its length if that is less."""


@dataclass(frozen=True, eq=False)
class Compared:
    """A clip of a group."""

    signed: SignedClip
    found: Found
    stamp: str

    def lies_in(self, other: "Compared", delay_us: int) -> bool:
        length = self.signed.length_us
        overhang = max(-delay_us, 0) + max(delay_us + length - other.signed.length_us, 0)
        return overhang <= min(_MOST_OVERHANG_US, length // 10)


class Finding(NamedTuple):
    remark: Remark
    """COPY if the clips are the same for as long as both run."""
    delay_us: int = 0
    """From the other clip's start to this one's."""
    plainer: int = 0


def place(clip: Compared, other: Compared) -> Placement | None:
    """Return the likeliest place of a clip in the other. Of equal ones, as in a still, it is one that fits."""
    if clip.signed.shared_us(other.signed):
        return Placement((clip.signed.start_us - other.signed.start_us) / 1e6, is_mirrored=False)

    def doubt(placement: Placement) -> float:
        fits = clip.lies_in(other, round(placement.delay * 1e6))
        return placement.distance if fits else 1.5 * placement.distance + 0.005

    return min(placements(clip.signed.signature, other.signed.signature, LOOSE), key=doubt, default=None)


class Comparer:
    """Compares records, and keeps its findings in `_meta/signatures/` for the next search."""

    def __init__(self, output: str, on_record: Callable[[], object]) -> None:
        self._path, self._on_record = storage.join(output, META, "signatures", "findings.json"), on_record
        self._known: dict[str, Finding] = {}
        self._used: dict[str, Finding] = {}
        self.read: set[str] = set()
        """The stamps of the clips whose records were read."""
        with suppress(FileNotFoundError, ValueError, TypeError, AttributeError):  # Then they are made again.
            stored = json.loads(storage.read(self._path)).items()
            self._known = {key: Finding(Remark(remark), *rest) for key, (remark, *rest) in stored}

    def save(self, is_done: bool) -> None:
        findings = self._used if is_done else self._known | self._used
        if findings != self._known:
            storage.write(self._path, json.dumps(findings, sort_keys=True).encode())

    def compare(self, clip: Compared, other: Compared, placement: Placement) -> Finding:
        if finding := _by_index(clip, other):
            return finding
        records = [(each.stamp, each.found.entry.checksum, each.found.entry.length) for each in (clip, other)]
        key = xxhash.xxh3_64_hexdigest(ascii([_REVISION, records]).encode())
        if not (finding := self._known.get(key) or self._used.get(key)):
            finding = _by_records(clip, other, placement)
            self.read.update((clip.stamp, other.stamp))
            self._on_record()
        self._used[key] = finding
        return finding


def _by_index(clip: Compared, other: Compared) -> Finding | None:
    own, theirs = clip.signed, other.signed
    if clip.signed.would_leak(other.signed):
        return Finding(Remark.COPY, own.start_us - theirs.start_us) if own.shared_us(theirs) else None
    if set(clip.found.entry.label) != set(other.found.entry.label):
        return Finding(Remark.LABEL)
    apart_us = max(abs(own.start_us - theirs.start_us), abs(own.end_us - theirs.end_us))
    return Finding(Remark.TIMES) if own.video == theirs.video and apart_us > _SAME_TIME_US else None


def _by_records(clip: Compared, other: Compared, placement: Placement) -> Finding:
    own, theirs = (each.found.split.contents(each.found.entry) for each in (clip, other))
    is_leak = clip.signed.would_leak(other.signed)
    if not is_leak and set(own.captions) != set(theirs.captions):
        return Finding(Remark.CAPTION)
    if not is_leak and _annotations(clip, own) != _annotations(other, theirs):
        return Finding(Remark.ANNOTATIONS)
    if (matched := match(_footage(own), _footage(theirs), placement, forgives_moments=is_leak)) is None:
        return Finding(Remark.PICTURE)
    own_lead, their_lead = (each.timestamps()[0] - each.facts.start_us for each in (own, theirs))
    delay_us = round(matched.delay * 1e6) + their_lead - own_lead
    difference = None if is_leak else _heard_difference(clip, other, own, theirs, delay_us)
    return Finding(difference or Remark.COPY, delay_us, matched.plainer)


def _footage(contents: Contents) -> ClipFrames:
    times, facts = np.array(contents.timestamps()), contents.facts
    scale = min(facts.source_height, facts.source_width) / min(facts.height, facts.width)
    return ClipFrames((times - times[0]) / 1e6, contents.frames, scale or 1.0)


def _annotations(clip: Compared, contents: Contents) -> dict[str, str]:
    """Return each column and annotation as text, in which NaN equals NaN and times count from the clip's start."""

    def plain(name: str, value: Any) -> object:
        if isinstance(value, dict):
            return {column: plain(column, values) for column, values in value.items()}
        if isinstance(value, np.ndarray):
            return (value - contents.facts.start_us if name.endswith("_us") else value).tolist()
        return value

    fields = (field for field in clip.found.split.description.fields if field.part == HEAD)
    return {field.name: repr(plain("", contents.value(field))) for field in fields}


def _heard_difference(clip: Compared, other: Compared, own: Contents, theirs: Contents, delay_us: int) -> Remark | None:
    if clip.signed.video == other.signed.video:
        return None
    if any(each.facts.has_audio and each.facts.sample_rate and not each.format.stores_sound for each in (own, theirs)):
        return Remark.UNHEARD  # Features were made of it.
    sounds = [each.mono(each.facts.sample_rate) if each.format.stores_sound else None for each in (own, theirs)]
    rates = {each.facts.sample_rate for each in (own, theirs)} - {0}
    is_alike = len(rates) < 2 and sound_alike(sounds[0], sounds[1], max(rates, default=1), delay_us / 1e6)
    return None if is_alike else Remark.SOUND

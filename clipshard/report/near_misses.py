"""Shows for each rule the dropped clips that came nearest to passing it. They have no records, so videos are read."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from clipshard.curation.condition import Clause, parse_condition
from clipshard.dataset.description import Description
from clipshard.dataset.entries import Entry, to_entries
from clipshard.dataset.split import Split
from clipshard.errors import StorageError, UsageError, VideoError
from clipshard.links.address import is_link
from clipshard.links.locations import under
from clipshard.manifest.locate import find
from clipshard.media.sampling import Span
from clipshard.media.units import MICROSECONDS
from clipshard.report import pictures
from clipshard.report.inspection.splits import lengths_us
from clipshard.settings import Settings
from clipshard.settings.config import resolve
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.plan.rules import FACT_NAMES, TOO_FEW_FRAMES, TOO_SHORT
from clipshard.storage.threads import threaded_map

_CLIPS_A_RULE, _LONG_SIDE, _LONGEST_US = 4, 120, 20 * MICROSECONDS
_TO_OPEN = ("encoding", "image_rate", "image_pattern", "path_template", "decoder_timeout", "decoder_memory_mb")
_GLIMPSE = {"num_frames": 3, "max_pixels": 4 * _LONG_SIDE**2, "workers": 2}


@dataclass(frozen=True)
class Miss:
    entry: Entry
    values: dict[str, float]
    """Those that the rule tests."""
    frames: tuple[pictures.Thumbnail, ...] = ()
    why_unseen: str = ""


@dataclass(frozen=True)
class DroppedByRule:
    rule: str
    count: int
    is_ranked: bool
    """False if the rule has no threshold to be near."""
    misses: list[Miss]


def clauses_of(description: Description) -> tuple[Clause, ...]:
    with suppress(UsageError):  # A later release may have written it.
        return parse_condition(keep) if (keep := description.settings["keep"]) else ()
    return ()


def near_misses(split: Split, most_pictured: int) -> list[DroppedByRule]:
    """Return the rules, the one that dropped most first. Up to `most_pictured` clips get pictures."""
    clauses = {clause.text: clause for clause in clauses_of(split.description)}
    counts = dict(sorted(split.description.dropped.items(), key=lambda item: -item[1]))
    nearest: dict[str, list[tuple[float, Entry]]] = {rule: [] for rule in counts}
    for table in split.dropped_tables():
        for rule, found in nearest.items():
            own = table.filter(pc.equal(table["dropped_by"], rule))
            gaps = _gaps(own, rule, clauses.get(rule))
            best = np.argsort(gaps, kind="stable")[:_CLIPS_A_RULE]
            found += zip(gaps[best].tolist(), to_entries(own.take(best)), strict=True)
            found[:] = sorted(found, key=lambda pair: pair[0])[:_CLIPS_A_RULE]
    ranks = [(rank, rule) for rank in range(_CLIPS_A_RULE) for rule in counts if rank < len(nearest[rule])]
    misses = [_miss(nearest[rule][rank][1], clauses.get(rule)) for rank, rule in ranks]
    if shown := misses[:most_pictured]:
        misses[:most_pictured] = _with_pictures(shown, split.description)
    return [
        DroppedByRule(
            rule,
            count,
            rule in (*clauses, TOO_SHORT, TOO_FEW_FRAMES),
            [miss for miss in misses if miss.entry.dropped_by == rule],
        )
        for rule, count in counts.items()
    ]


def _gaps(table: Any, rule: str, clause: Clause | None) -> NDArray[np.float64]:
    """Return how far each clip is from passing."""
    seconds: NDArray[np.float64] = lengths_us(table) / MICROSECONDS
    if clause is None:
        return -seconds if rule in (TOO_SHORT, TOO_FEW_FRAMES) else np.zeros(len(table))
    there = {name: table[name].to_numpy().astype(np.float64) for name in clause.names if name in table.column_names}
    return clause.gaps({name: np.full(len(table), np.nan) for name in clause.names} | {"seconds": seconds} | there)


def _miss(entry: Entry, clause: Clause | None) -> Miss:
    known = {name: float(getattr(entry.facts, name)) for name in FACT_NAMES} | dict(entry.scores)
    names = clause.names if clause else ["seconds"] * (entry.dropped_by in (TOO_SHORT, TOO_FEW_FRAMES))
    return Miss(entry, {name: known[name] for name in names if name in known})


def _with_pictures(misses: list[Miss], description: Description) -> list[Miss]:
    settings = resolve({name: description.settings[name] for name in _TO_OPEN}, _GLIMPSE)
    located = under(description.settings["video_root_path"] or "")

    def pictured(miss: Miss) -> Miss:
        entry, facts = miss.entry, miss.entry.facts
        if is_link(location := located(entry.source)):
            return replace(miss, why_unseen="the report fetches no links")
        try:
            location, version = find(location, settings)
            if entry.source_version not in ("", version):
                return replace(miss, why_unseen="the video has changed")
            length_us = min(facts.end_us - facts.start_us or _LONGEST_US, _LONGEST_US)
            return replace(miss, frames=tuple(pool.run(_Glimpse(location, facts.start_us, facts.start_us + length_us))))
        except (VideoError, StorageError, UsageError) as error:
            return replace(miss, why_unseen=f"the video can't be read ({getattr(error, 'reason', error)})")

    with closing(Pool(settings, alone=True)) as pool:
        return list(threaded_map(pictured, misses, settings.worker_count))


@dataclass(frozen=True)
class _Glimpse:
    """A decoder process's task."""

    location: str
    start_us: int
    end_us: int

    def run(self, settings: Settings) -> Iterator[pictures.Thumbnail]:
        from clipshard.media.decoding.clips import ClipDecoder, open_source
        from clipshard.media.decoding.output import into_lists
        from clipshard.media.picture.renderer import Renderer

        with open_source(self.location, settings) as decoder:
            clips = ClipDecoder(decoder, settings, into_lists(Renderer(settings.interpolation).rgb))
            ((_, media),) = clips.decode([Span.of(self.start_us, self.end_us)])
        if isinstance(media, VideoError):
            raise media
        yield from (pictures.thumbnail(*each, _LONG_SIDE) for each in zip(media.frames, media.times_us, strict=True))

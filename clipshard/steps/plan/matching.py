"""Brings each video's rows together with its published records, and sorts the unchanged videos from the others."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

from clipshard.dataset.description import Description
from clipshard.dataset.entries import SCHEMA, Line, getter, to_entry
from clipshard.flow import GROUP_ROWS, Flow, Items, Sent, by_kind, dealt, to_total
from clipshard.links.locations import under
from clipshard.manifest.read import Read, placed_rows, positions
from clipshard.manifest.survey import Listing
from clipshard.records.rows import Row
from clipshard.settings import Settings
from clipshard.steps.plan.indexing import Indexed, usable_lines
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.listing import row_finisher
from clipshard.steps.plan.probe import Times
from clipshard.steps.plan.published import Earlier, Published
from clipshard.steps.plan.tally import Tally
from clipshard.steps.plan.unchanged import Stamper, has_version, may_be_unchanged
from clipshard.steps.plan.upgrade import media_fingerprints
from clipshard.steps.plan.videos import listed_videos
from clipshard.steps.plan.watch import Step
from clipshard.storage.threads import REQUESTS, threaded_map

_source, _ROW = getter("source"), SCHEMA.names.index("row")
_origin, _placed = getter("shard", "row_start_us", "row_end_us", "source_version"), getter("stamp", "shard", "length")


class Former(list[Line]):
    """The entries of the published records of videos that have changed, or that are no longer listed."""


class Stamps(list[tuple[str, int]]):
    """Rows' ids, each with its stamp."""


Member = tuple[Line, int, Any]
"""An entry, its row's position, and what to write for it: None for a published record that stays as it is."""


def match(
    flow: Flow, job: Job, read: Read, indexed: Indexed, labels: Any, takes_unchanged: bool = True
) -> Mapping[str, Items]:
    """The outputs are `videos`, to be planned; `members` and `dropped`, of the unchanged ones; and `former`."""
    inputs = [read.rows, positions(flow, read), indexed.lines]
    return flow.step("MatchRows", _match, inputs, job, read.listing, indexed.earlier, labels, takes_unchanged)


def _match(
    group: int,
    given: Iterable[Any],
    job: Job,
    listing: Listing,
    earlier: Description | None,
    labels: dict[str, int],
    takes_unchanged: bool,
) -> Sent:
    job.check_running()
    recipe, settings, batches = job.workspace.recipe, job.settings, by_kind(given)
    stamper, root = Stamper(recipe, labels), settings.video_root_path or ""
    rows: dict[str, list[tuple[Row, dict[str, Any], int]]] = defaultdict(list)
    for row, changes in placed_rows(batches, listing):
        rows[row.video_path].append((row, changes, stamper(row)))
    usable, others = usable_lines(batches, earlier, job.paths) if earlier else ([], [])
    if earlier and earlier.media_fingerprint not in media_fingerprints(settings):
        usable, others = [], [*usable, *others]
    lines, spoiled = _by_video(usable), _by_video(others)

    if takes_unchanged and earlier and not (settings.recompute or deals_afresh(settings, earlier)):
        sure = _unchanged(rows, {path: own for path, own in lines.items() if path not in spoiled}, settings)
        yield from _kept(group, [(rows.pop(path), lines.pop(path)) for path in sure], job)

    finished, before = row_finisher(root, labels), Earlier.of(earlier, recipe) if earlier and usable else None
    for path, listed in rows.items():
        made_from: dict[Times, set[str]] = {}
        for shard, start, end, version in map(_origin, [*lines.get(path, ()), *spoiled.get(path, ())]):
            if shard >= 0:
                made_from.setdefault((start, end), set()).add(version)
        records = [_published(line, job, earlier, before) for line in lines.get(path, ())] if earlier and before else []
        for video in listed_videos([*(finished(row, changes) for row, changes, _ in listed), *records], made_from):
            yield "videos", group, video
    former = (line for each in (lines, spoiled) for own in each.values() for line in own if _origin(line)[0] >= 0)
    yield from dealt("former", ((job.outcome_group(_source(line)), line) for line in former), Former)
    stamps = ((job.outcome_group(path), (row.id, stamp)) for path, own in rows.items() for row, _, stamp in own)
    yield from dealt("former", stamps, Stamps)


def deals_afresh(settings: Settings, earlier: Description) -> bool:
    """Tell whether the records leave their shards, and are dealt out as in a first build."""
    has_same_order = all(earlier.settings[name] == getattr(settings, name) for name in ("shuffle_csv", "seed"))
    return settings.reshard or settings.num_shards not in (-1, len(earlier.shards)) or not has_same_order


def _by_video(lines: Iterable[Line]) -> dict[str, list[Line]]:
    found: dict[str, list[Line]] = {}
    for line in lines:
        found.setdefault(_source(line), []).append(line)
    return found


def _published(line: Line, job: Job, earlier: Description, before: Earlier) -> Published:
    entry = to_entry(line)
    return Published(entry, None if entry.dropped_by else job.paths.file(earlier.shards[entry.shard].name), before)


def _unchanged(
    rows: Mapping[str, list[tuple[Row, Any, int]]], lines: Mapping[str, list[Line]], settings: Settings
) -> list[str]:
    located, candidates = under(settings.video_root_path or ""), {}
    for path, listed in rows.items():
        version = path in lines and may_be_unchanged([stamp for _, _, stamp in listed], lines[path])
        if version and len({row.location for row, _, _ in listed}) == 1:
            candidates[path] = located(listed[0][0].location), version
    remote = next((location for location, _ in candidates.values() if "://" in location), "")
    threads = max(REQUESTS, settings.max_downloads) if remote else 1
    return list(
        compress(candidates, threaded_map(lambda each: has_version(*each, settings), candidates.values(), threads))
    )


def _kept(group: int, videos: Sequence[tuple[list[tuple[Row, Any, int]], list[Line]]], job: Job) -> Sent:
    tally, members, dropped = Tally(), list[tuple[int, Member]](), list[Member]()
    for listed, lines in videos:
        places = {stamp: changes for _, changes, stamp in listed}
        tally.counts["unchanged rows"] += len(listed)
        for line in lines:
            stamp, shard, length = _placed(line)
            member = (*line[:_ROW], places[stamp]["number"], *line[_ROW + 1 :]), places[stamp]["position"], None
            if shard < 0:
                dropped.append(member)
            else:
                members.append((shard, member))
                tally.staying[shard] += length
    tally.counts.update(unchanged=len(members), records=len(members))
    yield from dealt("members", members)
    yield from send_dropped(dropped, tally)
    yield to_total(group, tally, job.outcome_groups)
    if job.progress and videos:
        job.progress.advance(Step.DECODING, tally.counts["unchanged rows"])


_rule = getter("dropped_by")


def send_dropped(members: Sequence[Member], tally: Tally) -> Sent:
    """Count dropped clips, and send them on by the stretch of the list that their rows are in."""
    for line, _, _ in members:
        tally.dropped[_rule(line)] += 1
        tally.dropped_scores.update(line[-1])
        tally.dropped_parts.add(line[_ROW] // GROUP_ROWS)
    return dealt("dropped", ((member[0][_ROW] // GROUP_ROWS, member) for member in members))

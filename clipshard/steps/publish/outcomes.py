"""Goes through the clips and failures of some videos: accounts for them, and sends each to its shard or its list."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from clipshard.dataset.description import Description
from clipshard.dataset.entries import Entry, head_hash, to_entry, to_line
from clipshard.dataset.failures import Failure
from clipshard.flow import GROUP_ROWS, Sent, by_kind, dealt, group_of, to_total, total
from clipshard.records import tfrecord
from clipshard.records.facts import ClipFacts
from clipshard.settings import MEDIA_REVISION
from clipshard.steps.extract.feature_shapes import odd_shape, shapes_of, usual_shapes
from clipshard.steps.plan.blobs import PublishedBlob, PublishedRecord
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.job import Job
from clipshard.steps.plan.matching import Former, Member, Stamps, deals_afresh, send_dropped
from clipshard.steps.plan.rules import TOO_SHORT, Rules
from clipshard.steps.plan.tally import Tally
from clipshard.steps.publish.accounting import account

LOTS = 2**18
"""New records are given to shards in so many lots, by a hash of their ids."""


class Outcomes(list[Clip | Failure]):
    pass


def by_video(outcomes: Sequence[Clip | Failure], job: Job) -> Sent:
    paths = (each.video_path if isinstance(each, Failure) else each.row.video_path for each in outcomes)
    yield from dealt("outcomes", zip(map(job.outcome_group, paths), outcomes, strict=True), Outcomes)
    if has_open_shapes(job):
        shapes = Counter(
            shape for each in outcomes if isinstance(each, Clip) and not each.dropped_by for shape in shapes_of(each)
        )
        yield to_total(len(outcomes) + shapes.total(), Tally(shapes=shapes), job.outcome_groups)


def has_open_shapes(job: Job) -> bool:
    return not all(planned.feature.has_one_shape for planned in job.workspace.recipe.features)


def choose_shapes(_: int, tallies: Iterable[Tally], earlier: Description | None) -> Sent:
    """Records that stay as they are keep their shapes, however many new clips have another."""
    tally = total(tallies)
    published = (
        {each.name: each.type.form(each) for each in earlier.fields} if earlier and tally.counts["unchanged"] else {}
    )
    yield "shapes", 0, usual_shapes(tally.shapes.items()) | published


def settle_outcomes(
    group: int, given: Iterable[Any], job: Job, earlier: Description | None, shapes: Mapping[str, str] | None
) -> Sent:
    job.check_running()
    batches, recipe, tally = by_kind(given), job.workspace.recipe, Tally()
    failures, clips, dropped = list[Failure](), list[Clip](), list[Clip]()
    for each in batches[Outcomes]:
        outcome = (shapes and isinstance(each, Clip) and not each.dropped_by and odd_shape(each, shapes)) or each
        (failures if isinstance(outcome, Failure) else dropped if outcome.dropped_by else clips).append(outcome)  # type: ignore[arg-type]
    twins_serve = not (job.settings.transform_takes_clip or recipe.computes_while_decoding)
    found = account(list(map(to_entry, batches[Former])), clips, failures, dropped, twins_serve)
    tally.counts.update(records=len(clips), removed=found.removed, by_rule=found.dropped, lost=len(found.lost))
    tally.name("lost", found.lost)
    _count(tally, clips, dropped, failures)

    stamps = dict(batches[Stamps])

    def stamp_of(clip: Clip) -> int:
        """The index does not hold these, so such a clip must be made again in every build."""
        return 0 if clip.vanished or clip.annotation_notes or clip.row.notes else stamps[clip.row.id]

    placed, unplaced = [], []
    stays = earlier is not None and not deals_afresh(job.settings, earlier)
    for place, clip in enumerate(clips):
        before = found.forerunners.get(place) if stays else None
        with job.noting_damage() if clip.revision != MEDIA_REVISION else nullcontext():
            member, length = _member(
                clip,
                stamp_of(clip),
                before,
                job.paths.file(earlier.shards[before.shard].name) if earlier and before else "",
            )
        if before:
            placed.append((before.shard, member))
            tally.staying[before.shard] += length
        else:
            unplaced.append(member)
            tally.arriving[group_of(clip.id, LOTS)] += length
    yield from dealt("members", placed)
    if unplaced:
        yield "unplaced", group, unplaced
    listed = [
        (to_line(_listed(clip, recipe.rules).entry(stamp=stamp_of(clip))), clip.row.position, None) for clip in dropped
    ]
    yield from send_dropped(listed, tally)
    yield from dealt("failures", ((each.row // GROUP_ROWS, each) for each in failures))
    yield to_total(group, tally, job.outcome_groups)


def _count(tally: Tally, clips: Sequence[Clip], dropped: Sequence[Clip], failures: Sequence[Failure]) -> None:
    """Count what the index will not tell."""
    vanished = [clip for clip in clips if clip.vanished]
    decoded = {
        "decoded": sum(clip.decoded for clip in clips),
        "decoded and dropped": sum(clip.decoded for clip in dropped),
    }
    tally.counts.update(decoded, vanished=len(vanished))
    tally.name("vanished", (clip.row.video_path for clip in vanished))
    for clip in vanished:
        for name in clip.given_up:
            tally.name(f" {name}", [clip.row.video_path])
    tally.computed.update(part.name for clip in (*clips, *dropped) for part in clip.parts if part.computed)
    tally.notes.update(str(note) for clip in clips for note in clip.annotation_notes)
    tally.notes.update(
        str(note) for note, _ in {(note, clip.row.video_path) for clip in clips for note in clip.row.notes}
    )
    tally.fields.update(field for clip in clips for part in clip.parts for field in part.fields)
    for failure in failures:
        tally.fail(failure)


def _member(clip: Clip, stamp: int, before: Entry | None, shard_path: str) -> tuple[Member, int]:
    """Also return the record's length. If it is, byte for byte, its forerunner, there is nothing to write."""
    head, blobs = clip.head(), clip.blobs()
    old = PublishedRecord.of(shard_path, before) if before else PublishedRecord(shard_path, 0, 0, 0, 0)
    length = tfrecord.HEADER + len(head) + sum(blob.length for blob in blobs) + old.outline_length + tfrecord.FOOTER
    place = PublishedRecord(
        shard_path,
        *(old.offset, length, old.checksum, head_hash(head)),
        *(old.outline_length, old.outline_checksum, old.part_places),
    )
    is_same = all(isinstance(blob, PublishedBlob) and blob.record == place for blob in blobs) and bool(blobs)
    return (to_line(clip.entry(0, place, stamp)), clip.row.position, None if is_same else (head, blobs)), length


def _listed(clip: Clip, rules: Rules) -> Clip:
    """List no more than a first build knows, which decodes few short clips."""
    if clip.dropped_by != TOO_SHORT:
        return clip
    start, end, row = clip.facts.start_us, clip.facts.end_us, clip.row
    if not clip.segments and row.end_us is not None and rules.is_too_short(row.end_us - start):
        end = row.end_us
    return dataclasses.replace(clip, facts=ClipFacts(start, end), media=None, parts=())

"""Cuts a video's rows into clips, by shots and by `segment_seconds`, and groups neighbouring clips into batches."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from clipshard.dataset.failures import Failure
from clipshard.errors import Reason, VideoError
from clipshard.manifest.pieces import RowPieces
from clipshard.media.units import MICROSECONDS
from clipshard.records.facts import ClipFacts
from clipshard.records.rows import Row
from clipshard.settings import Settings
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.probe import Ask, Times, end_of, known_end, run_whole, shots_of
from clipshard.steps.plan.requests import Batch, ClipRequest, RowRequest, VideoRequest
from clipshard.steps.plan.rules import NO_SHOT, SLIVER_US, TOO_SHORT
from clipshard.steps.plan.trimmed import check_trimmed, listed_length
from clipshard.steps.plan.workspace import Workspace

_LONGEST_BATCH_US = 60 * MICROSECONDS
_SHORTEST_BATCH_US = 15 * MICROSECONDS
_WIDEST_GAP_US = 10 * MICROSECONDS
_MOST_CLIPS = 256
_MOST_SEGMENTS = 1_000_000
_USUAL_RATE = 10


@dataclass(frozen=True)
class Extent:
    """What is known of a video whose rows are cut."""

    end_us: int
    shots: list[Times] | None
    interval_us: int
    """The time between two samples. Cutting leaves out a remainder that is shorter."""


def into_batches(video: VideoRequest, workspace: Workspace, pool: Pool) -> Iterator[Batch | Clip | Failure]:
    """Account for all that is left of a video's rows. The Clips are those that are dropped without being decoded."""
    settings, requests = workspace.settings, []

    @cache
    def ends_badly() -> bool:
        return any(run_whole(pool, Ask("ends_badly", video.location)))

    try:
        extent = _extent(video, workspace, pool) if settings.cuts_rows else None
    except VideoError as error:
        yield from (failure for left in video.rows for failure in left.failures(error, video.version))
        return
    file_end = extent.end_us if extent else None
    if not file_end and any(listed_length(left.row) for left in video.rows):
        file_end = known_end(video.location, workspace.recipe.decodes_frames, pool)
    for left in video.rows:
        try:
            check_trimmed(left.row, file_end)
            planned = list(_plan_row(left, video.version, extent, ends_badly, workspace))
        except VideoError as error:
            yield from left.failures(error, video.version)
            continue
        requests += [each for each in planned if isinstance(each, ClipRequest)]
        yield from (each for each in planned if isinstance(each, Clip))
    for group in neighbours(requests, settings.worker_count) if len(requests) != 1 else [requests]:
        yield Batch(video.location, video.version, tuple(group))


def _extent(video: VideoRequest, workspace: Workspace, pool: Pool) -> Extent:
    settings, has_frames, shots = workspace.settings, workspace.recipe.decodes_frames, None
    end = end_of(video.location, has_frames, pool)
    if settings.split_shots and end:
        shots = shots_of(video.location, (video.rows[0].row.video_path, video.version), end, workspace, pool)
    rate = None
    if has_frames and settings.num_frames is None:
        (rate,) = run_whole(pool, Ask("stated_rate", video.location)) if settings.fps == "native" else [settings.fps]
    return Extent(end, shots, round(MICROSECONDS / (rate or _USUAL_RATE)))


def _plan_row(
    left: RowRequest, version: str, extent: Extent | None, ends_badly: Callable[[], bool], workspace: Workspace
) -> Iterator[ClipRequest | Clip]:
    row, recipe, video_end = left.row, workspace.recipe, extent.end_us if extent else None

    def reach(end: int | None) -> int:
        return min(filter(None, (end, video_end)), default=0)

    def is_too_short(start: int, end: int | None) -> bool:
        return reach(end) > start and recipe.rules.is_too_short(reach(end) - start)

    def dropped(own: Row, times: Times, segment: int, segments: int, rule: str) -> Clip:
        facts = ClipFacts(times[0], reach(times[1]))
        return Clip(own, segment, segments, facts, recipe.format, version, None, dropped_by=rule).with_own_annotations()

    pieces, failing = _pieces(row, extent, workspace.settings), None
    if video_end is not None and row.start_us < video_end < (row.end_us or math.inf):
        # What is left of a file that was cut short may be too short to keep, or hold no shot. It must fail even so.
        is_open = bool(pieces) and (pieces[-1][1] or math.inf) > video_end
        if (not is_open or is_too_short(*pieces[-1])) and ends_badly():
            pieces += [] if is_open else [(reach(pieces[-1][1]) if pieces else row.start_us, row.end_us)]
            failing = len(pieces) - 1
    if not pieces:
        yield dropped(row, (row.start_us, row.end_us), 0, 0, NO_SHOT)
    count, shares = 0 if video_end is None else len(pieces), RowPieces(row)
    for segment, (start, end) in enumerate(pieces):
        if segment in left.done:
            continue
        own = shares.piece(start, end, segment, count)
        if is_too_short(start, end) and segment != failing:
            yield dropped(own, (start, end), segment, count, TOO_SHORT)
        else:
            yield ClipRequest(own, start, end, segment, count, left.published.get(segment))


def _pieces(row: Row, extent: Extent | None, settings: Settings) -> list[Times]:
    pieces: list[Times] = [(row.start_us, row.end_us)]
    if extent is None or row.start_us >= extent.end_us:  # It then fails as it would without cutting.
        return pieces
    if extent.shots is not None:
        pieces = _shots_within(row, extent.shots, extent)
    if length := settings.segment_seconds:
        return [each for piece in pieces for each in windows(piece, extent, length, settings.segment_hop or length)]
    return pieces


def _shots_within(row: Row, shots: list[Times], extent: Extent) -> list[Times]:
    def length(times: Times) -> int:
        return min(times[1] or extent.end_us, extent.end_us) - times[0]

    cut = {shot: (max(shot[0], row.start_us), min(filter(None, (shot[1], row.end_us)), default=None)) for shot in shots}
    pieces = {shot: piece for shot, piece in cut.items() if length(piece) > SLIVER_US}
    # A row's own times often take in a frame or two of the shots around it.
    kept = [p for shot, p in pieces.items() if length(p) + SLIVER_US >= min(extent.interval_us, length(shot))]
    return kept or list(pieces.values())


def windows(piece: Times, extent: Extent, seconds: Fraction, hop: Fraction) -> list[Times]:
    """Return windows over a piece, up to the first that reaches its end.

    That one keeps the piece's own end, so it is clamped, or fails, as the whole piece would.
    """
    start, end = piece
    size, step = seconds * MICROSECONDS, hop * MICROSECONDS
    length = min(end or extent.end_us, extent.end_us) - start - SLIVER_US
    count = max(1, min(1 + math.ceil((length - size) / step), math.ceil(length / step)))
    if count > 1 and length - (count - 1) * step + 2 * SLIVER_US < min(Fraction(extent.interval_us), size):
        count -= 1
    if count > _MOST_SEGMENTS:
        detail = f"{length / MICROSECONDS:,.0f} s would be {count:,} segments. Raise segment_seconds."
        raise VideoError(Reason.TOO_LARGE, detail)
    offsets = (k * step for k in range(count))
    return [(start + round(at), start + round(at + size) if at + size < length else end) for at in offsets]


def neighbours(requests: Sequence[ClipRequest], workers: int) -> Iterator[list[ClipRequest]]:
    """Group clips that lie close together, in even batches, so that even one video keeps every worker busy."""
    if not requests:
        return
    ordered = sorted(requests, key=lambda request: request.start_us)
    spread = ordered[-1].start_us - ordered[0].start_us + 1
    pieces = math.ceil(spread / _LONGEST_BATCH_US / workers) * workers
    pieces = max(1, min(pieces, spread // _SHORTEST_BATCH_US))
    group: list[ClipRequest] = []
    piece, reach = 0, 0.0
    for request in ordered:
        own = (request.start_us - ordered[0].start_us) * pieces // spread
        if group and (own != piece or request.start_us > reach + _WIDEST_GAP_US or len(group) == _MOST_CLIPS):
            yield group
            group, reach = [], 0
        group.append(request)
        piece, reach = own, max(reach, request.end_us or math.inf)
    yield group

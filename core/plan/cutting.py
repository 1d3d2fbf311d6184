"""Cuts a video's rows into clips, by shots and by `segment_seconds`, and groups neighbouring clips into batches."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache

from clipshard.annotations.pieces import RowPieces
from clipshard.dataset.failures import Failure
from clipshard.decoder_pool.pool import Pool
from clipshard.errors import Reason, VideoError
from clipshard.plan.clip import Clip
from clipshard.plan.probe import CheckEnd, FindEnd, Times, run_whole, shots_of
from clipshard.plan.requests import Batch, ClipRequest, RowRequest, VideoRequest
from clipshard.plan.rules import NO_SHOT, SLIVER_US, TOO_SHORT
from clipshard.plan.trimmed import check_trimmed, end_to_check
from clipshard.plan.workspace import Workspace
from clipshard.records.facts import ClipFacts
from clipshard.rows import MICROSECONDS, Row
from clipshard.settings import Settings

_LONGEST_BATCH_US = 60 * MICROSECONDS
_SHORTEST_BATCH_US = 15 * MICROSECONDS
_WIDEST_GAP_US = 10 * MICROSECONDS
_MOST_CLIPS = 256
_MOST_SEGMENTS = 1_000_000


def into_batches(video: VideoRequest, workspace: Workspace, pool: Pool) -> Iterator[Batch | Clip | Failure]:
    """Account for all that is left of a video's rows. The Clips are those that are dropped without being decoded."""
    settings, requests = workspace.settings, []
    video_end, shots = None, None

    @cache
    def ends_badly() -> bool:
        return any(run_whole(pool, CheckEnd(video.location)))

    try:
        if settings.cuts_rows:
            (video_end,) = run_whole(pool, FindEnd(video.location, workspace.recipe.decodes_frames))
        if settings.split_shots and video_end:
            shots = shots_of(video.location, (video.rows[0].row.video_path, video.version), video_end, workspace, pool)
    except VideoError as error:
        yield from (failure for left in video.rows for failure in left.failures(error, video.version))
        return
    file_end = video_end or end_to_check(video, workspace.recipe.decodes_frames, pool)
    for left in video.rows:
        try:
            check_trimmed(left.row, file_end)
            planned = list(_plan_row(left, video.version, video_end, shots, ends_badly, workspace))
        except VideoError as error:
            yield from left.failures(error, video.version)
            continue
        requests += [each for each in planned if isinstance(each, ClipRequest)]
        yield from (each for each in planned if isinstance(each, Clip))
    for group in neighbours(requests, settings.worker_count) if len(requests) != 1 else [requests]:
        yield Batch(video.location, video.version, tuple(group))


def _plan_row(
    left: RowRequest,
    version: str,
    video_end: int | None,
    shots: list[Times] | None,
    ends_badly: Callable[[], bool],
    workspace: Workspace,
) -> Iterator[ClipRequest | Clip]:
    row, recipe = left.row, workspace.recipe

    def reach(end: int | None) -> int:
        return min(filter(None, (end, video_end)), default=0)

    def is_too_short(start: int, end: int | None) -> bool:
        return reach(end) > start and recipe.rules.is_too_short(reach(end) - start)

    def dropped(own: Row, times: Times, segment: int, segments: int, rule: str) -> Clip:
        facts = ClipFacts(times[0], reach(times[1]))
        return Clip(own, segment, segments, facts, recipe.format, version, None, dropped_by=rule)

    pieces, failing = _pieces(row, video_end, shots, workspace.settings), None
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


def _pieces(row: Row, video_end: int | None, shots: list[Times] | None, settings: Settings) -> list[Times]:
    pieces: list[Times] = [(row.start_us, row.end_us)]
    if video_end is None or row.start_us >= video_end:  # It then fails as it would without cutting.
        return pieces
    if shots is not None:
        pieces = _shots_within(row, shots, video_end)
    if length := settings.segment_seconds:
        return [each for piece in pieces for each in windows(piece, video_end, length, settings.segment_hop or length)]
    return pieces


def _shots_within(row: Row, shots: list[Times], video_end: int) -> list[Times]:
    pieces = [(max(start, row.start_us), min(filter(None, (end, row.end_us)), default=None)) for start, end in shots]
    return [(start, end) for start, end in pieces if min(end or video_end, video_end) - start > SLIVER_US]


def windows(piece: Times, video_end: int, seconds: Fraction, hop: Fraction) -> list[Times]:
    """Return windows over a piece, up to the first that reaches its end.

    That one keeps the piece's own end, so it is clamped, or fails, as the whole piece would.
    """
    start, end = piece
    size, step = seconds * MICROSECONDS, hop * MICROSECONDS
    length = min(end or video_end, video_end) - start - SLIVER_US
    count = max(1, min(1 + math.ceil((length - size) / step), math.ceil(length / step)))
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

"""Plans one video: finds it, has `decide` go through its rows, and cuts what is left to decode into batches."""

from collections.abc import Iterator
from functools import cache, partial

from clipshard.dataset.failures import Failure
from clipshard.errors import VideoError
from clipshard.links.address import is_link
from clipshard.manifest.locate import find
from clipshard.manifest.subtitles.video import VideoSubtitles
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.plan.annotating import annotated
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.cutting import into_batches
from clipshard.steps.plan.probe import known_end, run_whole
from clipshard.steps.plan.requests import Batch, VideoRequest
from clipshard.steps.plan.reuse import SourceState, decide
from clipshard.steps.plan.videos import ListedVideo
from clipshard.steps.plan.workspace import Workspace

Planned = Batch | VideoRequest | Clip | Failure


def plan_video(video: ListedVideo, workspace: Workspace, pool: Pool) -> Iterator[Planned]:
    """Account for each of a video's rows."""
    recipe, requests = workspace.recipe, []
    location, source = find_source(video, workspace, pool)
    subtitles = VideoSubtitles(location, source.version, recipe.settings, partial(run_whole, pool))
    for listed in video.rows:
        published = video.records_of(listed, source.version)
        row, clips, error = annotated(listed, published, subtitles, source.version, recipe)
        decision = decide(
            row, clips, SourceState(source.version, error) if error else source, recipe, video.versions_of(row)
        )
        yield from decision.kept
        yield from decision.failures
        if decision.to_decode:
            requests.append(decision.to_decode)
    if not requests:
        return
    assert source.version is not None
    request = VideoRequest(location, source.version, tuple(requests))
    # One download serves all the clips of a link, and a row falls back on its records as a whole.
    if is_link(location) or any(left.fallback for left in requests):
        yield request
    else:
        yield from into_batches(request, workspace, pool)


def find_source(video: ListedVideo, workspace: Workspace, pool: Pool) -> tuple[str, SourceState]:
    """Return where a video is, and its state. It is not looked for if no row and no record could need it."""
    recipe = workspace.recipe
    wanted = (row.problem is None and not recipe.rules.of_row(row) for row in video.rows)
    if not (video.records or video.made_from or any(wanted)):
        return video.location, SourceState(None)
    try:
        location, version = find(video.location, recipe.settings)
    except VideoError as error:
        return video.location, SourceState(None, error)
    return location, SourceState(version, None, cache(partial(known_end, location, recipe.decodes_frames, pool)))

"""Asks a decoder process where and how a video ends, and where its shots are."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import xxhash

from clipshard import storage
from clipshard.errors import Reason, VideoError
from clipshard.links.address import is_link
from clipshard.media.units import MICROSECONDS
from clipshard.settings import MEDIA_REVISION, Settings
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.plan.workspace import Workspace

Times = tuple[int, int | None]
"""A start and an end in microseconds. An end of None is the video's."""


@dataclass(frozen=True)
class Ask:
    """A decoder process's task, which yields the answer of a function of `producers`. Only that process imports it."""

    question: Literal["find_end", "stated_rate", "ends_badly"]
    location: str
    arguments: tuple[object, ...] = ()

    def run(self, settings: Settings) -> Iterator[Any]:
        from clipshard.steps import producers

        yield getattr(producers, self.question)(self.location, settings, *self.arguments)


def run_whole(pool: Pool, task: object) -> Iterator[Any]:
    """Yield a task's results. A process that dies once may have been killed from outside, so it gets a second try."""
    try:
        results = list(pool.run(task))
    except VideoError as error:
        if error.reason is not Reason.CRASHED:
            raise
        results = list(pool.run(task))
    yield from results


def end_of(location: str, decodes_frames: bool, pool: Pool) -> int:
    (end,) = run_whole(pool, Ask("find_end", location, (decodes_frames,)))
    return round(Fraction(end) * MICROSECONDS)


def known_end(location: str, decodes_frames: bool, pool: Pool) -> int | None:
    """Return where a file ends. A link is not opened, and decoding tells what is wrong with a file that fails."""
    if not is_link(location):
        with suppress(VideoError):
            return end_of(location, decodes_frames, pool)
    return None


def shots_of(location: str, identity: tuple[str, str], end_us: int, workspace: Workspace, pool: Pool) -> list[Times]:
    """Return a video's shots. `identity` is its listed path and its version, by which they are remembered."""
    from clipshard.curation.shots.search import SHOTS_REVISION, find_shots

    settings = workspace.settings
    deciding = [*identity, settings.shot_sensitivity, settings.image_rate, settings.decoder, settings.video_filter]
    deciding += [settings.image_pattern]
    key = xxhash.xxh3_128_hexdigest(json.dumps([*deciding, MEDIA_REVISION, SHOTS_REVISION], default=str).encode())
    path = storage.join(workspace.shots_folder, key[:2], key)
    with suppress(FileNotFoundError, ValueError, TypeError):
        return [(start, end) for start, end in json.loads(storage.read(path))]
    shots = find_shots(location, end_us, float(settings.shot_sensitivity), settings, lambda task: run_whole(pool, task))
    storage.write(path, json.dumps(shots).encode())
    return shots

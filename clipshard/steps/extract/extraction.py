"""Gets planned clips staged: finds those that are already, and has decoder processes do the rest.

Frames and sound that records leave out exist only on this machine's disk, and only during a call. So if features read
those, they are computed here.
"""

import dataclasses
import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from typing import cast

from clipshard import storage
from clipshard.dataset.failures import Failure
from clipshard.errors import Reason, VideoError
from clipshard.links import download
from clipshard.links.address import is_link
from clipshard.media.sampling import Span
from clipshard.records.annotations.item import transform_inputs
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.decoder_pool.process import FunctionStopped
from clipshard.steps.extract.deriving import add_features, with_staged_parts
from clipshard.steps.extract.staging import StagedClip, find_staged_clip, staged_path
from clipshard.steps.extract.tasks import StageClips
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.cutting import into_batches
from clipshard.steps.plan.requests import Batch, ClipRequest, RowRequest, VideoRequest
from clipshard.steps.plan.reuse import SourceState, decide
from clipshard.steps.plan.workspace import Workspace

Outcome = Clip | Failure

_MAY_PASS = {Reason.CRASHED, Reason.TIMED_OUT, Reason.OUT_OF_MEMORY}


@dataclass(frozen=True)
class Extractor:
    workspace: Workspace
    pool: Pool

    def extract(self, work: Batch | VideoRequest) -> list[Outcome]:
        """Return a Clip or a Failure for each clip that is asked for."""
        if isinstance(work, Batch):
            return self._batch(work)
        by_row = defaultdict(list)
        for outcome in self._video(work):
            by_row[outcome.row_id if isinstance(outcome, Failure) else outcome.row.id].append(outcome)
        fallbacks = {left.row.id: left for left in work.rows if left.fallback}
        return [each for row, found in by_row.items() for each in self._or_fallback(found, fallbacks.get(row))]

    def _or_fallback(self, outcomes: list[Outcome], left: RowRequest | None) -> Iterator[Outcome]:
        """Yield a row's outcomes, or its published records if it has failed and they can't be made again."""
        if left is None:
            yield from outcomes
            return
        version = left.fallback[0].source_version
        # A changed video may fail only in a feature, and no later step has the records to fall back on.
        outcomes = [
            add_features(each, self.workspace, self.pool)
            if isinstance(each, Clip) and each.source_version != version
            else each
            for each in outcomes
        ]
        failures = [each for each in outcomes if isinstance(each, Failure)]
        cause = next((f for f in failures if f.source_version != version or f.reason in _MAY_PASS), None)
        if cause is None:
            yield from outcomes
            return
        fault = VideoError(cause.reason, cause.detail)
        decision = decide(left.row, left.fallback, SourceState(None, fault), self.workspace.recipe)
        yield from decision.kept
        yield from decision.failures

    def _video(self, video: VideoRequest) -> list[Outcome]:
        settings = self.workspace.settings
        needs_download = is_link(video.location)
        if needs_download and not settings.cuts_rows and (staged := self._if_all_staged(video)):
            return staged
        copy = (
            download.fetch(video.location, settings, video.version) if needs_download else nullcontext(video.location)
        )
        try:
            with copy as location:
                planned = list(into_batches(dataclasses.replace(video, location=location), self.workspace, self.pool))
                batches = [each for each in planned if isinstance(each, Batch)]
                with ThreadPoolExecutor(settings.worker_count) as threads:
                    decoded = [outcome for found in threads.map(self._batch, batches) for outcome in found]
        except VideoError as error:
            return [failure for left in video.rows for failure in left.failures(error, video.version)]
        return [*(each for each in planned if not isinstance(each, Batch)), *decoded]

    def _if_all_staged(self, video: VideoRequest) -> list[Outcome] | None:
        outcomes: list[Outcome | None] = []
        for each in into_batches(video, self.workspace, self.pool):
            outcomes += [self._find(r, each.version) for r in each.requests] if isinstance(each, Batch) else [each]
        return None if None in outcomes else list(filter(None, outcomes))

    def _batch(self, batch: Batch) -> list[Outcome]:
        found = [self._find(request, batch.version) for request in batch.requests]
        outcomes: list[Outcome] = list(filter(None, found))
        # Rows can repeat a clip's times. They share one decoding, unless `frame_transform` is told of each row.
        rounds: dict[int, list[ClipRequest]] = defaultdict(list)
        repeats: Counter[Span] = Counter()
        for request in (request for request, clip in zip(batch.requests, found, strict=True) if clip is None):
            repeats[request.span] += self.workspace.settings.transform_takes_clip
            rounds[repeats[request.span]].append(request)
        for requests in rounds.values():
            outcomes += self._decoded(batch, requests)
        return outcomes

    def _decoded(self, batch: Batch, requests: list[ClipRequest]) -> list[Outcome]:
        results = self._decode(batch, requests)

        def outcome(request: ClipRequest) -> Outcome:
            if isinstance(result := results[request.span], VideoError):
                return request.failure(result, batch.version)
            clip = self._clip(request, batch.version, result)
            return add_features(clip, self.workspace, self.pool, result.raw) if result.raw else clip

        try:
            return list(map(outcome, requests))
        finally:
            for result in results.values():
                if isinstance(result, StagedClip) and result.raw:
                    result.raw.delete()

    def _decode(self, batch: Batch, requests: list[ClipRequest]) -> dict[Span, StagedClip | VideoError]:
        workspace, settings, has_crashed = self.workspace, self.workspace.settings, False
        results: dict[Span, StagedClip | VideoError] = {}
        while left := [request for request in requests if request.span not in results]:
            task = StageClips(
                batch.location,
                {request.span: self._path(request, batch.version) for request in left},
                workspace.run_id,
                settings,
                workspace.recipe.decodes_frames,
                self._raw_folder,
                {request.span: (request.row, request.id) for request in left if settings.transform_takes_clip},
            )
            try:
                results.update(self.pool.run(task))
                break
            except FunctionStopped as error:
                results[cast(Span, error.clip)] = VideoError(Reason.FUNCTION_FAILED, str(error))
            except VideoError as error:
                # A process that dies once may have been killed from outside, so the video gets a second chance.
                if has_crashed or error.reason is not Reason.CRASHED:
                    results = dict.fromkeys(task.paths, error) | results
                has_crashed = True
        return results

    @property
    def _raw_folder(self) -> str | None:
        recipe, folder = self.workspace.recipe, self.workspace.folder
        if not recipe.computes_while_decoding:
            return None
        return os.path.join(tempfile.gettempdir() if storage.scheme(folder) else folder, "clipshard-raw")

    def _path(self, request: ClipRequest, version: str) -> str:
        recipe = self.workspace.recipe
        source = request.row.video_path, version, request.start_us, request.end_us
        media = recipe.media_fingerprint, recipe.decodes_frames, recipe.settings.sound_settings
        told = recipe.settings.transform_takes_clip and transform_inputs(
            request.row, request.id, request.start_us, request.end_us
        )
        return staged_path(self.workspace.folder, *media, *source, told)

    def _find(self, request: ClipRequest, version: str) -> Clip | None:
        """Return the clip if it is staged, along with every feature that only a decoding could give."""
        staged, recipe = find_staged_clip(self._path(request, version)), self.workspace.recipe
        if staged is None or (recipe.forces_media and staged.run_id != self.workspace.run_id):
            return None
        clip = self._clip(request, version, staged)
        if clip.dropped_by or not self._raw_folder:
            return clip
        clip = recipe.rules.judged(with_staged_parts(clip, self.workspace))
        return clip if clip.dropped_by or not any(map(recipe.needs_source, recipe.lacking(clip))) else None

    def _clip(self, request: ClipRequest, version: str, staged: StagedClip) -> Clip:
        # Sound that is decoded for the first time can hold the last frame for longer, and so change the frames.
        earlier, facts = request.published, staged.facts
        is_same = earlier and (earlier.facts.frame_times, earlier.facts.end_us) == (facts.frame_times, facts.end_us)
        clip = Clip(
            row=request.row,
            segment=request.segment,
            segments=request.segments,
            facts=facts,
            format=self.workspace.recipe.format,
            source_version=version,
            media=staged.media,
            parts=earlier.parts if earlier and is_same else (),
            decoded=staged.run_id == self.workspace.run_id,
            dropped_by=staged.dropped_by,
        ).with_own_annotations()
        return self.workspace.recipe.rules.judged(clip)

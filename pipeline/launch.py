"""Checks a build, claims its split and runs its graph."""

import dataclasses
import os
import uuid
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from clipshard import storage
from clipshard.errors import BuildError, ClipshardError, log
from clipshard.notes import note_sentences
from clipshard.pipeline.data_frame import with_data_frame
from clipshard.settings import Settings
from clipshard.settings.config import Config, resolve
from clipshard.steps.plan.watch import Listener, Step, watching
from clipshard.text import counted, some

if TYPE_CHECKING:
    import pandas

    from clipshard.dataset.description import Description
    from clipshard.manifest.files import CsvPath


Display = Callable[[Mapping[Step, int]], AbstractContextManager[Listener]]


def build(
    csv_path: "CsvPath | pandas.DataFrame",
    output_path: str | os.PathLike[str],
    config: Config = None,
    beam_options: Any = None,
    **settings: Any,
) -> dict[str, Any] | None:
    """Build one split, as `clipshard build` does.

    `csv_path` may be a pattern, a list of paths, or a pandas DataFrame, whose relative paths start from the current
    folder.
    `config` is a preset's name, a YAML file or a list of them. `beam_options` is a list of Beam's flags, a dict or
    PipelineOptions. Any other setting is a keyword.

    Returns the contents of `_meta/SPLIT.json`, or None for a job that is submitted and not waited for. Raises
    UsageError before any decoding, and BuildError or StorageError if the run fails.
    """
    with ExitStack() as stack:
        stack.enter_context(storage.restoring_options())  # Endpoints and keys in beam_options end with the build.
        is_frame = hasattr(csv_path, "columns")
        paths = {"csv_path": None if is_frame else csv_path, "output_path": output_path}
        chosen = choose_settings(config, settings | paths, beam_options)
        if is_frame:
            chosen = stack.enter_context(with_data_frame(csv_path, chosen, beam_options))
        description = launch(chosen, beam_options, lambda totals: nullcontext(lambda step, rows, failures: None))
    return description.to_dict() if description else None


def choose_settings(config: Config, overrides: Mapping[str, Any], beam_options: Any) -> Settings:
    """Resolve the settings. A config file on a bucket is read with the endpoint and keys among `beam_options`."""
    layers = config if isinstance(config, list | tuple) else [config]
    if any(isinstance(layer, str) and storage.scheme(layer) for layer in layers):
        from clipshard.pipeline.runners import Runner

        Runner.of((), beam_options).configure_storage()
    return resolve(config, overrides)


def launch(settings: Settings, beam_options: Any, display: Display) -> "Description | None":
    """Run a build, and return the split's description if it was waited for."""
    try:
        description = _launch_once(settings, beam_options, display)
    except _MetDamage:
        log.warning("A published record is damaged, so the build starts again and checks every record.")
        description = _launch_once(settings, beam_options, display)
    if description:
        _warn_of(description, settings)
    return description


class _MetDamage(BuildError):
    """The run stopped at a damaged record that it had not looked for."""


def _launch_once(settings: Settings, beam_options: Any, display: Display) -> "Description | None":
    from clipshard.steps.decoder_pool.pool import Pool

    run_id = uuid.uuid4().hex
    with ExitStack() as stack:
        if not beam_options and not settings.beam:
            storage.configure({})
            # Start two decoder processes now, so that their imports overlap Beam's.
            stack.enter_context(Pool.shared(run_id, settings, alone=True)).warm_up(2)

        from clipshard.dataset import swap
        from clipshard.links.hosts import forget_hosts
        from clipshard.pipeline.graph import add_build, build_here
        from clipshard.pipeline.runners import Runner
        from clipshard.pipeline.waiting import run_and_wait
        from clipshard.steps.plan.checking import check_job, up_to_date
        from clipshard.steps.plan.claiming import claimed
        from clipshard.steps.publish.placing import shard_count

        forget_hosts()
        runner = Runner.of(settings.beam, beam_options)
        runner.configure_storage()
        checked = check_job(settings, run_id, runner.is_local)
        runner.check(checked)
        job, pipeline, state = checked.job, runner.pipeline(), "DONE"
        if not runner.is_dry_run:
            stack.enter_context(claimed(job, checked.listing if checked.indexed else None))
            checked = up_to_date(checked)
        try:
            if runner.is_local:
                stack.callback(stack.enter_context(Pool.shared(run_id, settings, alone=True)).close)
                shards = shard_count(job.settings, job.num_rows, 0, checked.indexed and checked.indexed.earlier)
                shown = stack.enter_context(display({Step.DECODING: job.num_rows, Step.WRITING: shards}))
                job = dataclasses.replace(job, progress=stack.enter_context(watching(shown)))
                build_here(dataclasses.replace(checked, job=job), pipeline, partial(run_and_wait, runner))
            else:
                add_build(pipeline, checked)
                if not (state := run_and_wait(runner, pipeline) or ""):
                    return None
        except ClipshardError as error:
            if not job.settings.recheck and storage.exists(job.paths.recheck):
                raise _MetDamage(str(error)) from error
            raise
        description = swap.published(job.paths)
    if description is None or description.last_run.id != run_id:
        raise BuildError(f"The job ended as {state}, and the split that is published is not its own.")
    return description


def _warn_of(description: "Description", settings: Settings) -> None:
    from clipshard.dataset.description import other_descriptions
    from clipshard.dataset.differences import split_differences
    from clipshard.dataset.paths import SplitPaths
    from clipshard.steps.publish.placing import has_outgrown_its_shards

    if settings.num_shards == -1 and has_outgrown_its_shards(description):
        log.warning("The split has outgrown its %s. Pass --reshard once.", counted(len(description.shards), "shard"))
    if description.last_run.vanished:
        log.warning(
            "%s kept from videos that are gone or now fail: %s. Take a row out to remove its record.",
            counted(description.last_run.vanished, "record"),
            some(description.last_run.vanished_paths),
        )
    for sentence in note_sentences(description.notes):
        log.warning("%s", sentence)
    for other in other_descriptions(SplitPaths(description.settings["output_path"], description.split)):
        for difference in split_differences([description, other]):
            log.warning("%s", difference)

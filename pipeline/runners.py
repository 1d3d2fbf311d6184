"""Sets up the runner that Beam's options name."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options import pipeline_options as groups
from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator
from apache_beam.utils import subprocess_server

from clipshard import storage
from clipshard.errors import UsageError, log
from clipshard.manifest.files import given_paths
from clipshard.pipeline.beam_flags import BuildOptions, checked_flags, known_flags
from clipshard.pipeline.dataflow_gpus import prepare_for_gpus
from clipshard.pipeline.logs import secret_options
from clipshard.settings.config import nearest
from clipshard.settings.functions import LARGEST_INLINE
from clipshard.steps.plan.checking import CheckedJob
from clipshard.text import byte_size
from clipshard.transforms.storage_fn import configure_storage, storage_options

_LOCAL = {"direct", "switchingdirect", "bundlebaseddirect", "fnapi"}
_WORKER_POOL = "localhost:50000"
_THIS_MACHINE = re.compile(r"(https?://)?(localhost|127\.0\.0\.1|\[::1\])(:\d+)?/?|\[auto\]|\[local\]")


@dataclass(frozen=True)
class Runner:
    options: Any

    @classmethod
    def of(cls, config_flags: Sequence[str], given: Any) -> "Runner":
        """Take flags, a mapping or PipelineOptions. They beat the flags from config files."""
        if isinstance(given, groups.PipelineOptions):
            given = given.get_all_options(drop_default=True)
        if isinstance(given, Mapping):
            names = {action.dest for action in known_flags().values()}
            if unknown := [name for name in given if name not in names]:
                raise UsageError(f"Beam has no option {unknown[0]!r}.{nearest(unknown[0], names)}")
            return cls(BuildOptions(checked_flags(config_flags), **given))
        if isinstance(given, str):
            raise UsageError("beam_options must be a list of flags, a dict or PipelineOptions.")
        return cls(BuildOptions(checked_flags([*config_flags, *(given or ())])))

    @property
    def name(self) -> str:
        runner = self.options.view_as(groups.StandardOptions).runner or "DirectRunner"
        return runner if isinstance(runner, str) else type(runner).__name__

    @property
    def _kind(self) -> str:
        return self.name.rpartition(".")[2].lower().removesuffix("runner").removeprefix("test")

    @property
    def is_local(self) -> bool:
        return self._kind in _LOCAL

    @property
    def is_dataflow(self) -> bool:
        return self._kind == "dataflow"

    @property
    def is_dry_run(self) -> bool:
        """True if the graph is only validated."""
        return bool(self.options.view_as(groups.TestOptions).dry_run)

    @property
    def waits(self) -> bool:
        """False if the launcher leaves before the job ends. A Flex Template's only saves the job for Dataflow."""
        return self.is_local or not (
            self.is_dry_run
            or self.options.view_as(groups.GoogleCloudOptions).template_location
            or self.options.view_as(groups.StandardOptions).no_wait_until_finish
        )

    @property
    def _hosts_the_workers(self) -> bool:
        """Tell whether Beam runs the workers inside the launcher, as some runners do unless they are told not to."""
        environment = self.options.view_as(groups.PortableOptions).environment_type
        if environment:
            return environment == "LOOPBACK" and not self.is_dataflow
        if self._kind == "flink":
            return self.options.view_as(groups.FlinkRunnerOptions).flink_master in ("[auto]", "[local]")
        return self._kind == "prism"

    @property
    def outlives_the_launcher(self) -> bool:
        return not (self.is_local or self.is_dry_run or self._hosts_the_workers)

    def configure_storage(self) -> None:
        configure_storage(storage_options(self.options))

    def check(self, checked: CheckedJob) -> None:
        """Refuse a build that this runner can't do, before anything is submitted."""
        settings = checked.job.settings
        if settings.decoder == "ffmpeg" and not self.is_dataflow:
            from clipshard.media.decoding.program.command import check_program

            check_program(settings.video_filter)
        lists = next((path for path in given_paths(settings.csv_path) if not storage.scheme(path)), None)
        self.check_launch({"csv_path": lists, "output_path": settings.output_path, "the video": checked.local_video})
        functions = () if self.is_local or self._hosts_the_workers else checked.job.workspace.recipe.functions
        if large := [function for function in functions if isinstance(function.pickled, Path)]:
            raise UsageError(
                f"The values that {large[0]} uses take over {byte_size(LARGEST_INLINE)}, which is too much for a job "
                "on a cluster. Load them inside the function, under functools.cache."
            )
        if self.is_dataflow:
            prepare_for_gpus(self.options, checked.job.workspace.recipe)

    def check_launch(self, paths: Mapping[str, str | None]) -> None:
        """Refuse options that don't go together. `paths` are those that the workers must reach, by what they are."""
        if not self.is_dataflow:
            # Any other runner would ignore them, and build.
            if self.is_dry_run:
                raise UsageError("--dry_run is for Dataflow. To try a build without writing, pass --estimate.")
            if self.options.view_as(groups.GoogleCloudOptions).template_location:
                raise UsageError("--template_location is for Dataflow.")
        if self.is_local:
            return
        if self._hosts_the_workers:
            if not self.waits:
                raise UsageError("--no_wait_until_finish would stop the workers, which run inside this command.")
            return
        self._check_paths(paths)
        if self._kind == "flink":
            self._check_flink()
        if self.is_dataflow:
            self._check_packages()
            self._check_dry_run()
        if secrets := secret_options():
            log.warning(
                "--%s becomes part of the job, where all who can see the job can read it. "
                "Give the workers a role, or keys in their environment.",
                next(iter(secrets)),
            )

    def _check_paths(self, paths: Mapping[str, str | None]) -> None:
        for name, path in paths.items():
            if path and not storage.scheme(path):
                raise UsageError(
                    f"{name} {path} is on this machine, where the workers of {self.name} can't reach it. "
                    "Put it on gs:// or s3://."
                )

    def _check_flink(self) -> None:
        flink = self.options.view_as(groups.FlinkRunnerOptions)
        starts_job_server = not (
            flink.flink_submit_uber_jar or self.options.view_as(groups.PortableOptions).job_endpoint
        )
        if starts_job_server and not self.waits:
            raise UsageError(
                "--no_wait_until_finish would stop the job server before it has handed the job to Flink. "
                "Add --flink_submit_uber_jar, or --job_endpoint with a job server that stays."
            )
        is_shared = self.options.view_as(groups.JobServerOptions).artifacts_dir or _THIS_MACHINE.fullmatch(
            flink.flink_master
        )
        if starts_job_server and self._stages_packages and not is_shared:
            raise UsageError(
                "Beam would leave the packages of --setup_file, --extra_packages or --requirements_file on this "
                "machine, where the task managers can't read them. Install them in the workers' image, or add "
                "--flink_submit_uber_jar, or --artifacts_dir with a folder that all machines share."
            )
        if starts_job_server and not shutil.which(subprocess_server.JavaHelper.get_java()):
            raise UsageError(
                "Beam's job server for Flink needs Java. Install it, or add --flink_submit_uber_jar, which needs none."
            )
        if flink.parallelism < 1:
            log.warning("Without --parallelism the job runs in one slot, however many the cluster has.")

    @property
    def _stages_packages(self) -> bool:
        setup = self.options.view_as(groups.SetupOptions)
        return bool(setup.setup_file or setup.extra_packages or setup.requirements_file)

    def _check_dry_run(self) -> None:
        cloud, validator = self.options.view_as(groups.GoogleCloudOptions), PipelineOptionsValidator(self.options, None)
        if self.is_dry_run and all(
            validator.validate_gcs_path(cloud, f"{use}_location") for use in ("temp", "staging")
        ):
            raise UsageError(
                "--dry_run needs --temp_location gs://BUCKET/FOLDER. Without it, Beam would create a bucket."
            )

    def _check_packages(self) -> None:
        image = self.options.view_as(groups.WorkerOptions).sdk_container_image
        if not (image or self._stages_packages or self.is_dry_run):
            raise UsageError(
                "Dataflow's workers would not have clipshard. Pass --sdk_container_image with an image of the "
                "Dockerfile, or --setup_file with the setup.py of a checkout."
            )

    def pipeline(self) -> Any:
        if self.is_local:
            # DirectRunner would first download the Prism program, and its other modes listen on every interface.
            from apache_beam.runners.portability.fn_api_runner import FnApiRunner

            direct = self.options.view_as(groups.DirectOptions)
            direct.direct_running_mode, direct.direct_num_workers = "in_memory", 1
            return beam.Pipeline(FnApiRunner(), self.options)
        setup = self.options.view_as(groups.SetupOptions)
        if setup.setup_file:  # Beam enters its folder, and fails on a bare name.
            setup.setup_file = os.path.abspath(setup.setup_file)
        workers = self.options.view_as(groups.PortableOptions)
        if workers.environment_type == "EXTERNAL" and not (workers.environment_config or workers.environment_options):
            # Not in the preset, where it would clash with any other --environment_type.
            workers.environment_config = _WORKER_POOL
        if self.is_dataflow:
            # Else each core gets a container, and each container a decoder for every core.
            self.options.view_as(groups.DebugOptions).add_experiment("no_use_multiple_sdk_containers")
        if self._kind == "flink":
            # Else Beam stages a list of the launcher's packages, which task managers on other machines can't fetch.
            self.options.view_as(groups.DebugOptions).add_experiment("disable_logging_submission_environment")
        try:
            return beam.Pipeline(options=self.options)
        except (ValueError, ImportError) as error:
            raise UsageError(str(error)) from None

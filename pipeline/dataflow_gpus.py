"""Refuses a Dataflow job whose workers would not get their GPU, or could not use it."""

import re
from typing import Any

from apache_beam.options import pipeline_options as groups

from clipshard.errors import UsageError
from clipshard.settings.accelerator import Accelerator
from clipshard.steps.plan.recipe import Recipe

_LEAST_DISK_GB = 50
_COMES_WITH_GPUS = re.compile(r"[ag]\d[a-z]?-.*")


def prepare_for_gpus(options: Any, recipe: Recipe) -> None:
    """Check Beam's options against the GPU that the build asks for, and set a disk that is large enough."""
    if not recipe.resource_hints:
        return
    gpu = Accelerator.of(recipe.settings.accelerator)
    _check_devices(recipe, gpu)
    workers, cloud = options.view_as(groups.WorkerOptions), options.view_as(groups.GoogleCloudOptions)
    services = [*(cloud.dataflow_service_options or ()), *(options.view_as(groups.DebugOptions).experiments or ())]
    if any("worker_accelerator" in option for option in services):
        raise UsageError(
            "Dataflow takes no worker_accelerator beside the resource hint by which features ask for a GPU. "
            "Leave it out, and pass its value as --accelerator."
        )
    if cloud.flexrs_goal:
        raise UsageError("FlexRS does not follow the resource hint that asks for a GPU. Leave --flexrs_goal out.")
    if _COMES_WITH_GPUS.fullmatch(machine := workers.machine_type or "") and machine != gpu.machine_type:
        raise UsageError(
            f"--machine_type {machine} is for the steps that need no GPU, and features would run on "
            f"{gpu.machine_type}. Leave it out, and name it in --accelerator 'type:GPU;count:N;machine_type:{machine}'."
        )
    if not (workers.sdk_container_image or options.view_as(groups.TestOptions).dry_run):
        raise UsageError(
            "Beam's own image has neither PyTorch nor the path of the GPU's driver. Pass --sdk_container_image with "
            "an image of the Dockerfile, built with --build-arg EXTRAS=gcp,models."
        )
    workers.disk_size_gb = workers.disk_size_gb or _LEAST_DISK_GB
    if workers.disk_size_gb < _LEAST_DISK_GB:
        raise UsageError(
            f"An image for GPUs needs --disk_size_gb {_LEAST_DISK_GB} or more, not {workers.disk_size_gb}."
        )


def _check_devices(recipe: Recipe, gpu: Accelerator) -> None:
    for entry in recipe.settings.features:
        kind, _, number = (device := str(entry.get("device"))).partition(":")
        if kind == "cuda" and int(number or 0) >= gpu.count:
            raise UsageError(
                f"The feature {entry['kind']} runs on {device}, but GPUs are numbered from 0 and a worker gets "
                f"{gpu.count}. Set its device to cuda, or raise the count in --accelerator."
            )

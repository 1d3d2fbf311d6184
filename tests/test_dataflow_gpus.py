"""The GPUs that a build asks Dataflow for, as far as Beam's options show. tests/cluster submits such a job."""

import dataclasses

import pytest

from clipshard import UsageError
from clipshard.pipeline.dataflow_gpus import prepare_for_gpus
from clipshard.pipeline.runners import Runner
from clipshard.settings.accelerator import Accelerator
from clipshard.settings.config import resolve
from clipshard.steps.plan.recipe import Recipe

IMAGE = "--sdk_container_image=registry.example/clipshard:1"


@pytest.mark.parametrize(
    ("setting", "hint"),
    [
        (None, "type:nvidia-l4;count:1;machine_type:g2-standard-8;install-nvidia-driver:latest"),
        (
            "type:nvidia-tesla-t4;count:1;install-nvidia-driver",
            "type:nvidia-tesla-t4;count:1;machine_type:n1-standard-8;install-nvidia-driver:latest",
        ),
        (
            "install-nvidia-driver:default; count:2; type:nvidia-l4; use_nvidia_mps",
            "type:nvidia-l4;count:2;machine_type:g2-standard-24;install-nvidia-driver:default;use_nvidia_mps",
        ),
        ("type:newer;machine_type:g9-big", "type:newer;count:1;machine_type:g9-big;install-nvidia-driver:latest"),
    ],
)
def test_a_gpu_gets_a_machine_that_can_have_it_and_a_driver(setting, hint):
    assert Accelerator.of(setting).hint == Accelerator.of(hint).hint == hint


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("nvidia-l4", "must name a GPU"),
        ("type:l4", "no machine type is known"),
        ("type:nvidia-l4;count:3", "1 or 2 or 4 or 8"),
        ("type:nvidia-l4;machine_type:g2-standard-24", "Take g2-standard-8"),
        ("type:nvidia-tesla-t4;machine_type:n2-standard-8", "Take n1-standard-8"),
        ("type:nvidia-l4;install-nvidia-driver:535", "default or latest"),
    ],
)
def test_a_gpu_that_can_not_be_had_is_refused(setting, message):
    with pytest.raises(UsageError, match=message):
        Accelerator.of(setting)


def prepared(*flags, device="cuda", accelerator="type:nvidia-l4"):
    recipe = Recipe.of(resolve(None, {"accelerator": accelerator}))
    settings = resolve(recipe.settings, {"features": {"kind": "image_embedding", "device": device}})
    options = Runner.of(["--runner=DataflowRunner"], flags).options
    prepare_for_gpus(options, dataclasses.replace(recipe, settings=settings))
    return options.get_all_options()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([IMAGE, "--disk_size_gb=25"], "--disk_size_gb 50"),
        ([IMAGE, "--flexrs_goal=COST_OPTIMIZED"], "--flexrs_goal"),
        ([IMAGE, "--dataflow_service_options=worker_accelerator=type:nvidia-l4;count:1"], "--accelerator"),
        ([IMAGE, "--machine_type=g2-standard-16"], "machine_type:g2-standard-16"),
        (["--setup_file=setup.py"], "--sdk_container_image"),
    ],
)
def test_options_that_do_not_go_with_a_gpu_are_refused(flags, message):
    with pytest.raises(UsageError, match=message):
        prepared(*flags)
    prepared(*flags, device="cpu", accelerator=None)


def test_a_device_must_be_among_a_workers_gpus():
    with pytest.raises(UsageError, match="runs on cuda:1"):
        prepared(IMAGE, device="cuda:1")
    prepared(IMAGE, device="cuda:1", accelerator="type:nvidia-l4;count:2")


def test_workers_get_a_disk_for_a_large_image():
    assert prepared(IMAGE)["disk_size_gb"] == 50
    assert prepared(IMAGE, *resolve("dataflow").beam, "--disk_size_gb=200")["disk_size_gb"] == 200

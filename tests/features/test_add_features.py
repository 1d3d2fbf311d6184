"""The public AddFeatures, in a pipeline of one's own."""

import apache_beam as beam
from apache_beam.transforms.resources import AcceleratorHint

from clipshard.settings.config import resolve
from clipshard.steps.plan.recipe import Recipe
from clipshard.transforms import AddFeatures, ExtractClips, ReadManifest, WriteShards
from support.datasets import context, examples_in

MISBEHAVE = {"kind": "python", "name": "found", "function": "support.user_functions:misbehave"}
L4 = "type:nvidia-l4;count:1;machine_type:g2-standard-8;install-nvidia-driver:latest"


def hinted_steps(pipeline):
    parts = pipeline.to_runner_api().components
    steps = (step for step in parts.transforms.values() if step.environment_id and not step.subtransforms)
    hints = {step.unique_name: parts.environments[step.environment_id].resource_hints for step in steps}
    urn = AcceleratorHint.urn
    return {name.split("/")[2]: found[urn].decode() for name, found in hints.items() if urn in found}


def own_pipeline(project, **more):
    settings = project.settings | {"features": [MISBEHAVE], "accelerator": L4} | more
    pipeline = beam.Pipeline("FnApiRunner")
    clips, early = pipeline | ReadManifest(project.manifest) | ExtractClips(project.folder / "work", **settings)
    clips, failures = clips | beam.Reshuffle() | AddFeatures(project.folder / "work", **settings)
    _ = clips | WriteShards(str(project.folder / "mine"), num_shards=1)
    _ = (early, failures) | beam.Flatten() | beam.Map(lambda failure: (project.folder / f"{failure.id}.failed").touch())
    return pipeline


def test_it_adds_a_part_to_each_clip_and_sets_failures_aside(project):
    project.list(6)
    pipeline = own_pipeline(project, frame_format="none")
    # The frames exist only where they are decoded, so that step runs the features.
    assert hinted_steps(pipeline) == {"Decode": L4, "Compute": L4}
    pipeline.run().wait_until_finish()
    records = examples_in(project.folder.glob("mine-*"))
    sizes = {context(each, "example/id")[0]: len(context(each, "found/context_feature/floats")) for each in records}
    assert sizes == {"r3": 6, "r4": 8, "r5": 10}
    assert sorted(path.stem for path in project.folder.glob("*.failed")) == ["r0", "r1", "r2"]


def test_with_stored_frames_only_the_features_ask_for_the_accelerator(project):
    assert hinted_steps(own_pipeline(project)) == {"Compute": L4}


def test_a_build_on_the_cpu_asks_for_no_accelerator():
    assert Recipe.of(resolve(None, {"features": "log_mel"})).resource_hints == {}

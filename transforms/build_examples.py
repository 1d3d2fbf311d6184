"""Clips to serialized SequenceExamples."""

import apache_beam as beam

from clipshard.steps.plan.clip import Clip
from clipshard.transforms.storage_fn import flat_map


@beam.typehints.with_output_types(bytes)
class BuildExamples(beam.PTransform):
    """Joins each clip's media with its row's labels and caption, in the layout that it was extracted for."""

    def expand(self, clips: "beam.PCollection[Clip]") -> "beam.PCollection[bytes]":
        return flat_map(clips, "Build", lambda clip: [clip.record()])

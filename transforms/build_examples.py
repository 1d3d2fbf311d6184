"""Clips to serialized SequenceExamples."""

from collections.abc import Iterator

import apache_beam as beam

from clipshard.steps.plan.clip import Clip
from clipshard.transforms.storage_fn import StorageFn


class BuildExamples(beam.PTransform):
    """Joins each clip's media with its row's labels and caption, in the layout that it was extracted for."""

    def expand(self, clips: "beam.PCollection[Clip]") -> "beam.PCollection[bytes]":
        return clips | "Build" >> beam.ParDo(_Build(clips.pipeline))


class _Build(StorageFn):
    def process(self, clip: Clip) -> Iterator[bytes]:
        yield clip.record()

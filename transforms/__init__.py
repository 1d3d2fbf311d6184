"""clipshard's steps as Beam transforms, for pipelines of your own."""

from clipshard.transforms.add_features import AddFeatures
from clipshard.transforms.build_examples import BuildExamples
from clipshard.transforms.extract_clips import ExtractClips
from clipshard.transforms.notebooks import allow_pipelines
from clipshard.transforms.read_dataset import ReadDataset
from clipshard.transforms.read_manifest import ReadManifest
from clipshard.transforms.write_shards import WriteShards

__all__ = ["AddFeatures", "BuildExamples", "ExtractClips", "ReadDataset", "ReadManifest", "WriteShards"]

allow_pipelines()

"""The layout of deepfake-detection code that trains on FakeAVCeleb: raw blobs, in the context alone."""

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import FrameFormat
from clipshard.records.formats.packed import PackedFrames, PackedSound
from clipshard.records.layouts.base import Layout
from clipshard.records.protos import Values, integers, texts
from clipshard.records.rows import Row


class PackedLayout(Layout):
    formats = (PackedFrames, PackedSound)

    def context(self, row: Row, clip_id: str, facts: ClipFacts, frames: FrameFormat) -> dict[str, Values]:
        features = {keys.PACKED_PATH: texts([row.video_path])}
        if row.labels:
            features[keys.LABEL_INDEX] = integers(row.label_numbers)
            features[keys.LABEL_TEXT] = texts(row.labels)
        return features

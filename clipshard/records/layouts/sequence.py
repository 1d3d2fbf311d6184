"""The default layout, which DMVR, Scenic, the TensorFlow Model Garden and MediaPipe read."""

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.formats.base import FrameFormat
from clipshard.records.layouts.base import Layout
from clipshard.records.protos import Values, floats, integers, texts
from clipshard.records.rows import Row


class SequenceLayout(Layout):
    def context(self, row: Row, clip_id: str, facts: ClipFacts, frames: FrameFormat) -> dict[str, Values]:
        features = {
            keys.ID: texts([clip_id]),
            keys.DATA_PATH: texts([row.video_path]),
            keys.START: integers([facts.start_us]),
            keys.END: integers([facts.end_us]),
        }
        if frames.label:
            features[keys.IMAGE_FORMAT] = texts([frames.label])
        if facts.frames:
            features[keys.IMAGE_HEIGHT] = integers([facts.height])
            features[keys.IMAGE_WIDTH] = integers([facts.width])
            features[keys.IMAGE_CHANNELS] = integers([3])
            features[keys.FRAME_RATE] = floats([facts.frame_rate])
        if row.labels:
            features[keys.LABEL_INDEX] = integers(row.label_numbers)
            features[keys.LABEL_TEXT] = features[keys.LABEL_STRING] = texts(row.labels)
        if row.captions:
            features[keys.TEXT_CONTENT] = texts(row.captions)
        if facts.sample_rate:
            features[keys.SAMPLE_RATE] = floats([facts.sample_rate])
            features[keys.AUDIO_CHANNELS] = integers([facts.audio_channels])
            features[keys.NUM_SAMPLES] = integers([facts.num_samples])
            features[keys.HAS_AUDIO] = integers([int(facts.has_audio)])
        return features

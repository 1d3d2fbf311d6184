"""How the values of declared fields lie in a record, by the names that `Field.codec` takes."""

from clipshard.records.codecs.annotations import BoxesCodec, SegmentsCodec, SubtitlesCodec
from clipshard.records.codecs.audioset import AudioSetCodec
from clipshard.records.codecs.base import Codec
from clipshard.records.codecs.by_second import BySecondCodec
from clipshard.records.codecs.columns import NumbersCodec, TextCodec
from clipshard.records.codecs.floats import FloatsCodec
from clipshard.records.codecs.flow import FlowCodec

CODECS: dict[str, Codec] = {
    "floats": FloatsCodec(),
    "by_second": BySecondCodec(),
    "audioset": AudioSetCodec(),
    "flow": FlowCodec(),
    "text": TextCodec(),
    "numbers": NumbersCodec(),
    "segments": SegmentsCodec(),
    "boxes": BoxesCodec(),
    "subtitles": SubtitlesCodec(),
}

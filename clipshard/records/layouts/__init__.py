"""The layouts, by the names that the `layout` setting takes."""

from clipshard.records.layouts.audioset import AudioSetLayout
from clipshard.records.layouts.base import Layout
from clipshard.records.layouts.packed import PackedLayout
from clipshard.records.layouts.sequence import SequenceLayout

LAYOUTS: dict[str, Layout] = {"sequence": SequenceLayout(), "packed": PackedLayout(), "audioset": AudioSetLayout()}

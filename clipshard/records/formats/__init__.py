"""How frames and sound are stored, by the names that `frame_format` and `audio_format` take."""

from clipshard.records.formats.base import FrameFormat, SoundFormat
from clipshard.records.formats.copy import Copy
from clipshard.records.formats.flac import Flac
from clipshard.records.formats.floats import FloatSound
from clipshard.records.formats.jpeg import Jpeg
from clipshard.records.formats.mp4 import Mp4
from clipshard.records.formats.none import NoFrames, NoSound
from clipshard.records.formats.png import Png

FRAME_FORMATS: dict[str, type[FrameFormat]] = {"jpeg": Jpeg, "png": Png, "mp4": Mp4, "copy": Copy, "none": NoFrames}
SOUND_FORMATS: dict[str, type[SoundFormat]] = {"floats": FloatSound, "flac": Flac, "none": NoSound}

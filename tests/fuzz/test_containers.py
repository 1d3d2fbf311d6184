"""Whatever a file holds, the parsers of containers and sound headers give a result or a VideoError."""

import io
from contextlib import closing, suppress
from fractions import Fraction

import av
import pytest
from PIL import Image

from clipshard.errors import VideoError
from clipshard.media.containers import continuity, jumps, margins, matroska, mp4, truncation
from clipshard.media.containers.extent import extent
from clipshard.media.containers.file import VideoFile
from clipshard.media.containers.scan import scan
from clipshard.media.containers.setup import CodecSetup
from clipshard.media.containers.sound_chunks import sound_layout
from clipshard.media.containers.source import Source, open_container
from clipshard.media.decoding.builtin import header_of
from clipshard.media.image_file import ImageDecoder
from clipshard.media.sound import completeness as promises
from clipshard.media.sound import framing
from clipshard.media.sound.mixing import mix_down
from clipshard.media.sound.sound_file import SoundFile
from support.decoding import span
from support.fuzz import fuzz
from support.sounds import CODECS, make_sound, sound_settings
from support.videos import make_video

VIDEOS = {
    "a.mp4": {"audio": "aac", "muxer": {"movflags": "faststart"}},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "hevc.mov": {"codec": "libx265", "options": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none"}},
    "a.mkv": {"audio": "flac"},
    "live.webm": {"codec": "libvpx", "muxer": {"live": "1"}},
    "a.avi": {"codec": "mpeg4"},
    "a.flv": {},
    "a.ts": {"audio": "mp2"},
    "a.mpg": {"codec": "mpeg2video"},
    "a.mxf": {"codec": "mpeg2video"},
    "a.ogg": {"codec": "libvpx"},
    "a.wmv": {"codec": "wmv2"},
    "a.gif": {"codec": "gif", "pix_fmt": "rgb8"},
}
SOUNDS = {f"a{ending}": codec for ending, codec in CODECS.items()} | {
    "floats.wav": "pcm_f32le",
    "a.w64": "pcm_s24le",
    "a.caf": "pcm_f64be",
    "a.au": "pcm_s16be",
    "a.ac3": "ac3",
}
KINDS = ("mov", "matroska", "avi", "flv", "mpegts", "ogg", "asf", "mxf", "gif")
ERRORS = VideoError, av.error.MemoryError
"""FFmpeg allocates whatever size an MP4's index states. A build fails such a file's clips as `out_of_memory`."""
TAG = b"ID3\4\0\0\0\0\0\x10" + bytes(16)
WORDS = [
    *(number.to_bytes(4, order) for number in (0, 1, 8, 2**31 - 1, 2**32 - 1) for order in ("big", "little")),
    *(b"\xff" * 8, b"\0\0\0\x08moof", b"\0\0\0\1trak", b"\x1f\x43\xb6\x75\xff", b"\xec\x80", b"\0\0\1\x67", b"G"),
    *(b"RIFF\0\0\0\0WAVE", b"data\0\0\0\0", b"LIST\0\0\0\0", b"OggS\0\2", b"Xing\0\0\0\x0f", b"TAG", b"APETAGEX", TAG),
]


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    return [make_video(folder / name, 0.6, 25, (64, 48), gop=5, **how).read_bytes() for name, how in VIDEOS.items()]


@pytest.fixture(scope="module")
def sounds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sounds")
    files = [make_sound(folder / name, 6000, codec=codec).read_bytes() for name, codec in SOUNDS.items()]
    long_wav = make_sound(folder / "long.wav", 600, muxer={"rf64": "always"}).read_bytes()
    return [*files, long_wav, (TAG + long_wav) * 2]


def test_the_parsers_answer_for_any_bytes(videos, sounds):
    """FFmpeg does not see these inputs first, so the parsers also get those that it would refuse."""
    setups = []
    for video in videos:
        with av.open(io.BytesIO(video)) as container:
            setups.append(CodecSetup(container.streams.video[0].codec_context, "mov"))

    def parse(data):
        file, middle = VideoFile(io.BytesIO(data)), len(data) // 2
        assert 0 <= truncation.size_without_padding(file) <= len(data)
        for kind in KINDS:
            truncation.is_cut_short(kind, file)
        if track := mp4.find_track(file, 1):
            margins.clean_aperture(track)
        margins.pixel_crop(matroska.video_fields(file, 0))
        matroska.is_last_frame(file, middle, 2)
        jumps.program_clock_runs_on(file)
        jumps.is_random_access_point(file, middle)
        continuity.begins_recording(file, 256, middle // 188 * 188)
        promises.is_chained_ogg(file)
        promises.is_chained_flac(file)
        for part in (data, data[middle:], data[-5:]):
            framing.is_one_frame(part)
            for setup in setups:
                setup.change_in_bytes(memoryview(part))
        sound_layout(file)

    assert fuzz(parse, videos + sounds, VideoError, 600, WORDS)["read"]


def test_a_video_is_scanned_or_refused(videos):
    def parse(data):
        source = Source(VideoFile(io.BytesIO(data)), with_sound=True)
        with closing(source.container):
            header_of(source)
            for clip in (span(0), span(0.45)):
                extent(scan(source, clip))

    assert fuzz(parse, videos, ERRORS, 200, WORDS)["read"]


def test_a_sound_file_is_decoded_or_refused(sounds):
    settings = sound_settings()

    def parse(data):
        file = VideoFile(io.BytesIO(data))
        with closing(open_container(file)) as container, closing(SoundFile(file, container, "a", None)) as sound:
            for clip in (span(0, 0.01), span(max(0, sound.end() - Fraction(1, 100)))):
                with suppress(VideoError):
                    end, frames = sound.clip(clip)
                    assert abs(mix_down(frames, clip.start, end, settings, on_grid=True).samples).max(initial=0) <= 1

    assert fuzz(parse, sounds, ERRORS, 200, WORDS)["read"]


def test_an_image_is_decoded_or_refused():
    images, settings = [], sound_settings()
    for kind, options in [("tiff", {}), ("tiff", {"compression": "tiff_lzw"}), ("avif", {}), ("tga", {}), ("png", {})]:
        Image.radial_gradient("L").resize((16, 16)).convert("RGB").save(file := io.BytesIO(), kind, **options)
        images.append(file.getvalue())
    assert fuzz(lambda data: ImageDecoder(settings).decode(data, "1.tga"), images, VideoError, 300, WORDS)["read"]

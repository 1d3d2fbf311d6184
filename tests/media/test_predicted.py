"""A predicted timeline gives what plain forward decoding gives, whatever is wrong with the file."""

import random

import av
import pytest

from clipshard.errors import VideoError
from clipshard.media.decoding import builtin
from clipshard.media.decoding.clips import open_source
from clipshard.media.decoding.interface import first_trusted
from clipshard.settings import Settings
from support.decoding import decode_all, pixels, span, untrusted
from support.videos import make_video

VIDEOS = {
    "closed.avi": ("libx264", None),
    "open.avi": ("libx264", {"x264-params": "bframes=3:b-adapt=0:scenecut=0:open-gop=1"}),
    "mpeg4.avi": ("mpeg4", {"bf": "2"}),
    "mpeg2.mpg": ("mpeg2video", {"bf": "2"}),
}
CLIPS = [span(0, 0.8), span(0.5, 1.7), span(1, 2), span(2.2, 3), span(3.1), span(5)]


def outcomes(path, clips):
    """At one frame a second, most of a clip lies after its last sample."""
    found = decode_all(path, clips, pixels, fps=1)
    return {
        clip: str(each) if isinstance(each, VideoError) else (each.frames, each.times_us, each.end)
        for clip, each in found.items()
    }


def spoil(path, number, target):
    """Write a copy in which the second half of one packet is noise."""
    with av.open(str(path)) as container:
        packet = [bytes(packet) for packet in container.demux(video=0) if packet.size][number]
    data, half = path.read_bytes(), packet[len(packet) // 2 :][:200]
    target.write_bytes(data.replace(half, random.Random(number).randbytes(len(half)), 1))
    return target


@pytest.mark.parametrize("name", VIDEOS)
def test_damage_anywhere_fails_the_clips_that_it_fails_in_forward_decoding(name, tmp_path, monkeypatch):
    codec, options = VIDEOS[name]
    intact, failures = make_video(tmp_path / name, 4, 25, (96, 64), codec, 25, options), 0
    for path in [intact, *(spoil(intact, number, tmp_path / f"{number}{name}") for number in range(1, 100, 3))]:
        with monkeypatch.context() as patch:
            patch.setattr(builtin, "PredictedPass", untrusted)
            expected = {clip: outcomes(path, [clip])[clip] for clip in CLIPS}
        assert {clip: outcomes(path, [clip])[clip] for clip in CLIPS} == expected, path.name
        assert outcomes(path, CLIPS) == expected, path.name
        failures += any("damaged" in each for each in expected.values())
    assert failures >= 5


def test_a_reader_that_decodes_no_frame_is_told_of_damage_all_the_same(tmp_path):
    path = spoil(make_video(tmp_path / "a.avi", 2, 25, (96, 64), gop=25), 25, tmp_path / "b.avi")
    with open_source(str(path), Settings()) as decoder:
        assert first_trusted(decoder, span(), lambda attempt: attempt.timeline).flaws

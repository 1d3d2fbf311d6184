"""An exported MP4 file holds its clip's frames and no others."""

import io
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from clipshard.export.video import clip_video, with_clip_video
from clipshard.records.protos import SequenceExample
from clipshard.records.record_format import RecordFormat
from clipshard.settings.config import resolve
from clipshard.steps.producers import copied, decoded
from clipshard.steps.producers.base import Order
from support.decoding import every_frame, span
from support.formats import NATIVE, plain_frames, produced, stored_video
from support.videos import chirp, colour_error, make_video, number_of, stamped

COPY = {"num_frames": None, "max_frames": None, "video_quality": 90} | NATIVE | {"frame_format": "copy"}
SIZE = (96, 64)


def all_frames(video):
    """Return the time and the picture of every frame in a file, whatever its edit list hides."""
    with av.open(io.BytesIO(video), container_options={"ignore_editlist": "1"}) as container:
        frames = list(container.decode(video=0))
        assert container.streams.video[0].frames == len(frames)
        return [(frame.time - frames[0].time, frame.to_ndarray(format="rgb24")) for frame in frames]


def numbers(video):
    return [number_of(image) for _, image in all_frames(video)]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return make_video(tmp_path_factory.mktemp("export") / "a.mp4", 2, 25, SIZE, gop=20, audio="aac")


@pytest.mark.parametrize(("first", "stop"), [(7, 20), (20, 23), (3, 42)], ids=["before", "after", "both"])
def test_the_frames_that_a_copy_hides_are_left_out(video, first, stop):
    (clip,) = produced(copied, video, [(first / 25, stop / 25)], **COPY)
    assert len(numbers(stored_video(clip))) > stop - first
    assert numbers(clip_video(clip, COPY)) == list(range(first, stop))


def test_a_copy_that_hides_nothing_keeps_its_packets(video):
    whole, short = produced(copied, video, [(0.8, 1.6), (0.8, 1.57)], **COPY)
    assert clip_video(whole, COPY) == stored_video(whole)
    assert plain_frames(clip_video(short, COPY)) == every_frame(video)[20:40]
    with av.open(io.BytesIO(clip_video(short, COPY))) as container:
        assert container.streams.video[0].average_rate == 25


def test_frames_that_are_encoded_again_are_all_but_the_same(tmp_path):
    grain = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (64, 160), np.uint8), None, 1)

    def picture(number, width, height):
        return np.dstack([grain[:, number : number + width]] * 3)

    path = make_video(tmp_path / "a.mp4", 1, 25, SIZE, picture=picture)
    for producer, settings in ((copied, COPY), (decoded, COPY | {"frame_format": "png"})):
        (clip,) = produced(producer, path, [(0.2, 0.8)], **settings)
        exported = np.array([image for _, image in all_frames(clip_video(clip, settings))])
        assert cv2.PSNR(exported.reshape(-1, 3), np.array(list(clip.frames())).reshape(-1, 3)) > 45


def wide_pixels(stream):
    stream.codec_context.sample_aspect_ratio = Fraction(3, 2)


LOOKS = {
    "bt709": ({"tags": {"colorspace": 1}}, 0.2),
    "turned": (
        {
            "size": SIZE[::-1],
            "picture": lambda number, width, height: np.rot90(stamped(number, height, width), -1).copy(),
            "prepare": lambda stream: stream.set_display_rotation(90),
        },
        0.2,
    ),
    "mirrored": (
        {
            "picture": lambda *arguments: stamped(*arguments)[:, ::-1].copy(),
            "prepare": lambda stream: stream.set_display_rotation(0, hflip=True),
        },
        0,
    ),
    "anamorphic": ({"size": (64, 64), "prepare": wide_pixels}, 0),
}


@pytest.mark.parametrize("name", LOOKS)
def test_a_plain_decoder_gets_upright_frames_of_the_right_shape_and_colours(tmp_path, name):
    how, start = LOOKS[name]
    (clip,) = produced(copied, make_video(tmp_path / "a.mp4", 0.4, 25, **{"size": SIZE} | how), [(start, None)], **COPY)
    (_, first), *_ = all_frames(clip_video(clip, COPY))
    assert (first.shape, number_of(first)) == ((64, 96, 3), start * 25)
    assert colour_error(first) < 6


@pytest.mark.parametrize("frame_format", ["copy", "mp4", "jpeg"])
def test_uneven_frames_keep_their_own_times(tmp_path, frame_format):
    path = make_video(tmp_path / "a.mp4", 1, 25, SIZE, keep=lambda number: number != 12)
    settings = COPY | {"frame_format": frame_format}
    (clip,) = produced(copied if frame_format == "copy" else decoded, path, [(0.2, 0.8)], **settings)
    frames = all_frames(clip_video(clip, settings))
    assert [(round(time * 1000), number_of(image)) for time, image in frames] == [
        (40 * (number - 5), number) for number in range(5, 20) if number != 12
    ]


@pytest.mark.parametrize("frame_format", ["mp4", "jpeg"])
def test_repeated_frames_come_at_a_steady_rate(video, frame_format):
    settings = {"short_side": "native", "num_frames": 8, "frame_format": frame_format}
    (clip,) = produced(decoded, video, [(0, 0.08)], **settings)
    assert [time for time, _ in all_frames(clip_video(clip, COPY | settings))] == pytest.approx(np.arange(8) / 100)


def test_an_exported_record_has_the_same_frames_and_sound_and_hides_none(video):
    settings = resolve(None, COPY | {"decode_audio": True, "sample_rate": 8000})
    stored = RecordFormat.of(vars(settings))
    ((_, made),) = copied.produce(Order(str(video), [span(0.28, 0.8)], settings, stored))
    head = SequenceExample(context={"feature": [{"key": "example/id"}]}).SerializeToString()
    before = stored.read(head + made.media, made.facts, "the record")
    after = stored.read(with_clip_video(head + made.media, len(made.media), before, COPY), made.facts, "the export")
    assert numbers(stored_video(after)) == [number_of(frame) for frame in after.frames()] == list(range(7, 20))
    assert set(before.parsed.context) - set(after.parsed.context) == {"clip/encoded_media_is_copy"}
    assert after.timestamps() == list(range(280_000, 800_000, 40_000))
    np.testing.assert_allclose(after.sound(), chirp(0.28, 4160, 8000), atol=0.05)

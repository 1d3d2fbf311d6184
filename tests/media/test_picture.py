"""Frames look as a player shows them."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from clipshard.errors import VideoError
from clipshard.media.picture import hdr
from clipshard.media.picture.renderer import Renderer
from clipshard.readers.videos.opening import renderer_for
from clipshard.settings.config import resolve
from support.decoding import decode, decode_all, images, numbers, remux, span
from support.videos import X264, colour_error, make_video, number_of, stamped


def first_image(path, **settings):
    return images(decode(path, 0.2, 0.3, **settings))[0]


@pytest.mark.parametrize(
    ("pix_fmt", "tags"),
    [
        ("yuv420p", {}),
        ("yuv420p", {"colorspace": 1, "color_range": 1}),
        ("yuv420p", {"colorspace": 1, "color_range": 2}),
        ("yuvj422p", {}),
        ("yuv444p", {"colorspace": 1, "color_range": 1}),
        ("yuv420p10le", {"colorspace": 9, "color_range": 1}),
        ("yuv420p10le", {"colorspace": 1, "color_range": 2}),
    ],
)
def test_colours_follow_the_matrix_and_the_range(tmp_path, decoder, pix_fmt, tags):
    path = make_video(tmp_path / "a.mp4", 0.4, size=(320, 192), pix_fmt=pix_fmt, tags=tags)
    for settings in ({}, {"short_side": 101}):
        assert colour_error(first_image(path, decoder=decoder, **settings)) <= 4
    media = decode(path, 0.2, 0.3, decoder=decoder, render=Renderer("bilinear").rgb)
    assert colour_error(media.frames[0]) <= 4


def test_an_rgb_video_keeps_its_colours(tmp_path, decoder):
    image = first_image(make_video(tmp_path / "a.mov", 0.4, codec="png", pix_fmt="rgb24"), decoder=decoder)
    assert (number_of(image), colour_error(image) <= 2) == (6, True)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_frames_are_turned_as_the_display_matrix_says(tmp_path, decoder, degrees, mirrored):
    def stored(number, width, height):
        upright = stamped(number, *((height, width) if degrees % 180 else (width, height)))
        return np.ascontiguousarray(np.rot90(upright[:, ::-1] if mirrored else upright, -degrees // 90))

    size = (96, 160) if degrees % 180 else (160, 96)
    path = make_video(
        tmp_path / "a.mp4", 0.4, size=size, picture=stored,
        prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
    )  # fmt: skip
    for settings, shape in (({"short_side": 63}, (63, 105)), ({"size": "80x50"}, (80, 50))):
        image = first_image(path, decoder=decoder, **settings)
        assert (image.shape[:2], number_of(image), colour_error(image) < 8) == (shape, 6, True)


@pytest.mark.parametrize(
    ("ratio", "settings", "shape"),
    [("3/2", {}, (96, 240)), ("3/2", {"square_pixels": False}, (96, 160)), ("201/200", {}, (96, 160))],
)
def test_pixels_are_made_square(tmp_path, decoder, ratio, settings, shape):
    path = make_video(tmp_path / "a.mp4", 0.4, tags={"sample_aspect_ratio": Fraction(ratio)})
    assert first_image(path, decoder=decoder, **settings).shape[:2] == shape


def test_odd_sizes_keep_their_aspect(tmp_path, decoder):
    path = make_video(tmp_path / "a.mkv", 0.4, size=(161, 91), codec="ffv1")
    assert first_image(path, decoder=decoder).shape[:2] == (91, 161)
    assert first_image(path, short_side=256, decoder=decoder).shape[:2] == (256, 453)


def test_the_edges_of_an_odd_frame_come_from_its_own_pixels(tmp_path):
    def white_on_the_left(number, width, height):
        image = np.full((height, width, 3), 60, np.uint8)
        image[:, :16] = 255
        return image

    path = make_video(tmp_path / "a.mkv", 0.4, size=(53, 33), codec="ffv1", picture=white_on_the_left)
    assert np.ptp(first_image(path, jpeg_quality=50)[:, 16:]) == 0


def test_the_crop_is_the_middle_square(tmp_path):
    path = make_video(tmp_path / "a.mp4", 0.4, size=(162, 96))
    whole, cropped = first_image(path, jpeg_quality=100), first_image(path, center_crop=True, jpeg_quality=100)
    assert np.abs(cropped.astype(int) - whole[:, 33:129]).mean() < 1.5


def test_scaling_down_does_not_alias(tmp_path):
    def stripes(number, width, height):
        return np.broadcast_to((np.arange(width) % 2 * 255).astype(np.uint8)[:, None], (height, width, 3)).copy()

    path = make_video(tmp_path / "a.mkv", 0.4, size=(640, 360), codec="ffv1", picture=stripes)
    assert np.abs(first_image(path, short_side=50)[:, 2:-2].astype(int) - 127).max() < 8


@pytest.mark.parametrize(("order", "first_rows"), [("tff", 0), ("bff", 1)])
def test_interlaced_video_shows_the_first_field_alone(tmp_path, decoder, order, first_rows):
    def woven(number, width, height):
        image = stamped(4095 - number, width, height)
        image[first_rows::2] = stamped(number, width, height)[first_rows::2]
        return image

    options = X264 | {"x264-params": f"{order}=1", "flags": "+ildct"}
    tags = {"field_order": 2 + first_rows, "colorspace": 1}
    plain = make_video(tmp_path / "plain.mkv", 1, picture=woven, codec="ffv1", tags={"colorspace": 1})
    with av.open(str(plain)) as old, av.open(str(tmp_path / "a.mp4"), "w") as new:
        stream = new.add_stream("libx264", rate=30, options=options, width=160, height=96, **tags)
        graph = av.filter.Graph()
        source = graph.add_buffer(template=old.streams.video[0])
        graph.link_nodes(source, graph.add("setfield", order), graph.add("buffersink")).configure()
        for frame in old.decode():
            graph.push(frame)
            new.mux(stream.encode(graph.pull()))
        new.mux(stream.encode(None))
    media = decode(tmp_path / "a.mp4", 0.2, 0.5, decoder=decoder)
    assert numbers(media) == [6, 9, 12]
    assert images(media)[0][4:20, 4:20].std() < 5
    assert colour_error(images(media)[0]) < 8


def test_a_clip_keeps_one_size_when_the_video_changes_its_own(tmp_path):
    small = make_video(tmp_path / "a.ts", 1).read_bytes()
    large = make_video(tmp_path / "b.ts", 1, size=(320, 240), first=30).read_bytes()
    (tmp_path / "c.ts").write_bytes(small + large)
    media = decode(tmp_path / "c.ts", fps=2)
    assert (numbers(media), {image.shape for image in images(media)}) == ([0, 15, 30, 45], {(96, 160, 3)})


def test_cover_art_is_not_the_video(tmp_path, decoder):
    def with_cover(path, keep_video):
        with av.open(str(source)) as old, av.open(str(path), "w") as new:
            cover = new.add_stream("mjpeg", width=640, height=640, pix_fmt="yuvj420p")
            cover.disposition = av.stream.Disposition.attached_pic
            kept = old.streams if keep_video else old.streams.audio
            streams = {stream.index: new.add_stream_from_template(stream) for stream in kept}
            new.mux(cover.encode(av.VideoFrame(640, 640, "yuvj420p")))
            for packet in (packet for packet in old.demux(list(kept)) if packet.size):
                packet.stream = streams[packet.stream.index]
                new.mux(packet)
        return path

    source = make_video(tmp_path / "a.mp4", 1, audio="aac")
    assert numbers(decode(with_cover(tmp_path / "b.mp4", True), fps=2, decoder=decoder)) == [0, 15]
    with pytest.raises(VideoError, match="no video stream"):
        decode(with_cover(tmp_path / "song.mp4", False), decoder=decoder)


def test_tags_that_are_not_utf8_do_no_harm(tmp_path, decoder):
    path = make_video(tmp_path / "a.avi", 1, codec="mpeg4")
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"caf\xe9"))
    assert numbers(decode(path, fps=2, decoder=decoder)) == [0, 15]


@pytest.mark.parametrize(
    ("transfer", "levels"),
    # BT.2408's signal levels for black, an 18% grey card (26 nits), reference white (203) and 1,000 nits.
    [(hdr.PQ, [0, 0.38, 0.58, 0.752]), (hdr.HLG, [0, 0.38, 0.75, 1])],
)
def test_hdr_keeps_its_midtones_and_rolls_its_highlights_off(tmp_path, decoder, transfer, levels):
    def greys(number, width, height):
        row = np.repeat(np.rint(np.multiply(levels, 255)), width // 4).astype(np.uint8)
        return np.broadcast_to(row[:, None], (height, width, 3)).copy()

    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    path = make_video(tmp_path / "a.mp4", 0.4, pix_fmt="yuv420p10le", picture=greys, tags=tags)
    black, grey, white, peak = first_image(path, decoder=decoder)[40, 20::40, 1].tolist()
    assert black < 3
    assert abs(grey - 255 * (26 / 203) ** (1 / 2.4)) < 4
    assert 215 < white < 245
    assert peak > 252


def test_hdr_colours_come_back_to_their_bt709_values():
    sdr = np.array([[[150, 40, 50], [30, 140, 60], [60, 70, 160]]])
    # BT.2087's matrix from BT.709 to BT.2020, then the PQ curve.
    widen = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    power = ((sdr / 255) ** 2.4 @ widen.T * 203 / 10000) ** 0.1593017578125
    signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    assert np.abs(hdr.tone_map(np.rint(signal * 65535).astype(np.uint16), hdr.PQ, 9) - sdr).max() <= 2


@pytest.mark.parametrize("audio", [None, "aac"])
def test_packed_frames_are_what_opencv_reads(tmp_path, audio):
    noise = np.random.default_rng(0).integers(0, 256, (270, 480, 3), np.uint8)
    path = make_video(
        tmp_path / "a.mp4", 1, size=(480, 270), audio=audio,
        picture=lambda n, w, h: stamped(n, w, h) // 2 + np.roll(noise, n, 1) // 2,
    )  # fmt: skip
    capture = cv2.VideoCapture(str(path))
    theirs = [cv2.resize(capture.read()[1], (256, 256))[..., ::-1] for _ in range(30)]
    settings = {"layout": "packed", "num_frames": 10, "size": "256x256"}
    media = decode(path, render=renderer_for(resolve(settings)).rgb, **settings)
    for ours, number in zip(media.frames, np.linspace(0, 29, 10).astype(int), strict=True):
        assert np.abs(ours.astype(int) - theirs[number]).mean() <= 2


def test_remuxing_changes_no_pixel(tmp_path):
    path = make_video(tmp_path / "a.mp4", 1)
    assert decode(remux(path, tmp_path / "a.mkv")).frames == decode(path).frames


def test_each_clip_takes_its_shape_from_its_own_first_frame(tmp_path, decoder):
    parts = [
        make_video(tmp_path / "a.ts", 1),
        make_video(tmp_path / "b.ts", 1, first=30, tags={"sample_aspect_ratio": Fraction(3, 2)}),
        make_video(tmp_path / "c.ts", 1, first=60, size=(96, 160)),
    ]
    (tmp_path / "all.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    clips = [span(start + 0.5, start + 0.6) for start in range(3)]
    found = decode_all(tmp_path / "all.ts", clips, decoder=decoder)
    shown = [(numbers(found[clip]), images(found[clip])[0].shape[1]) for clip in clips]
    assert shown == [([15], 160), ([45], 240), ([75], 96)]


@pytest.mark.parametrize("name", ["a.avi", "a.mov"])
def test_a_palette_reaches_clips_that_start_late(tmp_path, decoder, name):
    palette = np.zeros((256, 4), np.uint8)
    palette[:] = 255, 200, 100, 50
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream("rawvideo", rate=10, width=32, height=32, pix_fmt="pal8")
        for _ in range(30):
            container.mux(stream.encode(av.VideoFrame.from_ndarray((np.ones((32, 32), np.uint8), palette), "pal8")))
    assert np.abs(images(decode(tmp_path / name, 2, 2.1, decoder=decoder))[0] - np.array([200, 100, 50])).max() <= 3

"""decord and OpenCV read every export of every frame format, by the count that a file states.

Run `make test-interop`.
"""

import json
import tarfile

import cv2
import numpy as np
import pytest

from clipshard.pipeline import build, cli
from clipshard.records.protos import parse_example
from support.datasets import write_manifest
from support.videos import colour_error, make_video, number_of, stamped

SIZE = (96, 64)
X265 = {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:frame-threads=1"}
SOURCES = {
    "closed.mp4": {},
    "no_b_frames.mp4": {"options": {"x264-params": "bframes=0:scenecut=0"}},
    "open.mov": {"options": {"x264-params": "bframes=3:b-adapt=0:open-gop=1"}},
    "hevc.mp4": {"codec": "libx265", "options": X265},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"cpu-used": "8"}},
    "av1.mkv": {"codec": "libsvtav1", "options": {"preset": "12", "svtav1-params": "lp=1"}},
    "mpeg4.mp4": {"codec": "mpeg4", "options": {"bf": "2"}},
    "bt709.mp4": {"tags": {"colorspace": 1}},
    "uneven.mp4": {"keep": lambda number: number > 30 or number % 3 == 0},
    "turned.mp4": {
        "size": SIZE[::-1],
        "picture": lambda number, width, height: np.rot90(stamped(number, height, width), -1).copy(),
        "prepare": lambda stream: stream.set_display_rotation(90),
    },
}
SPANS = [(0, 240), (0, 49), (26, 210)]
"""In hundredths of a second: the whole video, a clip that ends within a frame, and one that begins within a group."""
FORMATS = {
    "jpeg": {"fps": "native"},
    "png": {"frame_format": "png", "fps": 5},
    "mp4": {"frame_format": "mp4", "fps": "native"},
    "copy": {"frame_format": "copy"},
    "packed": {"layout": "packed", "num_frames": 16},
}
EXPORTS = [(name, to) for name in FORMATS for to in ("folder", "webdataset")]
EXPORTS += [(name, to) for name in ("mp4", "copy") for to in ("arrayrecord", "inspect")]


def expected(name, source, start, end):
    """Return the numbers of a clip's frames. The sources have 25 a second."""
    numbers = list(filter(SOURCES[source].get("keep"), range(60))) if "keep" in SOURCES[source] else list(range(60))

    def on_screen(time):
        return max(number for number in numbers if 4 * number <= time)

    shown = [number for number in numbers if on_screen(start) <= number < end / 4]
    if name == "png":
        return [on_screen(time) for time in range(start, end, 20)]
    return [shown[k * (len(shown) - 1) // 15] for k in range(16)] if name == "packed" else shown


CLIPS = {f"{source.partition('.')[0]}-{span[1]}": (source, *span) for source in SOURCES for span in SPANS}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("video_readers")
    for source, how in SOURCES.items():
        make_video(folder / source, 2.4, 25, gop=12, **{"size": SIZE} | how)
    rows = [{"id": key, "video_path": path, "start": a / 100, "end": b / 100} for key, (path, a, b) in CLIPS.items()]
    for name, settings in FORMATS.items():
        size = {"size": SIZE[::-1]} if name == "packed" else {"short_side": "native"}
        build(write_manifest(folder / f"{name}.csv", rows), folder / "out", num_shards=1, **size, **settings)
    for to in ("folder", "webdataset", "arrayrecord"):
        assert cli.run(["export", str(folder / "out"), str(folder / to), "--to", to]) == 0
    return folder


@pytest.fixture(scope="module", params=EXPORTS, ids="-".join)
def exported(request, folder, tmp_path_factory):
    """Return each clip's MP4 file, and the numbers of the frames that it should have."""
    (name, to), place = request.param, tmp_path_factory.mktemp("clips")
    if to == "folder":
        place = folder / to / name
        assert {json.loads(line)["id"] for line in (place / "metadata.jsonl").open()} == set(CLIPS)
    elif to == "webdataset":
        with tarfile.open(folder / to / f"{name}-00000.tar") as tar:
            tar.extractall(place, filter="data")
    elif to == "inspect":
        for key in CLIPS:
            words = ["inspect", str(folder / "out"), "--split", name, "--id", key, "--export", f"{place}/{key}.mp4"]
            assert cli.run(words) == 0
    else:
        from array_record.python.array_record_module import ArrayRecordReader

        for record in ArrayRecordReader(str(folder / to / f"{name}-00000-of-00001.array_record")).read_all():
            context = parse_example(record, "the export").context
            key, video = (context[each].bytes_list.value[0] for each in ("example/id", "clip/encoded_media_bytes"))
            (place / f"{key.decode()}.mp4").write_bytes(video)
    return {place / f"{key}.mp4": expected(name, *clip) for key, clip in CLIPS.items()}


def with_decord(path, order):
    reader = pytest.importorskip("decord", reason="decord has wheels for x86-64 alone").VideoReader(
        str(path), num_threads=1
    )
    steps = order(len(reader))
    return dict(zip(steps, reader.get_batch(steps).asnumpy(), strict=True))


def with_opencv(path, order):
    capture, frames = cv2.VideoCapture(str(path)), {}
    for step in order(round(capture.get(cv2.CAP_PROP_FRAME_COUNT))):
        capture.set(cv2.CAP_PROP_POS_FRAMES, step)
        is_there, image = capture.read()
        assert is_there, (path.name, step)
        frames[step] = image[..., ::-1]
    return frames


@pytest.mark.parametrize("read", [with_decord, with_opencv])
def test_every_frame_that_a_file_states_is_the_right_one_in_any_order(exported, read):
    for path, numbers in exported.items():
        frames = read(path, lambda count: np.random.default_rng(0).permutation(count).tolist())
        assert [number_of(frames[step]) for step in sorted(frames)] == numbers, path.name
        assert frames[0].shape == (*SIZE[::-1], 3), path.name
        assert colour_error(frames[0]) < 8, path.name

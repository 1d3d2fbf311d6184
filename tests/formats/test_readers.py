"""Every reader gives the same keys, shapes and times whatever the format, and `png` and `copy` lose nothing."""

import av
import numpy as np
import pytest

import clipshard
from clipshard.pipeline import build, cli
from support.datasets import write_manifest
from support.videos import make_video, number_of

NOISE = np.random.default_rng(0).integers(0, 256, (12, 33, 47, 3), np.uint8)


def with_numpy(out, **options):
    return list(clipshard.Dataset(out, "train", **options))


def with_pytorch(out, **options):
    from clipshard.readers.pytorch import ClipDataset

    items = ClipDataset(out, "train", **options)
    return [items[number] for number in range(len(items))]


def with_tensorflow(out, **options):
    from clipshard.readers import tf_data

    return list(tf_data.load(out, "train", **options).as_numpy_iterator())


READERS = [with_numpy, with_pytorch, with_tensorflow]


def built(folder, rows, **settings):
    manifest = write_manifest(folder / "train.csv", rows)
    description = build(manifest, folder / "out", workers=1, num_shards=1, shuffle_csv=False, **settings)
    assert description["format_version"] == 6
    return folder / "out", description


@pytest.fixture(scope="module")
def png(tmp_path_factory):
    folder = tmp_path_factory.mktemp("png")
    with av.open(str(folder / "a.mov"), "w") as container:
        stream = container.add_stream("png", 10)
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.pix_fmt = 47, 33, "rgb24"
        for frame in [*(av.VideoFrame.from_ndarray(image, "rgb24") for image in NOISE), None]:
            container.mux(stream.encode(frame))
    return built(folder, [{"video_path": "a.mov", "start": 0.2, "end": 1}], frame_format="png", short_side="native")[0]


@pytest.mark.parametrize("read", READERS)
def test_png_is_read_back_exactly(png, read):
    (item,) = read(png)
    assert np.array_equal(item["frames"], NOISE[2:10])


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy")
    make_video(folder / "copied.mp4", 1, 25, (96, 64), audio="aac")
    make_video(folder / "encoded.webm", 1, 25, (96, 64), "libvpx")
    rows = [{"video_path": name, "start": 0.4, "end": 0.8} for name in ("copied.mp4", "encoded.webm")]
    return built(folder, rows, frame_format="copy", decode_audio=True, audio_format="flac", sample_rate=8000)


@pytest.mark.parametrize("read", READERS)
def test_copied_and_encoded_clips_read_alike(copy, read):
    items = read(copy[0], num_frames=4, stride=2)
    assert [list(map(number_of, np.asarray(item["frames"]))) for item in items] == [[11, 13, 15, 17]] * 2
    assert [item["timestamps"].tolist() for item in items] == [[440_000, 520_000, 600_000, 680_000]] * 2
    assert [np.asarray(item["audio"]).any() for item in items] == [True, False]


def test_a_build_counts_the_clips_that_it_could_not_copy(copy):
    assert copy[1]["notes"] == {"not_copied": 1}


@pytest.mark.parametrize("words", [["verify", "--deep"], ["inspect"]])
def test_commands_read_copied_clips(copy, words):
    assert cli.run([words[0], str(copy[0]), *words[1:]]) == 0

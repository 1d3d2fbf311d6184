"""Of a large record, a reader fetches and checks only the bytes that an item needs."""

import itertools
import shutil

import av
import numpy as np
import pytest

import clipshard
from clipshard import DatasetError, storage
from clipshard.dataset.split import Split
from clipshard.pipeline import build
from clipshard.readers.shards.items import ShardItems
from clipshard.records import outline
from clipshard.storage.local import Local
from support.datasets import context, examples, run, shard_bytes, shards, write_manifest

SECONDS, RATE = 60, 48_000
FORMATS = {
    "jpeg": {"features": "log_mel,optical_flow"},
    "png": {"frame_format": "png"},
    "compact": {"config": "compact"},
    "packed": {"layout": "packed"},
}
WINDOW = {"num_frames": 16, "augment": True}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Noise, so that every format's frames are large. The sound grows louder, so that FLAC's rate is uneven."""
    folder, random = tmp_path_factory.mktemp("large"), np.random.default_rng(0)
    with av.open(folder / "noise.mkv", "w") as file:
        video, audio = (
            file.add_stream("ffv1", 10, width=96, height=64),
            file.add_stream("pcm_f32le", RATE, layout="mono"),
        )
        for number in range(10 * SECONDS):
            file.mux(video.encode(av.VideoFrame.from_ndarray(random.integers(0, 256, (64, 96, 3), np.uint8), "rgb24")))
            sound = random.uniform(-1, 1, (1, RATE // 10)).astype(np.float32) * (0.2 + number / 1000)
            frame = av.AudioFrame.from_ndarray(sound, "flt", "mono")
            frame.sample_rate = RATE
            file.mux(audio.encode(frame))
        file.mux([*video.encode(None), *audio.encode(None)])
    write_manifest(folder / "train.csv", [{"id": "a", "video_path": "noise.mkv", "label": "x", "caption": "noise"}])
    for name in FORMATS:
        built(folder, name, folder / name)
    return folder


def built(folder, name, out, manifest=None, **more):
    settings = FORMATS[name] | {"short_side": "native", "decode_audio": True, "workers": 1, "split": "train"} | more
    return build(manifest or folder / "train.csv", out, **settings)


@pytest.fixture
def fetched(monkeypatch):
    """Makes local folders readable as `gs://PATH`, and lists the length of each answer about a shard."""
    lengths = []

    class Bucket:
        def read(self, path, *rest):
            data = Local().read(path.removeprefix("gs:/"), *rest)
            lengths.extend([len(data)] * ("_meta" not in path))
            return data

        def __getattr__(self, name):
            return lambda path, *rest: getattr(Local(), name)(path.removeprefix("gs:/"), *rest)

    monkeypatch.setattr(storage, "_backend", lambda kind: Bucket())
    return lengths


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    "options",
    [
        WINDOW,
        {"num_frames": 5, "stride": 40},
        {"num_frames": 8, "sampling": "segments"},
        {"num_frames": 4, "views": (3, 1)},
    ],
    ids=["window", "stride", "segments", "views"],
)
def test_an_item_is_that_of_the_whole_record(folder, monkeypatch, name, options):
    def items():
        return [clipshard.Dataset(folder / name, "train", seed=seed, **options)[0] for seed in range(3)]

    found = items()
    monkeypatch.setattr(ShardItems, "is_read_in_part", lambda self, entry: False)
    np.testing.assert_equal(found, items())


@pytest.mark.parametrize("name", FORMATS)
def test_a_window_from_a_bucket_fetches_about_its_own_bytes(reader, folder, fetched, name):
    (item,) = reader(f"gs:/{folder / name}", "train", num_frames=32)().values()
    assert (len(item["frames"]), item["caption"]) == (32, "noise")
    share = sum(fetched) / shards(folder / name)[0].stat().st_size / (32 / 10 / SECONDS)
    # A video is decoded from a keyframe, and FLAC's frames have to be sought.
    assert 1 < share < (2.5 if name == "compact" else 1.2)
    assert len(fetched) <= (9 if name == "compact" else 8)


@pytest.mark.parametrize(("key", "requests"), [("log_mel", 1), ("label", 1), ("audio", 2)])
def test_one_key_fetches_no_frames(folder, fetched, key, requests):
    item = clipshard.Dataset(f"gs:/{folder / 'jpeg'}", "train", keys=[key])[0]
    assert len(fetched) == requests
    assert sum(fetched) < 1.1 * item[key].nbytes + 50_000


@pytest.mark.parametrize("keys", [None, ["frames"]])
def test_a_whole_clip_takes_one_request(folder, fetched, keys):
    clipshard.Dataset(f"gs:/{folder / 'png'}", "train", keys=keys)[0]
    assert fetched == [shards(folder / "png")[0].stat().st_size]


@pytest.mark.parametrize(("name", "options"), [*((name, WINDOW) for name in FORMATS), ("jpeg", {"keys": ["log_mel"]})])
def test_a_change_to_any_bytes_that_are_fetched_is_an_error(folder, monkeypatch, name, options):
    dataset, read = clipshard.Dataset(folder / name, "train", **options), storage.read
    expected = dataset[0]
    for wrong, place in itertools.product(range(12), (0, 0.5, 1)):
        requests = itertools.count()

        def flipped(path, *stretch, wrong=wrong, place=place, requests=requests):
            data = bytearray(read(path, *stretch))
            if stretch:
                data[round(place * (len(data) - 1))] ^= next(requests) >= wrong
            return bytes(data)

        monkeypatch.setattr(storage, "read", flipped)
        try:
            found = dataset[0]
        except DatasetError as error:
            found = str(error)
        if next(requests) > wrong:
            assert "train-00000-of-00001, record 'a' at byte 0 is damaged" in found
        else:
            np.testing.assert_equal(found, expected)


def test_a_reader_stays_on_its_version_though_the_new_record_lies_in_the_same_place(folder, tmp_path):
    out = shutil.copytree(folder / "compact", tmp_path / "out")
    dataset = clipshard.Dataset(out, "train", num_frames=4)
    before = dataset[0]
    built(folder, "compact", out, video_quality=50)
    np.testing.assert_equal(dataset[0], before)
    assert not np.array_equal(clipshard.Dataset(out, "train", num_frames=4)[0]["frames"], before["frames"])


def test_a_record_with_a_new_label_is_that_of_a_fresh_build_and_an_unchanged_one_stays(folder, tmp_path):
    out = shutil.copytree(folder / "jpeg", tmp_path / "out")
    assert built(folder, "jpeg", out, recheck=True)["version"] == 1
    row = {"id": "a", "video_path": "noise.mkv", "label": "x", "caption": "a longer caption"}
    assert built(folder, "jpeg", out, write_manifest(folder / "edited.csv", [row]))["last_run"]["decoded"] == 0
    assert clipshard.Dataset(out, "train", **WINDOW)[0]["caption"] == "a longer caption"
    assert run("verify", out).returncode == 0
    built(folder, "jpeg", out)
    assert shard_bytes(out) == shard_bytes(folder / "jpeg")


def test_a_record_without_an_outline_is_read_whole_and_gains_one_when_it_is_written_again(
    folder, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(outline, "LEAST_RECORD_BYTES", 2**40)
        built(folder, "packed", tmp_path)
    assert next(Split.open(tmp_path, "train").batches(1))[0].outline_length == 0
    np.testing.assert_equal(*(clipshard.Dataset(out, "train", **WINDOW)[0] for out in (tmp_path, folder / "packed")))
    assert built(folder, "packed", tmp_path, num_shards=2)["last_run"]["decoded"] == 0
    assert b"".join(shard_bytes(tmp_path).values()) == b"".join(shard_bytes(folder / "packed").values())


def test_tensorflows_parsers_step_over_the_outline(folder):
    import tensorflow as tf

    assert context(examples(folder / "jpeg")["a"], "caption/string") == ["noise"]
    caption = {"caption/string": tf.io.FixedLenFeature((), tf.string)}
    (record,), (packed,) = (
        tf.data.TFRecordDataset(list(map(str, shards(folder / name)))) for name in ("jpeg", "packed")
    )
    images = {"image/encoded": tf.io.FixedLenSequenceFeature((), tf.string)}
    assert len(tf.io.parse_single_sequence_example(record, caption, images)[1]["image/encoded"]) == 10 * SECONDS
    assert tf.io.parse_sequence_example([record], caption, images)[0]["caption/string"] == [b"noise"]
    assert tf.io.parse_example([packed], caption)["caption/string"] == [b"noise"]

"""Items of features alone take a short cut, and are those that the long way gives."""

import numpy as np
import pytest

import clipshard
from clipshard.readers.pytorch import ClipDataset, collate, loader
from clipshard.readers.shards.arrays import ArrayReader


def by_frame(item):
    return np.outer(item["timestamps"] / 1e6, np.arange(40))


def whole(item):
    return item["timestamps"][:, None] / [1e6, 2e6]


def digits(item):
    return item["timestamps"] // 100_000


FEATURES = [
    {"kind": "python", "name": "rows", "function": by_frame, "runs_by": "frame"},
    {"kind": "python", "name": "halved", "function": by_frame, "runs_by": "frame", "dtype": "float16"},
    {"kind": "python", "name": "digits", "function": digits, "runs_by": "frame", "dtype": "int16"},
    {"kind": "python", "name": "whole", "function": whole},
    {"kind": "log_mel"},
]
ALL = ["label", "rows", "halved", "digits", "whole", "id", "length"]


@pytest.fixture(scope="module")
def built(make_split, tmp_path_factory):
    out = tmp_path_factory.mktemp("arrays")
    spans = [(0, 1), (1, 2), (2, 2.3), (3, 5), (8, 9), (9, 10)]
    rows = [
        {"id": "c" * number, "start": start, "end": end, "label": number}
        for number, (start, end) in enumerate(spans, 1)
    ]
    make_split(out, "frames", rows, features=FEATURES, frame_format="none")
    return make_split(out, "sound", rows, features="log_mel", frame_format="none", audio_format="none")


@pytest.mark.parametrize(
    ("split", "options"),
    [
        ("frames", {"keys": [*ALL, "log_mel"]}),
        ("frames", {"keys": [*ALL, "log_mel"], "stride": 3, "one_hot": True}),
        ("frames", {"keys": [*ALL, "log_mel"], "num_frames": 4, "sampling": "segments"}),
        ("frames", {"keys": ALL, "num_frames": 4, "stride": 2}),
        ("frames", {"keys": ALL, "num_frames": 12, "pad": "zeros"}),
        ("sound", {"keys": ["id", "log_mel", "length"], "num_frames": 50, "stride": 2}),
        ("sound", {"keys": ["id", "log_mel"]}),
    ],
)
def test_the_short_cut_changes_nothing(reader, built, monkeypatch, split, options):
    served, draft = [], ArrayReader.draft
    monkeypatch.setattr(ArrayReader, "draft", lambda *given: served.append(1) or draft(*given))
    found = reader(built, split, **options)()
    monkeypatch.setattr(ArrayReader, "serves", lambda self, entry: False)
    expected = reader(built, split, **options)()
    assert len(served) == len(expected) == 6
    for name, item in expected.items():
        assert list(found[name]) == list(item)
        for key, value in item.items():
            np.testing.assert_array_equal(found[name][key], value, strict=True)
            assert np.asarray(found[name][key]).flags.c_contiguous


def test_the_rows_are_the_functions_own_and_may_be_changed(built):
    dataset, times = (
        clipshard.Dataset(built, "frames", keys=[key], num_frames=3, augment=True) for key in ("rows", "timestamps")
    )
    for item, other in zip(dataset, times, strict=True):
        np.testing.assert_array_equal(item["rows"], by_frame(other).astype(np.float32))
        item["rows"][:] = 0


def test_batches_are_padded_alike_in_pytorch_and_tensorflow(built):
    dataset = ClipDataset(built, "frames", keys=["rows", "label"])
    expected = collate(list(dataset))
    (ours,) = loader(dataset, 6)
    (theirs,) = clipshard.readers.tf_data.load(built, "frames", keys=["rows", "label"], batch_size=6)
    assert expected["rows"].shape == (6, 20, 40)
    for key, value in expected.items():
        np.testing.assert_array_equal(ours[key], value, strict=True)
        np.testing.assert_array_equal(theirs[key], value, strict=True)


def test_small_items_in_tensorflow_are_all_there_and_counted(built):
    items = clipshard.readers.tf_data.load(built, "frames", keys=["rows", "label"], num_frames=2)
    assert (len(items), sorted(int(item["label"]) for item in items)) == (6, [1, 2, 3, 4, 5, 6])

import gc
import pickle
import subprocess
import sys
from pathlib import Path
from types import FunctionType, ModuleType

import numpy as np
import pytest

import clipshard
from clipshard import storage
from clipshard.storage.local import Local


def test_indexing_is_a_lists(out):
    dataset = clipshard.Dataset(out, "train")
    assert (len(dataset), dataset[-1]["id"], dataset[np.int64(1)]["id"]) == (11, "c8", "c3")
    for index in (11, -12):
        with pytest.raises(IndexError):
            dataset[index]
    with pytest.raises(TypeError):
        dataset[1.0]


def test_classes_are_those_of_all_splits(out):
    dataset = clipshard.Dataset(out, "train")
    assert (dataset.num_classes, dataset.labels) == (3, {"a": 0, "b": 1, "c": 2})


def test_a_pickled_dataset_is_the_same_from_any_folder(out, monkeypatch):
    monkeypatch.chdir(out)
    dataset = clipshard.Dataset(".", "train", num_frames=2)
    monkeypatch.chdir("/")
    again = pickle.loads(pickle.dumps(dataset))
    np.testing.assert_equal(again[5], dataset[5])
    assert repr(again) == repr(dataset)


@pytest.mark.parametrize("split", ["train", "packed"])
def test_items_can_be_changed_in_place(out, split):
    item = clipshard.Dataset(out, split)[0]
    assert all(item[key].flags.writeable for key in ("frames", "timestamps", "audio", "label"))


def test_records_cost_no_python_objects(make_split, out, tmp_path):
    def objects(folder):
        """Count what a dataset holds, as a forked worker would copy the page of each object that it touches."""
        found, waiting = {}, [dataset := clipshard.Dataset(folder, "train")]
        assert len(list(dataset)) == len(dataset)
        while waiting:
            value = waiting.pop()
            if id(value) not in found and not isinstance(value, type | ModuleType | FunctionType):
                found[id(value)] = value
                is_boxed = isinstance(value, np.ndarray) and value.dtype == object
                waiting += [*gc.get_referents(value), *(value.flat if is_boxed else ())]
        return len(found)

    make_split(tmp_path, "train", [{"end": 0.1, "label": "a"}] * 1000, num_shards=3, short_side=16)
    assert objects(tmp_path) < objects(out) + 100


@pytest.mark.parametrize("scheme", ["gs", "s3"])
def test_a_bucket_is_read_through_the_storage_module(reader, out, monkeypatch, scheme):
    class Bucket:
        def __getattr__(self, name):
            return lambda path, *rest: getattr(Local(), name)(path.replace(f"{scheme}://bucket", str(out)), *rest)

    expected = reader(out, "train")()
    monkeypatch.setattr(storage, "_backend", lambda kind: Bucket())
    np.testing.assert_equal(reader(f"{scheme}://bucket", "train")(), expected)


HEAVY = {"apache_beam", "tensorflow", "torch", "av", "cv2", "numpy", "pyarrow"}
USES = {
    "": set(),
    "clipshard.Dataset(out, 'train')[0]": {"numpy", "pyarrow"},
    "clipshard.readers.audioset": {"numpy"},
    "clipshard.load_video(video)": {"av", "cv2", "numpy"},
    "clipshard.readers.pytorch.ClipDataset(out, 'train')[0]; clipshard.readers.pytorch.FramePairDataset(video)[0]": (
        HEAVY - {"apache_beam", "tensorflow"}
    ),
    # Keras imports OpenCV if it is there.
    "next(iter(clipshard.readers.tf_data.load(out, 'train')))": {"tensorflow", "numpy", "pyarrow", "cv2"},
}


@pytest.mark.parametrize("use", USES)
def test_a_reader_imports_neither_beam_nor_a_framework_that_it_does_not_serve(out, footage, use):
    program = f"import sys, clipshard\nout, video = sys.argv[1:]\n{use}\nprint(*sys.modules)"
    command = [sys.executable, "-P", "-c", program, out, Path(footage, "tall.mp4")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    assert HEAVY & set(done.stdout.split()) <= USES[use]

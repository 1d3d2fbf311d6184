"""Each pass of a loader is new and whole, whether or not anybody calls `set_epoch`."""

import pickle
from itertools import islice

import pytest
import torch
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from clipshard import Dataset
from clipshard.readers.pytorch import ClipDataset, ClipStream

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.set_vital")

ALL = sorted(f"c{k}" for k in range(11))
RECIPE = {"keys": ["id", "timestamps"], "num_frames": 1, "augment": True}
PERSISTENT = {"num_workers": 2, "persistent_workers": True}
loaders = pytest.mark.parametrize("options", [{}, {"num_workers": 2}, PERSISTENT], ids=str)


def seen(batches):
    return [pair for batch in batches for pair in zip(batch["id"], batch["timestamps"][:, 0].tolist(), strict=True)]


def stream(out, **options):
    return ClipStream(out, "train", shuffle=True, **RECIPE | options)


@pytest.mark.parametrize(("workers", "size"), [(2, 4), (3, 2), (3, 5)])
def test_workers_give_as_many_batches_as_the_loader_says_and_only_the_last_is_short(out, workers, size):
    loader = DataLoader(stream(out), size, num_workers=workers)
    batches = list(loader)
    assert [len(batch["id"]) for batch in batches] == [size] * (len(loader) - 1) + [11 % size]
    assert sorted(name for name, _ in seen(batches)) == ALL


@loaders
@pytest.mark.parametrize("make", [Dataset, ClipDataset, ClipStream])
def test_each_pass_has_new_windows_with_no_epoch_set(out, make, options):
    torch.manual_seed(0)
    loader = DataLoader(make(out, "train", **RECIPE), 2, **options)
    passes = [dict(seen(loader)) for _ in range(3)]
    assert [sorted(each) for each in passes] == [ALL] * 3
    assert passes[0] != passes[1] != passes[2] != passes[0]


def test_ranks_that_have_made_unlike_numbers_of_passes_still_share_all_records(out):
    first, second = (stream(out, rank=rank, world_size=2) for rank in range(2))
    orders = [[item["id"] for item in first] for _ in range(3)]
    assert len(set(map(tuple, orders))) == 3
    assert sorted(orders[-1] + [item["id"] for item in second]) == ALL


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_an_epoch_that_is_set_reaches_a_datasets_persistent_workers(out, context):
    dataset = Dataset(out, "train", **RECIPE)
    loader = DataLoader(dataset, 4, num_workers=1, persistent_workers=True, multiprocessing_context=context)
    found = []
    for epoch in (0, 5, 5):
        dataset.set_epoch(epoch)
        found.append(seen(loader))
        assert found[-1] == [(item["id"], item["timestamps"][0]) for item in dataset]
    assert found[0] != found[1] == found[2]


def test_an_item_is_the_same_each_time_outside_a_loader_and_a_copy_keeps_its_epoch(out):
    def windows(dataset):
        return [item["timestamps"][0] for item in dataset]

    dataset = Dataset(out, "train", **RECIPE)
    first = windows(dataset)
    assert [time for _, time in seen(DataLoader(dataset, 4))] == first == windows(dataset)
    copy = pickle.loads(pickle.dumps(dataset))
    dataset.set_epoch(1)
    assert windows(copy) == first != windows(dataset)


@loaders
def test_a_pass_resumes_with_no_epoch_set(out, options):
    loader = StatefulDataLoader(stream(out), 2, **options)
    list(loader)
    batches = iter(loader)
    list(islice(batches, 2))
    resumed = StatefulDataLoader(stream(out), 2, **options)
    resumed.load_state_dict(loader.state_dict())
    assert seen(resumed) == seen(batches) != []
    assert seen(resumed) == seen(loader)

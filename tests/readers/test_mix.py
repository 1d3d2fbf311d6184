"""Each dataset of a Mix has its share of an epoch."""

import pickle
import random
from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler, Subset

from clipshard import Dataset, Mix, UsageError
from clipshard.readers.pytorch import ClipDataset, ClipStream, collate, loader
from support.datasets import write_manifest

LARGE, SMALL = list(range(100)), list(range(1000, 1020))


@pytest.fixture
def listed(footage, tmp_path):
    def make(names, **arguments):
        rows = [
            {"id": f"list{k}", "video_path": footage / "wide.mov", "end": 1, "label": x} for k, x in enumerate(names)
        ]
        return ClipDataset.from_list(write_manifest(tmp_path / "more.csv", rows), {"short_side": "native"}, **arguments)

    return make


def test_any_weights_get_their_shares_and_every_item_comes_equally_often():
    rng = random.Random(0)
    for _ in range(100):
        sizes = [rng.randint(1, 40) for _ in range(rng.randint(1, 4))]
        weights = [rng.choice([0.01, 1, 2.5, 7]) for _ in sizes]
        mix, seen = Mix([[(at, n) for n in range(size)] for at, size in enumerate(sizes)], weights), Counter()
        for epoch in range(5):
            mix.set_epoch(epoch)
            seen.update(items := list(mix))
            shares = [sum(at == own for at, _ in items) for own in range(len(sizes))]
            due = np.multiply(weights, sum(sizes) / sum(weights))
            assert (len(items), min(shares) > 0, np.abs(shares - due).max() < len(sizes)) == (sum(sizes), True, True)
            assert all(np.ptp([seen[at, n] for n in range(size)]) <= 1 for at, size in enumerate(sizes))


def test_an_epochs_share_lies_all_over_a_sorted_dataset_and_all_over_the_epoch():
    items = list(Mix([LARGE, SMALL], [1, 3], length=40))
    assert [sum(item < 1000 for item in items[at : at + 4]) for at in range(0, 40, 4)] == 10 * [1]
    assert np.diff([0, *sorted(item for item in items if item < 1000), 100]).max() <= 20


def test_no_weights_keep_every_item_once_and_a_weight_of_zero_leaves_a_dataset_out():
    assert sorted(Mix([LARGE, SMALL])) == LARGE + SMALL
    assert sorted(pickle.loads(pickle.dumps(Mix([LARGE, SMALL, []], [0, 1, 0])))) == SMALL


@pytest.mark.parametrize("make", [loader, DataLoader])
@pytest.mark.parametrize("workers", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}])
def test_each_pass_goes_on_where_the_last_left_off(make, workers):
    batches = make(Mix([LARGE, SMALL], [1, 1], length=50), 7, shuffle=True, **workers)
    assert sorted(item for _ in range(4) for item in torch.cat(list(batches)).tolist() if item < 1000) == LARGE


def test_ranks_agree_on_the_epoch_though_each_has_its_own_mix():
    mixes = [Mix([LARGE, SMALL], [1, 1], length=100) for _ in range(2)]
    ranks = [loader(mix, 5, sampler=DistributedSampler(mix, 2, rank)) for rank, mix in enumerate(mixes)]
    next(iter(ranks[0]))
    assert sorted(item for rank in 2 * ranks for item in torch.cat(list(rank)).tolist() if item < 1000) == LARGE


def test_every_item_comes_in_time_whatever_epochs_are_left_out():
    mix, seen = Mix([LARGE, SMALL], [5, 7]), set()
    for epoch in range(0, 40, 2):
        mix.set_epoch(epoch)
        seen.update(mix)
    assert sorted(seen) == LARGE + SMALL


@pytest.mark.parametrize("make", [loader, DataLoader])
def test_a_mix_cannot_be_split_unless_its_items_keep_their_numbers(make):
    with pytest.raises(UsageError, match="Split the datasets first"):
        list(make(Subset(Mix([LARGE, SMALL], [1, 1]), range(20))))
    batches = make(Subset(Mix([LARGE, SMALL]), range(20)), 20)
    assert torch.equal(*(next(iter(batches)) for _ in range(2)))


def test_the_epoch_reaches_a_dataset_through_a_subset(out):
    mix, windows = Mix([Subset(Dataset(out, "train", num_frames=1, augment=True), range(9))]), set()
    for epoch in range(3):
        mix.set_epoch(epoch)
        windows.add(tuple(item["timestamps"][0] for item in mix))
    assert len(windows) == 3


def test_a_built_split_and_a_list_are_decoded_into_one_batch(out, listed):
    arguments = {"num_frames": 3, "fps": 4, "crop": 64, "normalize": "imagenet", "keys": ["id", "frames", "label"]}
    mix = Mix([ClipDataset(out, "train", **arguments), listed("ab", **arguments)], weights=[3, 1])
    (batch,), expected = loader(mix, 13, num_workers=1), collate(list(mix))
    assert (batch["id"], sum("list" in each for each in batch["id"])) == (expected["id"], 3)
    assert torch.equal(batch["frames"], expected["frames"])
    assert (mix.labels, mix.num_classes) == ({"a": 0, "b": 1, "c": 2}, 3)


def test_an_item_that_comes_twice_is_augmented_differently(out):
    mix = Mix([Dataset(out, "train", num_frames=1, crop=32, augment=True)], length=22)
    assert len({(item["id"], item["timestamps"][0], item["frames"].tobytes()) for item in mix}) > 18
    assert mix.sample(0, np.random.default_rng(1))["frames"].shape == (1, 32, 32, 3)


def test_label_numbers_that_disagree_are_refused(out, listed):
    built = ClipDataset(out, "train")
    for labels, problem in (("b", "'b' is 1 in one and 0 in the other"), ("x", "0 is 'a' in one and 'x' in the other")):
        with pytest.raises(UsageError, match=rf"datasets\[0\] and datasets\[1\] disagree: {problem}"):
            Mix([Subset(built, [0]), listed(labels)])
    with pytest.raises(UsageError, match="one_hot"):
        Mix([ClipDataset(out, "train", one_hot=True), listed("ab", one_hot=True)])
    assert len(Mix([built, listed("b", labels=built.labels)])) == len(Mix([built, listed("x", keys=["frames"])])) == 12


@pytest.mark.parametrize(("keys", "message"), [(["id"], "Only some .* 'label'"), (["id", "label"], "Set one_hot")])
def test_a_batch_of_unlike_items_says_how_they_differ(out, keys, message):
    mix = Mix([ClipDataset(out, "train", keys=["id", "label"]), ClipDataset(out, "odd", keys=keys)])
    for read in (lambda: list(loader(mix, len(mix))), lambda: collate(list(mix))):
        with pytest.raises(UsageError, match=message):
            read()


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], [1, float("nan")], [1, "x"], 3, {0: 1, 1: 3}, "31"])
def test_bad_weights_are_refused(weights):
    with pytest.raises(UsageError, match="weights must be 2 numbers"):
        Mix([LARGE, SMALL], weights)


def test_what_has_no_numbered_items_is_refused(out):
    for datasets in ([ClipStream(out, "train")], ["out"], [], Dataset(out, "train"), [LARGE, []]):
        with pytest.raises(UsageError):
            Mix(datasets, [1, 1] if datasets == [LARGE, []] else None)

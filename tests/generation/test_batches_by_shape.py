"""`loader` gives batches of one shape, with as many steps on every rank."""

import logging

import pytest
import torch
from torch.utils.data import ConcatDataset, DistributedSampler, Subset, WeightedRandomSampler

import clipshard
from clipshard.pipeline import build
from clipshard.readers.pytorch import ClipDataset, ClipStream, loader
from support.datasets import write_manifest

SETTINGS = {"frame_counts": "3,5", "size_buckets": "16x32,32x16", "crop_bars": True}
KINDS = {("wide", 0.5): 9, ("wide", 0.4): 4, ("turned", 0.5): 5, ("pillarboxed", 0.3): 1}
IDS = sorted(f"{name}-{end}-{copy}" for (name, end), count in KINDS.items() for copy in range(count))


@pytest.fixture(scope="module")
def out(raw, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    rows = [{"id": each, "video_path": raw / f"{each.split('-')[0]}.mp4", "end": each.split("-")[1]} for each in IDS]
    build(
        write_manifest(folder / "train.csv", [row | {"caption": '["a", "b"]'} for row in rows]),
        folder / "out",
        **SETTINGS,
    )
    return folder / "out"


def one_pass(batches):
    """A batch of unlike frames would have raised."""
    found = [batch["id"] for batch in batches]
    assert len(found) == len(batches)
    return found


def ids(batches):
    return sorted(each for batch in batches for each in batch)


def halves(out):
    return [Subset(ClipDataset(out, "train"), range(first, len(IDS), 2)) for first in range(2)]


DATASETS = {
    "built": lambda out: ClipDataset(out, "train"),
    "numpy": lambda out: clipshard.Dataset(out, "train"),
    "transformed": lambda out: ClipDataset(out, "train", transform=dict),
    "stream": lambda out: ClipStream(out, "train", shuffle=True),
    "joined": lambda out: ConcatDataset(halves(out)),
    "mixed": lambda out: clipshard.Mix(halves(out)),
    "listed": lambda out: ClipDataset.from_list(out.with_name("train.csv"), SETTINGS),
}


@pytest.mark.parametrize(("name", "workers"), [*((name, 0) for name in DATASETS), ("built", 2), ("stream", 2)])
def test_every_item_comes_once_in_few_batches_and_each_epoch_has_another_order(out, name, workers):
    torch.manual_seed(0)
    batches = loader(DATASETS[name](out), 4, shuffle=True, num_workers=workers)
    first, second = one_pass(batches), one_pass(batches)
    assert (ids(first), ids(second), sorted(map(len, first))) == (IDS, IDS, [1, 1, 1, 4, 4, 4, 4])
    assert sorted(first) != sorted(second)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"num_frames": 3}, 2),
        ({"crop": 16}, 2),
        ({"stride": 5}, 2),
        ({"fps": 5}, 4),
        ({"keys": ["id", "timestamps"]}, 2),
        ({"keys": ["id", "label"]}, 1),
        ({"num_frames": 3, "crop": 16}, 1),
        ({"num_frames": 2, "views": (2, 1)}, 2),
        ({"each": "caption"}, 4),
    ],
    ids=str,
)
def test_only_what_the_items_have_sets_them_apart(out, options, count):
    assert len(one_pass(loader(ClipDataset(out, "train", **options), 100))) == count


@pytest.mark.parametrize("world_size", [2, 3, 8])
@pytest.mark.parametrize("kind", ["sampler", "stream"])
def test_ranks_take_as_many_steps_and_share_all_items_out(out, kind, world_size):
    def of_rank(rank):
        if kind == "stream":
            return loader(ClipStream(out, "train", shuffle=True, rank=rank, world_size=world_size), 4)
        return loader(dataset := ClipDataset(out, "train"), 4, sampler=DistributedSampler(dataset, world_size, rank))

    loaders = list(map(of_rank, range(world_size)))
    first, second = ([one_pass(each) for each in loaders] for _ in range(2))
    for epoch in (first, second):
        assert {len(share) for share in epoch} == {-(-7 // world_size)}
        assert ids({tuple(batch) for share in epoch for batch in share}) == IDS
    assert first != second or (kind, world_size) == ("stream", 8)


def test_weights_of_a_mix_or_a_sampler_are_kept(out):
    mix = loader(clipshard.Mix(halves(out), [3, 1], length=12), 4, shuffle=True, num_workers=1, persistent_workers=True)
    assert sorted({each for _ in range(4) for each in ids([batch["id"] for batch in mix])}) == IDS
    dataset = ClipDataset(out, "train")
    sampler = WeightedRandomSampler([item["id"].startswith(("turned", "pillar")) for item in dataset], 40)
    drawn = ids([batch["id"] for batch in loader(dataset, 4, sampler=sampler)])
    assert (len(drawn), [each for each in drawn if each.startswith("wide")]) == (40, [])


def test_asking_for_the_length_leaves_a_seeded_order_alone(out):
    def order(asks):
        sampler = WeightedRandomSampler([1] * len(IDS), 12, generator=torch.Generator().manual_seed(0))
        batches = loader(ClipDataset(out, "train"), 4, sampler=sampler)
        return len(batches) if asks else None, [batch["id"] for batch in batches]

    count, batches = order(asks=True)
    assert (count, batches) == (len(batches), order(asks=False)[1])


def test_without_buckets_a_users_own_code_is_left_to_make_items_alike(raw, tmp_path):
    rows = [{"id": k, "video_path": raw / f"{name}.mp4", "end": 0.3} for k, name in enumerate(["wide", "turned"] * 2)]
    build(write_manifest(tmp_path / "train.csv", rows), out := tmp_path / "out", short_side=16, num_shards=1)

    def corner(item):
        return item | {"frames": item["frames"][:, :8, :8]}

    class Corners(ClipDataset):
        def __getitem__(self, number):
            return corner(super().__getitem__(number))

    for dataset in (
        ClipDataset(out, "train", transform=corner),
        ClipStream(out, "train", transform=corner),
        Corners(out, "train"),
    ):
        assert list(map(len, one_pass(loader(dataset, 4)))) == [4]
    assert list(map(len, loader(ClipDataset(out, "train"), 4, collate_fn=list))) == [4]
    assert list(map(len, one_pass(loader(ClipDataset(out, "train"), 4)))) == [2, 2]


def test_a_crop_that_fits_no_bucket_is_refused(out):
    with pytest.raises(clipshard.UsageError, match="any of size_buckets"):
        ClipDataset.from_list(out.with_name("train.csv"), SETTINGS, crop=24)


def test_drop_last_gives_whole_batches_and_tells_of_what_never_comes(out, caplog):
    with caplog.at_level(logging.WARNING):
        assert list(map(len, one_pass(loader(ClipDataset(out, "train"), 4, drop_last=True)))) == [4] * 4
    assert "1 item will never come" in caplog.text


def test_a_stand_in_has_the_shape_of_its_batch(raw, tmp_path):
    rows = [{"id": k, "video_path": raw / f"{name}.mp4", "end": 0.5} for k, name in enumerate(["wide", "turned"] * 3)]
    rows += [{"id": "gone", "video_path": "gone.mp4"}, rows[0] | {"id": "short", "end": 0.1}]
    listed = ClipDataset.from_list(write_manifest(tmp_path / "a.csv", rows), SETTINGS, "replace", augment=True)
    batches = loader(listed, 8)
    assert [sorted(map(len, one_pass(batches))) for _ in range(3)] == [[3, 5]] * 3
    assert listed.failures == {"gone": "missing", "short": "unfit"}

"""`loader` gives the batches of a plain DataLoader, however its batches are kept and its workers end."""

import copy
import gc
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
from itertools import islice

import numpy as np
import psutil
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, DistributedSampler, IterableDataset, Subset

import clipshard
from clipshard import DatasetError, UsageError
from clipshard.readers.batch_memory import MOST_HELD, BatchMemory
from clipshard.readers.pytorch import ClipDataset, ClipStream, FramePairDataset, collate, loader

RECIPE = {"num_frames": 6, "crop": 64, "scale": (0.3, 1), "flip": True, "augment": True, "normalize": "imagenet"}
FIXED = {"num_frames": 6, "crop": 64}
WORKERS = {
    "none": {},
    "forked": {"num_workers": 2, "multiprocessing_context": "fork"},
    "persistent": {"num_workers": 2, "persistent_workers": True},
}
each_way = pytest.mark.parametrize("workers", WORKERS.values(), ids=WORKERS)


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, torch.Tensor):
        torch.testing.assert_close(found, expected, rtol=0, atol=0)
    else:
        assert found == expected


def epochs(batches, count=2):
    torch.manual_seed(0)
    return [list(batches) for _ in range(count)]


def doubled(item):
    return item | {"frames": item["frames"].to(torch.bfloat16) * 2}


class Inverted(ClipDataset):
    def __getitem__(self, index):
        return (item := super().__getitem__(index)) | {"frames": 255 - item["frames"]}


DATASETS = {
    "the recipe": lambda out: ClipDataset(out, "train", **RECIPE),
    "views": lambda out: ClipDataset(out, "train", views=(2, 2), **FIXED),
    "unlike clips": lambda out: ClipDataset(out, "odd", sampling="segments", pad="zeros", **FIXED),
    "a stream": lambda out: ClipStream(out, "train", shuffle=True, **RECIPE),
    "a subset": lambda out: Subset(ClipDataset(out, "train", **RECIPE), [7, 2, 9, 0]),
    "a transform": lambda out: ClipDataset(out, "train", transform=doubled, **FIXED),
    "a subclass": lambda out: Inverted(out, "train", **FIXED),
    "two splits": lambda out: ConcatDataset([ClipDataset(out, "train", **FIXED)] * 2),
    "NumPy items": lambda out: clipshard.Dataset(out, "train", **RECIPE),
}


@each_way
@pytest.mark.parametrize("kind", DATASETS)
def test_the_batches_are_those_of_a_plain_loader(out, kind, workers):
    found, expected = DATASETS[kind](out), DATASETS[kind](out)
    options = workers | {"shuffle": kind != "a stream"}
    assert_same(epochs(loader(found, 3, **options)), epochs(DataLoader(expected, 3, collate_fn=collate, **options)))


@pytest.mark.parametrize("kind", ["the recipe", "a stream"])
def test_spawned_workers_give_them_too(out, kind):
    found = loader(DATASETS[kind](out), 3, num_workers=1, multiprocessing_context="spawn")
    assert_same(epochs(found, 1), epochs(DataLoader(DATASETS[kind](out), 3, collate_fn=collate, num_workers=1), 1))


def test_frame_pairs_are_batched_as_pytorch_batches_them(footage):
    pairs = FramePairDataset(footage / "tall.mp4")
    assert_same(list(loader(pairs, 3, num_workers=1)), list(DataLoader(pairs, 3)))


def channels_last(items):
    frames = torch.stack([item["frames"] for item in items]).permute(0, 4, 1, 2, 3)
    return frames, frames, frames[:, 0, 0, 0, 0].bool(), torch.zeros(0, 2), {"ids": [item["id"] for item in items]}


def test_a_collate_function_of_the_users_gets_whole_items_and_keeps_its_layout(out):
    dataset = ClipDataset(out, "train", **FIXED)
    found, expected = (
        next(iter(loader(dataset, 3, collate_fn=channels_last, num_workers=1))),
        channels_last([dataset[number] for number in range(3)]),
    )
    assert_same(found, expected)
    assert (found[0].stride(), found[0] is found[1]) == (expected[0].stride(), True)


@each_way
@pytest.mark.parametrize("kind", ["the recipe", "a stream", "NumPy items"])
def test_each_epoch_draws_afresh(out, kind, workers):
    first, second = (
        {name: frames for batch in epoch for name, frames in zip(batch["id"], batch["frames"], strict=True)}
        for epoch in epochs(loader(DATASETS[kind](out), 4, **workers))
    )
    assert len(first) == 11
    assert not any(torch.equal(first[name], second[name]) for name in first)


def test_a_distributed_sampler_moves_on_after_each_whole_pass(out):
    dataset = ClipDataset(out, "train", keys=["id"])
    batches = loader(dataset, 6, sampler=(sampler := DistributedSampler(dataset, 1, 0)))
    peeked, (first, second) = next(iter(batches)), epochs(batches)
    assert peeked == first[0] != second[0]
    running = iter(batches)
    assert [next(running) for _ in range(len(running))] not in (first, second)
    assert sampler.epoch == 3
    sampler.set_epoch(0)
    assert epochs(batches) == [first, first]


@each_way
def test_what_is_kept_of_a_batch_never_changes(out, workers):
    dataset, kept = ClipDataset(out, "train", **FIXED), []
    batches = loader(dataset, 2, shuffle=True, **workers)
    for _ in range(2 * MOST_HELD // 5):
        for number, batch in enumerate(batches):
            frames = batch["frames"][0]
            if number:
                kept.append((batch["id"][0], [frames, frames.numpy(), frames.detach()[:]][number % 3]))
    del batches, batch
    gc.collect()
    expected = {item["id"]: item["frames"] for item in dataset}
    assert len(kept) > MOST_HELD
    assert all(np.array_equal(frames, expected[name]) for name, frames in kept)


def slots(batches):
    return np.count_nonzero(batches.collate_fn._memory._table["size"])


@each_way
def test_memory_is_used_again_even_after_passes_that_are_left_early(out, workers):
    batches, labels = loader(ClipDataset(out, "train", **FIXED), 2, **workers), []
    for length in [None, 1] * 6:
        labels += [batch["label"] for batch in islice(batches, length)]
    assert 0 < slots(batches) <= 8


def test_keeping_every_batch_takes_few_slots_and_descriptors(out):
    batches, before = loader(ClipDataset(out, "train", **FIXED), 1, **WORKERS["persistent"]), psutil.Process().num_fds()
    kept = epochs(batches, 10)
    assert (sum(map(len, kept)), slots(batches) <= MOST_HELD + 6) == (110, True)
    assert psutil.Process().num_fds() - before < 50


def test_a_forked_process_keeps_the_batch_that_its_parent_drops(out):
    batches, context = iter(loader(ClipDataset(out, "train", **FIXED), 2)), multiprocessing.get_context("fork")
    frames, overwritten = next(batches)["frames"].numpy(), context.Event()
    child = context.Process(
        target=lambda shared, own: sys.exit(not (overwritten.wait(60) and np.array_equal(shared, own))),
        args=(frames, frames.copy()),
    )
    child.start()
    del frames
    assert sum(1 for _ in batches) == 5
    overwritten.set()
    child.join()
    assert child.exitcode == 0


def test_a_killed_worker_is_an_error_and_the_next_pass_is_whole(out):
    dataset = ClipDataset(out, "train", **FIXED)
    batches = loader(dataset, 1, num_workers=1)

    def kill_and_go_on():
        held = next(running := iter(batches))
        os.kill(running._workers[0].pid, signal.SIGKILL)
        return held, list(running)

    with pytest.raises(RuntimeError, match="DataLoader worker"):
        kill_and_go_on()
    assert_same(list(batches), list(DataLoader(dataset, 1, collate_fn=collate)))


def test_a_batch_whose_slot_has_gone_to_another_is_an_error():
    memory = BatchMemory()
    buffer = memory.claim(2**16)
    ticket = memory.hand_over(buffer.ctypes.data, 2**16)
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        memory._table["owner"][ticket.slot] = ended.pid
    assert memory.claim(2**16) is not None
    with pytest.raises(RuntimeError, match="its batch is lost"):
        memory.take_over(ticket)


def refuse(*_):
    raise OSError("No space left on device")


@pytest.mark.parametrize("kind", ["the recipe", "a transform", "NumPy items"])
def test_pytorchs_shared_memory_is_not_needed(out, monkeypatch, kind):
    """That is what fills a container's small /dev/shm."""
    for name in ("_share_fd_cpu_", "_share_filename_cpu_", "_new_shared"):
        monkeypatch.setattr(torch.UntypedStorage, name, refuse)
    assert sum(len(batch["frames"]) for batch in loader(DATASETS[kind](out), 4, timeout=60, **WORKERS["forked"])) == 11


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@each_way
def test_nothing_is_left_once_the_loader_and_its_batches_are_gone(out, workers):
    def held():
        gc.collect()
        with open("/proc/self/maps") as maps:
            names = [*maps, *(os.path.realpath(each) for each in os.scandir("/proc/self/fd"))]
        return sum("clipshard-batches" in name for name in names)

    before, batches = held(), loader(ClipDataset(out, "train", **FIXED), 2, **workers)
    kept = epochs(batches)
    assert held() > before
    del batches, kept
    assert held() <= before


def test_a_batch_of_many_tensors_takes_one_slot(out):
    dataset = ClipDataset(out, "train", **FIXED)
    (batch,) = batches = loader(dataset, 11, collate_fn=list, num_workers=1)
    assert_same(batch, list(dataset))
    assert slots(batches) == 1


def test_a_limit_on_the_size_of_files_changes_no_batch(out):
    dataset, limits = ClipDataset(out, "train", **FIXED), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**31, limits[1]))
    try:
        found = list(loader(dataset, 2, num_workers=1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_same(found, list(DataLoader(dataset, 2, collate_fn=collate)))


class Batches(IterableDataset):
    def __init__(self, dataset):
        self.dataset = dataset

    def __iter__(self):
        return iter(loader(self.dataset, 4))


def test_a_loader_works_inside_the_worker_of_another(out):
    dataset = ClipDataset(out, "train", **FIXED)
    assert_same(list(loader(Batches(dataset), None, num_workers=1)), list(DataLoader(dataset, 4, collate_fn=collate)))


def test_the_values_of_another_dataset_are_padded_only_on_request():
    items = [{"tokens": torch.arange(1, 2)}, {"tokens": torch.arange(1, 3)}]
    with pytest.raises(RuntimeError, match="equal size"):
        list(loader(items, 2))
    assert next(iter(loader(items, 2, collate_fn=collate)))["tokens"].tolist() == [[1, 0], [1, 2]]


def test_a_copy_of_a_loader_works_on_its_own(out):
    batches = loader(ClipDataset(out, "train", **FIXED), 4, num_workers=1)
    for found, expected in zip(copy.deepcopy(batches), batches, strict=True):
        assert_same(found, expected)


@pytest.mark.parametrize("workers", [0, 1])
def test_damage_reaches_the_loop(copy, workers):
    batches = loader(ClipDataset(copy, "train", **FIXED), 2, num_workers=workers)
    (copy / "train-00001-of-00003").write_bytes(b"")
    with pytest.raises(DatasetError, match="train-00001-of-00003"):
        list(batches)


def test_it_is_a_dataloader_with_all_of_its_arguments(out):
    dataset = ClipDataset(out, "train", **FIXED)
    batches = loader(dataset, 4, drop_last=True)
    assert (isinstance(batches, DataLoader), batches.dataset is dataset, len(batches)) == (True, True, 2)
    assert [batch["id"] for batch in loader(dataset, batch_sampler=[[1, 0]])] == [[dataset[1]["id"], dataset[0]["id"]]]
    assert_same(next(iter(loader(dataset, None))), dataset[0])


def test_mistakes_are_named(out):
    with pytest.raises(UsageError, match="Give shuffle=True to it"):
        loader(ClipStream(out, "train"), 2, shuffle=True)
    with pytest.raises(UsageError, match="Set num_frames and crop"):
        next(iter(loader(ClipDataset(out, "odd"), batch_sampler=[[0, 1, 2]])))

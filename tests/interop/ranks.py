"""One of two ranks, which reads a split in many ways under a trainer: `ranks.py TRAINER DATASET FOLDER RANK`.

It writes what each way gave to `FOLDER/RANK.json`: for each epoch a list of [label, first frame's time].
"""

import json
import os
import sys
from functools import cache
from pathlib import Path
from time import sleep

import torch
from torch.utils.data import DataLoader, Subset

import clipshard
from clipshard.readers.pytorch import ClipDataset, ClipStream, collate, loader

EPOCHS = 2
WORKERS = {
    "no workers": {},
    "workers": {"num_workers": 2},
    "persistent": {"num_workers": 2, "persistent_workers": True},
}
SPAWNED = WORKERS["persistent"] | {"multiprocessing_context": "spawn"}
RECIPE = {"keys": ["label", "timestamps"], "num_frames": 1, "augment": True}
SHAPED = RECIPE | {"keys": [*RECIPE["keys"], "frames"]}
PIXELS = SHAPED | {"crop": 96, "scale": 1, "normalize": "clip"}


def stream(out, split="train", **options):
    return ClipStream(out, split, shuffle=True, **RECIPE | options)


def by_number(out):
    """Yield a name and a loader for each of the map-style datasets."""
    for kind in (ClipDataset, clipshard.Dataset):
        for name, options in WORKERS.items():
            yield f"{kind.__name__}, {name}", DataLoader(kind(out, "train", **RECIPE), 3, shuffle=True, **options)


def with_frames(out):
    """Yield a name and our own loader, whose batches are large enough to lie in its shared memory."""
    for name, options in WORKERS.items():
        yield f"loader, {name}", loader(ClipDataset(out, "train", **PIXELS), 3, shuffle=True, **options)
        yield f"loader, stream, {name}", loader(stream(out, **PIXELS), 3, **options)
    halves = [Subset(ClipDataset(out, "train", **PIXELS), range(first, 18, 2)) for first in range(2)]
    yield "loader, mix", loader(clipshard.Mix(halves), 3, shuffle=True, num_workers=1)
    listed = ClipDataset.from_list(Path(out).with_name("train.csv"), {"short_side": 32}, "replace", **RECIPE)
    yield "loader, list", loader(listed, 3, shuffle=True, num_workers=1, persistent_workers=True)
    yield "loader, spawned", loader(ClipDataset(out, "train", **PIXELS), 3, shuffle=True, **SPAWNED)
    yield "shapes", loader(ClipDataset(out, "shapes", **SHAPED), 3, shuffle=True, collate_fn=without_frames)


def without_frames(items):
    """Raise unless they have one shape."""
    return {key: value for key, value in collate(items).items() if key != "frames"}


@cache
def frames_by_time(are_floats):
    options = PIXELS | {"num_frames": None, "augment": False} if are_floats else {}
    item = ClipDataset(sys.argv[2], "train", **options)[0]
    return dict(zip(item["timestamps"].tolist(), item["frames"], strict=True))


def pairs(batch):
    for time, frames in zip(batch["timestamps"][:, 0].tolist(), batch.get("frames", ()), strict=False):
        assert torch.equal(frames[0], frames_by_time(frames.is_floating_point())[time])
    return list(zip(batch["label"].tolist(), batch["timestamps"][:, 0].tolist(), strict=True))


def under_accelerate(out):
    from accelerate import Accelerator, DataLoaderConfiguration

    def read(batches, dispatch=None):
        accelerator = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(dispatch_batches=dispatch))
        batches = accelerator.prepare(batches)
        epochs = [list(batches) for _ in range(EPOCHS)]
        assert [len(epoch) for epoch in epochs] == [len(batches)] * EPOCHS
        return [[pair for batch in epoch for pair in pairs(batch)] for epoch in epochs]

    for dispatch in (None, True, False):
        for name, options in WORKERS.items():
            yield f"stream, {name}, dispatch {dispatch}", read(DataLoader(stream(out), 3, **options), dispatch)
            yield f"odd: {name}, dispatch {dispatch}", read(DataLoader(stream(out, "odd"), 3, **options), dispatch)
    yield "stream, spawned", read(DataLoader(stream(out), 3, **SPAWNED), dispatch=False)
    yield "stream, usual keys", read(DataLoader(stream(out, keys=None), 3))
    rank = torch.distributed.get_rank()
    yield "stream, given its rank", read(DataLoader(stream(out, rank=rank, world_size=2), 3))
    unprepared = DataLoader(stream(out), 3)
    yield "stream, unprepared", [[pair for batch in unprepared for pair in pairs(batch)] for _ in range(EPOCHS)]
    late = stream(out)
    late.set_epoch(1)
    yield "from epoch 1", read(DataLoader(late, 3))
    for name, batches in (*by_number(out), *with_frames(out)):
        yield name, read(batches)


def under_lightning(out):
    import lightning
    from lightning.pytorch.strategies import DDPStrategy

    class Model(lightning.LightningModule):
        def __init__(self, make_loader):
            super().__init__()
            self.layer, self.make_loader = torch.nn.Linear(1, 1), make_loader
            self.seen = [[] for _ in range(EPOCHS)]

        def train_dataloader(self):
            return self.make_loader()

        def training_step(self, batch):
            self.seen[self.current_epoch] += pairs(batch)
            return self.layer(batch["label"][:, None].float()).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0)

    def read(make_loader, **options):
        lightning.seed_everything(0, workers=True)
        model, strategy = Model(make_loader), DDPStrategy(process_group_backend="gloo")
        options |= {"accelerator": "cpu", "devices": 2, "barebones": True}
        lightning.Trainer(strategy=strategy, max_epochs=EPOCHS, **options).fit(model)
        return model.seen

    for name, options in WORKERS.items():
        yield f"stream, {name}", read(lambda options=options: DataLoader(stream(out), 3, **options))
        yield f"odd: {name}", read(lambda options=options: DataLoader(stream(out, "odd"), 3, **options))
    yield "stream, spawned", read(lambda: DataLoader(stream(out), 3, **SPAWNED))
    yield "shapes, stream", read(lambda: loader(stream(out, "shapes", **SHAPED), 3, collate_fn=without_frames))
    yield "stream, made each epoch", read(lambda: DataLoader(stream(out), 3), reload_dataloaders_every_n_epochs=1)
    for name, batches in (*by_number(out), *with_frames(out)):
        yield name, read(lambda batches=batches: batches)


if __name__ == "__main__":
    trainer, out, folder, rank = sys.argv[1:]
    os.environ.update(RANK=rank, LOCAL_RANK=rank, WORLD_SIZE="2", LOCAL_WORLD_SIZE="2", GLOO_SOCKET_IFNAME="lo")
    # The trainers find a group that has met through a file, so nothing listens on this port.
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="29500")
    torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=int(rank), world_size=2)
    # Under Python 3.11, a worker hangs if it is forked just as one of Gloo's threads enters Python to free a tensor.
    os.register_at_fork(before=lambda: sleep(0.05))
    found = dict({"accelerate": under_accelerate, "lightning": under_lightning}[trainer](out))
    Path(folder, f"{rank}.json").write_text(json.dumps(found))
    torch.distributed.destroy_process_group()

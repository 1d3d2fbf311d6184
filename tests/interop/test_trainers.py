"""Two real ranks read a split under Accelerate and under Lightning. Run `make test-interop`."""

import json
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from clipshard.pipeline import build
from support.datasets import write_manifest
from support.videos import make_video

COUNTS = {"train": 18, "odd": 19}
"""In batches of 3, half of `train` is a number of batches that two workers can't halve. Nothing divides `odd`."""
either = pytest.mark.parametrize("trainer", ["accelerate", "lightning"])


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trainers")
    make_video(folder / "a.mp4", size=(32, 32))
    for split, count in COUNTS.items():
        rows = [{"id": k, "video_path": "a.mp4", "label": k} for k in range(count)]
        build(write_manifest(folder / f"{split}.csv", rows), folder / "out", short_side=32, workers=1)
    make_video(folder / "b.mp4", size=(64, 32))
    rows = [{"id": k, "video_path": "a.mp4" if k < 7 else "b.mp4", "label": k} for k in range(COUNTS["train"])]
    build(write_manifest(folder / "shapes.csv", rows), folder / "out", size_buckets="32x32,32x64", workers=1)
    return folder / "out"


@pytest.fixture(scope="module")
def read(out, tmp_path_factory):
    """Returns for each way of reading in `ranks.py` its epochs, each with what the two ranks got."""

    @cache
    def run(trainer):
        meeting = tmp_path_factory.mktemp(trainer)
        command = [sys.executable, Path(__file__).with_name("ranks.py"), trainer, out, meeting]
        with ExitStack() as stack:
            ranks = [subprocess.Popen([*command, rank], cwd=meeting) for rank in "01"]
            for rank in ranks:
                stack.callback(rank.kill)
            assert [rank.wait(timeout=600) for rank in ranks] == [0, 0]
        first, second = (json.loads((meeting / f"{rank}.json").read_text()) for rank in "01")
        return {name: list(zip(first[name], second[name], strict=True)) for name in first}

    return run


def labels(epoch):
    return [label for share in epoch for label, _ in share]


@either
def test_the_ranks_see_every_record_once_an_epoch(read, trainer):
    found = {name: [sorted(labels(epoch)) for epoch in epochs] for name, epochs in read(trainer).items()}
    found = {name: epochs for name, epochs in found.items() if not name.startswith(("odd", "shapes"))}
    assert len(found) >= 11
    assert found == dict.fromkeys(found, [list(range(COUNTS["train"]))] * 2)


@either
def test_records_that_do_not_fill_the_last_step_are_seen_and_only_that_step_repeats_any(read, trainer):
    found = {name: epochs for name, epochs in read(trainer).items() if name.startswith("odd")}
    assert len(found) >= 3
    for name, epochs in found.items():
        for epoch in epochs:
            assert set(labels(epoch)) == set(range(COUNTS["odd"])), name
            assert len(epoch[0]) == len(epoch[1]) <= 12, name


@either
def test_batches_of_one_shape_leave_out_no_record_and_repeat_one_batch_to_even_the_steps(read, trainer):
    """The shapes have 7 and 11 records, which make 7 batches."""
    for epoch in (epoch for name, epochs in read(trainer).items() if name.startswith("shapes") for epoch in epochs):
        assert (set(labels(epoch)), len(labels(epoch))) == (set(range(18)), 21)


@either
def test_each_epoch_has_a_new_order_and_new_windows(read, trainer):
    for name, (first, second) in read(trainer).items():
        assert labels(first) != labels(second), name
        windows = [dict(map(tuple, epoch[0] + epoch[1])) for epoch in (first, second)]
        assert sum(windows[0][label] != windows[1][label] for label in windows[0]) > 6, name


def test_accelerate_counts_on_from_the_epoch_that_the_user_set(read):
    found = read("accelerate")
    assert found["from epoch 1"][0] == found["stream, no workers, dispatch None"][1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{}, {"num_workers": 1, "persistent_workers": True}], ids=str)
def test_lightning_goes_on_from_a_checkpoint_with_the_epochs_that_were_to_come(out, tmp_path, options):
    import lightning
    import torch

    from clipshard.readers.pytorch import ClipStream

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.seen = torch.nn.Linear(1, 1), []

        def training_step(self, batch):
            self.seen += batch["label"].tolist()
            return self.layer(torch.ones(1)).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0)

    def fit(epochs, checkpoint=None):
        model, stream = Model(), ClipStream(out, "train", keys=["label"], shuffle=True)
        trainer = lightning.Trainer(accelerator="cpu", max_epochs=epochs, logger=False, default_root_dir=tmp_path)
        trainer.fit(model, torch.utils.data.DataLoader(stream, 3, **options), ckpt_path=checkpoint)
        return model.seen, trainer.checkpoint_callback.best_model_path

    first, checkpoint = fit(2)
    assert first + fit(4, checkpoint)[0] == fit(4)[0]

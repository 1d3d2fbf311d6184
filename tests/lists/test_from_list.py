"""`from_list` as people call it."""

import gc
import pickle
import sys
from collections import Counter

import numpy as np
import pandas as pd
import psutil
import pytest
import torch

import clipshard
from clipshard import Dataset, UsageError
from clipshard.readers.pytorch import ClipDataset, collate, loader
from clipshard.settings.config import presets, resolve
from clipshard.steps.decoder_pool.process import DecoderProcess
from support.datasets import write_manifest
from support.decoding import lag_and_gain
from support.http_server import Server
from support.videos import number_of

SMALL = {"short_side": "native", "fps": "native"}


@pytest.fixture
def manifest(sources, tmp_path):
    rows = [{"id": f"c{k}", "video_path": sources / "plain.mp4", "start": k, "end": k + 1} for k in range(4)]
    return write_manifest(tmp_path / "train.csv", [row | {"label": "aab"[k % 3]} for k, row in enumerate(rows)])


def decoders():
    return [each for each in psutil.Process().children() if "decoder_pool" in " ".join(each.cmdline())]


def test_an_item_has_the_frames_and_the_sound_of_its_window(manifest):
    dataset = Dataset.from_list(manifest, SMALL | {"decode_audio": True, "sample_rate": 8000}, num_frames=3, fps=6)
    item = dataset[2]
    assert (item["id"], item["label"], list(map(number_of, item["frames"]))) == ("c2", 1, [69, 74, 79])
    assert (len(item["audio"]), item["frames"].flags.writeable) == (4000, True)
    assert lag_and_gain(item["audio"], 2.3, 8000) == pytest.approx((0, 1), abs=0.05)
    assert (dataset.class_counts.tolist(), dataset.version) == ([3, 1], None)
    assert dataset.balanced_weights == pytest.approx([1 / 6, 1 / 6, 1 / 2, 1 / 6])


def test_opening_reads_no_video_and_starts_no_decoder(manifest):
    opened, before = [], decoders()
    sys.addaudithook(lambda event, given: opened is not None and event == "open" and opened.append(str(given[0])))
    dataset = Dataset.from_list(manifest)
    seen, opened = opened, None
    assert (len(dataset), [name for name in seen if name.endswith(".mp4")], decoders()) == (4, [], before)


def test_datasets_share_a_decoder_which_ends_with_the_last_of_them(manifest):
    gc.collect()
    before, both = decoders(), [Dataset.from_list(manifest, SMALL, num_frames=count) for count in (1, 2)]
    assert [len(dataset[0]["frames"]) for dataset in both] == [1, 2]
    assert len(decoders()) == len(before) + 1
    del both
    gc.collect()
    assert decoders() == before


def test_an_interrupted_read_leaves_no_answer_for_the_next(manifest, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    dataset = Dataset.from_list(manifest, SMALL, num_frames=1)
    with monkeypatch.context() as patch:
        patch.setattr(DecoderProcess, "_await_word", interrupt)
        with pytest.raises(KeyboardInterrupt):
            dataset[1]
    assert dataset[2]["id"] == "c2"


@pytest.mark.parametrize(("workers", "start"), [(0, None), (2, "fork"), (1, "spawn")])
def test_a_loader_gives_the_batches_of_the_items(manifest, workers, start):
    dataset = ClipDataset.from_list(manifest, SMALL, num_frames=40, crop=64, pad="zeros", normalize="clip")
    expected = collate(list(dataset))  # So a forked worker inherits a decoder that is not its own.
    batches = list(loader(dataset, 2, num_workers=workers, multiprocessing_context=start))
    assert torch.equal(torch.cat([batch["frames"] for batch in batches]), expected["frames"])
    assert (expected["frames"][:, 29].any(), expected["frames"][:, 30:].any()) == (True, False)
    assert dataset[3]["id"] == pickle.loads(pickle.dumps(dataset))[3]["id"] == "c3"


def test_tensorflow_gives_the_same_items_to_each_host(manifest):
    arguments = {"num_frames": 2, "fps": 5, "keys": ["id", "frames", "audio", "label"]}
    config = SMALL | {"decode_audio": True, "sample_rate": 8000}
    expected = list(Dataset.from_list(manifest, config, **arguments))
    for rank in range(2):
        batches = clipshard.readers.tf_data.from_list(
            manifest, config, batch_size=2, rank=rank, world_size=2, **arguments
        )
        assert batches.element_spec["audio"].shape == (None, 3200)
        (batch,) = batches.as_numpy_iterator()
        for key in ("frames", "audio", "label"):
            np.testing.assert_equal(batch[key], [item[key] for item in expected[2 * rank : 2 * rank + 2]])


def test_a_data_frame_a_glob_and_a_trial_are_lists_too(manifest, sources, tmp_path, monkeypatch):
    monkeypatch.chdir(sources)
    frame = pd.DataFrame({"video_path": ["plain.mp4"], "start": [3], "end": [3.1]})
    (tmp_path / "train2.csv").write_text(manifest.read_text().replace("\nc", "\nd"))
    assert list(map(number_of, Dataset.from_list(frame, SMALL)[0]["frames"])) == [90, 91, 92]
    assert len(Dataset.from_list(tmp_path / "train*.csv")) == 8
    assert len(Dataset.from_list(manifest, {"limit": 3})) == 3


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_link_is_read_and_its_secret_is_in_no_error(sources, tmp_path, is_cached):
    with Server() as server:
        links = server.serve("/a.mp4", (sources / "plain.mp4").read_bytes()), server.url("/gone.mp4")
        manifest = write_manifest(tmp_path / "links.csv", [{"video_path": f"{link}?token=SECRET"} for link in links])
        config = SMALL | {"download_cache": tmp_path / "cache" if is_cached else None}
        dataset = Dataset.from_list(manifest, config, num_frames=2, keys=["frames", "video_path"])
        items = [dataset[0] for _ in range(2)]
        assert [list(map(number_of, item["frames"])) for item in items] == 2 * [[59, 60]]
        assert not is_cached or len(server.requests("/a.mp4")) == 1
        with pytest.raises(clipshard.VideoError, match=r"links.csv, row 2 .*404") as caught:
            dataset[1]
    assert "SECRET" not in str(caught.value) + items[0]["video_path"]


@pytest.mark.parametrize(
    "setting",
    [
        {"split_shots": True},
        {"segment_seconds": 2},
        {"keep": "motion > 0"},
        {"min_seconds": 1},
        {"drop_duplicates": True},
        {"frame_transform": "support.pair_functions:narrower"},
        {"features": "optical_flow"},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_a_setting_that_needs_a_build_is_refused_by_name(manifest, setting):
    with pytest.raises(UsageError, match=f"can't follow {next(iter(setting))}.*needs a build"):
        Dataset.from_list(manifest, setting)


def test_every_preset_that_is_about_frames_or_sound_is_taken_but_for_those_that_need_a_build(manifest):
    outcomes, keeps_decoder = Counter(), Dataset.from_list(manifest)
    keeps_decoder[0]
    for name in presets():
        media = {key: value for key, value in vars(resolve(name)).items() if value != getattr(resolve(), key)}
        if not media.keys() & {"path_template", "path_column", "column_names", "label_column", "span_columns"}:
            try:
                outcomes[len(Dataset.from_list(manifest, name, num_frames=2)[0]["frames"])] += 1
            except UsageError:
                outcomes[name] += 1
    assert (outcomes.keys(), outcomes[2] >= 8) == ({2, "clip_features", "curate", "ltx", "wan"}, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"on_error": "skip"}, "on_error must be one of raise, replace"),
        ({"version": 2}, "a list has none"),
        ({"crop": 300}, "does not fit frames whose short side is 256"),
        ({"crop": (8, 30), "config": {"size": "20x20"}}, "does not fit frames of 20x20"),
        ({"keys": ["boxes"]}, "has no 'boxes'"),
        ({"each": "conversation"}, "Set conversation_column"),
        ({"labels": {"a": 0}}, "lacks 1 label"),
        ({"labels": ["a", "b"]}, "must be a dict"),
    ],
)
def test_a_slip_is_refused_when_the_list_is_opened(manifest, arguments, message):
    with pytest.raises(UsageError, match=message):
        Dataset.from_list(manifest, **arguments)


@pytest.mark.parametrize("given", [None, [], ["a.mp4"], [{"video_path": "https://a.com/a.mp4?token=SECRET"}]])
def test_what_is_no_list_file_is_sent_to_a_data_frame(given):
    with pytest.raises(UsageError, match="pass a DataFrame") as caught:
        Dataset.from_list(given)
    assert "SECRET" not in str(caught.value)


def test_a_rate_above_the_configs_is_warned_of(manifest, caplog):
    Dataset.from_list(manifest, SMALL, fps=30)
    assert "repeats" not in caplog.text
    Dataset.from_list(manifest, fps=30)
    assert "at most 10 frames a second, so fps=30 repeats frames" in caplog.text


def test_a_builds_setting_among_the_arguments_is_sent_to_config(manifest):
    with pytest.raises(TypeError, match=r"'short_side'.*config"):
        Dataset.from_list(manifest, short_side=64)


def test_a_second_list_takes_the_firsts_label_numbers_or_is_warned_of(manifest, sources, tmp_path, caplog):
    gc.collect()
    train = Dataset.from_list(manifest)
    other = write_manifest(tmp_path / "val.csv", [{"video_path": sources / "plain.mp4", "label": "b"}])
    val = Dataset.from_list(other, labels=train.labels, keys=["label"], one_hot=True)
    assert (val[0]["label"].tolist(), caplog.text) == ([0, 1], "")
    Dataset.from_list(other)
    assert "'b' is label 1 in" in caplog.text


def test_memory_does_not_grow_with_the_videos_seen(sources, tmp_path):
    data = (sources / "plain.mp4").read_bytes()
    for number in range(300):
        (tmp_path / f"{number}.mp4").write_bytes(data)
    manifest = write_manifest(tmp_path / "train.csv", [{"video_path": f"{k}.mp4", "end": 0.2} for k in range(300)])
    before, dataset = decoders(), Dataset.from_list(manifest, SMALL, num_frames=1)

    def after(numbers):
        assert all(dataset[number]["frames"].any() for number in numbers)
        (decoder,) = set(decoders()) - set(before)
        return np.array([decoder.memory_info().rss / 1e6, decoder.num_fds(), len(pickle.dumps(dataset))])

    early = after(range(50))
    assert (after(range(50, 300)) - early <= [10, 1, 0]).all()

"""A bad video costs its item, and not the run."""

import logging
import random
import shutil

import psutil
import pytest

import clipshard
from clipshard import Dataset, DatasetError, VideoError
from clipshard.readers.pytorch import ClipDataset, loader
from support.datasets import write_manifest
from support.http_server import Server, status
from support.videos import make_video, number_of

REASONS = {
    "cut": "truncated",
    "damaged": "damaged",
    "missing": "missing",
    "hangs": "timed_out",
    "crashes": "crashed",
    "backwards": "bad_row",
    "late": "start_past_end",
    "small": "unsupported",
}
CONFIG = {"short_side": "native", "decoder_timeout": 3}
ARGUMENTS = {"num_frames": 20, "crop": (96, 160), "keys": ["id", "frames"]}


@pytest.fixture
def manifest(tmp_path):
    good = make_video(tmp_path / "good.mp4", muxer={"movflags": "faststart"})
    data, half = good.read_bytes(), good.stat().st_size // 2
    (tmp_path / "cut.mp4").write_bytes(data[:half])
    (tmp_path / "damaged.mp4").write_bytes(
        data[:half] + random.Random(0).randbytes(half // 2) + data[half + half // 2 :]
    )
    make_video(tmp_path / "small.mp4", size=(80, 48))
    for name in ("hangs", "crashes", "backwards", "late"):
        shutil.copy(good, tmp_path / f"{name}.mp4")
    times = {"backwards": {"start": 1, "end": 0.5}, "late": {"start": 7}}
    rows = [{"id": name, "video_path": f"{name}.mp4"} | times.get(name, {}) for name in REASONS]
    return write_manifest(tmp_path / "train.csv", [*rows, *({"id": f"good{k}", "video_path": good} for k in range(12))])


@pytest.fixture
def reports(tmp_path):
    """Forked workers write to the same file."""
    logging.getLogger("clipshard").addHandler(handler := logging.FileHandler(tmp_path / "log"))
    yield lambda: (tmp_path / "log").read_text().splitlines()
    logging.getLogger("clipshard").removeHandler(handler)
    handler.close()


def test_each_bad_row_raises_its_own_reason_and_the_next_is_read(manifest, mishaps, reports):
    dataset = Dataset.from_list(manifest, CONFIG, **ARGUMENTS)
    assert ["line 7: end '0.5' is not after start" in line for line in reports()] == [True]
    for number, (name, reason) in enumerate(REASONS.items()):
        where = "train.csv, line 7" if name == "backwards" else rf"train.csv, row {number + 1} \({name}.mp4\)"
        with pytest.raises(VideoError, match=where) as caught:
            dataset[number]
        assert (caught.value.reason, dataset[-1]["id"]) == (reason, "good11")
    assert not any(map(psutil.pid_exists, mishaps("hangs")))


def test_a_workers_error_is_a_video_error_in_the_training_loop(manifest):
    with pytest.raises(VideoError, match="cut short"):
        next(iter(loader(ClipDataset.from_list(manifest, CONFIG, **ARGUMENTS), num_workers=1)))


def test_epochs_with_workers_end_and_report_each_bad_row_once(manifest, mishaps, reports):
    dataset = ClipDataset.from_list(manifest, CONFIG, "replace", **ARGUMENTS)
    batches, strikes = loader(dataset, 3, shuffle=True, num_workers=2), []
    for _ in range(2):
        items = [pair for batch in batches for pair in zip(batch["id"], batch["frames"].numpy(), strict=True)]
        assert (len(items), {name for name, _ in items}) == (20, {f"good{k}" for k in range(12)})
        assert {tuple(map(number_of, frames)) for _, frames in items} == {tuple(range(0, 60, 3))}
        strikes.append(len(mishaps("hangs") + mishaps("crashes")))
    assert (dataset.failures, strikes[0]) == (REASONS, strikes[1])
    assert sorted(line.partition("(")[2].partition(")")[0] for line in reports()) == sorted(REASONS.values())


def test_spawned_workers_and_tensorflow_replace_too(manifest):
    dataset = ClipDataset.from_list(manifest, CONFIG, "replace", **ARGUMENTS)
    assert sum(len(batch["id"]) for batch in loader(dataset, 4, num_workers=1, multiprocessing_context="spawn")) == 20
    assert dataset.failures.keys() == REASONS.keys() - {"hangs", "crashes"}
    batches = clipshard.readers.tf_data.from_list(manifest, CONFIG, "replace", batch_size=4, **ARGUMENTS)
    assert [batch["frames"].shape for batch in batches] == 5 * [(4, 20, 96, 160, 3)]


def test_replacing_stops_at_the_failure_rate(manifest):
    dataset = Dataset.from_list(manifest, CONFIG | {"max_failure_rate": 0.1}, "replace", **ARGUMENTS)
    with pytest.raises(DatasetError, match=r"3 of the 20 rows .* max_failure_rate of 0.1"):
        list(dataset)


@pytest.mark.parametrize(("rows", "rate", "tried"), [(5000, 0.5, 41), (30, 1, 30)])
def test_a_list_of_which_nothing_works_is_given_up_soon(sources, tmp_path, rows, rate, tried):
    manifest = write_manifest(tmp_path / "train.csv", rows * [{"video_path": sources / "plain.mp4", "start": 417}])
    dataset = Dataset.from_list(manifest, {"max_failure_rate": rate}, "replace")
    with pytest.raises(DatasetError, match=r"start_past_end.*trimmed"):
        dataset[0]
    assert len(dataset.failures) == tried


def test_a_whole_upload_is_not_taken_for_a_trimmed_file(sources, tmp_path):
    rows = [{"video_path": sources / "plain.mp4", "start": 100, "end": end} for end in (104, 100.5)]
    dataset = Dataset.from_list(write_manifest(tmp_path / "train.csv", rows), {"trimmed": True}, keys=["timestamps"])
    assert len(dataset[0]["timestamps"]) == 40
    with pytest.raises(VideoError, match="not trimmed"):
        dataset[1]


def test_a_row_whose_server_is_back_is_read_again_and_was_reported_once(sources, tmp_path, reports):
    with Server() as server:
        rows = [
            {"id": "link", "video_path": server.serve("/a.mp4", status(503))},
            *3 * [{"video_path": sources / "plain.mp4"}],
        ]
        dataset = Dataset.from_list(
            write_manifest(tmp_path / "train.csv", rows), {"download_retries": 0}, "replace", keys=["id"]
        )
        assert ("link" in (dataset[0]["id"], dataset[0]["id"]), dataset.failures) == (
            False,
            {"link": "download_failed"},
        )
        server.serve("/a.mp4", (sources / "plain.mp4").read_bytes())
        assert (dataset[0]["id"], dataset.failures, len(reports())) == ("link", {}, 1)


def test_a_row_without_sound_fails_if_asked_to_whatever_the_keys(sources, tmp_path):
    manifest = write_manifest(tmp_path / "train.csv", [{"video_path": sources / "turned.mp4"}])
    with pytest.raises(VideoError, match="no sound"):
        Dataset.from_list(manifest, {"decode_audio": True, "missing_audio": "fail"}, keys=["id"])[0]

"""Every two features work together, or are refused before any decoding. `make test-pairs` runs all the builds."""

import os
import random
import tarfile
from functools import cache

import av
import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_map_only

import clipshard
from clipshard import BuildError, UsageError
from clipshard.pipeline import build, cli
from clipshard.readers.pytorch import ClipDataset, collate, loader
from clipshard.readers.shards.items import ShardItems
from support import tiny_models
from support.datasets import failures, records, shard_bytes
from support.decoding import lag_and_gain
from support.http_server import Server
from support.pair_projects import (
    BOX,
    CHAT,
    CUES,
    FIRST,
    LABELS,
    RATE,
    SCORES,
    SPANS,
    count_step,
    make_stock,
    place_sources,
    settings_of,
    write_list,
)
from support.pairs import CHOICES, PLAIN, REFUSED, UNFIT, builds, covering_cases, name_of
from support.scale import in_small_pieces
from support.videos import number_of


def share(items):
    return items if os.environ.get("CLIPSHARD_PAIRS") == "all" else items[:: len(items) // 4]


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    return make_stock(tmp_path_factory.mktemp("stock"))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    @cache
    def folder(make):
        return make(tmp_path_factory.mktemp("model"))[0]

    return lambda kind: folder(tiny_models.wav2vec2 if kind == "audio_embedding" else tiny_models.clip)


@pytest.fixture
def server():
    with Server() as server:
        yield server


def source_of(clip_id):
    return clip_id[0]


def check_item(item, facts, case):
    """Hold what a reader gives against what the sources and the list are known to hold."""
    name, start, end = source_of(item["id"]), facts.start_us, facts.end_us
    assert LABELS[name] in facts.label_names
    if "frames" in item:
        lead = 64_000 if case["source"] == "ts" else 0  # Its sound starts before its picture.
        for frame, time in zip(item["frames"], item["timestamps"], strict=True):
            assert start <= time < end
            assert number_of(frame) - FIRST[name] in {(time + 1000) // 100_000, max(time - lead, 0) // 100_000}
        assert item["frames"].shape[2] == (70 if "transform" in case["feature"] else 72)
        assert case["shape"] != "counts" or (len(item["frames"]) - 3) % count_step(case) == 0
    if len(item.get("audio", ())) and case["source"] != "images":
        assert abs(len(item["audio"]) - (end - start) * RATE / 1e6) <= 1
        assert item["audio"].shape[1:] == ((2,) if case["sound"] == "stereo" else ())
        if len(item["audio"]) > RATE // 2:
            lag, gain = lag_and_gain(item["audio"].reshape(len(item["audio"]), -1)[:, -1], start / 1e6, RATE)
            assert (abs(lag) < (0.04 if case["source"] == "ts" else 0.002), gain > 0.4) == (True, True)

    if case["feature"] == "text":
        assert item["own_text"] == f"clip {item['id']}"
    elif case["feature"] == "timed_text":
        assert [list(column) for column in item["own_timed_text"].values()] == [[start], [end], [f"clip {item['id']}"]]
    elif case["feature"] == "boxes":
        found = item["own_boxes"]
        assert (found["frame"].tolist(), found["box"].tolist()) == ([facts.frames - 1], [[0.25, 0, 0.5, 1]])

    def overlapping(spans):
        return [span for span in spans if span[0] < end and span[1] > start]

    annotation = case["annotation"]
    if annotation == "captions":
        assert list(item["captions"]) == ["the cat", "a hat"]
    elif annotation == "conversations":
        assert item["conversations"] == CHAT
    elif annotation == "columns":
        assert (item["site"], item["mos"]) == (f"site {name}", 1 if name == "b" else 2.5)
    elif annotation == "segments":
        cut = [(max(first, start), min(last, end)) for first, last in overlapping(np.multiply(SPANS, 1e6))]
        assert list(zip(item["segments"]["start_us"], item["segments"]["end_us"], strict=True)) == cut
    elif annotation == "span_clips":
        first, last = SPANS[span := int(item["id"][2])]
        assert (first * 1e6 <= start < end <= last * 1e6, facts.label_names[1]) == (True, ["sit", "run"][span])
        assert item["fit"] == SCORES[span]
    elif annotation in ("srt", "embedded") and name != "c":
        assert list(item["subtitles"]["text"]) == [CUES[times] for times in overlapping(CUES)]
    elif "boxes" in item:
        count = facts.frames if annotation == "boxes" else int(start <= 2_000_000 < end)
        assert item["boxes"]["box"].tolist() == [[BOX[1], BOX[0], BOX[3], BOX[2]]] * count


def check_dataset(out, case, description):
    """Return the items, once every one is right and the damaged source has cost its own rows alone."""
    fields, stores_frames = [field["name"] for field in description["fields"]], has_frames(case)
    has_sound = case["sound"] in ("floats", "flac", "stereo") and case["layout"] != "audioset"
    keys = ["id", "captions", *fields, *["frames", "timestamps"] * stores_frames, *["audio"] * has_sound]
    items, index = list(clipshard.Dataset(out, "train", keys=keys)), clipshard.index(out, "train")
    for item, facts in zip(items, index.itertuples(), strict=True):
        check_item(item, facts, case)
    check_windows(out, reading_of(case, keys))
    assert ("boxes" in fields) == (case["annotation"] in ("boxes", "key_time") and "transform" not in case["feature"])
    assert {source_of(line["id"]) for line in failures(out)} <= {"c"}
    assert {source_of(item["id"]) for item in items} - {"c"} == ({"a"} if case["rule"] == "column" else {"a", "b"})
    # Each end is a whole microsecond, so a shot of exactly 1.2 s can be stored as one microsecond less.
    assert case["rule"] != "min_seconds" or (index["end_us"] - index["start_us"]).min() >= 1_200_000 - 1
    assert case["rule"] != "score" or index["start_us"].max() < 1_500_000
    assert cli.run(["verify", str(out), "--deep"]) == 0
    return items


def reading_of(case, keys):
    each = {"captions": "caption", "conversations": "conversation"}.get(case["annotation"])
    timing = {"fps": 3, "keys": [*keys, "video_metadata"]} if "frames" in keys else {"keys": keys}
    return timing | {"num_frames": 3, "each": each, "keys": [*timing["keys"], each or "caption"]}


def check_windows(out, arguments):
    """A loader's batch of windows, of which it fetches no more than it must, is that of whole records."""
    dataset = ClipDataset(out, "train", **arguments)
    (found,) = loader(dataset, len(dataset))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ShardItems, "is_read_in_part", lambda self, entry: False)
        expected = collate(list(dataset))
    np.testing.assert_equal(*(tree_map_only(torch.Tensor, torch.Tensor.numpy, each) for each in (found, expected)))


def check_list(case, manifest, settings, out):
    """The list gives the items of its lossless build, with what is left of the settings once it has refused some."""
    needed = {
        "segment_seconds",
        "segment_hop",
        "split_shots",
        "min_seconds",
        "keep",
        "drop_duplicates",
        "frame_transform",
    }
    plain = {name: value for name, value in settings.items() if name not in needed}
    plain["features"] = [each for each in settings["features"] if each == "log_mel"]
    if plain != settings:
        with pytest.raises(UsageError, match="needs a build"):
            clipshard.Dataset.from_list(manifest, settings)
    case = case | {"feature": "log_mel" if plain["features"] else "off", "rule": "off"}
    if case["layout"] == "audioset" or not builds(case):
        return
    lossless = {"frame_format": "png"} if case["layout"] == "sequence" and has_frames(case) else {}
    lossless |= {"audio_format": "floats"} if case["sound"] == "flac" else {}
    fields = [field["name"] for field in build(manifest, out, [plain, lossless])["fields"]]
    keys = ["id", "label", "audio", *fields, *["frames", "timestamps"] * has_frames(case)]
    listed = clipshard.Dataset.from_list(manifest, plain, "replace", **reading_of(case, keys))
    found, expected = (
        {
            (item["id"], str(item.get("conversation")), item.get("caption")): item
            for item in each
            if item["id"][0] != "c"
        }
        for each in (listed, clipshard.Dataset(out, "train", **reading_of(case, keys)))
    )
    np.testing.assert_equal(found, expected)
    assert ({source_of(each) for each in listed.failures} <= {"c"}, len(found) >= 2) == (True, True)


def has_frames(case):
    return case["frames"] != "none" and case["layout"] != "audioset"


def check_export(out, dest, target, items):
    assert cli.run(["export", str(out), str(dest), "--to", target]) == 0
    for path in dest.glob("*.tar"):
        with tarfile.open(path) as tar:
            tar.extractall(dest / "train", filter="data")
    lists = (dest / "train").glob("*.json" if target == "webdataset" else "metadata.jsonl")
    assert sum(len(path.read_text().splitlines()) for path in lists) == len(items)
    exported = []
    for path in (dest / "train").glob("*.mp4"):
        with av.open(path) as video:
            exported.append([number_of(frame.to_ndarray(format="rgb24")) for frame in video.decode(video=0)])
            assert video.streams.video[0].frames == len(exported[-1])
    assert sorted(exported) == sorted(list(map(number_of, item["frames"])) for item in items if "frames" in item)


def another(case, rng):
    """Return a case with the same source that differs in one choice, to be the build before."""
    while True:
        kind = rng.choice(["feature", "feature", "annotation", "rule", "rule", "cutter", "frames", "sound", "shape"])
        other = case | {kind: rng.choice(CHOICES[kind])}
        if other != case and builds(other) and (other["annotation"] != "embedded" or kind != "annotation"):
            return other


@pytest.mark.parametrize("case", share(covering_cases()), ids=name_of)
def test_features_build_read_rebuild_and_export_together(case, stock, models, server, tmp_path, monkeypatch):
    if case["lists"] == "several":
        in_small_pieces(monkeypatch, rows=1)
    if case["reading"] == "outlined":
        monkeypatch.setattr("clipshard.records.outline.LEAST_RECORD_BYTES", 0)
        monkeypatch.setattr("clipshard.records.lazy.SHORT_BYTES", 100)
    rng, out, fresh = random.Random(name_of(case)), tmp_path / "out", tmp_path / "fresh"
    paths, take_a_away = place_sources(case, stock, tmp_path, server, rng)

    def built(case, out, **more):
        manifest, settings = write_list(case, paths, tmp_path), settings_of(case, tmp_path, models) | more
        description = build(manifest, out, **settings)
        if case["rule"] == "duplicates" and has_frames(case):
            assert cli.run(["duplicates", str(out)]) == 0
            description = build(manifest, out, **settings)
        return description

    description = built(case, fresh)
    items = check_dataset(fresh, case, description)
    check_export(fresh, tmp_path / "export", rng.choice(["webdataset", "folder"]), items)
    check_list(case, write_list(case, paths, tmp_path), settings_of(case, tmp_path, models), tmp_path / "lossless")
    first, before = built(earlier := another(case, rng), out)["version"], shard_bytes(out)
    # One row with no end in the place of a video's several is what a list that was cut short looks like.
    joins_rows = earlier["annotation"] == "span_clips" != case["annotation"]
    second = built(case, out, keep_versions=2, max_removed_rate=1 if joins_rows else None)["version"]
    assert records(out) == records(fresh)
    take_a_away()
    if second != first:
        assert cli.run(["restore", str(out), "--split=train", f"--version={first}"]) == 0
        assert (shard_bytes(out), cli.run(["verify", str(out)])) == (before, 0)
        assert cli.run(["restore", str(out), "--split=train"]) == 0
    assert (built(case, out)["last_run"]["vanished"] > 0, records(out)) == (True, records(fresh))
    built(case, out, reshard=True)
    assert shard_bytes(out) == shard_bytes(fresh)
    assert not [path for path in out.rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()]


@pytest.mark.parametrize("pair", [*sorted(REFUSED), *share(sorted(UNFIT))], ids=lambda pair: name_of(dict(pair)))
def test_a_pair_that_cannot_work_is_refused_before_any_decoding(pair, stock, models, server, tmp_path):
    case = PLAIN | {"sound": "floats"} | ({"frames": "none"} if ("source", "wav") in pair else {}) | dict(pair)
    case |= {"frames": "jpeg"} if pair in UNFIT and case["layout"] == "packed" else {}
    paths, _ = place_sources(case, stock, tmp_path, server, random.Random(0))
    with pytest.raises(UsageError if pair in REFUSED else BuildError, match=None if pair in REFUSED else "No row gave"):
        build(write_list(case, paths, tmp_path), tmp_path / "out", **settings_of(case, tmp_path, models))
    assert not list(tmp_path.glob("out/_work/train/media/*/*"))

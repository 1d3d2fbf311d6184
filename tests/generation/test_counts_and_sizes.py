"""Clips get the counts and sizes that are asked for, with their sound and annotations, or are dropped or refused."""

import csv
import json

import numpy as np
import pytest
import simplejpeg

import clipshard
from clipshard import UsageError, VideoError
from clipshard.pipeline import build
from clipshard.settings import plain
from clipshard.settings.config import resolve
from support.datasets import records, write_manifest
from support.decoding import decode, lag_and_gain
from support.raw_footage import SOURCES, SURROUND, Source, nearest
from support.videos import STRIPES, make_video, number_of

BUCKETS = [(48, 80), (64, 64), (80, 48)]


def listed(raw, folder, **more):
    rows = [{"id": name, "video_path": raw / f"{name}.mp4"} | more for name in SOURCES]
    return write_manifest(folder / "train.csv", rows)


def dropped(out):
    with open(out / "_meta/train.dropped.csv") as file:
        return {line["id"]: line["rule"] for line in csv.DictReader(file)}


@pytest.mark.parametrize(
    "stored", [{"frame_format": each} for each in ("jpeg", "png", "mp4")] + [{"layout": "packed"}], ids=str
)
def test_every_format_has_the_right_frames_in_the_nearest_bucket(raw, tmp_path, stored):
    settings = {"fps": 16, "frame_counts": "4n+1", "size_buckets": BUCKETS, "crop_bars": True} | stored
    found = build(listed(raw, tmp_path, start=0.25), tmp_path / "out", **settings)
    assert (found["num_examples"], found["notes"]) == (len(SOURCES), {"slow_source": 1})
    for item in clipshard.Dataset(tmp_path / "out", "train"):
        source, frames = SOURCES[item["id"]], item["frames"]
        assert frames.shape == (33, *nearest(source, BUCKETS), 3)
        assert list(map(source.number_in, frames)) == source.numbers(0.25, 16, 33)
        edges = np.concatenate([frames[:, [0, -1]].reshape(-1, 3), frames[:, :, [0, -1]].reshape(-1, 3)])
        assert abs(edges.astype(int) - SURROUND).max() < 30, item["id"]  # A line of a bar is off by 150.


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
@pytest.mark.parametrize("bucket", ["48x80", "48x76", "50x50", "47x61", "60x160"])
def test_a_crop_keeps_the_colours_on_their_pixels(tmp_path, bucket, turn):
    """Planes take a shorter way than RGB does wherever the crop allows."""
    path = Source(10, (108, 192), turn=turn, seconds=0.1).write(tmp_path / "a.mp4", audio=None)
    frame = clipshard.load_video(path, None, normalize=None, size_buckets=bucket)[0][0].transpose(1, 2, 0).astype(int)
    (jpeg,) = decode(path, size_buckets=bucket, jpeg_quality=100).frames
    assert abs(simplejpeg.decode_jpeg(jpeg) - frame).mean() < 4


@pytest.mark.parametrize("units", ["pixels", "fractions"])
def test_a_box_lies_on_the_same_pixels_after_bars_and_a_bucket(raw, tmp_path, units):
    rows = []
    for name, source in SOURCES.items():
        is_middle = (abs(source.upright(0).astype(int) - STRIPES[1]) < 2).all(axis=2)
        (top, bottom), (left, right) = ((each.min(), each.max() + 1) for each in np.nonzero(is_middle))
        height, width = is_middle.shape if units == "fractions" else (1, 1)
        box = [left / width, top / height, right / width, bottom / height]
        rows.append({"id": name, "video_path": str(raw / f"{name}.mp4"), "end": 0.3, "box": list(map(float, box))})
    (tmp_path / "train.json").write_text(json.dumps(rows))
    settings = {"size_buckets": "96x128,128x80", "crop_bars": True, "box_columns": "box", "box_units": units}
    build(tmp_path / "train.json", tmp_path / "out", frame_format="png", **settings)
    for item in clipshard.Dataset(tmp_path / "out", "train", keys=["id", "frames", "boxes"]):
        is_green = (abs(item["frames"][0].astype(int) - STRIPES[1]) < 45).all(axis=2)
        (top, bottom), (left, right) = ((each.min(), each.max() + 1) for each in np.nonzero(is_green))
        assert item["boxes"]["box"][0] * np.tile(is_green.shape, 2) == pytest.approx(
            [top, left, bottom, right], abs=1.5
        )


@pytest.mark.parametrize(
    ("settings", "shape"),
    [
        ({"max_pixels": 72 * 128}, (72, 128)),
        ({"max_pixels": 72 * 128 - 1, "size_multiple": 16}, (64, 112)),
        ({"max_pixels": 10**6, "size_multiple": 32}, (96, 192)),
        ({"short_side": 50, "size_multiple": 8}, (48, 88)),
        ({"size_buckets": "27x48,216x384,54x96"}, (54, 96)),
        ({"size_buckets": "432x768,216x384"}, (216, 384)),
    ],
    ids=str,
)
def test_sizes(raw, settings, shape):
    frames, _ = clipshard.load_video(raw / "wide.mp4", None, end=0.1, normalize=None, **settings)
    assert frames.shape[2:] == shape


def test_a_clip_ends_with_its_last_frame_and_one_that_fits_no_count_is_dropped(tmp_path):
    make_video(tmp_path / "a.mp4", 4, audio="aac")
    spans = {"spans": [[0.5, 1.2], [1.9, 3.9], [2.5, 3]], "act": ["sit", "run", "hop"], "video_path": "a.mp4"}
    times = {"long": (0, 4), "clamped": (3.2, 9), "exact": (1, 1.5), "short": (1, 1.4)}
    rows = [spans | {"id": name, "start": start, "end": end} for name, (start, end) in times.items()]
    (manifest := tmp_path / "train.json").write_text(json.dumps(rows))
    settings = {"frame_counts": [20, 5], "decode_audio": True, "span_columns": "spans", "span_label_column": "act"}
    found = build(manifest, out := tmp_path / "out", **settings)
    assert (dropped(out), found["num_failed"], found["num_clamped"], found["notes"]) == (
        {"short": "frame_counts"},
        0,
        1,
        {},
    )
    items = {item["id"]: item for item in clipshard.Dataset(out, "train", keys=["id", "frames", "audio", "segments"])}
    assert {name: [number_of(frame) for frame in item["frames"]] for name, item in items.items()} == {
        "long": list(range(0, 60, 3)),
        "clamped": list(range(96, 111, 3)),
        "exact": list(range(30, 45, 3)),
    }
    long = items["long"]
    assert (len(long["audio"]), lag_and_gain(long["audio"], 0)[0]) == (96000, 0)
    assert (long["segments"]["end_us"].tolist(), long["segments"]["label_name"]) == ([1200000, 2000000], ["sit", "run"])

    before = records(out)
    assert build(manifest, out, keep="frames > 0", **settings)["last_run"]["decoded"] == 0
    assert (records(out), dropped(out)) == (before, {"short": "frame_counts"})
    with pytest.raises(VideoError, match=r"has 4 frames, too few for frame_counts \(5,20\)"):
        clipshard.Dataset.from_list(manifest, settings)[3]


@pytest.mark.parametrize("frame_format", ["copy", "png"])
def test_counts_of_a_sources_own_frames(tmp_path, frame_format):
    manifest = write_manifest(tmp_path / "train.csv", [{"video_path": make_video(tmp_path / "a.mp4"), "start": 0.5}])
    build(manifest, tmp_path / "out", frame_format=frame_format, fps="native", frame_counts="17n+5")
    (item,) = clipshard.Dataset(tmp_path / "out", "train")
    assert [number_of(frame) for frame in item["frames"]] == list(range(15, 54))
    assert clipshard.index(tmp_path / "out")["end_us"].tolist() == [1_800_000]


def test_small_and_slow_sources_are_counted_and_keep_can_drop_them(raw, tmp_path):
    manifest, out = listed(raw, tmp_path, end=1), tmp_path / "out"
    settings = {"fps": 30, "size_buckets": "108x192,192x108", "crop_bars": True}
    assert build(manifest, out, **settings)["notes"] == {"enlarged": 5, "slow_source": 3}
    rates = clipshard.index(out).set_index("id")["source_frame_rate"].round(2).to_dict()
    assert [rates[name] for name in SOURCES] == [30, 29.97, 12, 25, 50, 24, 60]
    found = build(manifest, out, keep="upscale <= 1 and source_frame_rate >= 30", **settings)
    assert (found["last_run"]["decoded"], list(records(out)), found["notes"]) == (0, ["wide"], {})


def test_a_picture_that_is_smaller_than_the_multiple_is_dropped(raw, tmp_path):
    found = build(listed(raw, tmp_path, end=0.2), tmp_path / "out", max_pixels=10**6, size_multiple=128)
    assert dropped(tmp_path / "out") == dict.fromkeys(["wide", "ntsc", "turned"], "size_multiple")
    assert (found["num_examples"], found["num_failed"]) == (4, 0)


def test_a_long_video_is_not_too_large_for_the_few_frames_that_it_gives(tmp_path):
    path = make_video(tmp_path / "a.mp4", 300, fps="1/10")
    settings = {"frame_counts": "9", "fps": 30, "max_record_mb": 1, "decode_audio": True}
    assert len(decode(path, **settings).frames) == 9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frame_counts": "4n-1"}, "such as 49,81, or a rule"),
        ({"frame_counts": "0,5"}, "counts from 1"),
        ({"frame_counts": "4n+1", "num_frames": 9}, "changes its speed"),
        ({"frame_counts": "4n+1", "max_frames": 9}, "changes its speed"),
        ({"frame_counts": 81, "fps": 16, "segment_seconds": 5}, "at most 80 frames"),
        ({"frame_counts": 17, "fps": 16, "min_seconds": 2}, "would drop them all"),
        ({"size_buckets": "480,832"}, "HEIGHTxWIDTH"),
        ({"size_buckets": "480x832", "short_side": 480}, "not both"),
        ({"size_buckets": "480x830", "size_multiple": 16}, "no multiple"),
        ({"size_buckets": "45x80", "frame_format": "mp4"}, "odd side"),
        ({"max_pixels": 1000, "size_multiple": 32}, "no short side reaches"),
        ({"crop_bars": True, "frame_format": "copy"}, "can't follow crop_bars"),
        ({"audio_channel": "stereo", "layout": "packed", "decode_audio": True}, "stereo"),
    ],
    ids=str,
)
def test_what_cannot_be_met_is_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        resolve(None, settings)


def test_the_settings_are_read_as_people_write_them_and_as_a_description_has_them():
    chosen = resolve("wan", {"frame_counts": " 8 N + 1", "size_buckets": "[480 x 832, 832X480]"})
    written = {name: plain(getattr(chosen, name)) for name in ("frame_counts", "size_buckets")}
    assert written == {"frame_counts": "8n+1", "size_buckets": ["480x832", "832x480"]}
    assert resolve("wan", written) == chosen
    assert resolve(["wan", {"max_pixels": 10**5}]).size_buckets is None

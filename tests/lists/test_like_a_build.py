"""For any row and any reader's arguments, the item from a list is the item from a lossless build of it."""

import json
import random

import numpy as np
import pytest

import clipshard
from clipshard.pipeline import build

VIDEOS = ["plain.mp4", "uneven.mkv", "turned.mp4", "reordered.avi", "short_picture.webm", "resized.ts"]
VIDEOS += ["pack.zip/in/plain.mp4", "images", "boxed.mp4"]
SOUND = {"decode_audio": True, "sample_rate": 8000}
ANNOTATED = {"span_columns": "spans", "span_label_column": "act", "subtitles": "{words}", "number_columns": "mos"}
BOXES = {"box_columns": "box", "box_time_column": "at", "box_label_column": "who"}
SETTINGS = {
    "plain": {"short_side": 48},
    "native": {"fps": "native", "short_side": "native"} | SOUND | ANNOTATED,
    "boxes": {"fps": 12.5, "short_side": 40, "center_crop": True, "interpolation": "bicubic"} | BOXES,
    "thinned": {"fps": 7, "sample_offset": 0.5, "max_frames": 9, "size": "40x56", "conversation_column": "chat"}
    | SOUND,
    "counted": {"num_frames": 12, "short_side": 36, "time_tolerance": 0.1} | BOXES | SOUND,
    "packed": {"layout": "packed", "num_frames": 6, "size": "40x40", "audio_channel": 0} | SOUND,
    "generator": {"frame_counts": "2n+1", "size_buckets": "36x60,60x36", "crop_bars": True, "audio_channel": "stereo"}
    | {"features": "log_mel"}
    | BOXES
    | SOUND,
    "spectrogram": {"short_side": 36, "features": "log_mel"},
    "sound": {"frame_format": "none"} | SOUND | ANNOTATED,
    "sound and spectrogram": {"frame_format": "none", "features": "log_mel"} | SOUND,
}
EXTRA_KEYS = {"span_columns": ["segments", "subtitles", "mos"], "box_columns": ["boxes"], "features": ["log_mel"]}
EXTRA_KEYS |= {"conversation_column": ["conversations"]}


def rows_of(paths, rng):
    for number, path in enumerate(2 * paths):
        start = round(rng.uniform(0, 1.9), 3) if number >= len(paths) else 0
        times = {"start": start, "end": round(start + rng.uniform(0.15, 2.5), 3)} if start else {}
        yield times | {
            "id": f"r{number}",
            "video_path": path,
            "label": rng.choice(["cat", "dog", "eel"]),
            "caption": [f"caption {each}" for each in range(rng.randint(1, 3))],
            "chat": [[{"from": "human", "value": f"Why {each}?"}] for each in range(rng.randint(1, 2))],
            "spans": [[0.5, 1.75], [2, 9]],
            "act": ["sit", "run"],
            "words": "words.srt",
            "mos": rng.random(),
            "box": [[0.25, 0.5, 0.75, 1], [0, 0, 0.1, 0.3]],
            "at": [start + 0.1, start + rng.uniform(0.1, 2)],
            "who": ["man", "hen"],
        }


def arguments_for(settings, rng):
    has_frames = settings.get("frame_format") != "none"
    keys = ["id", "video_path", "audio", "label", "caption", "captions", "length"]
    keys += [key for name, more in EXTRA_KEYS.items() if name in settings for key in more]
    keys += ["frames", "timestamps", "video_metadata"] * has_frames
    chosen = {"keys": rng.choice([None, keys, keys, ["id", *rng.sample(keys, 3)]])}
    chosen |= {"pad": rng.choice(["last", "zeros"]), "one_hot": rng.random() < 0.3}
    chosen["each"] = rng.choice([None, None, "conversation" if "conversation_column" in settings else "caption"])
    if not has_frames:
        return chosen | {"num_frames": rng.choice([None, 150]), "augment": rng.random() < 0.5}
    count = rng.choice([None, 1, 4, 4, 16])
    timing = [{}, {"stride": 3}, {"fps": rng.choice([3, 7.5, 40])}, *[{"sampling": "segments"}] * bool(count)]
    chosen |= {"num_frames": count, "normalize": rng.choice([None, "imagenet"])} | rng.choice(timing)
    chosen |= rng.choice([{}, {"crop": 32}, {"crop": (12, 16), "scale": 0.9}])
    if rng.random() < 0.3:
        return chosen | {"views": (2 if count else 1, 3 if "crop" in chosen else 1)}
    chosen |= {"scale": (0.2, 1)} if "crop" in chosen and rng.random() < 0.5 else {}
    return chosen | {"augment": rng.random() < 0.7, "flip": rng.random() < 0.5}


def items_of(dataset, order, seed):
    return [dataset.sample(number, np.random.default_rng([seed, place])) for place, number in enumerate(order)]


@pytest.mark.parametrize("name", SETTINGS)
def test_an_item_from_a_list_is_that_of_a_lossless_build(name, sources, tmp_path):
    rng, settings = random.Random(name), SETTINGS[name] | {"image_rate": 8, "video_root_path": sources}
    paths = VIDEOS if settings.get("frame_format") != "none" else [*VIDEOS[:2], "tone.flac", "tone.mp3", "images"]
    (manifest := tmp_path / "train.json").write_text(json.dumps(list(rows_of(paths, rng))))
    lossless = {} if {"layout", "frame_format"} & settings.keys() else {"frame_format": "png"}
    assert build(manifest, tmp_path / "out", settings | lossless, num_shards=1)["num_failed"] == 0
    keeps_decoders = []
    for seed in range(8):
        arguments = arguments_for(settings, rng)
        built = clipshard.Dataset(tmp_path / "out", "train", **arguments)
        keeps_decoders.append(listed := clipshard.Dataset.from_list(manifest, settings, **arguments))
        assert (len(listed), listed.labels, listed.num_classes) == (len(built), built.labels, built.num_classes)
        order = rng.sample(range(len(built)), 8)
        for found, expected in zip(items_of(listed, order, seed), items_of(built, order, seed), strict=True):
            assert list(found) == list(expected)
            np.testing.assert_equal(found, expected, f"{expected['id']} with {arguments}")
            assert [getattr(each, "dtype", None) for each in found.values()] == [
                getattr(each, "dtype", None) for each in expected.values()
            ]

"""Turns a case of `support.pairs` into sources, a list and settings.

Source `a` shows the numbers from 0, `b` from 100 and `c` from 200, ten a second. `c` is damaged half way.
"""

import json
import shutil

import av
import cv2
import numpy as np

from support.archives import pack
from support.sounds import make_sound
from support.videos import make_video, stamped

SECONDS, RATE, FIRST = 4, 8000, {"a": 0, "b": 100, "c": 200}
LABELS = {"a": "cat", "b": "dog", "c": "eel"}
SPANS = [[0.5, 1.75], [2, 3.75]]
CUES = {(250_000, 1_250_000): "One", (2_500_000, 3_500_000): "Two"}
BOX = [0.25, 0.5, 0.75, 1]
SRT = "1\n00:00:00,250 --> 00:00:01,250\nOne\n\n2\n00:00:02,500 --> 00:00:03,500\nTwo\n"
ROLLING = (
    "WEBVTT\n\n00:00.250 --> 00:01.240\n \n<c>One</c>\n\n00:01.240 --> 00:01.250\nOne\n \n\n"
    "00:02.500 --> 00:03.490\n \n&#84;wo\n\n00:03.490 --> 00:03.500\nTwo\n \n"
)
SCORES = [0.5, 0.25]
CHAT = [[{"role": "user", "content": text}] for text in ("Who?", "Why?")]

_ANNOTATIONS = {
    "conversations": {"conversation_column": "chat"},
    "columns": {"context_columns": "site", "number_columns": "mos"},
    "segments": {"span_columns": "spans", "span_label_column": "act"},
    "span_clips": {
        "span_columns": "spans",
        "span_label_column": "act",
        "spans_as": "clips",
        "number_columns": "mos,fit",
    },
    "boxes": {"box_columns": "box"},
    "key_time": {"box_columns": "box", "key_time_column": "at", "clip_seconds": 3.5, "time_rate": 10, "first_frame": 1},
    "srt": {"subtitles": "{words}"},
    "embedded": {"subtitles": "embedded"},
}
_CUTTERS = {
    "segments": {"segment_seconds": 1.5},
    "overlapping": {"segment_seconds": 2, "segment_hop": 1},
    "shots": {"split_shots": True},
}
_SHAPES = {
    "buckets": {"size_buckets": "72x48,48x72", "crop_bars": True},
    "area": {"max_pixels": 48 * 72, "size_multiple": 24},
}
_RULES = {
    "min_seconds": {"min_seconds": 1.2},
    "column": {"keep": "mos > 1"},
    "duplicates": {"drop_duplicates": True},
}


def _picture(number, width, height):
    """The upper half has the number, and the lower half a scene that is cut every 2 s."""
    scene = np.random.default_rng(number // 20).integers(0, 256, (3, 6, 3), np.uint8)
    picture = stamped(number, width, height)
    picture[height // 2 :] = cv2.resize(scene, (width, height - height // 2), interpolation=cv2.INTER_CUBIC)
    return picture


def _with_track(path, plain, words):
    with av.open(plain) as source, av.open(words) as cues, av.open(path, "w") as target:
        streams = {each: target.add_stream_from_template(each) for each in (*source.streams, *cues.streams)}
        packets = [packet for each in (source, cues) for packet in each.demux() if packet.size]
        for packet in sorted(packets, key=lambda packet: packet.dts * packet.time_base):
            packet.stream = streams[packet.stream]
            target.mux(packet)


def make_stock(folder):
    """Write every kind of each source. Their sound is not padded, so that all have the same clock."""
    (folder / "words.srt").write_text(SRT)
    for name, first in FIRST.items():
        common = {"fps": 10, "size": (72, 48), "gop": 8, "first": first, "picture": _picture, "audio_rate": 16000}
        make_video(folder / f"{name}.mp4", SECONDS, audio="aac", muxer={"movflags": "faststart"}, **common)
        make_video(folder / f"{name}.ts", SECONDS, audio="mp2", **common)
        plain = make_video(folder / "plain.mkv", SECONDS, audio="flac", options={"bf": "0"}, **common)
        _with_track(folder / f"{name}.mkv", plain, folder / "words.srt")
        make_sound(folder / f"{name}.wav", SECONDS * RATE, RATE)
        (folder / name).mkdir()
        for number in range(10 * SECONDS):
            cv2.imwrite(str(folder / name / f"rgb_{3 * number}_cam1.png"), _picture(first + number, 72, 48)[..., ::-1])
            (folder / name / f"flow_{number}.png").touch()
    return folder


def _damaged(data, rng, suffix):
    middle = len(data) // 2
    if suffix == ".wav" or rng.random() < 0.5:
        return data[: middle + 1]
    return data[:middle] + rng.randbytes(len(data) // 6) + data[middle + len(data) // 6 :]


def place_sources(case, stock, folder, server, rng):
    """Return each source's path in the list, and a function that takes `a` away."""
    (folder / "words").write_text(rng.choice([SRT, ROLLING]))
    kind = case["source"]
    if kind == "images":
        for name in FIRST:
            shutil.copytree(stock / name, folder / name)
        for number in range(20, 30):
            (folder / f"c/rgb_{3 * number}_cam1.png").write_bytes((stock / "c/rgb_0_cam1.png").read_bytes()[:200])
        return {name: name for name in FIRST}, lambda: shutil.rmtree(folder / "a")
    suffix = f".{kind}" if kind in ("ts", "wav") else ".mkv" if case["annotation"] == "embedded" else ".mp4"
    files = {name: (stock / f"{name}{suffix}").read_bytes() for name in FIRST}
    files["c"] = _damaged(files["c"], rng, suffix)
    if kind == "link":
        links = {name: server.serve(f"/{name}{suffix}", data) + "?token=SECRET" for name, data in files.items()}
        return links, lambda: server.replies.pop(f"/a{suffix}")
    paths = {}
    for name, data in files.items():
        if kind in ("zip", "tar"):
            file, paths[name] = f"{name}.{kind}", f"{name}.{kind}/{name}{suffix}"
            data = pack(rng.choice(["stored", "deflated"]) if kind == "zip" else kind, {name + suffix: data})
        else:
            file = paths[name] = name + suffix
        (folder / file).write_bytes(data)
    return paths, (folder / paths["a"].partition("/")[0]).unlink


def write_list(case, paths, folder):
    rows = [
        {
            "id": name,
            "video_path": path,
            "label": LABELS[name],
            "site": f"site {name}",
            "mos": 1 if name == "b" else 2.5,
        }
        | {"caption": ["the cat", "a hat"] if case["annotation"] == "captions" else "the cat"}
        | {"spans": SPANS, "act": ["sit", "run"], "fit": SCORES, "box": BOX, "at": 21, "words": "words", "chat": CHAT}
        for name, path in paths.items()
    ]
    (folder / "labels.txt").write_text("cat\ndog\neel\nsit\nrun\n")
    if case["lists"] == "several":
        for number, row in enumerate(rows):
            (folder / f"train-{number}.jsonl").write_text(json.dumps(row))
        return folder / "train-*.jsonl"
    (folder / "train.json").write_text(json.dumps(rows))
    return folder / "train.json"


def count_step(case):
    """A shot of just `min_seconds` must stay whole. It has 12 frames if it is copied, and else 5."""
    return 3 if case["frames"] == "copy" else 2


def settings_of(case, folder, models):
    """`models` gives the folder of a tiny model for a kind of feature."""
    settings = {"label_map": folder / "labels.txt", "num_shards": 2, "workers": 1, "max_failure_rate": 1}
    settings |= {"layout": case["layout"], "frame_format": case["frames"], "sample_rate": RATE, "download_retries": 0}
    settings |= {} if case["frames"] == "copy" else {"fps": 4, "short_side": "native"}
    settings |= {} if case["sound"] == "off" else {"decode_audio": True, "audio_format": case["sound"]}
    settings |= {"audio_format": "floats", "audio_channel": "stereo"} if case["sound"] == "stereo" else {}
    if case["shape"] in ("buckets", "area"):
        settings.pop("short_side", None)
    settings |= (
        {"frame_counts": f"{count_step(case)}n+3"} if case["shape"] == "counts" else _SHAPES.get(case["shape"], {})
    )
    settings |= {"image_rate": 10, "image_pattern": "rgb_*"} if case["source"] == "images" else {}
    settings |= _ANNOTATIONS.get(case["annotation"], {}) | _CUTTERS.get(case["cutter"], {})
    settings |= _RULES.get(case["rule"], {})
    settings = {"number_columns": "mos"} | settings if case["rule"] == "column" else settings
    feature, features = case["feature"], []
    if "transform" in feature:
        settings["frame_transform"] = "support.pair_functions:" + feature.replace("transform", "narrower")
    elif feature == "python":
        features.append("python:support.pair_functions:count")
    elif feature in ("text", "timed_text", "boxes"):
        entry = {"kind": "python", "name": f"own_{feature}", "function": f"support.pair_functions:{feature}"}
        features.append(entry | ({"needs": "frames"} if feature == "boxes" else {}))
    elif feature.endswith(("embedding", "match")):
        features.append({"kind": feature, "model": models(feature), "precision": case["precision"]})
    elif feature != "off":
        features.append(feature)
    if case["layout"] == "audioset" and feature != "audio_embedding":
        function = "support.pair_functions:by_second"
        features.append(
            {"kind": "python", "name": "vectors", "function": function, "needs": "sound", "runs_by": "second"}
        )
    if case["rule"] == "score":
        has_sound = case["sound"] != "off" or feature in ("log_mel", "audio_embedding")
        has_sound_alone = case["layout"] == "audioset" or (has_sound and case["frames"] == "none")
        settings["keep"] = f"{'silent < 2' if has_sound_alone else 'black < 0.5'} and start_us < 1500000"
    return settings | {"features": features}

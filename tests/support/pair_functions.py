"""The user's functions of the test of pairs. They import little, so that their processes start at once."""

import numpy as np


def count(item):
    return len(item.get("frames", ())) + len(item["id"]) / 100


def by_second(item):
    return np.full((len(item["audio"]) // 8000, 2), 0.5)


def narrower(frames):
    return frames[:, :, 1:-1]


def narrower_with_clip(frames, clip):
    assert len(clip["timestamps"]) == len(frames)
    return narrower(frames)


def text(item):
    return f"clip {item['id']}"


def timed_text(item):
    return {"start_us": [item["start_us"]], "end_us": [item["end_us"] + 10**6], "text": [text(item)]}


def boxes(item):
    return {"frame": [len(item["frames"]) - 1], "box": [[0.25, 0, 0.5, 1]]}

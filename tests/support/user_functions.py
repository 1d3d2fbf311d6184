"""Functions as users write them, for `frame_transform` and `python` features. Video n shows numbers from 100 n on."""

import pickle

import numpy as np

from support.videos import number_of

SIZE = 7


def remember(item, folder):
    (folder / f"{item['id']}.item").write_bytes(pickle.dumps(item))
    return 0


def echo(item):
    """Return whatever the caption spells."""
    return eval(item["caption"], {"np": np})


def numbers(item):
    return [number_of(frame) for frame in item["frames"]]


def first_number(item):
    return number_of(item["frames"][0])


def scribble(item):
    item["frames"][:] = 0
    item["audio"][:] = 0
    return 0


def caption_length(item):
    return len(item["caption"])


def misbehave(item):
    video = first_number(item) // 100
    if video == 0:
        raise KeyError("no face")
    return {1: [[np.nan, 0]], 2: np.zeros((2, 3))}.get(video, np.ones((video, 2)))


def crop_or_misbehave(frames):
    video = number_of(frames[0]) // 100
    if video == 0:
        raise KeyError("no face")
    return {1: None, 2: frames[1:], 3: frames / 255}.get(video, frames[:, 5:26, 8:41])


def last_second(item):
    return item["end_us"] / 1e6

"""The user's functions of the test of pairs. They import nothing, so that their processes start at once."""


def count(item):
    return len(item.get("frames", ())) + len(item["id"]) / 100


def by_second(item):
    return [[0.5, -0.5]] * (len(item["audio"]) // 8000)


def narrower(frames):
    return frames[:, :, 1:-1]


def narrower_with_clip(frames, clip):
    assert len(clip["timestamps"]) == len(frames)
    return narrower(frames)

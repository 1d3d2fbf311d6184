GAIN = 2


def upper(frames):
    return frames[:, :16]


def level(item):
    return GAIN * item["frames"].mean()

"""Chooses builds in which every two features meet. Add a new feature to CHOICES, and any pair it refuses to REFUSED."""

import random
from itertools import combinations

CHOICES = {
    "frames": ["jpeg", "png", "mp4", "copy", "none"],
    "sound": ["off", "floats", "flac", "none", "stereo"],
    "shape": ["off", "counts", "buckets", "area"],
    "layout": ["sequence", "packed", "audioset"],
    "feature": [
        *("off", "log_mel", "quality", "optical_flow", "python", "image_embedding", "audio_embedding"),
        *("caption_match", "transform", "transform_with_clip", "text", "timed_text", "boxes"),
    ],
    "annotation": [
        *("off", "captions", "conversations", "columns", "segments", "span_clips"),
        *("boxes", "key_time", "srt", "embedded"),
    ],
    "cutter": ["off", "segments", "overlapping", "shots"],
    "rule": ["off", "min_seconds", "score", "column", "duplicates"],
    "source": ["mp4", "ts", "zip", "tar", "link", "images", "wav"],
    "reading": ["whole", "outlined"],
    "precision": ["float32", "bfloat16"],
    "lists": ["one", "several"],
}
"""The first of each is the plain one."""

_NEED_FRAMES = {
    "frames": ["png", "mp4", "copy"],
    "layout": ["packed"],
    "feature": ["optical_flow", "image_embedding", "caption_match", "transform", "transform_with_clip", "boxes"],
    "annotation": ["boxes", "key_time"],
    "cutter": ["shots"],
    "shape": ["counts"],
}
REFUSED = {
    *((("frames", each), ("layout", "packed")) for each in ("png", "mp4", "copy", "none")),
    *((("frames", each), ("layout", "audioset")) for each in ("png", "mp4", "copy")),
    *((("sound", each), ("layout", "packed")) for each in ("flac", "none", "stereo")),
    *((("frames", "copy"), ("shape", each)) for each in ("buckets", "area")),
    (("sound", "flac"), ("layout", "audioset")),
    *((("frames", "copy"), ("feature", each)) for each in ("transform", "transform_with_clip")),
    *((("feature", "transform"), ("annotation", each)) for each in ("boxes", "key_time")),
}
"""The pairs of settings that a build refuses."""
UNFIT = {
    *(((kind, each), ("source", "wav")) for kind, choices in _NEED_FRAMES.items() for each in choices),
    *((("annotation", "embedded"), ("source", each)) for each in ("ts", "images", "wav")),
}
"""The pairs in which the source lacks what the other needs, so that every row fails before it is decoded."""

PLAIN = {kind: choices[0] for kind, choices in CHOICES.items()}


def pairs_of(case):
    return set(combinations(((kind, case[kind]) for kind in CHOICES), 2))


def builds(case):
    """Besides the pairs, a build must store something, and one of sound files must want their sound alone."""
    if pairs_of(case) & (REFUSED | UNFIT):
        return False
    if case["source"] == "wav":
        return case["sound"] != "off" and (case["frames"] == "none" or case["layout"] == "audioset") and stores(case)
    return stores(case)


def stores(case):
    has_feature = case["feature"] != "off" and "transform" not in case["feature"]
    has_media = case["frames"] != "none" or case["sound"] in ("floats", "flac", "stereo")
    return has_media or has_feature or case["layout"] == "audioset" or case["rule"] == "score"


def all_pairs():
    kinds = combinations(CHOICES, 2)
    return [((a, x), (b, y)) for a, b in kinds for x in CHOICES[a] for y in CHOICES[b]]


def covering_cases(seed=0):
    """Return few cases that build, and that hold between them every pair that can."""
    rng, cases = random.Random(seed), []
    left = set(all_pairs()) - REFUSED - UNFIT - {(("sound", "off"), ("source", "wav"))}
    while left:
        wanted = dict(min(left))
        tries = ({kind: rng.choice(choices) for kind, choices in CHOICES.items()} | wanted for _ in range(400))
        case = max(filter(builds, tries), key=lambda case: len(pairs_of(case) & left))
        left -= pairs_of(case)
        cases.append(case)
    return cases


def name_of(case):
    return "-".join(f"{kind}={choice}" for kind, choice in case.items() if choice != PLAIN[kind]) or "plain"

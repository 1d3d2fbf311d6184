import pickle
from functools import cache, partial

import numpy as np
import pytest

from clipshard import Dataset
from clipshard.errors import VideoError
from clipshard.features.choose import make_feature
from clipshard.settings.functions import user_function
from support import user_functions
from support.datasets import failures
from support.features import stored, view_of


def python(function, **options):
    return {"kind": "python", "function": function, "name": function.__name__, **options}


def test_functions_get_a_readers_item_and_one_that_misbehaves_fails_that_clip_alone(project):
    project.list(6)
    features = [
        python(user_functions.scribble, name="a"),
        python(user_functions.misbehave),
        {"kind": "python", "name": "remember", "function": partial(user_functions.remember, folder=project.folder)},
    ]
    built = project.build(features=features, decode_audio=True, max_failure_rate=1)
    assert built["failures"] == {"feature_failed": 3}
    details = {row["id"]: row["detail"] for row in failures(project.out)}
    assert "misbehave raised KeyError: 'no face'" in details["r0"]
    assert "NaN" in details["r1"]
    assert "[any, 3]" in details["r2"]
    dataset = Dataset(project.out, "train")
    shapes = {item["id"]: item["misbehave"].shape for item in dataset}
    assert shapes == {"r3": (3, 2), "r4": (4, 2), "r5": (5, 2)}

    # The first function has overwritten its own item, which the last must not notice.
    given = pickle.loads((project.folder / "r4.item").read_bytes())
    read = next(item for item in dataset if item["id"] == "r4")
    assert [given.pop(key) for key in ("video_path", "start_us", "end_us")] == ["videos/v4.mp4", 0, 2_000_000]
    assert set(given) == set(read) - {"a", "misbehave", "remember"}
    for key, value in given.items():
        np.testing.assert_array_equal(value, read[key], strict=True)


@cache
def echo():
    return user_function("support.user_functions:echo").pinned()


def echoed(expression, **options):
    feature = make_feature({"kind": "python", "function": echo(), **options})
    view = view_of(np.zeros((3, 4, 4, 3), np.uint8), caption=expression)
    return stored(feature, view)[0]


@pytest.mark.parametrize(
    ("expression", "options", "shape", "runs_by"),
    [
        ("True", {}, (), "clip"),
        ("np.zeros((0, 4))", {}, (None, 4), "clip"),
        ("np.ones((3, 2))", {"runs_by": "frame", "dtype": "uint8"}, (2,), "frame"),
        ("[1, 2, 3]", {"runs_by": "second"}, (), "time"),
    ],
)
def test_the_field_follows_from_the_result(expression, options, shape, runs_by):
    (field,) = echoed(expression, **options).fields
    assert (field.shape, field.runs_by) == (shape, runs_by)


@pytest.mark.parametrize(
    ("expression", "options", "complaint"),
    [
        ("None", {}, "returned None"),
        ("['0.5']", {}, r"returned \['0.5'\]"),
        ("'text'", {"runs_by": "frame"}, "must return a row for each frame"),
        ("{'start_us': [0], 'end_us': [1, 2], 'text': ['a']}", {}, "columns that differ in length"),
        ("{'start_us': [0.5], 'end_us': [1.5], 'text': ['a']}", {}, "start_us that are not whole numbers"),
        ("{'start_us': [4e6], 'end_us': [5e6], 'text': ['a']}", {}, "outside the clip.*from 0 to 3,000,000"),
        ("{'start_us': [0], 'end_us': [1], 'text': [7]}", {}, "text that are not text"),
        ("{'frame': [3], 'box': [[0, 0, 1, 1]]}", {}, "not among the clip's 3"),
        ("{'frame': [0], 'box': [[0, 0, 40, 30]]}", {}, "in fractions of the picture"),
        ("{'frame': [0], 'box': [0, 0, 1, 1]}", {}, r"box in the shape \[4\]"),
        ("{'frame': [0], 'box': [[0, 0, 1, 1]], 'score': [1]}", {}, "none but frame, time_us"),
        ("{'a': 1}", {}, "must return numbers, text, timed text or boxes"),
        ("1j", {}, "must return numbers"),
        ("[[1], [1, 2]]", {}, "raised ValueError"),
        ("__import__('sys').exit(3)", {}, "raised SystemExit"),
        ("[1, 2]", {"runs_by": "frame"}, "must return 3 rows"),
        ("7", {"runs_by": "second"}, "must return 3 rows"),
        ("float('inf')", {}, "infinite"),
        ("70000", {"dtype": "float16"}, "beyond float16"),
        ("[256]", {"dtype": "uint8"}, "can't be stored exactly as uint8"),
        ("[0.5]", {"dtype": "int32"}, "can't be stored exactly as int32"),
        ("[2**24 + 1]", {"dtype": "int64"}, "can't be stored exactly as int64"),
    ],
)
def test_a_result_that_cannot_be_stored_is_a_failure(expression, options, complaint):
    with pytest.raises(VideoError, match=complaint):
        echoed(expression, **options)

"""A function's fingerprint follows all of the user's code and values that it reaches, and nothing else."""

import functools
import importlib
import sys
import threading

import numpy as np
import pytest

from clipshard import UsageError
from clipshard.settings.functions import user_function

MINE = """
import dataclasses, enum, functools, logging, os, re, threading
import numpy as np
import helpers
from helpers import imported
from random import seed
from numpy.random import rand

CONSTANT, UNUSED = {constant}, {unused}
TABLE = {{"names": {{"cat", "dog", "eel", "fox"}}, "weights": np.full(3, {array})}}
LOCK, LOG, PATTERN = threading.Lock(), logging.getLogger("mine"), re.compile("a{{{pattern}}}")

def scaled(function):
    @functools.wraps(function)
    def inner(*arguments):
        return function(*arguments) * {decorator}
    return inner

@functools.cache
def cached():
    return {cached}

@np.vectorize
def vectorized(x):
    return {vectorized}

def adder(n):
    return lambda x: x + n

class Mode(enum.Enum):
    FAST = {member}

@dataclasses.dataclass
class Model:
    gain: int

    @property
    def bias(self):
        return {method}

    @scaled
    def apply(self):
        return self.gain

bound, wrapped = Model({bound}).apply, functools.update_wrapper(functools.partial(adder, {wrapped}), adder)
os.environ["MINE"] = "{variable}"
model, add, fixed = Model({state}), adder({closure}), functools.partial(max, {partial})

def unrelated():
    return {unrelated}

@scaled
def score(item, margin={default}):  # {comment}
    from late import LATE
    with LOCK:
        LOG.debug(os.environ.get("MINE"), bound(), wrapped(), seed(0), rand())
    inner = [helpers.attribute() + CONSTANT for _ in TABLE]
    return imported(), cached(), vectorized(1), add(1), fixed(1), model.bias, Mode.FAST, PATTERN, LATE, inner
"""
HELPERS = "def imported(): return {imported}\ndef attribute(): return DEEP\nDEEP = {attribute}\nSPARE = {spare}\n"
REACHED = [
    *("constant", "array", "pattern", "decorator", "cached", "vectorized", "member", "method", "state", "closure"),
    *("partial", "default", "imported", "attribute", "late", "bound", "wrapped", "variable"),
]
NOT_REACHED = ["unused", "unrelated", "comment", "spare"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    yield tmp_path
    for name in ("mine", "helpers", "late"):
        sys.modules.pop(name, None)


def write(folder, edited=()):
    values = {name: 22 if name in edited else 1 for name in (*REACHED, *NOT_REACHED)}
    for name, source in {"mine": MINE, "helpers": HELPERS, "late": "LATE = {late}\n"}.items():
        (folder / f"{name}.py").write_text(source.format(**values))


def fingerprint(function):
    return user_function(function).pinned().found.fingerprint


def test_each_edit_of_what_a_function_reaches_shows_and_no_other_does(folder):
    found = {}
    for edited in [(), *((name,) for name in REACHED), tuple(NOT_REACHED)]:
        write(folder, edited)
        found[edited] = fingerprint("mine:score")
    assert [edited for edited, each in found.items() if each == found[()]] == [(), tuple(NOT_REACHED)]


@pytest.mark.parametrize(
    "source",
    [
        "import cv2\nEVEN = cv2.createCLAHE(clipLimit={})\ndef score(item): return EVEN.apply(item)",
        "import cv2\nEVEN = cv2.createCLAHE()\nEVEN.setClipLimit({})\ndef score(item): return EVEN.apply(item)",
        "import cv2\nfrom helpers import LIMIT\nEVEN = cv2.createCLAHE(LIMIT)\ndef score(item): return EVEN",
        "import sys\ndef helper(): return {}\ndef score(item): return getattr(sys.modules[__name__], item)()",
    ],
)
def test_an_edit_shows_where_the_value_that_it_changes_is_hidden(folder, monkeypatch, source):
    found = []
    for limit in (2, 40):
        (folder / "helpers.py").write_text(f"LIMIT = {limit}")
        (folder / "mine.py").write_text(source.format(limit))
        found.append(fingerprint("mine:score"))
    monkeypatch.syspath_prepend(folder)
    assert found[0] != found[1] == fingerprint(importlib.import_module("mine").score)


def test_a_function_that_is_passed_runs_as_it_is_in_memory_and_one_that_is_named_as_it_is_on_disk(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    (folder / "helpers.py").write_text("GAIN = 1\n")
    (folder / "mine.py").write_text("import helpers\ndef score(item):\n    return helpers.GAIN\n")
    mine = importlib.import_module("mine")
    first = fingerprint(mine.score)
    assert fingerprint("mine:score") == first
    (folder / "helpers.py").write_text("GAIN = 22\n")
    assert fingerprint(mine.score) == first != fingerprint("mine:score")
    mine.helpers.GAIN = 3
    sent = user_function(mine.score).pinned()
    mine.helpers.GAIN = 4
    assert sent.load()(None) == 3


def test_a_module_that_is_edited_during_a_build_stops_it(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    write(folder)
    function = user_function("mine:score").pinned()
    write(folder, ["attribute"])
    with pytest.raises(UsageError, match="helpers, which mine:score needs, is not what it was"):
        function.load()


def test_a_models_weights_count_and_their_address_does_not():
    import torch

    def closure(weight):
        weights = torch.full((2,), weight, dtype=torch.bfloat16)
        return lambda item: weights.sum()

    from clipshard.settings.functions.fingerprint import fingerprint

    first, same, other = (fingerprint(each, __name__) for each in [closure(1), closure(1), closure(2)])
    assert first == same != other


def test_a_large_value_does_not_travel_in_the_graph():
    table = np.arange(10**6)
    function = user_function(lambda item: table[item]).pinned()
    assert (len(str(function.__reduce__())) < 1000, function.load()(7)) == (True, 7)


@pytest.mark.parametrize("ending", ["sys.exit()", "os._exit(0)", "os.abort()"])
def test_a_module_that_exits_while_it_is_imported_is_refused(folder, ending):
    (folder / "mine.py").write_text(f"import os, sys\ndef score(item): return 1\n{ending}\n")
    with pytest.raises(UsageError, match="exits or crashes while it is imported"):
        fingerprint("mine:score")


def test_a_function_that_cannot_travel_is_refused_with_the_cause():
    lock = threading.Lock()
    with pytest.raises(UsageError, match=r"can't be sent to the workers .*lock"):
        fingerprint(lambda item: lock.locked())


def passing_on(function):
    return functools.wraps(function)(lambda *arguments, **options: function(*arguments, **options))


def with_margin(function):
    return functools.wraps(function)(lambda frames: function(frames, 4))


class Cropper:
    @passing_on
    def crop(self, frames):
        return frames


@pytest.mark.parametrize(
    ("function", "takes_clip"),
    [
        (lambda frames, about: 0, True),
        (lambda frames, clip=None: 0, True),
        (lambda frames, margin=4: 0, False),
        (functools.partial(lambda frames, rows: 0, rows=8), False),
        (passing_on(with_margin(lambda frames, margin: 0)), False),
        (functools.partial(passing_on(lambda frames, clip, rows: 0), rows=8), True),
        (Cropper().crop, False),
    ],
)
def test_only_a_second_parameter_that_is_left_open_gets_the_clip(function, takes_clip):
    assert user_function(function).pinned().found.takes_clip == takes_clip

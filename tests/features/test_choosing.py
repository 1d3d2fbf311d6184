"""Features that can't work are refused before any decoding."""

import dataclasses
import re
from pathlib import Path

import pytest

from clipshard.errors import UsageError
from clipshard.features.choose import KINDS, make_feature
from clipshard.features.models import base
from clipshard.settings.config import resolve
from clipshard.steps.plan.recipe import Recipe

ECHO = {"kind": "python", "function": "support.user_functions:echo"}


def recipe(*features, **settings):
    return Recipe.of(resolve(None, {"features": list(features), **settings}))


@pytest.mark.parametrize(
    ("features", "complaint"),
    [
        (["logmel"], "Did you mean log_mel"),
        (["optical_flow:fast"], "takes nothing after a colon"),
        (["image_embedding"], "needs the option `model`"),
        (["image_embedding:"], "model of image_embedding must be some text"),
        (["python:no_colon"], "must be module:name"),
        (["python:no_such_module:f"], "can't be loaded .ModuleNotFoundError"),
        (["python:support.user_functions:SIZE"], "is not a function"),
        (["image_embedding:gs://bucket/model"], "neither a folder on this machine nor a name"),
        ([{"kind": "image_embedding", "model": "m", "device": "gpu"}], "must be cpu, cuda"),
        ([{"kind": "image_embedding", "model": "m", "_checkpoint": "x"}], "has no option '_checkpoint'"),
        ([{"kind": "log_mel", "styel": "ast"}], "Did you mean style"),
        ([{"kind": "log_mel", "dtype": "int8"}], "one of float32, float16"),
        ([{"kind": "log_mel", "name": "a/b"}], "name of log_mel must be"),
        ([{"kind": "log_mel", "key": ""}], "key of log_mel must be"),
        ([{"kind": "quality", "key": "scores"}], "gives several values"),
        ([ECHO | {"thread_safe": "perhaps"}], "true or false"),
        (["log_mel", "log_mel:ast"], "name 'log_mel' is taken"),
        ([ECHO | {"name": "frames"}], "name 'frames' is taken"),
        ([ECHO | {"name": "motion"}, "quality"], "name 'motion' is taken"),
        ([ECHO | {"name": "WAVEFORM"}], "key 'WAVEFORM/feature/floats' is taken"),
        ([ECHO | {"key": "image/encoded"}], "key 'image/encoded' is taken"),
        ([ECHO | {"key": "image/floats"}], "key 'image/timestamp' is taken"),
        ([ECHO | {"key": "log_mel/feature/rate"}, "log_mel"], "key 'log_mel/feature/rate' is taken"),
        (["optical_flow", {"kind": "optical_flow", "name": "other"}], "key 'FORWARD_FLOW/image/channels' is taken"),
    ],
)
def test_a_feature_that_cannot_work_is_refused(features, complaint):
    with pytest.raises(UsageError, match=complaint):
        recipe(*features)


def test_a_feature_may_not_hide_a_column():
    with pytest.raises(UsageError, match="name 'score' is taken"):
        recipe(ECHO | {"name": "score"}, number_columns="score")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(base, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"pip install '\.\[models\]'"):
        recipe("image_embedding:facebook/dinov2-small")


def test_a_refused_build_writes_nothing(project):
    with pytest.raises(UsageError):
        project.build(features="python:no_such_module:f")
    assert not project.out.exists()


def test_only_options_that_decide_the_values_are_in_the_fingerprint():
    def identity(**options):
        return recipe(ECHO | options).features[0].identity

    assert identity() == identity(thread_safe="true", dtype="float32") != identity(dtype="float16")


def test_a_path_may_name_a_model():
    (entry,) = resolve(None, {"features": [{"kind": "image_embedding", "model": Path("models/dino")}]}).features
    assert entry["model"] == "models/dino"


def test_the_manuals_table_follows_from_the_kinds():
    def row(name, kind):
        own = [field.name for field in dataclasses.fields(kind) if field.name not in ("name", "dtype", "key")]
        options = [option for option in own if not option.startswith("_")]
        feature = make_feature({"kind": name} | {key: "a:b" for key in ("model", "function") if key in options})
        reads = [medium for medium in ("frames", "sound") if getattr(feature, f"reads_{medium}")]
        return f"`{name}`", ", ".join(f"`{option}`" for option in options), ", ".join(reads)

    page = (Path(__file__).parents[2] / "docs/features.md").read_text()
    table = re.search(r"\| Kind \| Options \| Reads \| Gives \|\n.*\n((?:\|.*\n)+)", page)[1]
    listed = [tuple(cell.strip() for cell in line.split("|")[1:4]) for line in table.splitlines()]
    assert sorted(listed) == [row(name, kind) for name, kind in KINDS.items()]


def test_sound_that_is_not_stored_is_in_the_fingerprints_of_the_features_that_hear_it():
    one, other = (recipe("log_mel", "optical_flow", audio_channel=channel) for channel in (0, 1))
    assert one.media_fingerprint == other.media_fingerprint
    assert [a.identity == b.identity for a, b in zip(one.features, other.features, strict=True)] == [False, True]

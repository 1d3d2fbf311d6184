"""A new kind of feature or type of field that is written wrongly fails its clips, and publishes no damage."""

from dataclasses import dataclass

import pytest

from clipshard.dataset.split import Split
from clipshard.dataset.streaming import read_failures
from clipshard.features.base import Feature, Value
from clipshard.features.choose import KINDS
from clipshard.records.field_type import FieldType, TensorSpec
from clipshard.records.fields import field_types
from clipshard.records.protos import get_texts, texts


@dataclass(frozen=True, kw_only=True)
class Ragged(Feature):
    def compute(self, clip):
        return [Value([1.0] * (3 if clip.id == "r1" else 2))]


@dataclass(frozen=True, kw_only=True)
class Worded(Feature):
    def compute(self, clip):
        return [Value(["red"] if clip.id == "r1" else ["red", "ball"], type="two_words")]


class TwoWords(FieldType):
    def store(self, example, field, value, facts):
        example.context.feature.add(key=field.key, value=texts(value))

    def load(self, record, field, steps=None):
        return get_texts(record.context, field.key)

    def spec(self, field, shape):
        return TensorSpec("string", (2,))


@pytest.mark.parametrize(("kind", "words"), [(Ragged, "[3]"), (Worded, "as string [1], and should have string [2]")])
def test_a_value_that_is_not_as_declared_fails_its_clip(project, monkeypatch, kind, words):
    monkeypatch.setitem(KINDS, "new", kind)
    monkeypatch.setitem(field_types(), "two_words", TwoWords())
    assert project.build(features="new", max_failure_rate=1)["num_examples"] == 2
    (failure,) = read_failures(Split.open(project.out, "train"))
    assert (failure["id"], failure["reason"]) == ("r1", "feature_failed")
    assert words in failure["detail"]

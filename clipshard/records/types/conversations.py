"""A clip's conversations. The record has each as JSON, in the form that chat templates take."""

import json
from collections.abc import Sequence
from typing import Any

from clipshard.records.facts import ClipFacts
from clipshard.records.field_type import FieldType, TensorSpec, ValueSpec
from clipshard.records.fields import Field
from clipshard.records.protos import Parsed, get_texts, texts
from clipshard.records.views import ViewShape

MEMBERS = ("role", "content")


class Conversations(FieldType):
    """Its value is a list of lists of dicts. `spec` has it as columns, which is how TensorFlow gets it."""

    def store(self, example: Any, field: Field, value: list[list[dict[str, str]]], facts: ClipFacts) -> None:
        example.context.feature.add(key=field.key, value=texts(json.dumps(each, ensure_ascii=False) for each in value))

    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> list[list[dict[str, str]]]:
        return list(map(json.loads, get_texts(record.context, field.key)))

    def spec(self, field: Field, shape: ViewShape) -> ValueSpec:
        return dict.fromkeys(MEMBERS, TensorSpec("string", (None, None)))

    def lines(self, summary: Any) -> list[str]:
        numbered = enumerate(summary, 1)
        return [f"{number}. {each['role']}: {each['content']}" for number, said in numbered for each in said] or [
            "none"
        ]

    def filler(self, field: Field) -> Any:
        return [[dict.fromkeys(MEMBERS, "")]]

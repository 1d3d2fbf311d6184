"""One text for a clip: a context column of the manifest, or a feature's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from clipshard.records import keys
from clipshard.records.facts import ClipFacts
from clipshard.records.field_type import FieldType, TensorSpec, ValueSpec
from clipshard.records.fields import Field
from clipshard.records.protos import Parsed, get_texts, texts
from clipshard.records.views import ViewShape


class Text(FieldType):
    def recognises(self, value: Any) -> bool:
        return isinstance(value, str)

    def usual_key(self, name: str, runs_by: str) -> str:
        return f"{name}/{keys.TEXT_CONTENT}"

    def checked(self, field: Field, value: Any, facts: ClipFacts) -> str:
        if not isinstance(value, str):
            raise ValueError(f"is not text: {value!r:.60}")
        return value

    def declared(self, field: Field, value: str) -> Field:
        return replace(field, dtype="string", runs_by="clip", rate=None)

    def store(self, example: Any, field: Field, value: str, facts: ClipFacts) -> None:
        example.context.feature.add(key=field.key, value=texts([value]))

    def load(self, record: Parsed, field: Field, steps: Sequence[int] | None = None) -> str:
        if not (values := get_texts(record.context, field.key)):
            raise KeyError(field.key)
        return values[0]

    def spec(self, field: Field, shape: ViewShape) -> ValueSpec:
        return TensorSpec("string")

    def form(self, field: Field) -> str:
        return "string"

"""Declares the options of a kind of feature. Their parsers work as those of settings do."""

import dataclasses
import re
from typing import Any, TypeVar

from clipshard.settings.field import Parser, Spec, text

T = TypeVar("T")


def option(parse: Parser[T], default: Any = dataclasses.MISSING, *, decides_values: bool = True) -> T:
    """Declare a field of a Feature. A plain field is an option that takes text."""
    metadata = {"parse": parse, "decides_values": decides_values}
    return dataclasses.field(default=default, metadata=metadata)  # type: ignore[no-any-return]


def options_of(kind: type) -> dict[str, Spec]:
    fields = [field for field in dataclasses.fields(kind) if not field.name.startswith("_")]
    return {field.name: Spec(field.name, field.default, **{"parse": text, **field.metadata}) for field in fields}


def matching(pattern: str, expected: str) -> Parser[str]:
    def parse(value: Any) -> str:
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise ValueError(expected)
        return value

    return parse

"""Declares a setting once. Its flag, YAML key, check, help text and table row follow from that.

A parser takes a flag's text, a YAML value or a Python argument, and returns the checked value. It
raises ValueError with what it expected, as in "a whole number from 1 to 100". It accepts its own results.
"""

import dataclasses
import os
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeVar, cast

from clipshard.errors import UsageError

T = TypeVar("T")
Parser = Callable[[Any], T]


@dataclass(frozen=True)
class Spec:
    """All that is known of one setting, or of one option of a feature."""

    name: str
    default: Any
    parse: Parser[Any]
    help: str = ""
    decides_values: bool = True
    """Otherwise a feature's option is no part of its fingerprint, so changing it computes nothing again."""

    @property
    def is_switch(self) -> bool:
        return self.parse is switch


def setting(default: object, parse: Parser[T], help: str = "") -> T:
    """Declare a field of a settings dataclass."""
    return dataclasses.field(default=cast(T, default), metadata={"parse": parse, "help": help})


def specs(group: type) -> dict[str, Spec]:
    """Return the settings that the dataclass `group` declares."""
    return {
        field.name: Spec(field.name, field.default, field.metadata["parse"], field.metadata["help"])
        for field in dataclasses.fields(group)
        if field.metadata
    }


def switch(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in {"true", "yes", "on", "1", "false", "no", "off", "0"}:
        raise ValueError("true or false")
    return word in {"true", "yes", "on", "1"}


def text(value: Any) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError("some text")
    return value


def path(value: Any) -> str:
    return os.path.expanduser(text(value))


def whole(least: int, most: int | None = None) -> Parser[int]:
    """Return a parser of whole numbers in a range."""
    expected = "a whole number " + (f"of {least} or more" if most is None else f"from {least} to {most}")

    def parse(value: Any) -> int:
        try:
            number = int(str(value))
        except ValueError:
            raise ValueError(expected) from None
        if number < least or (most is not None and number > most):
            raise ValueError(expected)
        return number

    return parse


def exact(expected: str, allowed: Callable[[Fraction], bool]) -> Parser[Fraction]:
    """Return a parser of exact numbers, such as `0.1` or `30000/1001`."""

    def parse(value: Any) -> Fraction:
        try:
            if "/" not in str(value):
                # Fraction would work out all the digits of 1e999999999.
                size = abs(float(str(value)))
                if size == 0:
                    value = 0
                elif not 1e-12 < size < 1e12:
                    raise ValueError
            number = Fraction(str(value))
        except (ValueError, ZeroDivisionError):
            raise ValueError(expected) from None
        if not allowed(number):
            raise ValueError(expected)
        return number

    return parse


seconds = exact("a number of seconds, 0.001 or more", lambda number: number >= Fraction(1, 1000))
frame_rate = exact("a rate above 0, up to 1000", lambda rate: 0 < rate <= 1000)


def choice(*words: str) -> Parser[str]:
    """Return a parser of one of `words`."""

    def parse(value: Any) -> str:
        word = str(value).strip().lower()
        if value is None or word not in words:
            raise ValueError(f"one of {', '.join(words)}")
        return word

    return parse


def word_or(word: str, inner: Parser[T]) -> Parser[T | str]:
    """Return a parser that takes `word` besides what `inner` takes."""

    def parse(value: Any) -> T | str:
        try:
            return word if str(value).strip().lower() == word else inner(value)
        except ValueError as error:
            raise ValueError(f"{error}, or {word}") from None

    return parse


def optional(inner: Parser[T]) -> Parser[T | None]:
    """Return a parser for which None or empty text unsets the setting."""
    return lambda value: None if value is None or value == "" else inner(value)


def checked(name: str, value: object, parse: Parser[T]) -> T:
    try:
        return parse(value)
    except ValueError as error:
        raise UsageError(f"{name} must be {error}, not {value!r}.") from None

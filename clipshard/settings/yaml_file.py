"""Reads a config file."""

import re
from collections.abc import Iterator
from typing import Any

import yaml
from yaml.constructor import ConstructorError

from clipshard.errors import UsageError
from clipshard.storage.encoding import decode_text

_DEEPEST = 4
_NULL = "tag:yaml.org,2002:null"
_SPACING = re.compile(r"(?m)^[ \xa0]*(?:-[ \xa0]+|[\w-]+[ \xa0]*:[ \xa0]*)?|(?<![ \xa0])[ \xa0]+(?=#|$)")


class _TextLoader(yaml.BaseLoader):
    """Keeps values as text, where YAML's own typing would read `split: 010` as 8 and `split: no` as False."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:
                raise ConstructorError(None, None, f"{key.value} is given twice", key.start_mark)
            if isinstance(value, yaml.ScalarNode) and value.style in ("|", ">") and not value.value:
                raise ConstructorError(None, None, f"{value.style} needs to be in quotes", value.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_TextLoader.add_implicit_resolver(_NULL, re.compile(r"(~|null|Null|NULL|)$"), [*"~nN", ""])
_TextLoader.add_constructor(_NULL, lambda loader, node: None)


def parse_config(data: bytes, name: str) -> dict[str, Any]:
    """Return the file's keys and values. Values stay text: each setting's own parser reads them."""
    try:
        decoded = decode_text(data)
        # Text pasted from a web page has no-break spaces where YAML needs plain ones.
        text = _SPACING.sub(lambda match: match[0].replace("\xa0", " "), decoded.text)
        content = yaml.load(text, _TextLoader)
        words = list(_scalars(content, _DEEPEST))
    except UnicodeError as error:
        raise UsageError(f"{name} can't be read as text: {error}. Save it as UTF-8.") from None
    except yaml.YAMLError as error:
        raise _invalid(error, text, name) from None
    except RecursionError:
        raise UsageError(f"{name}: no setting is nested this deep.") from None
    # A guessed encoding does no harm in a comment, but could change a path or a column's name.
    if decoded.guess and (word := next((word for word in words if not word.isascii()), None)):
        line = text.count("\n", 0, max(text.rfind(word), 0)) + 1
        raise UsageError(f"{name}, line {line}: this is not UTF-8. Save it as UTF-8.")
    if not isinstance(content, dict | None):
        raise UsageError(f"{name} must hold `setting: value` lines.")
    return content or {}


def _scalars(value: Any, depth: int) -> Iterator[str]:
    """Yield all text in a value. The limit on depth also stops aliases that multiply each other."""
    if not depth:
        raise RecursionError
    if isinstance(value, str):
        yield value
    elif value:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item, depth - 1)


def _invalid(error: yaml.YAMLError, text: str, name: str) -> UsageError:
    """PyYAML's own message quotes the line, which may hold a key to a bucket."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return UsageError(f"{name} is not valid YAML: {str(error).splitlines()[0]}.")
    mark = error.problem_mark
    if error.context_mark is not None and "scanning" in (error.context or ""):
        mark = error.context_mark
    line = (text.splitlines()[mark.line :] or [""])[0]
    advice = "Write `setting: value` lines."
    if "\t" in line:
        advice = "Use spaces, not tabs."
    elif re.match(r"\s*[\w-]+:\s+([{\[,*&%@`|>]|.*: )", line):
        advice = "Put the value in single quotes."
    return UsageError(f"{name}, line {mark.line + 1}: this is not valid YAML ({error.problem}). {advice}")

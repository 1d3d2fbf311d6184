"""Reads a row's conversations, as LLaVA's lists and LLaMA-Factory's have them."""

from collections.abc import Callable, Sequence
from typing import Any

from clipshard.links.conceal import conceal_in_prose
from clipshard.manifest.json_values import unambiguous
from clipshard.manifest.nested import literal, parsed_list
from clipshard.manifest.paths import quoted
from clipshard.manifest.table import ListCell, RowProblem, single
from clipshard.records.rows import Conversation

_ROLES = {"system": "system", "user": "user", "human": "user", "assistant": "assistant", "gpt": "assistant"}
_FORMS = (("role", "content"), ("from", "value"))
_VIDEO_MARK = "<video>"

Warn = Callable[[str], None]


def conversations_in(cell: str, name: str, system: str, warn: Warn) -> tuple[Conversation, ...]:
    """A cell has one conversation, or a list of them. `system` is the row's prompt for those that have none."""
    if not isinstance(parsed_list(cell, name), ListCell):
        raise RowProblem(f"{name} {quoted(cell)} is not a list of messages, each with a role and a content.")
    listed = literal(cell)  # A cell's own items have lost the spaces and line breaks at their ends.
    if listed and all(isinstance(each, list | tuple) for each in listed):
        found = [_conversation(each, f"{name}, conversation {at}", warn) for at, each in enumerate(listed, 1)]
    else:
        found = [_conversation(listed, name, warn)]
    prompt = (("system", conceal_in_prose(system)),) if single(system, "system") else ()
    return tuple(each if each[0][0] == "system" else prompt + each for each in found)


def _conversation(listed: Sequence[Any], where: str, warn: Warn) -> Conversation:
    messages = []
    for number, each in enumerate(listed, 1):
        try:
            messages.append(message := _message(each, warn))
            if message[0] == "system" and number > 1:
                raise RowProblem("only the first message can have the role system.")
        except RowProblem as problem:
            raise RowProblem(f"{where}, message {number}: {problem}") from None
    if all(role == "system" for role, _ in messages):
        raise RowProblem(f"{where} has no message of the user or the assistant.")
    return tuple(messages)


def _message(listed: Any, warn: Warn) -> tuple[str, str]:
    given = unambiguous(listed) if isinstance(listed, dict) else {}
    members = {key: value for key, value in given.items() if value is not None}  # Parquet gives each those of all.
    if len(forms := [form for form in _FORMS if not members.keys().isdisjoint(form)]) != 1:
        raise RowProblem('it must be an object with "role" and "content", or else with "from" and "value".')
    if lacking := [key for key in forms[0] if key not in members]:
        raise RowProblem(f'it has no "{lacking[0]}".')
    role, content = (members.pop(key) for key in forms[0])
    if (known := _ROLES.get(str(role).strip().lower())) is None:
        raise RowProblem(f"the role {quoted(str(role))} is none of {', '.join(_ROLES)}.")
    parts = list(map(_text, content if isinstance(content, list) else [content]))
    if parts.count(_VIDEO_MARK) > 1:
        raise RowProblem("its content has several videos, and a row has one.")
    for key in members:
        warn(f"a message has {quoted(str(key))}, which is not stored. Only its role and its content are.")
    return known, conceal_in_prose("".join(parts))


def _text(part: Any) -> str:
    """Content is a text, or parts as transformers and OpenAI write them."""
    kind = part.get("type") if isinstance(part, dict) else None
    if kind in ("video", "video_url"):
        if timed := [key for key in ("video_start", "video_end") if part.get(key) is not None]:
            raise RowProblem(f"its video has a {timed[0]}. Give the row's times in the columns start and end.")
        return _VIDEO_MARK
    text = part.get("text") if kind == "text" else part
    if not isinstance(text, str | int | float) or isinstance(text, bool):
        raise RowProblem("its content is neither text nor a list of parts of the types text and video.")
    return str(text)

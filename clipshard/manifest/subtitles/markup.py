"""Takes the styling out of a cue's text. Each function returns the runs of plain text that lie between it."""

import html
import re
from collections.abc import Iterator

_TAG = re.compile(
    r"""<(?:
        \d++:[\d:.]++
        | (?P<slash>/\ ?)?(?:
            (?:v|lang)(?:[.\s][^<>]*+)?
            | (?P<name>[a-z][a-z\d-]*+)(?:\.[^\s<>]*+)?(?:\s++[\w-]++\s*+=[^<>]*+)?\s*+/?
        )
    )>""",
    re.VERBOSE | re.IGNORECASE,
)
"""A time, a voice, a language or an element. In `a < b`, `<3` and `x<y and y>z` there is none."""
_STYLING = {"b", "i", "u", "s", "c", "font", "span", "em", "strong", "p", "br", "ruby", "rt", "rp"}
_READINGS = {"rt", "rp"}
"""Ruby text says how to pronounce the word beside it."""

_ASS_BLOCK = re.compile(r"((?<!\\)\{[^{}]*+\})")
_BORROWED_BLOCK = re.compile(r"(\{(?:\\[a-z\d]|[cfhopsyCFHOPSY]:\S)[^{}]*+\})")
"""What SubRip and WebVTT files keep of ASS and MicroDVD. Other braces are the speaker's."""
_DRAWING = re.compile(r"\\p\s*(\d)")
_ASS_ESCAPES = {r"\N": "\n", r"\n": " ", r"\h": " ", r"\{": "{", r"\}": "}"}
_ASS_ESCAPE = re.compile(r"\\[Nnh{}]")
_BORROWED_ESCAPE = re.compile(r"(?<!\b[A-Z]:)\\N|(?<=\\h)\\h|\\h(?![a-z])|\\\{(?:\{\})?|\\\}")


def ass_runs(text: str) -> tuple[str, ...]:
    # FFmpeg puts a word joiner after a backslash, to keep it from starting a command.
    return tuple(_unescaped(run, _ASS_ESCAPE).replace("\\\u2060", "\\") for run in _outside(_ASS_BLOCK, text))


def subrip_runs(text: str) -> tuple[str, ...]:
    for style in "biu":
        if f"{{/{style}}}" in text:
            text = text.replace(f"{{{style}}}", f"<{style}>").replace(f"{{/{style}}}", f"</{style}>")
    text = "".join(_outside(_BORROWED_BLOCK, text))
    # Where there are other backslashes, as in a path or a formula, these are no commands either.
    if "\\" not in (unescaped := _unescaped(text, _BORROWED_ESCAPE)):
        text = unescaped
    return tuple(_dereferenced(run, r"&#?\w{1,32};") for run in _between_tags(text, all_are_styling=False))


def webvtt_runs(text: str) -> tuple[str, ...]:
    runs = _between_tags("".join(_outside(_BORROWED_BLOCK, text)), all_are_styling=True)
    return tuple(_dereferenced(run, r"&#?\w{1,32};?") for run in runs)


def _outside(blocks: re.Pattern[str], text: str) -> Iterator[str]:
    """Yield what lies between blocks of commands, bar the points of drawings."""
    is_drawing = False
    for place, piece in enumerate(blocks.split(text)):
        if place % 2 == 0 and not is_drawing:
            yield piece
        elif place % 2 and (scales := _DRAWING.findall(piece)):
            is_drawing = scales[-1] != "0"


def _between_tags(text: str, all_are_styling: bool) -> Iterator[str]:
    """SubRip has no escape for `<`, so there a word such as `<laughs>` is text unless it is closed."""
    tags = [(tag, (tag["name"] or "").lower()) for tag in _TAG.finditer(text)]
    closed = {name for tag, name in tags if tag["slash"]}
    start, is_reading = 0, False
    for tag, name in tags:
        if all_are_styling or not name or name in _STYLING or name in closed:
            if not is_reading:
                yield text[start : tag.start()] + "\n" * (name == "br")
            start = tag.end()
            if name in _READINGS or name == "ruby":
                is_reading = name in _READINGS and not tag["slash"]
    if not is_reading:
        yield text[start:]


def _unescaped(text: str, escapes: re.Pattern[str]) -> str:
    return escapes.sub(lambda escape: _ASS_ESCAPES[escape[0][:2]], text)


def _dereferenced(text: str, reference: str) -> str:
    return re.sub(reference, lambda found: html.unescape(found[0]), text) if "&" in text else text

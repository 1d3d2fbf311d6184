"""Takes the secrets out of the links inside any text, and leaves the words around them alone."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from clipshard.links.address import redact

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]{1,15}://"
_LINK_FORM = (
    # A password may hold anything up to its `@`, and a file's name may hold spaces before its query.
    rf"{_SCHEME}(?:[^\s\"/:@]{{1,200}}:(?!\d+\b)[^\n\"/@]{{0,200}}@)?"
    rf"(?:(?!{_SCHEME})[^\s\"<>?#])*+"
    r"(?:(?: [^\s\"<>?:]{1,200}){1,8}ENDING(?=\?[\w.%-]{1,200}=))?"
    r"(?:[?#][^\s\"<>]*)?"
)
_LINK = re.compile(_LINK_FORM.replace("ENDING", ""))
_LINK_IN_PROSE = re.compile(_LINK_FORM.replace("ENDING", r"\.\w{2,4}"))
_WORD = re.compile(r"[^\s\"<>]+")
_AFTER_HOST = re.compile(r"\w\.[A-Za-z]{2,24}(?::\d{1,5})?\\?/")
_AFTER_SLOT = re.compile(r"\w\??\}")
_QUERY = re.compile(r"[?&](?=[\w.%-]{1,200}=)|\?(?!\})")
_PUNCTUATION = ".,;:!?)]'*`\u2019\u201d\u2026"
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u2e80-\uffef]")
"""Thai, Chinese and Japanese go on after a link without a space."""
_STAND_IN = "https://host/"


def conceal(text: str) -> str:
    """Return `text` with each link as `redact` gives it.

    That includes links with no scheme, such as `example.com/a?token=1`, and templates, such as `{url}?token=1`.
    """
    if "://" in text:
        text = _LINK.sub(_concealed_link, text)
    return _WORD.sub(_concealed_word, text) if "=" in text or "}" in text else text


def conceal_in_prose(text: str) -> str:
    """Like `conceal`, for text that models learn from. Braces there are formulas or code, and no template."""
    if "://" in text:
        text = _LINK_IN_PROSE.sub(_concealed_link, text)
    return _WORD.sub(partial(_concealed_word, has_templates=False), text) if "=" in text else text


def conceal_all(value: Any) -> Any:
    """Return a text, or lists and dicts of any depth, with every text concealed."""
    if isinstance(value, Mapping):
        return {conceal_all(key): conceal_all(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(conceal_all, value))
    return conceal(value) if isinstance(value, str) else value


def conceal_address(address: str) -> str:
    """Return a whole address without its secrets. Only a login is secret in the name of a file or an object."""
    scheme, _, rest = address.partition("://")
    if scheme.lower() in ("gs", "s3", "file") and "@" not in rest.partition("/")[0]:
        return address
    return redact(address.replace("?}", "\0}")).replace("\0}", "?}")  # That marks an optional slot of a template.


def _concealed_link(match: re.Match[str]) -> str:
    link, after = _without_prose(match[0])
    return conceal_address(link) + after


def _concealed_word(match: re.Match[str], has_templates: bool = True) -> str:
    word, after = _without_prose(match[0])
    slot, host = _AFTER_SLOT.search(word) if has_templates else None, _AFTER_HOST.search(word)
    if slot and "://" not in word[: slot.start()]:
        start = slot.end()
    elif host and "://" not in word and re.search(r"\?[\w.%-]{1,200}=", word[host.end() :]):
        start = host.end()
    else:
        return match[0]
    head, rest = word[:start], word[start:]
    if rest.startswith("://"):
        return head + conceal_address(f"https{rest}").removeprefix("https") + after
    if not _QUERY.search(rest) and (name := re.search("#[^=]*$", rest)):  # A template may name local files.
        rest, after = rest[: name.start()], name[0] + after
    return head + conceal_address(_STAND_IN + _QUERY.sub("?", rest, count=1)).removeprefix(_STAND_IN) + after


def _without_prose(word: str) -> tuple[str, str]:
    """Split a link from the end of a sentence that touches it."""
    script = _UNSPACED_SCRIPT.search(word, word.rfind("=") + 1) if "=" in word else None
    link = word[: script.start() if script else None].rstrip(_PUNCTUATION)
    return link, word[len(link) :]

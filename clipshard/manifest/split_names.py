"""Knows the words by which lists and folders name their splits."""

import re
from typing import Literal

Kind = Literal["train", "validation", "test", "other"]

_WORDS: dict[Kind, str] = {
    "train": r"(pre|sub)?train(ing|val)?",
    "validation": r"(mini)?val|valid(ate|ation)?|dev(el|elopment)?",
    "test": r"(mini)?test(ing|dev|[ab])?|eval(uate|uation)?|holdout|heldout",
    "other": r"unlabell?ed",
}
_FILLER = r"sets?|splits?|lists?|data|samples?|videos?|clips?|audios?|sounds?"


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _kind_of_word(word: str) -> Kind | None:
    return next((kind for kind, words in _WORDS.items() if re.fullmatch(f"({words})({_FILLER})?", word)), None)


def kind_of(name: str) -> Kind | None:
    """Return the kind of split that any word of a name stands for, as in `balanced_train` or `Val_1`."""
    return next(filter(None, map(_kind_of_word, _words(name))), None)


def kind_of_folder(name: str) -> Kind | None:
    """Like `kind_of`, for the last word that says something: `k400_val` and `test_videos`, but not `train_horn`."""
    words = [word for word in _words(name) if not is_filler(word)]
    return _kind_of_word(words[-1]) if words else None


def is_filler(name: str) -> bool:
    """Tell whether a name, such as `videos`, says nothing of which videos it holds."""
    return bool(re.fullmatch(_FILLER, name, re.IGNORECASE))

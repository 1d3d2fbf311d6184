"""The dataset card, which tells people what an export holds, and Hugging Face which files are which split.

Without one that goes by words in their names, and takes `trainlist01` and `testlist01` for one split. Each export
leaves its entry beside its receipts, and the card lists the entries of all exports in the folder.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from clipshard import storage
from clipshard.export.contents import contents_of
from clipshard.export.destination import HIDDEN
from clipshard.export.job import Export

README = "README.md"
_STANDALONE = ".huggingface.yaml"
"""Hugging Face reads this too, and it overrules the README."""
_ENTRY = "card.yaml"
_MARK = "# clipshard export keeps this file up to date until it is edited. "
_TEXT = "These clips were exported by clipshard."
_LOADING = " Load them with `datasets.load_dataset` and the path of this folder."


def write_card(exports: Sequence[Export]) -> list[str]:
    """Add exports to their folder's card. Return the splits that a card of the user's own leaves out.

    A README that is not ours stays as it is. If it has no `configs`, they go into a file beside it.
    """
    folder = exports[0].destination.folder
    written = {export.destination.name: _written_entry(export) for export in exports}
    entries = [entry for _, entry in sorted((dict(_other_entries(folder)) | written).items())]
    own = {name: entry for name, entry in written.items() if entry["path"]}
    configs = _configs([entry for entry in entries if entry["path"]])
    header = yaml.safe_dump({"configs": configs}, sort_keys=False) if configs else ""
    about = "\n".join([_TEXT + _LOADING * bool(configs) + "\n", *(entry.get("contents", "") for entry in entries)])
    readme, standalone = (storage.join(folder, name) for name in (README, _STANDALONE))
    theirs = {path: text for path in (readme, standalone) if (text := _read(path)) is not None and not _is_ours(text)}
    if standalone not in theirs and storage.exists(standalone):
        storage.delete(standalone)
    if readme not in theirs:
        storage.write(readme, _signed(f"---\n{header}{_MARK}\n---\n\n{about}"))
    if cards := [text for text in theirs.values() if re.search(r"(?m)^configs:", text)]:
        return [entry["split"] for entry in own.values() if entry["split"] not in cards[-1]]
    if readme in theirs and standalone in theirs:
        return [entry["split"] for entry in own.values()]
    if readme in theirs and configs:
        storage.write(standalone, _signed(f"{header}{_MARK}\n"))
    return []


def _written_entry(export: Export) -> dict[str, Any]:
    entry = {
        "split": export.target.split,
        "path": export.target.data_files,
        "kind": [type(export.target).__name__.lower(), *export.target.endings],
        "fingerprint": export.destination.fingerprint,
        "file": next(iter(export.target.names(())), ""),
        "contents": contents_of(export),
    }
    storage.write(storage.join(export.destination.receipts, _ENTRY), yaml.safe_dump(entry).encode())
    return entry


def _other_entries(folder: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the entries of the earlier exports whose files are still there."""
    for name in storage.names(storage.join(folder, HIDDEN)):
        if name.endswith("/") and (text := _read(storage.join(folder, HIDDEN, name[:-1], _ENTRY))):
            entry = yaml.safe_load(text)
            if storage.exists(storage.join(folder, entry["file"])):
                yield name[:-1], entry


def _configs(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Only splits with the same kinds of file load together. The largest such group is the default.

    Hugging Face picks one loader for a whole card, by the default's files, so groups that need another are left out.
    """
    groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for entry in entries:
        groups.setdefault(tuple(entry["kind"]), []).append(entry)
    configs: list[dict[str, Any]] = []
    largest_first = sorted(groups.values(), key=len, reverse=True)
    for group in (each for each in largest_first if _ending(each[0]) == _ending(largest_first[0][0])):
        names = _split_names([entry["split"] for entry in group])
        configs.append(
            {
                "config_name": f"like_{names[0]}" if configs else "default",
                # Hugging Face's cache goes by the card alone, so this must change whenever the files do.
                "description": f"Export {_checksum(''.join(entry['fingerprint'] for entry in group))}",
                "data_files": [{"split": name, "path": each["path"]} for name, each in zip(names, group, strict=True)],
            }
        )
    return configs


def _ending(entry: dict[str, Any]) -> str:
    return str(entry["path"][-1]).rpartition(".")[2]


def _split_names(splits: list[str]) -> list[str]:
    """Hugging Face allows only letters, digits and `_`, and has a meaning of its own for `all`."""
    names: list[str] = []
    for split in splits:
        name = re.sub(r"\W", "_", split)
        while name.lower() == "all" or name in names or (name != split and name in splits):
            name += "_"
        names.append(name)
    return names


def _read(path: str) -> str | None:
    return None if (data := storage.read_if_there(path)) is None else data.decode(errors="replace")


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _signed(text: str) -> bytes:
    return text.replace(_MARK, _MARK + _checksum(text)).encode()


def _is_ours(text: str) -> bool:
    return _MARK in text and _signed(re.sub(rf"(?<={re.escape(_MARK)})\w*", "", text)) == text.encode()

"""Pins a model's name or folder to exact files, so that every worker, and every later build, knows what it ran."""

import hashlib
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import xxhash

_HUB_NAME = re.compile(r"(?P<name>\w[\w.-]*(/\w[\w.-]*)?)(@(?P<revision>\S+))?")
_MODEL_SUFFIXES = {".safetensors", ".bin", ".json", ".model", ".txt"}


@dataclass(frozen=True)
class Checkpoint:
    location: str
    """A name on the Hugging Face Hub, or an absolute path."""
    revision: str
    """The commit, or a hash of the folder's files."""
    is_folder: bool

    @classmethod
    def find(cls, model: str) -> "Checkpoint":
        """Take a folder, or `NAME` or `NAME@REVISION` on the Hub."""
        if os.path.isdir(folder := os.path.abspath(os.path.expanduser(model))):
            return cls(folder, _folder_hash(folder), is_folder=True)
        if not (named := _HUB_NAME.fullmatch(model)):
            raise FileNotFoundError("it is neither a folder on this machine nor a name on the Hugging Face Hub")
        from huggingface_hub import hf_hub_download

        # The cache keeps a file in a folder that is named for its commit. Without a network, it gives the last one.
        config = hf_hub_download(named["name"], "config.json", revision=named["revision"])
        return cls(named["name"], Path(config).parent.name, is_folder=False)

    def check(self) -> None:
        """Make sure that this machine's folder holds what the launcher's did."""
        if self.is_folder and _folder_hash(self.location) != self.revision:
            raise ValueError("the folder does not hold the files that it did when the build was launched")

    def load(self, loader: Any, **arguments: Any) -> Any:
        """Call `from_pretrained` of one of transformers' classes. Code that comes with a model is never run."""
        revision = None if self.is_folder else self.revision
        return loader.from_pretrained(self.location, revision=revision, trust_remote_code=False, **arguments)


def _folder_hash(folder: str) -> str:
    if not os.path.isfile(os.path.join(folder, "config.json")):
        raise FileNotFoundError(f"there is no config.json in {folder}")
    files = sorted(path for path in Path(folder).iterdir() if path.suffix in _MODEL_SUFFIXES and path.is_file())
    listed = [(path.name, _file_hash(path, path.stat().st_size, path.stat().st_ctime_ns)) for path in files]
    return xxhash.xxh3_128_hexdigest(ascii(listed).encode())


@cache
def _file_hash(path: Path, size: int, changed_ns: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()

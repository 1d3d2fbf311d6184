"""The manifest that a DataFrame is saved as. Its links have their secrets, so it must not outlast its job."""

import posixpath
import re
import uuid

from clipshard import storage
from clipshard.storage.own_folders import WORK

_NAME = "train.parquet"


def new_path(output: str) -> str:
    """Return a place in the output folder, where workers can read it."""
    return storage.join(output, WORK, f".frame-{uuid.uuid4().hex}", _NAME)


def delete_if_saved_frame(manifest: str, output: str) -> None:
    """Remove a manifest that lies where `new_path` puts them, and leave any other alone."""
    work, folder = storage.join(output, WORK), storage.parent(manifest)
    if storage.parent(folder) == work and re.fullmatch(r"\.frame-[0-9a-f]{32}", posixpath.basename(folder)):
        storage.delete_tree(folder)
        storage.delete_if_empty(work)

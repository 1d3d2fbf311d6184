"""The earlier versions of a split that are kept: each is a description, whose files are published or lie beside it."""

import re
from contextlib import suppress

from clipshard import storage
from clipshard.dataset.description import Description, File, NotADescription, parse_description
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import DatasetError
from clipshard.storage.threads import parallel_map


def kept_numbers(paths: SplitPaths) -> list[int]:
    """Return the numbers of the kept versions, the oldest first."""
    return sorted(
        int(found[1]) for name in storage.names(paths.versions) if (found := re.fullmatch(r"(\d+)\.json", name))
    )


def kept_version(paths: SplitPaths, number: int) -> Description | None:
    data = storage.read_if_there(path := paths.kept_description(number))
    return None if data is None else parse_description(data, path)


def kept_versions(paths: SplitPaths) -> list[Description]:
    """Return those whose descriptions can be read, the oldest first."""
    found = []
    for number in kept_numbers(paths):
        with suppress(NotADescription):
            found.append(kept_version(paths, number))
    return list(filter(None, found))


def not_kept(paths: SplitPaths, number: int) -> DatasetError:
    numbers = kept_numbers(paths)
    there = f"It keeps {', '.join(map(str, numbers))}." if numbers else "It keeps no earlier version."
    return DatasetError(f"The split {paths.split!r} in {paths.output} has no version {number}. {there}")


def own_files(paths: SplitPaths, kept: Description, published: Description) -> dict[str, File]:
    """Return, by where they lie, the files of a kept version that it does not share with the published one."""
    shared = {(each.name, each.checksum) for each in published.files}
    return {
        paths.kept(each.name, each.checksum): each for each in kept.files if (each.name, each.checksum) not in shared
    }


def expel(paths: SplitPaths, keep: int) -> None:
    """Give up all but the `keep` latest kept versions. Their files stay until `sweep`."""
    numbers = kept_numbers(paths)
    for number in numbers[: max(len(numbers) - keep, 0)]:
        storage.delete(paths.kept_description(number))


def sweep(paths: SplitPaths, published: Description) -> None:
    """Remove the replaced files that no kept version has. A description that can't be read may have any of them."""
    numbers, versions = kept_numbers(paths), kept_versions(paths)
    if len(versions) < len(numbers):
        return
    needed = {path for kept in versions for path in own_files(paths, kept, published)}
    ours = (name for name in storage.names(paths.versions) if re.search(r"\.([0-9a-f]{32}|old|partial)$", name))
    unused = {storage.join(paths.versions, name) for name in ours} - needed
    list(parallel_map(storage.delete, sorted(unused), paths.output))
    storage.delete_if_empty(paths.versions)
    storage.delete_if_empty(storage.parent(paths.versions))

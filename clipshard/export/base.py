"""What a format of export must offer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from clipshard.dataset.entries import Entry
from clipshard.export.destination import Staging
from clipshard.export.samples import SampleReader


@dataclass(frozen=True)
class Target(ABC):
    """Writes a split in pieces, one for each shard that has records. Paths are within the destination."""

    split: str
    num_pieces: int
    endings: tuple[str, ...]
    """Of the files that each clip has, such as `mp4`."""
    may_have_captions: bool

    has_a_file_a_clip: ClassVar[bool] = False

    def check(self) -> None:  # noqa: B027 - most formats need nothing
        """Raise UsageError if this machine can't write the format."""

    @property
    @abstractmethod
    def pattern(self) -> str:
        """Tells the user where the files are."""

    @property
    def data_files(self) -> list[str]:
        """The patterns of the files that Hugging Face is to load, if it can read the format."""
        return []

    def piece_name(self, piece: int) -> str:
        return self.pattern.replace("?????", f"{piece:05d}")

    def names(self, keys: Iterable[str]) -> Iterable[str]:
        """Return every file that an export of the clips with these keys has."""
        return map(self.piece_name, range(self.num_pieces))

    @abstractmethod
    def write(self, piece: int, entries: Sequence[Entry], samples: SampleReader, staging: Staging) -> None: ...

    @property
    def listing(self) -> str | None:
        """The file that gets the lines which the pieces add to `staging.listing`."""
        return None

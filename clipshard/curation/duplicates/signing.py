"""Gives the clips of a split their signatures."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from clipshard.curation.duplicates.groups import SignedClip
from clipshard.curation.duplicates.signature import Signature, most_reduction, sign, steps_to_sign
from clipshard.curation.duplicates.store import MOST_IN_A_FILE, SignatureStore, Stored
from clipshard.curation.duplicates.verdicts import Found, Stretch, dropped_duplicates
from clipshard.dataset.entries import Entry, to_entries
from clipshard.dataset.split import Split


class Signer:
    """Gives one split's clips their signatures: the stored ones, or new ones, which it stores."""

    def __init__(self, split: Split, threads: int, on_record: Callable[[], object]) -> None:
        self._split, self._threads, self._on_record = split, threads, on_record
        self._frames = split.description.media_fingerprint
        self._store = SignatureStore(split.paths)
        self._known = self._store.find_all(self._frames)
        self._used: dict[str, Stored] = {}
        self.read: set[str] = set()
        """The stamps of the clips whose frames had to be read."""

    def clips(self) -> Iterator[tuple[str, SignedClip]]:
        """Yield each clip with its stamp. A dropped one whose signature is gone has an empty one."""
        for batch in self._split.batches(MOST_IN_A_FILE):
            self._sign({name: entry for entry in batch if not self._is_signed(name := Stretch.of(entry).name)})
            for entry in batch:
                yield self._clip(entry)
        for dropped in dropped_duplicates(self._split):
            yield from map(self._clip, to_entries(dropped))
        self._store.keep_only(self._used)

    def _is_signed(self, name: str) -> bool:
        return name in self._known and self._known[name].frames == self._frames

    def _sign(self, entries: dict[str, Entry]) -> None:
        made: dict[str, Stored] = {}
        with ThreadPoolExecutor(self._threads) as pool:
            try:
                for name, stored in zip(entries, pool.map(self._stored, entries.values()), strict=True):
                    made[name] = stored
                    self._on_record()
            finally:
                pool.shutdown(cancel_futures=True)
                if made:
                    self._store.add(made)
        self._known |= made
        self.read.update(Found(self._split, entries[name]).stamp for name in made)

    def _stored(self, entry: Entry) -> Stored:
        if not entry.facts.frames:
            return Stored(self._frames, Signature(b""))
        contents = self._split.contents(entry)
        times = contents.timestamps()
        steps = steps_to_sign(times)
        frames = contents.grey_frames(steps, most_reduction(entry.facts.height, entry.facts.width))
        return Stored(self._frames, sign(frames, [times[step] for step in steps]))

    def _clip(self, entry: Entry) -> tuple[str, SignedClip]:
        name, facts = Stretch.of(entry).name, entry.facts
        if stored := self._known.get(name):
            self._used[name] = stored
        return Found(self._split, entry).stamp, SignedClip(
            split=self._split.paths.split,
            id=entry.id,
            video=f"{entry.source}\0{entry.source_version}",
            start_us=facts.start_us,
            end_us=facts.end_us,
            source_pixels=facts.source_height * facts.source_width,
            signature=stored.signature if stored else Signature(b""),
        )

"""A split's records in long reads, shared among ranks and loader workers."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import IterableDataset, get_worker_info

from clipshard.dataset.entries import Listed
from clipshard.errors import UsageError
from clipshard.readers.arguments import checked_seed, positive
from clipshard.readers.epochs import Epochs
from clipshard.readers.items.batches import Draft, Item, finished
from clipshard.readers.items.options import Draw, ItemArguments
from clipshard.readers.items.padding import is_listed
from clipshard.readers.items.shapes import batches_by_shape, share_of_rank
from clipshard.readers.items.source import Reader
from clipshard.readers.loading import Loading, is_called_by_accelerate, process_group
from clipshard.readers.pytorch.clips import Transform, as_tensors
from clipshard.readers.pytorch.collating import leaves_text, takes_drafts
from clipshard.readers.shards.catalogue import side_by_side
from clipshard.readers.shards.items import ShardItems
from clipshard.readers.shards.ranks import Rank
from clipshard.storage.threads import parallel_map

_RUN = 8
"""Records that are read in a row. Shuffling runs, and not whole shards, also mixes a list that is sorted by label."""
_MOST_WORKERS = 4096
_Fetched = tuple[Listed, int, Draw | None, memoryview | None]
_Turns = Iterator[tuple[int, Draw | None]]


@dataclass
class _Progress:
    """How far one process is in a pass."""

    epoch: int
    repeat: int = 0
    """How many passes came before it with no epoch set."""
    delivered: int = 0


class ClipStream(Reader, IterableDataset[Any]):
    """An iterable dataset of the items of `ClipDataset`. Over all ranks and workers, each record comes once an epoch.

    The order and all random choices follow from `seed` and the epoch, and every pass is a new epoch until `set_epoch`
    is called. `rank` and `world_size` are those of `torch.distributed` unless both are given. `even_ranks` repeats
    records to give every rank as many batches.
    """

    _items: ShardItems

    def __init__(
        self,
        output_path: str | os.PathLike[str],
        split: str,
        *,
        shuffle: bool = False,
        shuffle_buffer: int = 128,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        even_ranks: bool = False,
        transform: Transform = None,
        **options: Unpack[ItemArguments],
    ) -> None:
        self._rank = None if rank is None and world_size is None else Rank.of(rank, world_size, even_ranks)
        self._even, self.shuffles, self._transform = even_ranks, shuffle, transform
        self._buffer, self._seed = positive("shuffle_buffer", shuffle_buffer), checked_seed(seed)
        self._items, self._epochs = ShardItems(output_path, split, options), Epochs(_MOST_WORKERS)
        self._progress, self._resumes, self._has_worked = _Progress(0), False, False
        self._spawned_by: Loading | None = None

    def set_epoch(self, epoch: int) -> None:
        """Choose the order and the windows of the passes to come. Call it with the same number on every rank."""
        self._epochs.set(epoch)
        epoch = self._epochs.get() or 0
        if epoch != self._progress.epoch and not (self._resumes and is_called_by_accelerate()):
            self._progress, self._resumes = _Progress(epoch), False

    def state_dict(self) -> dict[str, Any]:
        """Return how far this process is in its pass. torchdata's StatefulDataLoader calls it in each worker."""
        return vars(self._progress) | self._plan()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass the rest of the one that `state` was saved in. The passes after it follow `set_epoch`."""
        plan = self._plan()
        if name := next((name for name in plan if state.get(name) != plan[name]), None):
            raise UsageError(
                f"The state was saved with {name} {state.get(name)!r}, and this stream has {plan[name]!r}, so "
                "resuming would repeat or skip records. Use the same, or start the epoch afresh."
            )
        self._progress, self._resumes = _Progress(state["epoch"], state.get("repeat", 0), state["delivered"]), True

    def _plan(self) -> dict[str, Any]:
        """Return all that decides which records this process gets, and in what order."""
        loading, worker = self._loading(), _worker()
        rank = self._own_rank(loading)
        return {
            "records": self._items.catalogue.fingerprint,
            "each": self._items.options.each,
            "seed": self._seed,
            "shuffle_buffer": self._buffer if self.shuffles else 0,
            "random augmentation": self._items.options.is_random,
            "rank": f"{rank.number} of {rank.world_size}",
            "even_ranks": bool(rank.even),
            "worker": f"{worker.number} of {worker.world_size}",
            "batch_size": loading.batch_size if worker.world_size > 1 else None,
        }

    def __len__(self) -> int:
        """The number of records that this rank gets."""
        return len(self._own_rank(self._loading()).share(len(self._items)))

    def __iter__(self) -> Iterator[Any]:
        loading, worker = self._loading(), _worker()
        rank, start = self._own_rank(loading), self._begin_pass(loading, worker)
        self._items.catalogue.forget()  # A worker that lasts would gather the whole index, epoch by epoch.
        share = rank.share(len(self._items))
        own = worker.share_of_batches(len(share), loading.batch_size)
        numbers = self._numbers(share.start + own.start, share.start + own.stop, start.epoch)
        key = [self._seed, start.epoch, rank.number + 1, worker.number]
        random = np.random.default_rng([*key, start.repeat] if start.repeat else key)
        if start.repeat or len(self._items.starts) > 2:
            # One rank may have made more passes than another, so each keeps its share, and only orders that anew.
            # That also mixes the parts of the index that the share lies in.
            numbers = numbers[self._order(len(numbers), random)]
        items = self._read(numbers, self._turns(len(numbers), random), start, loading.takes_drafts)
        return map(self._without_text, items) if loading.needs_tensors else items

    def count_batches(self, size: int, drop_last: bool) -> int:
        return len(self._own_batches(self._own_rank(self._loading()), _Progress(0), size, drop_last))

    def batches(self, size: int, drop_last: bool) -> Iterator[list[Any]]:
        """Make a pass in lists of one shape, of which every rank gets as many. `loader` calls this."""
        loading, worker = self._loading(), _worker()
        rank, start = self._own_rank(loading), self._begin_pass(loading, worker)
        own = self._own_batches(rank, start, size, drop_last)[worker.number :: worker.world_size]
        numbers = np.fromiter(chain.from_iterable(own), np.int64)
        random = np.random.default_rng([self._seed, start.epoch, rank.number + 1, worker.number, start.repeat])
        turns = ((place, self._draw(random)) for place in range(len(numbers)))
        items = self._read(numbers, turns, replace(start, delivered=0), loading.takes_drafts)
        return (list(islice(items, len(batch))) for batch in own)

    def _own_batches(self, rank: Rank, start: _Progress, size: int, drop_last: bool) -> list[list[int]]:
        # One rank may have made more passes than another, so with no epoch set, each only reorders its share.
        shapes, repeat = self._items.shapes, start.repeat * (rank.world_size == 1)
        random = np.random.default_rng([self._seed, start.epoch, 0, repeat])
        order = random.permutation(len(shapes)).tolist() if self.shuffles else range(len(shapes))
        batches = list(batches_by_shape(order, shapes, size, drop_last))
        own = share_of_rank(batches, rank.number, rank.world_size, drops=False)
        if self.shuffles and start.repeat:
            np.random.default_rng([self._seed, start.repeat]).shuffle(own)
        return own

    def _draw(self, random: np.random.Generator) -> Draw | None:
        return Draw(*random.random(3)) if self._items.options.is_random else None

    def _begin_pass(self, loading: Loading, worker: Rank) -> _Progress:
        if self._resumes:
            self._epochs.count_pass(worker.number, self._progress.repeat)
        elif (epoch := self._epochs.get()) is not None:
            self._progress = _Progress(epoch)
        elif loading.training_epoch is not None:
            # A persistent worker knows only the epoch in which it was started.
            self._progress = _Progress(self._progress.epoch + 1 if self._has_worked else loading.training_epoch)
        else:
            self._progress = _Progress(0, self._epochs.count_pass(worker.number))
        self._resumes, self._has_worked = False, get_worker_info() is not None
        return self._progress

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker has neither the loader nor the process group to ask.
        loading = self._calling_loader()
        rank = self._own_rank(loading or Loading()) if loading or process_group() else self._rank
        return self.__dict__ | {"_rank": rank, "_spawned_by": loading}

    def _loading(self) -> Loading:
        return self._spawned_by or self._calling_loader() or Loading()

    def _calling_loader(self) -> Loading | None:
        return Loading.find(leaves_text, lambda collate_fn: self._transform is None and takes_drafts(collate_fn, self))

    def _own_rank(self, loading: Loading) -> Rank:
        # Asked late, since a dataset is often made before the process group.
        group = Rank(*process_group() or (0, 1), self._even)
        rank = self._rank or group
        if loading.is_shared_out and group.world_size > 1:
            if rank.world_size not in (1, group.world_size):
                raise UsageError(
                    f"Accelerate shares this stream out among {group.world_size} processes, and it has a world_size "
                    f"of {rank.world_size}. Leave out rank and world_size, or don't prepare its loader."
                )
            return Rank(0, 1, self._even)
        least, rest = divmod(len(self._items), rank.world_size)
        if loading.training_epoch is not None and rest and loading.batches(least) != loading.batches(least + 1):
            return replace(rank, even=True)  # A rank with one batch more would wait for the others' gradients forever.
        return rank

    def _numbers(self, start: int, stop: int, epoch: int) -> NDArray[np.int64]:
        """Return a stretch of the epoch's order, which goes through the index part by part, and then starts again."""
        starts, random = self._items.starts, np.random.default_rng([self._seed, epoch])
        parts = random.permutation(len(starts) - 1).tolist() if self.shuffles else range(len(starts) - 1)
        found, place = [np.zeros(0, np.int64)], 0
        for part in cycle(parts):
            if place >= stop:
                break
            count = starts[part + 1] - starts[part]
            if place + count > start:
                order = self._order(count, np.random.default_rng([self._seed, epoch, *[0, 0, part] * bool(part)]))
                found.append(starts[part] + order[max(start - place, 0) : stop - place])
            place += count
        return np.concatenate(found)

    def _order(self, total: int, random: np.random.Generator) -> NDArray[np.int64]:
        if not self.shuffles:
            return np.arange(total)
        starts = random.permutation(np.arange(-random.integers(_RUN), total, _RUN))
        numbers: NDArray[np.int64] = (starts[:, None] + np.arange(_RUN)).ravel()
        return numbers[(numbers >= 0) & (numbers < total)]

    def _turns(self, count: int, random: np.random.Generator) -> _Turns:
        """Yield the places of this process's records as they leave the shuffle buffer, each with its draw."""
        for place in _mixed(count, self._buffer, random) if self.shuffles else range(count):
            yield place, self._draw(random)

    def _read(self, numbers: NDArray[np.int64], turns: _Turns, progress: _Progress, as_drafts: bool) -> Iterator[Any]:
        def make(fetched: _Fetched) -> Item:
            draft = self._items.draft_of(*fetched)
            return draft if as_drafts else finished(draft)

        fetched = self._fetched(numbers, turns, progress.delivered)
        # Each window waits for requests of its own. Whole clips come in runs, and many would take too much memory.
        is_small = self._items.options.num_frames or "frames" not in self._items.maker.outputs
        location = self._items.split.paths.output
        for made in parallel_map(make, fetched, location) if is_small else map(make, fetched):
            item = made if as_drafts else as_tensors(made, self._transform)
            progress.delivered += 1
            yield item

    def _fetched(self, numbers: NDArray[np.int64], turns: _Turns, delivered: int) -> Iterator[_Fetched]:
        """Fetch each run when the first of its records is due, without those that came before a resume.

        A record of which an item needs only a part is left for that item to fetch.
        """
        items, is_due = self._items, np.ones(len(numbers), bool)
        for place, _ in islice(turns, delivered):
            is_due[place] = False
        entries: dict[int, tuple[Listed, int]] = {}
        held: dict[int, memoryview] = {}
        for place, draw in turns:
            if place not in entries:
                first = place - place % _RUN
                due = (first + np.flatnonzero(is_due[first : first + _RUN])).tolist()
                entries |= zip(due, map(items.locate, numbers[due].tolist()), strict=True)
                whole = [at for at in due if not items.is_read_in_part(entries[at][0])]
                records = chain.from_iterable(map(items.split.records, side_by_side(entries[at][0] for at in whole)))
                for at, record in zip(whole, records, strict=True):
                    # A record that waits long in the buffer is copied, or it would keep its whole run in memory.
                    held[at] = memoryview(bytes(record)) if self.shuffles else record
            yield *entries.pop(place), draw, held.pop(place, None)

    def _without_text(self, item: Any) -> Any:
        """Leave out the text that nobody asked for, and refuse the rest."""
        if isinstance(item, dict) and not self._items.options.keys:
            kept = {key: value for key, value in item.items() if not (_has_text(value) or is_listed(key, value))}
            item = Draft(kept) if isinstance(item, Draft) else kept
        if _has_text(item):
            raise UsageError(
                "The stream's items hold text, which Accelerate can't send from one process to the others. Leave it "
                "out of keys, or pass DataLoaderConfiguration(dispatch_batches=False) to the Accelerator."
            )
        return item


def _worker() -> Rank:
    worker = get_worker_info()
    return Rank(worker.id, worker.num_workers, even=False) if worker else Rank(0, 1, even=False)


def _has_text(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str)


def _mixed(count: int, size: int, random: np.random.Generator) -> Iterator[int]:
    held: list[int] = []
    for place in range(count):
        held.append(place)
        if len(held) >= size:
            yield held.pop(random.integers(len(held)))
    while held:
        yield held.pop(random.integers(len(held)))

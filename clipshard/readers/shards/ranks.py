"""Shares an epoch's records among the processes of distributed training."""

from dataclasses import dataclass

from clipshard.readers.arguments import positive
from clipshard.settings.field import checked, whole


@dataclass(frozen=True)
class Rank:
    number: int
    world_size: int
    even: bool

    @classmethod
    def of(cls, rank: int | None, world_size: int | None, even: bool) -> "Rank":
        count = positive("world_size", world_size)
        return cls(checked("rank", rank, whole(0, count - 1)), count, even)

    def share(self, total: int) -> range:
        """Return this rank's places in an order of `total` records. Those past its end wrap around to its start."""
        if self.even:
            total += -total % self.world_size
        return range(total * self.number // self.world_size, total * (self.number + 1) // self.world_size)

    def share_of_batches(self, total: int, batch_size: int) -> range:
        """Return a loader worker's places. The workers take turns, and only the last batch of all may be smaller."""

        def size(worker: int) -> int:
            rounds, rest = divmod(total, batch_size * self.world_size)
            return rounds * batch_size + min(max(rest - worker * batch_size, 0), batch_size)

        start = sum(map(size, range(self.number)))
        return range(start, start + size(self.number))

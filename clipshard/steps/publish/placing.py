"""Decides how many shards there are, and which of them each new record goes to."""

import heapq
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from clipshard.dataset.description import Description
from clipshard.dataset.entries import getter
from clipshard.flow import GROUP_ROWS, Sent, dealt, group_of
from clipshard.manifest.read import shuffle_key
from clipshard.settings import Settings
from clipshard.settings.run import MOST_SHARDS
from clipshard.steps.plan.matching import Member
from clipshard.steps.plan.tally import Tally
from clipshard.steps.publish.outcomes import LOTS

MEAN_SHARD_BYTES = 10**9
"""Shards that are dealt afresh average less than this."""
_dealt_by = getter("id", "segment")


@dataclass(frozen=True)
class Placement:
    count: int
    lots: Mapping[int, int] | None
    """The shard of each lot of new records, or None if all are dealt afresh."""
    shards_a_part: int
    """Of the index."""

    @classmethod
    def of(cls, tally: Tally, settings: Settings, num_rows: int, earlier: Description | None) -> "Placement":
        count = shard_count(settings, num_rows, tally.staying.total() + tally.arriving.total(), earlier)
        lots = fill_smallest([tally.staying[n] for n in range(count)], tally.arriving) if tally.staying else None
        # A power of two seldom changes as a split grows, so that parts keep their shards.
        return cls(count, lots, 2 ** max((GROUP_ROWS * count // tally.counts["records"]).bit_length() - 1, 0))


def shard_count(settings: Settings, num_rows: int, size: float, earlier: Description | None) -> int:
    if settings.num_shards != -1:
        return settings.num_shards
    if earlier and not settings.reshard:
        return len(earlier.shards)
    return min(max(math.isqrt(num_rows), int(size // MEAN_SHARD_BYTES) + 1), MOST_SHARDS)


def has_outgrown_its_shards(split: Description) -> bool:
    """An append rewrites a whole shard, and one task holds all of a shard's entries."""
    count = len(split.shards)
    are_large = split.size > 4 * MEAN_SHARD_BYTES * count or split.num_examples > 16 * GROUP_ROWS * count
    return are_large and count < MOST_SHARDS


def fill_smallest(sizes: Sequence[int], lots: Mapping[int, int]) -> dict[int, int]:
    """Give lots to as few of the smallest shards as will hold them, with none growing past twice the mean."""
    most = 2 * (sum(sizes) + sum(lots.values())) / len(sizes)
    untouched = sorted(((size, number) for number, size in enumerate(sizes)), reverse=True)
    filling, homes = [untouched.pop()], {}
    for lot, size in sorted(lots.items(), key=lambda item: (-item[1], item[0])):
        if untouched and filling[0][0] + size > most and untouched[-1][0] < filling[0][0]:
            heapq.heappush(filling, untouched.pop())
        held, homes[lot] = filling[0]
        heapq.heapreplace(filling, (held + size, homes[lot]))
    return homes


def shard_of(position: int, segment: int, count: int) -> int:
    """Return where a record goes when all are dealt afresh."""
    return (position + segment) % count


def order_of(position: int, segment: int, record_id: str, shuffle_seed: int | None) -> Any:
    """Return what a shard's records are sorted by when it is written."""
    return (position, segment, record_id) if shuffle_seed is None else shuffle_key(shuffle_seed, record_id)


def deal(batches: Iterable[list[Member]], placement: Placement) -> Sent:
    def home(member: Member) -> int:
        record_id, segment = _dealt_by(member[0])
        return (
            shard_of(member[1], segment, placement.count)
            if placement.lots is None
            else placement.lots[group_of(record_id, LOTS)]
        )

    return dealt("members", ((home(member), member) for batch in batches for member in batch))

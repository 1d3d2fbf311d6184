"""The index: finds the pairs of clips that have a similar frame, without comparing all pairs.

The signs of all samples are sorted several times, each time by other bits, and each sample is compared only with the
next few in that order. Similar samples agree in most bits, so in some order they are neighbours. The work is that of
the sorts, however many clips look alike.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from clipshard.curation.duplicates.signature import BITS, MIRROR, MOST_BITS, SAMPLE, Signature, bits_apart

_ORDERS, _NEIGHBOURS = 24, 2
_NEW_BITS = 24
"""A clip's next sample goes into the index once its signs have changed this often."""
_MOST_THREADS = 8
"""Each holds 8 bytes a sample."""
_BLOCK = 2**15
_PIVOTS = np.flatnonzero(np.unpackbits(MIRROR.view(np.uint8), bitorder="little"))[:6].astype(np.uint64)

Words = NDArray[np.uint64]


@dataclass(frozen=True)
class _Samples:
    signs: Words
    clips: NDArray[np.uint32]


def candidate_pairs(signatures: Sequence[Signature], threads: int) -> NDArray[np.int64]:
    """Return the pairs of numbers of the clips that are worth comparing, as [pairs, 2], the likeliest first."""
    if not signatures:
        return np.empty((0, 2), np.int64)
    samples, found = _indexed(signatures), np.empty(0, np.uint64)
    with ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
        for near in pool.map(partial(_near_in_order, samples), range(_ORDERS)):
            found = _nearest_of_each_pair(np.concatenate([found, near]))
    pairs = (found[np.argsort(found % 256, kind="stable")] >> 8).astype(np.int64)
    return np.stack([pairs >> 28, pairs % 2**28], axis=1)


def _indexed(signatures: Sequence[Signature]) -> _Samples:
    signs, clips = [], []
    for first in range(0, len(signatures), 4096):
        batch = [each.packed for each in signatures[first : first + 4096]]
        all_signs = np.frombuffer(b"".join(batch), SAMPLE)["signs"]
        counts = np.array([len(each) // SAMPLE.itemsize for each in batch])
        owners = np.repeat(np.arange(len(batch)), counts)
        changed = np.concatenate([[0], bits_apart(all_signs[1:], all_signs[:-1]).cumsum(dtype=np.int64)])
        stage = (changed[: len(owners)] - changed[(counts.cumsum() - counts)[owners]]) // _NEW_BITS
        is_new = (np.diff(stage, prepend=-1) != 0) | (np.diff(owners, prepend=-1) != 0)
        signs.append(all_signs[is_new])
        clips.append((first + owners[is_new]).astype(np.uint32))
    return _Samples(np.concatenate(signs), np.concatenate(clips))


def _near_in_order(samples: _Samples, seed: int) -> Words:
    """Return the similar neighbours of one order. Each is one word: 28 bits for each clip, and 8 for the distance."""
    order, found = _order(samples.signs, seed), [np.empty(0, np.uint64)]
    for first in range(0, len(order), _BLOCK):
        places = order[first : first + _BLOCK + _NEIGHBOURS]
        signs = samples.signs.take(places, axis=0)
        for step in range(1, _NEIGHBOURS + 1):
            counts = np.bitwise_count(unlike := signs[:-step] ^ signs[step:])
            mirrored = np.bitwise_count(unlike ^ MIRROR)
            distances = np.minimum(counts[:, 0] + counts[:, 1], mirrored[:, 0] + mirrored[:, 1])
            near = np.flatnonzero(distances <= MOST_BITS)
            one, other = (samples.clips[places[near + offset]].astype(np.uint64) for offset in (0, step))
            words = np.minimum(one, other) << 36 | np.maximum(one, other) << 8 | distances[near]
            found.append(words[one != other])
    return _nearest_of_each_pair(np.concatenate(found))


def _order(signs: Words, seed: int) -> NDArray[np.int64]:
    """Return the samples' numbers, sorted by a choice of their bits that is the same for a mirrored picture."""
    random = np.random.default_rng(seed)
    mask, turns = random.integers(2**64, dtype=np.uint64), random.integers(1, BITS // 2, 2, dtype=np.uint64)

    def chosen_bits(words: Words) -> Words:
        low, high = (words[:, half] << turn | words[:, half] >> (64 - turn) for half, turn in enumerate(turns))
        return np.asarray(low & mask | high & ~mask, np.uint64)

    # Of a picture and its mirror image, the one in which the pivot bit is set is turned into the other.
    pivot, mirror = _PIVOTS[seed % len(_PIVOTS)], chosen_bits(MIRROR[None])
    keys, number_bits = np.empty(len(signs), np.uint64), len(signs).bit_length()
    for first in range(0, len(signs), _BLOCK):
        block = signs[first : first + _BLOCK]
        key = chosen_bits(block) ^ (block[:, 0] >> pivot & 1) * mirror
        # With its number in the low bits, a key needs only a plain sort, which is many times faster than argsort.
        numbers = np.arange(first, first + len(block), dtype=np.uint64)
        keys[first : first + _BLOCK] = key >> number_bits << number_bits | numbers
    keys.sort()
    keys &= np.uint64(2**number_bits - 1)
    return keys.view(np.int64)


def _nearest_of_each_pair(words: Words) -> Words:
    words = np.sort(words)
    return words.compress(np.diff(words >> 8, prepend=np.uint64(2**64 - 1)) != 0)

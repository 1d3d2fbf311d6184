"""Puts the clips whose signatures are alike into groups. Which of them are truly copies is for `choice` to say."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from clipshard.curation.duplicates.candidates import candidate_pairs
from clipshard.curation.duplicates.signature import MOST_BITS, USUAL, Likeness, Signature, is_copy

_HELD_OUT = re.compile(r"(test|val|eval|dev)(s|set|list|ing)?|valid(ate|ation)?|evaluation|h[eo]ld(out)?")
_MOST_MISSES = 32
"""A clip that has been compared in vain this often is one of many by a fixed camera, and is compared no more."""
LOOSE = Likeness(most_bits=MOST_BITS + 10)
"""Two copies of one clip differ from each other by more than either does from it."""
_ABOUT_EQUAL = 0.9
_WHOLE = replace(LOOSE, least_share=0.8)


@dataclass(frozen=True, slots=True)
class SignedClip:
    split: str
    id: str
    video: str
    """Equal for the clips of one file."""
    start_us: int
    end_us: int
    source_pixels: int
    signature: Signature

    @property
    def length_us(self) -> int:
        return self.end_us - self.start_us

    def would_leak(self, other: "SignedClip") -> bool:
        """Tell whether this clip would be a leak if it showed the other."""
        return is_held_out(other.split) and not is_held_out(self.split)

    def shared_us(self, other: "SignedClip") -> int:
        """Return for how long the two are the same stretch of one file."""
        shared = min(self.end_us, other.end_us) - max(self.start_us, other.start_us)
        return max(shared, 0) if self.video == other.video else 0


@cache
def is_held_out(split: str) -> bool:
    """Tell a test or validation split by its name: `test`, `kinetics400_val` and `testlist01`, but not `train_val`."""
    words = re.findall("[a-z]+", split.lower())
    return any(_HELD_OUT.fullmatch(word) for word in words) and not any(word.startswith("train") for word in words)


def find_groups(clips: Sequence[SignedClip], threads: int) -> list[list[SignedClip]]:
    """Return the groups of two clips or more, each with its best clip first. Equal clips give equal groups.

    A may be like B and B like C while A and C have nothing in common. So a group is not all that is linked: it grows
    around one clip, the held-out and the longest first, and takes only copies of that clip.
    """
    clips = sorted(clips, key=_precedence)
    links = _links(clips, threads)
    taken: set[int] = set()
    groups = []
    for first in sorted(links):
        if first not in taken and (copies := list(_copies_of(first, clips, links, taken))):
            taken.update([first, *copies])
            group = [clips[number] for number in sorted([first, *copies])]
            best = best_of(group)
            groups.append([best, *(clip for clip in group if clip is not best)])
    return groups


def _are_copies(one: SignedClip, other: SignedClip, likeness: Likeness) -> bool:
    if shared_us := one.shared_us(other):  # Windows that merely overlap were asked for, with segment_hop.
        return shared_us >= _ABOUT_EQUAL * min(one.length_us, other.length_us)
    # The pieces of one long still shot, such as a lecture's, are not copies of each other. A replay is one.
    return is_copy(one.signature, other.signature, replace(likeness, may_be_still=one.video != other.video))


def _are_twins(one: SignedClip, other: SignedClip) -> bool:
    """Tell whether two clips are copies from end to end."""
    shorter, longer = sorted((one.length_us, other.length_us))
    return shorter >= _ABOUT_EQUAL * longer and _are_copies(one, other, _WHOLE)


def _links(clips: Sequence[SignedClip], threads: int) -> dict[int, list[int]]:
    """Return each clip's copies: not all of them, but enough to reach all of them."""
    links: dict[int, list[int]] = defaultdict(list)
    parents, misses = list(range(len(clips))), Counter[int]()

    def root(number: int) -> int:
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        return number

    for pair in candidate_pairs([clip.signature for clip in clips], threads):
        one, other = pair.tolist()
        if root(one) == root(other) or min(misses[one], misses[other]) >= _MOST_MISSES:
            continue
        if _are_copies(clips[one], clips[other], USUAL):
            parents[root(one)] = root(other)
            links[one].append(other)
            links[other].append(one)
        else:
            misses.update((one, other))
    return links


def _copies_of(first: int, clips: Sequence[SignedClip], links: dict[int, list[int]], taken: set[int]) -> Iterator[int]:
    """Yield the linked clips, bar those that are taken, which are copies of the first or of a twin of it."""
    seen, waiting, misses = {first}, deque([first]), 0
    while waiting and misses < _MOST_MISSES:
        for number in links[link := waiting.popleft()]:
            if number not in seen:
                seen.add(number)
                waiting.append(number)
                if number not in taken and (
                    _are_copies(clips[first], clips[number], LOOSE) or _are_twins(clips[first], clips[link])
                ):
                    yield number
                else:
                    misses += 1


def _precedence(clip: SignedClip) -> tuple[bool, int, str, str]:
    return not is_held_out(clip.split), -clip.length_us, clip.split, clip.id


def best_of(group: Sequence[SignedClip]) -> SignedClip:
    """Return the best clip, as far as signatures tell."""
    return max(sorted(foremost(group), key=_precedence), key=lambda clip: clip.signature.sharpness)


def foremost(group: Sequence[SignedClip]) -> list[SignedClip]:
    """Prefer held-out clips, and of about equal ones the longest, the largest, and the least barred."""
    merits: tuple[Callable[[SignedClip], float], ...] = (
        lambda clip: is_held_out(clip.split),
        lambda clip: clip.length_us,
        lambda clip: clip.source_pixels * clip.signature.picture_share,
        lambda clip: clip.signature.picture_share,
    )
    rivals = list(group)
    for merit in merits:
        least = _ABOUT_EQUAL * max(map(merit, rivals))
        rivals = [clip for clip in rivals if merit(clip) >= least]
    return rivals

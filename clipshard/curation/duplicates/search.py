"""Searches a whole dataset for duplicates, and writes `_meta/duplicates.csv`.

`drop_duplicates` takes clips out of their splits. They stay in the search, by the signatures that were kept of them.
So the next search has the same clips and finds the same groups, and the next build drops the same clips.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from clipshard import storage
from clipshard.curation.duplicates.choice import Choice, choose
from clipshard.curation.duplicates.comparison import Compared, Comparer
from clipshard.curation.duplicates.earlier import Carried, carry_over, passed_on
from clipshard.curation.duplicates.groups import SignedClip, find_groups
from clipshard.curation.duplicates.list_file import Member, Remark, read_members, to_csv
from clipshard.curation.duplicates.signing import Signer
from clipshard.curation.duplicates.verdicts import Stretch, Verdicts, find_clips
from clipshard.dataset.split import Split


@dataclass
class Findings:
    groups: list[list[Member]]
    """Those that span several splits come first, and in each a kept clip is followed by its copies."""
    compared: int
    read: int
    """The clips whose records had to be read."""
    blank: int
    """The clips that show nothing by which to tell a copy."""
    returning: int
    """The dropped clips that the list no longer drops."""


def search(splits: Sequence[Split], threads: int, on_record: Callable[[], object] = lambda: None) -> Findings:
    """Compare the clips of these splits of one dataset, which must store frames."""
    paths = splits[0].paths
    earlier = Verdicts(read_members(paths.duplicates), splits)  # Before signing, which changes what has been seen.
    signed: dict[str, SignedClip] = {}
    read: set[str] = set()
    for split in splits:
        signer = Signer(split, threads, on_record)
        signed.update(signer.clips())
        read |= signer.read
    carried = carry_over(earlier, signed)
    stamps = {id(clip): stamp for stamp, clip in signed.items()}
    alike = ([stamps[id(clip)] for clip in group] for group in find_groups(list(signed.values()), threads))
    groups = _with_entries(_merged([*alike, *carried.ties]), signed, splits)
    comparer = Comparer(paths.output, on_record)
    choices: dict[str, Choice] = {}
    with ThreadPoolExecutor(threads) as pool:
        try:
            for chosen in pool.map(partial(_choices, carried, comparer), groups):
                choices |= chosen
        finally:
            pool.shutdown(cancel_futures=True)
            comparer.save(is_done=len(choices) == sum(map(len, groups)))
    listed = _numbered(groups, choices)
    storage.write(paths.duplicates, to_csv(member for group in listed for member in group))
    return Findings(
        groups=listed,
        compared=len(signed),
        read=len(read | comparer.read),
        blank=sum(not clip.signature.packed for stamp, clip in signed.items() if stamp not in earlier.dropped),
        returning=sum(stamp not in choices or choices[stamp].note == Remark.RETURNS for stamp in earlier.dropped),
    )


def _merged(groups: Iterable[list[str]]) -> list[set[str]]:
    """Join the groups that share a clip."""
    group_of: dict[str, set[str]] = {}
    for group in groups:
        parts = {id(part): part for stamp in group if (part := group_of.setdefault(stamp, {stamp}))}
        whole, *others = sorted(parts.values(), key=len, reverse=True)
        for part in others:
            whole |= part
            group_of |= dict.fromkeys(part, whole)
    return list({id(group): group for group in group_of.values()}.values())


def _with_entries(
    groups: list[set[str]], signed: Mapping[str, SignedClip], splits: Sequence[Split]
) -> list[list[Compared]]:
    """Only the clips in groups get their entries, which would take too much room for all."""
    wanted = set[str]().union(*groups)

    def is_wanted(split: str, clip_id: str, stretch: Stretch) -> bool:
        return stretch.stamp(split, clip_id) in wanted

    found = {each.stamp: each for split in splits for each in find_clips(split, partial(is_wanted, split.paths.split))}
    return [[Compared(signed[stamp], found[stamp], stamp) for stamp in sorted(group)] for group in groups]


def _choices(carried: Carried, comparer: Comparer, group: list[Compared]) -> dict[str, Choice]:
    fixed = {clip.stamp: carried.choices[clip.stamp] for clip in group if clip.stamp in carried.choices}
    rivals = [clip for clip in group if not clip.found.entry.dropped_by and fixed.get(clip.stamp, Choice()).keep]
    chosen = choose(rivals, carried.settled, comparer.compare)
    choices = {clip.stamp: Choice(True, Remark.RETURNS) for clip in group} | chosen
    return choices | {
        stamp: passed_on(choice, chosen) for stamp, choice in fixed.items() if chosen.get(stamp, Choice()).keep
    }


def _numbered(groups: list[list[Compared]], choices: Mapping[str, Choice]) -> list[list[Member]]:
    def name(clip: Compared) -> tuple[str, str]:
        return clip.signed.split, clip.signed.id

    def members(number: int, group: list[Compared]) -> list[Member]:
        ranks = {clip.stamp: (bool(choices[clip.stamp].note), name(clip)) for clip in group}

        def order(clip: Compared) -> tuple[object, ...]:
            choice = choices[clip.stamp]
            return ranks.get(choice.copy_of, ranks[clip.stamp]), bool(choice.copy_of), name(clip)

        return [_member(str(number), clip, choices[clip.stamp]) for clip in sorted(group, key=order)]

    groups = [group for group in groups if len(group) > 1 or not choices[group[0].stamp].keep]
    groups.sort(key=lambda group: (len({clip.signed.split for clip in group}) == 1, min(map(name, group))))
    return [members(number, group) for number, group in enumerate(groups, 1)]


def _member(group: str, clip: Compared, choice: Choice) -> Member:
    signed = clip.signed
    place = clip.found.entry.source, signed.start_us / 1e6, signed.end_us / 1e6
    note = str(choice.note)
    return Member(group, signed.split, signed.id, choice.keep, note, clip.stamp, choice.copy_of, place=place)

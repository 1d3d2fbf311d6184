"""The warnings: what is worth acting on before training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from clipshard.dataset.differences import split_differences
from clipshard.dataset.verify import label_faults
from clipshard.notes import note_sentences
from clipshard.report.duplicates import Duplicates
from clipshard.report.survey import Survey
from clipshard.report.videos import shared_videos
from clipshard.text import counted

_EXAMPLES = 8


@dataclass(frozen=True)
class Concern:
    title: str
    advice: str
    examples: Sequence[str] = ()
    more: int = 0


def _concern(title: str, advice: str, examples: Sequence[str], total: int | None = None) -> Concern:
    shown = examples[:_EXAMPLES]
    return Concern(title, advice, shown, (total or len(examples)) - len(shown))


def concerns(surveys: list[Survey], faults: list[str], duplicates: Duplicates | None) -> Iterator[Concern]:
    """`faults` says why splits could not be read. A trial set is part of a real split, and is compared with none."""
    real = [survey for survey in surveys if not survey.description.is_trial]
    for fault in faults:
        yield Concern(f"A split is left out. {fault}", "clipshard verify lists all that is wrong.")
    for fault in label_faults([survey.description for survey in real]):
        yield Concern(fault, "Rebuild both with one label_map.")
    for difference in split_differences(survey.description for survey in real):
        yield Concern(
            difference, "A model will not see their clips alike. Unless you mean that, build both with one config."
        )
    if duplicates:
        yield from _leaks(duplicates)
    for one, other in combinations(real, 2):
        yield from _shared_videos(one, other)
    yield from _missing_classes(real)
    for survey in surveys:
        yield from _flaws(survey)
        notes = {note: count for note, count in survey.description.notes.items() if count}
        for (note, count), sentence in zip(notes.items(), note_sentences(notes), strict=True):
            title, _, advice = sentence.partition(". ")
            yield _concern(f"In {survey.name}, {title.removesuffix('.')}.", advice, survey.noted[note], count)


def _leaks(duplicates: Duplicates) -> Iterator[Concern]:
    if count := len(duplicates.leaks):
        yield _concern(
            f"{counted(count, 'clip')} {'has' if count == 1 else 'have'} a duplicate in another split.",
            "A model that is trained on one copy will score too well on the other. Build again with drop_duplicates.",
            [
                " = ".join(f"{member.id} in {member.split}" for member in group[:3])
                for group in duplicates.leaks[:_EXAMPLES]
            ],
            count,
        )
    if count := len(duplicates.repeats):
        yield _concern(
            f"{counted(count, 'clip')} {'is a duplicate' if count == 1 else 'are duplicates'} within a split.",
            "A model will see that footage more often than the rest. Build again with drop_duplicates.",
            [f"{member.id} in {member.split}" for member in duplicates.repeats[:_EXAMPLES]],
            count,
        )
    if duplicates.damage:
        title = f"{counted(len(duplicates.damage), 'record')} among the duplicates can't be read."
        yield _concern(title, "clipshard verify lists all that is wrong.", duplicates.damage)


def _shared_videos(one: Survey, other: Survey) -> Iterator[Concern]:
    count, examples = shared_videos(one.split, other.split, _EXAMPLES)
    if count:
        yield _concern(
            f"{counted(count, 'video')} {'is' if count == 1 else 'are'} in both {one.name} and {other.name}.",
            "A model that is trained on one will score too well on the other. Keep each video in one manifest.",
            examples,
            count,
        )


def _missing_classes(surveys: list[Survey]) -> Iterator[Concern]:
    known = {name for survey in surveys for name in survey.label_counts}
    for survey in surveys:
        present = survey.present
        # A split with no labels at all is a test set whose answers are withheld.
        if present and (missing := sorted(known - present)):
            yield _concern(
                f"{survey.name} has no record of {counted(len(missing), 'class')}.",
                "Look for another spelling of the label and for its rows among the failures, or add rows.",
                missing,
            )


def _flaws(survey: Survey) -> Iterator[Concern]:
    if survey.damage:
        title = f"{counted(len(survey.damage), 'sampled record')} of {survey.name} can't be read."
        yield _concern(title, "clipshard verify lists all that is wrong.", survey.damage)
    for found in survey.flawed:
        among = (
            counted(len(survey.strips), "sampled clip")
            if found.is_sampled
            else counted(survey.description.num_examples, "clip")
        )
        title = f"{found.count:,} of {among} of {survey.name} {'is' if found.count == 1 else 'are'} {found.flaw}."
        yield _concern(title, found.flaw.words, found.examples, found.count)

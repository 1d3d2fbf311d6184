"""Draws one record as a film strip with its waveform, features and annotations."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from clipshard.curation.measures import picture_scores, sound_scores, steps_to_measure
from clipshard.dataset.description import Description
from clipshard.dataset.entries import Entry
from clipshard.dataset.split import Split
from clipshard.errors import Code, DatasetError
from clipshard.records.field_type import Drawing, Outlines, TimedWords
from clipshard.records.fields import Field
from clipshard.records.formats.base import Image
from clipshard.records.record_format import Contents
from clipshard.report import pictures
from clipshard.report.annotations import Lanes, lanes, outlined, towards_boxes
from clipshard.report.inspection.splits import spread
from clipshard.storage.threads import parallel_map

FLAWED_SHARE = 0.9
_SHOWN_FRAMES, _MEASURED_FRAMES, _LONG_SIDE = 8, 24, 160
_GLIMPSED_FRAMES, _GLIMPSED_SIDE = 3, 120


class Defect(Code):
    """Each is a score of the `quality` feature. A clip has the flaw from `FLAWED_SHARE` of its length on."""

    BLACK = "black", "Check the rows' start and end, and that the videos play."
    FROZEN = "frozen", "The picture hardly changes. Take still images out, or check the rows' start and end."
    SILENT = "silent", "Check audio_channel. To leave out videos with no sound at all, set missing_audio to fail."


@dataclass(frozen=True)
class Strip:
    entry: Entry
    frames: list[pictures.Thumbnail]
    wave: pictures.Wave | None
    heatmaps: list[pictures.Heatmap]
    labels: list[str] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)
    lanes: list[Lanes] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    """The fields that have one value for the clip, in words."""
    flaws: list[Defect] = field(default_factory=list)


def _film(contents: Contents, boxes: Outlines, measure: bool) -> tuple[list[pictures.Thumbnail], dict[str, float]]:
    """Return a strip's thumbnails, and if asked the picture's scores. Each frame is decoded once, and none is kept."""
    times, shown = contents.timestamps(), spread(contents.facts.frames, _SHOWN_FRAMES)
    shown = towards_boxes(shown, boxes)
    apart = steps_to_measure(times)
    measured = [apart[place] for place in spread(len(apart), _MEASURED_FRAMES)] if measure else []
    thumbnails = []

    def frames() -> Iterator[Image]:
        steps = sorted({*shown, *measured})
        for step, image in zip(steps, contents.frames(steps), strict=True):
            if step in shown:
                picture = pictures.thumbnail(image, times[step], _LONG_SIDE)
                thumbnails.append(outlined(picture, step, boxes))
            if step in measured:
                yield image

    walk = frames()
    scores = picture_scores(walk, [times[step] for step in measured], contents.facts.end_us) if measure else {}
    deque(walk, maxlen=0)  # This draws the thumbnails that measuring has not reached.
    return thumbnails, scores


def _drawings(split: Split, contents: Contents) -> dict[Field, Drawing]:
    return {each: each.type.drawing(contents, each) for each in split.description.fields}


def make_strip(split: Split, entry: Entry) -> Strip:
    """Raise DatasetError if the record is damaged."""
    contents, facts = split.contents(entry), entry.facts
    drawings = _drawings(split, contents)
    boxes = Outlines([box for each in drawings.values() if isinstance(each, Outlines) for box in each.boxes])
    sound, scored = contents.mono(facts.sample_rate), scored_flaws(split.description)
    has_frames = facts.frames and split.format.stores_frames
    frames, scores = _film(contents, boxes, measure=Defect.BLACK not in scored) if has_frames else ([], {})
    scores |= {} if sound is None else sound_scores(sound, facts.sample_rate)
    scores |= {name: entry.scores[name] for name in scored if name in entry.scores}
    flaws = [flaw for flaw in Defect if scores.get(flaw, 0) >= FLAWED_SHARE]
    return Strip(
        entry,
        frames,
        pictures.wave(sound),
        pictures.heatmaps(drawings),
        labels=split.label_names(entry, contents),
        captions=contents.captions,
        lanes=[lanes(each, drawn, facts) for each, drawn in drawings.items() if isinstance(drawn, TimedWords)],
        values={each.name: drawn for each, drawn in drawings.items() if isinstance(drawn, str)},
        flaws=[flaw for flaw in flaws if flaw != Defect.FROZEN or Defect.BLACK not in flaws],
    )


def scored_flaws(description: Description) -> list[Defect]:
    """Return the flaws that the build has measured on every clip."""
    names = {each.name for each in description.fields if each.is_score and each.part}
    return [flaw for flaw in Defect if flaw in names]


def make_glimpse(split: Split, entry: Entry) -> Strip:
    """Return a small strip, for showing clips side by side."""
    contents, frames = split.contents(entry), []
    if entry.facts.frames and split.format.stores_frames:
        times, steps = contents.timestamps(), spread(entry.facts.frames, _GLIMPSED_FRAMES)
        images = zip(steps, contents.frames(steps), strict=True)
        frames = [pictures.thumbnail(image, times[step], _GLIMPSED_SIDE) for step, image in images]
    heatmaps = [] if frames else pictures.heatmaps(_drawings(split, contents))[:1]
    return Strip(entry, frames, pictures.wave(contents.mono(entry.facts.sample_rate)), heatmaps)


@dataclass(frozen=True)
class Drawn:
    strips: dict[str, Strip]
    damage: dict[str, str]
    """What is wrong with the records that could not be drawn. This and `strips` go by id."""
    num_unread: int
    """Records that were left out, as too much to read."""


def draw(make: Callable[[Split, Entry], Strip], split: Split, entries: Sequence[Entry], most_bytes: int) -> Drawn:
    """Draw the first of these records, up to `most_bytes` together, or else one."""
    unique = list({entry.id: entry for entry in entries}.values())
    read = unique[: max(sum(total <= most_bytes for total in accumulate(entry.length for entry in unique)), 1)]

    def strip_or_damage(entry: Entry) -> Strip | str:
        try:
            return make(split, entry)
        except DatasetError as error:
            return str(error)

    results = dict(
        zip((entry.id for entry in read), parallel_map(strip_or_damage, read, split.paths.output), strict=True)
    )
    return Drawn(
        strips={clip_id: result for clip_id, result in results.items() if isinstance(result, Strip)},
        damage={clip_id: result for clip_id, result in results.items() if isinstance(result, str)},
        num_unread=len(unique) - len(read),
    )

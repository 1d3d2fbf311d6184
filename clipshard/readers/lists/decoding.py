"""Decodes as much of a row's video as one item needs. This runs in a decoder process."""

from contextlib import closing, nullcontext
from dataclasses import replace
from typing import NamedTuple

from clipshard import heartbeat
from clipshard.errors import Reason, VideoError
from clipshard.links.address import is_link
from clipshard.manifest.locate import find
from clipshard.manifest.subtitles.video import VideoSubtitles
from clipshard.media.decoding.clips import Media
from clipshard.media.decoding.interface import DecodePass, Decoder, first_trusted
from clipshard.media.decoding.output import FrameList
from clipshard.media.image_folder import ImageFolder
from clipshard.media.sampling import Span
from clipshard.media.sound.sound_file import SoundFile
from clipshard.media.units import MICROSECONDS
from clipshard.readers.items.batches import Draft, Undecoded
from clipshard.readers.lists.features import parts_of
from clipshard.readers.lists.task import MakeItem
from clipshard.readers.videos.media import SoundMedia, VideoMedia
from clipshard.readers.videos.opening import Opened, decoding, open_video
from clipshard.records.annotations.fields import SUBTITLES
from clipshard.records.facts import ClipFacts
from clipshard.records.record_format import owned
from clipshard.records.rows import Row
from clipshard.settings import Settings
from clipshard.steps.plan.clip import Clip
from clipshard.steps.plan.trimmed import check_trimmed, listed_length
from clipshard.steps.producers.decoded import facts_of
from clipshard.steps.producers.sound_only import recording_in, sound_of, times_of


class _Subject(NamedTuple):
    id: str
    source: str
    label: tuple[int, ...]
    facts: ClipFacts


def draft_of(task: MakeItem) -> Draft:
    """Raise VideoError if the row has no such item."""
    with heartbeat.waiting_for_storage():
        file = open_video(task.row.location, task.recipe.settings)
    with closing(file):
        if SUBTITLES in task.recipe.fields and SUBTITLES.name in task.maker.outputs:
            task = replace(task, row=_with_subtitles(task))
        span = Span.of(task.row.start_us, task.row.end_us)
        return _of_video(task, file, span) if task.recipe.decodes_frames else _of_sound(task, file, span)


def facts_of_row(row: Row, settings: Settings) -> ClipFacts:
    """Return what is known of a row's frames, of which it decodes as few as it can."""
    with heartbeat.waiting_for_storage():
        file, span = open_video(row.location, settings), Span.of(row.start_us, row.end_us)
    with closing(file), decoding(file, settings) as decoder:
        return first_trusted(
            decoder, span, lambda each: _facts(VideoMedia.sampled(each, span, settings), span, decoder)
        )


def _facts(media: VideoMedia, span: Span, decoder: Decoder) -> ClipFacts:
    return facts_of(Media.of(span, media.samples, media.geometry, FrameList(), None), decoder.header, media.settings)


def _with_subtitles(task: MakeItem) -> Row:
    settings, location = task.recipe.settings, task.row.location
    with heartbeat.waiting_for_storage():
        location = location if is_link(location) else find(location, settings)[0]
        row = VideoSubtitles(location, None, settings, lambda parse: parse.run(settings)).added_to(task.row)
    if row.problem:
        raise VideoError(Reason.BAD_ROW, row.problem)
    return row


def _of_video(task: MakeItem, file: Opened, span: Span) -> Draft:
    settings = task.recipe.settings

    def read(attempt: DecodePass) -> Draft:
        if listed_length(task.row):
            check_trimmed(task.row, round((attempt.timeline.end or decoder.end()) * MICROSECONDS))
        media = VideoMedia.sampled(attempt, span, settings)
        return _draft(task, _facts(media, span, decoder), media)

    with decoding(file, settings) as decoder:
        return first_trusted(decoder, span, read, confirms="frames" in task.maker.outputs)


def _of_sound(task: MakeItem, file: Opened, span: Span) -> Draft:
    row, settings = task.row, task.recipe.settings
    with nullcontext(file) if isinstance(file, ImageFolder) else recording_in(file, row.location, settings) as source:
        if listed_length(row):
            check_trimmed(row, round(source.end() * MICROSECONDS))
        end, sound = sound_of(source, span)
        media = SoundMedia(span.start, end, settings, lambda: sound, on_grid=isinstance(source, SoundFile))
        return _draft(task, times_of(span, end), media)


def _draft(task: MakeItem, facts: ClipFacts, media: SoundMedia) -> Draft:
    """Make the record that a build would, but for its frames and sound, and read it with the media in their place."""
    recipe, maker, rate = task.recipe, task.maker, task.recipe.settings.sample_rate
    if recipe.settings.decode_audio:
        count = round((media.end - media.start) * rate)
        facts = replace(facts, sample_rate=rate, num_samples=count, audio_channels=recipe.settings.audio_channels)
        if recipe.settings.missing_audio == "fail":
            media.sound()
    if not maker.fits(facts.height, facts.width):
        raise VideoError(Reason.UNSUPPORTED, maker.misfit(f"its {facts.height}x{facts.width} frames"))
    clip = Clip(task.row, 0, 0, facts, recipe.format, "", None).with_own_annotations()
    needed = {*maker.outputs, *([maker.steps.field.name] if maker.steps.field else ())}
    parts = parts_of([each for each in recipe.features if each.name in needed], clip, lambda: media.mono(rate))
    contents = recipe.format.read(replace(clip, parts=parts).record(), facts, f"The clip {clip.id!r}")
    subject = _Subject(clip.id, clip.row.video_path, clip.row.label_numbers, facts)
    draft = maker.draft(subject, contents, media, task.draw, task.text)
    return Draft({key: value if isinstance(value, Undecoded) else owned(value) for key, value in draft.items()})

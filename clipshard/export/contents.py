"""Says in Markdown what one split's export holds, for its card."""

from collections import Counter
from collections.abc import Iterator

from clipshard.dataset.split import Split
from clipshard.export.job import Export
from clipshard.export.samples import SOUND, VIDEO
from clipshard.notes import note_sentences
from clipshard.text import counted, duration, printable

_COLUMNS = ("height", "width", "frames", "frame_rate", "sample_rate", "audio_channels", "start_us", "end_us")
_MOST_NAMED = 8


def contents_of(export: Export) -> str:
    """Nothing in it tells where the videos were, since the card may be published."""
    rows = (f"| {name} | {value} |" for name, value in _rows(export))
    head = f"## {_code(export.target.split)}\n\n| What | In {_code(export.target.pattern)} |\n| --- | --- |"
    notes = [
        f"- {sentence.partition('. ')[0].rstrip('.')}." for sentence in note_sentences(export.split.description.notes)
    ]
    return "\n".join([head, *rows, *[""] * bool(notes), *notes, ""])


def _rows(export: Export) -> Iterator[tuple[str, str]]:
    description, endings = export.split.description, export.target.endings
    found, seconds = _tallies(export.split)
    yield "Clips", f"{description.num_examples:,}, which last {duration(seconds)} in all"
    if VIDEO in endings:
        yield "Sizes, as height x width", _commonest(found["size"])
        yield "Frames", _commonest(found["frames"])
        yield "Frames a second", _commonest(found["rate"])
    if SOUND in endings:
        silent = f". It is silence in {counted(description.num_silent, 'clip')}" * bool(description.num_silent)
        yield "Sound", _commonest(found["sound"]) + silent
    if (captioned := export.captioned_clips) is not None:
        yield "Clips with a caption", f"{captioned:,}"
    if description.labels:
        yield "Classes", f"{description.num_classes:,}"
    if description.fields:
        yield "Other values", ", ".join(_code(field.name) for field in description.fields)
    if description.dropped:
        yield "Left out", ", ".join(f"{count:,} by {_code(rule)}" for rule, count in description.dropped.items())


def _tallies(split: Split) -> tuple[dict[str, Counter[str]], float]:
    found, seconds = {name: Counter[str]() for name in ("size", "frames", "rate", "sound")}, 0.0
    for table in split.tables(_COLUMNS):
        for height, width, frames, rate, sample_rate, channels, start, end in zip(
            *(table[name].to_pylist() for name in _COLUMNS), strict=True
        ):
            found["size"][f"{height + height % 2}x{width + width % 2}"] += 1  # H.264 has no odd sides.
            found["frames"][str(frames)] += 1
            found["rate"][f"{round(rate, 2):g}"] += 1
            found["sound"][f"{'stereo' if channels == 2 else 'mono'} at {sample_rate:,} Hz"] += 1
            seconds += (end - start) / 1e6
    return found, seconds


def _commonest(counts: Counter[str]) -> str:
    if len(counts) == 1:
        return next(iter(counts))
    named = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_MOST_NAMED]
    rest = counts.total() - sum(count for _, count in named)
    return ", ".join(
        f"{value} ({counted(count, 'clip')})" for value, count in [*named, *[("others", rest)] * bool(rest)]
    )


def _code(text: str) -> str:
    """A user's text stays text, and stays within its cell."""
    return "`" + printable(text).replace("`", "'").replace("|", "\\|") + "`"

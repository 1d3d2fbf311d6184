"""Reads SubRip, WebVTT and ASS files, as loosely as players do."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from clipshard import heartbeat
from clipshard.manifest.subtitles.cues import BadSubtitles, Cue, Transcript, spoken
from clipshard.manifest.subtitles.markup import ass_runs, subrip_runs, webvtt_runs
from clipshard.media.units import MICROSECONDS
from clipshard.notes import Note

_FRACTION = r"(?: ?[,.] ?\d{1,9}+)"
_TIME = rf"-?\d{{1,4}} ?: ?\d{{1,4}}(?: ?: ?\d\d?(?:{_FRACTION}|:\d{{3}})?+|{_FRACTION})"
"""It has hours or a fraction. `16:9` is none."""
_ARROW = r"(?:[-\u2013\u2014]{1,3} ?(?:>|&gt;)|\u2192)"
_TIMING = re.compile(rf"\s*+(?P<start>{_TIME})\s*+{_ARROW}\s*+(?P<end>{_TIME})(?P<rest>\s.*)?")
_TIMING_LIKE = re.compile(rf"\s*+{_TIME}\s*+{_ARROW}|(?!NOTE)(?=\s*+-?\d++:\d|.*?\d:\d\d[:.,]\d).*?-->")
_CUE_SETTINGS = re.compile(r"(\s++[^\s:]++:\S++)*+\s*+")
_NUMBER = re.compile(r"\s*+\d++\s*+")
_OTHER_BLOCK = re.compile(r"\s*+(NOTE|STYLE|REGION|(?i:WEBVTT))\b")
_ASS_FIELDS = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"
_LOST_STRETCH = "\0" * 16


class _Block(NamedTuple):
    """A line of times, and the lines up to the next."""

    timing: re.Match[str]
    lines: list[str]


def read_subtitle_text(text: str) -> Transcript:
    """The text tells its format, whatever the file's name."""
    if (hole := text.rstrip("\0\n").find(_LOST_STRETCH)) >= 0:
        raise _fault(text.count("\n", 0, hole) + 1, "the file is damaged, since a stretch of it is NUL characters.")
    lines = text.replace("\0", "").replace("\ufeff", "").split("\n")
    first = next(filter(None, map(str.strip, lines)), "").upper()
    if first.startswith(("[", ";")) and any(line.strip().lower() == "[events]" for line in lines):
        return Transcript(spoken(_ass_cues(lines)))
    is_webvtt = first.startswith("WEBVTT")
    head, blocks = _blocks(lines, is_webvtt)
    if first and not (blocks or is_webvtt):
        raise BadSubtitles("this is not SubRip (.srt), WebVTT (.vtt) or ASS (.ass). Convert it to one of them.")
    has_milliseconds = any(re.search(r"[,.] ?\d{3}\b", block.timing[0]) for block in blocks)
    cues, has_strays = [], bool(_paragraphs(["", *head]))
    for timing, own in blocks:
        heartbeat.beat()
        if is_webvtt:
            paragraphs = _paragraphs(own)
            runs, has_strays = webvtt_runs("".join(paragraphs[:1])), has_strays or len(paragraphs) > 1
        else:
            rest = timing["rest"] or ""
            runs = subrip_runs("\n".join(own if _CUE_SETTINGS.fullmatch(rest) else [rest, *own]))
        start, end = (_microseconds(time, has_milliseconds) for time in timing.group("start", "end"))
        cues.append(Cue(start, end, runs))
    return Transcript(spoken(cues), (Note.STRAY_TEXT,) if has_strays else ())


def _blocks(lines: Sequence[str], is_webvtt: bool) -> tuple[list[str], list[_Block]]:
    """Return the lines before the first cue, and the cues. Any line of times starts one, wherever it stands."""
    head: list[str] = []
    blocks: list[_Block] = []
    above, is_numbered = head, True
    for number, line in enumerate(lines, 1):
        if timing := _TIMING.fullmatch(line):
            had_name = _take_name(above, not blocks, is_numbered, is_webvtt)
            is_numbered = is_numbered if blocks else had_name
            blocks.append(_Block(timing, above := []))
        elif _TIMING_LIKE.match(line) or (re.match(r"\d+:\d+:", line) and _ends_in_number(above)):
            example = "00:01:02,500 --> 00:01:04,000".replace(",", "." if is_webvtt else ",")
            raise _fault(number, f"write the times as {example}.")
        else:
            above.append(line)
    return head, blocks


def _ends_in_number(lines: list[str]) -> bool:
    return bool(lines and _NUMBER.fullmatch(lines[-1])) and not "".join(lines[-2:-1]).strip()


def _take_name(above: list[str], is_first: bool, is_numbered: bool, is_webvtt: bool) -> bool:
    """Take a cue's number or name off the lines above its times, and tell whether it had one.

    A name has a blank line above it and none below, and in SubRip is not all that the cue before says.
    A number needs only one of the two, if the cues have numbers.
    """
    last = next((place for place in reversed(range(len(above))) if above[place].strip()), None)
    if last is None:
        return False
    is_apart, is_attached = not above[last - 1].strip() if last else is_first, last == len(above) - 1
    may_be_name = is_webvtt or is_first or _NUMBER.fullmatch(above[last]) or "".join(above[:last]).strip()
    if (is_apart and is_attached and may_be_name) or (
        is_numbered and (is_apart or is_attached) and _NUMBER.fullmatch(above[last])
    ):
        del above[last:]
        return True
    return False


def _paragraphs(lines: Sequence[str]) -> list[str]:
    """Return the texts between empty lines, without WebVTT's headers, comments and styles.

    A line of spaces parts no paragraph, since YouTube's cues hold such lines, but a comment may start after one.
    """
    paragraphs = []
    for place, (_, group) in enumerate(groupby(lines, bool)):
        kept: list[str] = []
        may_start = place > 0
        for line in group:
            if may_start and _OTHER_BLOCK.match(line):
                break
            may_start = not line.strip() and (may_start or bool(kept))
            kept.append(line)
        paragraphs.append("\n".join(kept))
    return [paragraph for paragraph in paragraphs if paragraph.strip()]


def _ass_cues(lines: Sequence[str]) -> Iterator[Cue]:
    fields = _fields(_ASS_FIELDS)
    for number, line in enumerate(lines, 1):
        heartbeat.beat()
        kind, _, content = line.partition(":")
        if (kind := kind.strip().lower()) == "format" and "text" in _fields(content):
            fields = _fields(content)
        elif kind == "dialogue":
            event = dict(zip(fields, content.split(",", len(fields) - 1), strict=False))
            times = [event.get(name, "").strip() for name in ("start", "end")]
            if "text" not in event or not all(re.fullmatch(_TIME, time) for time in times):
                raise _fault(number, "an event needs all fields of the Format line, with times such as 0:01:02.50.")
            yield Cue(_microseconds(times[0]), _microseconds(times[1]), ass_runs(event["text"]))


def _fields(names: str) -> list[str]:
    return [name.strip().lower() for name in names.split(",")]


def _microseconds(time: str, has_milliseconds: bool = False) -> int:
    """Among times in milliseconds, `01,5` has lost its zeros in front, and players read it as 1.005 s."""
    parts = re.findall(r"\d+", time)
    fraction = parts.pop() if re.search(r"[,.]|:\d{3}$", time) else ""
    seconds = sum(int(part) * 60**place for place, part in enumerate(reversed(parts)))
    fraction = fraction.zfill(3 if has_milliseconds else 0).ljust(6, "0")[:6]
    return (seconds * MICROSECONDS + int(fraction)) * (-1 if time.startswith("-") else 1)


def _fault(line: int, cause: str) -> BadSubtitles:
    return BadSubtitles(f"line {line}: {cause}")

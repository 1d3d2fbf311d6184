"""A clip carries its own annotations alone, and ends with what it would have had from the whole row."""

import random
from collections import Counter

import pytest

from clipshard.manifest.pieces import RowPieces
from clipshard.manifest.subtitles.cues import BadSubtitles
from clipshard.manifest.subtitles.files import read_subtitle_text
from clipshard.records.annotations.clip import notes_of, within
from clipshard.records.facts import ClipFacts
from clipshard.records.rows import AnnotatedSpan, Box, Row, Subtitle


@pytest.mark.parametrize("seed", range(5))
def test_pieces_give_the_clips_and_the_notes_of_the_whole_row(seed):
    rng = random.Random(seed)

    def times():
        start = rng.randrange(110)
        return {"start_us": start, "end_us": max(0, start + rng.choice([-3, 0, 1, 2, 7, 8, 16, 100]))}

    row = Row(
        *(0, "a", "a", "a"),
        segments=tuple(AnnotatedSpan(**times(), label=str(n), label_number=n) for n in range(60)),
        subtitles=tuple(Subtitle(**times(), text=str(n)) for n in range(60)),
        boxes=tuple(Box(time_us=rng.choice([None, *range(110)]), left=0, top=0, right=1, bottom=1) for _ in range(60)),
    )
    pieces = RowPieces(row)
    for segment in range(10):
        facts = ClipFacts(10 * segment, 10 * segment + 10, frames=1, height=2, width=2)
        piece = pieces.piece(facts.start_us, facts.end_us, segment, 10)
        assert within(piece, facts) == within(row, facts)
        notes = (Counter(notes_of(each, facts, segment == 0, is_last_piece=segment == 9)) for each in (piece, row))
        assert next(notes) == next(notes)


def test_a_piece_of_a_long_video_carries_only_what_it_overlaps():
    cues = [Subtitle(start_us=n, end_us=n + 1, text="") for n in range(10_000)]
    whole = Subtitle(start_us=0, end_us=10_000, text="")
    piece = RowPieces(Row(0, "a", "a", "a", subtitles=(whole, *cues))).piece(500, 502, 250, 5000)
    assert piece.subtitles == (whole, cues[500], cues[501])


@pytest.mark.parametrize(
    "line", ["-->" * 100_000, "1:1" * 100_000, "1:1" + "-" * 300_000], ids=["arrows", "times", "dashes"]
)
def test_a_very_long_line_is_refused_in_one_pass(line):
    with pytest.raises(BadSubtitles, match="not SubRip"):
        read_subtitle_text(line)

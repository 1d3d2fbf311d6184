"""Subtitle files as people save them, and subtitle tracks."""

import pytest

from clipshard.annotations.subtitles import VideoSubtitles
from clipshard.rows import Row
from clipshard.settings.config import resolve
from support.subtitles import with_tracks
from support.videos import make_video

SRT = "1\n00:00:01,000 --> 00:00:02,500\n<i>Café</i> & co\ntwo\n\n2\n00:00:03,000 --> 00:00:04,000\nIt is\n42\n"
VTT = """WEBVTT
Kind: captions

STYLE
::cue { color: red }

intro
00:01.000 --> 00:02.500 align:start position:0%
<v Ann>Café<00:00:01.500><c> &amp;</c><00:00:01.900><c> co</c>
two

NOTE not spoken

second
00:00:03.000 --> 00:00:04.000
It is
42
"""
EXPECTED = [(1_000_000, 2_500_000, "Café & co\ntwo"), (3_000_000, 4_000_000, "It is\n42")]


def with_subtitles(row, location, settings):
    return VideoSubtitles(location, None, settings, lambda task: task.run(settings)).added_to(row)


def said(row):
    assert row.problem is None
    return [(each.start_us, each.end_us, each.text) for each in row.subtitles]


@pytest.fixture
def load(tmp_path):
    def load(content, start_us=0, **settings):
        if content is not None:
            (tmp_path / "a.srt").write_bytes(content if isinstance(content, bytes) else content.encode())
        row = Row(0, "a", "a.mp4", "a.mp4", start_us, subtitle_path="a.srt", root=str(tmp_path))
        return with_subtitles(row, "a.mp4", resolve({"subtitles": "{video_stem}.srt", **settings}))

    return load


@pytest.mark.parametrize("text", [SRT, VTT], ids=["srt", "vtt"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_gives_its_plain_text_however_it_was_saved(load, text, encoding, newline):
    row = load(text.replace("\n", newline).encode(encoding))
    assert (said(row), row.notes) == (EXPECTED, ())


def test_a_guessed_encoding_is_counted_and_a_named_one_is_not(load):
    guessed, named = load(SRT.encode("cp1252")), load(SRT.encode("mac_roman"), encoding="mac_roman")
    assert (said(guessed), guessed.notes) == (EXPECTED, ("guessed_encoding",))
    assert (said(named), named.notes) == (EXPECTED, ())


def test_a_row_carries_only_the_subtitles_that_touch_it(load):
    assert said(load(SRT, start_us=2_500_000)) == EXPECTED[1:]


@pytest.mark.parametrize("text", [SRT.replace("02,500", "00,500"), VTT.replace("02.500", "00.500")])
def test_a_backward_subtitle_stays_backward_so_that_it_is_counted(load, text):
    assert said(load(text))[0][:2] == (1_000_000, 500_000)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file. To build such videos without any, set missing_subtitles"),
        (SRT.replace("03,000 -->", "03,000 ->"), "line 7: write the times as 00:01:02,500 --> "),
        (SRT.replace("04,000", "04"), "line 7: write the times"),
        (VTT.replace("\ntwo", "\n\ntwo"), "line 16: this cue can't be reached"),
        ("<html>Not found</html>", "neither SubRip"),
        (b"\x81\x8d\xff", "set encoding"),
    ],
)
def test_a_bad_file_fails_its_row_and_says_where(load, content, cause):
    problem = load(content).problem
    assert "a.srt: " in problem
    assert cause in problem


@pytest.mark.parametrize("content", [None, "", "WEBVTT\n"])
def test_a_video_may_have_no_subtitles(load, content):
    assert said(load(content, missing_subtitles="empty")) == []


def test_an_embedded_track_is_chosen_by_number_or_language_and_is_on_the_clips_clock(tmp_path):
    plain = make_video(tmp_path / "plain.mp4", seconds=0.2)
    (tmp_path / "en.srt").write_text(SRT)
    (tmp_path / "de.srt").write_text(SRT.replace("It is", "Es ist"))
    video = with_tracks(tmp_path / "a.mkv", plain, {"eng": tmp_path / "en.srt", "ger": tmp_path / "de.srt"})

    def embedded(path, track=None):
        settings = resolve({"subtitles": "embedded", "subtitle_track": track})
        return with_subtitles(Row(0, "a", "a", "a"), str(path), settings)

    assert said(embedded(video)) == EXPECTED
    assert [said(embedded(video, track))[1][2] for track in (1, "de")] == ["Es ist\n42"] * 2
    assert "Its tracks are eng, ger" in embedded(video, "fr").problem
    assert "no subtitle track" in embedded(plain).problem

"""Subtitle files as people save them, and subtitle tracks."""

import shutil
import subprocess

import pytest

from clipshard.manifest.subtitles.files import read_subtitle_text
from clipshard.manifest.subtitles.video import VideoSubtitles
from clipshard.pipeline import build
from clipshard.records.rows import Row
from clipshard.settings.config import resolve
from support.subtitles import ass, with_tracks, youtube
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


def embedded(path, track=None):
    settings = resolve({"subtitles": "embedded", "subtitle_track": track})
    return with_subtitles(Row(0, "a", "a", "a"), str(path), settings)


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
        (SRT.replace("03,000 -->", "03,000 -"), "line 7: write the times as 00:01:02,500 --> "),
        (SRT.replace("04,000", "O4,000"), "line 7: write the times"),
        (SRT.replace("04,000", "04:12"), "line 7: write the times"),
        (SRT[: SRT.index("03,000")], "line 7: write the times"),
        (VTT.replace("00:00:04.000", "soon"), "line 15: write the times as 00:01:02.500 --> "),
        (SRT.replace("two\n\n2\n00:00:03", "\0" * 512), "line 4: the file is damaged"),
        ("[Script Info]\n[Events]\nDialogue: 0,0:00:01.00,0:00:02.00,Hello\n", "line 3: an event needs all fields"),
        ("<html>Not found</html>", "not SubRip"),
        (SRT.encode("utf-16-le"), "lacks its byte-order mark"),
        (b"\x81\x8d\xff", "set encoding"),
    ],
)
def test_a_bad_file_fails_its_row_and_says_where(load, content, cause):
    problem = load(content).problem
    assert "a.srt: " in problem
    assert cause in problem


@pytest.mark.parametrize("content", [None, "", "WEBVTT\n"])
def test_a_video_may_have_no_subtitles(load, content):
    row = load(content, missing_subtitles="empty")
    assert (said(row), row.notes) == ([], ("no_subtitles",))


def test_videos_without_subtitles_are_counted_once_each_whatever_their_rows_and_clips(tmp_path):
    for name in "abc":
        make_video(tmp_path / f"{name}.mp4", seconds=1.5)
    (tmp_path / "a.srt").write_text(SRT)
    (tmp_path / "b.en.srt").write_text(SRT)
    (tmp_path / "train.csv").write_text("video_path\na.mp4\nb.mp4\nb.mp4\nc.mp4\n")
    settings = {"subtitles": "{video_stem}.srt", "missing_subtitles": "empty", "segment_seconds": 0.5}
    description = build(tmp_path / "train.csv", tmp_path / "out", keep="start_us > 0", workers=1, **settings)
    assert description["notes"]["no_subtitles"] == 2


def test_an_embedded_track_is_chosen_by_number_or_language_and_is_on_the_clips_clock(tmp_path):
    plain = make_video(tmp_path / "plain.mp4", seconds=0.2)
    (tmp_path / "en.srt").write_text(SRT)
    (tmp_path / "de.srt").write_text(SRT.replace("It is", "Es ist"))
    video = with_tracks(tmp_path / "a.mkv", plain, [("eng", tmp_path / "en.srt"), ("ger", tmp_path / "de.srt")])

    assert said(embedded(video)) == EXPECTED
    assert [said(embedded(video, track))[1][2] for track in (1, "de")] == ["Es ist\n42"] * 2
    assert "Its tracks are eng, ger" in embedded(video, "fr").problem
    assert "no subtitle track" in embedded(plain).problem


@pytest.mark.parametrize("mark", [{"disposition": "forced"}, {"title": "Signs & Songs"}])
def test_a_track_of_signs_and_foreign_speech_gives_way_to_the_full_one_of_its_language(tmp_path, mark):
    files = [tmp_path / f"{text}.srt" for text in ("Exit", "Hallo", "Hello")]
    for file in files:
        file.write_text(f"1\n00:00:00,100 --> 00:00:00,200\n{file.stem}\n")
    plain = make_video(tmp_path / "plain.mp4", seconds=0.2)
    video = with_tracks(tmp_path / "a.mkv", plain, zip(["eng", "ger", "eng"], files, strict=True), **mark)
    assert [said(embedded(video, track))[0][2] for track in (None, "en", 0)] == ["Hello", "Hello", "Exit"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\n<i>{x}</i> if a < b\n", "{x} if a < b"),
        ("a.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\n<v A>It&#x27;s {x}\n", "It's {x}"),
        ("a.ass", ass(r"0:00:01.00,0:00:02.00,{\p2}m 0 0 l 9 9{\p0}Stop, {a note}now"), "Stop, now"),
    ],
)
def test_a_track_reads_as_its_file_does(tmp_path, load, name, content, expected):
    (tmp_path / name).write_text(content)
    plain = make_video(tmp_path / "plain.mp4", seconds=0.2)
    video = with_tracks(tmp_path / "a.mkv", plain, [("eng", tmp_path / name)])
    assert said(embedded(video)) == said(load(content)) == [(1_000_000, 2_000_000, expected)]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
def test_automatic_captions_that_a_downloader_converted_and_embedded_give_each_line_once(tmp_path):
    lines = ["so first we", "take {1, 2}", "take {1, 2}", "and stop"]
    (tmp_path / "a.vtt").write_text(youtube(lines))
    plain = make_video(tmp_path / "plain.mp4", seconds=0.2)
    subprocess.run(["ffmpeg", "-v", "error", "-i", tmp_path / "a.vtt", tmp_path / "a.srt"], check=True)
    options = ["-c", "copy", "-c:s", "mov_text", tmp_path / "a.mp4"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", plain, "-i", tmp_path / "a.vtt", *options], check=True)
    converted = read_subtitle_text((tmp_path / "a.srt").read_text()).subtitles
    assert [each.text for each in converted] == [text for *_, text in said(embedded(tmp_path / "a.mp4"))] == lines

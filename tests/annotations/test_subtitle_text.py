"""The words and times that subtitle files give, as their authors meant them."""

import pytest

from clipshard.manifest.subtitles.files import read_subtitle_text
from support.subtitles import ass, youtube

SRT = "1\n00:00:01,000 --> 00:00:02,500\nOne\nline two\n\n2\n00:00:03,000 --> 00:00:04,000\nIt is\n42\n"
VTT = "WEBVTT\n\n00:01.000 --> 00:02.500\nOne\nline two\n\n00:03.000 --> 00:04.000\nIt is\n42\n"
SECOND = "00:03.000 --> "
LOOSE = {
    "no numbers": SRT.replace("1\n", "", 1).replace("\n2\n", "\n"),
    "no empty lines": SRT.replace("\n\n", "\n"),
    "double spacing": SRT.replace("\n", "\n\n"),
    "empty lines above the text alone": SRT.replace("1\n", "", 1).replace("\n\n2\n", "\n").replace("0\n", "0\n\n"),
    "an empty line in a cue": SRT.replace("One\n", "One\n\n"),
    "an empty line before the text": SRT.replace("500\n", "500\n\n"),
    "blanks at the ends of lines": SRT.replace("\n", " \t\n"),
    "no-break spaces": SRT.replace(" ", "\xa0"),
    "indented": "".join(f"  {line}\n" for line in SRT.split("\n")),
    "numbers with stops": SRT.replace("1\n", "1.\n", 1).replace("\n2\n", "\n2.\n"),
    "points": SRT.replace(",", "."),
    "colons": SRT.replace(",", ":"),
    "short fields": SRT.replace("00:00:0", "0:0:"),
    "hundredths": SRT.replace("0 -->", " -->").replace("0\n", "\n"),
    "microseconds": SRT.replace("0 -->", "0000 -->").replace("0\n", "0000\n"),
    "whole seconds": SRT.replace(",000", ""),
    "no hours": SRT.replace("00:00:", "00:"),
    "short arrows": SRT.replace("-->", "->"),
    "tight arrows": SRT.replace(" --> ", "-->"),
    "a translator's spaces": SRT.replace(":", ": ").replace("-->", "\u2014>"),
    "coordinates": SRT.replace("500\n", "500  X1:63 X2:223 Y1:43 Y2:58\n"),
    "text after the times": SRT.replace("500\n", "500 "),
    "out of order": "\n\n".join(reversed(SRT.strip().split("\n\n"))),
    "files joined": SRT.replace("\n2\n", "\n\ufeff1\n"),
    "NULs": SRT.replace("line", "li\0ne") + "\0" * 100,
    "WebVTT with commas": VTT.replace(".", ","),
    "WebVTT with no header": VTT.removeprefix("WEBVTT\n\n"),
    "WebVTT with no empty lines": VTT.replace("\n\n", "\n"),
    "WebVTT in lower case after an empty line": "\n" + VTT.replace("WEBVTT", "webvtt - a title"),
    "WebVTT with a name after a line of spaces": VTT.replace(f"\n{SECOND}", f" \nsecond cue\n{SECOND}"),
    "WebVTT with a comment after a line of spaces": VTT.replace(f"\n{SECOND}", f" \nNOTE check\n \n{SECOND}"),
    "WebVTT with times in a comment": VTT + "\nNOTE 00:05.000 --> 00:06.000 was cut\n",
    "WebVTT with a region": VTT.replace("\n\n", "\n\nREGION\nid:top\n\n", 1),
    "pieces of a stream": VTT + "\n" + VTT.replace("WEBVTT", "WEBVTT\nX-TIMESTAMP-MAP=LOCAL:00:00:00.000,MPEGTS:0"),
    "ASS": ass(r"0:00:01.00,0:00:02.50,{\i1}One\Nline\htwo", r"0:00:03.00,0:00:04.00,It\nis\N42"),
    "ASS in layers": ass(r"0:00:03.00,0:00:04.00,It is\N42", *[r"0:00:01.00,0:00:02.50,One\Nline two"] * 2)
    + "Comment: 0,0:00:00.00,0:00:09.00,Default,,0,0,0,,template\n",
    "SSA with its own fields": "[Script Info]\n[Events]\nFormat: Marked, End, Start, Text\n"
    "Dialogue: Marked=0,0:00:02.50,0:00:01.00,One\\Nline two\nDialogue: Marked=0,0:00:04.00,0:00:03.00,It is\\N42",
}


def said(text):
    return [(each.start_us / 1e6, each.end_us / 1e6, each.text) for each in read_subtitle_text(text).subtitles]


def texts(text):
    return [text for *_, text in said(text)]


def srt(*cues):
    """Cue n is shown from n s to the start of the next."""
    return "".join(f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{cue}\n\n" for n, cue in enumerate(cues))


@pytest.mark.parametrize("form", LOOSE)
def test_a_loose_file_gives_what_a_clean_one_does(form):
    assert said(LOOSE[form]) == [(1, 2.5, "One\nline two"), (3, 4, "It is\n42")]
    assert read_subtitle_text(LOOSE[form]).notes == ()


def test_a_number_that_ends_a_cue_is_text():
    cues = (
        "00:00:01,000 --> 00:00:02,000\n7\n\n00:00:03,000 --> 00:00:04,000\nRoom\n8\n00:00:05,000 --> 00:00:06,000\n9"
    )
    assert texts(cues) == ["7", "Room\n8", "9"]
    assert texts("0:0:1 --> 0:0:2\n\nhi\n0:0:2 --> 0:0:3\n\nyo\n") == ["hi", "yo"]
    assert texts(srt("3", "", "1")) == ["3", "1"]


def test_milliseconds_without_their_zeros_and_times_before_the_start_are_read_as_players_do():
    assert said("1\n-00:00:00,500 --> 00:00:01,50\nEarly\n") == [(-0.5, 1.05, "Early")]


def test_text_outside_the_cues_of_webvtt_is_left_out_and_counted():
    found = read_subtitle_text(VTT.replace("\nline two", "\n\nline two"))
    assert ([each.text for each in found.subtitles], found.notes) == (["One", "It is\n42"], ("stray_text",))


@pytest.mark.parametrize(
    ("cue", "text"),
    [
        ("if a < b and c > d", "if a < b and c > d"),
        ("x<y and y>z, a<b or c>d", "x<y and y>z, a<b or c>d"),
        ("I <3 you >> NEXT", "I <3 you >> NEXT"),
        ("go A --> B at 10:30", "go A --> B at 10:30"),
        ("1:23:45.6 is the record", "1:23:45.6 is the record"),
        ("f(x) = {x: 1} and {b}", "f(x) = {x: 1} and {b}"),
        (r"open C:\New\home", r"open C:\New\home"),
        ("AT&T, R&D; &lt;i&gt; &amp;amp;", "AT&T, R&D; <i> &amp;"),
        ("caf&eacute; &#8364;5 &#x1F600;", "café €5 😀"),
        ('{\\an8}<font color="#ff0000"><B>Red</B></font><br/>line', "Red\nline"),
        ("<v.loud Dr. Who><c.yellow.bg_blue>Run</c></v> <lang en-GB>now</lang> <blink>go</blink>", "Run now go"),
        ("<ruby>漢<rt>かん</rt>字<rp>(</rp><rt>じ</rt><rp>)</rp></ruby>を<ruby>書<rt>か</ruby>く", "漢字を書く"),
        ("NOTE the time", "NOTE the time"),
        (" \nREGION is big\nWEBVTT is a format", "REGION is big\nWEBVTT is a format"),
        ("Crop it\n16:9 → 4:3\n12:30 Tokyo -> Osaka", "Crop it\n16:9 → 4:3\n12:30 Tokyo -> Osaka"),
        ("9:00 --&gt; 17:00 open", "9:00 --> 17:00 open"),
    ],
)
@pytest.mark.parametrize("head", ["1", "WEBVTT\n"], ids=["srt", "vtt"])
def test_styling_goes_and_words_stay(head, cue, text):
    assert texts(f"{head}\n00:00:01.000 --> 00:00:02.000\n{cue}\n") == [text]


def test_subrip_has_habits_of_its_own():
    cues = ["<laughs> Yes", r"\h\hhello\Nthere", "{i}Soft{/i} {y:b}loud", "see ?a=1&copy=2"]
    assert texts(srt(*cues)) == ["<laughs> Yes", "hello\nthere", "Soft loud", "see ?a=1&copy=2"]


def test_a_drawing_gives_no_words():
    events = [
        r"{\an7\p1\pos(0,0)}m 0 0 b 1 2 3 4 5 6",
        r"Left{\p4}m 8 8 l 0 9{\c&HFF&}l 3 3{\p0} right",
        r"{\pbo2}\{a\}",
    ]
    assert texts(ass(*(f"0:00:0{n}.00,0:00:0{n}.50,{event}" for n, event in enumerate(events)))) == [
        "Left right",
        "{a}",
    ]


def test_automatic_captions_give_each_line_once_at_the_time_that_it_is_spoken():
    lines = ["[Music]", "", "[Music]", "yes", "yes", "yes we can", "", "we can do it"]
    assert said(youtube(lines)) == [(2 * n, 2 * n + 2, line) for n, line in enumerate(lines) if line]


@pytest.mark.parametrize(
    "cues",
    [
        ["ONE", "ONE\nTWO", "ONE\nTWO\nTHREE", "TWO\nTHREE\nFOUR"],
        ["ONE", "ONE TWO", "ONE TWO\nTHREE", "THREE FOUR"],
    ],
    ids=["roll-up", "word by word"],
)
def test_live_captions_give_each_word_once(cues):
    assert said(srt(*cues)) == [(0, 1, "ONE"), (1, 2, "TWO"), (2, 3, "THREE"), (3, 4, "FOUR")]


def test_captions_may_roll_in_a_part_of_a_track_across_pauses_and_without_spaces():
    plain = [f"line {n}" for n in range(8)]
    rolling = srt(*plain, "A", "A\nB", "B\nC").replace("0:09,000\n", "0:08,500\n")
    assert texts(rolling) == [*plain, "A", "B", "C"]
    assert texts(srt("你好", "你好世界", "你好世界再见")) == ["你好", "世界", "再见"]


def test_a_recognisers_stutter_makes_no_other_cue_roll():
    stutter = "5\n00:00:04,000 --> 00:00:04,000\nThank you.\n"
    cues = ["Wait.", "Wait. Come back.", "So.", "Thank you."]
    assert texts(srt(*cues) + stutter) == cues


def test_a_sentence_whose_words_light_up_in_turn_is_one_subtitle():
    cues = [
        "<u>We</u> are here",
        "We are here",
        "We <u>are</u> here",
        "We are <u>here</u>",
        "<u>Bye</u> now",
        "Bye <u>now</u>",
    ]
    assert said(srt(*cues)) == [(0, 4, "We are here"), (4, 6, "Bye now")]


@pytest.mark.parametrize(
    "cues",
    [
        ["No.", "No.", "No."],
        ["Row, row\nyour boat", "your boat\ngoes by", "and then", "it is gone"],
        ["No", "No way"],
    ],
)
def test_people_who_repeat_themselves_keep_their_words(cues):
    assert texts(srt(*cues)) == cues
    assert texts(srt('<font color="red">Thank you</font>', '<font color="blue">Thank you</font>')) == ["Thank you"] * 2


def test_a_link_loses_its_secret_though_it_is_written_with_references():
    (text,) = texts(srt("see https://example.com/a.mp4?x=1&amp;token=SECRET"))
    assert ("SECRET" in text, "example.com/a.mp4" in text) == (False, True)

"""Holds the WebVTT reader against a browser's, on files that the standard has an answer for."""

from clipshard.manifest.subtitles.files import read_subtitle_text

FILE = """WEBVTT a title
Kind: captions

NOTE
a comment on two lines

STYLE
::cue(b) { color: red }

first
00:01.000 --> 00:02.000 line:0 nonsense
<v.loud Ann Lee>It&#39;s <b.x>&quot;hot&quot</b> &amp;&nbsp;&lt;dry&gt; &euro;&#x35;
<unknown>{so}</unknown> <00:01.500><lang fr>d&eacute;j&agrave;</lang> &notacode; AT&T
00:02.000-->00:03.500
<ruby>東<rt>とう</rt>京<rt>きょう</ruby>へ

stray text

101:00:03.000 --> 101:00:04.000
7
"""
READ = """async text => {
    const track = Object.assign(document.createElement("track"), {src: URL.createObjectURL(new Blob([text]))});
    document.body.appendChild(document.createElement("video")).appendChild(track);
    track.track.mode = "hidden";
    await new Promise((loaded, failed) => Object.assign(track, {onload: loaded, onerror: failed}));
    return [...track.track.cues].map(cue => {
        const shown = cue.getCueAsHTML();
        shown.querySelectorAll("rt").forEach(reading => reading.remove());
        return [cue.startTime, cue.endTime, shown.textContent.replaceAll("\\xa0", " ")];
    });
}"""


def test_a_browser_shows_the_same_words_at_the_same_times(browser):
    shown = browser.new_context(offline=True).new_page().evaluate(READ, FILE)
    ours = [[each.start_us / 1e6, each.end_us / 1e6, each.text] for each in read_subtitle_text(FILE).subtitles]
    assert (len(shown), ours) == (3, shown)

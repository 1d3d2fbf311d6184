"""Whatever a list, label map, subtitle file, config or condition holds, it gives a result or an error of ours."""

import json

import pytest

from clipshard.curation.condition import parse_condition
from clipshard.errors import UsageError
from clipshard.manifest import read_manifest
from clipshard.manifest.label_map import read_label_map
from clipshard.manifest.subtitles.video import VideoSubtitles
from clipshard.records.rows import Row
from clipshard.settings.config import resolve
from support.fuzz import fuzz
from support.subtitles import ass, youtube

WORDS = [
    *(char.encode() for char in "\0\n\r\t \"'\\,;:.#|-=<>&()[]{}019\ufeff\u2028\u0663\u00b2\xa0"),
    *(b"\xff", b"\xe9", b"\n\n", b"null", b"true", b"NaN", b"1e999", b"1e-999", b"1j", b"9" * 30, b"\\ud800", b"..."),
    *(b"[]", b"{}", b'""', b"a.mp4", b"https://u:p@h/?t=", b"://[", b"1:", b"1 ", b"b''", b"{1}"),
]
ACTS = [{"at": [0, 2.5], "label": "sit", "score": 0.5}, {"at": ["0:03", "0:04"], "label": "run", "score": 1}]
ROW = {"video_path": "a.mp4", "caption": ["One", "Two"], "acts": ACTS, "boxes": [[[0, 0, 0.5, 1]], []], "at": [1, 2]}
CSV = 'id,video_path,start,end,label,caption,fps\n1,a.mp4,1.5,00:04,cat,"A cat,\n""asleep""",25\n2,b.mp4,,9,dog,,30\n'
ANNOTATED = {"span_columns": "acts.at", "span_label_column": "acts.label", "number_columns": "acts.score"}
ANNOTATED |= {"box_columns": "boxes", "box_time_column": "at"}
LISTS = {
    "plain": ([CSV, "Title\nsep=;\n# note\n" + CSV.replace(",", ";"), CSV.replace(",", "\t")], {}),
    "frames": (
        [CSV.replace("00:04", "100")],
        {"time_rate": "fps", "first_frame": 1, "path_template": "{id:03d}/{label?}", "number_columns": "end"},
    ),
    "json": (
        [json.dumps([ROW, ROW]), f"{json.dumps(ROW)}\n" * 3, json.dumps({"v": 1, "rows": {"a": ROW}}, indent=1)],
        ANNOTATED | {"merge_rows": True},
    ),
    "lists as text": (
        [";".join(ROW) + "\n" + (";".join(map(str, ROW.values())) + "\n") * 2],
        ANNOTATED | {"spans_as": "clips"},
    ),
    "keyed": ([json.dumps({"all": {"a": {"label": "x"}, "b": {"label": "y"}}})], {"path_template": "{json_key}"}),
    "no header": (["film,0902,0.1,0.1,0.6,0.9,12,0\nfilm,0903\n"], "ava"),
    "spaces": (['AB12 0.0 6.9##he says "hi".\nCD 7 8##he sits\n'], "charades_sta"),
}


def check(parse, samples, errors, quick=200, words=()):
    outcomes = fuzz(parse, [sample.encode() for sample in samples], errors, quick, [*WORDS, *words])
    print(outcomes)
    assert set(outcomes) == {"read", "refused"}


@pytest.fixture
def saved(tmp_path):
    def saved(data):
        (tmp_path / "train.txt").write_bytes(data)
        return str(tmp_path / "train.txt")

    return saved


@pytest.mark.parametrize("kind", LISTS)
def test_lists(saved, kind):
    samples, config = LISTS[kind]
    settings = resolve(config, {"csv_path": saved(b"")})
    check(lambda data: saved(data) and read_manifest(settings), samples, UsageError)


def test_label_maps(saved):
    samples = ["cat\ndog\n", "1 cat\n2 dog\n", "cat 3\ndog 4\n", "index,mid,name\n0,/m/a,A\n1,/m/b,B\n", '{"0": "cat"}']
    samples += ['["cat", "dog"]', 'item { name: "cat" id: 1 x { y: [1] } }\nlabel {\n name: "dog"\n label_id: 2\n}\n']
    check(lambda data: read_label_map(saved(data)), samples, UsageError, words=[b"x {", b"\\x"])


def test_subtitles(saved):
    settings = resolve({"subtitles": "{video_stem}.srt"})

    def parse(data):
        subtitles = VideoSubtitles("a.mp4", None, settings, lambda task: task.run(settings))
        row = subtitles.added_to(Row(0, "a", "a.mp4", "a.mp4", subtitle_path=saved(data)))
        if row.problem:
            raise UsageError(row.problem)
        assert all(each.text.encode() and abs(each.end_us) < 2**62 for each in row.subtitles)

    srt = "1\n00:00:01,000 --> 00:00:02,500 X1:1\n{\\an8}<i>Café</i> &amp;\\Nco\n\n2\n0:0:3.5 -> 0:0:4\n<rt>x</rt>42\n"
    samples = [srt, youtube(["a b", "", "c d", "e"]), ass(r"0:00:01.00,0:00:02.00,{\p1}m 0{\p0}Hi\N{x}you")]
    words = [b"-->", b"<b ", b"<v ", b"</", b"<c.", b"{\\p", b"&#", b"\\h", b"NOTE ", b"0:0:1 --> 0:0:2\na\n", b"a="]
    check(parse, samples, UsageError, 600, words)


def test_configs(saved):
    samples = ["fps: 12.5\nsize: 64x48 # small\nkeep: 'motion > 1'\nfeatures:\n  - kind: log_mel\nrow_filter: [a=b]\n"]
    check(lambda data: resolve(saved(data)), samples, UsageError, words=[b"&a ", b"*a", b"!!", b"- ", b"? ", b"<<: "])


def test_conditions():
    def parse(data):
        for clause in parse_condition(data.decode(errors="surrogateescape")):
            assert {clause.holds(dict.fromkeys(clause.names, number)) for number in (0.0, float("nan"))} <= {
                True,
                False,
            }

    samples = ["motion > 0.02 and black < 0.1", "not (1 < a * 2 <= b ** -c // 3 % 2 or has_audio)"]
    check(parse, samples, UsageError, words=[b" and a", b" not ", b"**9", b"+a", b"<a", b"/0", b" if "])

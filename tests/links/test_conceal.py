"""Secrets go from links inside other text, and from everything that a build writes."""

import json

import pyarrow.parquet
import pytest

import clipshard
from clipshard.links.conceal import conceal, conceal_all, conceal_in_prose
from support.datasets import context, examples, run
from support.videos import make_video


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("see https://a.com/v.mp4?X-Amz-Signature=SECRET now", "see https://a.com/v.mp4 now"),
        ("https://a.com/v?sig=SECRET is a cat. Is it?", "https://a.com/v is a cat. Is it?"),
        ("(from HTTP://me:SECRET@a.com/v?v=7&key=SECRET#SECRET).", "(from HTTP://a.com/v?v=7)."),
        ("['https://a.com/?t=SECRET', 'b']", "['https://a.com/', 'b']"),
        ('<a href="https://a.com/v?a=SECRET&amp;b=SECRET">x</a>', '<a href="https://a.com/v">x</a>'),
        ("https://a.com/1,ftp://me:SECRET@b.com/2", "https://a.com/1,ftp://b.com/2"),
        ("at https://a.com/my best video.mp4?sig=SECRET: gone", "at https://a.com/my best video.mp4: gone"),
        ("at https://me:SECRET SECRET#@a.com/v now", "at https://a.com/v now"),
        ("见https://a.com/v?sig=SECRET这是猫", "见https://a.com/v这是猫"),
        ("www.a.com/v.mp4?token=SECRET, he said", "www.a.com/v.mp4, he said"),
        (r'{"u": "https:\/\/a.com\/v?sig=SECRET"}', r'{"u": "https:\/\/a.com\/v"}'),
        ("{url}?token=SECRET", "{url}"),
        ("{url}&key=SECRET&v=3", "{url}?v=3"),
        ("{url}?SECRET", "{url}"),
        ("{root}/exp=1~hmac=SECRET/{folder?}/{id:06d}.srt?sig={x}SECRET", "{root}/REDACTED/{folder?}/{id:06d}.srt"),
        ("{scheme}://me:SECRET@a.com/{id}.mp4", "{scheme}://a.com/{id}.mp4"),
        ("https://a.com/{folder?}/{id}.mp4?sig=SECRET", "https://a.com/{folder?}/{id}.mp4"),
    ],
)
def test_a_secret_goes_and_the_words_around_it_stay(text, shown):
    assert (conceal(text), conceal(shown)) == (shown, shown)


@pytest.mark.parametrize(
    "text",
    [
        "Who is it? a=b & c=d, says me@a.com {really}?",
        "https://www.youtube.com/watch?v=abc, then https://a.com:8080/b. Mail me@a.com",
        "see https://a.com/b and ask: why?",
        "gs://bucket/exp=3/a#1?.mp4",
        "/data/run.out/exp=3/a&b=1.mp4",
        "{root}/split=train/{label?}/clip#{id}.mp4",
        "scale=w=iw/2:h=-2,drawtext=text=%{pts}:x=1",
    ],
)
def test_text_without_a_secret_is_unchanged(text):
    assert conceal(text) == text


def test_lists_and_dicts_are_concealed_at_any_depth():
    link = "https://a.com/v?key=SECRET"
    assert conceal_all([{"url": (link, 3), link: None}]) == [{"url": ("https://a.com/v", 3), "https://a.com/v": None}]


def test_no_setting_or_cell_brings_a_secret_into_a_dataset_its_export_or_the_log(server, tmp_path):
    link = server.serve("/a.mp4", make_video(tmp_path / "a.mp4", seconds=1).read_bytes())
    signed = f"{link}?sig=SECRET"
    (tmp_path / "a.srt").write_text(f"1\n00:00:00,100 --> 00:00:00,500\nGo to {signed} now\n")
    row = {"url": link, "id": f"of {signed}", "label": signed, "caption": ["one", f"{signed} is it"], "from": signed}
    rows = [row | {"note": f"{signed} and more"}, row | {"url": server.url("/gone.mp4"), "id": "b", "note": ""}]
    (tmp_path / "train.json").write_text(json.dumps([each | {"text": "a"} for each in rows]))
    (tmp_path / "labels.json").write_text(json.dumps(["other", signed]))
    out = tmp_path / "out"
    flags = ["--path_template={url}?token=SECRET", "--subtitles={text}.srt", "--context_columns=note"]
    flags += [f"--row_filter=from={signed}", f"--label_map={tmp_path}/labels.json", "--short_side=32", "--workers=1"]
    runs = [
        run("build", f"--csv_path={tmp_path}/train.json", f"--output_path={out}", "--max_failure_rate=1", *flags),
        run("report", out),
        run("export", out, tmp_path / "out/exported", "--to=folder"),
        run("build", f"--csv_path={tmp_path}/train.json", f"--output_path={out}", f"--fps={signed}"),
    ]
    assert [each.returncode for each in runs] == [0, 0, 0, 2], runs
    assert "SECRET" not in "".join(each.stdout + each.stderr for each in runs)
    for path in filter(lambda path: path.is_file(), out.rglob("*")):
        text = pyarrow.parquet.read_table(path).to_pylist() if path.suffix == ".parquet" else path.read_bytes()
        assert "SECRET" not in str(text), path
    (record,) = examples(out).values()
    assert context(record, "note") == [f"{link} and more"]
    assert context(record, "caption/string") == ["one", f"{link} is it"]
    assert clipshard.index(out)["label"][0].tolist() == [1]


@pytest.mark.parametrize(
    "text",
    [
        r"\begin{align}x^{2}&y=3\end{align}",
        r"这个公式是\frac{a}{b}吗?请解释",
        "What is 2^{10}?Options:",
        "Visit https://example.com then what is x?a=1",
    ],
)
def test_formulas_and_code_in_prose_stay_and_its_links_secrets_go(text):
    links = " https://a.com/my best video.mp4?sig=SECRET and www.a.com/v?sig=SECRET"
    assert conceal_in_prose(text + links) == text + links.replace("?sig=SECRET", "")

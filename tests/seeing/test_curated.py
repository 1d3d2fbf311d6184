"""`inspect` and the report on features, annotations, scores, dropped clips and duplicates."""

import html
import json
import re
import shutil
import wave

import av
import numpy as np
import pytest

from clipshard.pipeline import build
from clipshard.records.field_type import Outlines
from clipshard.report import page
from clipshard.report.annotations import towards_boxes
from support.annotated import build_annotated, build_sounds
from support.datasets import write_manifest
from support.videos import chirp

HOSTILE = '"><script>alert(1)</script>'


def markup(output):
    page.write_report(str(output))
    return (output / "_meta/report.html").read_text()


def words(text, section):
    (part,) = re.findall(f'<section id="{section}">.*?</section>', text, re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", part)).split())


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rich")
    return build_annotated(folder, HOSTILE, features=["log_mel"], frame_format="mp4", audio_format="flac")


@pytest.fixture(scope="module")
def sounds(tmp_path_factory):
    return build_sounds(tmp_path_factory.mktemp("sounds"))


@pytest.fixture(scope="module")
def curated(videos, tmp_path_factory):
    """train has the clips m1 to m9 with that `mos`, of which `keep` drops two, and a black one. val has m1's copy."""
    folder = tmp_path_factory.mktemp("curated")
    rows = [
        {"id": f"m{k}", "video_path": "moving.mp4", "start": k / 4, "end": k / 4 + 0.5, "mos": k} for k in range(1, 10)
    ]
    rows.append({"id": "dark", "video_path": "black.mp4", "end": 0.5, "mos": 5})
    settings = {"video_root_path": videos, "short_side": 48, "number_columns": ["mos"], "workers": 1}
    build(write_manifest(folder / "train.csv", rows), folder / "out", features=["quality"], keep="mos < 8", **settings)
    build(
        write_manifest(folder / "val.csv", [{"id": "v", "video_path": "other.mp4", "mos": 1}]),
        folder / "out",
        fps=2,
        **settings,
    )
    lines = ["group,split,id,keep", "1,train,m2,1", "1,train,m3,0", "1,train,m9,0", "2,val,v,1", "2,train,m1,0"]
    (folder / "out/_meta/duplicates.csv").write_text("\n".join(lines))
    return folder / "out"


def test_a_strip_has_its_boxes_and_spans_in_their_places_and_as_text(rich):
    text = markup(rich)
    boxes = re.findall(r'<rect x="([\d.]+)" y="([\d.]+)" width="([\d.]+)"\s+height="([\d.]+)"><title>', text)
    assert [float(box[0]) for box in boxes] == [20, 29, 35, 44, 53, 62, 68, 77]
    assert {box[1:] for box in boxes} == {("30.0", "30.0", "30.0")}
    lanes = re.findall(r'<rect x="([\d.]+)%" width="([\d.]+)%"', text)
    assert [tuple(map(float, lane)) for lane in lanes] == [(5, 15), (50, 45), (10, 35)]
    assert "<script" not in text
    assert words(text, "clips").count(f"1.0\u20131.9 s {HOSTILE}") == 1
    assert text.count('class="heatmap"') == 2


def test_a_box_on_one_key_frame_is_among_the_frames_shown():
    assert towards_boxes([0, 10, 20, 30], Outlines([(14, (0, 0, 1, 1), "")] * 2)) == [0, 14, 20, 30]


def test_inspect_lists_fields_and_one_records_values(command, rich):
    out = command("inspect", rich).out
    assert re.search(r"log_mel +float32 \[64\], 100 a second", out)
    assert re.search(r"mos +float32 +manifest +1.25 to 3.5, median 2.38", out)
    record = json.loads(command("inspect", rich, "--id", "long", "--json").out)
    fields = record["fields"]
    assert (fields["log_mel"], fields["mos"], fields["who"]) == ({"shape": [198, 64]}, 3.5, HOSTILE)
    assert [segment["end_us"] for segment in fields["segments"]] == [400_000, 1_900_000]
    assert record["captions"] == ["one", HOSTILE]
    assert re.search(r"boxes +20 on 20 frames", command("inspect", rich, "--id", "long").out)


def test_a_split_of_sound_is_reported_and_exported(command, sounds, tmp_path):
    assert [warning.title for warning in page.write_report(str(sounds)).warnings] == [
        "1 of 2 sampled clips of train is silent."
    ]
    assert "This split stores no frames." in words(markup(sounds), "clips")
    assert re.search(r"frames +none", command("inspect", sounds).out)
    for name in ("a.mp4", "a.wav", "a.wav"):
        assert command("inspect", sounds, "--id", "loud", "--export", tmp_path / name).status == 0
    with av.open(tmp_path / "a.mp4") as container:
        assert [stream.type for stream in container.streams] == ["audio"]
    with wave.open(str(tmp_path / "a.wav")) as file:
        samples = np.frombuffer(file.readframes(10**6), "<i2") / 2**15
    np.testing.assert_allclose(samples, chirp(0, 32000, 16000), atol=1e-4)


def test_a_split_with_no_sound_has_no_wav(command, packed, tmp_path):
    result = command("inspect", packed, "--id", "p", "--export", tmp_path / "a.wav")
    assert (result.status, "stores no sound" in result.err, list(tmp_path.iterdir())) == (2, True, [])


def test_a_score_shows_its_ends_and_counts_the_dropped_clips(curated):
    mos = next(part for part in words(markup(curated), "scores").split("median") if "9 Orange" in part)
    assert re.findall(r"(Low|Middle|High) (\d)", mos) == [
        *[("Low", "1"), ("Low", "2"), ("Middle", "4"), ("Middle", "5"), ("High", "6"), ("High", "7")]
    ]
    assert "8.75 to 9: 0 kept, 1 dropped" in mos


def test_dropped_clips_are_listed_by_rule(command, curated):
    assert "mos < 8 dropped 2 from train moving.mp4 2.0\u20132.5 s" in words(markup(curated), "dropped")
    assert re.search(r"2 dropped by mos < 8\n +moving.mp4 +2 s to 2.5 s +mos 8", command("inspect", curated).out)
    assert "'mos < 8' dropped it" in command("inspect", curated, "--id", "m9").err


def test_duplicates_that_leak_come_first(curated):
    text = words(markup(curated), "duplicates")
    assert re.findall(r"Group \d|leaks between train and val|(?:train|val) (?:keep|drop|no record)|id \w+", text) == [
        *("Group 2", "leaks between train and val", "val keep", "id v", "train drop", "id m1"),
        *("Group 1", "train keep", "id m2", "train drop", "id m3", "train no record", "id m9"),
    ]


def test_warnings_tell_of_leaks_unlike_splits_notes_and_flaws_in_all_clips(command, curated, tmp_path):
    out = shutil.copytree(curated, tmp_path / "out")
    described = out / "_meta/val.json"
    described.write_text(json.dumps(json.loads(described.read_text()) | {"notes": {"backward_span": 3}}))
    differ, *others = [warning.title for warning in page.write_report(str(out)).warnings]
    assert differ.startswith("The splits 'train' and 'val' differ in fps")
    assert others == [
        "1 clip has a duplicate in another split.",
        "1 clip is a duplicate within a split.",
        "1 of 8 clips of train is black.",
        "In val, 3 annotated spans ended before starting, and had to be left out.",
    ]
    shown = command("inspect", out).out
    assert f"Warning: {differ}" in shown
    assert "3 annotated spans ended before starting" in shown


def test_a_spoiled_list_of_duplicates_is_a_warning(command, copy):
    (copy / "_meta/duplicates.csv").write_text("group,split,id,keep\n1,train,a,perhaps\n")
    result = command("report", copy)
    assert (result.status, "The list of duplicates can't be read." in result.out) == (1, True)

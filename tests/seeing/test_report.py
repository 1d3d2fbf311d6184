import base64
import html
import io
import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from clipshard.pipeline import build
from clipshard.report import charts, page
from clipshard.report.inspection.splits import LabelTally
from clipshard.report.sampling import choose
from support.datasets import shards, write_manifest
from support.videos import make_video, number_of


def source(output):
    return (output / "_meta/report.html").read_text()


def words(markup):
    return " ".join(html.unescape(re.sub(r"<style>.*</style>|<[^>]+>", " ", markup, flags=re.DOTALL)).split())


def test_each_warning_names_what_it_is_about(copy):
    found = {warning.title: list(warning.examples) for warning in page.write_report(str(copy)).warnings}
    assert found.pop("val has no record of 2 classes.")[1] == "dog"
    assert found == {
        "1 video is in both train and val.": ["moving.mp4"],
        "1 of 5 sampled clips of train is black.": ["black.mp4 (row 1)"],
        "1 of 5 sampled clips of train is frozen.": ["still.mp4 (row 2)"],
        "1 of 5 sampled clips of train is silent.": ["mute.mp4 (row 3)"],
    }


def test_the_page_has_balance_lengths_sizes_and_failures(command, copy):
    result = command("report", copy)
    assert (result.status, f"The report is {copy}/_meta/report.html" in result.out) == (0, True)
    text = words(source(copy))
    for part in (
        "Records by label cat 3",
        "By clip length 1 s 4 2 s 1",
        "128 \u00d7 96 1",
        "start_past_end 1 in train Correct the start",
        "moving.mp4 (row 6): start 50 s is past the end",
    ):
        assert part in text


def test_a_strip_shows_its_own_clip_from_first_frame_to_last(command, copy):
    command("report", copy)
    (clip,) = [part for part in re.findall("<article.*?</article>", source(copy), re.DOTALL) if "A cat" in part]
    images = [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall('base64,([^"]+)', clip)]
    numbers = [number_of(np.asarray(image)) for image in images]
    assert (len(numbers), numbers[0], numbers[-1], numbers == sorted(numbers)) == (8, 30, 87, True)
    assert re.search("peaks at -[56] dB", clip)  # The chirp's amplitude is a half.


def test_users_text_stays_text(command, copy):
    command("report", copy)
    assert not re.search("<script|<b>ball|\x1b|\u202e", source(copy))
    assert r"<script>alert(1)</script>\x1b[31m\u202e" in words(source(copy))


def test_a_packed_split_without_labels_or_sound_has_no_warnings(command, packed):
    assert command("report", packed).status == 0
    text = words(source(packed))
    assert all(part in text for part in ("No warnings.", "has no labels", "stores no sound", "Every row gave a record"))
    assert source(packed).count("<img") == 6


def test_somebody_elses_report_is_kept_unless_told_otherwise(command, copy):
    (copy / "_meta/report.html").write_text("mine")
    assert (command("report", copy).status, source(copy)) == (2, "mine")
    assert command("report", copy, "--overwrite").status == 0
    assert command("report", copy).status == 0
    assert command("verify", copy).status == 0


def test_damage_is_a_warning_and_the_rest_is_shown(command, copy):
    shards(copy)[0].unlink()
    (copy / "_meta/val.json").write_text("{")
    assert command("report", copy).status == 1
    text = words(source(copy))
    assert "3 sampled records of train can't be read." in text
    assert "A split is left out." in text
    assert "2 of 5 records" in text


def test_records_too_large_to_read_are_said_to_be_left_out(copy, monkeypatch):
    monkeypatch.setattr(page, "MOST_BYTES", 10)
    page.write_report(str(copy))
    assert "4 more were left out" in words(source(copy))


def test_a_trial_set_leaves_the_real_split_alone_and_adds_no_warning(command, copy, dataset, videos):
    before = [shard.read_bytes() for shard in shards(copy)], page.write_report(str(copy)).warnings
    flags = ("--csv_path", dataset.parent / "train.csv", "--video_root_path", videos, "--workers", 1)
    assert "Published train_trial: 1 record" in command("build", *flags, "--output_path", copy, "--limit", 1).out
    assert ([shard.read_bytes() for shard in shards(copy)], page.write_report(str(copy)).warnings) == before
    assert "train_trial trial" in words(source(copy))
    assert re.search("split +train\n", command("inspect", copy, "--id", "b").out)


def test_another_video_of_the_same_name_is_not_the_same_video(copy, tmp_path):
    make_video(tmp_path / "mute.mp4", seconds=1, first=9, audio="aac")
    build(
        write_manifest(tmp_path / "test.csv", [{"video_path": "mute.mp4"}]),
        copy,
        short_side="native",
        decode_audio=True,
        workers=1,
    )
    assert [warning.title for warning in page.write_report(str(copy)).warnings if "test" in warning.title] == []


@pytest.mark.parametrize("classes", [3, 5000])
def test_sampling_is_bounded_and_reaches_the_rarest_class_and_the_unlabelled(classes):
    labels = [[0, 1 + k % (classes - 2)] for k in range(20_000)] + [[0, 10**17], []]
    tables, tally = [pa.table({"label": part}) for part in (labels[:7], labels[7:])], LabelTally()
    for table in tables:
        tally.add(table)
    chosen = choose(tally, tables, 48)
    places = [place for _, place in chosen]
    assert len(set(places)) == len(places) == (10 if classes == 3 else 48)
    assert {(10**17, 20_000), (None, 20_001)} <= set(chosen)
    assert all(number in labels[place] for number, place in chosen if number is not None)


def test_charts_stay_short_and_lose_no_count():
    bars = charts.label_bars({f"c{k}": 5000 - k for k in range(5000)})
    assert [bars[0].name, bars[8].name, bars[-1].name, len(bars)] == ["c0", "4,984 more classes", "c4999", 17]
    numbers, lengths, sizes = np.arange(1, 5001), Counter(), Counter()
    charts.tally_lengths(lengths, numbers * 10**6)
    charts.tally_sizes(sizes, numbers, numbers)
    for bars in (charts.length_bars(lengths), charts.size_bars(sizes)):
        assert (sum(bar.count for bar in bars), len(bars) <= 16) == (5000, True)


def test_the_demo_makes_a_report_and_says_where(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = command("demo")
    assert (result.status, "clipshard-demo/out/_meta/report.html" in result.out) == (0, True)
    assert "No warnings." in words(source(tmp_path / "clipshard-demo/out"))

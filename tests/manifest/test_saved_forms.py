"""A list gives the same rows however it was saved, or a message that names the line."""

import csv
import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest

from clipshard.errors import UsageError
from clipshard.manifest.data_frame import to_parquet
from clipshard.settings.config import resolve
from clipshard.steps.plan.listing import fixed_labels

CLEAN = """video_path,start,end,label,caption
cats/a.mp4,0,1.5,NA,"Café, with ""milk\"""
dogs/b c.mp4,62.25,3600,007,"two
lines"
birds/c.mp4,,,,
"""
EXPECTED = [
    (0, "cats/a.mp4", 0, 1_500_000, ("NA",), 'Café, with "milk"', None),
    (1, "dogs/b c.mp4", 62_250_000, 3_600_000_000, ("007",), "two\nlines", None),
    (2, "birds/c.mp4", 0, None, (), None, None),
]
HEADER, _, BODY = CLEAN.partition("\n")
FRAME = pd.DataFrame(
    {
        "video_path": ["cats/a.mp4", "dogs/b c.mp4", "birds/c.mp4"],
        "start": [0, 62.25, None],
        "end": [1.5, 3600, None],
        "label": ["NA", "007", None],
        "caption": ['Café, with "milk"', "two\nlines", None],
    }
)


def facts(manifest):
    return [(r.number, r.video_path, r.start_us, r.end_us, r.labels, r.caption, r.problem) for r in manifest.rows]


def parquet(frame):
    buffer = io.BytesIO()
    frame.to_parquet(buffer)
    return buffer.getvalue()


FORMS = {
    "clean": CLEAN,
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": FRAME.to_csv(sep="\t", index=False).encode("utf-16"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "decimal commas": FRAME.to_csv(sep=";", decimal=",", index=False),
    "three decimals": FRAME.to_csv(sep=";", decimal=",", float_format="%.3f", index=False),
    "sep line": "sep=~\n" + FRAME.to_csv(sep="~", index=False),
    "index column": FRAME.to_csv(),
    "all quoted": FRAME.to_csv(quoting=csv.QUOTE_ALL),
    "title": "Our video_path list,,,,\n,,,,\n" + CLEAN,
    "comments": f'# a 12" note\n{HEADER}\n#another\n{BODY}# the end,,,,\n',
    "commented header": f"# made today\n# {CLEAN}",
    "empty rows": f"\n{HEADER}\n\n,,,,\n{BODY}  \n",
    "header case": f" Video Path ,START,End,Label, caption\n{BODY}",
    "two files joined": CLEAN.replace("birds", f"\ufeff{HEADER}\nbirds"),
    "backslashes": CLEAN.replace("/", "\\"),
    "clock times": CLEAN.replace("62.25,3600", "01:02.25,1:00:00"),
    "padded cells": CLEAN.replace(',NA,"', ' , NA , "').replace('""\n', '""  \n'),
    "empty cells left off": CLEAN.replace(",,,,", ""),
    "delimiter after each row": HEADER + "\n" + BODY.replace('"\n', '",\n').replace(",,,,", ",,,,,"),
    "json array": FRAME.to_json(orient="records"),
    "json array, indented": FRAME.to_json(orient="records", indent=2).encode("utf-16"),
    "json by column": FRAME.to_json(),
    "json by index": FRAME.to_json(orient="index"),
    "json under a key": '{"version": 1, "clips": [\n' + FRAME.to_json(orient="records")[1:] + "}",
    "json keyed by video": FRAME.set_index("video_path").to_json(orient="index"),
    "data frame": to_parquet(FRAME),
    "data frame of objects": to_parquet(FRAME.assign(start=[0, "1:02.25", None]).set_index("video_path")),
    "data frame of paths": to_parquet(FRAME.assign(video_path=FRAME.video_path.map(Path))),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "parquet": parquet(FRAME),
    "parquet with durations": parquet(FRAME.assign(start=pd.to_timedelta(FRAME.start, unit="s"))),
    "parquet with categories": parquet(FRAME.astype({"label": "category", "end": "float32"})),
    "pandas durations": FRAME.assign(start=pd.to_timedelta(FRAME.start, unit="s")).to_csv(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_gives_the_same_rows_and_ids(read, form):
    manifest = read(FORMS[form])
    assert facts(manifest) == EXPECTED
    assert [row.id for row in manifest.rows] == [row.id for row in read(CLEAN).rows]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("video_path,label\n\n", "has no rows"),
        (
            "file,label\na.mp4,cat\n",
            "line 1: there is no column 'video_path'.*'file', 'label'.*--path_column",
        ),
        ("a.mp4,cat\n", "line 1: .*--column_names"),
        ("a.mp4,cat\nvideo_path,label\nb.mp4,dog\n", "line 1: .*header comes after it, on line 2"),
        ("video_path,label,Label\na.mp4,x,y\n", "columns 2 and 3 are both named 'label'"),
        ('video_path,caption\na.mp4,"open\nb.mp4,fine\n', "line 2: a quote opens"),
        ('video_path,caption\na.mp4,"open\nb.mp4,"fine"\n', "line 2: a quote opens"),
        ('video_path,caption\na.mp4,"open\nb.mp4,is 12"\n', "line 2: .*takes in line 3"),
        ("video_path,label\na.mp4,猫、犬\n".encode("shift_jis"), "can't be read as text.*--encoding"),
        (CLEAN.encode("utf-16-be"), "UTF-16 .* lacks its byte-order mark.*--encoding"),
        (CLEAN.encode("utf-16-le"), "UTF-16 .* lacks its byte-order mark.*--encoding"),
        (b"PK\x03\x04....", "spreadsheet"),
        (parquet(FRAME)[:-20], "can't be read as Parquet"),
        ('[{"video_path": "a.mp4"},\n', "line 2: this is not valid JSON"),
        ("id,video_path\nx,a.mp4\n\ny,b.mp4\nx,c.mp4\n", "line 5: the id 'x' is on line 2 too"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_list_that_is_wrong_as_a_whole_is_refused(read, content, message):
    with pytest.raises(UsageError, match=f"train.csv.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("video_path,label\na.mp4,é\n".encode("cp1252"), "line 2: .*windows-1252, which gives 'é'.*--encoding"),
        ("video_path,label\na.mp4,кошка\n".encode("cp1251"), "line 2: .*gives 'êîøêà'.*--encoding"),
        ("video_path,label\na.mp4,é\n".encode() + b"b.mp4,\xe9\n", "line 2: .*gives 'Ã©'.*--encoding"),
        ("video_path,label,caption\na.mp4,cat\nb.mp4,dog\n", "line 2 and 1 more: too few cells"),
        ("video_path,caption,\na.mp4,one, two\n", "line 2: a cell under no column name"),
        ("video_path,label\n# a.mp4,cat\nb.mp4,dog\n", "line 2: skipped as a comment"),
        ("video_path,label\n#1.mp4,cat\n", "line 2: read as a row"),
        ('video_path,label,caption\na,x,"open\nb,y,12"\n', "line 2: .*may be rows"),
        ("video_path,start_time\na.mp4,3\n", "'start_time' is not used.*--start_column"),
        ("video_path,start,duration\na.mp4,3,2\n", "'duration' is not used"),
        ("video_path,label\na.mp4,1.0\nb.mp4,2.0\n", "not class numbers"),
        ("video_path,label\na.mp4,3.72\nb.mp4,10.5\nc.mp4,2\n", "look like scores.*--number_columns"),
        ("video_path,label\na.mp4,bird;music\nb.mp4,dog\n", "'bird;music'.*--label_separator ';'"),
        ('video_path,label\na.mp4,"bird,music"\n', "--label_separator ','"),
        ("video_path,label\na.mp4,[2]\n", "look like lists.*--list_columns"),
        ("video_path,label\na.mp4,c092 11.90 21.20;c147 0.00 12.60\n", "look like spans.*--span_format"),
        ("video_path,label\na.mp4,19990101\nb.mp4,3\n", "make 19,990,102 classes"),
        ("video_path,start,end,fps\na.mp4,80,300,25\n", "frame numbers.*--time_rate fps"),
        ("video_path,start,end\na.mp4,81,300\na.mp4,577,717\nb.mp4,1257,1550\n", "frame numbers.*--time_rate"),
        ("video_path,label\na.mp4,Cat\nb.mp4,cat\n", "look alike"),
        ("video_path,label\na.mp4,\u00e9 x\nb.mp4,e\u0301\u00a0x\n", "look alike"),
    ],
)
def test_a_doubtful_reading_is_warned_of(read, content, warning):
    (only,) = read(content).warnings
    assert re.search(warning, only)


@pytest.mark.parametrize("label", ["€5", "猫", "½ \u00d7 ¾", "고양이", "😀😀"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_short_unicode_list_is_not_taken_for_another_encoding(read, label, encoding):
    assert read(f"a.mp4,{label}\n".encode(encoding), column_names="video_path,label").rows[0].labels == (label,)


@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        ("żółć", "cp1250"),
        ("кошка", "windows-1251"),
        ("猫、犬", "shift_jis"),
        ("cat", "utf-16-le"),
        ("猫", "iso-2022-jp"),
    ],
)
def test_a_named_encoding_is_used_for_the_list_and_the_label_map(read, tmp_path, label, encoding):
    (tmp_path / "map.txt").write_bytes(label.encode(encoding))
    settings = {"encoding": encoding, "label_map": tmp_path / "map.txt"}
    manifest = read(f"video_path,label\na.mp4,{label}\n".encode(encoding), **settings)
    assert (manifest.rows[0].labels, manifest.warnings) == ((label,), ())
    assert fixed_labels({label}, resolve(settings)) == {label: 0}


def test_a_file_in_utf8_stays_utf8_beside_files_in_the_named_encoding(read):
    manifest = read("video_path,label\na.mp4,猫咪\n", encoding="gbk")
    assert manifest.rows[0].labels == ("猫咪",)
    assert "valid UTF-8, so it was read as utf-8, which gives '猫咪'" in manifest.warnings[0]


def test_a_label_map_whose_encoding_is_guessed_is_warned_of(read, tmp_path):
    (tmp_path / "map.txt").write_bytes("café\n".encode("cp1252"))
    (warning,) = read("video_path,label\na.mp4,café\n", label_map=tmp_path / "map.txt").warnings
    assert re.search("map.txt, line 1: .*--encoding", warning)


def test_a_clean_list_has_no_warnings(read):
    assert read(CLEAN).warnings == ()


@pytest.mark.parametrize("row", ["a.mp4,one, two,cat", "a.mp4,one, two,", 'a.mp4,"Hi" she said,cat'])
def test_a_row_whose_cells_are_in_doubt_fails_alone(read, row):
    bad, good = read(f"video_path,caption,label\n{row}\nb.mp4,fine,dog\n").rows
    assert "train.csv, line 2: " in bad.problem
    assert (bad.video_path, bad.labels) == ("a.mp4", ())
    assert (good.labels, good.problem) == (("dog",), None)


def test_a_caption_can_hold_lines_that_look_like_comments_or_links(read):
    caption = "Follow us\n\n# tag\nhttps://example.com, thanks"
    assert read(f'video_path,caption\na.mp4,"{caption}"\n').rows[0].caption == caption


@pytest.mark.parametrize("line", ["nonsense", "[1]", '{"video_path": "a", "video_path": "b"}', '{"label": "\\ud800"}'])
def test_a_bad_json_line_fails_alone(read, line):
    rows = read(f'{{"video_path": "a.mp4"}}\n{line}\n{{"video_path": "c.mp4", "label": 1.10}}\n').rows
    assert "line 2: " in rows[1].problem
    assert [(row.video_path, row.labels) for row in rows[::2]] == [("a.mp4", ()), ("c.mp4", ("1.10",))]


def test_a_list_in_a_typed_cell_is_several_labels(read):
    row = {"video_path": "a.mp4", "label": [3, 1, 3]}
    assert read(json.dumps(row)).rows[0].labels == ("3", "1")
    assert read(parquet(pd.DataFrame([row]))).rows[0].labels == ("3", "1")


@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame.to_csv(),
        lambda frame: frame.to_csv(quoting=csv.QUOTE_ALL),
        lambda frame: frame.to_json(orient="records", lines=True),
        parquet,
    ],
)
def test_a_cell_past_the_limit_names_the_setting_that_lifts_it(read, save):
    content = save(pd.DataFrame({"video_path": ["a.mp4"], "caption": ["x" * 1_000_001]}))
    with pytest.raises(UsageError, match=r"1,000,000 characters.*--max_cell_length"):
        read(content)
    assert len(read(content, max_cell_length=1_000_001).rows[0].caption) == 1_000_001

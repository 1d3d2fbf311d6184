"""Seeded trials: what is written reads back, and what is damaged never crashes."""

import csv
import io
import json
import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clipshard.errors import UsageError
from clipshard.manifest.label_map import read_label_map
from clipshard.text import guard

TRIALS = 300
ROWS = [
    {"video_path": "a/b.mp4", "start": "1.250", "end": "01:02.5", "label": "cat", "caption": 'Café, "x"\ny'},
    {
        "video_path": "https://me:pw@host.example:80/c.mp4?v=1",
        "start": "0",
        "end": "",
        "label": "7",
        "caption": "",
    },
] * 2


def as_csv(rows, **options):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **options)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_parquet(rows):
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), buffer, compression="none", store_schema=False)
    return buffer.getvalue()


def damage(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        piece = bytes([rng.choice([rng.randrange(256), rng.choice(b'",;:#\n\r\t\0 .-e[]{}\\/@')])])
        kind = rng.choice(["change"] * 4 + ["insert", "remove", "cut"])
        end = {"change": at + 1, "insert": at, "remove": at + rng.randint(1, 9), "cut": len(data)}[kind]
        data[at:end] = piece if kind in ("change", "insert") else b""
    return bytes(data)


SAMPLES = {
    "csv": (as_csv(ROWS).encode(), {"context_columns": "caption"}),
    "utf-16": (as_csv(ROWS, delimiter=";").encode("utf-16"), {"row_filter": "label=cat"}),
    "jsonl": ("\n".join(map(json.dumps, ROWS)).encode(), {"label_from_folder": True}),
    "json": (
        json.dumps({"db": {"a": {"n": [1.5], "x": [{"t": [1, 2], "l": "p", "b": [0, 0, 0.5, 1]}]}, "b": {}}}).encode(),
        {"rows_key": "db", "path_column": "json_key", "number_columns": "n", "merge_rows": True}
        | {"span_columns": "x.t", "span_label_column": "x.l", "box_columns": "x.b"},
    ),
    "annotated": (
        b"video_path,fps,s,label,n\na.mp4,29.97,c1 1 2;c2 3 9,\"['x', 'y']\",[2]\nb.mp4,25,c1 0 4,[],1.5\n",
        {"span_columns": "s", "span_format": "{label} {start} {end}", "spans_as": "clips", "time_rate": "fps"}
        | {"list_columns": "label", "number_columns": "n"},
    ),
    "parquet": (as_parquet(ROWS), {}),
    "spaces": (b'a.mp4 0 3\n"b c.mp4" 1\n', {"column_names": "video_path,label", "label_separator": " "}),
    "template": (b'# x\n# id, t, label\n-a, 30.000, "x,y"\nb, 1, z\n', {"path_template": "{id}_{t:06d}"}),
}


@pytest.mark.parametrize("form", SAMPLES)
def test_a_damaged_manifest_ends_as_rows_problems_or_a_refusal(read, form):
    data, settings = SAMPLES[form]
    rng, endings = random.Random(form), Counter()
    for _ in range(TRIALS):
        try:
            rows = read(damage(data, rng), **settings).rows
        except UsageError:
            endings["refused"] += 1
            continue
        endings["read"] += 1
        assert len({row.id for row in rows}) == len(rows) > 0
        for row in rows:
            assert row.problem or (row.location and 0 <= row.start_us < (row.end_us or 2**63))
            "".join([row.id, row.video_path, row.caption or "", row.problem or "", *row.labels]).encode()
    assert set(endings) == {"read", "refused"}


@pytest.mark.parametrize("data", [b"1 a\r\n2 b\r\n", b'index,mid,x\n0,/m/a,"b, c"\n1,/m/d,e\n', b'{"a": 0, "b": 1}'])
def test_a_damaged_label_map_ends_as_distinct_numbers_or_a_refusal(tmp_path, data):
    rng = random.Random(data)
    for _ in range(TRIALS):
        (tmp_path / "map").write_bytes(damage(data, rng))
        try:
            numbers = read_label_map(str(tmp_path / "map")).numbers.values()
        except UsageError:
            continue
        assert len(set(numbers)) == len(numbers) > 0
        assert min(numbers) >= 0


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_captions_written_by_the_csv_module_read_back(read, delimiter):
    rng = random.Random(delimiter)
    captions = ["".join(rng.choices("ab é,;|\t\"'#\n\\=", k=rng.randint(0, 12))) for _ in range(1000)]
    cells = [text.replace(text.strip(), guard(text.strip()), 1) for text in captions]
    rows = [{"video_path": f"{n}.mp4", "caption": cell, "label": "x"} for n, cell in enumerate(cells)]
    found = read(as_csv(rows, delimiter=delimiter)).rows
    assert [(row.caption or "", row.labels) for row in found] == [(text.strip(), ("x",)) for text in captions]

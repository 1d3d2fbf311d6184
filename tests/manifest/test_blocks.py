"""A list that is read in blocks gives the rows that it gives when it is read whole."""

import csv
import io
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clipshard.manifest.read import Lists, read_opening
from clipshard.settings.config import resolve
from support.scale import in_small_pieces


def rows_of(rng):
    captions = ["plain", "two\nlines", 'say "a, b"', "café", ""]
    return [
        {
            "video_path": f"{rng.randrange(9)}.mp4",
            "start": rng.choice(["0", "1.5", "soon"]),
            "label": rng.choice("ab"),
            "caption": rng.choice(captions),
        }
        for _ in range(40)
    ]


def as_csv(rows, rng):
    writer = csv.DictWriter(
        text := io.StringIO(), rows[0], delimiter=rng.choice(",\t"), lineterminator=rng.choice(["\n", "\r\n"])
    )
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def as_padded_csv(rows, rng):
    return ("video_path,label\n" + "".join(f"{row['video_path']},{row['label']}\n" for row in rows)).encode() + bytes(
        500
    )


def as_cut_json_lines(rows, rng):
    return "".join(json.dumps(row) + "\n" for row in rows).encode() + b'{"video_path": "' + b"cut" * 200


def as_parquet(rows, rng):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO(), rng.randint(1, 9))
    return file.getvalue()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("save", "name"),
    [(as_csv, "a.csv"), (as_padded_csv, "a.csv"), (as_cut_json_lines, "a.jsonl"), (as_parquet, "a.parquet")],
)
def test_blocks_change_no_row(read, monkeypatch, seed, save, name):
    rng = random.Random(seed)
    content, settings = save(rows_of(rng), rng), {"shuffle_csv": seed % 2 == 1, "merge_rows": seed % 3 == 1}
    whole = read(content, name=name, **settings)
    in_small_pieces(monkeypatch, block_bytes=rng.randrange(200, 400))
    assert read(content, name=name, **settings) == whole


def test_a_bad_row_does_not_make_its_block_stand_for_a_filtered_list(tmp_path, monkeypatch):
    in_small_pieces(monkeypatch)
    (tmp_path / "all.csv").write_text("video_path,split\na,b,c\n" + "a.mp4,train\n" * 20 + "b.mp4,val\n" * 20)
    read, _ = read_opening(Lists.of(resolve(None, {"csv_path": tmp_path / "all.csv", "row_filter": "split=val"})))
    assert read.listing.split == "val"

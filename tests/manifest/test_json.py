"""JSON manifests, the values inside cells, and number columns."""

import json
import math

import pandas as pd
import pytest

from clipshard.errors import UsageError
from clipshard.manifest.data_frame import to_parquet
from clipshard.records.annotations.fields import declared_fields
from clipshard.settings.config import resolve

BY_KEY = {"path_template": "{json_key}.mp4"}


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ({"a": {"label": "x"}, "b": {"label": "y"}}, BY_KEY),
        ({"version": "1", "videos": {"a": {"label": "x"}, "b": {"label": "y"}}}, BY_KEY),
        ({"a": [{"label": "x"}], "b": [{"label": "y"}]}, BY_KEY),
        ({"a.mp4": "x", "b.mp4": ["y"]}, {"label_column": "json_value"}),
        ({"video_path": ["a.mp4", "b.mp4"], "label": ["x", "y"]}, {}),
        ([["a.mp4", "x"], ["b.mp4", "y"]], {"column_names": "video_path,label"}),
        ({"d": {"old": [{}], "new": {"a.mp4": {"label": "x"}, "b.mp4": {"label": "y"}}}}, {"rows_key": "d.new"}),
        (
            [{"file": {"name": "a.mp4"}, "tags": [{"name": "x"}]}, {"file": {"name": "b.mp4"}, "tags": {"name": "y"}}],
            {"path_column": "file.name", "label_column": "tags.name"},
        ),
    ],
)
@pytest.mark.parametrize("indent", [None, 0, 2])
def test_each_shape_of_json_gives_the_same_rows(read, content, settings, indent):
    manifest = read(json.dumps(content, indent=indent), name="train.json", **settings)
    assert [(row.video_path, row.labels) for row in manifest.rows] == [("a.mp4", ("x",)), ("b.mp4", ("y",))]
    assert manifest.warnings == ()


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ('{"train": [{"video_path": "a"}], "val": [{"video_path": "b"}]}', {}, "'train', 'val'.*--rows_key"),
        ('{"a": {}}', {"rows_key": "database"}, "no key 'database'. The keys are 'a'"),
        ('{"a.mp4": {}, "a.mp4": {}}', {}, "the key 'a.mp4' is given twice"),
        ('{"a": {"label": "x"}}', {}, "no column 'video_path'. The columns are 'json_key', 'label'"),
        ('{"video_path": ["a", "b"], "label": ["x"]}', {}, "a value for every row"),
        ('[{"video_path": "a", "m": {"x": 1}}]', {"label_column": "m.y"}, "no column 'm.y'"),
        ('[\n{"video_path": "a"},\n]', {}, "line 3: this is not valid JSON"),
        ('// today\n[{"video_path": "a"}]', {}, "line 1: this is not valid JSON"),
        ("[]", {}, "has no rows"),
        ("[" * 100_000, {}, "the limit is 32 levels"),
        ('[{"video_path": "a", "x": ' + "[" * 33 + "]" * 33 + "}]", {}, "entry 1: .*the limit is 32 levels"),
        ("[" + " " * 10**6 + "]", {"max_json_mb": 1}, "over 1 MB.*--max_json_mb"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_json_that_is_unclear_or_too_much_is_refused(read, content, settings, message):
    with pytest.raises(UsageError, match=f"train.json.*{message}"):
        read(content, name="train.json", **settings)


@pytest.mark.parametrize("entry", ['{"video_path": "b", "video_path": "c"}', '{"video_path": {"x": 1}}', "7", "null"])
def test_a_bad_entry_fails_alone_and_is_named(read, entry):
    good, bad = read(f'[{{"video_path": "a.mp4"}}, {entry}]').rows
    assert good.problem is None
    assert "train.csv, entry 2: " in bad.problem


@pytest.mark.parametrize("value", ["[[1, 3.5], [5, 8]]", '{"a": [1e-3, null, true], "b": " é\\n"}', '["1", 1.10]'])
def test_a_context_column_keeps_its_json(read, value):
    (row,) = read(f'{{"video_path": "a.mp4", "x": {value}}}\n', context_columns="x").rows
    assert row.context == (("x", value),)


def test_a_data_frame_keeps_its_lists(read):
    frame = pd.DataFrame({"video_path": ["a", "b"], "x": [[[1, 3.5]], None], "caption": [["p", "q"], "r"]})
    rows = read(to_parquet(frame), context_columns="x").rows
    assert [(row.context[0][1], row.captions) for row in rows] == [("[[1.0, 3.5]]", ("p", "q")), ("", ("r",))]


def test_a_data_frame_column_of_mixed_types_is_named():
    with pytest.raises(UsageError, match="column 'x'"):
        to_parquet(pd.DataFrame({"video_path": ["a"], "x": [[1, "a", [2]]]}))


def test_lists_written_as_text_are_read_when_asked(read):
    cells = [
        '[\'plate\', ""cook\'s knife""]',
        "[2, 13]",
        "[]",
        "plain",
        "['open",
        "['a' ... 'b']",
        "[__import__('os')]",
    ]
    rows = read("video_path,label\n" + "".join(f'a.mp4,"{cell}"\n' for cell in cells), list_columns="label").rows
    assert [row.labels for row in rows[:4]] == [("plate", "cook's knife"), ("2", "13"), (), ("plain",)]
    assert ["is not a list" in row.problem for row in rows[4:]] == [True] * 3


def test_number_columns_take_numbers_as_people_write_them(read):
    rows = read("video_path;mos\na;3,72\nb;-1.234,5\nc;1e-3\nd;\ne;NA\nf;good\ng;1e39\n", number_columns="mos").rows
    assert [row.numbers for row in rows[:3]] == [(("mos", value),) for value in (3.72, -1234.5, 0.001)]
    assert [math.isnan(row.numbers[0][1]) for row in rows[3:5]] == [True, True]
    assert "line 7: mos 'good' is not a number" in rows[5].problem
    assert "too large" in rows[6].problem


def test_a_number_column_with_a_list_in_any_row_is_declared_as_lists(read):
    content = [{"video_path": "a", "s": 1, "t": 2}, {"video_path": "b", "s": [[1, 2], [3]]}, {"video_path": "c"}]
    manifest = read(json.dumps(content), number_columns="s,t")
    assert [row.numbers[0][1] for row in manifest.rows] == [(1,), (1, 2, 3), ()]
    fields = declared_fields(resolve({"number_columns": "s,t", "list_columns": manifest.list_columns}))
    assert [(field.name, field.is_score) for field in fields] == [("s", False), ("t", True)]

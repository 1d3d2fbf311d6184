"""Conversations, in the forms in which they are published and saved."""

import csv
import json

import pandas as pd
import pytest

from clipshard.errors import UsageError
from clipshard.manifest import read_manifest
from clipshard.settings.config import resolve

FIRST = (("user", "<video>\nWhat's this?"), ("assistant", "  def f():\n    é^{2}&y=3\n"))
SECOND = (("system", "Be brief."), ("user", "How many?"), ("assistant", "3"))
NAMES = {"user": "human", "assistant": "gpt", "system": "system"}


def llava(said):
    return [{"from": NAMES[role], "value": text} for role, text in said]


def openai(said):
    return [{"role": role, "content": text} for role, text in said]


LISTED = [("a.mp4", FIRST), ("b.mp4", FIRST), ("a.mp4", SECOND)]
FORMS = {
    "llava": [{"id": 7, "video": path, "conversations": llava(said)} for path, said in LISTED],
    "factory": [{"videos": [path], "messages": openai(said)} for path, said in LISTED],
    "sharegpt": [
        {"videos": [path], "conversations": llava(said[-2:]), "system": "Be brief." * (said == SECOND)}
        for path, said in LISTED
    ],
}


def as_csv(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [rows[0], *([json.dumps(x) if isinstance(x, list) else x for x in row.values()] for row in rows)]
        )


def through_parquet(path, rows):
    """The lists are then NumPy's, and are printed as it prints them."""
    pd.DataFrame(rows).to_parquet(path)
    pd.read_parquet(path).to_csv(path, index=False)


WRITERS = {
    "train.json": lambda path, rows: path.write_text(json.dumps(rows, indent=2)),
    "train.jsonl": lambda path, rows: path.write_text("\n".join(map(json.dumps, rows))),
    "train.parquet": lambda path, rows: pd.DataFrame(rows).to_parquet(path),
    "train.csv": as_csv,
    "pandas.csv": lambda path, rows: pd.DataFrame(rows).to_csv(path, index=False),
    "numpy.csv": through_parquet,
}


def read(folder, rows, name="train.jsonl", config="chat", **settings):
    WRITERS[name](folder / name, rows)
    return read_manifest(resolve(config, {"csv_path": folder / name} | settings))


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("form", FORMS)
def test_a_video_is_one_row_with_all_its_conversations(tmp_path, form, name):
    manifest = read(tmp_path, FORMS[form], name)
    found = {row.video_path: row.conversations for row in manifest.rows}
    assert found == {"a.mp4": (FIRST, SECOND), "b.mp4": (FIRST,)}
    assert len(manifest.warnings) == (name == "numpy.csv")  # NumPy breaks a cell into lines, which looks like a slip.


def test_a_joined_list_may_use_either_column_and_a_converted_one_both(tmp_path):
    rows = [{"conversations": llava(FIRST)}, {"messages": openai(SECOND)}]
    rows = [{"video": f"{k}.mp4"} | row for k, row in enumerate([*rows, rows[0] | {"messages": openai(FIRST)}])]
    assert [row.conversations for row in read(tmp_path, rows).rows] == [(FIRST,), (SECOND,), (FIRST,)]


def test_a_joined_list_may_have_its_paths_in_either_column(tmp_path):
    rows = read(tmp_path, [FORMS["llava"][0], FORMS["factory"][1]]).rows
    assert [(row.video_path, row.conversations) for row in rows] == [("a.mp4", (FIRST,)), ("b.mp4", (FIRST,))]


def test_what_belongs_to_one_conversation_and_is_not_kept_with_it_is_warned_of(tmp_path):
    rows = [FORMS["factory"][0] | {"label": is_good, "rejected": "No."} for is_good in (True, False)]
    unused, merged = read(tmp_path, rows).warnings
    assert ("'rejected' is not used" in unused, "--nomerge_rows" in merged) == (True, True)


def test_content_may_be_a_number_or_parts_and_a_cell_may_have_several(tmp_path):
    parts = [{"type": "video", "video": "a.mp4"}, {"type": "text", "text": "How many?"}]
    said = [{"role": "User", "content": parts}, {"role": "assistant", "content": 3.10, "loss": False}]
    manifest = read(tmp_path, [{"video": "a.mp4", "messages": [said, openai(FIRST)]}])
    assert manifest.rows[0].conversations == ((("user", "<video>How many?"), ("assistant", "3.1")), FIRST)
    assert ["'loss', which is not stored" in each for each in manifest.warnings] == [True]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"messages": "What is this?"}, "messages 'What is this?' is not a list of messages"),
        ({"messages": None}, "messages is empty"),
        ({"messages": []}, "messages has no message of the user"),
        ({"messages": ["Hello"]}, "messages, message 1: it must be an object"),
        ({"messages": [*openai(FIRST), {"role": "user"}]}, 'messages, message 3: it has no "content"'),
        ({"messages": [{"from": "human", "content": "Hi"}]}, "message 1: it must be an object"),
        ({"messages": [{"role": "tool", "content": ""}]}, "message 1: the role 'tool' is none of"),
        ({"messages": [{"role": "user", "content": [{"type": "image"}]}]}, "message 1: its content is neither"),
        ({"messages": openai(FIRST + SECOND)}, "message 3: only the first message can have the role system"),
        ({"messages": [openai(FIRST), [{}]]}, "messages, conversation 2, message 1:"),
        ({"videos": ["a.mp4", "b.mp4"]}, "videos holds a list of 2, and a row has one video"),
        ({"videos": [["1.jpg", "2.jpg"]]}, "videos holds a list of frames"),
        ({"messages": [{"role": "user", "content": [{"type": "video", "video_end": 2}]}]}, "its video has a video_end"),
        ({"messages": [{"role": "user", "content": 2 * [{"type": "video"}]}]}, "several videos"),
        ({"videos": []}, "the path is empty"),
    ],
)
def test_a_malformed_one_fails_its_own_row_and_says_where(tmp_path, row, message):
    good = FORMS["factory"][0]
    first, second = read(tmp_path, [good, good | row]).rows
    assert (first.problem, first.conversations) == (None, (FIRST,))
    assert ("train.jsonl, line 2: " in second.problem, message in second.problem) == (True, True), second.problem


def test_an_optional_column_may_be_empty(tmp_path):
    rows = [FORMS["factory"][0], {"videos": ["b.mp4"]}]
    assert [row.conversations for row in read(tmp_path, rows, optional_columns="messages").rows] == [(FIRST,), ()]


def test_without_the_preset_its_name_is_given(tmp_path):
    with pytest.raises(UsageError, match="--config chat"):
        read(tmp_path, FORMS["llava"], config=None)
    assert "--config chat" in read(tmp_path, FORMS["factory"], config=None, path_column="videos").warnings[0]


def test_a_links_secret_is_not_stored(tmp_path):
    said = [{"role": "user", "content": "See https://example.com/a.mp4?token=SECRET now."}]
    (row,) = read(tmp_path, [{"video": "a.mp4", "messages": said}]).rows
    assert ("SECRET" in str(row.conversations), row.conversations[0][0][1].endswith(" now.")) == (False, True)

import pytest

from clipshard.curation.duplicates.list_file import Member, read_members, to_csv
from clipshard.errors import UsageError


def read_unkept(path, split):
    return {member.id for member in read_members(path) if member.split == split and not member.keep}


def test_ids_come_back_as_they_were_and_none_is_written_as_a_formula(tmp_path):
    ids = ["-0wR5", "=1+1", "'=1+1", "'quoted", 'a,"b";c', "two\nlines", "b\r\nc", "\rd", "007", "é"]
    members = [Member("1", "train", each, False, place=(each, 0.0, 2.5)) for each in ids]
    (path := tmp_path / "duplicates.csv").write_bytes(to_csv(members))
    assert read_members(str(path)) == members
    assert b'"=' not in path.read_bytes()
    assert b'"-' not in path.read_bytes()


@pytest.mark.parametrize(
    "saved",
    [
        "group;split;id;keep\r\n1;test;a;1\r\n1;train;é;0\r\n1;val;b;0\r\n;;;\r\n".encode("cp1252"),
        "Group\tSplit\tID\tKeep\r\n1\ttest\ta\tTRUE\r\n1\ttrain\té\tFALSE\r\n".encode("utf-16"),
        ",keep,id,split,group,note\n0,yes,a,train,1,\n\n1,no,é,train,1,blurred\n".encode("utf-8-sig"),
    ],
)
def test_a_file_that_a_spreadsheet_saved_drops_the_same_clips(tmp_path, saved):
    (path := tmp_path / "duplicates.csv").write_bytes(saved)
    assert read_unkept(str(path), "train") == {"é"}


def test_no_file_drops_nothing(tmp_path):
    assert read_unkept(str(tmp_path / "duplicates.csv"), "train") == frozenset()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must begin with the columns"),
        ("group,split,id\n1,train,a\n", "must begin with the columns"),
        ("group,split,id,keep\n1,train,a,1\n1,train,b,maybe\n", "line 3: keep is 'maybe'"),
        ("group,split,id,keep\n1,train,,0\n", "line 2: the split or the id is empty"),
        ('group,split,id,keep\n1,train,"a,0\n', "not CSV"),
    ],
)
def test_a_broken_file_is_refused_with_its_place(tmp_path, text, message):
    (path := tmp_path / "duplicates.csv").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_unkept(str(path), "train")

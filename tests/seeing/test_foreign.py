"""`inspect` on files that TensorFlow wrote."""

import json

import pytest

from clipshard.report.inspection import foreign


def write(path, compression=""):
    """Write three records like AudioSet's, with 8, 9 and 10 steps."""
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for number in range(3):
            example = tf.train.SequenceExample()
            example.context.feature["video_id"].bytes_list.value.append(b"video\x1b%d" % number)
            example.context.feature["labels"].int64_list.value.extend([137, number][: 1 + bool(number)])
            example.context.feature["score"].float_list.value.append(float("nan"))
            for _ in range(8 + number):
                example.feature_lists.feature_list["embedding"].feature.add().bytes_list.value.append(b"\xfe" * 128)
            writer.write(example.SerializeToString())
    return path


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_keys_shapes_and_labels_are_found(command, tmp_path, compression):
    out = command("inspect", write(tmp_path / "a", compression), "--json").out
    found = json.loads(out, parse_constant=pytest.fail)
    keys = {key["key"]: (key["types"], key["steps"], key["values"], key["bytes_per_value"]) for key in found["keys"]}
    assert keys == {
        "embedding": (["bytes"], [8, 10], [1, 1], [128, 128]),
        "labels": (["int64"], None, [1, 2], None),
        "score": (["float"], None, [1, 1], None),
        "video_id": (["bytes"], None, [1, 1], [7, 7]),
    }
    assert (found["records_read"], found["complete"]) == (3, True)
    assert found["label_counts"] == {"137": 3, "1": 1, "2": 1}


def test_a_folder_is_read_whole_and_its_other_files_are_named(command, tmp_path):
    write(tmp_path / "a")
    write(tmp_path / "b")
    (tmp_path / "README.txt").write_text("These are not records.")
    out = command("inspect", tmp_path).out
    assert "records  6\n" in out
    assert "README.txt" in out
    assert r"video\x1b0" in out


def test_stopping_early_is_said_and_all_reads_on(command, tmp_path, monkeypatch):
    monkeypatch.setattr(foreign, "MOST_RECORDS", 2)
    path = write(tmp_path / "a")
    assert "more than the 2 that were read" in command("inspect", path).out
    assert "records  3\n" in command("inspect", path, "--all").out


@pytest.mark.parametrize(
    ("compression", "spoil", "status", "message"),
    [
        ("", lambda data: data[:-9], 1, "record 2 is cut short"),
        ("", lambda data: data[:40] + b"??" + data[42:], 1, "record 0 is damaged"),
        ("GZIP", lambda data: data[:-20], 1, "damaged gzip file"),
        ("", lambda data: b"video_path,label\n", 2, "neither a dataset nor a TFRecord file"),
    ],
)
def test_a_bad_file_is_an_error_that_says_where(command, tmp_path, compression, spoil, status, message):
    path = write(tmp_path / "a", compression)
    path.write_bytes(spoil(path.read_bytes()))
    result = command("inspect", path)
    assert (result.status, message in result.err, str(path) in result.err) == (status, True, True)


@pytest.mark.parametrize("name", ["inspect", "report"])
def test_a_path_with_nothing_there_is_a_wrong_call(command, tmp_path, name):
    result = command(name, tmp_path / "nothing")
    assert (result.status, "no dataset" in result.err) == (2, True)

"""`layout: audioset` writes what Google's release has."""

import numpy as np
import pytest
import tensorflow as tf

from clipshard import DatasetError
from clipshard.notes import Note
from clipshard.readers import tf_data
from clipshard.readers.audioset import load_windows
from clipshard.records.facts import ClipFacts
from clipshard.records.fields import Field
from clipshard.records.protos import SequenceExample
from clipshard.records.record_format import RecordFormat
from clipshard.records.rows import Row

FORMAT = RecordFormat.of({"layout": "audioset"})
FACTS = ClipFacts(30_000_000, 32_500_000)
FIELD = Field("sound", "audio_embedding", "float32", (5,), "time", 1.0, codec="audioset")
VALUES = np.float32([[-9, -2, 0, 2, 9], [-1.99, -1.98, 0.01, 1, 1.99]])
BYTES = np.uint8([[0, 0, 127, 255, 255], [0, 1, 128, 191, 254]])


def record(labels=(3, 7)):
    row = Row(0, "a", "a.wav", "a.wav", labels=tuple(map(str, labels)), label_numbers=labels)
    example = SequenceExample()
    FIELD.type.store(example, FIELD, VALUES, ClipFacts(0, 2_000_000))
    return FORMAT.head(row, "a", FACTS) + example.SerializeToString()


def write(folder, *names):
    for name in names:
        with tf.io.TFRecordWriter(str(folder / name)) as writer:
            writer.write(record(()))
            writer.write(record())


def test_a_record_has_the_releases_keys_and_bytes():
    example = tf.train.SequenceExample.FromString(record())
    context, lists = example.context.feature, example.feature_lists.feature_list
    assert {key: list(getattr(value, value.WhichOneof("kind")).value) for key, value in context.items()} == {
        "video_id": [b"a"],
        "start_time_seconds": [30.0],
        "end_time_seconds": [32.5],
        "labels": [3, 7],
    }
    assert list(lists) == ["audio_embedding"]
    assert [step.bytes_list.value[0] for step in lists["audio_embedding"].feature] == list(map(bytes, BYTES))


def test_our_readers_give_the_labels_and_the_values_within_a_level():
    contents = FORMAT.read(record(), FACTS, "the record")
    assert contents.label_numbers == [3, 7]
    np.testing.assert_allclose(contents.value(FIELD), VALUES.clip(-2, 2), atol=2 / 255 + 1e-4)
    np.testing.assert_array_equal(contents.value(FIELD, [1]), contents.value(FIELD)[1:])


@pytest.mark.parametrize(("deviation", "notes"), [(1, ()), (2, (Note.CLIPPED_VALUES,))])
def test_clipping_many_values_is_noted(deviation, notes):
    assert FIELD.type.notes(np.random.default_rng(0).normal(0, deviation, (10, 128))) == notes


@pytest.mark.parametrize("place", ["", "train"])
def test_a_built_split_is_read_by_its_folder_or_its_name(tmp_path, place):
    write(tmp_path, "train-00000-of-00002", "train-00001-of-00002")
    features, labels, _ = load_windows(tmp_path / place, [7, 8], 2)
    np.testing.assert_array_equal(features, np.stack([BYTES, BYTES]), strict=True)
    assert labels.tolist() == [[1, 0], [1, 0]]
    (batch,) = tf_data.load_audioset(tmp_path / place, [7, 8], 2).batch(9).as_numpy_iterator()
    np.testing.assert_equal(batch, (features, labels))


def test_splits_are_not_mixed_and_none_is_read_in_part(tmp_path):
    write(tmp_path, "train-00000-of-00001", "train-small-00000-of-00002")
    assert len(load_windows(tmp_path / "train", [7], 2)[0]) == 1
    with pytest.raises(DatasetError, match="has the splits train, train-small"):
        load_windows(tmp_path, [7], 2)
    with pytest.raises(DatasetError, match="not all there"):
        load_windows(tmp_path / "train-small", [7], 2)

import numpy as np
import pytest

from clipshard.records.facts import ClipFacts, pack_times
from clipshard.records.fields import Field
from clipshard.records.protos import SequenceExample, parse_example


@pytest.mark.parametrize("shape", [(0, 3), (4,), (2, 0), (3, 31), (3, 32), (2, 70, 60)])
def test_steps_are_what_tensorflow_would_write_and_read_back(shape):
    import tensorflow as tf

    values, times = np.random.default_rng(0).random(shape, np.float32), [7**step for step in range(shape[0])]
    field, example = Field("x", "x/feature/floats", "float32", shape[1:], "frame"), SequenceExample()
    field.type.store(example, field, values, ClipFacts(0, 1, frame_times=pack_times(times)))
    record = example.SerializeToString()
    lists = tf.train.SequenceExample.FromString(record).feature_lists.feature_list
    assert [list(step.float_list.value) for step in lists[field.key].feature] == [v.ravel().tolist() for v in values]
    assert [step.int64_list.value[0] for step in lists["x/feature/timestamp"].feature] == times
    np.testing.assert_array_equal(field.type.load(parse_example(record, "it"), field), values, strict=True)

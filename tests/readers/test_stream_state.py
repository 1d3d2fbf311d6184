"""A ClipStream under torchdata's StatefulDataLoader."""

import pickle
from itertools import islice

import pytest
from torchdata.stateful_dataloader import StatefulDataLoader

from clipshard import UsageError, storage
from clipshard.dataset.split import Split
from clipshard.readers.pytorch import ClipStream

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.set_vital")


def stream(out, **options):
    usual = {"keys": ["id", "timestamps"], "num_frames": 2, "augment": True, "shuffle": True, "shuffle_buffer": 4}
    return ClipStream(out, "train", **usual | options)


def seen(batches):
    return [(batch["id"], batch["timestamps"].tolist()) for batch in batches]


@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}], ids=str)
def test_a_resumed_epoch_gives_exactly_the_rest_and_the_next_is_whole(out, options):
    loader = StatefulDataLoader(stream(out), batch_size=2, **options)
    loader.dataset.set_epoch(3)
    batches = iter(loader)
    list(islice(batches, 3))
    state, rest = pickle.dumps(loader.state_dict()), seen(batches)
    at_the_end = loader.state_dict()
    loader.dataset.set_epoch(4)
    following = seen(loader)

    resumed = StatefulDataLoader(stream(out), batch_size=2, **options)
    resumed.load_state_dict(pickle.loads(state))
    assert seen(resumed) == rest != []
    resumed.dataset.set_epoch(4)
    assert seen(resumed) == following
    resumed.load_state_dict(at_the_end)
    assert seen(resumed) == following


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_resumed_pass_fetches_only_the_records_that_it_gives(out, monkeypatch, shuffle):
    first, resumed = stream(out, shuffle=shuffle), stream(out, shuffle=shuffle)
    list(islice(first, 5))
    resumed.load_state_dict(first.state_dict())
    resumed.set_epoch(0)
    with Split.open(out, "train").index() as index:
        lengths = {row["id"]: row["length"] for row in next(index.tables(["id", "length"])).to_pylist()}
    fetched, read = [], storage.read
    monkeypatch.setattr(storage, "read", lambda path, offset, size: fetched.append(size) or read(path, offset, size))
    rest = [item["id"] for item in resumed]
    assert (len(rest), sum(fetched)) == (6, sum(lengths[name] for name in rest))


@pytest.mark.parametrize(
    ("options", "name"),
    [({"seed": 1}, "seed"), ({"rank": 0, "world_size": 2}, "rank"), ({"shuffle": False}, "shuffle")],
)
def test_a_state_of_another_order_is_refused(out, options, name):
    with pytest.raises(UsageError, match=f"saved with {name}"):
        stream(out, **options).load_state_dict(stream(out).state_dict())


def test_a_state_of_other_records_is_refused(out):
    with pytest.raises(UsageError, match="saved with records"):
        ClipStream(out, "odd").load_state_dict(ClipStream(out, "train").state_dict())

"""Links that differ only in their secrets share a path in the index, and only their versions tell them apart."""

import pytest

from clipshard import storage
from clipshard.dataset.entries import Entry
from clipshard.dataset.failures import Failure
from clipshard.dataset.index import join_parts, to_part
from clipshard.dataset.paths import SplitPaths
from clipshard.errors import Reason
from clipshard.records.facts import ClipFacts
from clipshard.steps.publish.accounting import account

LINK = "https://videos.invalid/get"


def index_of(versions):
    entries = [Entry(name, 0, 0, 0, 0, (), LINK, v, 0, 0, None, 0, 0, 0, 0, ClipFacts(0, 1)) for name, v in versions]
    return join_parts([to_part(entries)])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("version_of_a", "lost"), [("one", (LINK,)), ("two", ())])
def test_a_record_is_lost_unless_another_of_the_same_file_stays(tmp_path, order, version_of_a, lost):
    paths = SplitPaths(str(tmp_path), "train")
    storage.write(paths.index, index_of([("a", version_of_a), ("b", "two")][::order]))
    gone = Failure(row=0, id="a", video_path=LINK, reason=Reason.MISSING, detail="", row_id="a")
    found = account(paths, None, index_of([("b", "two")]), [gone], [])
    assert (found.removed, found.lost) == (1, lost)

"""Links that differ only in their secrets share a path in the index, and only their versions tell them apart."""

import pytest

from clipshard.dataset.entries import Entry
from clipshard.dataset.failures import Failure
from clipshard.errors import Reason
from clipshard.records.facts import ClipFacts
from clipshard.records.rows import Row
from clipshard.steps.plan.clip import Clip
from clipshard.steps.publish.accounting import account

LINK = "https://videos.invalid/get"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("version_of_a", "lost"), [("one", {LINK}), ("two", set())])
def test_a_record_is_lost_unless_another_of_the_same_file_stays(order, version_of_a, lost):
    facts, versions = ClipFacts(0, 1), [("a", version_of_a), ("b", "two")][::order]
    old = [Entry(name, 0, 0, 0, 0, (), LINK, version, 0, 0, None, 0, 0, 0, 0, facts) for name, version in versions]
    stays = Clip(Row(1, "b", LINK, LINK), 0, 0, facts, None, "two", None)
    gone = Failure(row=0, id="a", video_path=LINK, reason=Reason.MISSING, detail="", row_id="a")
    found = account(old, [stays], [gone], [])
    assert (found.removed, found.lost) == (1, lost)

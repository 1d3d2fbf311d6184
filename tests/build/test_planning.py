"""How rows reach the planner, and how one video's clips are grouped into batches."""

import pytest

from clipshard.links.locations import under
from clipshard.records.rows import Row
from clipshard.steps.plan.cutting import neighbours
from clipshard.steps.plan.requests import ClipRequest
from clipshard.transforms import plan_clips


def batches(spans, workers=2):
    requests = [ClipRequest(Row(0, "", "", ""), int(start * 1e6), int(end * 1e6)) for start, end in spans]
    return [[request.start_us / 1e6 for request in batch] for batch in neighbours(requests, workers)]


def test_close_clips_share_a_batch_and_far_ones_do_not():
    assert batches([(3, 6), (0, 4), (500, 503), (5, 8)]) == [[0, 3, 5], [500]]
    assert (batches([(7, 900)]), batches([])) == ([[7]], [])


def test_a_long_video_gives_every_worker_an_even_share():
    assert [len(run) for run in batches([(1.8 * n, 1.8 * n + 3) for n in range(100)])] == [25] * 4
    assert [len(run) for run in batches([(1.8 * n, 1.8 * n + 3) for n in range(100)], workers=10)] == [10] * 10


def test_a_videos_rows_are_planned_together_wherever_they_stand(project, monkeypatch):
    planned, plan_video = [], plan_clips.plan_video

    def note(video, *others):
        planned.append([row.id for row in video.rows])
        return plan_video(video, *others)

    monkeypatch.setattr(plan_clips, "plan_video", note)
    rows = [{"id": f"r{n}", "video_path": f"v{n % 3}.mp4", "start": n / 10} for n in range(7)]
    assert project.build(rows)["last_run"]["decoded"] == 7
    assert sorted(map(sorted, planned)) == [["r0", "r3", "r6"], ["r1", "r4"], ["r2", "r5"]]
    planned.clear()
    rows[4]["start"] = 1
    assert (project.build(rows[::-1])["last_run"]["decoded"], list(map(sorted, planned))) == (1, [["r1", "r4"]])


@pytest.mark.parametrize(
    ("root", "location", "whole"),
    [
        ("/videos", "a/../b c.mp4", "/videos/a/../b c.mp4"),
        ("/videos/", "a.mp4", "/videos/a.mp4"),
        ("/what?", "a.mp4", "/what?/a.mp4"),
        ("/videos", "/other/a.mp4", "/other/a.mp4"),
        ("/videos", "gs://bucket/a.mp4", "gs://bucket/a.mp4"),
        ("s3://bucket", "./a/../b c.mp4", "s3://bucket/b c.mp4"),
        ("https://videos.invalid/set?key=1", "a/b #2.mp4", "https://videos.invalid/set/a/b%20%232.mp4?key=1"),
    ],
)
def test_a_relative_path_goes_under_the_root_as_that_storage_spells_it(root, location, whole):
    assert under(root)(location) == whole

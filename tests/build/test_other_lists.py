"""A list that is another one, or was cut short, replaces nothing. One that was edited or moved does."""

import shutil

import pytest

from clipshard import BuildError
from support.datasets import description, examples, shard_bytes, write_manifest
from support.videos import make_video


def windows(starts, length=0.2):
    return [{"video_path": "v0.mp4", "start": start / 10, "end": start / 10 + length} for start in starts]


def refused(project, *arguments, **settings):
    before = shard_bytes(project.out)
    with pytest.raises(BuildError, match="would remove") as caught:
        project.build(*arguments, **settings)
    assert (shard_bytes(project.out), list(project.out.glob("_work/*"))) == (before, [])
    return str(caught.value)


def test_more_than_half_of_the_records_may_not_lose_their_rows_unasked(project, command):
    project.build(rows := project.rows(6))
    assert "4 of the 6 published records" in refused(project, rows[:2])
    assert command(*project.flags("--estimate"))[0] == 1
    assert project.build(rows[:3])["num_examples"] == 3
    assert "'v0.mp4', 'v1.mp4', 'v2.mp4'" in refused(project, [row | {"id": f"r{n}"} for n, row in enumerate(rows[3:])])
    assert list(examples(project.out)) == ["r0", "r2", "r1"]
    assert project.build(overwrite=True)["last_run"]["removed"] == 3


def test_the_rows_of_one_video_count_one_by_one_and_may_have_their_times_edited(project):
    project.build(windows([0, 2, 4, 6]))
    refused(project, windows([0]))
    refused(project, windows([10, 12, 14, 16]))
    assert project.build(windows([1, 3, 5, 7]))["num_examples"] == 4


def test_a_list_that_is_cut_off_inside_a_line_is_refused_wherever_that_is(project):
    lines = ["video_path,start,end,label", *(f"v0.mp4,0.{n},0.{n + 1}5,a" for n in range(8))]
    (listed := project.folder / "train.csv").write_text("\n".join(lines))
    project.build()
    for length in range(1, len(lines[2])):
        listed.write_text("\n".join([*lines[:2], lines[2][:length]]))
        refused(project)


def test_rows_may_be_joined_and_equal_ids_do_not_make_other_clips_the_same_list(project):
    def numbered(rows):
        return [row | {"id": number} for number, row in enumerate(rows)]

    project.build(numbered(windows([0, 2, 4, 6])))
    refused(project, numbered(windows([10, 12, 14, 16])))
    assert project.build(windows([0], length=1))["num_examples"] == 1


def test_rows_that_repeat_a_clip_may_be_merged_and_may_not_be_cut_off(project):
    rows = [{"video_path": "v0.mp4", "caption": word} for word in "abcd"]
    project.build(rows)
    refused(project, rows[:1])
    assert project.build(rows, merge_rows=True)["num_examples"] == 1


def test_videos_may_move_but_another_folders_videos_of_the_same_names_are_another_list(project):
    project.build(rows := project.rows(2))
    copy, other = project.folder / "copy", project.folder / "other"
    copy.mkdir()
    for number, row in enumerate(rows):
        shutil.copy(project.folder / row["video_path"], copy)
        make_video(other / row["video_path"], seconds=1, first=number)
    for folder in (copy, other):
        write_manifest(folder / "train.csv", rows)
    refused(project, manifest="other/train.csv")
    assert project.build(manifest="copy/train.csv")["num_examples"] == 2
    whole_paths = [{"video_path": project.folder / row["video_path"]} for row in rows]
    assert project.build(whole_paths)["num_examples"] == 2


def test_a_rate_that_is_set_counts_what_rules_drop_and_overwrite_does_not_lift_it(project, command):
    project.settings |= {"number_columns": "q", "max_removed_rate": 0.25}
    project.build(rows := [row | {"q": n} for n, row in enumerate(project.rows(4))])
    assert "max_removed_rate, which is 0.25" in refused(project, rows[:2], overwrite=True)
    with pytest.raises(BuildError, match="Rules drop 2 of them"):
        project.build(rows, keep="q > 1", overwrite=True)
    status, said = command(*project.flags("--keep=q > 1", "--estimate"))
    assert (status, "dropped   2 published records" in said, "max_removed_rate is 0.25" in said) == (1, True, True)
    assert description(project.out)["num_examples"] == 4
    assert project.build(keep="q > 0")["num_examples"] == 3
    status, said = command(*project.flags("--estimate"))
    assert (status, "about 4," in said, "3 rows, published already" in said) == (0, True, True)

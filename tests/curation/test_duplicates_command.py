"""`clipshard duplicates`, `drop_duplicates` and `clipshard.index`, on real builds."""

import json
import shutil

import av
import cv2
import pytest

import clipshard
from clipshard.curation.duplicates.list_file import read_members
from clipshard.errors import DatasetError, UsageError
from clipshard.pipeline import build, cli
from clipshard.pipeline.commands.duplicates import search_and_tell
from support.scenery import scenery

VIDEOS = {"a": (1, 128), "-a-small": (1, 64), "b": (2, 128), "c": (3, 128), "b-leaked": (2, 64)}
SETTINGS = {"short_side": 36, "workers": 1, "num_shards": 2}


def write(path, seed, width):
    wall, size = scenery(seed, 72, 200), (width, width * 9 // 16)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 10, options={"preset": "ultrafast", "threads": "1"})
        stream.width, stream.height = size
        for number in range(20):
            frame = cv2.resize(wall[:, 3 * number :][:, :128], size, interpolation=cv2.INTER_AREA)
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420), "yuv420p"))
            )
        container.mux(stream.encode(None))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("duplicates")
    for name, (seed, width) in VIDEOS.items():
        write(folder / f"{name}.mp4", seed, width)
    for split, names in (("train", list(VIDEOS)[:4]), ("test", ["b-leaked"])):
        rows = "".join(f"{name},{name}.mp4,class {VIDEOS[name][0]}\n" for name in names)
        (folder / f"{split}.csv").write_text("id,video_path,label\n" + rows)
    build(folder / "train.csv", folder / "out", features="quality", **SETTINGS)
    build(folder / "test.csv", folder / "out", frame_format="copy", workers=1)
    return folder


@pytest.fixture
def out(built, tmp_path):
    return shutil.copytree(built / "out", tmp_path / "out")


def listed(out):
    return [(each.group, each.split, each.id, each.keep) for each in read_members(str(out / "_meta/duplicates.csv"))]


EXPECTED = [
    ("1", "test", "b-leaked", True),
    ("1", "train", "b", False),
    ("2", "train", "a", True),
    ("2", "train", "-a-small", False),
]


def test_night_after_night_the_same_clips_are_listed_and_dropped(built, out, capsys):
    search_and_tell(str(out))
    assert listed(out) == EXPECTED
    build(built / "train.csv", out, features="quality", drop_duplicates=True, **SETTINGS)
    assert set(clipshard.index(out, "train")["id"]) == {"a", "c"}
    capsys.readouterr()
    search_and_tell(str(out))
    assert listed(out) == EXPECTED
    assert "Compared 5 clips of train, test, and read 0 of them" in capsys.readouterr().out
    shutil.rmtree(out / "_meta/signatures")
    search_and_tell(str(out))
    assert listed(out) == EXPECTED


def test_more_clips_than_the_limit_are_refused_from_the_descriptions_alone(out):
    path = out / "_meta/train.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"num_examples": 2_999_999}))
    with pytest.raises(UsageError, match=r"3,000,000 clips .* is 2,000,000.* 10\.8 GB .* --max_clips 3000000"):
        search_and_tell(str(out))


def test_the_limit_counts_all_splits_and_the_dropped_duplicates(built, out):
    search_and_tell(str(out))
    build(built / "train.csv", out, features="quality", drop_duplicates=True, **SETTINGS)
    assert [cli.run(["duplicates", str(out), "--max_clips", limit]) for limit in ("0", "4", "5")] == [2, 2, 0]


def test_an_edited_choice_is_kept(out):
    search_and_tell(str(out))
    path = out / "_meta/duplicates.csv"
    path.write_text(path.read_text().replace('"b",0', '"b",1'))
    search_and_tell(str(out))
    assert ("1", "train", "b", True) in listed(out)


def test_damaged_signatures_are_made_again(out):
    search_and_tell(str(out))
    (path,) = (out / "_meta/signatures/train").iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:100])
    search_and_tell(str(out))
    assert (listed(out), path.read_bytes()) == (EXPECTED, whole)


def test_a_damaged_split_stops_the_search(out):
    (out / "_meta/test.json").write_text("{")
    with pytest.raises(DatasetError, match=r"test\.json"):
        search_and_tell(str(out))


def test_a_folder_with_no_dataset_is_refused(tmp_path):
    with pytest.raises(UsageError, match="holds no dataset"):
        search_and_tell(str(tmp_path))
    with pytest.raises(DatasetError, match="no published split"):
        clipshard.index(tmp_path)


def test_the_data_frame_follows_the_dataset(built):
    table = clipshard.index(built / "out", "train")
    assert list(table["id"]) == [item["id"] for item in clipshard.Dataset(built / "out", "train")]
    row = table.set_index("id").loc["c"]
    assert (row["seconds"], list(row["label_names"]), row["source_width"]) == (2, ["class 3"], 128)
    assert row["motion"] == pytest.approx(30 / 72, rel=0.1)


def test_the_data_frame_of_all_splits_lacks_a_score_where_a_split_does(built):
    table = clipshard.index(built / "out")
    assert list(table["split"]) == ["test", "train", "train", "train", "train"]
    assert list(table["motion"].isna()) == [True, False, False, False, False]

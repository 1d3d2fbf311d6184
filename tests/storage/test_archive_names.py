"""Archives with names that are not ASCII, and zips in several parts."""

import bz2
import struct

import pytest

from clipshard import Dataset, storage
from clipshard.errors import Reason, UsageError, VideoError
from clipshard.manifest.locate import find
from clipshard.media.image_series import image_series
from clipshard.pipeline import build
from clipshard.settings import Settings
from support.archive_names import pack_in_encoding
from support.archives import pack
from support.videos import make_video


@pytest.mark.parametrize("ending", ["zip", "tar"])
@pytest.mark.parametrize(
    ("written", "setting", "names"),
    [
        ("gbk", "gbk", ["猫/1.mp4", "狗/跑步.mp4"]),  # The first is valid UTF-8 too, for "è".
        ("shift_jis", "shift_jis", ["表/ソ.mp4", "ダンス/表示.mp4", "性能.mp4"]),  # These have backslashes' bytes.
        ("cp932", "shift_jis", ["猫/①.mp4"]),
        ("cp437", None, ["café/crème.mp4"]),
        ("utf-8", None, ["猫/ねこ.mp4"]),
        ("utf-8", "gbk", ["猫/跑步.mp4"]),
    ],
)
def test_a_listed_name_finds_its_member(tmp_path, ending, written, setting, names):
    archive = pack_in_encoding(tmp_path / f"a.{ending}", {name: name.encode("utf-16") for name in names}, written)
    for name in names:
        location, _ = find(f"{archive}/{name}", Settings(encoding=setting))
        assert storage.read(location).decode("utf-16") == name


@pytest.mark.parametrize(("written", "folder", "listed"), [("shift_jis", "表示", "表示"), ("utf-8", "e\u0301", "é")])
def test_a_folder_of_images_is_found_as_a_file_is(tmp_path, written, folder, listed):
    archive = pack_in_encoding(tmp_path / "a.zip", {f"{folder}/ソ{number}.png": b"" for number in (1, 2)}, written)
    location, _ = find(f"{archive}/{listed}", Settings(encoding=written, image_rate=1))
    assert len(storage.names(location)) == 2


@pytest.mark.parametrize(("written", "is_advised"), [("gbk", True), ("utf-8", False)])
def test_a_missing_member_suggests_encoding_only_where_that_could_be_the_cause(tmp_path, written, is_advised):
    archive = pack_in_encoding(tmp_path / "a.zip", {"跑步.mp4": b""}, written)
    with pytest.raises(VideoError) as failure:
        find(f"{archive}/游泳.mp4", Settings())
    (tmp_path / "train.csv").write_text("video_path\na.zip/游泳.mp4\n", encoding="utf-8")
    with pytest.raises(UsageError) as refusal:
        build(tmp_path / "train.csv", tmp_path / "out")
    assert failure.value.reason is Reason.MISSING
    assert ["Set encoding" in str(each.value) for each in (failure, refusal)] == [is_advised] * 2


@pytest.mark.parametrize("listed", ["a.zip", "a.z01", "b.zip", "b.zip.001"])
def test_a_zip_in_parts_says_so(tmp_path, listed):
    whole = pack("stored", {"v.mp4": bytes(2000)})
    # Info-ZIP numbers the parts in the record at the end, and 7-Zip only cuts the file.
    last = whole[1000:-18] + struct.pack("<HH", 1, 1) + whole[-14:]
    parts = {"a.z01": b"PK\x07\x08" + whole[:1000], "a.zip": last, "b.zip.001": whole[:1000], "b.zip.002": whole[1000:]}
    for name, data in parts.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(VideoError, match="a zip in several parts"):
        find(f"{tmp_path}/{listed}/v.mp4", Settings())


def test_image_pattern_sees_the_names_in_their_encoding(tmp_path):
    archive = pack_in_encoding(tmp_path / "a.zip", {f"a/{name}.png": b"" for name in ("图1", "图2", "深1")}, "gbk")
    assert len(image_series(f"{archive}/a/", Settings(encoding="gbk", image_pattern="图*"))) == 2


def test_a_tar_whose_ending_has_a_digit_is_no_part_of_a_zip(tmp_path):
    (tmp_path / "a.tar.bz2").write_bytes(bz2.compress(pack("tar", {"v.mp4": bytes(2000)})))
    with pytest.raises(VideoError, match="compressed"):
        find(f"{tmp_path}/a.tar.bz2/v.mp4", Settings())


def test_a_list_in_utf8_finds_a_video_and_its_subtitles_in_a_gbk_zip(tmp_path):
    words = "1\n00:00:00,000 --> 00:00:00,500\n你好世界\n"
    files = {"跑步.mp4": make_video(tmp_path / "a.mp4", 1).read_bytes(), "跑步.srt": words.encode("gbk")}
    pack_in_encoding(tmp_path / "a.zip", files, "gbk")
    (tmp_path / "train.csv").write_text("video_path,label\na.zip/跑步.mp4,运动\n", encoding="utf-8")
    build(tmp_path / "train.csv", tmp_path / "out", encoding="gbk", subtitles="{video_stem}.srt", workers=1)
    dataset = Dataset(tmp_path / "out", "train", keys=["subtitles"])
    assert (dataset[0]["subtitles"]["text"], list(dataset.labels)) == (["你好世界"], ["运动"])

"""Paths that lead into tar and zip files."""

import gzip
import io
import os
import random
import stat
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from clipshard import storage
from clipshard.errors import Reason, VideoError
from clipshard.storage import archives, inflate
from support.archives import KINDS, pack

DATA = random.Random(0).randbytes(300_000)
FILES = {"a.mp4": DATA, "empty": b"", "sub/é b.mp4": DATA[::-1], f"sub/deep/{'long' * 40}.mp4": b"long"}


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


def write(folder, kind, files):
    path = folder / ("part.tar" if kind == "tar" else "part.zip")
    path.write_bytes(pack(kind, files))
    return path


def failure(path):
    """Return what a row that names `path` would be told."""
    with pytest.raises(PermissionError) as caught:
        storage.open_file(str(path))
    error = VideoError.of_path(str(path), caught.value)
    assert error.reason == Reason.UNREADABLE
    return error.detail


def test_members_read_as_the_files_that_were_packed(tmp_path, kind):
    archive = write(tmp_path, kind, FILES)
    for name, data in FILES.items():
        assert storage.stat(f"{archive}/{name}").size == len(data)
        assert storage.read(f"{archive}/{name}") == data
        assert storage.read(f"{archive}/{name}", 299_990, 50) == data[299_990:]
    assert os.listdir(tmp_path) == [archive.name]


def test_seeks_and_reads_stay_inside_the_member(tmp_path, kind):
    chance, expected = random.Random(1), io.BytesIO(DATA)
    with storage.open_file(f"{write(tmp_path, kind, FILES)}/a.mp4") as reader:
        for _ in range(50):
            move = chance.choice([(chance.randrange(310_000), 0), (7, 1), (-chance.randrange(9_999), 2)])
            size = chance.choice([0, 1, 70_000, -1])
            assert reader.seek(*move) == expected.seek(*move)
            assert reader.read(size) == expected.read(size)


def test_folders_are_listed_and_are_no_files(tmp_path, kind):
    archive = write(tmp_path, kind, FILES)
    assert storage.names(str(archive)) == storage.names(f"{archive}/") == ["a.mp4", "empty", "sub/"]
    assert storage.names(f"{archive}/sub") == ["deep/", "é b.mp4"]
    assert storage.names(f"{archive}/nothing") == []
    with pytest.raises(IsADirectoryError):
        storage.stat(f"{archive}/sub")
    for missing in (f"{archive}/b.mp4", f"{tmp_path}/other.tar/a.mp4"):
        with pytest.raises(FileNotFoundError):
            storage.stat(missing)


def test_names_are_found_as_other_tools_spell_them(tmp_path):
    tar = write(tmp_path, "tar", {"./a.mp4": b"old", "/b.mp4": b"b", "a.mp4": b"appended"})
    assert [storage.read(f"{tar}/{name}") for name in ("a.mp4", "./b.mp4")] == [b"appended", b"b"]
    unflagged = pack("stored", {"sub\\XX.mp4": b"c"}).replace(b"XX", "é".encode())
    (tmp_path / "A.ZIP").write_bytes(unflagged)
    assert storage.read(f"{tmp_path}/A.ZIP/sub/é.mp4") == b"c"


def test_a_version_changes_with_the_content_though_size_and_time_stay(tmp_path, kind):
    archive = write(tmp_path, kind, {"a.mp4": b"one"})
    os.utime(archive, (1, 1))
    before = storage.stat(f"{archive}/a.mp4").version
    assert storage.stat(f"{archive}/a.mp4").version == before
    write(tmp_path, kind, {"a.mp4": b"two"})
    assert storage.stat(f"{archive}/a.mp4").version != before
    assert storage.read(f"{archive}/a.mp4") == b"two"


def test_a_zip_that_grows_keeps_its_members_versions(tmp_path):
    before = storage.stat(f"{write(tmp_path, 'stored', {'a.mp4': DATA})}/a.mp4")
    assert storage.stat(f"{write(tmp_path, 'stored', {'new.mp4': b'x', 'a.mp4': DATA})}/a.mp4") == before


def test_an_archive_is_indexed_once_for_all_rows_and_threads(tmp_path, kind, monkeypatch):
    name, calls = "index_tar" if kind == "tar" else "index_zip", []
    real = getattr(archives, name)
    monkeypatch.setattr(archives, name, lambda *arguments: calls.append(1) or real(*arguments))
    files = {f"{number}.mp4": b"%d" % number for number in range(100)}
    archive = write(tmp_path, kind, files)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda name: storage.read(f"{archive}/{name}"), files)) == list(files.values())
    assert len(calls) == 1


def test_a_folder_with_an_archives_name_stays_a_folder(tmp_path):
    folder = tmp_path / "x.tar"
    folder.mkdir()
    (folder / "a.mp4").write_bytes(b"plain")
    archive = write(folder, "stored", {"a.mp4": b"packed"})
    assert (storage.read(f"{folder}/a.mp4"), storage.read(f"{archive}/a.mp4")) == (b"plain", b"packed")
    assert not storage.exists(f"{folder}/b.mp4")
    assert storage.local_path(f"{folder}/a.mp4") == f"{folder}/a.mp4"
    assert storage.local_path(f"{archive}/a.mp4") is storage.local_path("gs://bucket/a.mp4") is None


def test_members_that_climb_out_lead_nowhere(tmp_path, kind):
    (tmp_path / "mine.mp4").write_bytes(b"mine")
    archive = write(tmp_path, kind, {"../mine.mp4": b"theirs", "sub/../../b.mp4": b"theirs"})
    assert storage.names(str(archive)) == []
    assert not storage.exists(f"{archive}/../mine.mp4")
    assert (tmp_path / "mine.mp4").read_bytes() == b"mine"


def test_links_are_not_followed(tmp_path):
    (tmp_path / "mine.mp4").write_bytes(b"mine")
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for name, link_type in [("soft", tarfile.SYMTYPE), ("hard", tarfile.LNKTYPE)]:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = link_type, str(tmp_path / "mine.mp4")
            tar.addfile(entry)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        entry = zipfile.ZipInfo("soft")
        entry.external_attr = stat.S_IFLNK << 16
        archive.writestr(entry, str(tmp_path / "mine.mp4"))
    for name in ("a.tar/soft", "a.tar/hard", "a.zip/soft"):
        assert "it is a link" in failure(tmp_path / name)


@pytest.mark.parametrize("name", ["a.tar.gz", "a.tgz", "a.tar"])
def test_a_compressed_tar_is_named_as_such(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(pack("tar", FILES)))
    assert "compressed tar, which can't be read in place" in failure(tmp_path / name / "a.mp4")


def test_a_tar_that_is_cut_off_gives_its_whole_members_and_says_why_not_the_others(tmp_path):
    (tmp_path / "a.tar").write_bytes(pack("tar", {"a": DATA, "b": DATA, "c": DATA})[:400_000])
    assert storage.read(f"{tmp_path}/a.tar/a") == DATA
    assert "cut off in the middle" in failure(tmp_path / "a.tar/b")
    assert "cut off after byte 400,000" in failure(tmp_path / "a.tar/c")
    with pytest.raises(PermissionError, match="cut off"):
        storage.names(f"{tmp_path}/a.tar")


@pytest.mark.parametrize("name", ["a.tar", "a.zip"])
@pytest.mark.parametrize("data", [b"", b"<html>Sign in</html>" * 99], ids=["empty", "page"])
def test_a_file_that_is_no_archive_is_named(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert f"not a {name[2:]} file" in failure(tmp_path / name / "a.mp4")


def test_damage_anywhere_costs_rows_and_never_gives_other_bytes_from_a_zip(tmp_path, kind):
    data = b"some text " * 30
    whole = pack(kind, {"a": data, "b": data})
    for at in range(0, min(len(whole), 1536), 7 if kind == "tar" else 1):
        path = tmp_path / f"{at}.{'tar' if kind == 'tar' else 'zip'}"
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            found = storage.read(f"{path}/b")
        except (FileNotFoundError, PermissionError):
            continue
        assert found == data or kind == "tar"


@pytest.mark.parametrize("kind", ["stored", "deflated"])
@pytest.mark.parametrize("size", [5000, 5_000_000])
def test_any_part_of_a_member_that_fails_its_checksum_is_refused_until_the_zip_is_whole(tmp_path, kind, size):
    data, path = random.Random(0).randbytes(size), tmp_path / "a.zip"
    whole = pack(kind, {"a": data, "b": data[:99]})
    at = whole.index(data[-20:])
    path.write_bytes(whole[:at] + bytes(8) + whole[at + 8 :])
    for _ in range(2):
        with pytest.raises(PermissionError, match=r"Fetch .* again"):
            storage.read(f"{path}/a", 0, 10)
    assert storage.read(f"{path}/b") == data[:99]
    path.write_bytes(whole)
    os.utime(path, (1, 1))
    assert storage.read(f"{path}/a", 0, 10) == data[:10]


def test_other_compression_and_endless_unpacking_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(inflate, "_ANY_RATIO_BELOW", 100_000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("bzip2", b"x", zipfile.ZIP_BZIP2)
        archive.writestr("zeros", bytes(3_000_000), zipfile.ZIP_DEFLATED)
    assert "another method than deflate" in failure(tmp_path / "a.zip/bzip2")
    assert "100 times its size" in failure(tmp_path / "a.zip/zeros")

"""One contract for `gs://` and `s3://`, against emulators."""

import base64
import gzip
import hashlib
import itertools
import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import av
import boto3
import numpy as np
import pytest
from apache_beam.io import WriteToTFRecord
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from google.auth.credentials import AnonymousCredentials
from google.cloud.storage import Client

from clipshard import storage
from clipshard.errors import StorageError, UsageError
from clipshard.steps.publish import clearing
from clipshard.storage import buckets, gcs, retry, s3
from clipshard.storage.backend import UnreadableError
from clipshard.storage.cloud import OPTION_NAMES, connect
from clipshard.transforms import shard_sink
from support.archives import KINDS, pack
from support.buckets import emulator
from support.videos import make_video, number_of, stamped

DATA = random.Random(0).randbytes(1_000_000)
only_gs = pytest.mark.parametrize("service", ["gs"], indirect=True)
only_s3 = pytest.mark.parametrize("service", ["s3"], indirect=True)


def on_objects(method, target):
    """Google's client also asks about the bucket, in the background."""
    return not target.startswith("/storage/v1/b/") or "/o" in target


def s3_client(service):
    return boto3.client("s3", endpoint_url=service.url)


def put_gzip_encoded(service, root, name, data):
    if service.kind == "s3":
        s3_client(service).put_object(Bucket=root[5:], Key=name, Body=data, ContentEncoding="gzip")
    else:
        blob = Client("test", AnonymousCredentials()).bucket(root[5:]).blob(name)
        blob.content_encoding = "gzip"
        blob.upload_from_string(data)


@pytest.fixture(scope="module")
def services():
    with emulator("gs") as google, emulator("s3") as amazon:
        yield {"gs": google, "s3": amazon}


@pytest.fixture(params=["gs", "s3"])
def service(request, services, monkeypatch, tmp_path):
    monkeypatch.setattr(retry, "sleep", lambda seconds: None)
    for name in ("HOME", "CLOUDSDK_CONFIG"):  # The tester's own credentials stay out of it.
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("GOOGLE_APPLICATION_CREDENTIALS", "AWS_PROFILE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in services["gs"].environment.items():
        monkeypatch.setenv(name, value)
    services[request.param].reset()
    return services[request.param]


@pytest.fixture
def store(service):
    return connect(service.kind, service.options)


@pytest.fixture
def root(service):
    return service.new_bucket()


@pytest.fixture
def path(store, root):
    store.write(f"{root}/a", DATA, False)
    return f"{root}/a"


def test_reads_give_the_bytes_asked_for(store, path):
    assert store.stat(path).size == len(DATA)
    for offset, length in [
        (0, None),
        (0, 1),
        (5, 10),
        (999_990, 50),
        (999_990, None),
        (10**6, 5),
        (10**7, None),
    ]:
        assert store.read(path, offset, length) == DATA[offset:][:length]
    assert store.read(path, 3, 0) == b""


def test_an_empty_object_is_a_file(store, root):
    store.write(f"{root}/empty", b"", False)
    assert store.stat(f"{root}/empty").size == 0
    assert store.read(f"{root}/empty", 0, None) == store.read(f"{root}/empty", 0, 9) == b""
    assert store.open(f"{root}/empty").read() == b""


def test_a_large_write_arrives_whole(store, root):
    store.write(f"{root}/large", DATA * 12, True)
    assert store.read(f"{root}/large", 0, None) == DATA * 12


@pytest.mark.parametrize("count", [0, 1, 30])
def test_a_write_in_pieces_arrives_whole(store, root, count):
    store.write_all(f"{root}/a", (bytes([number]) * 2**20 for number in range(count)))
    assert store.read(f"{root}/a", 0, None) == b"".join(bytes([number]) * 2**20 for number in range(count))


def test_the_version_changes_with_the_content_alone(store, path):
    before = store.stat(path).version
    assert store.stat(path).version == before
    store.write(path, DATA[::-1], False)
    assert store.stat(path).version != before


def test_version_strings_stay_as_published_indexes_hold_them(service, store, path):
    """In any other spelling, every clip of every dataset from a bucket would be decoded again."""
    bucket = path.split("/")[2]
    if service.kind == "gs":
        expected = f"1000000:{json.loads(service.ask('GET', f'/storage/v1/b/{bucket}/o/a')[2])['generation']}"
    else:
        found = s3_client(service).head_object(Bucket=bucket, Key="a")
        modified = int(found["LastModified"].timestamp())
        expected = f'1000000:{modified}:"{hashlib.md5(DATA).hexdigest()}"'
    assert store.stat(path).version == expected


def test_a_missing_object_is_not_found(store, root, path):
    for missing in (f"{root}/nothing", root):
        for call in (
            store.stat,
            store.open,
            lambda at: store.read(at, 0, None),
            lambda at: store.read(at, 4, 4),
        ):
            with pytest.raises(FileNotFoundError):
                call(missing)
    with pytest.raises(FileNotFoundError):
        store.move(f"{root}/nothing", path)
    store.delete(f"{root}/nothing")
    store.delete_tree(f"{root}/nothing")
    assert store.names(f"{root}/nothing") == []


def test_a_missing_bucket_is_not_a_missing_file(service, store, path):
    nowhere = f"{service.kind}://no-such-bucket/a"
    calls = [store.stat, store.open, store.names, store.delete_tree, lambda at: store.read(at, 0, None)]
    calls += [lambda at: store.write(at, b"x", False), lambda at: store.move(path, at)]
    for call in calls:
        with pytest.raises(StorageError, match="no bucket 'no-such-bucket'"):
            call(nowhere)
    assert store.read(path, 0, None) == DATA


def test_a_malformed_bucket_name_is_a_clear_error(service, store):
    with pytest.raises(UsageError, match="names no bucket"):
        store.stat(f"{service.kind}:///a")
    with pytest.raises(StorageError, match=r"[Bb]ucket name"):
        store.stat(f"{service.kind}://what?/a")


def test_names_are_literal(store, root):
    names = ["a b", "a*", "a[1]", "a1", "a#1", "a?x=1", "100%", "a%20b", "a+b", "a&<b>", "é漢"]
    for name in names:
        store.write(f"{root}/d[*]/{name}", name.encode(), False)
    assert store.names(f"{root}/d[*]") == sorted(names)
    for name in names:
        store.move(f"{root}/d[*]/{name}", f"{root}/e #?/{name}")
        assert store.open(f"{root}/e #?/{name}").read() == name.encode()
    store.delete(f"{root}/e #?/a*")
    assert store.names(f"{root}/e #?") == sorted(set(names) - {"a*"})
    store.delete_tree(f"{root}/e #?")
    assert store.names(root) == []


def test_listing_and_deleting_keep_to_their_folder(store, root):
    for name in ("out/a", "out/sub/b", "out/sub/deep/c", "out2/d", "out.txt"):
        store.write(f"{root}/{name}", b"x", False)
    assert store.names(f"{root}/out") == store.names(f"{root}/out/") == ["a", "sub/"]
    store.delete_tree(f"{root}/out")
    assert store.names(root) == ["out.txt", "out2/"]


def test_long_listings_come_whole_and_go_whole(service, store, root, monkeypatch):
    monkeypatch.setattr(buckets, "PAGE", 25)
    names = [f"{number:03}" for number in range(60)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: store.write(f"{root}/work/{name}", b"x", False), names))
    assert store.names(f"{root}/work") == names
    service.reset()
    store.delete_tree(f"{root}/work")
    assert service.kind == "gs" or len(service.seen) == 6
    assert store.names(root) == []


def test_deleting_a_folder_keeps_to_the_services_pace(service, store, root, monkeypatch):
    for number in range(8):
        store.write(f"{root}/work/{number}", b"x", False)
    pauses = []
    monkeypatch.setattr(retry, "sleep", pauses.append)
    store.delete_tree(f"{root}/work")
    assert 8 / sum(pauses) * clearing.AT_ONCE <= {"gs": 1000, "s3": 3500}[service.kind]


@only_s3
def test_a_shards_parts_grow_with_it(service, store, root, monkeypatch):
    monkeypatch.setattr(shard_sink, "_PART_SHARE", 1)
    monkeypatch.setattr(FileSystems, "_pipeline_options", PipelineOptions([f"--s3_endpoint_url={service.url}"]))
    sent = bytearray()
    with shard_sink.ShardSink(WriteToTFRecord(f"{root}/unused"))(f"{root}/shard", sent.extend) as write:
        for _ in range(36):
            write(DATA)
    parts = [int(each.headers["Content-Length"]) // 10**6 for each in service.seen if "partNumber" in each.target]
    assert parts[:3] == [9, 9, 18]
    assert store.read(f"{root}/shard", 0, None) == sent


def test_a_move_replaces_its_target_without_passing_through_us(service, store, root, path):
    store.write(f"{root}/b", b"old", False)
    service.reset()
    store.move(path, f"{root}/b")
    store.move(f"{root}/b", f"{root}/b")
    assert sum(exchange.sent for exchange in service.seen) < 10_000
    assert store.names(root) == ["b"]
    assert store.read(f"{root}/b", 0, None) == DATA


@only_s3
def test_a_large_object_moves_in_parts(service, store, root, monkeypatch):
    monkeypatch.setattr(s3, "PART_BYTES", 5 * 2**20)
    store.write(f"{root}/a", DATA * 12, False)
    store.move(f"{root}/a", f"{root}/b")
    assert sum("partNumber" in exchange.target for exchange in service.seen) == 3
    assert store.read(f"{root}/b", 0, None) == DATA * 12


@only_gs
def test_a_copy_that_takes_several_calls_is_seen_through(service, store, root, path):
    unfinished = b'{"done": false, "rewriteToken": "more", "totalBytesRewritten": 1, "objectSize": 2}'
    service.fail(unfinished, when=on_objects)
    store.move(path, f"{root}/b")
    assert any("rewriteToken=more" in exchange.target for exchange in service.seen)
    assert store.read(f"{root}/b", 0, None) == DATA


@only_s3
def test_a_key_that_a_batch_could_not_delete_is_reported(service, store, root, path):
    store.write(f"{root}/b", b"x", False)
    refused = b"<DeleteResult><Error><Key>b</Key><Code>AccessDenied</Code></Error></DeleteResult>"
    service.fail(refused, when=lambda method, target: method == "POST")
    with pytest.raises(StorageError, match="AccessDenied for b"):
        store.delete_tree(root)


@pytest.mark.parametrize("fault", [429, 500, 503, "reset", "lost"])
def test_every_call_outlasts_passing_faults(service, store, root, fault):
    def spoiled(call, *arguments):
        service.fail(fault, fault, when=on_objects)
        result = call(*arguments)
        assert service.faults_left == 0
        return result

    spoiled(store.write, f"{root}/d/a", DATA, False)
    assert spoiled(store.stat, f"{root}/d/a").size == len(DATA)
    assert spoiled(store.open(f"{root}/d/a").read) == DATA
    spoiled(store.move, f"{root}/d/a", f"{root}/d/b")
    assert spoiled(store.read, f"{root}/d/b", 0, None) == DATA
    assert spoiled(store.names, f"{root}/d") == ["b"]
    spoiled(store.delete, f"{root}/d/a")
    spoiled(store.delete_tree, f"{root}/d")
    assert store.names(root) == []


@pytest.mark.parametrize("fault", ["cut", "stall"])
def test_a_body_that_is_cut_off_or_never_comes_is_fetched_again(service, root, path, fault, monkeypatch):
    monkeypatch.setitem(gcs._ONCE, "timeout", 0.5)
    monkeypatch.setattr(s3, "TIMEOUT", 0.5)
    store = connect(service.kind, service.options)
    for read in (lambda: store.read(path, 0, None), store.open(path).read):
        service.fail(fault, when=on_objects)
        assert read() == DATA
        assert service.faults_left == 0
    service.fail(fault, when=on_objects)
    assert store.names(root) == ["a"]


def test_a_lasting_fault_ends_as_a_storage_error(service, store, path):
    service.fail(*[503] * 20, when=on_objects)
    with pytest.raises(StorageError, match=rf"Could not read {path}: .*503.*tried 8 times"):
        store.read(path, 0, None)


@pytest.mark.parametrize("status", [401, 403])
def test_denied_access_is_named_and_not_retried(service, store, path, status):
    for call in (store.stat, lambda at: store.read(at, 0, None), lambda at: store.write(at, b"x", False)):
        service.fail(status, when=on_objects)
        with pytest.raises(StorageError, match=f"access is denied.*{status}"):
            call(path)


def test_a_user_who_may_not_list_still_finds_files_missing(service, store, root):
    service.fail(403, when=lambda method, target: "prefix=" in target)
    with pytest.raises(FileNotFoundError):
        store.stat(f"{root}/nothing")
    assert service.faults_left == 0


@only_s3
def test_without_aws_credentials_public_objects_are_read_and_others_say_why_not(service, root, path, monkeypatch):
    s3_client(service).put_object(Bucket=root[5:], Key="public", Body=b"x", ACL="public-read")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert connect("s3", service.options).open(f"{root}/public").read() == b"x"
    with pytest.raises(StorageError, match="no AWS credentials"):
        connect("s3", service.options).stat(path)
    keys = {"aws_access_key_id": "a", "s3_secret_access_key": "b"}
    assert connect("s3", service.options | keys).stat(path).size == len(DATA)


@only_s3
def test_an_archived_object_has_a_version_and_is_unreadable_alone(service, store, root):
    s3_client(service).put_object(Bucket=root[5:], Key="cold", Body=b"x", StorageClass="DEEP_ARCHIVE")
    assert store.stat(f"{root}/cold").size == 1
    with pytest.raises(UnreadableError, match="Restore it"):
        store.open(f"{root}/cold").read()


def test_a_400_blames_a_name_only_if_other_names_get_none(service, store, root):
    service.fail(*[400] * 9, when=lambda method, target: "/odd" in target)
    with pytest.raises(UnreadableError, match="does not take this name"):
        store.stat(f"{root}/odd")
    service.reset()
    service.fail(*[400] * 9, when=on_objects)
    with pytest.raises(StorageError, match="400"):
        store.stat(f"{root}/odd")


def test_a_gzip_encoded_object_opens_as_its_content(service, store, root):
    for name in ("a.mp4", "a.csv.gz"):
        put_gzip_encoded(service, root, name, packed := gzip.compress(DATA, mtime=0))
    assert store.open(f"{root}/a.mp4").read() == DATA
    assert store.open(f"{root}/a.csv.gz").read() == packed


def test_requester_pays_goes_with_every_reading_request(service, root, path):
    store = connect(service.kind, service.options | {"requester_pays": "True", "project": "payer"})
    service.reset()
    assert (store.names(root), store.open(path).read()) == (["a"], DATA)
    for exchange in service.seen:
        if on_objects(exchange.method, exchange.target):
            assert "userProject=payer" in exchange.target or exchange.headers["x-amz-request-payer"] == "requester"


@only_gs
def test_a_requester_pays_bucket_names_the_flags(service, store, path):
    said = b'{"error": {"message": "Bucket is a requester pays bucket but no user project provided."}}'
    service.fail((400, said), when=on_objects)
    with pytest.raises(StorageError, match="--requester_pays and --project"):
        store.stat(path)


@only_s3
def test_a_batch_delete_has_the_md5_that_older_stores_insist_on(service, store, root, path):
    store.write(f"{root}/b", b"x", False)
    store.delete_tree(root)
    (batch,) = [exchange for exchange in service.seen if exchange.method == "POST"]
    assert base64.b64decode(batch.headers["Content-MD5"]) == hashlib.md5(batch.body).digest()


@pytest.mark.parametrize("kind", KINDS)
def test_members_of_an_archive_are_read_in_place(service, store, root, kind):
    archive = f"{root}/part.{'tar' if kind == 'tar' else 'zip'}"
    store.write(archive, pack(kind, {f"{number}.mp4": DATA[number:] for number in range(12)}), False)
    with storage.restoring_options():
        storage.configure(service.options | {"project": "test"})
        assert len(storage.names(archive)) == 12
        service.reset()
        assert storage.read(f"{archive}/7.mp4") == DATA[7:]
        assert not storage.exists(f"{archive}/12.mp4")
    assert sum(exchange.sent for exchange in service.seen) < 1.5 * len(DATA)


@only_gs
def test_without_google_credentials_public_buckets_work_and_others_say_why_not(service, path, monkeypatch):
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    monkeypatch.setenv("API_ENDPOINT_OVERRIDE", service.url)
    store = connect("gs", {})
    assert store.read(path, 0, 5) == DATA[:5]
    service.fail(401, when=on_objects)
    with pytest.raises(StorageError, match=r"without credentials.*gcloud auth"):
        store.stat(path)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "absent.json")
    with pytest.raises(StorageError, match=r"absent\.json"):
        connect("gs", {})


@only_gs
def test_an_emulator_needs_no_search_for_credentials(service, root, monkeypatch):
    monkeypatch.setattr("google.auth.default", lambda *_, **__: pytest.fail("Looked for credentials."))
    assert connect("gs", {}).names(root) == []


def test_beams_options_serve_beam_and_us_alike(service, root):
    from apache_beam.io.aws.s3io import S3IO

    from clipshard.pipeline.beam_flags import BuildOptions

    options = BuildOptions([f"--{name}={value}" for name, value in service.options.items()])
    known = options.get_all_options()
    names = [name for name in OPTION_NAMES if name in known or not name.startswith("aws_")]  # Those came in Beam 2.78.
    connect(service.kind, {name: str(known[name]) for name in names}).write(f"{root}/a", b"x", False)
    if service.kind == "s3":
        assert S3IO(options=options).size(f"{root}/a") == 1
    assert connect(service.kind, service.options).read(f"{root}/a", 0, None) == b"x"


@pytest.mark.parametrize(
    ("kind", "module", "client", "extra"),
    [("gs", "gcs", "google.cloud.storage", "gcp"), ("s3", "s3", "boto3", "aws")],
)
def test_a_missing_client_names_its_extra(kind, module, client, extra, monkeypatch):
    monkeypatch.delitem(sys.modules, f"clipshard.storage.{module}")
    monkeypatch.setitem(sys.modules, client, None)
    with pytest.raises(UsageError, match=rf"pip install .\.\[{extra}\]"):
        connect(kind, {})


def test_a_reader_never_mixes_two_versions(store, path):
    reader = store.open(path)
    assert reader.read(10) == DATA[:10]
    store.write(path, DATA[::-1], False)
    with pytest.raises(StorageError, match="replaced or removed"):
        reader.read()


def test_a_short_clip_of_a_long_video_costs_about_its_bytes(service, store, root, tmp_path):
    def noisy(number, width, height):
        frame = stamped(number, width, height)
        frame[height // 2 :] = np.random.default_rng(number).integers(0, 256, (height // 2, width, 3))
        return frame

    video = make_video(tmp_path / "long.mp4", 60, codec="mjpeg", pix_fmt="yuvj420p", size=(320, 192), picture=noisy)
    store.write(f"{root}/long.mp4", video.read_bytes(), False)
    service.reset()
    with av.open(store.open(f"{root}/long.mp4")) as container:
        container.seek(30 * av.time_base)
        frames = itertools.islice(container.decode(video=0), 180)
        assert [number_of(frame.to_ndarray(format="rgb24")) for frame in frames] == list(range(900, 1080))
    tenth, sent = video.stat().st_size / 10, sum(exchange.sent for exchange in service.seen)
    print(f"{sent:,} bytes in {len(service.seen)} requests, of {video.stat().st_size:,}")
    assert sent < 1.5 * tenth + 400_000
    assert len(service.seen) <= 15

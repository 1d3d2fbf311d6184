import pytest
from cluster.rig import CLIPS, MEDIA, Bucket, closed_environment

from support.buckets import emulator
from support.datasets import run, shard_bytes, write_manifest
from support.videos import make_video


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A folder with CLIPS good rows, a missing video, a file that is no video, and a label map."""
    folder = tmp_path_factory.mktemp("corpus")
    rows = [{"video_path": "missing.mp4", "label": "up"}, {"video_path": "text.mp4", "label": "up"}]
    for number in range(CLIPS // 2):
        video = make_video(folder / f"{number}.mp4", audio="aac", first=100 * number)
        for start, label in enumerate(["up", "down"]):
            rows.append({"video_path": video.name, "start": start, "end": start + 1, "label": label})
    (folder / "text.mp4").write_text("This is no video.")
    (folder / "labels.txt").write_text("up\nsideways\ndown\n")
    write_manifest(folder / "train.csv", rows)
    return folder


@pytest.fixture(scope="session")
def local_shards(corpus, tmp_path_factory):
    """Returns the shards that a local build makes of the corpus, with some more flags."""
    built = {}

    def build(*flags):
        if flags not in built:
            output = tmp_path_factory.mktemp("local")
            paths = ["--csv_path", corpus / "train.csv", "--output_path", output, "--label_map", corpus / "labels.txt"]
            done = run("build", *paths, *MEDIA, *flags)
            assert done.returncode == 0, done.stderr
            built[flags] = shard_bytes(output)
        return built[flags]

    return build


@pytest.fixture(scope="session")
def emulators():
    with emulator("gs") as google, emulator("s3") as amazon:
        yield {"gs": google, "s3": amazon}


@pytest.fixture(scope="session")
def environment(emulators, tmp_path_factory):
    with closed_environment(tmp_path_factory.mktemp("home")) as closed:
        yield closed | emulators["gs"].environment


@pytest.fixture
def new_bucket(emulators, environment, corpus, monkeypatch):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", emulators["gs"].url)
    yield lambda kind: Bucket(emulators[kind], environment, corpus)
    for service in emulators.values():
        service.reset()


@pytest.fixture(params=["gs", "s3"])
def bucket(request, new_bucket):
    return new_bucket(request.param)


@pytest.fixture
def gs(new_bucket):
    return new_bucket("gs")


@pytest.fixture
def s3(new_bucket):
    return new_bucket("s3")

"""A build can be stopped at any moment, and the same command finishes it."""

import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from clipshard import BuildError, Dataset, DatasetError, StorageError, UsageError, storage
from clipshard.dataset.split import Split
from clipshard.steps.publish import publishing
from support.datasets import COMMAND, failures, run, shard_bytes, write_manifest
from support.scale import as_on_a_cluster

_KILLED_AT = """
import os, signal, sys
event_name, part, left = sys.argv[1], sys.argv[2], [int(sys.argv[3])]
def watch(event, args):
    if event == event_name and part in str(args[event == "os.rename"]):
        left[0] -= 1
        if not left[0]:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
from clipshard.pipeline import cli
cli.run(sys.argv[4:])
"""


def staged(project):
    return list(project.out.glob("_work/train/media/*/[0-9a-f]*"))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return found


def have_ended(processes):
    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return wait_for(lambda: not any(map(is_running, processes)))


@pytest.fixture
def slow(project):
    """A build long enough to be caught half way, and the bytes that it must end with."""
    project.settings = {"short_side": 400, "fps": 30, "workers": 1}
    project.build(project.rows(12), project.folder / "whole")
    return shard_bytes(project.folder / "whole")


def start_and_wait(project, clips, *flags):
    process = subprocess.Popen(
        [*COMMAND, *project.flags(*flags)],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job ignores Ctrl-C, and so would its children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: len(staged(project)) >= clips)
    return process, psutil.Process(process.pid).children(recursive=True)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_build_stopped_while_decoding_redoes_only_the_rest(project, slow, how):
    process, decoders = start_and_wait(project, random.Random(int(how)).randint(1, 5))
    process.send_signal(how)
    said = process.communicate(timeout=60)[1]
    assert decoders
    assert have_ended(decoders)
    if how == signal.SIGINT:
        assert (process.returncode, "run the same command again" in said, "Traceback" in said) == (130, True, False)
    finished = len(staged(project))
    assert project.build()["last_run"]["decoded"] == 12 - finished
    assert (shard_bytes(project.out), (project.out / "_work").exists()) == (slow, False)


@pytest.mark.parametrize(
    ("stage", "event", "part", "times"),
    [
        ("writing", "open", "/runs/", 6),
        ("publishing", "os.rename", "/train-0", 3),
        ("describing", "os.rename", "/_meta/train.json", 1),
        ("clearing", "shutil.rmtree", "/media/", 5),
    ],
)
def test_a_rebuild_killed_after_decoding_serves_no_mixture_and_is_finished_by_a_rerun(
    project, command, stage, event, part, times
):
    project.build(project.rows(9), fps=1)
    old = shard_bytes(project.out)
    project.build(out=project.folder / "whole")
    when = random.Random(stage).randint(min(2, times), times)
    killed = subprocess.run([sys.executable, "-c", _KILLED_AT, event, part, str(when), *project.flags()], timeout=120)
    assert killed.returncode == -signal.SIGKILL
    status, said = command("verify", project.out)
    assert (status, "half published" in said) == ((1, True) if stage in ("publishing", "describing") else (0, False))
    assert (shard_bytes(project.out) == old) == (stage == "writing")
    assert project.build()["last_run"]["decoded"] == 0
    assert shard_bytes(project.out) == shard_bytes(project.folder / "whole")
    assert (command("verify", project.out)[0], (project.out / "_work").exists()) == (0, False)
    assert set(os.listdir(project.out / "_meta")) == {
        "train.failures.csv",
        "train.index.parquet",
        "train.json",
        "versions",
    }
    assert len(Dataset(project.out, "train", version=1)[8]["frames"]) == 2


def fail_at(monkeypatch, step):
    """Make the storage fail at the nth change that publishing makes."""
    steps, publish = itertools.count(), publishing.publish

    def failing(function):
        def call(*args, **options):
            if next(steps) == step:
                raise StorageError("The disk is gone.")
            return function(*args, **options)

        return call

    def faulty_publish(*args):
        for name in ("write", "move", "set_aside", "delete"):
            monkeypatch.setattr(storage, name, failing(getattr(storage, name)))
        publish(*args)

    monkeypatch.setattr(publishing, "publish", faulty_publish)


def test_a_swap_can_break_at_every_step(project):
    project.build(project.rows(2), project.folder / "old", num_shards=1)
    project.build(out=project.folder / "new", num_shards=2)
    old, new = shard_bytes(project.folder / "old"), shard_bytes(project.folder / "new")
    served = []
    for step in itertools.count():
        shutil.rmtree(project.out, ignore_errors=True)
        shutil.copytree(project.folder / "old", project.out)
        with pytest.MonkeyPatch.context() as monkeypatch:
            fail_at(monkeypatch, step)
            try:
                project.build(num_shards=2)
                break
            except StorageError:
                pass
        try:
            Split.open(project.out, "train")
            served.append(shard_bytes(project.out))
        except DatasetError:
            served.append("refused")
        assert (project.build(num_shards=2)["last_run"]["decoded"], shard_bytes(project.out)) == (0, new)
    served.append(shard_bytes(project.out))  # The step that broke last was the clearing, which fails no build.
    assert step >= 9
    assert [state for state, _ in itertools.groupby(served)] == [old, "refused", new]


def test_a_half_done_swap_whose_work_folder_is_lost_is_built_afresh(project, command):
    project.build(project.rows(4), fps=1)
    with pytest.MonkeyPatch.context() as monkeypatch:
        fail_at(monkeypatch, 4)
        with pytest.raises(StorageError):
            project.build()
    shutil.rmtree(project.out / "_work")
    assert (project.build()["last_run"]["decoded"], command("verify", project.out, "--deep")[0]) == (4, 0)


def test_a_second_build_of_the_split_is_refused(project, slow):
    process, _ = start_and_wait(project, 1)
    process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(UsageError, match="Another build of the split 'train' is running"):
            project.build()
    finally:
        process.send_signal(signal.SIGCONT)
    assert (process.wait(120), shard_bytes(project.out)) == (0, slow)


def test_a_build_that_has_lost_its_claim_publishes_nothing(project, monkeypatch):
    publish = publishing.publish

    def overtaken(job, *rest):
        claim = project.out / "_work/train/claim.json"
        claim.write_text(claim.read_text().replace(job.run_id, "later"))
        publish(job, *rest)

    monkeypatch.setattr(publishing, "publish", overtaken)
    with pytest.raises(BuildError, match="Another build"):
        project.build(project.rows(2))
    assert (shard_bytes(project.out), len(staged(project))) == ({}, 2)


def test_a_decoder_that_is_killed_once_costs_nothing(project, slow):
    process, decoders = start_and_wait(project, 2)
    decoders[0].kill()
    assert (process.wait(120), shard_bytes(project.out)) == (0, slow)


def test_a_decoder_that_is_stopped_costs_one_video(project, monkeypatch, tmp_path):
    project.build(project.rows(5), project.folder / "whole")
    # A signal from outside could land between two videos.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, pathlib, signal, sys\n"
        "def stop(event, args):\n"
        "    if event == 'open' and 'v1.mp4' in str(args[0]):\n"
        "        pathlib.Path(__file__).with_name('pid').write_text(str(os.getpid()))\n"
        "        os.kill(os.getpid(), signal.SIGSTOP)\n"
        "sys.addaudithook(stop)"
    )
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        assert project.build(decoder_timeout=5)["num_examples"] == 4
    assert [(line["id"], line["reason"]) for line in failures(project.out)] == [("r1", "timed_out")]
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))
    assert project.build()["last_run"]["decoded"] == 1
    assert shard_bytes(project.out) == shard_bytes(project.folder / "whole")


def test_a_video_that_always_crashes_its_decoder_costs_its_own_rows(project, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes, sys\n"
        "sys.addaudithook(lambda event, args: event == 'open' and 'v1.mp4' in str(args[0]) and ctypes.string_at(0))"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert project.build(project.rows(5))["num_examples"] == 4
    (line,) = failures(project.out)
    assert (line["id"], line["reason"], "Segmentation fault" in line["detail"]) == ("r1", "crashed", True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_video_that_eats_memory_costs_its_own_rows(project):
    rows = [{"id": "small", "video_path": "v0.mp4", "end": 0.1}, {"id": "large", "video_path": "v1.mp4"}]
    project.build(rows, layout="packed", fps=30, short_side=2000, max_record_mb=2000, decoder_memory_mb=600, workers=1)
    assert [(line["id"], line["reason"]) for line in failures(project.out)] == [("large", "out_of_memory")]


def test_a_fault_of_ours_fails_the_run_and_blames_no_video(project, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import simplejpeg\nsimplejpeg.encode_jpeg_yuv_planes = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(BuildError, match=r"(?s)A fault in clipshard.*TypeError"):
        project.build(project.rows(2), max_failure_rate=1)
    assert not (project.out / "_meta").exists()


@pytest.fixture
def small_disk(tmp_path):
    def resize(kilobytes):
        subprocess.run(["mount", "-o", f"remount,size={kilobytes}k", disk], check=True)

    disk = tmp_path / "disk"
    disk.mkdir()
    if (
        not shutil.which("mount")
        or subprocess.run(["mount", "-t", "tmpfs", "tmpfs", disk], capture_output=True).returncode
    ):
        pytest.skip("mounting a small file system needs root")
    yield disk, resize
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_fails_the_run_and_loses_no_finished_work(project, small_disk):
    disk, resize = small_disk
    project.settings |= {"decode_audio": True, "max_failure_rate": 1}
    size = sum(s["size"] for s in project.build(project.rows(9), project.folder / "whole")["shards"]) // 1024
    project.out = disk / "out"
    resize(size // 2)
    done = run(*project.flags())
    assert (done.returncode, "No space left on device" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert 0 < len(staged(project)) < 9
    resize(size * 3 // 2)
    with pytest.raises(StorageError, match="No space left on device"):
        project.build()
    assert (len(staged(project)), os.path.exists(project.out / "_meta")) == (9, False)
    resize(size * 3)
    assert project.build()["last_run"]["decoded"] == 0
    assert shard_bytes(project.out) == shard_bytes(project.folder / "whole")


def test_a_manifest_that_changes_under_the_build_stops_it(project, monkeypatch):
    from clipshard.pipeline import graph

    as_on_a_cluster(monkeypatch)  # A local build reads its list only once.
    add_build = graph.add_build
    monkeypatch.setattr(
        graph, "add_build", lambda *a, **k: (write_manifest(project.manifest, project.rows(3)), add_build(*a, **k))
    )
    with pytest.raises(BuildError, match="changed after the build had checked it"):
        project.build(project.rows(2))

"""Builds on a real Flink cluster with two task managers, which the script in deploy/ starts."""

import os
import shutil
import subprocess
from contextlib import suppress

import psutil
import pytest
import requests
import yaml
from cluster.rig import CLIPS, MEDIA, ROOT, family, free_ports, listening_hosts, nth_request, running, wait_for

from support.datasets import COMMAND, run, shard_bytes

INSTALLED = ROOT / ".venv-flink"
# A restart would hide a fault.
FLAGS = ("--config=flink", f"--flink_job_server_jar={INSTALLED / 'job-server.jar'}", "--number_of_execution_retries=0")
QUICK_RESTARTS = ("--number_of_execution_retries=100", "--execution_retry_delay=3000")


class Cluster:
    def __init__(self, script, port, environment):
        self.script, self.url = script, f"http://127.0.0.1:{port}"
        ready = script.stdout.readline()
        assert ready.startswith(f"Ready: --flink_master 127.0.0.1:{port} ")
        self.when_ready = self.ask("overview")
        self.flags = [*ready.removeprefix("Ready: ").partition(". Logs")[0].split(), *FLAGS, "--parallelism=2"]
        self.environment = environment | {"LD_PRELOAD": str(INSTALLED / "loopback.so")}

    def ask(self, path):
        return requests.get(f"{self.url}/{path}", timeout=60).json()

    def parts(self, word):
        found = []
        for member in family(self.script):
            with suppress(psutil.NoSuchProcess):
                found += [member] if word in " ".join(member.cmdline()) else []
        return found

    def building(self, bucket, *flags):
        return running([*COMMAND, *bucket.words(*self.flags, *flags)], env=self.environment, stderr=subprocess.PIPE)

    def task_managers(self):
        return {each["id"] for each in self.ask("taskmanagers")["taskmanagers"]}


def with_late_slots(environment, folder):
    """Flink counts a task manager a moment before its slot. This curl shows that state until Flink answers."""
    curl = folder / "curl"
    early = '{"taskmanagers":2,"slots-total":1,"slots-available":1,"jobs-running":0}'
    curl.write_text(f"#!/bin/sh\n{shutil.which('curl')} \"$@\" || echo '{early}'\n")
    curl.chmod(0o755)
    return environment | {"PATH": os.pathsep.join([str(folder), environment["PATH"]])}


@pytest.fixture(scope="module")
def cluster(environment, tmp_path_factory):
    """The tests share it, so the one that stops it comes last."""
    rest, rpc, pool = map(str, free_ports(3))
    state = tmp_path_factory.mktemp("flink")
    chosen = {"REST_PORT": rest, "RPC_PORT": rpc, "POOL_PORT": pool, "STATE_DIR": str(state), "TMPDIR": str(state)}
    variables = with_late_slots(environment, tmp_path_factory.mktemp("bin")) | chosen
    with running([ROOT / "deploy/flink/local_cluster.sh"], env=variables, cwd=state, stdout=subprocess.PIPE) as script:
        yield Cluster(script, rest, environment)


def test_the_script_is_ready_once_two_task_managers_offer_their_slots(cluster):
    assert (cluster.when_ready["taskmanagers"], cluster.when_ready["slots-available"]) == (2, 2)
    preset = yaml.safe_load((ROOT / "configs/flink.yaml").read_text())["beam"]
    assert cluster.when_ready["flink-version"].startswith(preset["flink_version"] + ".")


def test_both_task_managers_decode_on_loopback_for_a_single_shard_that_equals_a_local_one(cluster, gs, local_shards):
    """The shard has a feature, so that step is shown to run on a cluster too."""
    flags = ("--num_shards=1", "--features=log_mel")
    decoding, hosts, launched = set(), set(), set()

    def has_ended():
        with suppress(psutil.NoSuchProcess):
            decoding.update(decoder.ppid() for decoder in cluster.parts("clipshard.steps.decoder_pool.worker"))
            hosts.update(listening_hosts(cluster.script), listening_hosts(build))
            launched.update(family(build))
        return build.poll() is not None

    with cluster.building(gs, *flags) as build:
        wait_for(has_ended, cluster.script, pause=0.2)
        assert build.returncode == 0, build.stderr.read()
    assert len(decoding) >= 2
    assert hosts == {"127.0.0.1"}
    assert gs.shard_bytes() == local_shards(*flags)
    assert gs.shard_bytes()["train-00000-of-00001"].count(b"log_mel/feature/floats") == CLIPS
    assert gs.names() == ["_meta/", "train-00000-of-00001"]
    assert len(launched) > 1
    assert psutil.wait_procs(launched, 60)[1] == [], "the job server outlives the command"


def test_a_rebuild_with_no_clip_to_decode_and_no_failure_publishes(cluster, s3, corpus):
    """Its side inputs are empty, and a streaming engine might wait for them for ever."""
    header, _missing, _text, *good = (corpus / "train.csv").read_bytes().splitlines(keepends=True)
    s3.put("in/train.csv", b"".join([header, *good]))
    s3.build("--shuffle_csv")
    shuffled = s3.shard_bytes()
    s3.build()
    assert s3.shard_bytes() != shuffled
    with cluster.building(s3, "--shuffle_csv") as build:
        assert build.wait(300) == 0, build.stderr.read()
    assert (s3.description()["num_failed"], s3.description()["last_run"]["reused"]) == (0, CLIPS)
    assert s3.shard_bytes() == shuffled


def test_too_many_failures_end_the_command_with_their_reason(cluster, s3):
    with cluster.building(s3, "--max_failure_rate=0") as build:
        said = build.communicate(timeout=300)[1]
    assert "The job on FlinkRunner failed: Nothing was published. 8% of the rows failed" in said
    assert (build.returncode, "Traceback" in said, "\tat " in said, s3.shard_bytes()) == (1, False, False, {})


STEPS = {
    "decoding": (9, ("PUT",), "/media/"),
    "writing": (2, ("PUT",), "partNumber="),
    "swapping": (2, ("PUT",), "/out/train-"),
    "clearing": (9, ("DELETE", "POST"), "/media/"),
}


def build_and_kill_a_task_manager(cluster, s3, step, *flags):
    before = cluster.task_managers()
    s3.service.fail("hold", when=nth_request(*STEPS[step]))
    with cluster.building(s3, *QUICK_RESTARTS, *flags) as build:
        wait_for(lambda: not s3.service.faults_left, build)
        cluster.parts("TaskManagerRunner")[0].kill()
        s3.service.go_on.set()
        assert build.wait(300) == 0, build.stderr.read()
    wait_for(
        lambda: len(cluster.task_managers() - before) == 1 == len(before - cluster.task_managers()), cluster.script
    )
    assert "_work/" not in s3.names()


@pytest.mark.parametrize("step", ["decoding", "writing", "clearing"])
def test_a_task_manager_that_is_killed_changes_no_byte(cluster, s3, local_shards, step):
    build_and_kill_a_task_manager(cluster, s3, step)
    assert s3.shard_bytes() == local_shards()
    assert (s3.description()["num_failed"], s3.description()["last_run"]["decoded"]) == (2, CLIPS)


def test_a_rebuild_that_loses_a_task_manager_in_its_swap_ends_without_decoding(cluster, s3, local_shards):
    s3.build()
    s3.service.reset()
    build_and_kill_a_task_manager(cluster, s3, "swapping", "--shuffle_csv")
    assert not [each for each in s3.service.seen if each.method == "PUT" and "/media/" in each.target]
    assert s3.shard_bytes() == local_shards("--shuffle_csv")


def test_a_job_that_is_not_waited_for_publishes_by_itself(cluster, s3, local_shards):
    with cluster.building(s3, "--no_wait_until_finish", "--flink_submit_uber_jar") as build:
        assert build.wait(300) == 0, build.stderr.read()
    wait_for(lambda: s3.names() == ["_meta/", *local_shards()], cluster.script, pause=0.5)
    assert s3.shard_bytes() == local_shards()


def test_a_launcher_that_is_stopped_says_that_its_job_goes_on(cluster, s3, local_shards):
    s3.service.fail("hold", when=nth_request(*STEPS["decoding"]))
    with cluster.building(s3) as build:
        wait_for(lambda: not s3.service.faults_left, build)
        parts = family(build)
        build.terminate()
        assert "A job that FlinkRunner has taken goes on" in build.communicate(timeout=120)[1]
    assert (len(parts), psutil.wait_procs(parts, 60)[1]) == (2, [])
    s3.service.go_on.set()
    wait_for(lambda: s3.names() == ["_meta/", *local_shards()], cluster.script, pause=0.5)


def test_workers_inside_the_launcher_build_from_local_paths(cluster, corpus, local_shards, tmp_path):
    paths = ["--csv_path", corpus / "train.csv", "--output_path", tmp_path, "--label_map", corpus / "labels.txt"]
    flags = ["--flink_master", cluster.url, *FLAGS, "--environment_type=LOOPBACK"]
    done = run("build", *paths, *MEDIA, *flags, env=cluster.environment)
    assert done.returncode == 0, done.stderr
    assert shard_bytes(tmp_path) == local_shards()


def test_the_script_stops_all_that_it_started(cluster):
    parts = family(cluster.script)
    cluster.script.terminate()
    cluster.script.wait(120)
    assert psutil.wait_procs(parts, 60)[1] == []

"""What makes one graph right on every runner, as far as it shows without a cluster."""

import dataclasses
import pickle
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import apache_beam as beam
import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import common_urns
from apache_beam.runners.pipeline_utils import group_by_key_input_visitor
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.portability.stager import Stager
from apache_beam.testing.util import assert_that, equal_to

from clipshard import UsageError, storage
from clipshard.pipeline import build
from clipshard.pipeline.beam_flags import without_unknown_flags
from clipshard.pipeline.graph import add_build
from clipshard.pipeline.runners import Runner
from clipshard.settings import cores
from clipshard.settings.config import resolve
from clipshard.steps.decoder_pool.pool import Pool
from clipshard.steps.plan.checking import check_job
from clipshard.steps.plan.claiming import claimed
from clipshard.steps.plan.probe import Ask
from clipshard.steps.plan.recipe import Recipe
from clipshard.transforms import ReadManifest
from clipshard.transforms.shard_sink import in_parts
from clipshard.transforms.storage_fn import StorageFn
from support.datasets import records, run, shard_bytes, shards, write_manifest
from support.scale import as_on_a_cluster
from support.videos import make_video

FLINK = ["--runner=FlinkRunner", "--flink_master=localhost:1", "--job_endpoint=localhost:1"]


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """Five clips of two seconds, a missing video and a start past the end."""
    folder = tmp_path_factory.mktemp("videos")
    rows = [{"video_path": make_video(folder / f"{n}.mp4", first=100 * n).name, "label": "a"} for n in range(5)]
    rows += [{"video_path": "missing.mp4", "label": "a"}, {"video_path": "0.mp4", "start": 9, "label": "a"}]
    return write_manifest(folder / "train.csv", rows)


def as_rebuild(checked):
    """Its graph has every step."""
    return replace(checked, job=replace(checked.job, is_rebuild=True), indexed=None)


def checked_job(manifest, output):
    return check_job(resolve(None, {"csv_path": manifest, "output_path": output}), "a-run")


@pytest.mark.parametrize("preset", ["flink", "dataflow"])
def test_a_local_path_is_refused_for_a_remote_runner(manifest, tmp_path, preset):
    flags = ["--config", preset, "--job_endpoint=localhost:1", "--dataflow_endpoint=http://localhost:1"]
    done = run("build", "--csv_path", manifest, "--output_path", tmp_path / "out", *flags)
    assert done.returncode == 2
    assert f"csv_path {manifest} is on this machine" in done.stderr
    assert not (tmp_path / "out").exists()


def on_a_bucket(checked, **changes):
    settings = dataclasses.replace(
        checked.job.settings, csv_path="gs://a/train.csv", output_path="gs://a/out", **changes
    )
    workspace = dataclasses.replace(checked.job.workspace, recipe=Recipe.of(settings))
    return dataclasses.replace(checked, job=dataclasses.replace(checked.job, workspace=workspace))


def test_a_local_video_in_a_buckets_manifest_is_refused(manifest, tmp_path):
    with pytest.raises(UsageError, match=r"the video 0\.mp4 is on this machine"):
        Runner.of((), FLINK).check(on_a_bucket(checked_job(manifest, tmp_path)))


@pytest.mark.parametrize("remedy", ["--flink_submit_uber_jar", "--job_endpoint=localhost:1"])
def test_a_flink_job_is_not_left_to_a_job_server_that_ends_with_the_command(manifest, tmp_path, remedy):
    checked = on_a_bucket(checked_job(manifest, tmp_path), video_root_path="gs://a")
    flags = ["--runner=FlinkRunner", "--flink_master=localhost:1", "--no_wait_until_finish"]
    with pytest.raises(UsageError, match=remedy.partition("=")[0]):
        Runner.of((), flags).check(checked)
    Runner.of((), [*flags, remedy]).check(checked)


@pytest.mark.parametrize("remedy", ["--flink_submit_uber_jar", "--artifacts_dir=/shared", "--flink_master=127.0.0.1:1"])
def test_packages_that_other_machines_could_not_fetch_are_refused_on_flink(remedy, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda program: program)
    flags = ["--runner=FlinkRunner", "--flink_master=master.invalid:1", "--setup_file=setup.py"]
    with pytest.raises(UsageError, match="task managers can't read them"):
        Runner.of((), flags).check_launch({})
    Runner.of((), [*flags, remedy]).check_launch({})


def test_flink_stages_no_list_of_the_launchers_packages(tmp_path):
    options = Runner.of((), FLINK).pipeline().options
    assert Stager.create_job_resources(options, str(tmp_path), skip_prestaged_dependencies=True) == []


def test_a_launcher_without_java_is_told_how_to_reach_flink(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    flags = ["--runner=FlinkRunner", "--flink_master=localhost:1"]
    with pytest.raises(UsageError, match="needs Java"):
        Runner.of((), flags).check_launch({})
    Runner.of((), [*flags, "--flink_submit_uber_jar"]).check_launch({})


@pytest.mark.parametrize("flags", [[], ["--temp_location=/tmp/beam"], ["--temp_location=gs://bucket"]])
def test_a_dry_run_for_which_beam_would_create_a_bucket_is_refused(flags):
    dry_run = ["--runner=DataflowRunner", "--dry_run=true"]
    with pytest.raises(UsageError, match="Beam would create a bucket"):
        Runner.of(dry_run, flags).check_launch({})
    Runner.of(dry_run, ["--temp_location=gs://bucket/temp"]).check_launch({})


def test_an_impersonated_account_holds_for_local_work_and_does_not_travel():
    account = {"impersonate_service_account": "robot@example.com"}
    runner = Runner.of((), account)

    class Look(StorageFn):
        def process(self, _):
            beams = FileSystems._pipeline_options.get_all_options()["impersonate_service_account"]
            yield storage.options(), beams

    with storage.restoring_options():
        runner.configure_storage()
        with runner.pipeline() as pipeline:
            seen = pipeline | beam.Impulse() | beam.ParDo(Look(pipeline))
            assert_that(seen, equal_to([(account, "robot@example.com")]))
    assert b"robot" not in pickle.dumps([StorageFn(pipeline), pipeline.options])


def test_a_shard_of_five_terabytes_takes_fewer_parts_than_s3_allows():
    class Record(bytes):
        """It has the length of a large record, and takes no memory."""

        def __len__(self):
            return 20_000_000

    parts = []
    file = in_parts(SimpleNamespace(write=parts.append), "s3://bucket/shard")
    for _ in range(5 * 10**12 // len(Record())):
        file.write(Record())
    assert len(parts) < 10_000


def test_flags_that_nobody_knows_are_set_apart_with_their_values():
    words = ["--new=1", "--fps", "2", "--newer", "x", "--job-name=a", "--config=b"]
    assert without_unknown_flags(words) == (["--fps", "2", "--job-name=a", "--config=b"], ["--new", "--newer"])


@pytest.mark.parametrize(("flags", "is_warned"), [([], True), (["--parallelism=1"], False)])
def test_a_flink_job_with_no_parallelism_is_told_that_it_gets_one_slot(manifest, tmp_path, caplog, flags, is_warned):
    Runner.of((), [*FLINK, *flags]).check(on_a_bucket(checked_job(manifest, tmp_path), video_root_path="gs://a"))
    assert ("one slot" in caplog.text) == is_warned


@pytest.mark.parametrize("flags", [["--runner=FlinkRunner"], [*FLINK, "--environment_type=LOOPBACK"]])
def test_workers_inside_the_launcher_may_use_its_disk_while_it_stays(manifest, tmp_path, flags):
    checked = checked_job(manifest, tmp_path)
    Runner.of((), flags).check(checked)
    with pytest.raises(UsageError, match="would stop the workers"):
        Runner.of((), [*flags, "--no_wait_until_finish"]).check(checked)


@pytest.mark.parametrize("flag", ["--dry_run=true", "--template_location=gs://a/b"])
@pytest.mark.parametrize("runner", [[], FLINK])
def test_flags_that_only_dataflow_obeys_start_no_build_elsewhere(manifest, tmp_path, runner, flag):
    with pytest.raises(UsageError, match="is for Dataflow"):
        build(manifest, tmp_path, beam_options=[*runner, flag])


@pytest.mark.parametrize("preset", ["flink", "dataflow"])
def test_every_line_of_a_preset_is_an_option_that_beam_takes(preset):
    flags = resolve(preset).beam
    options = Runner.of(flags, None).options.get_all_options()
    assert options["runner"].lower() == f"{preset}runner"
    assert [f"--{name}={options[name]}" for name in (flag[2:].partition("=")[0] for flag in flags)] == list(flags)


@pytest.mark.parametrize(
    ("flags", "address"),
    [([], "localhost:50000"), (["--environment_config=pool:1"], "pool:1"), (["--environment_type=LOOPBACK"], None)],
)
def test_the_flink_preset_names_a_worker_pool_only_if_one_is_used(flags, address):
    options = Runner.of(resolve("flink").beam, flags).pipeline().options
    assert options.get_all_options()["environment_config"] == address


def test_a_switch_set_to_false_beats_a_config_file_and_beams_default():
    runner = Runner.of(["--flink_submit_uber_jar=True"], ["--flink_submit_uber_jar=false", "--use_public_ips=False"])
    options = runner.options.get_all_options()
    assert (options["flink_submit_uber_jar"], options["use_public_ips"]) == (False, False)


def test_metrics_tell_clips_frames_sizes_times_and_failures_by_reason(manifest, tmp_path):
    checked, pipeline = checked_job(manifest, tmp_path), Runner.of((), None).pipeline()
    add_build(pipeline, checked)
    with claimed(checked.job, checked.listing):
        metrics = pipeline.run().metrics().query(beam.metrics.MetricsFilter().with_namespace("clipshard"))
    spread = {each.key.metric.name: each.committed for each in metrics["distributions"]}
    assert {name: spread[name].count for name in ("clip_bytes", "shard_bytes")} == {
        "clip_bytes": 5,
        "shard_bytes": 2,
    }
    assert spread["shard_bytes"].max == max(shard.stat().st_size for shard in shards(tmp_path))
    assert spread["decode_ms"].sum > 0
    assert {counter.key.metric.name: counter.committed for counter in metrics["counters"]} == {
        "clips": 5,
        "clips_decoded": 5,
        "clips_unchanged": 0,
        "frames": 5 * 2 * 10,
        "bytes": sum(shard.stat().st_size for shard in shards(tmp_path)),
        "failures_missing": 1,
        "failures_start_past_end": 1,
    }


def test_bundles_that_run_three_times_change_nothing(manifest, tmp_path, monkeypatch):
    build(manifest, tmp_path / "here", beam_options=["--direct_runner_bundle_repeat=2"])
    as_on_a_cluster(monkeypatch)
    for settings in ({}, {"shuffle_csv": True}, {"num_shards": 1}):
        once = build(manifest, tmp_path / "once", **settings)
        thrice = build(manifest, tmp_path / "thrice", beam_options=["--direct_runner_bundle_repeat=2"], **settings)
        assert shard_bytes(tmp_path / "thrice") == shard_bytes(tmp_path / "once")
        assert (thrice["num_failed"], thrice["last_run"]["decoded"]) == (2, once["last_run"]["decoded"])
        assert not (tmp_path / "thrice/_work").exists()
    assert records(tmp_path / "here") == records(tmp_path / "once")


def test_a_job_that_starts_over_after_its_last_step_changes_nothing(manifest, tmp_path):
    def run_graph():
        pipeline = Runner.of((), None).pipeline()
        add_build(pipeline, as_rebuild(checked))
        pipeline.run().wait_until_finish()
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.is_file()}

    checked = checked_job(manifest, tmp_path)
    with claimed(checked.job, None):
        assert run_graph() == run_graph()
    assert len(shards(tmp_path)) == 2


def test_each_flatten_has_one_coder_as_flink_needs(manifest, tmp_path):
    pipeline = Runner.of((), None).pipeline()
    add_build(pipeline, as_rebuild(checked_job(manifest, tmp_path)))
    pipeline.visit(group_by_key_input_visitor())
    parts = pipeline.to_runner_api().components
    flattens = [step for step in parts.transforms.values() if step.spec.urn == common_urns.primitives.FLATTEN.urn]
    assert flattens
    for step in flattens:
        coders = {parts.pcollections[name].coder_id for name in (*step.inputs.values(), *step.outputs.values())}
        assert len(coders) == 1, step.unique_name


def test_relative_paths_mean_the_same_in_a_workers_folder(manifest, tmp_path, monkeypatch):
    (manifest.parent / "labels.txt").write_text("b\na\n")
    monkeypatch.chdir(manifest.parent)
    pipeline = beam.Pipeline(FnApiRunner(), PipelineOptions([]))
    rows = pipeline | ReadManifest("train.csv", label_map="labels.txt", video_root_path=".")
    seen = tmp_path / "seen"
    _ = rows | beam.Map(lambda row: seen.write_text(str(row.label_numbers)))
    monkeypatch.chdir(tmp_path)
    pipeline.run().wait_until_finish()
    assert seen.read_text() == "(1,)"


@pytest.mark.parametrize(
    ("files", "workers", "count"),
    [
        ({"cpu.max": "250000 100000\n"}, None, 3),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, None, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None, 64),
        ({"cpu.max": "max 100000\n"}, None, 64),
        ({"cpu.max": "100000 100000\n"}, 5, 5),
    ],
)
def test_a_container_gets_as_many_decoders_as_its_quota_has_cores(files, workers, count, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "CGROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(64), raising=False)
    assert resolve(None, {"workers": workers}).worker_count == count


def test_the_pools_of_one_machine_take_turns(manifest, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    one_core, overlaps = threading.Lock(), []

    def decode(name):
        with Pool.shared(name, resolve(None, {"workers": 1})) as pool:
            for _ in range(10):
                for _ in pool.run(Ask("find_end", str(manifest.parent / "0.mp4"))):
                    overlaps.append(one_core.locked())
                    with one_core:
                        time.sleep(0.05)

    with ThreadPoolExecutor() as threads:
        list(threads.map(decode, ["first", "second"]))
    assert overlaps == [False] * 20

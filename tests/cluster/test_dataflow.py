"""Dataflow jobs, as far as Beam's validation and a fake service. None runs on Dataflow here."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
from io import BytesIO

import pytest
from apache_beam.portability.api import beam_runner_api_pb2
from cluster.fake_dataflow import JOB_ID, fake_dataflow
from cluster.rig import ROOT
from google.cloud.dataflow import TemplateMetadata

IMAGE = "registry.example/team/clipshard:1"
# Beam skips its validation for an endpoint that is spelled localhost. A dry run makes no client, so none need answer.
VALIDATE = ["--dry_run=true", "--dataflow_endpoint=http://127.0.0.1"]
FLEX_MAIN = ROOT / "deploy/dataflow/flex_main.py"


@pytest.fixture
def dataflow():
    with fake_dataflow() as server:
        yield server


def where(bucket, dataflow):
    return ["--project=my-project", "--region=europe-west4", f"--temp_location={bucket.root}/temp", *dataflow.flags]


def submit(bucket, dataflow, *flags, status=0):
    return bucket.build("--config=dataflow", *where(bucket, dataflow), "--no_wait_until_finish", *flags, status=status)


def options_of(job):
    return job["environment"]["sdkPipelineOptions"]["options"]


def graph_of(bucket, job):
    return bucket.read(options_of(job)["pipelineUrl"])


def test_a_job_of_100_000_rows_is_valid_small_and_submitted_as_asked(gs, dataflow):
    submit(gs, dataflow, f"--sdk_container_image={IMAGE}")
    small = graph_of(gs, dataflow.submissions.pop()[1])
    rows = "".join(f"{number}.mp4,0,10,up\n" for number in range(100_000))
    gs.put("in/train.csv", f"video_path,start,end,label\n{rows}".encode())
    flags = [f"--sdk_container_image={IMAGE}", "--num_shards=-1", "--max_num_workers=7", "--use_public_ips=false"]

    gs.service.reset()
    submit(gs, dataflow, *flags, *VALIDATE)
    assert not dataflow.submissions
    assert {exchange.method for exchange in gs.service.seen} == {"GET"}
    assert len(gs.service.seen) < 100

    done = submit(gs, dataflow, *flags)
    assert f"Created job with id: [{JOB_ID}]" in done.stderr
    ((path, job),) = dataflow.submissions
    assert path == "/v1b3/projects/my-project/locations/europe-west4/jobs"
    graph = graph_of(gs, job)
    assert len(graph) + len(json.dumps(job)) < 1_000_000
    assert len(graph) < 1.02 * len(small)
    (pool,) = job["environment"]["workerPools"]
    assert [image["containerImage"] for image in pool["sdkHarnessContainerImages"]] == [IMAGE]
    environments = beam_runner_api_pb2.Pipeline.FromString(graph).components.environments.values()
    assert {beam_runner_api_pb2.DockerPayload.FromString(e.payload).container_image for e in environments} == {IMAGE}
    assert (pool["machineType"], pool["diskSizeGb"]) == ("n2-standard-8", 50)
    assert pool["autoscalingSettings"]["maxNumWorkers"] == 7
    assert options_of(job)["use_public_ips"] is False
    assert "no_use_multiple_sdk_containers" in job["environment"]["experiments"]


def test_a_job_with_a_gpu_is_submitted_with_a_machine_and_a_driver_for_it(gs, dataflow):
    submit(gs, dataflow, f"--sdk_container_image={IMAGE}", "--features=quality", "--accelerator=type:nvidia-l4")
    ((_, job),) = dataflow.submissions
    environments = beam_runner_api_pb2.Pipeline.FromString(graph_of(gs, job)).components.environments.values()
    assert {each.resource_hints.get("beam:resources:accelerator:v1") for each in environments} == {
        None,
        b"type:nvidia-l4;count:1;machine_type:g2-standard-8;install-nvidia-driver:latest",
    }
    assert "no_use_multiple_sdk_containers" in job["environment"]["experiments"]


def test_a_wrong_option_or_a_missing_image_is_refused(gs, dataflow):
    flags = [f"--sdk_container_image={IMAGE}", *VALIDATE, "--job_name=Not_Valid"]
    assert "Invalid job_name" in submit(gs, dataflow, *flags, status=2).stderr
    assert "--sdk_container_image" in submit(gs, dataflow, status=2).stderr
    assert (dataflow.submissions, gs.names()) == ([], [])


def test_setup_file_stages_a_package_with_every_module_and_preset(gs, dataflow, tmp_path, monkeypatch):
    folders = ("configs", "clipshard", "pipeline", "transforms")
    for name in folders:
        shutil.copytree(
            ROOT / name, tmp_path / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info")
        )
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    files = [f.relative_to(tmp_path) for name in folders for f in (tmp_path / name).rglob("*") if f.is_file()]
    sources = {f"clipshard/{str(file).removeprefix('clipshard/')}" for file in files}
    monkeypatch.chdir(tmp_path)
    submit(gs, dataflow, "--setup_file=setup.py")
    ((_, job),) = dataflow.submissions
    package = gs.read(options_of(job)["pipelineUrl"].replace("pipeline.pb", "workflow.tar.gz"))
    with tarfile.open(fileobj=BytesIO(package)) as archive:
        assert sources <= {name.partition("/")[2] for name in archive.getnames()}


def test_a_key_among_the_flags_gets_a_warning_and_stays_out_of_the_logs(gs, dataflow):
    keys = ["--s3_access_key_id=testing", "--s3_secret_access_key=not-to-be-shown"]
    done = submit(gs, dataflow, f"--sdk_container_image={IMAGE}", *keys, "--verbose")
    assert "--s3_secret_access_key becomes part of the job" in done.stderr
    assert '"***"' in done.stderr
    assert "not-to-be-shown" not in done.stdout + done.stderr


def test_a_flex_launch_with_every_parameter_saves_a_job_that_may_publish(gs, dataflow):
    values = {
        "csv_path": gs.csv_path,
        "output_path": gs.output,
        "sdk_container_image": IMAGE,
        "config": gs.put("settings.yaml", b"fps: 2\nbeam:\n  max_num_workers: 3\n"),
        "split": "first",
        "video_root_path": f"{gs.root}/in",
        "label_map": f"{gs.root}/in/labels.txt",
        "num_shards": "2",
        "decode_audio": "true",
        "features": "log_mel,quality",
        "max_removed_rate": "0.1",
    }
    parameters = TemplateMetadata.from_json((ROOT / "deploy/dataflow/metadata.json").read_text()).parameters
    assert [parameter.name for parameter in parameters] == list(values)
    assert all(re.fullmatch(regex, values[each.name]) for each in parameters for regex in each.regexes)
    launchers_own = ["--runner=DataflowRunner", "--job_name=flex", f"--template_location={gs.root}/job_object"]
    launchers_own.append("--a_flag_that_google_adds_next_year=1")
    flags = [*launchers_own, *where(gs, dataflow), *(f"--{name}={value}" for name, value in values.items())]
    subprocess.run([sys.executable, FLEX_MAIN, *flags], env=gs.environment, check=True, timeout=300)
    (pool,) = json.loads(gs.read(f"{gs.root}/job_object"))["environment"]["workerPools"]
    assert (pool["machineType"], pool["autoscalingSettings"]["maxNumWorkers"]) == ("n2-standard-8", 3)
    assert json.loads(gs.read(f"{gs.output}/_work/first/claim.json"))["labels"] == {"up": 0, "sideways": 1, "down": 2}
    assert not dataflow.submissions

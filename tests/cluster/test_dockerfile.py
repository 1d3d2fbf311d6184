"""The Dockerfile, as far as it can be tried with no Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cluster.rig import MEDIA, ROOT

from support.datasets import shard_bytes

DOCKERFILE = (ROOT / "Dockerfile").read_text()
ARGUMENTS = dict(re.findall(r"^ARG (\w+)=(.*)", DOCKERFILE, re.MULTILINE))
PINS = set(re.findall(r"^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE))


def steps(stage):
    """Return a stage's instructions, each as its verb and the rest."""
    text = DOCKERFILE.replace("\\\n", "").partition(f" AS {stage}\n")[2].partition("\nFROM ")[0]
    return re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE)


def test_hadolint_finds_nothing():
    done = subprocess.run([ROOT / ".venv-tools/bin/hadolint", ROOT / "Dockerfile"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_boot_program_is_of_the_pinned_beam():
    assert ("apache-beam", ARGUMENTS["BEAM_VERSION"]) in PINS


def test_the_image_finds_the_driver_that_dataflow_mounts():
    assert any("LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in rest for verb, rest in steps("base") if verb == "ENV")


def test_the_build_context_holds_just_what_is_copied():
    copied = {name for line in re.findall(r"^COPY (?!--)(.*)", DOCKERFILE, re.MULTILINE) for name in line.split()[:-1]}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / name).exists() for name in copied)


def test_the_install_steps_give_a_working_command_at_the_pinned_versions(corpus, local_shards, environment, tmp_path):
    source, tools = tmp_path / "src", tmp_path / "bin"
    source.mkdir()
    tools.mkdir()
    (tools / "python").symlink_to(Path(sys.executable).resolve())
    variables = os.environ | ARGUMENTS | {"PATH": f"{tools}:/usr/bin:/bin", "UV_NATIVE_TLS": "1"}
    for verb, rest in steps("install"):
        if verb == "COPY":
            *names, target = rest.split()
            for name in names:
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / target)
        elif verb == "RUN":
            subprocess.run(rest.replace("/opt/", f"{tmp_path}/opt/"), shell=True, cwd=source, env=variables, check=True)
        else:
            assert verb in ("ARG", "WORKDIR")
    # The image takes this one folder from the stage.
    shutil.rmtree(source)
    shutil.rmtree(tmp_path / "opt/installer")
    installed = tmp_path / "opt/clipshard/bin"

    listing = json.loads(subprocess.check_output([installed / "pip", "list", "--format=json"], env=variables))
    versions = {re.sub("[_.]", "-", each["name"].lower()): each["version"] for each in listing}
    assert {name for name, _ in versions.items() - PINS} <= {"clipshard", "pip", "setuptools"}
    assert {"boto3", "google-cloud-storage"} <= versions.keys()
    assert not [name for name in versions if name.startswith(("tensorflow", "torch"))]

    paths = ["--csv_path", corpus / "train.csv", "--output_path", "out", "--label_map", corpus / "labels.txt"]
    words = ["/bin/sh", ROOT / "deploy/docker/entrypoint.sh", "build", *paths, *MEDIA]
    subprocess.run(words, cwd=tmp_path, env=environment | {"PATH": str(installed)}, check=True)
    assert shard_bytes(tmp_path / "out") == local_shards()
    shutil.rmtree(tmp_path / "opt")


@pytest.mark.parametrize(
    ("words", "program"),
    [(["--id=1", "--control_endpoint=a b"], "boot"), (["--worker_pool"], "boot"), (["--help"], "clipshard")],
)
def test_the_entry_point_gives_a_runners_flags_to_beam(words, program, tmp_path):
    (tmp_path / program).write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / program).chmod(0o755)
    entry = ["/bin/sh", ROOT / "deploy/docker/entrypoint.sh", *words]
    assert subprocess.check_output(entry, env={"PATH": str(tmp_path)}, text=True).splitlines() == words

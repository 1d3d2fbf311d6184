"""The package works when it is installed, away from the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from support.datasets import description

ROOT = Path(__file__).parents[1]
FOLDERS = {"clipshard": "", "transforms": "transforms/", "pipeline": "pipeline/", "configs": "configs/"}
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


@pytest.fixture
def repository(tmp_path):
    """A git repository of the source as it stands."""
    folder = tmp_path / "repository"
    for name in FOLDERS:
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m."]):
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)
    return folder


def wheel_from(source, folder):
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, source], check=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_under_the_one_package(repository, tmp_path):
    expected = {
        f"clipshard/{inside}{file.relative_to(repository / name)}"
        for name, inside in FOLDERS.items()
        for file in (repository / name).rglob("*.*")
    }
    names = zipfile.ZipFile(wheel_from(repository, tmp_path)).namelist()
    assert {name for name in names if ".dist-info/" not in name} == expected


def test_the_models_extra_allows_nothing_older_than_transformers_asks_for():
    from transformers.dependency_versions_table import deps

    def floor(requirement):
        return max(Version(each.version) for each in Requirement(requirement).specifier if each.operator == ">=")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    ours = {
        Requirement(each).name: each for each in project["dependencies"] + project["optional-dependencies"]["models"]
    }
    assert [name for name in ("torch", "timm", "Pillow") if floor(ours[name.lower()]) < floor(deps[name])] == []


def test_the_demo_runs_from_a_git_install_beside_the_users_own_modules_and_without_ffmpeg(repository, tmp_path):
    home, work = tmp_path / "venv", tmp_path / "work"
    venv.create(home)
    python = home / "bin/python"
    # The dependencies are borrowed. A path in a .pth file does not bring the editable install along.
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    wheel = wheel_from(f"git+file://{repository}", tmp_path)
    subprocess.run([python, *PIP[1:], "install", *OFFLINE, "--ignore-installed", wheel], check=True)
    work.mkdir()
    for name in ("transforms", "pipeline", "steps", "configs", "av"):
        (work / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    done = subprocess.run([home / "bin/clipshard", "demo"], cwd=work, env={"PATH": ""}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert description(work / "clipshard-demo/out")["num_examples"] == 12
    found = subprocess.check_output([python, "-Pc", "import clipshard; print(clipshard.__file__)"], text=True)
    assert found.startswith(str(home))

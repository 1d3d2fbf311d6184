import shutil

import pytest

from clipshard.pipeline import build
from support.datasets import write_manifest
from support.scale import as_on_a_cluster, in_small_pieces
from support.videos import make_video


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    """Twelve videos of 2 s with sound. Video n shows the numbers from 100 n on."""
    folder = tmp_path_factory.mktemp("stock")
    for number in range(12):
        make_video(folder / f"v{number}.mp4", size=(96, 64), first=100 * number, audio="aac")
    return folder


class Project:
    """A folder with those videos, and short ways to build from it."""

    def __init__(self, folder):
        self.folder, self.out, self.manifest = folder, folder / "out", folder / "train.csv"
        self.settings = {"short_side": 32, "fps": 2, "workers": 1}  # A second decoder would only add its start-up.

    def rows(self, count):
        return [{"id": f"r{n}", "video_path": f"v{n}.mp4", "label": "abc"[n % 3]} for n in range(count)]

    def build(self, rows=None, out=None, manifest=None, **settings):
        manifest = self.folder / manifest if manifest else self.manifest
        if rows is not None:
            write_manifest(manifest, rows)
        return build(manifest, out or self.out, self.settings, **settings)

    def flags(self, *more):
        settings = [f"--{name}={value}" for name, value in self.settings.items()]
        return ["build", f"--csv_path={self.manifest}", f"--output_path={self.out}", *settings, *more]


@pytest.fixture
def project(stock, tmp_path):
    return Project(shutil.copytree(stock, tmp_path / "project"))


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs the command in this process, and returns its status and what it printed."""
    from clipshard.pipeline import cli
    from clipshard.pipeline.commands import build

    for module in (cli, build):
        monkeypatch.setattr(module, "set_up_logs", lambda *_, **__: None)

    def run(*words):
        capsys.readouterr()
        status = cli.run([str(word) for word in words])
        captured = capsys.readouterr()
        return status, captured.out + captured.err

    return run


@pytest.fixture(params=["here", "as on a cluster"])
def either_flow(request, monkeypatch):
    in_small_pieces(monkeypatch)
    if request.param != "here":
        as_on_a_cluster(monkeypatch)

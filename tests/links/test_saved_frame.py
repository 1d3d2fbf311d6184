"""A DataFrame's signed links do not stay in the output folder, though no launcher waits for the job."""

import pandas
import pytest

from clipshard.errors import BuildError, UsageError
from clipshard.pipeline import build, data_frame
from clipshard.pipeline.runners import Runner
from support.videos import make_video


def build_frame(server, folder, name, **settings):
    server.serve("/a.mp4", make_video(folder / "a.mp4", seconds=1).read_bytes())
    frame = pandas.DataFrame({"video_path": [server.url(f"/{name}?sig=SECRET")]})
    return build(frame, folder / "out", short_side=32, workers=1, **settings)


def test_the_job_itself_clears_its_list_when_it_publishes_or_refuses(server, tmp_path, monkeypatch):
    monkeypatch.setattr(data_frame, "delete_if_saved_frame", lambda *_: None)  # The launcher has left.
    with pytest.raises(BuildError, match="Nothing was published"):
        build_frame(server, tmp_path, "gone.mp4")
    assert not list((tmp_path / "out").rglob("train.parquet"))
    assert build_frame(server, tmp_path, "a.mp4")["num_examples"] == 1
    assert not (tmp_path / "out/_work").exists()


def test_the_launcher_clears_the_list_of_a_job_that_it_never_submits(server, tmp_path, monkeypatch):
    monkeypatch.setattr(Runner, "waits", False)
    with pytest.raises(UsageError):
        build_frame(server, tmp_path, "a.mp4", label_column="absent")
    assert not (tmp_path / "out/_work").exists()

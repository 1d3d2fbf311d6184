"""Flags, configs, messages and exit statuses."""

import dataclasses
import json
import os
import pty
import subprocess
import sys
import termios
from fractions import Fraction

import pytest

from clipshard import UsageError
from clipshard.pipeline.beam_flags import known_flags
from clipshard.settings import SPECS, Settings, plain
from clipshard.settings.config import presets, resolve
from support.datasets import COMMAND, description, failures, run, write_manifest


def test_no_flag_collides_with_one_of_beams():
    ours = {f"--{prefix}{name}" for name in [*SPECS, "config", "estimate"] for prefix in ("", "no")}
    assert {"--label", "--dry_run", "--runner"} <= set(known_flags())
    assert not ours & set(known_flags())


def test_the_dmvr_preset_is_the_defaults():
    assert resolve("dmvr") == Settings()


@pytest.mark.parametrize("preset", presets())
def test_settings_survive_a_round_trip_through_json(preset):
    settings = resolve(preset, {"max_failure_rate": "1/3"})
    written = json.dumps(
        {name: plain(getattr(settings, name)) for name in SPECS if getattr(settings, name) != SPECS[name].default}
    )
    assert resolve(None, json.loads(written)) == dataclasses.replace(settings, beam=())


def test_a_later_layer_beats_an_earlier_one_even_by_its_rival(tmp_path):
    (tmp_path / "mine.yaml").write_text("fps: 30000/1001\nsplit: 010\njpeg_quality: 70\n")
    settings = resolve(["packed", tmp_path / "mine.yaml"], {"jpeg_quality": "80", "short_side": 100})
    assert (settings.fps, settings.num_frames, settings.split) == (Fraction(30000, 1001), None, "010")
    assert (settings.jpeg_quality, settings.size, settings.layout) == (80, None, "packed")
    assert resolve("clip", {"num_frames": 16}).max_frames is None
    with pytest.raises(UsageError, match="fps or num_frames, not both"):
        resolve(None, {"fps": 5, "num_frames": 3})


@pytest.mark.parametrize(("flags", "imported"), [((), False), (("--features=optical_flow",), True)])
def test_the_command_does_without_pandas_unless_a_build_may_need_it(project, flags, imported):
    write_manifest(project.manifest, project.rows(1))
    done = run(*project.flags(*flags), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.returncode, "pandas.core" in done.stderr) == (0, imported)
    assert "bson package" not in done.stderr


def test_a_program_that_runs_the_command_can_still_import_pandas(project):
    write_manifest(project.manifest, project.rows(1))
    program = "import sys; from clipshard.pipeline import cli; assert not cli.run(sys.argv[1:]); import pandas"
    subprocess.run([sys.executable, "-c", program, *project.flags()], check=True, capture_output=True)


def test_flags_take_every_spelling(project, command):
    write_manifest(project.manifest, project.rows(1))
    (project.folder / "c.yaml").write_text("shuffle_csv: yes\nsquare_pixels: true\nseed: 3\ncenter_crop: true")
    words = ["--config", project.folder / "c.yaml", "--jpeg-quality", "50", "--noshuffle_csv", "--square_pixels=False"]
    status, _ = command(*project.flags("--decode-audio", "--num_shards", "-1", "--runner=DirectRunner"), *words)
    settings = description(project.out)["settings"]
    names = ["jpeg_quality", "shuffle_csv", "square_pixels", "decode_audio", "seed", "center_crop"]
    assert (status, [settings[name] for name in names]) == (0, [50, False, False, True, 3, True])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--num_shard=3"], "--num_shard is neither a setting nor a Beam option. Did you mean --num_shards?"),
        (["--runne=x"], "Did you mean --runner?"),
        (["--fps=fast"], "fps must be a rate above 0, up to 1000, or native, not 'fast'"),
        (["--num_shards=0"], "num_shards must be a whole number from 1"),
        (["--split=../x"], "split must be"),
        (["--config=clipp"], "Did you mean clip?"),
        (["--video_filter=hflip"], "needs decoder: ffmpeg"),
        (["--csv_path=nowhere.csv"], "nowhere.csv"),
        (["--output_path=ftp://host/x"], "ftp:// is not a storage"),
        (["--video_root_path=/no/such"], "The first is not at /no/such/v0.mp4"),
        (["--runner=Nonesuch", "--environment_type=LOOPBACK"], "Nonesuch"),
        (["stray"], "'stray' belongs to no flag"),
    ],
)
def test_a_wrong_call_is_refused_in_one_message_before_anything_is_written(project, command, words, message):
    write_manifest(project.manifest, project.rows(2))
    status, said = command(*project.flags(*words))
    assert (status, message in said, said.count("\n")) == (2, True, 1), said
    assert not project.out.exists()


def test_a_missing_ffmpeg_is_named_before_the_run(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UsageError, match="needs an ffmpeg program"):
        project.build(project.rows(1), decoder="ffmpeg")


def test_the_root_is_the_manifests_folder_or_else_the_current_one(project, monkeypatch, tmp_path):
    monkeypatch.chdir(project.folder)
    found = project.build(project.rows(1), manifest=tmp_path / "train.csv")
    assert (found["num_examples"], found["settings"]["video_root_path"]) == (1, str(project.folder))


def test_too_many_failures_publish_nothing(project, command):
    write_manifest(project.manifest, [{"video_path": path} for path in ("v0.mp4", "x.mp4", "y.mp4")])
    status, said = command(*project.flags())
    assert (status, "67% of the rows failed" in said, "2 failures as missing" in said) == (1, True, True)
    assert (len(failures(project.out)), list(project.out.glob("train-*"))) == (2, [])
    assert command(*project.flags("--max_failure_rate=0.7"))[0] == 0
    assert description(project.out)["last_run"]["reused"] == 1


def test_a_log_gets_plain_lines_and_a_summary_and_no_noise(project):
    (project.folder / "cut.mp4").write_bytes((project.folder / "v0.mp4").read_bytes()[:5000])
    write_manifest(project.manifest, [{"video_path": path, "end": 5} for path in ("v0.mp4", "v1.mp4", "cut.mp4")])
    done = run(*project.flags())
    assert (done.returncode, done.stderr) == (0, "Decoding: 3 rows\nWriting: 1 shard\n")
    for words in ("2 records in 1 shard", "clamped   2 clips", "1 truncated", "train.failures.csv"):
        assert words in done.stdout


def test_a_terminal_gets_a_bar_with_the_rate_and_the_time_left(project):
    write_manifest(project.manifest, project.rows(3))
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    process = subprocess.Popen([*COMMAND, *project.flags()], stderr=theirs)
    assert process.wait(120) == 0
    os.write(theirs, b".")
    shown = os.read(ours, 2**16).decode()
    os.close(theirs)
    os.close(ours)
    assert all(words in shown for words in ("\rDecoding", "/3", "row/s", "left")), shown


_WATCHED = """
import sys
events = ("socket.bind", "socket.connect", "socket.getaddrinfo")
sys.addaudithook(lambda event, args: event in events and print("SOCKET", args[1:]))
import grpc
grpc.server = None
from clipshard.pipeline import cli
status = cli.run(sys.argv[1:])
print("LOADED", [name for name in ("tensorflow", "torch", "av") if name in sys.modules], status)
"""


def test_a_local_run_opens_no_socket_and_loads_no_framework(project):
    write_manifest(project.manifest, project.rows(2))
    flags = project.flags("--runner=DirectRunner", "--direct_running_mode=multi_processing")
    said = subprocess.run([sys.executable, "-c", _WATCHED, *flags], capture_output=True, text=True, timeout=120).stdout
    # urllib3 binds to [::1] once, as it is imported, to see whether there is IPv6.
    assert [line for line in said.splitlines() if "SOCKET" in line and "('::1', 0)" not in line] == []
    assert said.endswith("LOADED [] 0\n")


def test_the_python_function_is_silent_in_a_build_and_a_rebuild(project):
    write_manifest(project.manifest, project.rows(2))
    program = (
        "import sys, apache_beam, clipshard.pipeline\n"
        "print('Beam is imported', file=sys.stderr)\n"
        "for _ in range(2): clipshard.pipeline.build(*sys.argv[1:])"
    )
    done = subprocess.run([sys.executable, "-c", program, project.manifest, project.out], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr.splitlines()[-1]) == (0, b"", b"Beam is imported")


@pytest.mark.skipif(sys.platform != "linux", reason="only there does the locale decide how file names are encoded")
def test_a_path_that_the_locale_can_not_spell_stops_the_build_with_advice_that_works(project):
    (project.folder / "v1.mp4").rename(project.folder / "é.mp4")
    write_manifest(project.manifest, [{"video_path": "v0.mp4"}, {"video_path": "é.mp4"}])
    plain_ascii = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"}
    words = [*COMMAND, *project.flags()]
    done = subprocess.run(words, env=plain_ascii | {"PYTHONUTF8": "0"}, capture_output=True, text=True)
    assert (done.returncode, "Set PYTHONUTF8=1" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    subprocess.run(words, env=plain_ascii | {"PYTHONUTF8": "1"}, check=True)
    assert description(project.out)["num_examples"] == 2

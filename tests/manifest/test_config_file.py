"""Config files as editors and web pages leave them."""

import pytest

from clipshard.errors import UsageError
from clipshard.settings import SPECS, Settings
from clipshard.settings.config import resolve
from clipshard.settings.yaml_file import parse_config

CONFIG = "# Café\nsplit: 010\ncontext_columns:\n  - camera\n"


@pytest.mark.parametrize(
    "data",
    [
        CONFIG.encode("utf-8-sig"),
        CONFIG.encode("utf-16"),
        CONFIG.encode("cp1252"),
        CONFIG.replace("\n", "\r\n").encode(),
        CONFIG.replace(" ", "\xa0").replace("\n", "\xa0\n").encode(),
    ],
)
def test_a_config_reads_the_same_however_it_was_saved(data):
    assert parse_config(data, "my.yaml") == {"split": "010", "context_columns": ["camera"]}


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (b"path_template: {label}/{id}.mp4", "single quotes"),
        (b"label_separator: |", "in quotes"),
        (b"\tseed: 1", "not tabs"),
        (b"label_column: caf\xe9", "Save it as UTF-8"),
        (b'key: "hunter2', "not valid YAML"),
    ],
)
def test_a_faulty_line_is_named_and_not_quoted(line, advice):
    with pytest.raises(UsageError, match=f"my.yaml, line 2: .*{advice}") as caught:
        parse_config(b"fps: 1\n" + line + b"\n", "my.yaml")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("empty", ["", "~", "null", "''", "[]", "{}"])
def test_an_empty_value_is_the_default_or_is_refused(tmp_path, empty):
    for name, spec in SPECS.items():
        (tmp_path / "my.yaml").write_text(f"{name}: {empty}\n")
        if spec.default in (None, ()):
            assert resolve(tmp_path / "my.yaml") == Settings()
        else:
            with pytest.raises(UsageError, match=f"my.yaml: {name} is empty"):
                resolve(tmp_path / "my.yaml")


@pytest.mark.parametrize("empty", [None, ""])
def test_an_empty_flag_or_keyword_unsets_a_presets_value_and_turns_no_storage_off(empty):
    assert resolve(["ava", "curate", None], {"path_template": empty, "keep": empty}).keep is None
    assert resolve("ava", {"column_names": empty}).column_names == ()
    for name in ("frame_format", "audio_format"):
        with pytest.raises(UsageError, match=f"{name} is empty"):
            resolve(None, {name: empty})


@pytest.mark.parametrize("lines", ["  region:", "  experiments: [a, ~]"])
def test_an_empty_beam_option_does_not_become_a_word(tmp_path, lines):
    (tmp_path / "my.yaml").write_text(f"beam:\n{lines}\n")
    with pytest.raises(UsageError, match=r"Beam's option \w+ is empty"):
        resolve(tmp_path / "my.yaml")

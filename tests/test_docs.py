"""The manual says what the code does, and its commands run."""

import re
import shutil

import pytest

from clipshard.errors import Reason
from clipshard.records import keys
from clipshard.settings import GROUPS, plain
from clipshard.settings.config import presets
from clipshard.settings.field import specs
from support.datasets import run
from support.manual import PROGRAMS, ROOT, blocks, broken_links, run_script

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def settings_tables():
    def default(spec):
        if spec.is_switch:
            return "on" if spec.default else "off"
        return "" if spec.default in (None, ()) else f"`{plain(spec.default)}`"

    return "\n".join(
        f"## {group.__doc__}\n\n| Setting | Default | Meaning |\n| --- | --- | --- |\n"
        + "".join(f"| `{spec.name}` | {default(spec)} | {spec.help} |\n" for spec in specs(group).values())
        for group in GROUPS
    )


def test_the_settings_page_has_every_setting_and_preset():
    assert page("settings.md").endswith(settings_tables()), f"The page must end with:\n\n{settings_tables()}"
    assert [name for name in presets() if f"`{name}`" not in page("settings.md")] == []


def test_every_reason_and_record_key_is_documented():
    assert re.findall(r"^\| `(\w+)` \| [^|]+ \|$", page("failures.md"), re.M)[: len(Reason)] == list(Reason)
    assert all(reason.words for reason in Reason)
    assert [key for key in keys.ALL if f"`{key}`" not in page("format.md")] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    assert path.name == "README.md" or f"(docs/{path.name})" in PAGES[0].read_text()
    assert broken_links(path) == []


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert run("demo", cwd=folder).returncode == 0
    return folder


@pytest.mark.parametrize("path", [path for path in PAGES if blocks(path)], ids=lambda path: path.name)
def test_commands_and_snippets_run(path, demo, tmp_path):
    if any("--decoder ffmpeg" in block.code for block in blocks(path)) and not shutil.which("ffmpeg"):
        pytest.skip("there is no ffmpeg program")
    folder = shutil.copytree(demo, tmp_path / "here")
    (folder / "examples").symlink_to(ROOT / "examples")
    # A page's blocks run in order, those of one language as one script.
    for language in PROGRAMS:
        if script := "\n".join(block.code for block in blocks(path) if block.language == language):
            run_script(language, script, folder)

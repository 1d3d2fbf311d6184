"""The manual says what the code does, and its commands run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from clipshard.errors import ADVICE, Reason
from clipshard.records import keys
from clipshard.settings import GROUPS, plain
from clipshard.settings.config import presets
from clipshard.settings.field import specs
from support.datasets import run

ROOT = Path(__file__).parents[1]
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
    assert (
        re.findall(r"^\| `(\w+)` \| [^|]+ \|$", page("failures.md"), re.M)[: len(Reason)]
        == list(Reason)
        == list(ADVICE)
    )
    assert [key for key in keys.ALL if f"`{key}`" not in page("format.md")] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    assert path.name == "README.md" or f"(docs/{path.name})" in PAGES[0].read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def blocks(path):
    """Return a page's shell and Python blocks, bar those marked as needing a cloud or the reader's own files."""
    found = re.findall(r"(<!-- not run -->\n)?^```(sh|python)\n(.*?)^```", path.read_text(), re.S | re.M)
    return [(language, code) for skipped, language, code in found if not skipped]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert run("demo", cwd=folder).returncode == 0
    return folder


@pytest.mark.parametrize("path", [path for path in PAGES if blocks(path)], ids=lambda path: path.name)
def test_commands_and_snippets_run(path, demo, tmp_path):
    if any("--decoder ffmpeg" in code for _, code in blocks(path)) and not shutil.which("ffmpeg"):
        pytest.skip("there is no ffmpeg program")
    folder = shutil.copytree(demo, tmp_path / "here")
    (folder / "examples").symlink_to(ROOT / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    # A page's blocks run in order, those of one language as one script.
    for language, program in (("sh", ["bash", "-euo", "pipefail", "-c"]), ("python", [sys.executable, "-c"])):
        if script := "\n".join(code for kind, code in blocks(path) if kind == language):
            done = subprocess.run(
                [*program, script], cwd=folder, env=environment, capture_output=True, text=True, timeout=300
            )
            assert done.returncode == 0, done.stdout + done.stderr

"""Reads the manual's pages, and runs their code as a reader would."""

import doctest
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROGRAMS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
BLOCK = re.compile(r"(<!-- not run -->\n)?^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M)


@dataclass(frozen=True)
class Block:
    language: str
    code: str
    printed: str
    """The `text` block that comes straight after it, if there is one."""


def blocks(path):
    """Return a page's shell and Python blocks, bar those marked as needing a cloud or the reader's own files."""
    return [Block(*parts) for skipped, *parts in BLOCK.findall(path.read_text()) if not skipped]


def run_script(language, code, folder):
    """Run code in a process of its own, which must succeed, and return what it prints."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        [*PROGRAMS[language], code], cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_guide(path, folder, capsys):
    """Run a guide's blocks in the current folder, check what each prints, and return its Python variables."""
    session = {}
    for block in blocks(path):
        if block.language == "python":
            # In this process, so that the frameworks are imported once for all the guides.
            capsys.readouterr()
            exec(block.code, session)
            assert (printed := capsys.readouterr().out) == block.printed, printed
        else:
            printed = run_script("sh", block.code, folder)
            if block.printed:
                assert doctest.OutputChecker().check_output(block.printed, printed, doctest.ELLIPSIS), printed
    return session


def broken_links(path):
    """Return a page's links to files or headings that are not there."""
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text())
    return [f"{file}#{anchor}" for file, anchor in links if not _exists(path.parent / (file or path.name), anchor)]


def _exists(path, anchor):
    if not (anchor and path.exists()):
        return path.exists()
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

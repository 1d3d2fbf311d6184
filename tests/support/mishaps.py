"""Spoils videos, and kills commands."""

import multiprocessing
import os
import signal
import sys
from types import SimpleNamespace

_CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "shutil.rmtree")


def cut_short(path):
    os.truncate(path, 1500)


def replace_by_a_page(path):
    path.write_text("<!doctype html><html>Back soon</html>")


def _run(words, part, left):
    from clipshard.pipeline import cli
    from support.scale import in_small_pieces

    def watch(event, arguments):
        nonlocal left
        if event in _CHANGES or (event == "open" and arguments[2] & os.O_CREAT):
            left -= part in str(arguments[:2])
        if not left:
            left = -1  # The kill is an event too.
            os.kill(os.getpid(), signal.SIGKILL)

    in_small_pieces(SimpleNamespace(setattr=setattr))
    sys.addaudithook(watch)
    os._exit(cli.run(words))


def run_until(words, part, number):
    """Run a command, and kill it at its `number`th change to a path that has `part`. Return its status."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["clipshard.pipeline.graph", "clipshard.pipeline.runners", "pyarrow.compute"])
    process = context.Process(target=_run, args=(list(map(str, words)), part, number))
    process.start()
    process.join()
    return process.exitcode

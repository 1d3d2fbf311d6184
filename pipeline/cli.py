"""The `clipshard` command: picks the subcommand, and turns errors into a message and an exit status."""

import argparse
import atexit
import gc
import importlib
import logging
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from clipshard.errors import ClipshardError, UsageError
from clipshard.links.conceal import conceal
from clipshard.pipeline.logs import set_up_logs
from clipshard.settings.config import nearest
from clipshard.text import printable

COMMANDS = ("build", "demo", "duplicates", "export", "inspect", "prepare", "report", "restore", "scan", "verify")

_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


def _overview() -> str:
    modules = {name: importlib.import_module(f"clipshard.pipeline.commands.{name}") for name in COMMANDS}
    lines = [f"  {name:<12}{module.__doc__}" for name, module in modules.items()]
    return "\n".join(
        ["usage: clipshard COMMAND [--help]", "", "Turns a list of videos into training data.", "", *lines]
    )


def _dispatch(words: Sequence[str], owns_process: bool) -> int:
    if not words or words[0] in ("-h", "--help"):
        print(_overview(), file=sys.stdout if words else sys.stderr)
        return 0 if words else 2
    if words[0] == "--version":
        from importlib.metadata import version

        print(f"clipshard {version('clipshard')}")
        return 0
    if words[0] not in COMMANDS:
        hint = " Put build before the flags." if words[0].startswith("-") else nearest(words[0], COMMANDS)
        raise UsageError(f"there is no command {words[0]!r}; there are {', '.join(COMMANDS)}.{hint}")
    command = importlib.import_module(f"clipshard.pipeline.commands.{words[0]}")
    parser = _Parser(prog=f"clipshard {words[0]}", description=command.__doc__, allow_abbrev=False)
    command.add_arguments(parser)
    if getattr(command, "TAKES_BEAM_FLAGS", False):
        arguments, rest = parser.parse_known_args(words[1:])
        arguments.beam_flags = rest
    else:
        arguments = parser.parse_args(words[1:])
    arguments.owns_process = owns_process
    try:
        return int(command.run(arguments))
    except PermissionError as error:  # A failure to write is a StorageError.
        raise UsageError(f"{error.filename or 'A file'} can't be read: {error.strerror}.") from None


def _interrupt(number: int, frame: object) -> NoReturn:
    raise KeyboardInterrupt


def run(words: Sequence[str], owns_process: bool = False) -> int:
    """Run a command line, and return its exit status. With `owns_process`, nothing else runs in this process."""
    set_up_logs(verbose=False)
    try:
        return _dispatch(words, owns_process)
    except KeyboardInterrupt:
        is_build = words[0] in ("build", "prepare") and "--estimate" not in words
        note = " Finished clips are kept: run the same command again to go on." if is_build else ""
        print(f"\nStopped.{note}", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        return 1
    except ClipshardError as error:
        if logging.getLogger().isEnabledFor(logging.INFO):
            print(conceal(traceback.format_exc()), end="", file=sys.stderr)
        print("clipshard: " + printable(conceal(str(error)), keep="\n"), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1


def main() -> NoReturn:
    gc.set_threshold(200_000)  # Looking for cycles among what Beam imports takes a fifth of the start-up.
    signal.signal(signal.SIGTERM, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:], owns_process=True)
    try:
        atexit._run_exitfuncs()  # Beam stops there what it has started, such as Flink's job server.
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        # A normal exit would wait for Beam's threads after a failure, and take its modules apart for no gain.
        os._exit(status)

"""What the command shows of the logs."""

import logging
import os
import sys
import warnings

from clipshard import storage
from clipshard.links.conceal import conceal
from clipshard.text import printable


def secret_options() -> dict[str, str]:
    """Return the storage options in force that must not be shown."""
    return {name: value for name, value in storage.options().items() if name.endswith(("_access_key", "_token"))}


class _WithoutSecrets(logging.Formatter):
    """Beam logs its options whole."""

    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        for secret in filter(None, secret_options().values()):
            line = line.replace(secret, "***")
        return line


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        clear_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
        print(f"{clear_bar}Warning: {printable(conceal(record.getMessage()))}", file=sys.stderr, flush=True)


def set_up_logs(verbose: bool) -> None:
    """Show our warnings, and the libraries' logs only if asked."""
    ours = logging.getLogger("clipshard")
    ours.handlers, ours.propagate = [_Warnings()], False
    ours.setLevel(logging.WARNING)
    # Airflow learns a Dataflow job's id from a line of this log.
    submissions = logging.getLogger("apache_beam.runners.dataflow.internal.apiclient")
    submissions.setLevel(logging.INFO)
    handler = logging.StreamHandler()
    if verbose:
        handler.setFormatter(_WithoutSecrets(logging.BASIC_FORMAT))
        logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
        submissions.handlers = []
        return
    warnings.simplefilter("ignore")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    logging.basicConfig(handlers=[logging.NullHandler()], force=True)
    handler.addFilter(lambda record: record.getMessage().startswith(("Created job with id", "To access the")))
    submissions.handlers = [handler]

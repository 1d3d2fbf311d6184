"""Write a dataset as WebDataset tars, as a folder of files, or as ArrayRecord."""

import argparse
import os
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING

from clipshard import storage
from clipshard.errors import BuildError, UsageError
from clipshard.pipeline.logs import set_up_logs
from clipshard.pipeline.progress import show_progress
from clipshard.steps.plan.watch import Step, watching
from clipshard.text import counted, printable, some

if TYPE_CHECKING:
    from clipshard.export.job import Export
    from clipshard.pipeline.runners import Runner

TAKES_BEAM_FLAGS = True

_FORMATS = ("webdataset", "folder", "arrayrecord")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        f"clipshard export OUT DEST --to {'|'.join(_FORMATS)} [--split SPLIT] [--names source] [Beam options]"
    )
    parser.add_argument("output_path", metavar="OUT", help="The dataset's folder.")
    parser.add_argument("destination", metavar="DEST", help="The folder to write to, on a disk or in a bucket.")
    parser.add_argument("--to", required=True, choices=_FORMATS, help="The format to write.")
    parser.add_argument("--split", help="Export only this split. Without it, all but trial sets are exported.")
    add_names_flag(parser, "id")
    parser.add_argument("--verbose", action="store_true", help="Show Beam's log, and the tracebacks of errors.")


def add_names_flag(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--names",
        choices=("id", "source"),
        default=default,
        help=f"Name a clip's files for its id, or for its video and its start there. Default: {default}.",
    )


def run(arguments: argparse.Namespace) -> int:
    set_up_logs(arguments.verbose)
    where = arguments.output_path, arguments.destination
    export_and_tell(*where, arguments.to, arguments.split, arguments.names, arguments.beam_flags)
    return 0


def export_and_tell(
    output: str,
    folder: str,
    to: str,
    split: str | None,
    names: str,
    beam_flags: list[str],
) -> None:
    from clipshard.export.job import plan_exports
    from clipshard.pipeline.runners import Runner

    runner = Runner.of((), beam_flags)
    runner.configure_storage()
    output, folder = _whole(output), _whole(folder)
    runner.check_launch({"OUT": output, "DEST": folder})
    exports = plan_exports(output, folder, to, split, names == "source")
    if not _run_pipeline(runner, exports):
        print("The job was not waited for. When it has run, the export is complete.")
        return
    for export in exports:
        description = export.split.description
        place = storage.join(folder, export.target.pattern)
        print(printable(f"{description.split}: {counted(description.num_examples, 'clip')} in {place}"))


def _whole(path: str) -> str:
    return storage.absolute(os.path.expanduser(path)).rstrip("/") or "/"


def _run_pipeline(runner: "Runner", exports: "list[Export]") -> bool:
    """Return False if the job is submitted and not waited for."""
    from clipshard.export.card import README, write_card
    from clipshard.pipeline.waiting import run_and_wait
    from clipshard.transforms.write_export import write_export

    pipeline = runner.pipeline()
    with ExitStack() as stack:
        # Nothing is written or removed until every split has been found to have room.
        leftovers = [export.find_leftovers() for export in exports]
        for export, files in zip(exports, leftovers, strict=True):
            if runner.is_dry_run:
                continue
            if not stack.enter_context(storage.lock(export.destination.receipts)):
                raise UsageError(f"Another export is writing to {export.destination.folder}. Wait for it to end.")
            export.destination.remove(files)
        if not runner.is_dry_run and (unlisted := write_card(exports)):
            card = storage.join(exports[0].destination.folder, README)
            message = f"{card} is yours, so it was left alone. For Hugging Face, add {some(unlisted)} to its configs."
            print(printable(message), file=sys.stderr)
        total = sum(export.split.description.num_examples for export in exports)
        shown = stack.enter_context(show_progress({Step.EXPORTING: total})) if runner.is_local else None
        progress = stack.enter_context(watching(shown)) if shown else None
        for export in exports:
            pipeline | f"Write {export.split.paths.split}" >> write_export(export, progress)
        if (state := run_and_wait(runner, pipeline)) is None:
            return False
    if state != "DONE" or not all(export.is_finished() for export in exports):
        raise BuildError(f"The job ended as {state} before the export was complete. Run the same command again.")
    return True

"""Build one split from a manifest."""

import argparse
import textwrap
import time
import uuid
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from clipshard.errors import log
from clipshard.pipeline.launch import choose_settings, launch
from clipshard.pipeline.logs import set_up_logs
from clipshard.pipeline.progress import show_progress
from clipshard.pipeline.summary import summary
from clipshard.pipeline.unused_modules import hide_unused_modules
from clipshard.settings import GROUPS, SPECS, Settings, plain
from clipshard.settings.config import preset_purpose, presets
from clipshard.settings.field import Spec, specs, switch
from clipshard.text import byte_size, counted, duration, printable

if TYPE_CHECKING:
    from clipshard.dataset.description import Description
    from clipshard.steps.estimate import Estimate
    from clipshard.steps.plan.job import Job

TAKES_BEAM_FLAGS = True

_EXAMPLES = """examples:
  clipshard build --csv_path train.csv --output_path out --decode_audio
  clipshard build --csv_path k400/train.csv --output_path out --config kinetics --config compact
  clipshard build --csv_path train.csv --output_path out --features log_mel --estimate
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "clipshard build --csv_path CSV --output_path OUT [--config NAME] [settings] [Beam options]"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    purposes = (
        textwrap.fill(preset_purpose(name), 100, initial_indent=f"  {name:<22}", subsequent_indent=" " * 24)
        for name in presets()
    )
    parser.description = "\n".join([f"{__doc__}\n", _EXAMPLES, "presets, for --config:", *purposes])
    parser.add_argument(
        "--estimate",
        nargs="?",
        const=True,
        default=False,
        type=switch,
        metavar="BOOL",
        help="Write nothing: check the manifest, decode a few rows, and estimate records, size and time.",
    )
    parser.add_argument("--noestimate", dest="estimate", action="store_false", help=argparse.SUPPRESS)
    add_settings(parser)


def add_settings(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    parser.add_argument(
        "--config",
        action="append",
        default=[],
        metavar="NAME",
        help="A YAML file or a preset. Repeat it to stack several. Later ones win, and flags win over all.",
    )
    for group in GROUPS:
        section = parser.add_argument_group(group.__doc__)
        for spec in specs(group).values():
            if spec.name not in without:
                _add_setting(section, spec)


class _Lists(argparse.Action):
    """The last flag wins, as for any setting, though people may mean to add a list."""

    def __call__(self, parser: argparse.ArgumentParser, found: argparse.Namespace, lists: Any, _: Any = None) -> None:
        if vars(found).get(self.dest, lists) != lists:
            log.warning("Only the last --csv_path counts. To make one split of several lists, name them after one.")
        setattr(found, self.dest, lists)


def _add_setting(section: argparse._ArgumentGroup, spec: Spec) -> None:
    default = "" if spec.default in (None, (), False) else f" Default: {plain(spec.default)}."
    shown = (spec.help + default).replace("`", "").replace("%", "%%")
    for name in dict.fromkeys([spec.name, spec.name.replace("_", "-")]):
        common = {"dest": spec.name, "default": argparse.SUPPRESS}
        help_text = shown if name == spec.name else argparse.SUPPRESS
        if spec.is_switch:
            section.add_argument(f"--{name}", nargs="?", const=True, metavar="BOOL", help=help_text, **common)  # type: ignore[arg-type]
            section.add_argument(f"--no{name}", action="store_false", help=argparse.SUPPRESS, **common)  # type: ignore[arg-type]
        elif spec.name == "csv_path":  # A shell expands a pattern that is not quoted.
            section.add_argument(f"--{name}", nargs="+", action=_Lists, metavar="VALUE", help=help_text, **common)  # type: ignore[arg-type]
        else:
            section.add_argument(f"--{name}", metavar="VALUE", help=help_text, **common)  # type: ignore[arg-type]


def chosen_settings(arguments: argparse.Namespace, beam_flags: list[str]) -> Settings:
    flags = {name: value for name, value in vars(arguments).items() if name in SPECS}
    settings = choose_settings(arguments.config, flags, beam_flags)
    set_up_logs(settings.verbose)
    return settings


def run(arguments: argparse.Namespace) -> int:
    settings = chosen_settings(arguments, arguments.beam_flags)
    if arguments.owns_process:
        hide_unused_modules(settings, arguments.beam_flags)
    if arguments.estimate:
        return _estimate_and_tell(settings, arguments.beam_flags)
    build_and_tell(settings, arguments.beam_flags)
    return 0


def build_and_tell(settings: Settings, beam_flags: list[str]) -> "Description | None":
    began = time.monotonic()
    description = launch(settings, beam_flags, show_progress)
    if description is None:
        print("The job was not waited for. When it has run, it publishes the split by itself.")
    else:
        print(printable(summary(description, settings.output_path or "", time.monotonic() - began), keep="\n"))
    return description


def _estimate_and_tell(settings: Settings, beam_flags: list[str]) -> int:
    began = time.monotonic()

    from clipshard.pipeline.runners import Runner
    from clipshard.steps.estimate import estimate
    from clipshard.steps.plan.checking import check_job

    runner = Runner.of(settings.beam, beam_flags)
    runner.configure_storage()
    checked = check_job(settings, uuid.uuid4().hex)
    runner.check(checked)
    start_up = time.monotonic() - began
    found = estimate(checked)
    for line in _estimate_lines(found, checked.job, start_up):
        print(printable(line))
    if found.refusal:
        print(printable(f"By these rows, the build would publish nothing. {found.refusal}"))
        return 1
    return 0


def _estimate_lines(found: "Estimate", job: "Job", start_up: float) -> Iterator[str]:
    seconds = start_up + found.decoding_seconds / found.workers + found.writing_seconds
    give_or_take = f", give or take {byte_size(found.size_error)}" if found.size_error >= 1 else ""
    yield (
        f"Estimate for {job.paths.split}, from {found.tried_rows:,} of {counted(found.rows, 'row')} "
        f"({counted(found.decoded_clips, 'clip')} decoded). Nothing was written."
    )
    yield f"  records   about {round(found.records):,}, in {counted(found.shards, 'shard')}"
    if found.published.dropped:
        yield f"  reused    {counted(found.published.kept, 'published record')}"
        yield f"  dropped   {counted(found.published.dropped, 'published record')}, by a rule"
    elif found.reused_rows:
        yield f"  reused    {counted(found.reused_rows, 'row')}, published already and unchanged"
    if found.published.dropped_rows:
        yield f"  dropped   {counted(found.published.dropped_rows, 'row')}, by a rule on their columns"
    yield f"  size      about {byte_size(found.size)}{give_or_take}; twice that while it builds"
    yield f"  time      about {duration(seconds)} on this machine, with {counted(found.workers, 'worker')}"
    for reason, rows in sorted(found.failed_rows.items(), key=lambda item: -item[1]):
        yield f"  failed    about {counted(max(round(rows), 1), 'row')} as {reason}. {reason.words}"
        yield f"            such as {found.examples[reason]}"

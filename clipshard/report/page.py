"""Fills the template and writes `_meta/report.html`."""

import base64
import hashlib
import os
import posixpath
from dataclasses import dataclass
from importlib import resources

import jinja2
from markupsafe import Markup

from clipshard import storage
from clipshard.errors import DatasetError, UsageError
from clipshard.links.conceal import conceal
from clipshard.report import charts
from clipshard.report.concerns import Concern, concerns
from clipshard.report.duplicates import Duplicates, survey_duplicates
from clipshard.report.inspection.splits import open_splits
from clipshard.report.inspection.wording import changed_settings
from clipshard.report.survey import Survey, survey
from clipshard.storage.own_folders import META
from clipshard.text import byte_size, counted, duration, figure, printable, shortened

MOST_CLIPS = 96
"""Strips over all splits, which bounds the page's size."""
MOST_BYTES = 2 * 10**9
"""Of the records that are read for each of the strips, the scores and the duplicates."""
_MARK = "clipshard report"
_LONGEST_TEXT = 300


@dataclass(frozen=True)
class Report:
    path: str
    warnings: list[Concern]
    is_whole: bool
    """False if a split, a sampled record or the list of duplicates could not be read."""


def write_report(output_path: str, overwrite: bool = False) -> Report:
    splits, faults = open_splits(output_path)
    path = storage.join(os.path.expanduser(output_path), META, "report.html")
    if not overwrite and storage.exists(path) and f'content="{_MARK}"'.encode() not in storage.read(path, 0, 256):
        raise UsageError(f"{path} is there already, and clipshard did not write it. Move it, or pass --overwrite.")
    surveys = []
    for split in splits:
        try:
            surveys.append(survey(split, max(MOST_CLIPS // len(splits), 1), MOST_BYTES // len(splits)))
        except DatasetError as error:
            faults.append(str(error))
    if not surveys:
        raise DatasetError("\n".join(faults))
    duplicates, warnings = None, []
    try:
        surveyed = {found.name for found in surveys}
        duplicates = survey_duplicates([split for split in splits if split.paths.split in surveyed], MOST_BYTES)
    except UsageError as error:
        warnings.append(Concern("The list of duplicates can't be read.", str(error)))
    is_whole = not (faults or warnings or any(found.damage for found in surveys) or (duplicates and duplicates.damage))
    warnings += concerns(surveys, faults, duplicates)
    name = "/".join(posixpath.normpath(splits[0].paths.output).split("/")[-2:])
    storage.write(path, _render(name, surveys, duplicates, warnings).encode())
    return Report(path, warnings, is_whole)


def _as_text(value: object) -> object:
    """Conceal and bound every text on the page, and spell out its control characters. Jinja escapes it afterwards."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(shortened(conceal(value), _LONGEST_TEXT), keep="\n")
    return value


def _render(name: str, surveys: list[Survey], duplicates: Duplicates | None, warnings: list[Concern]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_package_file),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        byte_size=byte_size,
        changed_settings=changed_settings,
        counted=counted,
        duration=duration,
        figure=figure,
        form=lambda field: field.type.form(field),
        label_bars=charts.label_bars,
        label_profile=charts.label_profile,
        number="{:,}".format,
    )
    style = _package_file("page.css")
    return environment.get_template("page.html").render(
        mark=_MARK,
        name=name,
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        surveys=surveys,
        duplicates=duplicates,
        warnings=warnings,
    )


def _package_file(name: str) -> str:
    return resources.files("clipshard.report").joinpath(name).read_text("utf-8")

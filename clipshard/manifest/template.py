"""Makes a path from a row's cells."""

import re
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from clipshard.errors import UsageError
from clipshard.manifest.paths import quoted
from clipshard.manifest.table import RowProblem, single

_FORMAT = re.compile(r"(0\d{1,2})?(d|\.\d{1,2}f)|")
_NUMBER = re.compile(r"-?\d{1,30}([.,]\d{0,30})?([eE][+-]?\d{1,2})?", re.ASCII)


@dataclass(frozen=True)
class Slot:
    """A column's place in a template, with the text that follows it."""

    column: str
    format: str
    optional: bool
    after: str


@dataclass(frozen=True)
class Template:
    """A parsed template of paths. Unlike `str.format`, it reaches no attribute and takes any column name."""

    before: str
    slots: tuple[Slot, ...]

    def fill(self, cells: Sequence[str], places: Mapping[str, int]) -> str:
        path = self.before
        for slot in self.slots:
            cell = single(cells[places[slot.column]], slot.column) if slot.column in places else ""
            if cell:
                path += (_number(cell, slot) if slot.format else cell) + slot.after
            elif slot.optional:
                path += slot.after.removeprefix("/") if path[-1:] in ("", "/") else slot.after
            else:
                raise RowProblem(f"{slot.column} is empty, and the template needs it.")
        return path


def parse_template(text: str, setting: str = "path_template") -> Template:
    texts, slots = [""], []
    try:
        for literal, name, spec, conversion in string.Formatter().parse(text):
            texts[-1] += literal
            if name is not None:
                if not name.rstrip("? ") or conversion or not _FORMAT.fullmatch(spec or ""):
                    raise ValueError
                slots.append((name.removesuffix("?"), spec or "", name.endswith("?")))
                texts.append("")
        if slots and all(optional for _, _, optional in slots):
            raise ValueError
    except ValueError:
        raise UsageError(
            f"{setting} must name columns in braces, as {{name}}, {{name:06d}} or {{name:.3f}}, not {quoted(text)}."
        ) from None
    return Template(texts[0], tuple(Slot(*slot, after) for slot, after in zip(slots, texts[1:], strict=True)))


def _number(cell: str, slot: Slot) -> str:
    if not _NUMBER.fullmatch(cell):
        raise RowProblem(f"{slot.column} {quoted(cell)} is not a number, and the template needs one.")
    number = Decimal(cell.replace(",", "."))
    if slot.format.endswith("f"):
        return format(number, slot.format)
    if number != int(number):
        raise RowProblem(f"{slot.column} {quoted(cell)} is not a whole number, and the template needs one.")
    return format(int(number), slot.format)

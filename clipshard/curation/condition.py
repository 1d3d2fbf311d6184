"""The `keep` setting: a condition on a clip's numbers, such as `motion > 0.02 and black < 0.1`."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import UsageError

MOST_CHARACTERS, MOST_LEVELS = 2000, 30

_Term = Callable[[Mapping[str, np.float64]], Any]
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}
_COMPARISONS = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_ADVICE = "Use names, numbers, arithmetic, comparisons, `and`, `or` and `not`, as in `motion > 0.02 and black < 0.1`."


@dataclass(frozen=True)
class Clause:
    """One of the conditions that the outermost `and` joins."""

    text: str
    names: tuple[str, ...]

    def holds(self, numbers: Mapping[str, float]) -> bool:
        """A number that a clip lacks, or that is NaN, fails every comparison but `!=`."""
        with np.errstate(all="ignore"):
            return bool(_compiled(self.text)({name: np.float64(numbers.get(name, np.nan)) for name in self.names}))

    def gaps(self, columns: Mapping[str, Any]) -> NDArray[np.float64]:
        """Return for each clip how far apart the sides of its closest comparison are, as a share of the larger."""
        gaps = np.full(len(columns[self.names[0]]), np.inf)
        with np.errstate(all="ignore"):
            for pair in self._compared():
                left, right = (_Compiler(self.text).number(side, 0)(columns) for side in pair)
                # Beside a threshold of 0 every share would be 1.
                scale = np.where(left * right == 0, 1, np.maximum(abs(left), abs(right)))
                gaps = np.fmin(gaps, abs(left - right) / scale)
        return gaps

    def thresholds(self, name: str) -> list[float]:
        """Return the numbers that it compares a name with."""
        others = (
            other
            for pair in self._compared()
            for side, other in (pair, pair[::-1])
            if isinstance(side, ast.Name) and side.id == name and not _names_in(other)
        )
        with np.errstate(all="ignore"):
            return list(filter(math.isfinite, (float(_Compiler(self.text).number(each, 0)({})) for each in others)))

    def _compared(self) -> list[tuple[ast.expr, ast.expr]]:
        nodes = (node for node in ast.walk(ast.parse(self.text, mode="eval")) if isinstance(node, ast.Compare))
        return [pair for node in nodes for pair in pairwise([node.left, *node.comparators])]


def _names_in(node: ast.expr) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.id for each in ast.walk(node) if isinstance(each, ast.Name)))


def parse_condition(text: str) -> tuple[Clause, ...]:
    """Return the clauses that `text` spells, or raise UsageError."""
    text = " ".join(text.split())
    if len(text) > MOST_CHARACTERS:
        raise UsageError(f"keep is {len(text):,} characters long. Shorten it to at most {MOST_CHARACTERS:,}.")
    try:
        tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise UsageError(f"keep: {text!r} is not a condition. {_ADVICE}") from None
    return tuple(_Compiler(text).clause(node) for node in _joined_by_and(tree))


@cache
def _compiled(clause: str) -> _Term:
    return _Compiler(clause).truth(ast.parse(clause, mode="eval").body, 0)


def _joined_by_and(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return [clause for value in node.values for clause in _joined_by_and(value)]
    return [node]


def _applied(function: Callable[..., Any], *terms: _Term) -> _Term:
    return lambda numbers: function(*(term(numbers) for term in terms))


class _Compiler:
    """Turns one clause into a function, and refuses every kind of syntax that it does not list."""

    def __init__(self, text: str) -> None:
        self._text = text

    def clause(self, node: ast.expr) -> Clause:
        self.truth(node, 0)
        if not (names := _names_in(node)):
            raise self._refusal(node, "names no score or column")
        return Clause(self._spelling(node), names)

    def truth(self, node: ast.expr, level: int) -> _Term:
        self._check_level(node, level)
        match node:
            case ast.BoolOp(op, values):
                join, terms = all if isinstance(op, ast.And) else any, [self.truth(each, level + 1) for each in values]
                return lambda numbers: join(term(numbers) for term in terms)
            case ast.UnaryOp(ast.Not(), operand):
                return _applied(operator.not_, self.truth(operand, level + 1))
            case ast.Compare(left, ops, rights) if all(type(op) in _COMPARISONS for op in ops):
                sides = pairwise([self.number(side, level + 1) for side in (left, *rights)])
                links = [_applied(_COMPARISONS[type(op)], *pair) for op, pair in zip(ops, sides, strict=True)]
                return lambda numbers: all(link(numbers) for link in links)
            case ast.Name(name):  # A yes-or-no column, such as has_audio.
                return lambda numbers: numbers[name] > 0
        self.number(node, level)
        raise self._refusal(node, "is a number, where a comparison is needed")

    def number(self, node: ast.expr, level: int) -> _Term:
        self._check_level(node, level)
        match node:
            case ast.Name(name):
                return operator.itemgetter(name)
            case ast.Constant(int() | float() as value) if abs(value) < 1e300:
                return lambda _: np.float64(value)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as op, operand):
                return _applied(
                    operator.neg if isinstance(op, ast.USub) else operator.pos, self.number(operand, level + 1)
                )
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _applied(_ARITHMETIC[type(op)], self.number(left, level + 1), self.number(right, level + 1))
        raise self._refusal(node, "is not allowed there")

    def _check_level(self, node: ast.expr, level: int) -> None:
        if level > MOST_LEVELS:
            raise UsageError(f"keep: {self._spelling(node)!r} is more than {MOST_LEVELS} operations deep. Simplify it.")

    def _spelling(self, node: ast.expr) -> str:
        return ast.get_source_segment(self._text, node) or self._text

    def _refusal(self, node: ast.expr, fault: str) -> UsageError:
        return UsageError(f"keep: {self._spelling(node)!r} {fault}. {_ADVICE}")

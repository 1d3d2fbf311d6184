"""The `keep` setting: a condition on a clip's numbers, such as `motion > 0.02 and black < 0.1`."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from clipshard.errors import UsageError

MOST_CHARACTERS, MOST_LEVELS = 2000, 30

_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_ADVICE = "Use names, numbers, arithmetic, comparisons, `and`, `or` and `not`, as in `motion > 0.02 and black < 0.1`."


@dataclass(frozen=True)
class Clause:
    """One of the conditions that the outermost `and` joins."""

    text: str
    expression: str
    """What pandas evaluates. It holds only operators and the variables `v0`, `v1` and so on, never the user's text."""
    operands: tuple[str | float, ...]
    """The column or the number that each variable stands for."""


@dataclass(frozen=True)
class Condition:
    """A checked condition. A value that a clip lacks (None or NaN) fails every comparison but `!=`."""

    text: str
    clauses: tuple[Clause, ...]

    @classmethod
    def parse(cls, text: str) -> "Condition":
        """Return the condition that `text` spells, or raise UsageError."""
        text = " ".join(text.split())
        if len(text) > MOST_CHARACTERS:
            raise UsageError(f"keep is {len(text):,} characters long. Shorten it to at most {MOST_CHARACTERS:,}.")
        try:
            tree = ast.parse(text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise UsageError(f"keep: {text!r} is not a condition. {_ADVICE}") from None
        return cls(text, tuple(_Translator(text).clause(node) for node in _joined_by_and(tree)))

    @property
    def names(self) -> frozenset[str]:
        """The columns that the condition reads."""
        return frozenset(each for clause in self.clauses for each in clause.operands if isinstance(each, str))

    def failed_clauses(self, table: Mapping[str, Sequence[float]]) -> list[str | None]:
        """Return, for each row of the table's columns, the text of the first clause that it fails, or None."""
        import pandas

        columns = {name: np.asarray(table[name], np.float64) for name in self.names}
        count = len(next(iter(columns.values())))
        failed = np.full(count, None, object)
        for clause in reversed(self.clauses):
            variables = {
                f"v{number}": pandas.Series(columns[each] if isinstance(each, str) else np.full(count, each))
                for number, each in enumerate(clause.operands)
            }
            with np.errstate(all="ignore"):
                holds = pandas.eval(clause.expression, engine="python", local_dict=variables, global_dict={})
            failed[~np.asarray(holds, bool)] = clause.text
        return list(failed)


def _joined_by_and(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return [clause for value in node.values for clause in _joined_by_and(value)]
    return [node]


class _Translator:
    """Rewrites one clause for pandas, and refuses every kind of syntax that it does not list."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._operands: list[str | float] = []

    def clause(self, node: ast.expr) -> Clause:
        expression = self._truth(node, 0)
        if not any(isinstance(each, str) for each in self._operands):
            raise self._refusal(node, "names no score or column")
        return Clause(self._spelling(node), expression, tuple(self._operands))

    def _truth(self, node: ast.expr, level: int) -> str:
        self._check_level(node, level)
        match node:
            case ast.BoolOp(op, values):
                return self._joined("&" if isinstance(op, ast.And) else "|", values, level)
            case ast.UnaryOp(ast.Not(), operand):
                return f"(~{self._truth(operand, level + 1)})"
            case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
                return f"({self._number(left, level + 1)} {_COMPARISONS[type(op)]} {self._number(right, level + 1)})"
            case ast.Compare(left, ops, rights) if all(type(op) in _COMPARISONS for op in ops):
                links = zip([left, *rights], ops, rights, strict=False)
                pairs = [ast.copy_location(ast.Compare(a, [op], [b]), node) for a, op, b in links]
                return self._joined("&", pairs, level)
            case ast.Name(name):  # A yes-or-no column, such as has_audio.
                return f"({self._variable(name)} > {self._variable(0.0)})"
        self._number(node, level)
        raise self._refusal(node, "is a number, where a comparison is needed")

    def _joined(self, operator: str, nodes: Sequence[ast.expr], level: int) -> str:
        """Join by halves, so that pandas recurses only a few levels for a long list."""
        if len(nodes) == 1:
            return self._truth(nodes[0], level + 1)
        halves = nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]
        return "(" + f" {operator} ".join(self._joined(operator, half, level + 1) for half in halves) + ")"

    def _number(self, node: ast.expr, level: int) -> str:
        self._check_level(node, level)
        match node:
            case ast.Name(name):
                return self._variable(name)
            case ast.Constant(int() | float() as value) if abs(value) < 1e300:
                return self._variable(float(value))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as op, operand):
                return f"({'-' if isinstance(op, ast.USub) else '+'}{self._number(operand, level + 1)})"
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return f"({self._number(left, level + 1)} {_ARITHMETIC[type(op)]} {self._number(right, level + 1)})"
        raise self._refusal(node, "is not allowed there")

    def _variable(self, operand: str | float) -> str:
        self._operands.append(operand)
        return f"v{len(self._operands) - 1}"

    def _check_level(self, node: ast.expr, level: int) -> None:
        if level > MOST_LEVELS:
            raise UsageError(f"keep: {self._spelling(node)!r} is more than {MOST_LEVELS} operations deep. Simplify it.")

    def _spelling(self, node: ast.expr) -> str:
        return ast.get_source_segment(self._text, node) or self._text

    def _refusal(self, node: ast.expr, fault: str) -> UsageError:
        return UsageError(f"keep: {self._spelling(node)!r} {fault}. {_ADVICE}")

"""From names to numbers: levels become codes, summaries constants, and parameters positions."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import NoReturn

import numpy as np

from hazardlang import limits
from hazardlang.bind.facts import Facts, Survey
from hazardlang.check.model import Expression
from hazardlang.check.usage import is_date
from hazardlang.data.dataset import spell_number, truth_of
from hazardlang.diagnostics import DataError, Diagnostic, Span, listing, nearest
from hazardlang.ir.evaluate import constant_value
from hazardlang.ir.expand import expand
from hazardlang.ir.functions import COMPARISONS
from hazardlang.ir.node import TIME, ZERO, Node, T, call, const, find, walk
from hazardlang.ir.printer import to_text
from hazardlang.ir.simplify import simplify

_NAMED = frozenset(["param", "indexed", "element", "linear"])
_EMPTY = Node("text", (), "")


@dataclass(frozen=True)
class Value:
    """A numeric expression. With `levels` it is a code into them; a `date` counts days."""

    node: Node
    levels: tuple[str, ...] | None = None
    date: bool = False


def refuse(span: Span, cause: str, mend: str = "") -> NoReturn:
    raise DataError(Diagnostic(cause, mend, span))


def refuse_level(span: Span, owner: str, level: str, levels: tuple[str, ...]) -> NoReturn:
    guess = nearest(level, levels)
    found = listing([f'"{known}"' for known in levels])
    refuse(
        span,
        f'{owner} has no level "{level}"',
        (f'did you mean "{guess}"? ' if guess else "") + f"its levels are {found}",
    )


def tests_for_empty(node: Node) -> bool:
    """Whether it is `x == ""` or `x != ""` for a column x, which an empty cell answers."""
    return node.op in ("==", "!=") and _EMPTY in node.args and any(arg.op == "column" for arg in node.args)


def recode(code: Node, numbers: list[float]) -> Node:
    if code.op == "const":
        return const(numbers[int(code.value)])
    return code if numbers == [*range(len(numbers))] else Node("recode", (code,), tuple(numbers))


class Resolver:
    """`parameter` turns a reference to a parameter or predictor into positions."""

    def __init__(
        self,
        facts: Facts,
        parameter: Callable[[Node, Span], Node] | None = None,
        known: dict[Node, Value] | None = None,
    ) -> None:
        self.facts, self._parameter = facts, parameter
        self.known = {} if known is None else known

    def value(self, expression: Expression, part: Node | None = None) -> Value:
        """Of the whole expression, or of a part. A report's `curve` nodes are left as they are."""
        root, known = part or expression.node, self.known
        for node in walk(root, stop=lambda node: node in known or node.op in _NAMED or node.op == "curve"):
            if node not in known:
                known[node] = self._resolve(node, expression)
        return known[root]

    def number(self, expression: Expression, part: Node | None = None) -> Node:
        """True/false and yes/no count as 1 and 0. Other text is an error."""
        written = part or expression.node
        value = self.value(expression, written)
        if value.levels is None:
            return value.node
        truths = [truth_of(level) for level in value.levels]
        if None in truths:
            name, example = to_text(written), value.levels[-1]
            refuse(
                expression.span_of(written),
                f"{name} holds text ({listing(value.levels)}), where a number is needed",
                f'compare it with a level, as in ({name} == "{example}"), or make it a term of a `linear`',
            )
        return recode(value.node, [truth or 0.0 for truth in truths])

    def constant(self, expression: Expression, part: Node | None = None) -> float:
        return constant_value(self.number(expression, part))

    def categories(self, expression: Expression) -> tuple[Node, tuple[str, ...]]:
        """A code and its levels. Numbers get a level for each value that occurs."""
        value = self.value(expression)
        if value.levels is not None:
            return value.node, value.levels
        name = to_text(expression.node)
        if value.node.needs & TIME:
            refuse(expression.span, f"{name} changes with t, so it has no levels", "use cut(t, [...])")
        numbers = self.facts.recall(
            f"values of {name}", lambda s: s.distinct(value.node, self.facts).tolist()
        )
        if not np.isfinite(numbers).all():
            refuse(expression.span, f"{name} is not a finite number on every row")
        spell = _spell_date if value.date else spell_number
        return Node("code", (value.node,), tuple(numbers)), tuple(map(spell, numbers))

    def _resolve(self, node: Node, expression: Expression) -> Value:
        op = node.op
        if op == "column":
            kind, levels = self.facts.column(node.value)
            return Value(node, levels if kind == "text" else None, kind == "date")
        if op in _NAMED:
            assert self._parameter is not None
            return Value(self._parameter(node, expression.span_of(node)))
        if op == "text":
            days = _read_literal(node.value, date=True) if is_date(node) else None
            return Value(ZERO, (node.value,)) if days is None else Value(const(days), date=True)
        if op == "curve" or not node.args:
            return Value(node)
        values = [self.known[arg] for arg in node.args]
        if tests_for_empty(node):
            cell = values[node.args[0] is _EMPTY].node
            return Value(call("!=" if op == "==" else "==", cell, cell))  # only NaN differs from itself
        if op in COMPARISONS and any(value.levels for value in values):
            return Value(self._compare_text(node, values, expression))
        if op == "ifelse" and values[1].levels and values[2].levels:
            levels = tuple(sorted({*values[1].levels, *values[2].levels}))
            branches = [recode(v.node, [levels.index(level) for level in v.levels or ()]) for v in values[1:]]
            return Value(call(op, self.number(expression, node.args[0]), *branches), levels)
        numbers = tuple(self.number(expression, arg) for arg in node.args)
        if op == "summary":
            return Value(
                self._summary(node, numbers[0], expression), date=values[0].date and node.value != "sd"
            )
        if op == "cut":
            return self._cut(node, numbers[0], expression)
        if op == "slope" and not node.args[2].needs & TIME and not find(node, ["t"]):
            return Value(expand(simplify(Node(op, numbers, node.value))))  # a family's hazard at a fixed time
        dates = [value.date for value in values]
        if op == "-" and dates == [False, True] and node.args[0].op == "column":
            cause = f"{to_text(node.args[0])} holds numbers, but {to_text(node.args[1])} holds dates"
            refuse(expression.span_of(node), cause, "save both columns as dates, such as 2020-12-31")
        if op in (*COMPARISONS, "min", "max") and dates[0] != dates[1] and not node.args[dates[0]].needs:
            refuse(
                expression.span_of(node),
                f"{to_text(node.args[dates[1]])} is a date, but {to_text(node.args[dates[0]])} is a number",
                'write a date in quotes, as in "2020-12-31"',
            )
        gives_date = (
            dates == [True, False] if op == "-" else op in ("+", "min", "max", "ifelse") and any(dates)
        )
        return Value(Node(op, numbers, node.value), date=gives_date)

    def _compare_text(self, node: Node, values: list[Value], expression: Expression) -> Node:
        span, literal = expression.span_of(node), [arg.op == "text" for arg in node.args]
        for k in (0, 1):
            if values[k].levels is None:
                other = node.args[1 - k]
                number = _read_literal(other.value, values[k].date) if literal[1 - k] else None
                if number is None and literal[1 - k]:
                    held = 'dates, as in "2020-12-31"' if values[k].date else "numbers"
                    refuse(span, f'{to_text(node.args[k])} holds {held}, so it has no level "{other.value}"')
                sides = [values[k].node, self.number(expression, other) if number is None else const(number)]
                return call(node.op, *(sides[::-1] if k else sides))
        if node.op not in ("==", "!="):
            refuse(
                span, f"text has no order, so `{node.op}` cannot compare it", "use == or != with each level"
            )
        k = int(literal[0])
        mine, theirs = values[k].levels or (), values[1 - k].levels or ()
        places = [find_level(level, mine) for level in theirs]
        if literal[1 - k] and not literal[k] and places == [None]:
            refuse_level(span, to_text(node.args[k]), theirs[0], mine)
        return call(
            node.op, values[k].node, recode(values[1 - k].node, [-1 if p is None else p for p in places])
        )

    def _summary(self, node: Node, argument: Node, expression: Expression) -> Node:
        def learn(survey: Survey) -> float:
            with np.errstate(all="ignore"):
                found = survey.summary(node.value, argument, self.facts)
            if not math.isfinite(found):
                refuse(
                    expression.span_of(node),
                    f"{to_text(node)} is {found}",
                    "it must be finite on the rows in use",
                )
            return found

        return const(self.facts.recall(f"summary {to_text(node)}", learn))

    def _cut(self, node: Node, x: Node, expression: Expression) -> Value:
        span = expression.span_of(node)
        given = [self.constant(expression, arg) for arg in node.args[1:]]
        if node.value == "every":
            low, high = self.facts.recall(
                f"extent of {to_text(node.args[0])}", lambda s: [*s.extent(x, self.facts)]
            )
            edges = _every(given[0], None if x is T else low, high, span)
        else:
            if not all(a < b for a, b in pairwise(given)) or np.isnan(given).any():
                refuse(span, f"the edges of a cut must rise, but are {listing([*map(spell_number, given)])}")
            start = 0 if x is T else -math.inf
            edges = [start, *(edge for edge in given if start < edge < math.inf), math.inf]
        spell = _spell_date if self.known[node.args[0]].date else spell_number
        labels = tuple(f"({spell(low)}, {spell(high)}]" for low, high in pairwise(edges))
        return Value(Node("bin", (x,), tuple(edges[1:-1])), labels)


def find_level(level: str, levels: tuple[str, ...]) -> int | None:
    """A level's code. Any spelling of true or of false finds any other."""
    if level in levels:
        return levels.index(level)
    truths = [truth_of(known) for known in levels]
    return truths.index(truth_of(level)) if None not in truths and truth_of(level) in truths else None


def _every(width: float, low: float | None, high: float, span: Span) -> list[float]:
    if not width > 0:
        refuse(span, f"`every` must be above 0, but is {spell_number(width)}")
    pieces = (high - (low or 0)) / width
    if not pieces <= limits.PARAMETERS:
        refuse(
            span,
            f"this cut makes {pieces:,.0f} intervals, and the limit is {limits.PARAMETERS:,}",
            f"the values run up to {high:g}: make `every` larger",
        )
    first, last = (math.ceil(float(f"{end / width:.13g}")) for end in (low or 0, high))
    first = 0 if low is None else first - 1
    # Rounding keeps 3 * 0.3 at the 0.9 that the data would spell.
    return [float(f"{k * width:.15g}") for k in range(first, max(last, first + 1) + 1)]


def _read_literal(text: str, date: bool) -> float | None:
    try:
        if not date:
            return float(text)
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400
    except ValueError:
        return None


def _spell_date(days: float) -> str:
    if not abs(days) < 700_000:
        return spell_number(days)
    return f"{datetime.fromtimestamp(round(days * 86400), UTC):%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")

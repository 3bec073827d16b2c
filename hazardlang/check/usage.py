"""Checks on a written-out expression: each operation gets values of a kind that it can take."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Sequence

from hazardlang import limits
from hazardlang.check.constants import constant
from hazardlang.check.graph import is_summary
from hazardlang.check.model import Expression
from hazardlang.check.scope import Scope, is_valid
from hazardlang.diagnostics import Span
from hazardlang.ir.functions import COMPARISONS
from hazardlang.ir.node import PARAMETERS, Node, walk
from hazardlang.syntax import tree
from hazardlang.syntax.lines import as_written

# What an expression can depend on.
PARAMETER_OPS = frozenset(["param", "indexed", "element", "linear", "curve"])
ROW_OPS = frozenset(["column", "t", "linear", "indexed"])

NUMBER = frozenset(["number"])
LEVEL = frozenset(["number", "text", "cut"])
ANYTHING = LEVEL | {"factor", "spline"}

_MISPLACED = {
    "text": (
        "text cannot be used as a number",
        'compare it with a column, as in `arm == "B"`; a column\'s name has no quotes, or backticks',
    ),
    "cut": (
        "a `cut` gives intervals, not numbers",
        "use it as an index, as in `rate[period]`, or as a term of a linear predictor",
    ),
    "factor": ("`factor` can only be a term of a linear predictor", "write `linear eta: 1 + factor(x)`"),
    "spline": (
        "`spline` can only be a term of a linear predictor",
        "write `linear eta: 1 + spline(x, df = 4)`",
    ),
}


def describe(node: Node) -> str:
    """What a message calls one of the things that an expression can depend on."""
    match node.op:
        case "t":
            return "`t`"
        case "column":
            return f"the column `{node.value}`"
        case "linear":
            return f"the linear predictor `{node.value[0]}`"
        case "curve":
            return f"the fitted curve `{node.value[0]}`"
        case "element":
            return f'`{node.value[0]}["{node.value[1]}"]`'
    return f"the {'indexed ' if node.op == 'indexed' else ''}parameter `{node.value}`"


def dependencies(node: Node, ops: Collection[str]) -> list[Node]:
    """The outermost parts of these kinds, apart from those in summaries."""
    return [part for part in walk(node, stop=lambda n: is_summary(n) or n.op in ops) if part.op in ops]


def forbid(scope: Scope, expression: Expression, ops: Collection[str], what: str, mend: str) -> bool:
    """Report each use of these ops as a mistake in `what`, and say whether there was one."""
    found = dependencies(expression.node, ops)
    for part in found:
        scope.error(expression.span_of(part), f"{what} cannot use {describe(part)}", mend)
    return bool(found)


def check_usage(scope: Scope, expression: Expression, allowed: Collection[str] = NUMBER) -> Expression:
    """Check every operation, and that the result is of an `allowed` kind."""
    kinds: dict[Node, str] = {}

    def expect(node: Node, wanted: Collection[str], span: Span) -> None:
        if kinds[node] in _MISPLACED and kinds[node] not in wanted:
            scope.error(span, *_MISPLACED[kinds[node]])

    for node in walk(expression.node):
        span, given = expression.span_of(node), [kinds[arg] for arg in node.args]
        kinds[node] = _kind(node, given)
        for arg, wanted in zip(node.args, _wanted(node), strict=False):
            expect(arg, wanted, span)
        if node.op in COMPARISONS:
            _check_comparison(scope, node, set(given), span)
        elif node.op == "ifelse" and set(given[1:]) == {"text", "number"}:
            scope.error(span, "one branch is text and the other a number", "make both text, or both numbers")
        elif node.op in ("summary", "cut", "spline", "indexed") and is_valid(node):
            _check_data_operation(scope, expression, node)
    expect(expression.node, allowed, expression.span)
    return expression


def is_date(node: Node) -> bool:
    """Text such as "2020-12-31" may stand for that date."""
    return node.op == "text" and re.match(r"\d{4}-\d\d-\d\d", node.value) is not None


def _kind(node: Node, given: list[str]) -> str:
    """Only the data can say whether a column holds numbers or text, so its kind is `unknown`."""
    if node.op in ("column", "argument", "invalid") or is_date(node):
        return "unknown"
    if node.op == "ifelse":
        return next((kind for kind in ("text", "number") if kind in given[1:]), "unknown")
    return node.op if node.op in _MISPLACED else "number"


def _wanted(node: Node) -> list[frozenset[str]]:
    plain = NUMBER | {"text"}
    if node.op in COMPARISONS or node.op == "indexed":
        return [LEVEL, LEVEL]
    if node.op in ("ifelse", "curve"):
        return [NUMBER, *[plain] * len(node.args)]
    return [LEVEL, plain] if node.op == "factor" else [NUMBER] * len(node.args)


def _check_comparison(scope: Scope, node: Node, kinds: set[str], span: Span) -> None:
    if "cut" in kinds and (node.op not in ("==", "!=") or not kinds & {"text"}):
        mend = 'compare it with the name of an interval, as in `period == "(30, 90]"`'
        scope.error(span, _MISPLACED["cut"][0], mend)
    elif "text" in kinds and node.op not in ("==", "!="):
        scope.error(span, f"text has no order, so `{node.op}` cannot compare it", "use `==` or `!=`")
    elif kinds == {"text", "number"}:
        scope.error(span, "this compares text with a number", "compare text with a column")


def _check_data_operation(scope: Scope, expression: Expression, node: Node) -> None:
    span, (x, *settings) = expression.span_of(node), node.args
    if node.op == "indexed":
        index = scope.indexes.get(node.value)
        if isinstance(scope.statements[node.value], tree.Linear):
            mend = f'write `{node.value}["{as_written(expression.span_of(x))}"]`'
            scope.error(span, "a coefficient is picked by its name, in quotes", mend)
        elif index and x is not index.node and is_valid(index.node):
            declared = as_written(index.span)
            mend = f'write `{node.value}[{declared}]`, or `{node.value}["level"]` for one level'
            scope.error(span, f"`{node.value}` is indexed by `{declared}`", mend)
        return
    name = node.value if node.op == "summary" else node.op
    if x.needs & PARAMETERS:
        mend = f"give `{name}` columns or `t`"
        if name in ("min", "max"):
            mend += f"; `{name}(a, b)` picks between two values"
        scope.error(span, f"`{name}` works on the data, so it cannot use parameters", mend)
    elif not x.needs and x.op != "text":
        scope.error(span, f"`{name}` is given a single value", f"give `{name}` columns or `t`")
    for setting in settings:
        part = Expression(setting, span, expression.parts)
        what = "a width" if node.value == "every" else f"the {node.value} of `{name}`"
        forbid(scope, part, PARAMETER_OPS | ROW_OPS, what, "use numbers, or summaries such as `median(t)`")
    are_fixed = settings and not any(setting.needs for setting in settings)
    if are_fixed and (problem := _bad_settings(node.value, [constant(setting) for setting in settings])):
        scope.error(span, *problem)


def _bad_settings(what: str, values: Sequence[float | None]) -> tuple[str, str] | None:
    known = [value for value in values if value is not None]
    if what == "df":
        if not (known and known[0].is_integer() and 1 <= known[0] <= limits.SPLINE_DF):
            return f"`df` must be a whole number from 1 to {limits.SPLINE_DF}", "3 to 5 is usual"
    elif what == "every":
        if known and not 0 < known[0] < math.inf:
            return "`every` must be a finite number above 0", "give the width of each interval"
    elif not all(map(math.isfinite, known)):
        mend = "list only the inner edges" if what == "edges" else "put them within the range of the data"
        return f"the {what} must be finite", mend
    elif any(a >= b for a, b in itertools.pairwise(known)):
        return f"the {what} must increase", "list them in order, each once"
    elif what == "knots" and not 2 <= len(values) <= limits.SPLINE_DF + 1:
        return f"a spline needs from 2 to {limits.SPLINE_DF + 1} knots", "list both end knots too"
    return None

"""Reports: single numbers made from parameters and the fitted curves."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

from hazardlang.check.constants import constant
from hazardlang.check.model import Expression, Hazard
from hazardlang.check.scope import Scope, suggest
from hazardlang.check.usage import PARAMETER_OPS, ROW_OPS, check_usage, dependencies, describe
from hazardlang.ir.node import Node, find


def check_report_expression(
    scope: Scope, report: Expression, hazards: Sequence[Hazard], columns: Collection[str] | None
) -> Expression:
    """`columns` are those that the hazards use, or None where a mistake leaves them unknown."""
    check_usage(scope, report)
    for part in dependencies(report.node, ROW_OPS):
        # The fault lies in the report, even if the part was written in a definition that it uses.
        span = report.span_of(part)
        inside = span.source == report.span.source and report.span.start <= span.start < report.span.end
        cause = f"a report is one number, so it cannot use {describe(part)}"
        scope.error(span if inside else report.span, cause, _instead_of(scope, part))
    for curve in find(report.node, ("curve",)):
        _check_curve(scope, report, curve, [h.cause for h in hazards if h.cause is not None], columns)
    return report


def _instead_of(scope: Scope, part: Node) -> str:
    match part.op:
        case "t":
            return "give a time, as in `S(5)`"
        case "linear":
            return f'use a coefficient, `{part.value[0]}["Intercept"]`, or a curve, `S(5, age = 60)`'
        case "indexed":
            return f'pick one level, as in `{part.value}["level"]`'
    usual = f"write `S(5, {part.value} = ...)` or `mean({part.value})`; a level goes in quotes"
    return suggest(part.value, scope.statements, "") or usual


def _check_curve(
    scope: Scope, report: Expression, curve: Node, causes: list[str], columns: Collection[str] | None
) -> None:
    (what, cause, names), span = curve.value, report.span_of(curve)
    at = constant(curve.args[0])
    if at is not None and what == "quantile" and not 0 < at < 1:
        scope.error(span, "the share of a quantile must lie between 0 and 1", "the median is `quantile(0.5)`")
    elif at is not None and not 0 <= at <= math.inf:
        scope.error(span, f"the time of `{what}` must be 0 or more", "give a time in the data's units")
    for name, value in zip(names, curve.args[1:], strict=True):
        if dependencies(value, PARAMETER_OPS):
            mend = "give a number, a level in quotes, or a summary such as `mean(age)`"
            scope.error(span, f"the value of `{name}` cannot depend on parameters", mend)
    if columns is None:
        return
    if cause is not None and cause not in causes:
        mend = suggest(cause, causes, "the causes are {}") if causes else f"write `{what}(...)`"
        scope.error(span, f'the model has no cause "{cause}"', mend)
    for name in names:
        if name not in columns:
            mend = suggest(name, columns, "its columns are {}") if columns else "leave it out"
            scope.error(span, f"the hazard uses no column `{name}`", mend)

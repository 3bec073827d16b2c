"""Checks on what the hazard computes from the columns, before any parameter is involved."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from hazardlang.bind.bound import BoundModel
from hazardlang.bind.resolve import refuse
from hazardlang.bind.selection import Selection
from hazardlang.check.model import CheckedModel, Expression, Linear
from hazardlang.data.dataset import spell_number
from hazardlang.diagnostics import counted, listing
from hazardlang.ir.node import Node, find, is_data, walk
from hazardlang.ir.printer import to_text
from hazardlang.kernel.table import Table


def hazard_expressions(model: CheckedModel) -> Iterator[Expression]:
    """The hazards, and the terms of the predictors."""
    yield from (hazard.expression for hazard in model.hazards)
    for declaration in model.declarations.values():
        if isinstance(declaration, Linear):
            yield from (factor.expression for term in declaration.terms for factor in term)


@lru_cache(maxsize=64)
def _covariates(model: CheckedModel) -> dict[Node, Expression]:
    """The largest parts that are data alone. A branch is passed over, as it need not hold on every row."""
    return {
        node: expression
        for expression in hazard_expressions(model)
        for node in walk(expression.node, stop=lambda node: is_data(node) or node.op in ("ifelse", "summary"))
        if is_data(node)
    }


@np.errstate(all="ignore")
def require_finite(bound: BoundModel, selection: Selection, table: Table) -> None:
    for written, expression in _covariates(bound.model).items():
        value = bound.resolver.value(expression, written)
        values = table.column(value.node.args[0] if value.node.op == "bin" else value.node)
        if not math.isfinite(values @ values) and (broken := ~np.isfinite(values)).any():
            refuse(
                expression.span_of(written),
                f"{to_text(written)} is {values[broken][0]} on {counted(int(broken.sum()), 'row')}: "
                f"{selection.locate(broken)}",
                "a covariate must be a finite number: transform it otherwise, or leave those rows out "
                "with `where`",
            )


def require_compared_values(bound: BoundModel) -> None:
    """A numeric code that no row has is as surely a slip as a misspelt level."""
    for node, expression in _equalities(bound.model).items():
        column, wanted = node.args
        if bound.facts.survey and bound.resolver.value(expression, column).levels is None:
            found = bound.facts.survey.distinct(column, bound.facts)
            if wanted.value not in found:
                refuse(
                    expression.span_of(node),
                    f"{to_text(column)} is never {to_text(wanted)} on the rows in use",
                    f"its values are {listing([*map(spell_number, found[:100])])}",
                )


@lru_cache(maxsize=64)
def _equalities(model: CheckedModel) -> dict[Node, Expression]:
    return {
        node: expression
        for expression in hazard_expressions(model)
        for node in find(expression.node, ["==", "!="])
        if [arg.op for arg in node.args] == ["column", "const"]
    }

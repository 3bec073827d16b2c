"""Which rows a model uses: those that pass `where`, and lack nothing that it reads."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from hazardlang.arrays import Mask
from hazardlang.bind.facts import Facts
from hazardlang.bind.resolve import Resolver, tests_for_empty
from hazardlang.bind.selection import Selection, columns_in, columns_used, model_expressions, require_columns
from hazardlang.check.model import CheckedModel, Expression
from hazardlang.data.dataset import Dataset
from hazardlang.diagnostics import DataError, Diagnostic, counted
from hazardlang.ir.node import Node, is_data, walk

_MAY_BE_EMPTY = ("lower", "upper", "cause")

# For each column, the rows on which an empty cell of it leaves a value unknown.
Gaps = dict[str, Mask]


def select_rows(
    model: CheckedModel, dataset: Dataset, drop_missing: bool, facts: Facts | None = None
) -> tuple[Selection, int]:
    """The rows in use, and how many were dropped as incomplete."""
    require_columns(model, dataset)
    selection, dropped = Selection(dataset), 0
    resolver = Resolver(facts or Facts(selection))
    if where := model.observe.get("where"):
        passes = selection.table(resolver.facts).column(resolver.number(where)) != 0
        unknown = _unknown(model, selection, _gaps(where, selection, resolver), drop_missing)
        selection, dropped = selection.keep(passes & ~unknown), int(unknown.sum())
    # A NaN anywhere shows in the least value, which is quicker to find than a mask.
    needed, columns = _needed_whole(model)
    if any(np.isnan(selection.column(name).values.min(initial=0)) for name in columns):
        gaps = _union([_gaps(expression, selection, resolver) for expression in needed])
        unknown = _unknown(model, selection, gaps, drop_missing)
        selection, dropped = selection.keep(~unknown), dropped + int(unknown.sum())
    return selection, dropped


@lru_cache(maxsize=64)
def _needed_whole(model: CheckedModel) -> tuple[list[Expression], list[str]]:
    roles = [written for role, written in model.observe.items() if role not in (*_MAY_BE_EMPTY, "where")]
    needed = [*roles, *model_expressions(model)]
    return needed, [*columns_in(needed)]


def _union(parts: list[Gaps]) -> Gaps:
    merged: Gaps = {}
    for part in parts:
        merged |= {name: gap | merged[name] if name in merged else gap for name, gap in part.items()}
    return merged


def _within(gaps: Gaps, rows: Mask) -> Gaps:
    return {name: gap & rows for name, gap in gaps.items()}


def _gaps(expression: Expression, selection: Selection, resolver: Resolver) -> Gaps:
    """An empty cell does not matter in a branch that is not taken, as in `ifelse(died, death, today)`."""
    found: dict[Node, Gaps] = {}

    def surely(test: Node, truth: bool) -> Mask:
        if not is_data(test) or any(node.op == "summary" for node in walk(test)):
            return np.zeros(selection.size, dtype=np.bool_)
        values = selection.table(resolver.facts).column(resolver.number(expression, test))
        return np.asarray(np.all([(values != 0) == truth, *(~gap for gap in found[test].values())], axis=0))

    for node in walk(expression.node):
        own = [found[arg] for arg in node.args]
        if node.op == "column" and (gap := np.isnan(selection.values(node.value))).any():
            own = [{node.value: gap}]
        elif tests_for_empty(node):
            own = []
        elif node.op == "ifelse" and (own[1] or own[2]):
            test = node.args[0]
            own = [own[0], _within(own[1], ~surely(test, False)), _within(own[2], ~surely(test, True))]
        elif node.op in ("and", "or") and any(own):
            own = [_within(own[k], ~surely(node.args[1 - k], node.op == "or")) for k in (0, 1)]
        found[node] = _union(own)
    summarised = [found[node] for node in found if node.op == "summary"]
    return _union([found[expression.node], *summarised])


def _unknown(model: CheckedModel, selection: Selection, gaps: Mapping[str, Mask], drop: bool) -> Mask:
    gaps = {name: gap for name, gap in gaps.items() if gap.any()}
    if gaps and not drop:
        raise DataError(*(_missing(model, selection, name, gap) for name, gap in gaps.items()))
    unknown: Mask = np.logical_or.reduce([np.zeros(selection.size, dtype=np.bool_), *gaps.values()])
    return unknown


def _missing(model: CheckedModel, selection: Selection, name: str, gap: Mask) -> Diagnostic:
    mend = "fill them in, or leave such rows out with --drop-missing (drop_missing=True in Python)"
    if "time" in model.observe and name in columns_in([model.observe["time"]]):
        mend = (
            "if an empty cell means no event yet, those rows are censored and must stay: give them\n"
            f'the end of follow-up, as in ifelse({name} == "", end, {name})\notherwise {mend}'
        )
    cause = f"`{name}` is missing on {counted(int(gap.sum()), 'row')}: {selection.locate(gap)}"
    return Diagnostic(cause, mend, columns_used(model)[name])

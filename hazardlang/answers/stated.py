"""A model at values that the user states, with rows that have no outcome yet."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.bind.facts import Facts
from hazardlang.bind.ledger import Ledger
from hazardlang.bind.selection import Selection, columns_in, columns_used
from hazardlang.check.model import Bound, CheckedModel, Parameter
from hazardlang.check.roles import OUTCOMES
from hazardlang.data.dataset import Column
from hazardlang.diagnostics import DataError, Diagnostic, UsageError, listing, nearest
from hazardlang.ir.node import TIME, Node, find

_ON_BOUND = 200  # on the free scale


class Unobserved(Selection):
    """Whatever a model would learn from the event times, it cannot learn from these rows."""

    def __init__(self, model: CheckedModel, selection: Selection, has_data: bool) -> None:
        super().__init__(selection.dataset, selection.rows)
        self._model, self._has_data = model, has_data

    def column(self, name: str) -> Column:
        if not self._has_data:
            cause = f"the model uses the column `{name}`, and there is no data"
            raise DataError(Diagnostic(cause, "give rows of covariates", columns_used(self._model).get(name)))
        return super().column(name)

    def sample(self, node: Node, facts: Facts) -> tuple[Floats, Floats | None]:
        _require_timeless(node)
        return super().sample(node, facts)

    def extent(self, node: Node, facts: Facts) -> tuple[float, float]:
        _require_timeless(node)
        return super().extent(node, facts)


def _require_timeless(node: Node) -> None:
    if node.needs & TIME:
        cause = "this model takes knots, cuts or summaries from the event times, which are yet to be drawn"
        raise DataError(Diagnostic(cause, "write them as numbers, or simulate from a fit"))


def before_outcomes(model: CheckedModel) -> CheckedModel:
    """Without starts, or bounds such as `mu < min(t)`, which only a fit to the outcomes needs."""
    outcomes = columns_in(written for role, written in model.observe.items() if role in OUTCOMES)

    def kept(bound: Bound | None) -> Bound | None:
        leaves = find(bound.limit.node, ["t", "column"]) if bound else []
        return None if any(leaf.op == "t" or leaf.value in outcomes for leaf in leaves) else bound

    freed = {
        name: replace(declared, lower=kept(declared.lower), upper=kept(declared.upper), start=None)
        for name, declared in model.declarations.items()
        if isinstance(declared, Parameter)
    }
    return replace(model, declarations={**model.declarations, **freed})


def stated_point(ledger: Ledger, values: Mapping[str, Any]) -> Floats:
    """In the free coordinates. An element's own value wins over one for its whole declaration."""
    declared = np.full(ledger.size, np.nan)
    places = {name: [k] for k, name in enumerate(ledger.names)}
    places |= {name: [*block.positions] for name, block in ledger.blocks.items() if not block.random}
    for name in sorted(values, key=lambda name: name not in ledger.blocks):
        if name not in places:
            guess = nearest(name, places)
            mend = f"did you mean {guess}?" if guess else f"its parameters are {listing(ledger.names)}"
            raise UsageError(Diagnostic(f"the model has no parameter {name}", mend))
        try:
            declared[places[name]] = np.asarray_chkfinite(values[name], dtype=np.float64)
        except (TypeError, ValueError):
            names = [ledger.names[k] for k in places[name]]
            mend = f"or one for each of {listing(names)}" if len(names) > 1 else ""
            raise UsageError(
                Diagnostic(f"{name} needs a finite number, but is {values[name]}", mend)
            ) from None
    if missing := [name for name, value in zip(ledger.names, declared, strict=True) if np.isnan(value)]:
        mend = f'give each one, as in --set "{missing[0]} = 1"'
        raise UsageError(Diagnostic(f"there is no value for {listing(missing, 20)}", mend))
    point = ledger.impose(np.zeros(ledger.size), declared)
    for k in np.flatnonzero(~np.isfinite(point)).tolist():
        if np.isnan(point[k]) or not ledger.limits_at(k).end(point[k])[1]:
            raise UsageError(Diagnostic(f"{ledger.names[k]} = {declared[k]:g} is outside its bounds"))
    return np.nan_to_num(point, posinf=_ON_BOUND, neginf=-_ON_BOUND)

"""The parts of a PyMC model that PyMC has no distribution for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from hazardlang.arrays import Ints
from hazardlang.emit.runtime.levels import place
from hazardlang.emit.runtime.parameters import Bounds, Parameter
from hazardlang.emit.runtime.roles import Kind, by_kind
from hazardlang.emit.runtime.table import Formula, Rows, Values


def within_bounds(name: str, parameter: Parameter, p: Values, dims: str | None = None) -> Any:
    """A variable that is flat between its bounds, for a potential to give its density."""

    def declare(free: Any, bounds: Bounds) -> tuple[Any, Any]:
        lower, upper = bounds.ends(p)
        if lower is not None and upper is not None:
            stretch = pt.log(np.float64(0) + upper - lower) - pt.softplus(free) - pt.softplus(-free)
            return lower + (upper - lower) * pt.sigmoid(free), stretch
        if upper is not None:
            return upper - pt.exp(free), free
        return (free, 0 * free) if lower is None else (lower + pt.exp(free), free)

    free = pm.Flat(f"{name} free", dims=dims)
    if parameter.element_bounds:
        each = [declare(free[k], bounds) for k, bounds in enumerate(parameter.each)]
        value, stretch = map(pt.stack, zip(*each, strict=True))
    else:
        value, stretch = declare(free, parameter.bounds)
    pm.Potential(f"{name} jacobian", stretch.sum())
    return pm.Deterministic(name, value, dims=dims)


def all_but(labels: Sequence[str], excepted: Sequence[str]) -> Ints:
    return np.setdiff1d(np.arange(len(labels)), [place(labels, label) for label in excepted])


def relative_weights(rows: Rows, places: Ints) -> Any:
    """Sampling weights have a mean of 1, or else their units would set the posterior's width."""
    return (rows.count * rows.weight)[places] / np.average(rows.weight, weights=rows.count)


def sum_of_rows(rows: Rows, formulas: Mapping[Kind, Formula], p: Values) -> Any:
    parts = by_kind(rows, formulas)
    return sum(pt.sum(formula(p, own) * relative_weights(rows, places)) for formula, own, places in parts)


def log_selection(
    rows: Rows, selections: Mapping[Kind, Formula], p: Values, name: str, groups: Ints, effect: Formula
) -> Any:
    """What it says of each group's effect that the group is in the data at all.

    That is the chance of it, over the mean of that chance, which the trapezoid rule gives.
    """
    step, reach = 0.1 / 2**rows.fineness, 4.4 + 0.3 * rows.fineness
    grid = np.arange(step / 2 - reach, reach, step)[:, None]
    z = np.sinh(grid) + np.zeros(groups.max() + 1)
    # Where the density is nil the effect may overflow, so there it is taken at its centre.
    density = pt.as_tensor(effect(p, z)[1])
    value = effect(p, pt.where(density > -60, z, 0))[0]
    total = pt.where(density > -60, density + np.log(step * np.cosh(grid)), -np.inf)
    for formula, own, places in by_kind(rows, selections):
        total = total[:, groups[places]].inc(
            formula({**p, name: value}, own) * relative_weights(rows, places)
        )
    highest = total.max(axis=0)
    return sum_of_rows(rows, selections, p) - pt.sum(highest + pt.log(pt.exp(total - highest).sum(axis=0)))

"""From a likelihood to estimates with standard errors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import autograd.numpy as anp
import numpy as np
import pandas as pd
from autograd import grad, jacobian

from hazardlang.arrays import Floats, Mask
from hazardlang.emit.runtime.likelihood import Likelihood
from hazardlang.emit.runtime.maximise import settle, verified_spread
from hazardlang.emit.runtime.parameters import Parameter, declare
from hazardlang.emit.runtime.starts import starting_points
from hazardlang.emit.runtime.table import Formula, Values


@dataclass
class Fit:
    """`table` has each estimate and its standard error, which is NaN for one on its bound."""

    loglik: float
    values: Values
    table: Any

    def __str__(self) -> str:
        table = self.table.to_string(float_format="{:.8g}".format, na_rep="on its bound")
        return f"log-likelihood {self.loglik:.6f}\n\n{table}"


@np.errstate(all="ignore")
def maximum_likelihood(
    likelihood: Likelihood, parameters: Sequence[Parameter], starts: int = 1, sandwich: Formula | None = None
) -> Fit:
    """The best maximum from at least this many starts. Raises ArithmeticError unless it is verified."""
    rows, bounds = likelihood.rows, [bounds for parameter in parameters for bounds in parameter.each]
    unit = np.average(rows.weight, weights=rows.count)

    def function(free: Any) -> Any:
        return likelihood(declare(parameters, free)) / unit

    def vector(free: Any) -> Any:
        return anp.concatenate([anp.ravel(value) for value in declare(parameters, free).values()])

    point, moving, spread = best_summit(function, parameters, likelihood, starts)
    for _ in range(6):
        before = function(point)
        likelihood.refine()
        if abs(function(point) - before) < 3e-7 + 1e-13 * abs(before):
            break
        point, moving = settle(function, point, bounds)
        spread = verified_spread(function, point, moving)
    else:
        raise ArithmeticError("a numerical integral did not settle as it was refined")
    if spread is None:
        raise ArithmeticError(
            "no maximum was verified: it may lie at infinity or on an open bound, or the data may not tell "
            "the parameters apart (`hazardlang run` can say which)"
        )
    if sandwich:
        spread = spread @ (spread.T @ sandwich(likelihood, parameters, point) / unit)
    # So far out on the free scale, a value is its bound exactly.
    outward = [800 if own.is_closed(1) and x > 0 else -800 for own, x in zip(bounds, point, strict=True)]
    values = declare(parameters, np.where(moving, point, outward))
    errors = np.linalg.norm(jacobian(vector)(point) @ spread, axis=1)
    table = {"estimate": np.hstack([*values.values()]), "se": np.where(moving, errors, np.nan)}
    if not np.isfinite(table["estimate"] + errors).all():
        raise ArithmeticError("an estimate is too large to represent: centre or rescale the covariates")
    names = [name for parameter in parameters for name in parameter.names]
    return Fit(float(function(point) * unit), values, pd.DataFrame(table, names))


def best_summit(
    function: Formula, parameters: Sequence[Parameter], likelihood: Likelihood, starts: int
) -> tuple[Floats, Mask, Any]:
    """The highest verified summit, or else the highest. More starts follow unless the first all agree."""
    bounds = [bounds for parameter in parameters for bounds in parameter.each]
    candidates, random = starting_points(function, parameters, likelihood.rows), np.random.default_rng(0)
    scattered = np.hstack([[one.design is None] * len(one.names) for one in parameters])
    summits = []
    for k in range(2 * starts + 4):
        shift = 1.5 * random.standard_normal(len(bounds)) * scattered
        start = candidates[k // 3 % len(candidates)] if k % 3 == 0 else candidates[0] + shift
        point, moving = settle(function, start, bounds)
        if np.isfinite(height := function(point)):
            summits.append((height, point, moving, verified_spread(function, point, moving)))
        peaks = [summit for summit in summits if summit[3] is not None]
        if k + 1 >= starts and peaks and np.ptp([peak[0] for peak in peaks]) < 1e-4:
            break
    return max(peaks or summits, key=lambda summit: summit[0])[1:]


def cluster_scores(likelihood: Likelihood, parameters: Sequence[Parameter], point: Floats) -> Floats:
    """A column for each cluster. Their outer products add up to the middle of the sandwich."""
    codes = np.unique(likelihood.clusters, return_inverse=True)[1]
    if not codes.any():
        raise ValueError("sandwich standard errors need at least two clusters, and there is one")
    # The gradient is linear in the weights, so its slope by each weight is that term's score.
    gradient = grad(lambda free, weights: anp.dot(likelihood.terms(declare(parameters, free)), weights))
    scores = (
        jacobian(gradient, 1)(point, likelihood.weights) * likelihood.weights / np.sqrt(likelihood.copies)
    )
    return np.array([np.bincount(codes, score) for score in scores])

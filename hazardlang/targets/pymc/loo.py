"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari et al. 2017).

The units are taken a block at a time, so that memory does not grow with the rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hazardlang import progress
from hazardlang.arrays import Floats, Ints
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.observations import Observations
from hazardlang.targets.pymc.terms import relative_weights, row_kernels

_ROWS_AT_ONCE, _DRAWS_AT_ONCE = 512, 64
_MOST_KEPT = 25_000_000  # units times draws
_FEWEST_DRAWS = 1_000
_NEARLY_EVEN = 0.5  # log weights within this range have no tail to smooth
_HIGH_K = 0.7


@dataclass(frozen=True)
class Loo:
    """`matrix` is chains by draws by units, and is kept only if it is small."""

    unit: str
    loglik: float
    summary: dict[str, float]
    pointwise: Floats
    counts: Floats | None
    matrix: Floats | None


def leave_one_out(bound: BoundModel, observations: Observations, draws: Floats, level: int) -> Loo:
    roles, weights = observations.roles, relative_weights(observations)
    unit = "cluster" if roles.cluster is not None else "subject" if roles.subject is not None else "row"
    labels = np.arange(observations.size) if unit == "row" else getattr(roles, unit)
    _, examples, units = np.unique(labels, return_index=True, return_inverse=True)
    # A row or subject with a count is that many units, of which one is left out. A cluster goes whole.
    counts = None if roles.count is None or unit == "cluster" else roles.count[examples]
    if counts is not None and weights is not None:
        weights = weights / counts[units]
    each = np.ones(len(examples)) if counts is None else counts
    points = draws.reshape(-1, draws.shape[-1])
    keep = each.sum() * len(points) <= _MOST_KEPT
    points = points[:: max(1, min(len(points) // _FEWEST_DRAWS, len(each) * len(points) // _MOST_KEPT + 1))]
    kept, parts = [], []
    for block in _by_unit(bound, observations, units, weights, points, level):
        parts.append([block.mean(axis=1), _log_mean_exp(block), *smoothed_elpd(block)])
        kept += [block] if keep else []
    mean, fitted, elpd, k = np.concatenate(parts, axis=1)
    total = float(each @ elpd)
    summary = {
        "elpd": total,
        "se": math.sqrt(each @ (elpd - total / each.sum()) ** 2),
        "p": float(each @ fitted) - total,
        "high_k": int(each @ (k > _HIGH_K)),
    }
    matrix = None
    if keep:
        matrix = (
            np.concatenate(kept)
            if counts is None
            else np.repeat(np.concatenate(kept), counts.astype(int), axis=0)
        )
        matrix = matrix.T.reshape(*draws.shape[:2], -1)
    return Loo(unit, float(each @ mean) * observations.mean_weight, summary, elpd, counts, matrix)


def _by_unit(
    bound: BoundModel,
    observations: Observations,
    units: Ints,
    weights: Floats | None,
    points: Floats,
    level: int,
) -> Iterator[Floats]:
    """The log-likelihood of consecutive units, with a column for each point."""
    order = np.argsort(units, kind="stable")
    sums = None
    for first in range(0, len(order), _ROWS_AT_ONCE):
        progress.update(f"cross-validating: {first / len(order):.0%}")
        rows = order[first : first + _ROWS_AT_ONCE]
        values = np.zeros((len(rows), len(points)))
        for places, kernel in row_kernels(bound, observations, rows, level):
            for low, high in pairwise([*range(0, len(points), _DRAWS_AT_ONCE), len(points)]):
                values[places, low:high] = kernel.values(points[low:high]).T
        if weights is not None:
            values *= weights[rows, None]
        if sums is not None:
            # The last unit of the block before may go on into this one.
            goes_on = units[rows[0]] == units[order[first - 1]]
            values[0] += sums[-1] if goes_on else 0
            yield sums[: len(sums) - goes_on]
        starts = np.flatnonzero(np.diff(units[rows], prepend=-1))
        sums = values if len(starts) == len(rows) else np.add.reduceat(values, starts)
    assert sums is not None
    yield sums


def _log_mean_exp(values: Floats) -> Floats:
    highest = values.max(axis=1)
    mean: Floats = highest + np.log(np.exp(values - highest[:, None]).mean(axis=1))
    return mean


def smoothed_elpd(loglik: Floats) -> tuple[Floats, Floats]:
    """Each row's expected log predictive density when it is left out, and the Pareto k of its weights."""
    draws, lowest = loglik.shape[1], loglik.min(axis=1)
    size = math.ceil(min(draws / 5, 3 * math.sqrt(draws)))
    weights = np.exp(lowest[:, None] - loglik)
    # Before smoothing, each weight times its likelihood is exp(lowest).
    above, below, k = np.full(len(loglik), float(draws)), weights.sum(axis=1), np.zeros(len(loglik))
    uneven = np.flatnonzero(weights.min(axis=1) < math.exp(-_NEARLY_EVEN))
    if size < 5:
        k[uneven] = np.inf
    elif len(uneven):
        largest = np.sort(np.partition(weights[uneven], -size - 1, axis=1)[:, -size - 1 :], axis=1)
        cutoff, tail = largest[:, :1], largest[:, 1:]
        shape, scale = _fit_pareto(tail - cutoff)
        quantiles = scale * np.expm1(-shape * np.log1p(-(np.arange(size) + 0.5) / size)) / shape
        smooth = np.where(np.isfinite(quantiles), np.minimum(cutoff + quantiles, 1), tail)
        above[uneven] += np.where(tail > 0, smooth / tail - 1, 0).sum(axis=1)
        below[uneven] += (smooth - tail).sum(axis=1)
        k[uneven] = np.nan_to_num(shape[:, 0], nan=np.inf)
    return lowest + np.log(above / below), k


def _fit_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """Zhang and Stephens' (2009) shape and scale for each sorted row, with the shape shrunk towards 0.5."""
    size = excess.shape[1]
    count = 30 + int(math.sqrt(size))
    quartile = excess[:, [int(size / 4 + 0.5) - 1]]
    trials = 1 / excess[:, -1:] + (1 - np.sqrt(count / (np.arange(count) + 0.5))) / (3 * quartile)
    shapes = np.transpose([np.log1p(-trial[:, None] * excess).mean(axis=1) for trial in trials.T])
    profile = size * (np.log(-trials / shapes) - shapes - 1)
    support = np.exp(profile - profile.max(axis=1, keepdims=True))
    best = (trials * support).sum(axis=1, keepdims=True) / support.sum(axis=1, keepdims=True)
    shape = np.log1p(-best * excess).mean(axis=1, keepdims=True)
    return (size * shape + 5) / (size + 10), -shape / best

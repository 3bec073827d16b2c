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
from hazardlang.bind.ledger import Block
from hazardlang.bind.observations import Observations
from hazardlang.ir.node import TIME
from hazardlang.ir.simplify import simplify
from hazardlang.kernel.kernel import Kernel
from hazardlang.likelihood.frailty import EFFECT, GROUP
from hazardlang.likelihood.rows import row_loglik
from hazardlang.targets.pymc.selection import variate_rule
from hazardlang.targets.pymc.terms import relative_weights, row_kernels

_ROWS_AT_ONCE, _CELLS = 512, 16_384
_SMALL_GROUP = 5  # with more rows, a group's likelihood is too sharp for a fixed rule
_NEGLIGIBLE = -25.0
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
    source = _Units(bound, observations, units, weights, points, level)
    effect = source.own_effect()
    for rows in source.blocks():
        given = source.given_effects(rows)
        block = given if effect is None else source.over_effect(rows, effect)
        parts.append([given.mean(axis=1), _log_mean_exp(block), *smoothed_elpd(block)])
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


class _Units:
    """The log-likelihood of each unit, with a column for each point."""

    def __init__(
        self,
        bound: BoundModel,
        observations: Observations,
        units: Ints,
        weights: Floats | None,
        points: Floats,
        level: int,
    ) -> None:
        self._bound, self._observations, self._table = bound, observations, observations.table(bound.facts)
        self._units, self._weights, self._points, self._level = units, weights, points, level

    def blocks(self) -> Iterator[Ints]:
        """The rows in order of unit, cut between units."""
        order = np.argsort(self._units, kind="stable")
        units = self._units[order]
        for low, high in pairwise([*np.unique(np.searchsorted(units, units[::_ROWS_AT_ONCE])), len(order)]):
            progress.update(f"cross-validating: {low / len(order):.0%}")
            yield order[low:high]

    def given_effects(self, rows: Ints) -> Floats:
        return self._add_up(rows, [*row_kernels(self._bound, self._observations, rows, self._level)], None)

    def own_effect(self) -> Block | None:
        """A random effect that belongs to one small unit alone. Weights given it would have wild tails."""
        effects, roles = self._bound.ledger.random, self._observations.roles
        plain = all(role is None for role in (roles.entry, roles.until, roles.count, roles.weight))
        if len(effects) != 1 or not plain or (block := effects[0]).use.needs & TIME:
            return None
        groups, sizes = self._table.column(block.use.args[0]), np.bincount(self._units)
        pairs = len(np.unique(groups * len(sizes) + self._units))
        return block if pairs == len(sizes) == len(block.positions) and sizes.max() <= _SMALL_GROUP else None

    def over_effect(self, rows: Ints, block: Block) -> Floats:
        """With that effect integrated out."""
        bound, table = self._bound, self._table.extend({GROUP: 0})
        value, density = bound.standardise(block, EFFECT)
        curve = bound.curve_with({block.use: value})
        kernels = [
            (places, Kernel(row_loglik(curve, kind), table.take(rows[places]), 0, level=self._level))
            for kind, places in self._observations.by_kind(rows)
        ]
        examples = rows[np.unique(self._units[rows], return_index=True)[1]]
        prior = Kernel(simplify(bound.ledger.to_free(density)), table.take(examples), 0)
        total = np.full((len(examples), len(self._points)), -np.inf)
        for z, log_weight in zip(*variate_rule(block, 0), strict=True):
            mass = prior.values(self._points, np.array([z])).T + log_weight
            if mass.max() > _NEGLIGIBLE:
                # Where the effect overflows, the likelihood is 0.
                total = np.logaddexp(
                    total, np.fmax(mass + self._add_up(rows, kernels, np.array([z])), -np.inf)
                )
        return total

    def _add_up(self, rows: Ints, kernels: list[tuple[Ints, Kernel]], effect: Floats | None) -> Floats:
        units = self._units[rows] - self._units[rows[0]]
        sums = np.zeros((len(self._points), units[-1] + 1))
        for places, kernel in kernels:
            starts, step = np.flatnonzero(np.diff(units[places], prepend=-1)), max(1, _CELLS // len(places))
            for first in range(0, len(sums), step):
                values = kernel.values(self._points[first : first + step], effect)
                values = values if self._weights is None else values * self._weights[rows[places]]
                if len(starts) < len(places):
                    values = np.add.reduceat(values, starts, axis=1)
                sums[first : first + step, units[places[starts]]] += values
        return np.ascontiguousarray(sums.T)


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

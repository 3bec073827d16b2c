"""Log survival for Prentice's distributions, by integrating the density and its shape derivatives.

The integral always runs away from the mode, so both tails keep their relative accuracy. Elements that
share a shape read it off one table of polynomials. The others each get a quadrature in log space.
"""

import math
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.special.density import Shape, drop, log_pdf, peak, rates, steepness
from hazardlang.special.elementary import log1mexp
from hazardlang.special.series import PAIRS, Rows

_NEGLIGIBLE = 38.0  # a fall in log density after which the rest of a tail adds nothing
_STRAIGHT = 34.0  # this many times 1 / delta past its bend, the log density is a straight line
_TABLE_DEPTH = 30.0  # a table serves until the log density has fallen this far
_TABLE_DELTA = 100.0  # the largest delta that is tabulated
_TABLE_WORTH = 200  # elements for each shape at which tables beat quadrature
_TABLE_NODES, _QUADRATURE_NODES = 12, 24
_BLOCK, _PANELS = 8192, 512  # elements and panels at a time, which keeps the work in cache


def log_sf(w: Any, shape: Shape, derivatives: bool) -> Rows:
    size = np.broadcast_shapes(np.shape(w), *map(np.shape, shape))
    flat = np.broadcast_to(np.asarray(w, dtype=np.float64), size).ravel()
    rows = np.empty((1 + derivatives * (len(shape) + len(PAIRS[len(shape)])), flat.size))
    if all(np.size(part) == 1 for part in shape):
        _shared(flat, tuple(np.float64(np.ravel(part)[0]) for part in shape), derivatives, rows)
    elif flat.size:
        keys, group = np.unique(shape[0] + 1j * shape[-1], return_inverse=True)
        if flat.size >= _TABLE_WORTH * keys.size:
            group = np.broadcast_to(group, size).ravel()
            members = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
            for key, at in zip(keys, members, strict=True):
                rows[:, at] = log_sf(flat[at], (key.real, key.imag)[: len(shape)], derivatives)
        else:
            parts = [np.broadcast_to(part, size).ravel() for part in shape]
            for start in range(0, flat.size, _BLOCK):
                block = slice(start, start + _BLOCK)
                rows[:, block] = _separately(flat[block], tuple(p[block] for p in parts), derivatives)
    return list(rows.reshape(len(rows), *size))


def _shared(w: Floats, shape: Shape, derivatives: bool, rows: Floats) -> None:
    table = _table(shape, derivatives)
    for start in range(0, w.size, _BLOCK):
        block, out = w[start : start + _BLOCK], rows[:, start : start + _BLOCK]
        outside = np.arange(block.size)
        if table:
            out[:] = _look_up(table, block, len(shape))
            outside = np.flatnonzero(~((block > table.low) & (block < table.high)))
        if outside.size:
            each = tuple(np.full(outside.size, part) for part in shape)
            out[:, outside] = _separately(block[outside], each, derivatives)


@cache
def _gauss(count: int) -> tuple[Floats, Floats]:
    nodes = np.polynomial.legendre.leggauss(count)[0]
    # NumPy's own weights are out by 1e-13 at the ends, where a decaying integrand has its mass.
    return nodes, 1 / (np.polynomial.legendre.legvander(nodes, count - 1) ** 2 @ (np.arange(count) + 0.5))


def _bend(delta: Any, a: Any, b: Any) -> Any:
    """Where the log density is most curved. It is infinitely far away when P = 0."""
    return np.where(a == b, 0, np.log(a / b) / delta)


# One table for a shape.


class _Table(NamedTuple):
    knots: Floats
    # By power, row and panel: S right of the mode and S - 1 left of it, on a panel scaled to [-1, 1].
    coefficients: Floats
    low: float
    high: float


@cache
def _antiderivative() -> tuple[Any, Floats]:
    """Matrices from values at the nodes to a Legendre series, and on to the powers of its integral from -1.

    Their product would lose three digits to rounding.
    """
    legendre = np.polynomial.legendre
    powers = np.zeros((_TABLE_NODES + 1, _TABLE_NODES))
    for k in range(_TABLE_NODES):
        powers[: k + 2, k] = legendre.leg2poly(legendre.legint([0] * k + [1], lbnd=-1))
    return np.linalg.inv(legendre.legvander(_gauss(_TABLE_NODES)[0], _TABLE_NODES - 1)), powers


@lru_cache(maxsize=64)
def _knots(shape: Shape) -> tuple[Floats, float, float] | None:
    """Panels over each of which the density changes little, and the range that they serve."""
    delta, a, b = rates(*shape)
    if not delta < _TABLE_DELTA:
        return None
    scale, bend = math.log(max(delta, 1)), _bend(delta, a, b)
    grid = np.exp(np.linspace(-3 - scale, 4.5 + scale, 300))
    grid[0] = 0
    (falls,) = drop(np.stack([-grid, grid]), shape, False)
    sides, limits = [], []
    for sign, fall in zip((-1, 1), falls, strict=True):
        end = np.argmax(fall > _TABLE_DEPTH + _NEGLIGIBLE) + 1
        distance, fall = grid[:end], fall[:end]
        curved = np.minimum(delta * distance, delta * max(sign * bend, 0) + _STRAIGHT)
        panels = 0.6 * fall + 2 * np.sqrt(fall) + 1.2 * curved
        steps = np.linspace(0, panels[-1], math.ceil(panels[-1]) + 1)
        sides.append(sign * np.interp(steps, panels, distance))
        limits.append(sign * float(np.interp(_TABLE_DEPTH, fall, distance)))
    return np.concatenate([sides[0][:0:-1], sides[1]]), limits[0], limits[1]


@lru_cache(maxsize=64)
def _table(shape: Shape, derivatives: bool) -> _Table | None:
    layout = _knots(shape)
    if layout is None:
        return None
    knots, low, high = layout
    half = np.diff(knots) / 2
    logs = log_pdf(knots[:-1] + half * (1 + _gauss(_TABLE_NODES)[0][:, None]), shape, derivatives)
    density = np.exp(logs[0]) * half
    integrands = [density, *(density * factor for factor in _exp_factors(logs, len(shape)))]
    to_series, to_powers = _antiderivative()
    series = to_series @ np.stack(integrands)
    areas, mode = 2 * series[:, 0], np.searchsorted(knots, 0)
    coefficients = -(to_powers @ series)
    coefficients[:, 0, 1:mode] -= np.cumsum(areas[:, : mode - 1], axis=1)
    coefficients[:, 0, mode:] += np.cumsum(areas[:, : mode - 1 : -1], axis=1)[:, ::-1]
    return _Table(knots, np.ascontiguousarray(coefficients.transpose(1, 0, 2)), low, high)


def _look_up(table: _Table, w: Floats, shapes: int) -> Rows:
    panel = np.searchsorted(table.knots[1:-1], w, side="right")
    start = table.knots.take(panel)
    x = 2 * (w - start) / (table.knots.take(panel + 1) - start) - 1
    total = table.coefficients[-1].take(panel, axis=1, mode="clip")
    for coefficient in table.coefficients[-2::-1]:
        total *= x
        total += coefficient.take(panel, axis=1, mode="clip")
    left = w < 0
    survival = total[0] + left
    # The second term gives back what rounding took from 1 - F.
    value = np.log(survival) + (total[0] - (survival - left)) / survival
    return [value, *_log_derivatives(list(total[1:] / survival), shapes)]


def _exp_factors(logs: Rows, shapes: int) -> Rows:
    """The derivatives of f, over f, from log f and its derivatives."""
    seconds = zip(logs[1 + shapes :], PAIRS[shapes], strict=False)
    return [*logs[1 : 1 + shapes], *(second + logs[i] * logs[j] for second, (i, j) in seconds)]


def _log_derivatives(factors: Rows, shapes: int) -> Rows:
    """The derivatives of log f, from those of f over f."""
    seconds = zip(factors[shapes:], PAIRS[shapes], strict=False)
    return [*factors[:shapes], *(second - factors[i - 1] * factors[j - 1] for second, (i, j) in seconds)]


# One quadrature for each element.


def _separately(w: Floats, shape: Shape, derivatives: bool) -> Rows:
    left, count = w < 0, len(shape)
    sign = 1 - 2.0 * left
    tail = _right_tail(np.abs(w), (shape[0] * sign, *shape[1:]), derivatives)
    if derivatives:
        for odd_in_q in (1,) if count == 1 else (1, 4):
            tail[odd_in_q] *= sign
    odds = -1 / np.expm1(-tail[0])
    factors = [np.where(odds == 0, 0, odds * factor) for factor in _exp_factors(tail, count)]
    rest = [log1mexp(tail[0]), *_log_derivatives(factors, count)]
    return [np.where(left, yes, no) for yes, no in zip(rest, tail, strict=True)]


def _right_tail(w: Floats, shape: Shape, derivatives: bool) -> Rows:
    """Log survival for w >= 0."""
    start = np.stack(drop(w, shape, derivatives))
    delta, a, b = rates(*shape)
    reach = _reach(w, shape, start[0], b)
    # The density has two scales when delta is large, so the range is cut around the bend.
    bend = _bend(delta, a, b) - w
    cuts = [np.minimum(bend, reach) - 3.5 / delta, bend, np.maximum(bend, 0) + 5 / delta]
    cuts.append(np.maximum(bend, 0) + _STRAIGHT / delta)
    whole = delta * reach < 4
    edges = [0 * w, *(np.where(whole, 0, np.clip(cut, 0, reach)) for cut in cuts), reach]
    nodes, weights = _gauss(_QUADRATURE_NODES)
    sums = np.zeros_like(start)
    for low, high in pairwise(edges):
        used = np.flatnonzero(high > low)
        for first in range(0, used.size, _PANELS):
            at = used[first : first + _PANELS]
            half = (high[at] - low[at]) / 2
            points = w[at] + (low[at] + half * (1 + nodes[:, None]))
            falls = drop(points, tuple(part[at] for part in shape), derivatives)
            logs = [base - fall for base, fall in zip(start[:, at], falls, strict=True)]
            # Only rounding, with log S below -1e15, can take the difference out of this range.
            density = np.exp(np.clip(logs[0], -100, 0))
            factors = _exp_factors(logs, len(shape))
            sums[:, at] += half * np.stack([weights @ density, *(weights @ (density * f) for f in factors)])
    logs = [np.log(sums[0]), *_log_derivatives(list(sums[1:] / sums[0]), len(shape))]
    rows = [top - base + log for top, base, log in zip(peak(shape, derivatives), start, logs, strict=True)]
    beyond = (start[0] > 1e290) | (w == np.inf)
    rows[0] = np.where(np.isfinite(delta), np.where(beyond, -np.fmax(start[0], w), rows[0]), np.nan)
    return rows


def _reach(w: Floats, shape: Shape, start: Floats, b: Floats) -> Floats:
    """About how far past w the log density has fallen by _NEGLIGIBLE."""
    Q, P = (*shape, 0.0)[:2]
    (slope,) = steepness(w, shape, False)
    curvature, growth = np.exp(Q * w - P * start), Q - P * slope
    parabola = 2 * _NEGLIGIBLE / (slope + np.hypot(slope, np.sqrt(2 * _NEGLIGIBLE * curvature)))
    ratio = _NEGLIGIBLE * growth * growth / curvature
    exponential = np.where(growth > 1e-3, np.log1p(ratio + np.sqrt(2 * ratio)) / growth, np.inf)
    reach: Floats = np.fmax(np.fmin(parabola, exponential), _NEGLIGIBLE * b)
    for _ in range(2):  # Newton's method on the logarithm of the fall, which is concave
        fall = drop(w + reach, shape, False)[0] - start
        step = np.log(_NEGLIGIBLE / fall) * fall / steepness(w + reach, shape, False)[0]
        reach = np.where(np.abs(step) < 10 * reach, np.maximum(reach + step, reach / 2), reach)
    return reach

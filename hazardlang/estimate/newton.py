"""Newton's method, damped far from the maximum. It decides nothing: see `verify`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hazardlang import progress
from hazardlang.arrays import Floats, Mask
from hazardlang.estimate.objective import Evaluation

Function = Callable[[Floats, int], Evaluation]

TOLERANCE = 1e-13
_SINGULAR = 1e-13
_INDEFINITE = -1e-7
_UNMEASURABLE = 1e-7  # a predicted gain that rounding in the value could hide
_MOST_STALLS = 32
_CRAWL = 1e-3  # steps cut to this share again and again mean a corner or a wall
_MOST_APPROACHES = 8
_WIDE = 400  # with this many parameters, triangular solves repay the import of SciPy


@dataclass(frozen=True)
class Summit:
    """Where a climb ended. Only the `moving` coordinates were free to change."""

    point: Floats
    at: Evaluation
    moving: Mask
    converged: bool

    @property
    def value(self) -> float:
        return self.at.value


@dataclass(frozen=True)
class _Ascent:
    step: Floats
    decrement: float  # twice the gain that a quadratic predicts, and the squared distance in standard errors
    concave: bool


def climb(
    function: Function,
    start: Floats,
    units: Floats,
    moving: Mask | None = None,
    tolerance: float = TOLERANCE,
    iterations: int = 300,
    at: Evaluation | None = None,
    radius: float = 3.0,
) -> Summit:
    """`units` are natural step sizes: no step is over `radius` of them until shorter ones have succeeded."""
    moving = np.ones(len(start), dtype=np.bool_) if moving is None else moving
    point, here = start, at or function(start, 2)
    stalls, everything = 0, bool(moving.all())
    with np.errstate(all="ignore"):
        if not here.finite or not moving.any():
            return Summit(point, here, moving, here.finite)
        for iteration in range(iterations):
            progress.update(f"fitting: step {iteration + 1}, log-likelihood {here.value:.6g}")
            if everything:
                ascent = _ascend(here.gradient, -here.hessian, units, radius)
                step = ascent.step
            else:
                curvature = -here.hessian[np.ix_(moving, moving)]
                ascent = _ascend(here.gradient[moving], curvature, units[moving], radius)
                step = np.zeros(len(point))
                step[moving] = ascent.step
            settled = ascent.concave and ascent.decrement < _UNMEASURABLE
            if ascent.concave and ascent.decrement < tolerance:
                return Summit(point, here, moving, True)
            found = _line_search(function, point, here, step, settled)
            if found is None:
                return Summit(point, here, moving, ascent.concave and ascent.decrement < 100 * _UNMEASURABLE)
            stretch, there = found
            if stretch < _CRAWL:
                stalls += _MOST_STALLS // 4
            else:
                stalls = stalls + 1 if there.value - here.value <= rounding(here.value) else 0
            point, here = point + stretch * step, there
            if stalls > (3 if settled else _MOST_STALLS):
                return Summit(point, here, moving, settled)
            length = stretch * float(np.abs(step / units).max())
            radius = max(radius, 2 * length) if stretch >= 1 else max(length, 0.5)
    return Summit(point, here, moving, False)


def approach(function: Function, start: Floats, hessian: Floats, tolerance: float) -> Floats:
    """Closes in on a nearby maximum by gradients alone, from a guess at the Hessian (BFGS).

    The last step is not checked, so a climb must follow.
    """
    with np.errstate(all="ignore"):
        spread = inverse_factor(-hessian)
        point, here = start, function(start, 1)
        if spread is None or not here.finite:
            return start
        inverse, last = spread @ spread.T, np.inf
        for _ in range(_MOST_APPROACHES):
            step = inverse @ here.gradient
            decrement = float(step @ here.gradient)
            if decrement * (decrement / last if last < np.inf else 1) < tolerance:
                return np.asarray(point + step)
            there = function(point + step, 1)
            change = here.gradient - there.gradient
            if not (there.finite and there.value > here.value and (bend := step @ change) > 0):
                break
            through = inverse @ change
            half = step * (1 + change @ through / bend) / 2 - through
            inverse += np.column_stack([step, half]) @ np.array([half, step]) / bend
            point, here, last = point + step, there, decrement
    return point


def inverse_factor(matrix: Floats) -> Floats | None:
    """F with F @ F.T the inverse of a positive-definite matrix, or None if it is not one."""
    scale = np.sqrt(matrix.diagonal())
    lower = _cholesky(matrix / scale / scale[:, None])
    if lower is None:
        return None
    inverse = np.linalg.inv(lower) if len(lower) < _WIDE else _lapack().dtrtri(lower, lower=True)[0]
    return np.asarray(inverse.T / scale[:, None])


def rounding(value: float) -> float:
    return 1e-14 * abs(value) + 1e-14


def _ascend(gradient: Floats, curvature: Floats, units: Floats, radius: float) -> _Ascent:
    scale = np.sqrt(np.abs(curvature.diagonal()))
    scale = np.where(scale > 1e-100 / units, scale, 1 / units)
    slope, scaled, reach = gradient / scale, curvature / scale / scale[:, None], scale * units
    escape, concave = None, True
    lower = _cholesky(scaled)
    if lower is None or lower.diagonal().min() ** 2 < _SINGULAR:
        lower = None
    if lower is None and len(scaled) >= _WIDE:
        # Eigenvalues would take seconds at each step, so the diagonal is raised until Cholesky succeeds.
        for lift in 10.0 ** np.arange(-9, 8, 2):
            if (lower := _cholesky(lifted := scaled + lift * np.eye(len(scaled)))) is not None:
                scaled, concave = lifted, lift < 1e-6
                break
    elif lower is None:
        # Taking each curvature at its size climbs away from saddles, where Newton would climb to them.
        curvatures, axes = np.linalg.eigh(np.nan_to_num(scaled, posinf=0, neginf=0))
        scaled = axes * np.maximum(np.abs(curvatures), 1e-10) @ axes.T
        if curvatures[0] < _INDEFINITE:
            escape = axes[:, 0] * np.copysign(0.5 / np.abs(axes[:, 0] / reach).max(), axes[:, 0] @ slope)
    step = _solve(scaled, slope, lower)
    decrement = float(step @ slope)
    if escape is not None and decrement < _UNMEASURABLE:
        step = step + escape
    if np.abs(step / reach).max() > radius:
        # Each coordinate is damped by its own slope, so that one wild coordinate holds up no other.
        damped = _solve(scaled + np.diag(np.abs(slope) / (radius * reach)), slope)
        step = damped / max(1, np.abs(damped / reach).max() / radius)
    return _Ascent(step / scale, decrement, concave and escape is None)


def _lapack() -> Any:
    from scipy.linalg import lapack

    return lapack


def _cholesky(matrix: Floats) -> Floats | None:
    if len(matrix) >= _WIDE:
        lower, failed = _lapack().dpotrf(matrix.T, lower=True)
        return None if failed or not np.isfinite(lower[-1, -1]) else np.asarray(lower)
    try:
        return np.linalg.cholesky(matrix).astype(np.float64, copy=False)
    except np.linalg.LinAlgError:
        return None


def _solve(matrix: Floats, vector: Floats, lower: Floats | None = None) -> Floats:
    """For a positive-definite matrix, whose Cholesky factor may be known."""
    if len(matrix) >= _WIDE and (lower := _cholesky(matrix) if lower is None else lower) is not None:
        return np.asarray(_lapack().dpotrs(lower, vector, lower=True)[0])
    try:
        return np.linalg.solve(matrix, vector).astype(np.float64, copy=False)
    except np.linalg.LinAlgError:
        return vector


def _line_search(
    function: Function, point: Floats, here: Evaluation, step: Floats, settled: bool
) -> tuple[float, Evaluation] | None:
    rise = float(here.gradient @ step)
    slack = 10 * _UNMEASURABLE if settled else rounding(here.value)

    def gains(value: float, stretch: float) -> bool:
        return bool(here.value + 1e-4 * stretch * rise - slack <= value < np.inf)

    there = function(point + step, 2)
    if there.finite and gains(there.value, 1):
        if there.gradient @ step < 0.3 * rise:
            return 1, there
        # Still rising steeply: this is the side of an exponential, which Newton climbs one unit at a time.
        stretch, best = 1, there.value
        while (
            stretch < 8
            and best + rounding(best) < (value := function(point + 2 * stretch * step, 0).value) < np.inf
        ):
            stretch, best = 2 * stretch, value
        further = function(point + stretch * step, 2) if stretch > 1 else there
        return (stretch, further) if further.finite else (1, there)
    shrunk, value = 1.0, there.value
    while shrunk > 1e-9:
        shrunk *= 0.5 if value > here.value - 4 * shrunk * rise else 0.2
        value = function(point + shrunk * step, 0).value
        if gains(value, shrunk) and (there := function(point + shrunk * step, 2)).finite:
            return shrunk, there
    return None

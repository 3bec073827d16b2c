"""Finding a maximum by Newton's method, and then making sure that it is one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from autograd import make_vjp, value_and_grad
from autograd.numpy import append

from hazardlang.arrays import Floats, Mask
from hazardlang.emit.runtime.parameters import Bounds
from hazardlang.emit.runtime.table import Formula


def derivatives(function: Formula, point: Floats) -> tuple[float, Floats, Floats]:
    """The value, the gradient, and minus the Hessian."""
    pull_back, found = make_vjp(lambda x: append(*value_and_grad(function)(x)))(point)
    hessian = np.array([pull_back(unit) for unit in np.eye(len(found))[1:]])
    return found[0], found[1:], -(hessian + hessian.T) / 2


def principal_axes(curvature: Floats, moving: Mask) -> tuple[Floats, Floats]:
    """Curvatures that do not depend on the parameters' units, and the direction of each as a column."""
    scale = np.sqrt(np.abs(curvature.diagonal()[moving])).clip(1e-100)
    strengths, turned = np.linalg.eigh(curvature[np.ix_(moving, moving)] / scale / scale[:, None])
    axes = np.zeros((len(moving), len(scale)))
    axes[moving] = turned / scale[:, None]
    return strengths, axes


def climb(function: Formula, point: Floats, bounded: Mask, moving: Mask) -> Floats:
    for _ in range(120):
        value, gradient, curvature = derivatives(function, point)
        if not np.isfinite(value + gradient.sum() + curvature.sum()):
            break
        # Taking each curvature at its size climbs away from saddles, where Newton would climb to them.
        strengths, axes = principal_axes(curvature, moving)
        step = axes @ (gradient @ axes / np.abs(strengths).clip(1e-12))
        if gradient @ step < 1e-13:
            break
        if np.abs(step[bounded]).max(initial=0) > 3:
            # On a log scale, a long step is a wild one. It is damped so as not to hold up the others.
            damping = axes.T @ (axes * (np.abs(gradient) * bounded / 3)[:, None])
            step = axes @ np.linalg.solve(np.diag(np.abs(strengths).clip(1e-12)) + damping, gradient @ axes)
            step *= 3 / np.abs(step[bounded]).max(initial=3)
        rise, rounding = gradient @ step, 1e-13 * abs(value)
        for share in 0.4 ** np.arange(50):
            if value + 1e-4 * share * rise - rounding <= (reached := function(point + share * step)) < np.inf:
                break
        else:
            break
        point = point + share * step
        if reached - value < rounding / 100 + 1e-14 and (share < 1 or rise < 1e-9):
            break
    return point


def settle(function: Formula, point: Floats, bounds: Sequence[Bounds]) -> tuple[Floats, Mask]:
    """Climbs, and then holds whatever has come to rest on a closed bound. Also gives what still moves."""
    bounded, moving = np.array([*map(bool, bounds)]), np.ones(len(point), dtype=np.bool_)
    point = climb(function, point, bounded, moving)
    value = function(point)
    for k, direction in [(k, d) for k, own in enumerate(bounds) for d in (-1, 1) if own.is_closed(d)]:
        along = np.arange(len(point)) == k
        # On the free scale a bound is a level stretch, and it is the maximum if all else is lower.
        if function(point - direction * along) > value - 1e-8:
            inward = np.array(
                [function(point - distance * direction * along) for distance in range(1, 60, 2)]
            )
            moving[k] &= np.nanmax(inward) > value + 1e-7 or not (inward < value - 1e-6).any()
    return (point if moving.all() else climb(function, point, bounded, moving)), moving


def verified_spread(function: Formula, point: Floats, moving: Mask) -> Any:
    """A square root of the covariance, if the function peaks here as its derivatives say. Else None."""
    value, gradient, curvature = derivatives(function, point)
    if not np.isfinite(value + gradient.sum() + curvature.sum()):
        return None
    strengths, axes = principal_axes(curvature, moving)
    if not (strengths > 1e-11).all():
        return None
    spread = axes / np.sqrt(strengths)
    # A hundredth of a standard error either way must cost what a parabola predicts.
    costs = np.array([value - function(point + 0.01 * side * axis) for axis in spread.T for side in (1, -1)])
    peaked = (np.abs(costs / 0.00005 - 1) < 0.5).all()
    return spread if peaked and np.linalg.norm(gradient @ spread) < 1e-4 else None

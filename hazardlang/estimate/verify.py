"""Deciding whether a climb ended at a maximum, apart from the optimiser's own opinion."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from hazardlang.arrays import Floats, Ints, Mask
from hazardlang.bind.ledger import Ledger
from hazardlang.diagnostics import Failure
from hazardlang.estimate.newton import Summit, climb, inverse_factor
from hazardlang.estimate.objective import Evaluation, Objective

_NEAR = 1e-5  # the squared distance from the maximum, in standard errors, that still counts as there
_VAGUE = 30  # a standard error of this many natural units calls for a closer look
_ENTANGLED = 1e7  # and so does a variance inflated this many times
_FLAT = 2e-13
_FAR = 8  # natural units travelled by a climb that was going nowhere
_ON_BOUND = 40  # how far out on the free scale a parameter on its bound is held


@dataclass(frozen=True)
class Terrain:
    """What a search knows before it sets out: where from, and the natural step for each coordinate."""

    ledger: Ledger
    origin: Floats
    units: Floats
    tolerance: float


@dataclass(frozen=True)
class Peak:
    """A verified maximum. `spread @ spread.T` is the inverse information; held coordinates have none."""

    summit: Summit
    spread: Floats


@dataclass(frozen=True)
class Trouble:
    """Why a summit is no maximum. Each row of `directions` is a line along which it fails."""

    status: Failure
    summit: Summit
    directions: Floats


def verify(objective: Objective, summit: Summit, terrain: Terrain) -> Peak | Trouble:
    with np.errstate(all="ignore"):
        spread = _spread(summit)
        if spread is not None and not len(_suspects(summit, spread, terrain)):
            return Peak(_top(summit, spread), spread)
        if summit.converged:
            summit = climb(
                objective, summit.point, terrain.units, summit.moving, terrain.tolerance, at=summit.at
            )
        if len(flat := _flat_directions(objective, summit, terrain)):
            return Trouble("not_identified", summit, flat)
        summit = _settle_on_bounds(objective, summit, terrain)
        spread = _spread(summit)
        if spread is None:
            return _describe_failure(objective, summit, terrain)
        for suspect in _suspects(summit, spread, terrain)[:3]:
            if (trouble := _probe(objective, summit, spread, suspect, terrain)) is not None:
                return trouble
        return Peak(summit, spread)


def _top(summit: Summit, spread: Floats) -> Summit:
    """The last sliver of the climb. It is so short that the quadratic is exact, and needs no pass."""
    distance = summit.at.gradient @ spread
    gradient = np.where(summit.moving, 0, summit.at.gradient)
    at = Evaluation(summit.value + float(distance @ distance) / 2, gradient, summit.at.hessian)
    return replace(summit, point=summit.point + spread @ distance, at=at)


def _spread(summit: Summit) -> Floats | None:
    """A factor of the inverse information, if that is positive definite and the gradient is as good as 0."""
    if not summit.at.finite:
        return None
    moving = summit.moving
    factor = inverse_factor(
        -summit.at.hessian if moving.all() else -summit.at.hessian[np.ix_(moving, moving)]
    )
    if factor is None:
        return None
    spread = np.zeros((len(moving), len(factor)))
    spread[moving] = factor
    distance = summit.at.gradient @ spread
    return spread if distance @ distance < _NEAR else None


def _suspects(summit: Summit, spread: Floats, terrain: Terrain) -> Ints:
    """The coordinates that the data barely pin down, worst first."""
    variance = np.einsum("ij,ij->i", spread, spread)
    doubt = np.maximum(
        variance / (_VAGUE * terrain.units) ** 2, -variance * summit.at.hessian.diagonal() / _ENTANGLED
    )
    return np.argsort(-doubt)[: np.count_nonzero(doubt > 1)]


def _flat_directions(objective: Objective, summit: Summit, terrain: Terrain) -> Floats:
    """Directions in which no row's likelihood changes, wherever one stands.

    A maximum is a special place, so the scores are taken a little way from it, and from the start.
    """
    shift = np.sin(np.arange(1, objective.size + 1) * 2.399) * terrain.units / np.sqrt(objective.size)
    found = np.empty((0, objective.size))
    for centre in (summit.point, terrain.origin):
        for size in (0.3, 0.03, 0.001):
            outer = objective.outer(centre + size * shift)
            if np.isfinite(outer).all():
                scale = np.sqrt(outer.diagonal())
                scale = np.where(scale > 0, scale, 1 / terrain.units)
                strengths, axes = np.linalg.eigh(outer / scale / scale[:, None])
                found = np.asarray(axes.T[strengths < _FLAT * max(strengths[-1], 1)] / scale)
                if not len(found):
                    return found
                break
    return found


def _settle_on_bounds(objective: Objective, summit: Summit, terrain: Terrain) -> Summit:
    """Holds each parameter that has run up to a closed bound on it, if the likelihood is no worse there."""
    outward = np.zeros(objective.size)
    for positions, limits in terrain.ledger.bounded:
        for position in positions:
            direction = np.copysign(1, summit.point[position]) if limits.lower and limits.upper else -1
            outward[position] = direction * limits.end(direction)[1]
    for _ in range(4):
        slack = np.abs(summit.at.hessian.diagonal()) + np.abs(summit.at.gradient)
        close = (
            summit.moving
            & (outward != 0)
            & ((slack < 1e-3) | (outward * (summit.point - terrain.origin) > _FAR))
        )
        singly = (
            [np.arange(objective.size) == k for k in np.flatnonzero(close)[:4]] if close.sum() > 1 else []
        )
        trials = (_hold(objective, summit, held, outward, terrain) for held in [close, *singly] if held.any())
        better = next((trial for trial in trials if trial.value >= summit.value - _noise(summit)), None)
        if better is None:
            break
        summit = better
    return summit


def _hold(objective: Objective, summit: Summit, held: Mask, outward: Floats, terrain: Terrain) -> Summit:
    far = outward * np.maximum(outward * summit.point, outward * terrain.origin + _ON_BOUND)
    return climb(
        objective, np.where(held, far, summit.point), terrain.units, summit.moving & ~held, terrain.tolerance
    )


def _noise(summit: Summit) -> float:
    return 1e-7 + 1e-13 * abs(summit.value)


def _probe(
    objective: Objective, summit: Summit, spread: Floats, suspect: int, terrain: Terrain
) -> Trouble | None:
    """At a true maximum, the profile likelihood falls on both sides."""
    along = spread @ spread[suspect]
    along *= terrain.units[suspect] / along[suspect]
    level = [side for side in (1, -1) if not _falls(objective, summit, side * along, suspect, terrain)]
    if not level:
        return None
    travelled = (summit.point - terrain.origin)[suspect] / terrain.units[suspect]
    if len(level) == 2 and abs(travelled) < _FAR / 2:
        return Trouble("not_identified", summit, along[None])
    side = level[0] if len(level) == 1 else np.sign(travelled)
    return Trouble("no_maximum", summit, side * along[None])


def _falls(objective: Objective, summit: Summit, along: Floats, held: int, terrain: Terrain) -> bool:
    others = summit.moving & (np.arange(objective.size) != held)
    for distance in (1, 4, 16):
        found = climb(
            objective, summit.point + distance * along, terrain.units, others, terrain.tolerance, 40
        )
        if not found.at.finite:
            return distance == 1 and summit.value - objective(summit.point + along / 16, 0).value > _noise(
                summit
            )
        if abs(found.value - summit.value) > _noise(summit):
            return found.value < summit.value and (found.converged or distance == 1)
    return False


def _describe_failure(objective: Objective, summit: Summit, terrain: Terrain) -> Trouble:
    travelled = np.where(summit.moving, (summit.point - terrain.origin) / terrain.units, 0)
    far = np.abs(travelled) > _FAR
    if far.any():
        runaway = np.where(np.abs(travelled) > 0.5 * np.abs(travelled).max(), travelled, 0)
        return Trouble("no_maximum", summit, (runaway * terrain.units)[None])
    steep = np.nan_to_num(np.abs(summit.at.gradient * terrain.units)) * summit.moving
    if summit.converged:
        scale = np.sqrt(np.abs(summit.at.hessian.diagonal())) + 1e-8 / terrain.units
        curvature = np.where(
            np.outer(summit.moving, summit.moving),
            -summit.at.hessian / scale / scale[:, None],
            np.eye(objective.size),
        )
        return Trouble("not_identified", summit, np.linalg.eigh(curvature)[1].T[:1] / scale)
    return Trouble("not_converged", summit, (steep * terrain.units)[None])

"""Deciding whether a climb ended at a maximum, apart from the optimiser's own opinion."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hazardlang.arrays import Floats, Ints, Mask
from hazardlang.bind.ledger import Ledger
from hazardlang.diagnostics import Failure
from hazardlang.estimate.newton import Summit, climb, inverse_factor
from hazardlang.estimate.objective import Evaluation, Objective

FAR = 8  # natural units travelled by a climb that was going nowhere
_NEAR = 1e-5  # the squared distance from the maximum, in standard errors, that still counts as there
_VAGUE = 30  # a standard error of this many natural units calls for a closer look
_ENTANGLED = 1e7  # and so does a variance inflated this many times
_FLAT = 2e-13
_NEEDLE = 1e-11  # a peak this narrow is a spike without limit, which only rounding has capped
_ON_BOUND = (40, 30, 24)  # how far out on the free scale a parameter is held, if rounding allows


@dataclass(frozen=True)
class Terrain:
    """What a search knows before it sets out: where from, and the natural step for each coordinate."""

    ledger: Ledger
    origin: Floats
    units: Floats
    tolerance: float

    def travelled(self, summit: Summit) -> Floats:
        return np.where(summit.moving, (summit.point - self.origin) / self.units, 0)


@dataclass(frozen=True)
class Peak:
    """A verified maximum. `spread @ spread.T` is the inverse information; held coordinates have none."""

    summit: Summit
    spread: Floats


@dataclass(frozen=True)
class Trouble:
    """Why a summit is no maximum. Each row of `directions` is a line along which it fails.

    It is `structural` if the likelihood is flat along them everywhere, so that no other start can help.
    """

    status: Failure
    summit: Summit
    directions: Floats
    structural: bool = False


def verify(objective: Objective, summit: Summit, terrain: Terrain) -> Peak | Trouble:
    with np.errstate(all="ignore"):
        spread = _spread(summit)
        if (
            spread is not None
            and (np.linalg.norm(spread, axis=1) < _NEEDLE * terrain.units)[summit.moving].any()
        ):
            return _describe_failure(replace(summit, converged=False), terrain)
        if spread is not None and not len(_suspects(summit, spread, terrain)):
            return Peak(_top(summit, spread), spread)
        if len(flat := _flat_directions(objective, summit, terrain)):
            return Trouble("not_identified", summit, flat, structural=True)
        if summit.converged:
            summit = climb(
                objective, summit.point, terrain.units, summit.moving, terrain.tolerance, at=summit.at
            )
        summit = _settle_on_bounds(objective, summit, terrain)
        spread = _spread(summit)
        if spread is None:
            if summit.converged and (
                side := _open_side(objective, summit, weak := _weakest(summit, terrain))
            ):
                return Trouble("no_maximum", summit, side * weak[None])
            return _describe_failure(summit, terrain)
        for suspect in _suspects(summit, spread, terrain)[:3]:
            if (trouble := _probe(objective, summit, spread, suspect, terrain)) is not None:
                return trouble
        return Peak(summit, spread)


def _spread(summit: Summit) -> Floats | None:
    """A factor of the inverse information, if that is positive definite and the gradient as good as 0."""
    if not summit.at.finite:
        return None
    moving, hessian = summit.moving, summit.at.hessian
    factor = inverse_factor(-hessian if moving.all() else -hessian[np.ix_(moving, moving)])
    if factor is None:
        return None
    spread = np.zeros((len(moving), len(factor)))
    spread[moving] = factor
    distance = summit.at.gradient @ spread
    return spread if distance @ distance < _NEAR else None


def _top(summit: Summit, spread: Floats) -> Summit:
    """The last sliver of the climb. It is so short that the quadratic is exact, and needs no pass."""
    distance = summit.at.gradient @ spread
    gradient = np.where(summit.moving, 0, summit.at.gradient)
    at = Evaluation(summit.value + float(distance @ distance) / 2, gradient, summit.at.hessian)
    return replace(summit, point=summit.point + spread @ distance, at=at)


def _suspects(summit: Summit, spread: Floats, terrain: Terrain) -> Ints:
    """The coordinates that the data barely pin down, worst first."""
    variance = np.einsum("ij,ij->i", spread, spread)
    inflation = -variance * summit.at.hessian.diagonal()
    doubt = np.maximum(variance / (_VAGUE * terrain.units) ** 2, inflation / _ENTANGLED)
    return np.argsort(-doubt)[: np.count_nonzero(doubt > 1)]


def _scaled(hessian: Floats, terrain: Terrain) -> tuple[Floats, Floats]:
    scale = np.sqrt(np.abs(hessian.diagonal()))
    scale = np.where(scale > 0, scale, 1 / terrain.units)
    return hessian / scale / scale[:, None], scale


def _flat_directions(objective: Objective, summit: Summit, terrain: Terrain) -> Floats:
    """Lines along which the likelihood neither slopes nor bends, wherever one stands.

    A start and a summit are special places, so this looks a little way from each.
    """
    shift = np.sin(np.arange(1, objective.size + 1) * 2.399) * terrain.units / np.sqrt(objective.size)
    found = np.empty((0, objective.size))
    for centre in (summit.point, terrain.origin):
        nearby = (objective(centre + size * shift, 2) for size in (0.3, 0.03, 0.001))
        if (at := next((at for at in nearby if at.finite), None)) is not None:
            scaled, scale = _scaled(at.hessian, terrain)
            if (factor := inverse_factor(-scaled)) is not None and np.abs(factor).max() < 1e4:
                return found[:0]
            bends, axes = np.linalg.eigh(scaled)
            slope = at.gradient / scale
            level = np.abs(slope @ axes) <= 1e-6 * np.abs(slope).max()
            found = np.asarray(axes.T[level & (np.abs(bends) < _FLAT * max(np.abs(bends).max(), 1))] / scale)
            if not len(found):
                break
    return found


def _noise(summit: Summit) -> float:
    return 1e-7 + 1e-13 * abs(summit.value)


def _settle_on_bounds(objective: Objective, summit: Summit, terrain: Terrain) -> Summit:
    """Holds each parameter that has run up to a closed bound on it, if the likelihood is no worse there."""
    outward = np.zeros(objective.size)
    for positions, limits in terrain.ledger.bounded:
        for position in positions:
            direction = np.copysign(1, summit.point[position]) if limits.lower and limits.upper else -1
            outward[position] = direction * limits.end(direction)[1]
    for _ in range(4):
        slack = np.abs(summit.at.hessian.diagonal()) + np.abs(summit.at.gradient)
        idle = summit.moving & (outward != 0) & (slack < 1e-5)
        close = (
            idle
            | (summit.moving & (outward != 0) & (slack < 1e-3))
            | (outward * terrain.travelled(summit) > FAR)
        )
        singly = (
            [np.arange(objective.size) == k for k in np.flatnonzero(close)[:4]] if close.sum() > 1 else []
        )
        groups = [held for held in [close, *([idle] if (idle != close).any() else []), *singly] if held.any()]
        trials = (trial for held in groups for trial in _hold(objective, summit, held, outward, terrain))
        better = next((trial for trial in trials if trial.value >= summit.value - _noise(summit)), None)
        if better is None:
            break
        summit = better
    return summit


def _hold(
    objective: Objective, summit: Summit, held: Mask, outward: Floats, terrain: Terrain
) -> Iterator[Summit]:
    """The best that the other parameters can do, unless the likelihood rises without limit at the bound."""
    for distance in _ON_BOUND:
        far = outward * np.maximum(outward * summit.point, outward * terrain.origin + distance)
        point = np.where(held, far, summit.point)
        if (at := objective(point, 2)).finite:
            found = climb(objective, point, terrain.units, summit.moving & ~held, terrain.tolerance, at=at)
            if np.abs(found.at.gradient[held]).max() < 1e-4:
                yield found
            return


def _probe(
    objective: Objective, summit: Summit, spread: Floats, suspect: int, terrain: Terrain
) -> Trouble | None:
    """At a true maximum, the profile likelihood falls on both sides."""
    along = spread @ spread[suspect]
    along *= terrain.units[suspect] / along[suspect]
    others = summit.moving & (np.arange(objective.size) != suspect)
    # Far out along a ridge, the formula's own rounding can dwarf any real change.
    jitter = [
        objective(summit.point + size * along, 0).value - summit.value for size in (1e-6, -2e-6, 3e-6, -5e-6)
    ]
    falls, noise = {}, max(_noise(summit), 20 * np.abs(jitter).max())
    for side in (1, -1):
        there = climb(
            objective, summit.point + side * along / 4, terrain.units, others, terrain.tolerance, 40
        )
        falls[side] = there.converged and there.value < summit.value - noise
    if all(falls.values()):
        return None
    travelled = terrain.travelled(summit)[suspect]
    side = int(falls[-1]) - int(falls[1])
    side = side or (int(np.sign(travelled)) if abs(travelled) > FAR else _open_side(objective, summit, along))
    if not side and abs(travelled) < FAR / 2:
        return Trouble("not_identified", summit, along[None])
    side = side or int(np.sign(travelled))
    # Every parameter that is running away takes a Newton step of about one unit.
    step = spread @ (summit.at.gradient @ spread)
    is_clear = (
        side * step[suspect] > 0.01 * terrain.units[suspect] and np.abs(step / terrain.units).max() < 100
    )
    return Trouble("no_maximum", summit, (step if is_clear else side * along)[None])


def _weakest(summit: Summit, terrain: Terrain) -> Floats:
    """The direction of least curvature, one natural unit long."""
    curvature = -summit.at.hessian * terrain.units * terrain.units[:, None]
    moving = np.flatnonzero(summit.moving)
    direction = np.zeros(len(summit.point))
    direction[moving] = np.linalg.eigh(curvature[np.ix_(moving, moving)])[1][:, 0]
    return np.asarray(direction / np.abs(direction).max() * terrain.units)


def _open_side(objective: Objective, summit: Summit, along: Floats) -> int:
    """Deep in a runaway, all is level nearby. Far along the line only one side is: 1 or -1, else 0."""
    for distance in (8, 40):
        far = [objective(summit.point + side * distance * along, 0).value for side in (1, -1)]
        if side := int(far[0] > summit.value - 1e-3) - int(far[1] > summit.value - 1e-3):
            return side
    return 0


def _describe_failure(summit: Summit, terrain: Terrain) -> Trouble:
    travelled = terrain.travelled(summit)
    if (furthest := np.abs(travelled).max()) > FAR:
        runaway = np.where(np.abs(travelled) > min(furthest / 2, 2 * FAR), travelled, 0)
        return Trouble("no_maximum", summit, (runaway * terrain.units)[None])
    if summit.converged:
        return Trouble("not_identified", summit, _weakest(summit, terrain)[None])
    steep = np.nan_to_num(np.abs(summit.at.gradient * terrain.units)) * summit.moving
    return Trouble("not_converged", summit, (steep * terrain.units)[None])

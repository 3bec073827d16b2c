"""The search for the highest maximum: from one start where that is enough, and on a sample first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.estimate.newton import TOLERANCE, Summit, approach, climb
from hazardlang.estimate.objective import Evaluation, Objective
from hazardlang.estimate.problem import Problem
from hazardlang.estimate.starts import Starts, may_have_several_maxima
from hazardlang.estimate.validity import refuse_impossible, require_continuous
from hazardlang.estimate.verify import Peak, Terrain, Trouble, verify
from hazardlang.ir.node import find
from hazardlang.kernel.quadrature import FINEST_LEVEL

_START_ROWS, _SEARCH_ROWS = 600, 2_000
_LARGE = 50_000
_FEW_STARTS, _MANY_STARTS = 5, 36
_MOST_RIVALS = 4
_ROUGH = 1e-6
_CLOSE_ENOUGH = 4e-6  # on large data: the step that is left is 0.002 standard errors, and is then taken
_QUADRATURE_ERROR = 3e-7


@dataclass(frozen=True)
class Found:
    """The outcome of a search, with what the other starts led to, and the level of quadrature used."""

    best: Peak | Trouble
    others: list[Peak | Trouble]
    terrain: Terrain
    level: int = 0


@dataclass(frozen=True)
class _Tether:
    """A sample may lack a maximum that the whole has. This weak pull keeps a climb on it from running off."""

    terrain: Terrain

    def add_to(self, total: Evaluation, point: Floats, order: int) -> None:
        width = 4 * self.terrain.units
        distance = (point - self.terrain.origin) / width
        root = np.sqrt(1 + distance**2)
        total.value -= 0.05 * float(root.sum())
        if order > 0:
            total.gradient -= 0.05 * distance / root / width
        if order > 1:
            total.hessian[np.diag_indices(len(point))] -= 0.025 / root**3 / width**2

    def values(self, points: Floats) -> Floats:
        return np.zeros(len(points))

    def add_outer(self, half: Floats, point: Floats) -> None:
        return

    def scores(self, point: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
        return iter(())


def survey_terrain(problem: Problem) -> tuple[Starts, Objective, Terrain, Evaluation]:
    """The candidate starts, a sample to climb on, and the best start with the sample's value there.

    Raises whatever can be known to be wrong before the first step.
    """
    starts = Starts(problem, problem.rough(_START_ROWS))
    if not np.isfinite(starts.values[0]):
        origin = starts.widen()
    else:
        origin = starts.lively() if may_have_several_maxima(problem.curve) else starts.points[0]
    sample = problem.sample(max(_SEARCH_ROWS, 50 * problem.ledger.size))
    origin, at_origin = _first_finite(sample, chain([origin], starts.points[:20]))
    if not at_origin.finite:
        origin, at_origin = _first_finite(sample, [Starts(problem, sample).widen()])
    tolerance = 1e-8 if problem.size > _LARGE else TOLERANCE
    terrain = Terrain(problem.ledger, origin, _units(problem, sample, at_origin), tolerance)
    require_continuous(problem, origin + 0.1 * terrain.units * np.cos(np.arange(len(origin))))
    if not at_origin.finite:
        refuse_impossible(problem, starts.points)
    return starts, sample, terrain, at_origin


def search(problem: Problem) -> Found:
    starts, sample, terrain, at_origin = survey_terrain(problem)
    origin, several = terrain.origin, may_have_several_maxima(problem.curve)
    climber = _Climber(problem, sample, terrain, starts)
    climber.set_out(origin, at_origin)
    scattered = starts.scatter(origin, terrain.units)
    if several:
        climber.set_out_from(islice(scattered, _FEW_STARTS - 1))
    if not several or len(climber.distinct()) == 1:
        found = climber.conclude()
        if isinstance(found.best, Peak) or found.best.status == "not_identified":
            return _refine(problem, found)
        climber.set_out_from([starts.widen()])
    climber.set_out_from(islice(scattered, _MANY_STARTS if several else _FEW_STARTS))
    return _refine(problem, climber.conclude())


def _first_finite(objective: Objective, points: Iterable[Floats]) -> tuple[Floats, Evaluation]:
    """The first point at which the objective and its derivatives are finite, or else the last."""
    for point in points:
        at = objective(point, 2)
        if at.finite:
            break
    return point, at


def _units(problem: Problem, sample: Objective, at: Evaluation) -> Floats:
    """How far each coordinate must move to change a typical event's log-likelihood by about 1."""
    curvature = np.abs(at.hessian.diagonal())
    for block in problem.ledger.blocks.values():
        # Each level of a large factor has few rows, but matters as much to each of them.
        for first, count in (pick.value for pick in find(block.use, ["pick"]) if not block.random):
            curvature[first : first + count] = curvature[first : first + count].sum()
    with np.errstate(all="ignore"):
        units = np.sqrt(sample.evidence / curvature)
    units[~(np.isfinite(units) & (units > 0))] = 1
    for positions, _ in problem.ledger.bounded:
        units[positions] = 1
    return units


class _Climber:
    """Climbs on the sample from any number of starts, and then takes the best summits to all the rows."""

    def __init__(self, problem: Problem, sample: Objective, terrain: Terrain, starts: Starts) -> None:
        self._problem, self._terrain, self._starts = problem, terrain, starts
        self._partial = sample.rows < problem.size
        self._sample = sample.plus(_Tether(terrain)) if self._partial else sample
        self._summits: list[Summit] = []
        self._verdicts: dict[int, Peak | Trouble] = {}

    def set_out(self, start: Floats, at: Evaluation | None = None) -> None:
        first = not self._summits
        tolerance = self._terrain.tolerance if first and not self._partial else _ROUGH
        at = None if self._partial else at
        summit = climb(self._sample, start, self._terrain.units, None, tolerance, 300 if first else 60, at)
        if summit.at.finite:
            self._summits.append(summit)

    def set_out_from(self, starts: Iterable[Floats]) -> None:
        for start in starts:
            self.set_out(start)

    def distinct(self) -> list[Summit]:
        """Highest first. Of equally high summits, the one reached first stands for all."""
        kept: list[Summit] = []
        for summit in self._summits:
            if all(abs(summit.value - other.value) > 1e-4 for other in kept):
                kept.append(summit)
        return sorted(kept, key=lambda summit: (not summit.converged, -summit.value))

    def conclude(self) -> Found:
        verdicts: list[Peak | Trouble] = []
        for summit in self.distinct()[: 3 * _MOST_RIVALS]:
            peaks = [verdict for verdict in verdicts if isinstance(verdict, Peak)]
            if not peaks:
                leader = summit.value
            elif len(peaks) == _MOST_RIVALS or summit.value < leader - 10 or not summit.converged:
                break
            if id(summit) not in self._verdicts:
                self._verdicts[id(summit)] = self._finish(summit)
            verdicts.append(self._verdicts[id(summit)])
        verdicts.sort(key=lambda verdict: (isinstance(verdict, Trouble), -verdict.summit.value))
        return Found(verdicts[0], verdicts[1:], self._terrain)

    def _finish(self, summit: Summit) -> Peak | Trouble:
        problem, terrain, whole = self._problem, self._terrain, self._problem.objective()
        point, at = self._carry_over(summit, whole) if self._partial else (summit.point, summit.at)
        tolerance = _CLOSE_ENOUGH if problem.size > _LARGE else terrain.tolerance
        return verify(whole, climb(whole, point, terrain.units, None, tolerance, at=at), terrain)

    def _carry_over(self, summit: Summit, whole: Objective) -> tuple[Floats, Evaluation]:
        """From a summit of the sample to a point near that of all the rows, with few passes over them."""
        problem, terrain, sample = self._problem, self._terrain, self._sample
        if problem.size // 16 > 2 * sample.rows:
            sample = problem.sample(problem.size // 16).plus(_Tether(terrain))
            summit = climb(sample, summit.point, terrain.units, tolerance=1.0, iterations=30)
        hessian = summit.at.hessian * (whole.evidence / sample.evidence)
        near = approach(whole, summit.point, hessian, _CLOSE_ENOUGH / 4)
        retreat = (terrain.origin + share * (summit.point - terrain.origin) for share in (1, 0.9, 0.5, 0))
        point, at = _first_finite(whole, chain([near], retreat, self._starts.points[:20]))
        if not at.finite:
            point, at = _first_finite(whole, [Starts(problem, whole).widen()])
        if not at.finite:
            refuse_impossible(problem, self._starts.points)
        return point, at


def _refine(problem: Problem, found: Found) -> Found:
    """Raises the level of quadrature until the next one would not change the answer."""
    terrain = found.terrain
    while problem.approximate and isinstance(found.best, Peak):
        summit, level = found.best.summit, found.level + 1
        finer = problem.objective(level)
        error = abs(finer(summit.point, 0).value - summit.value)
        if error < _QUADRATURE_ERROR + 1e-13 * abs(summit.value):
            break
        if level > FINEST_LEVEL:
            return replace(found, best=Trouble("not_converged", summit, np.empty((0, len(summit.point)))))
        summit = climb(finer, summit.point, terrain.units, summit.moving, terrain.tolerance)
        found = Found(verify(finer, summit, terrain), [], terrain, level)
    return found

"""The search for the highest maximum: from one start where that is enough, and on a sample first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from hazardlang import progress
from hazardlang.arrays import Floats, Ints
from hazardlang.estimate.newton import TOLERANCE, Summit, approach, climb
from hazardlang.estimate.objective import Evaluation, Objective
from hazardlang.estimate.problem import Problem
from hazardlang.estimate.readings import ruggedness
from hazardlang.estimate.starts import Starts
from hazardlang.estimate.validity import refuse_impossible, require_continuous
from hazardlang.estimate.verify import FAR, Peak, Terrain, Trouble, verify
from hazardlang.kernel.quadrature import FINEST_LEVEL

_START_ROWS, _SEARCH_ROWS = 600, 2_000
_LARGE = 50_000
_FEW_STARTS, _MANY_STARTS = 5, 80
_WIDE = 30  # with this many parameters, a plain model that has run away is not tried again
_MOST_RIVALS = 4
_ROUGH = 1e-6
# A climb may stop this many squared standard errors short, since `verify` takes the step that is left.
_CLOSE, _CLOSE_ON_LARGE = 1e-11, 4e-6
_QUADRATURE_ERROR = 3e-7


@dataclass(frozen=True)
class Found:
    """The outcome of a search, with what the other starts led to, and the level of quadrature used."""

    best: Peak | Trouble
    others: list[Peak | Trouble]
    terrain: Terrain
    level: int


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

    def scores(self, point: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
        return iter(())


@np.errstate(all="ignore")
def survey_terrain(problem: Problem) -> tuple[Starts, Objective, Terrain, Evaluation]:
    """The candidate starts, a sample to climb on, and the best start with the sample's value there.

    Raises whatever can be known to be wrong before the first step.
    """
    starts = Starts(problem, problem.rough(_START_ROWS))
    if not np.isfinite(starts.values[0]):
        starts = Starts(problem, problem.rough(_START_ROWS), heed_given=False)
    if not np.isfinite(starts.values[0]):
        origin = starts.widen()
    else:
        origin = starts.lively() if ruggedness(problem.curve) else starts.points[0]
    sample = problem.sample(max(_SEARCH_ROWS, 50 * problem.ledger.size))
    origin, at_origin = _first_finite(sample, chain([origin], starts.points[:20]))
    if not at_origin.finite:
        origin, at_origin = _first_finite(sample, [Starts(problem, sample).widen()])
    tolerance = 1e-8 if problem.size > _LARGE else TOLERANCE
    terrain = Terrain(problem.ledger, origin, _units(problem, sample, origin, at_origin), tolerance)
    require_continuous(problem, origin + 0.1 * terrain.units * np.cos(np.arange(len(origin))))
    if not at_origin.finite:
        refuse_impossible(problem, starts.points)
    return starts, sample, terrain, at_origin


@np.errstate(all="ignore")
def search(problem: Problem) -> Found:
    found = _refine(problem, _explore(problem))
    while isinstance(found.best, Trouble) and _needs_finer_rule(problem, found.best.summit):
        found = _refine(problem, _explore(problem))
    return found


def _needs_finer_rule(problem: Problem, summit: Summit) -> bool:
    """Raises the level of quadrature if it is to blame for a failed climb, and says whether it did.

    A coarse rule gives gradients that disagree with its values, and lets a spike hide between its nodes.
    """
    if not problem.approximate or problem.sampled or problem.level >= FINEST_LEVEL - 2:
        return False
    coarse, fine = (problem.objective(problem.level + k)(summit.point, 0).value for k in (0, 2))
    if abs(coarse - fine) < 1e-5:
        return False
    problem.level += 2
    return True


def _explore(problem: Problem) -> Found:
    starts, sample, terrain, at_origin = survey_terrain(problem)
    rugged = ruggedness(problem.curve)
    climber = _Climber(problem, sample, terrain, starts)
    climber.set_out(terrain.origin, at_origin)
    terrain = climber.recalibrate(at_origin)
    if not (first := climber.distinct()[0]).converged and not rugged and _needs_finer_rule(problem, first):
        return _explore(problem)
    scattered = starts.scatter(terrain.origin, terrain.units)
    for start in islice(scattered, _FEW_STARTS - 1 if rugged else 0):
        climber.set_out(start)
    if rugged < 2 and len(climber.distinct()) == 1:
        found = climber.conclude()
        if isinstance(found.best, Peak) or found.best.structural:
            return found
        if problem.ledger.size > _WIDE and found.best.summit.converged:
            return found
        climber.set_out(starts.widen())
    for number, start in enumerate(islice(scattered, _MANY_STARTS if rugged else 3 * _FEW_STARTS)):
        progress.update(f"searching from start {number + _FEW_STARTS}")
        climber.set_out(climber.cross(start) if number % 4 == 3 else start)
        if climber.is_sure(60 if rugged > 1 else 16):
            break
    return climber.conclude()


def _first_finite(objective: Objective, points: Iterable[Floats]) -> tuple[Floats, Evaluation]:
    """The first point at which the objective and its derivatives are finite, or else the last."""
    for point in points:
        at = objective(point, 2)
        if at.finite:
            break
    return point, at


def _units(problem: Problem, sample: Objective, origin: Floats, at: Evaluation) -> Floats:
    """How far each coordinate must move to change a typical event's log-likelihood by about 1."""
    curvature = _curvature(problem, at) / sample.evidence
    if sample.rows < problem.size and (problem.lopsided or not curvature.all()):
        whole = problem.objective(problem.level)
        overall = _curvature(problem, whole(origin, 2)) / whole.evidence
        curvature = np.where(np.isfinite(overall), overall, curvature)
    units = curvature**-0.5
    units[~(np.isfinite(units) & (units > 0))] = 1
    for positions, _ in problem.ledger.bounded:
        # The log of the distance to a bound moves by whole units, unless the bound is very far away.
        known = problem.ledger.range_at(positions[0])
        is_loose = known.low < 0 < known.high
        units[positions] = np.where(is_loose & (units[positions] < 0.02), units[positions], 1)
    return units


def _curvature(problem: Problem, at: Evaluation) -> Floats:
    curvature: Floats = np.abs(at.hessian.diagonal())
    for block in problem.ledger.blocks.values():
        # Each level of a large factor has few rows, but matters as much to each of them.
        for first, count in block.picks if not block.random else ():
            curvature[first : first + count] = curvature[first : first + count].sum()
    return curvature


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
        tolerance = _CLOSE if first and not self._partial else _ROUGH
        at = None if self._partial else at
        summit = climb(
            self._sample,
            start,
            self._terrain.units,
            None,
            tolerance,
            200 if first else 50,
            at,
            radius=3 if first else 1,
        )
        if summit.at.finite:
            self._summits.append(summit)

    def recalibrate(self, at_origin: Evaluation) -> Terrain:
        """A poor start lies on the side of an exponential, whose steepness made the units too small."""
        gain = (self._summits[0].value - at_origin.value) / self._sample.evidence
        if gain > 4:
            units = self._terrain.units
            stretched = np.where(units == 1, 1, units * np.sqrt(gain))
            self._terrain = replace(self._terrain, units=stretched)
        return self._terrain

    def cross(self, start: Floats) -> Floats:
        """A start that keeps some of the best summit, but none of its parameters that ran away."""
        best = max(self._summits, key=lambda summit: (summit.converged, summit.value))
        kept = np.random.default_rng(len(self._summits)).random(len(start)) < 0.5
        return np.where(kept & (np.abs(self._terrain.travelled(best)) < FAR / 2), best.point, start)

    def is_sure(self, fewest: int) -> bool:
        """Whether the best summit has been reached so often that a better one would have been too."""
        best = max(self._summits, key=lambda summit: (summit.converged, summit.value))
        visits = sum(abs(summit.value - best.value) < 1e-4 for summit in self._summits)
        inside = np.abs(self._terrain.travelled(best)).max() < FAR
        return len(self._summits) >= fewest and visits >= (8 if inside else 16)

    def distinct(self) -> list[Summit]:
        """Highest first. Of equally high summits, the one reached first stands for all."""
        kept: list[Summit] = []
        for summit in self._summits:
            if all(abs(summit.value - other.value) > 1e-4 for other in kept):
                kept.append(summit)
        return sorted(kept, key=lambda summit: -summit.value)

    def conclude(self) -> Found:
        summits = self.distinct()
        finished = [summit for summit in summits if summit.converged]
        best = finished[0].value if finished else -np.inf
        unfinished = [summit for summit in summits if not summit.converged and summit.value > best]
        # On a sample, a summit that is somewhat lower may yet be the highest on all the rows.
        lowest_rival = best - (10 if self._partial else 3)
        verdicts: list[Peak | Trouble] = []
        for place, summit in enumerate(finished[: 3 * _MOST_RIVALS]):
            settled = any(_rank(verdict)[0] for verdict in verdicts)
            if settled and (place >= _MOST_RIVALS or summit.value < lowest_rival):
                break
            verdicts.append(self._judge(summit))
        if self._partial and any(isinstance(verdict, Peak) for verdict in verdicts):
            # A spike on a few rows of the sample would give way to that peak, after many costly passes.
            unfinished = [one for one in unfinished if np.abs(self._terrain.travelled(one)).max() < FAR]
        verdicts += map(self._judge, unfinished[:2])
        verdicts.sort(key=_rank, reverse=True)
        return Found(verdicts[0], verdicts[1:], self._terrain, self._problem.level)

    def _judge(self, summit: Summit) -> Peak | Trouble:
        if id(summit) not in self._verdicts:
            self._verdicts[id(summit)] = self._finish(summit)
        return self._verdicts[id(summit)]

    def _finish(self, summit: Summit) -> Peak | Trouble:
        problem, terrain, whole = self._problem, self._terrain, self._problem.objective(self._problem.level)
        if summit is self._summits[0] and summit.converged and not self._partial:
            return verify(whole, summit, terrain)
        point, at = self._carry_over(summit, whole) if self._partial else (summit.point, summit.at)
        tolerance = _CLOSE_ON_LARGE if problem.size > _LARGE else _CLOSE
        return verify(whole, climb(whole, point, terrain.units, None, tolerance, at=at), terrain)

    def _carry_over(self, summit: Summit, whole: Objective) -> tuple[Floats, Evaluation]:
        """From a summit of the sample to a point near that of all the rows, with few passes over them."""
        problem, terrain, sample = self._problem, self._terrain, self._sample
        if problem.size // 16 > 2 * sample.rows:
            sample = problem.sample(problem.size // 16).plus(_Tether(terrain))
            summit = climb(sample, summit.point, terrain.units, tolerance=1.0, iterations=30)
        hessian = summit.at.hessian * (whole.evidence / sample.evidence)
        near = approach(whole, summit.point, hessian, _CLOSE_ON_LARGE / 4)
        retreat = (terrain.origin + share * (summit.point - terrain.origin) for share in (1, 0.9, 0.5, 0))
        point, at = _first_finite(whole, chain([near], retreat, self._starts.points[:20]))
        if not at.finite:
            point, at = _first_finite(whole, [Starts(problem, whole).widen()])
        if not at.finite:
            refuse_impossible(problem, self._starts.points)
        return point, at


def _rank(verdict: Peak | Trouble) -> tuple[bool, float]:
    """The highest wins, even if it is trouble. Only a spike that rises without limit gives way to a peak."""
    if isinstance(verdict, Peak):
        return True, verdict.summit.value + 1e-4
    return verdict.summit.converged or verdict.status != "no_maximum", verdict.summit.value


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
        found = replace(found, best=verify(finer, summit, terrain), level=level)
    return found

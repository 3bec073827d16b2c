"""Profile-likelihood intervals, for any function of the parameters.

A spring pulls the function towards a target while the likelihood is climbed. Wherever that comes to
rest is on the profile, so the target is moved until the likelihood has dropped by just enough.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hazardlang import progress
from hazardlang.answers.quantity import Quantity, normal_quantile
from hazardlang.arrays import Floats
from hazardlang.check.model import CheckedModel
from hazardlang.diagnostics import Diagnostic, UsageError
from hazardlang.estimate.estimate import Estimate
from hazardlang.estimate.newton import Summit, climb
from hazardlang.estimate.objective import Evaluation
from hazardlang.ir.ranges import Range

if TYPE_CHECKING:
    from hazardlang.answers.reports import Report
    from hazardlang.fit import Fit

# A value and its gradient, at a point in the free coordinates.
Function = Callable[[Floats], tuple[float, Floats]]

_STIFFNESS, _TRIALS, _MOST_FAILURES, _CLOSE = 100, 60, 10, 2e-4
_ENDLESS = 1e7  # first steps from the estimate, past which an interval has no end
_AT_BOUND = 30  # and the same in the log or logit of a bounded quantity


def check_profile(model: CheckedModel) -> None:
    if "weight" in model.observe or "cluster" in model.observe:
        cause = "profile intervals are not valid with `weight` or `cluster`, which call for sandwich errors"
        raise UsageError(Diagnostic(cause, "use --intervals wald"))


def profile_parameters(fit: Fit, table: Mapping[str, Quantity]) -> dict[str, Quantity]:
    profile, ledger, found = _Profile(fit), fit.bound.ledger, {}
    identity = np.eye(ledger.size)
    for position, (name, quantity) in enumerate(table.items()):
        progress.update(f"profiling {name}")

        def declared(free: Floats, k: int = position) -> tuple[float, Floats]:
            if not ledger.limits_at(k):
                return free[k], identity[k]
            return ledger.declare(free)[k], ledger.push(free, identity)[k]

        span = ledger.range_at(position)
        with np.errstate(all="ignore"):
            found[name] = profile.interval(quantity, declared, span, span)
    return found


def profile_report(fit: Fit, report: Report, quantity: Quantity) -> Quantity:
    if fit.problem is None:
        return replace(quantity, note="a Wald interval, as a saved fit holds no rows to profile")
    if report.cohorts.points.shape[1] > fit.bound.ledger.size:
        return replace(quantity, note="a Wald interval, as one group's effect has no profile")

    def function(free: Floats) -> tuple[float, Floats]:
        jet = report.jet(free[None], True)[:, 0]
        return jet[0], jet[1:]

    progress.update("profiling the reports")
    return _Profile(fit).interval(quantity, function, report.range, report.scale)


def _opened(value: float, scale: Range) -> tuple[float, float]:
    """A value on the scale that opens a range out to the whole line, and the slope of that."""
    gaps = [
        (np.float64(value - end), sign)
        for end, sign in ((scale.low, 1), (scale.high, -1))
        if math.isfinite(end)
    ]
    if not gaps:
        return value, 1
    return sum(sign * np.log(sign * gap) for gap, sign in gaps), sum(sign / gap for gap, sign in gaps)


def _closed(opened: float, scale: Range) -> float:
    if math.isfinite(scale.high - scale.low):
        return float(scale.low + (scale.high - scale.low) / (1 + np.exp(-opened)))
    if math.isfinite(scale.high):
        return float(scale.high - np.exp(-opened))
    return float(scale.low + np.exp(opened) if math.isfinite(scale.low) else opened)


class _Profile:
    """Points are in the problem's working coordinates."""

    def __init__(self, fit: Fit) -> None:
        result, problem = fit.result, fit.problem
        assert isinstance(result, Estimate) and problem is not None
        check_profile(fit.bound.model)
        self.basis, self.objective = problem.basis, problem.objective(result.quadrature)
        self.reach, self.free = normal_quantile(fit.level), result.point
        self.best, self.spread = self.basis.to_working(result.point), self.basis.to_working(result.spread.T).T
        self.top = self.objective(self.best, 0).value
        self.units = np.where(result.held, 1, np.linalg.norm(self.spread, axis=1))
        self.bounded, self.outdone = np.zeros_like(result.held), False
        for positions, _ in problem.ledger.bounded:
            self.bounded[positions] = True
        # A parameter on its bound feels no slope there, so each climb starts a little way off it.
        self.held, self.released = result.held, self.best.copy()
        for position in np.flatnonzero(result.held):
            ladder = np.tile(self.best, (160, 1))
            ladder[:, position] *= np.linspace(1, -1, len(ladder))
            too_far = ~(self.top - self.objective.values(ladder) < 0.3)
            self.released[position] = ladder[too_far.argmax() - 1 if too_far.any() else 80, position]

    def interval(self, quantity: Quantity, function: Function, span: Range, scale: Range) -> Quantity:
        value, off = function(self.free)[0], function(self.basis.to_free(self.released))[0]
        if min(value - scale.low, scale.high - value) <= 1e-9 * abs(off - value):
            scale = Range()

        def opened(point: Floats) -> tuple[float, Floats]:
            value, gradient = function(self.basis.to_free(point))
            value, slope = _opened(value, scale)
            return value, slope * self.basis.pull_back(gradient)

        centre, gradient = opened(self.best)
        pushed = gradient @ self.spread
        se = float(np.linalg.norm(pushed))
        step = max(self.reach * se, abs(opened(self.released)[0] - centre))
        if not 0 < step < np.inf:
            return quantity
        heading = self.spread @ pushed * (self.reach / se if se else 0)
        limit = _ENDLESS * step if scale == Range() else _AT_BOUND + step
        ends, notes, self.outdone = [], [quantity.note] if quantity.note else [], False
        for sign, side, bound in ((-1, "lower", span.low), (1, "upper", span.high)):

            def outward(point: Floats, sign: int = sign) -> tuple[float, Floats]:
                value, gradient = opened(point)
                return sign * (value - centre), sign * gradient

            resting = abs(value - bound) <= 1e-9 * step and scale == Range()
            distance = np.inf if resting else self._distance(outward, sign * heading, step, limit)
            if math.isnan(distance):
                notes.append(f"the profile could not be followed to its {side} end")
            elif math.isinf(distance) and not resting:
                runs = f"runs to its {side} bound" if math.isfinite(bound) else f"has no {side} limit"
                notes.append(f"the interval {runs}")
            end = bound if math.isinf(distance) else _closed(centre + sign * distance, scale)
            ends.append(None if math.isnan(end) else min(max(end, span.low), span.high))
        if self.outdone:
            notes.append("the likelihood is higher elsewhere along the profile")
        return replace(quantity, lower=ends[0], upper=ends[1], note="; ".join(notes))

    def _distance(self, outward: Function, heading: Floats, step: float, limit: float) -> float:
        """How far `outward` gets before the likelihood has dropped enough. It is 0 at the estimate."""
        inside, outside, target = 0.0, np.inf, min(step, limit / 8)
        safe, reached, guess = self.best, 0.0, self.best + heading * target / step
        failures, before = 0, np.nan
        for _ in range(_TRIALS):
            stiffness = _STIFFNESS * (self.reach / target) ** 2
            summit, gone, drop = self._pull(outward, target, stiffness, guess, safe)
            root, force = math.sqrt(2 * max(drop, 0)), stiffness * (target - gone)
            wanted = gone + (self.reach - root) * root / force if force > 0 and root > 0 else np.nan
            if summit.converged and abs(root - self.reach) < _CLOSE:
                return wanted if abs(wanted - gone) < 0.01 * gone else gone
            if root < self.reach and summit.at.finite:
                if gone > limit or (gone > max(50 * step, 2 * reached) and abs(drop - before) < 1e-6):
                    return np.inf
                if outside == np.inf and target > 3 * max(gone, step) and gone - reached < 1e-7 * step:
                    return gone if summit.converged else np.nan
                inside, safe, reached, before = target, summit.point, gone, drop
            else:
                outside = target
            failures += not summit.converged
            if outside - inside < 1e-9 * inside or failures > _MOST_FAILURES:
                break
            proposal = target * wanted / gone if gone > 0.5 * target else np.nan
            if not inside < proposal < min(outside, 4 * target):
                proposal = min(4 * target, (inside + outside) / 2)
            nearest = summit.point if summit.converged else safe
            travelled = target if summit.converged else inside
            guess = self.best + (nearest - self.best) * (proposal / travelled if travelled else 0)
            target = proposal
        return np.nan

    def _pull(
        self, outward: Function, target: float, stiffness: float, guess: Floats, safe: Floats
    ) -> tuple[Summit, float, float]:
        """Where the spring comes to rest, the function's value there, and the likelihood's drop."""
        bend, last = np.zeros((len(guess), len(guess))), list[tuple[Floats, Floats]]()

        def sprung(point: Floats, order: int) -> Evaluation:
            at, (value, gradient) = self.objective(point, order), outward(point)
            force = stiffness * (target - value)
            at.value -= force * (target - value) / 2
            if order:
                for before, old in last:
                    _learn_curvature(bend, point - before, gradient - old, self.units)
                last[:] = [(point, gradient)]
                at.gradient = at.gradient + force * gradient
                at.hessian = at.hessian - stiffness * np.outer(gradient, gradient) + force * bend
            return at

        start, fallback = (np.where(self.held, self.released, point) for point in (guess, safe))
        here = sprung(start, 2)
        if not (here.finite and here.value > self.top - 5 * self.reach**2):
            there = sprung(fallback, 2)
            start, here = (start, here) if here.finite and here.value > there.value else (fallback, there)
        summit = climb(sprung, start, self.units, tolerance=1e-8, iterations=150, at=here)
        # A parameter that has run out to its bound is stuck there, though it may do better back inside.
        if (strayed := self.bounded & (np.abs(summit.point - self.released) > 8)).any():
            again = climb(sprung, np.where(strayed, self.released, summit.point), self.units, None, 1e-8, 60)
            summit = again if again.converged and again.value > summit.value + 1e-6 else summit
        gone = outward(summit.point)[0]
        drop = self.top - summit.value - stiffness * (target - gone) ** 2 / 2
        self.outdone |= drop < -0.01
        return summit, gone, drop


def _learn_curvature(bend: Floats, step: Floats, change: Floats, units: Floats) -> None:
    """A symmetric rank-one update of a Hessian, from how the gradient changed over a step."""
    missed = change - bend @ step
    if abs(missed @ step) > 1e-3 * np.linalg.norm(missed * units) * np.linalg.norm(step / units):
        bend += np.outer(missed, missed) / (missed @ step)

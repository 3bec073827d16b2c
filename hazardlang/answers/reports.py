"""A report: arithmetic on parameters and on the fitted curves, with its uncertainty."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from hazardlang import progress
from hazardlang.answers.bands import NEVER, band_of, from_cumhaz, measure_of, turns_negative
from hazardlang.answers.cohorts import Cohorts
from hazardlang.answers.given import resolve_given
from hazardlang.answers.measures import Measure, turning_time
from hazardlang.answers.parameters import declared_point, of_draws
from hazardlang.answers.population import Population
from hazardlang.answers.quantity import Quantity
from hazardlang.arrays import Floats
from hazardlang.bind.bound import BoundModel
from hazardlang.check.model import Expression
from hazardlang.diagnostics import Diagnostic, FitError
from hazardlang.estimate.estimate import Estimate
from hazardlang.ir.calculus import derivative
from hazardlang.ir.evaluate import evaluate
from hazardlang.ir.node import PARAMETERS, Node, const, find, substitute
from hazardlang.ir.ranges import POSITIVE, Range, assume, range_of
from hazardlang.ir.simplify import simplify

if TYPE_CHECKING:
    from hazardlang.fit import Fit

_NAMES = {"S": "survival", "H": "cumhaz", "h": "hazard", "F": "incidence"}
_FIRST = np.zeros(1, dtype=np.intp)
_NUDGE = 1e-5


def check_reports(bound: BoundModel) -> None:
    """Raises, before any fitting, for a level or an element that a report names and the data lacks."""
    for expression in bound.model.reports.values():
        bound.resolver.number(expression)
        for curve in find(expression.node, ["curve"]):
            bound.resolver.number(expression, curve.args[0])
            _given(bound, expression, curve)


def _given(bound: BoundModel, expression: Expression, curve: Node) -> dict[Node, float]:
    given = dict(zip(curve.value[2], curve.args[1:], strict=True))
    return resolve_given(bound, expression, given, expression.span_of(curve))


def answer_report(fit: Fit, expression: Expression) -> Quantity:
    with np.errstate(all="ignore"), progress.shown():
        report = Report(fit, expression)
        try:
            found = report.quantity()
        except FitError as error:
            return Quantity(np.nan, note=error.diagnostics[0].cause)
        if fit.intervals == "profile" and np.isfinite(found.estimate):
            from hazardlang.answers.profile import profile_report

            return profile_report(fit, report, found)
        return found


class Report:
    """Within its formula, each curve is a `param` that is named by its place in `curves`."""

    def __init__(self, fit: Fit, expression: Expression) -> None:
        self.fit, self.cohorts, bound = fit, Cohorts(fit), fit.bound
        self.curves = find(expression.node, ["curve"])
        self._names = {curve: Node("param", (), str(k)) for k, curve in enumerate(self.curves)}
        self._measures = [
            measure_of(bound, _NAMES.get(c.value[0], c.value[0]), c.value[1]) for c in self.curves
        ]
        self._populations = [
            self.cohorts.averaged(_given(bound, expression, curve), span=expression.span_of(curve))
            for curve in self.curves
        ]
        times = [self._named(expression, curve.args[0]) for curve in self.curves]
        declared = self._declared = self._named(expression, expression.node)
        self._times, self._formula = [*map(self._free, times)], self._free(declared)
        ranges = {
            name: assume(name, _range_of_curve(measure, at))
            for name, measure, at in zip(self._names.values(), self._measures, self._times, strict=True)
        }
        shape = simplify(substitute(bound.ledger.with_ranges(declared), ranges))
        self.range = range_of(shape)
        self._is_difference = (
            shape.op == "sum" and len(shape.args) > 1 and self.range.low < 0 < self.range.high
        )
        self._notes: list[str] = []

    @property
    def scale(self) -> Range:
        """The range that its interval's scale opens out. A difference keeps the plain one."""
        return Range() if self._is_difference else self.range

    def _named(self, expression: Expression, part: Node) -> Node:
        return substitute(self.fit.bound.resolver.number(expression, part), self._names)

    def _free(self, node: Node) -> Node:
        ledger, result, effects = self.fit.bound.ledger, self.fit.result, {}
        if isinstance(result, Estimate) and result.effects is not None:
            for coef in find(node, ["coef"]):
                if (place := coef.value - ledger.size) >= 0:
                    mean, sd = map(const, result.effects[:, place])
                    effects[ledger.to_free(coef)] = self.cohorts.effect(
                        ledger.block_at(coef.value), mean, sd, place
                    )
        return simplify(substitute(ledger.to_free(node), effects))

    def quantity(self) -> Quantity:
        result, where = self.fit.result, ""
        if isinstance(result, Estimate):
            found = self._by_delta_method(result)
        else:
            draws = self.jet(self.cohorts.points, sloped=False, careful=True)
            found = of_draws(draws.reshape(*result.draws.shape[:2], 1), self.fit.level)[0]
            where = f"in {np.mean(~np.isfinite(draws)):.1%} of the draws, "
        if np.isfinite(found.estimate):
            return found
        plain = "infinite" if np.isinf(found.estimate) else "undefined"
        return replace(found, note=where + (self._notes[0] if self._notes else plain))

    def _by_delta_method(self, result: Estimate) -> Quantity:
        points, spread, level = self.cohorts.points, self.cohorts.spread, self.fit.level
        if self._formula.op == "param" and self._measures[-1].through_cumhaz:
            jet = self.jet(points, True, [*self._measures[:-1], Measure("cumhaz")], careful=True)
            return from_cumhaz(band_of(jet, spread, level, 0), self._measures[-1].what).quantities()[0]
        jet = self.jet(points, sloped=True, careful=True)
        band = band_of(jet, spread, level, self.scale.low, self.scale.high)
        if band.se[0] == 0 and jet[1 : 1 + len(result.held)][result.held].any():
            return Quantity(self._on_bound(result, jet), note="rests on a parameter that is on its bound")
        lower, upper = np.clip([band.lower, band.upper], self.range.low, self.range.high)
        return replace(band, lower=lower, upper=upper).quantities()[0]

    def _on_bound(self, result: Estimate, jet: Floats) -> float:
        """The free scale only nears a bound, so plain arithmetic is done again on the bound itself."""
        if self.curves or len(jet) > 1 + len(result.point):
            return float(jet[0, 0])
        values = declared_point(self.fit.bound.ledger, result)
        return float(evaluate(self._declared, lambda coef: values[coef.value]))

    def jet(
        self, points: Floats, sloped: bool, measures: list[Measure] | None = None, careful: bool = False
    ) -> Floats:
        """To be `careful` is to settle each quadrature, and to check the sign of each hazard."""
        known: dict[Node, Floats] = {}
        for k, (name, measure) in enumerate(
            zip(self._names.values(), measures or self._measures, strict=True)
        ):
            population = replace(self._populations[k], points=points, sloped=sloped)
            at = _arithmetic(self._times[k], points, sloped, known)
            central = np.median(population.values(at), axis=0)
            if careful:
                progress.update("working out the reports")
                population = self._populations[k] = measure.settle(population, _FIRST, central)
            if self._times[k].needs & PARAMETERS:
                known[name] = _at_moving_time(measure, population, at)
            else:
                known[name] = measure(population, _FIRST, central)
            if careful:
                turning = turning_time(population, _FIRST, measure.horizon(population, central, known[name]))[
                    0
                ]
                if not np.isnan(turning):
                    raise FitError(Diagnostic(turns_negative(turning)))
                if measure.what in NEVER and np.isinf(population.values(known[name])).any():
                    self._notes.append(NEVER[measure.what])
        return _arithmetic(self._formula, points, sloped, known)


def _range_of_curve(measure: Measure, at: Node) -> Range:
    if measure.what == "rmst" and at.op == "const":
        return Range(0, at.value)
    return Range(0, 1) if measure.what in ("survival", "incidence") else POSITIVE


def _at_moving_time(measure: Measure, population: Population, at: Floats) -> Floats:
    """Where the time is itself estimated, as in `S(quantile(0.5, arm = "A"), arm = "B")`."""
    if not population.sloped:
        return measure(population.by_draw(), np.arange(len(at)), at[:, 0]).T
    jet = measure(population, _FIRST, at[0])
    if 0 < at[0, 0] < np.inf:
        nudged = at[0, 0] * np.array([1 - _NUDGE, 1 + _NUDGE])
        before, after = measure(population.plain(), _FIRST.repeat(2), nudged)[0]
        jet[1:] += at[1:] * (after - before) / (nudged[1] - nudged[0])
    return jet


def _arithmetic(formula: Node, points: Floats, sloped: bool, known: dict[Node, Floats]) -> Floats:
    def supply(leaf: Node) -> Floats:
        return points[:, leaf.value, None] if leaf.op == "coef" else known[leaf][: len(points)]

    jet = np.zeros((1 + points.shape[1] if sloped else len(points), 1))
    jet[: len(points)] = evaluate(formula, supply)
    for leaf, slope in _slopes(formula) if sloped else []:
        if leaf.op == "coef":
            jet[1 + leaf.value] += np.ravel(evaluate(slope, supply))
        else:
            jet[1:] += evaluate(slope, supply) * known[leaf][1:]
    return jet


@lru_cache(maxsize=256)
def _slopes(formula: Node) -> list[tuple[Node, Node]]:
    return [(leaf, derivative(formula, leaf)) for leaf in find(formula, ["coef", "param"])]

"""Survival, hazard, incidence, quantiles and restricted means of a population, as jets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hazardlang.answers.area import Integrand, area
from hazardlang.answers.ends import final_area, final_cumhaz, final_hazard
from hazardlang.answers.population import Population
from hazardlang.answers.roots import reach
from hazardlang.arrays import Floats, Ints
from hazardlang.bind.observations import evenly
from hazardlang.diagnostics import Diagnostic, FitError
from hazardlang.estimate.objective import in_shares
from hazardlang.ir.ranges import range_of
from hazardlang.kernel.quadrature import FINEST_LEVEL

_FINEST_GRID, _GOOD_ENOUGH = 8, 1e-4
_BLOCK_ROWS = 16_384
# Where the hazard's sign is checked, as shares of the way to an answer.
_LOOKS = np.array([1 / 8, 1 / 4, 1 / 2, *range(1, 9)]) / 8
_STRAY = 0.025  # the share of a posterior's draws whose hazard may be negative, which no interval reaches


@dataclass(frozen=True)
class Measure:
    """`cause` is a place among the model's hazards. Use it under `np.errstate(all="ignore")`."""

    what: str
    cause: int | None = None

    @property
    def through_cumhaz(self) -> bool:
        """Whether it is a function of H alone, whose interval then gives its own."""
        return self.what == "survival" or (self.what == "incidence" and self.cause is None)

    def __call__(self, population: Population, who: Ints, at: Floats) -> Floats:
        """`at` is a time for each cohort in `who`, or a share for a quantile."""
        if self.through_cumhaz:
            spent = _cumhaz(population, who, at, None)
            jet = _survival(population, spent)
            if self.what == "incidence":
                jet = -jet
                population.values(jet)[:] = -np.expm1(-population.values(spent))
            return jet
        return _MEASURES[self.what](population, who, at, self.cause)

    def settle(self, population: Population, who: Ints, at: Floats) -> Population:
        """With its quadrature fine enough that doubling it changes nothing, on a sample of the questions."""
        knobs = {"level": FINEST_LEVEL} if population.approximate else {}
        knobs |= {"fineness": _FINEST_GRID // len(population.variates) + 1} if population.variates else {}
        if not knobs or not len(who):
            return population
        sample = np.unique([*evenly(len(who), 24), at.argmin(), at.argmax()])
        measure = partial(Measure("cumhaz") if self.through_cumhaz else self, who=who[sample], at=at[sample])
        small, tolerance = population.thinned(32, 8), 10 * population.tolerance
        coarse = measure(small)
        for knob, finest in knobs.items():
            while True:
                finer = replace(small, **{knob: getattr(small, knob) + 1})
                fine = measure(finer)
                if np.allclose(coarse, fine, tolerance, 0, equal_nan=True):
                    break
                if getattr(finer, knob) >= finest:
                    if not np.allclose(coarse, fine, max(tolerance, _GOOD_ENOUGH), 0, equal_nan=True):
                        cause = "the integral behind it does not settle, and may be infinite"
                        raise FitError(Diagnostic(cause, "ask about an earlier time"))
                    small, coarse = finer, fine
                    break
                small, coarse = finer, fine
        return replace(population, level=small.level, fineness=small.fineness)

    def horizon(self, population: Population, at: Floats, jet: Floats) -> Floats:
        """How far in time each answer relies on the curve."""
        if self.what != "quantile":
            return at
        found: Floats = np.nan_to_num(np.median(population.values(jet), axis=0), nan=np.inf, posinf=np.inf)
        return found


def turning_time(population: Population, who: Ints, horizon: Floats, looks: Floats = _LOOKS) -> Floats:
    """About the first time up to `horizon` at which the hazard is negative, or NaN if there is none."""
    found = np.full(len(who), np.nan)
    doubtful = [k for k, cause in enumerate(population.curve.causes) if range_of(cause.hazard).low < 0]
    if not doubtful:
        return found
    some = replace(population, points=population.points[evenly(len(population.points), 80)], sloped=False)

    def look(starts: Sequence[int]) -> None:
        for start in starts:
            asked = start + np.flatnonzero(horizon[start : start + _BLOCK_ROWS] > 0)
            endless = np.isinf(horizon[asked])
            for k, share in reversed([*enumerate(looks)]):
                times = np.where(endless, population.typical * 3.0 ** (k - 1), horizon[asked] * share)
                for cause in doubtful:
                    negative = (some.hazard(who[asked], times, cause) * times < -1e-9).mean(axis=0) > _STRAY
                    found[asked[negative]] = times[negative]

    in_shares(look, range(0, len(who), _BLOCK_ROWS))
    found += population.origin(who)
    return found


def _survival(population: Population, spent: Floats) -> Floats:
    alive = np.exp(-population.values(spent))
    return np.vstack([alive, np.where(alive == 0, 0, -alive * spent[1:])]) if population.sloped else alive


def _cumhaz(population: Population, who: Ints, at: Floats, cause: int | None) -> Floats:
    def curve(population: Population, who: Ints, at: Floats) -> Floats:
        if cause is None:
            return population.cumhaz(who, at)
        if population.mixed:
            return area(population, who, at, partial(population.hazard, cause=cause), fades=False)
        return population.own_cumhaz(who, at, cause)

    if (inside := (at > 0) & (at < np.inf)).all():
        return curve(population, who, at)
    jet = np.tile(np.where(at == 0, 0, np.nan), (population.depth, 1))
    jet[:, inside] = curve(population, who[inside], at[inside])
    if (endless := np.isposinf(at)).any():
        jet[:, endless] = final_cumhaz(population, who[endless], curve, cause)
    return jet


def _hazard(population: Population, who: Ints, at: Floats, cause: int | None) -> Floats:
    if (inside := ((at >= 0) if population.entered else (at > 0)) & (at < np.inf)).all():
        return population.hazard(who, at, cause)
    jet = np.full((population.depth, len(who)), np.nan)
    jet[:, inside] = population.hazard(who[inside], at[inside], cause)
    for chosen, last in (
        (np.isposinf(at), population.far),
        ((at == 0) & ~inside, population.typical * 1e-100),
    ):
        if chosen.any():
            jet[:, chosen] = final_hazard(population, who[chosen], last, cause)
    return jet


def _density(population: Population, cause: int | None) -> Integrand:
    def density(who: Ints, times: Floats) -> Floats:
        spent, rate = population.both(who, times, cause)
        alive = np.exp(-population.values(spent))
        if population.sloped:
            rate = np.vstack([rate[:1], rate[1:] - rate[:1] * spent[1:]])
        return np.where(alive == 0, 0, alive * rate)

    return density


def _incidence(population: Population, who: Ints, at: Floats, cause: int | None) -> Floats:
    return np.where(at >= 0, area(population, who, at, _density(population, cause)), np.nan)


def _rmst(population: Population, who: Ints, at: Floats, cause: int | None) -> Floats:
    jet = area(population, who, at, lambda who, times: _survival(population, population.cumhaz(who, times)))
    if (endless := np.isposinf(at)).any():
        jet[:, endless] += final_area(population, who[endless])
    return np.where(at >= 0, jet, np.nan)


def _quantile(population: Population, who: Ints, at: Floats, cause: int | None) -> Floats:
    target, draws = np.where((at > 0) & (at < 1), -np.log1p(-at), np.nan), len(population.points)
    if (solved := population.solved(who, target)) is not None:
        return solved
    if draws > 1:
        pairs = (np.arange(draws)[:, None] * population.cohorts + who).ravel()
        return reach(population.by_draw(), pairs, np.tile(target, draws)).reshape(draws, -1)
    times = reach(population.plain(), who, target)
    jet = np.full((population.depth, len(who)), np.nan)
    jet[0] = times
    if population.sloped:
        inside = (times > 0) & (times < np.inf)
        slopes = population.cumhaz(who[inside], times[inside])[1:]
        jet[1:, inside] = -slopes / population.plain().hazard(who[inside], times[inside])
    return jet


_MEASURES = {
    "cumhaz": _cumhaz,
    "hazard": _hazard,
    "incidence": _incidence,
    "rmst": _rmst,
    "quantile": _quantile,
}

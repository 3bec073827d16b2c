"""Curves with their intervals: by the delta method for an estimate, and by draws for a posterior."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from operator import add, mul
from typing import TYPE_CHECKING, get_args

import numpy as np
from numpy.typing import ArrayLike

from hazardlang.answers.cohorts import Cohorts, problem_of
from hazardlang.answers.given import given_values
from hazardlang.answers.measures import Measure, turning_time
from hazardlang.answers.mixture import of_rows
from hazardlang.answers.population import Population
from hazardlang.answers.quantity import Band, What, posterior_band, wald_band
from hazardlang.arrays import Floats, Ints, Mask
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.resolve import find_level
from hazardlang.diagnostics import Diagnostic, UsageError, listing
from hazardlang.ir.node import DATA, ONE, TIME, Node, T, find
from hazardlang.ir.ranges import range_of
from hazardlang.ir.simplify import simplify
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.table import Table

if TYPE_CHECKING:
    from hazardlang.fit import Fit, Given

NEVER = {
    "quantile": "never reached, as the curve levels off before that share has had the event",
    "rmst": "the mean is infinite, as survival falls too slowly or levels off",
}


def measure_of(bound: BoundModel, what: str, cause: str | float | None) -> Measure:
    if what not in get_args(What):
        raise UsageError(Diagnostic(f"what cannot be {what!r}", f"use {listing(get_args(What), last='or')}"))
    if cause is None:
        return Measure(what)
    causes = tuple(name for name, _, _ in bound.hazards if name is not None)
    place = find_level(cause if isinstance(cause, str) else f"{cause:g}", causes) if causes else None
    if place is None:
        mend = f"the causes are {listing(causes)}" if causes else "it has one hazard: leave the cause out"
        raise UsageError(Diagnostic(f'the model has no cause "{cause}"', mend))
    if what not in ("hazard", "cumhaz", "incidence"):
        raise UsageError(Diagnostic(f"{what} takes no cause", "ask for incidence, hazard or cumhaz"))
    return Measure(what, place)


def checked_at(what: str, at: ArrayLike) -> Floats:
    try:
        numbers = np.array(at, dtype=np.float64).ravel()
    except (TypeError, ValueError):
        raise UsageError(Diagnostic(f"at must be numbers, but is {at!r}", "as in at=[1, 5, 10]")) from None
    if what == "quantile" and not (inside := (numbers > 0) & (numbers < 1)).all():
        cause = f"the share of a quantile must lie between 0 and 1, but is {numbers[~inside][0]:g}"
        raise UsageError(Diagnostic(cause, "the median is at 0.5"))
    if not (inside := numbers >= 0).all():
        raise UsageError(Diagnostic(f"a time must be 0 or more, but is {numbers[~inside][0]:g}"))
    return numbers


def band_of(
    jet: Floats, spread: Floats | None, level: float, low: float = -np.inf, high: float | Floats = np.inf
) -> Band:
    """Without a `spread`, the jet holds draws."""
    if spread is None:
        return posterior_band(jet, level)
    pushed = spread.T @ jet[1:]
    se = np.where(np.isfinite(jet[0]), np.sqrt(np.einsum("kq,kq->q", pushed, pushed)), np.nan)
    return wald_band(jet[0], se, level, low, high)


def measure_band(
    measure: Measure, population: Population, who: Ints, at: Floats, spread: Floats | None, level: float
) -> tuple[Band, Floats]:
    """With how far in time each answer relies on the curve."""
    if spread is not None and measure.through_cumhaz:
        return from_cumhaz(
            band_of(Measure("cumhaz")(population, who, at), spread, level, 0), measure.what
        ), at
    jet = measure(population, who, at)
    high = at if measure.what == "rmst" else 1.0 if measure.what == "incidence" else np.inf
    return band_of(jet, spread, level, 0, high), measure.horizon(population, at, jet)


def from_cumhaz(spent: Band, what: str) -> Band:
    extinct = np.isposinf(spent.estimate)
    lower, upper = (np.where(extinct, np.inf, end) for end in (spent.lower, spent.upper))
    alive = np.exp(-spent.estimate)
    se = np.where(alive == 0, 0, alive * spent.se)
    if what == "survival":
        return Band(alive, se, np.exp(-upper), np.exp(-lower))
    return Band(-np.expm1(-spent.estimate), se, -np.expm1(-lower), -np.expm1(-upper))


def turns_negative(time: float) -> str:
    return f"the fitted hazard is negative at t = {time:.6g}, so the model says nothing from there on"


def curve_band(
    fit: Fit,
    what: str,
    times: ArrayLike,
    given: Given,
    rows: Ints | Mask | None,
    cause: str | None,
    versus: Given | None,
) -> Band:
    measure, at, cohorts = measure_of(fit.bound, what, cause), checked_at(what, times), Cohorts(fit)
    who = np.zeros(len(at), dtype=np.intp)
    settings = [given] if versus is None else [given, versus]
    made = [cohorts.averaged(given_values(fit.bound, setting), rows) for setting in settings]
    with np.errstate(all="ignore"):
        populations = [measure.settle(cohorts.ready(population), who, at) for population in made]
        if versus is None:
            band, horizon = measure_band(measure, populations[0], who, at, cohorts.spread, fit.level)
        else:
            top, bottom = (measure(population, who, at) for population in populations)
            ratio = top / populations[0].values(bottom)
            if populations[0].sloped:
                ratio[1:] -= ratio[0] * bottom[1:] / bottom[0]
            band, horizon = (
                band_of(ratio, cohorts.spread, fit.level, 0),
                measure.horizon(populations[0], at, top),
            )
        found = [turning_time(p, who[:1], horizon.max(initial=0, keepdims=True)) for p in populations]
        found += [turning_time(p, who, horizon, looks=np.ones(1)) for p in populations]
    if np.isnan(turning := np.fmin.reduce(np.hstack(found), initial=np.nan)):
        return replace(band, notes=(NEVER[what],) if what in NEVER and np.isinf(band.estimate).any() else ())
    estimate, se, lower, upper = (np.where(horizon >= turning, np.nan, array) for array in band.arrays)
    return Band(estimate, se, lower, upper, (turns_negative(turning),))


def cumhaz_of_rows(fit: Fit, times: ArrayLike) -> Floats:
    observations = problem_of(fit, "give residuals").observations
    entry, cohorts, measure = observations.roles.entry, Cohorts(fit), Measure("cumhaz")
    elapsed = np.maximum(checked_at("cumhaz", times) - (0 if entry is None else entry), 0)
    found = np.empty(observations.size)
    with np.errstate(all="ignore"):
        for rows, made in [
            *cohorts.each(observations.table(fit.bound.facts), fit.bound.ledger.random, entry)
        ]:
            who, at = np.arange(len(rows)), elapsed[rows]
            population = measure.settle(cohorts.ready(made).thinned(0, 100), who, at)
            found[rows] = measure(population, who, at).mean(axis=0)
    return found


def varying_terms(fit: Fit, times: ArrayLike) -> dict[str, Band]:
    at, ledger, cohorts = checked_at("hazard", times), fit.bound.ledger, Cohorts(fit)
    table, spread, bands = Table(len(at)).extend({T: at}), cohorts.spread, {}
    with np.errstate(all="ignore"):
        for label, node in _varying(fit.bound).items():
            kernel = Kernel(simplify(ledger.to_free(node)), table, 1)
            jet = of_rows(kernel, cohorts.points, spread is not None, (len(at), 1)).alone()
            span = range_of(kernel.expression)
            bands[label] = band_of(jet, spread, fit.level, span.low, span.high)
    return bands


def _varying(bound: BoundModel) -> Mapping[str, Node]:
    """Parameters indexed by time, and the coefficients of a predictor's covariates that change with it."""
    found: dict[str, Node] = {}
    for block in bound.ledger.blocks.values():
        if block.random or not block.use.needs & TIME:
            continue
        if block.use.op == "pick":
            found |= {} if find(block.use, ["column"]) else {block.name: block.use}
            continue
        terms: dict[frozenset[Node], dict[int, Node]] = {}
        for dot in find(block.use, ["dot"]):
            for position, column in zip(dot.value, dot.args, strict=True):
                fixed = frozenset(factor for factor in _factors(column) if factor.needs & DATA)
                moving = [factor for factor in _factors(column) if not factor.needs & DATA]
                terms.setdefault(fixed, {})[position] = reduce(mul, moving, ONE)
        for fixed, columns in terms.items():
            if fixed and not any(f.needs & TIME for f in fixed) and any(c.needs for c in columns.values()):
                label = (block.labels or ())[min(columns) - block.first]
                name = ":".join(part for part in label.split(":") if not re.search(r"\bt\b", part)) or label
                found[f"{block.name}[{name}]"] = reduce(
                    add, (Node("coef", (), k) * c for k, c in columns.items())
                )
    return found


def _factors(node: Node) -> list[Node]:
    return [factor for arg in node.args for factor in _factors(arg)] if node.op == "*" else [node]

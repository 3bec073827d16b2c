"""The curves at time 0 and at infinity, where no formula is evaluated: each is followed there instead."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from hazardlang.answers.population import Population
from hazardlang.arrays import Floats, Ints

Course = Callable[[Population, Ints, Floats], Floats]

_NOBODY_LEFT = 30  # as a value of H


def final_hazard(population: Population, who: Ints, last: float, cause: int | None) -> Floats:
    """Where h is heading, along times that run out to `last`."""
    course = partial(Population.hazard, cause=cause)
    ladder, seen = _follow(population, who, last, course)
    flat = np.abs(seen[-1] - seen[-2]) <= 1e-5 * np.abs(seen[-2])
    value = np.where(flat, seen[-1], np.where(seen[-1] >= seen[-2], np.inf, 0 * seen[-1]))
    return _with_slopes(population, who, course, ladder, seen, value)


def final_cumhaz(population: Population, who: Ints, course: Course, cause: int | None) -> Floats:
    """Finite if t h(t) dies away, infinite if it does not, and NaN if it falls too slowly to tell."""
    ladder, seen = _follow(population, who, population.far, course)
    before, pace = (t * population.plain().hazard(who, np.full(len(who), t), cause) for t in ladder[-2:])
    decay = np.log(before / pace) / np.log(ladder[-1] / ladder[-2])
    rest = np.where((pace == 0) | (seen[-1] == seen[-2]), 0, np.where(decay > 1e-6, pace / decay, np.inf))
    unclear = np.where(np.isinf(rest) | (seen[-1] > _NOBODY_LEFT), np.inf, np.nan)
    value = np.where(rest <= 1e-2 * seen[-1], seen[-1] + rest, unclear)
    return _with_slopes(population, who, course, ladder, seen, value)


def final_area(population: Population, who: Ints) -> Floats:
    """The area under S past `far`, where it has either vanished or falls as a power of t."""
    far = population.far
    spent, rate = population.both(who, np.full(len(who), far))
    alive, excess = np.exp(-population.values(spent)), far * population.values(rate) - 1
    jet = far * alive / excess
    if population.sloped:
        jet = np.vstack([jet, -jet * (spent[1:] + far * rate[1:] / excess)])
    return np.where(alive > 1e-200, np.where(excess > 1e-9, jet, np.inf), 0)


def _follow(population: Population, who: Ints, last: float, course: Course) -> tuple[Floats, Floats]:
    """Some times on the way to `last`, and the values there. One that overflows keeps the one before."""
    ladder = population.typical * (last / population.typical) ** (0.5 ** np.arange(5, -1, -1))
    seen = np.array([course(population.plain(), who, np.full(len(who), time)) for time in ladder])
    for k in range(1, len(seen)):
        seen[k] = np.where(np.isnan(seen[k]), np.where(seen[k - 1] > 700, np.inf, seen[k - 1]), seen[k])
    return ladder, seen


def _with_slopes(
    population: Population, who: Ints, course: Course, ladder: Floats, seen: Floats, value: Floats
) -> Floats:
    if not population.sloped:
        return value
    # The gradient is taken as soon as the curve has arrived, before any part of it overflows.
    arrived = (np.abs(seen - seen[-1]) <= 1e-12 * np.abs(seen[-1])).argmax(axis=0)[0]
    slopes = course(population, who, ladder[arrived])[1:]
    return np.vstack([value, np.where((value == 0) | np.isinf(value), 0, slopes)])

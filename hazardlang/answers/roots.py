"""The time at which the cumulative hazard reaches a value: a quantile, or a simulated event."""

from __future__ import annotations

import math

import numpy as np

from hazardlang.answers.population import Population
from hazardlang.arrays import Floats, Ints

_ITERATIONS, _EARLIEST, _CLOSE = 200, -500, 1e-8


def reach(population: Population, who: Ints, target: Floats) -> Floats:
    """At one point, and infinite where it never does. Newton's method on log H by log t, in a bracket."""
    typical, latest = population.typical, math.log(population.far / population.typical)
    found, live = np.full(len(who), np.nan), np.arange(len(who))
    x, low, high = (np.full(len(who), start) for start in (0.0, -np.inf, np.inf))
    moved, undefined = np.full(len(who), np.inf), np.zeros(len(who), dtype=np.bool_)
    for _ in range(_ITERATIONS):
        times = typical * np.exp(x)
        spent, rate = (jet[0] for jet in population.both(who[live], times))
        early = spent < target[live]
        low, high = np.where(early, x, low), np.where(early, high, x)
        undefined = np.where(early, undefined, np.isnan(spent))
        gap = np.log(target[live] / spent)
        newton = gap * spent / (rate * times)
        # With one side open, strides grow, but not so fast as to leap over where the curve is sound.
        stride = 3 + np.abs(x)
        bracketed = np.isfinite(high - low)
        sound = (
            (x + newton >= low)
            & (x + newton <= high)
            & (np.abs(newton) <= np.where(bracketed, moved, stride))
        )
        sound &= np.isfinite(rate) & ((x + newton != x) | (np.abs(gap) < 1e-4))
        step = np.where(
            sound, newton, np.where(bracketed, (low + high) / 2 - x, np.where(early, stride, -stride))
        )
        never, at_once = early & (x >= latest), ~early & (x <= _EARLIEST)
        arrived = sound & (np.abs(step) < _CLOSE) & (np.abs(gap) < 1e-4)
        done = arrived | (high - low < 1e-15 * stride)
        x = np.clip(x + step, _EARLIEST, latest)
        # A bracket can also close on the edge of where H is undefined, which is no root.
        met = arrived | (done & ~undefined)
        found[live[met]] = typical * np.exp(x[met])
        found[live[never]], found[live[at_once & ~np.isnan(spent)]] = np.inf, 0
        going = ~(done | never | at_once)
        if not going.any():
            break
        moved = np.where(bracketed, 0.7 * np.abs(step), np.inf)
        live, undefined = live[going], undefined[going]
        x, low, high, moved = (array[going] for array in (x, low, high, moved))
    return found

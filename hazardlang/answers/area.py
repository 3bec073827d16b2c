"""Integrals over time of a population's curves, refined wherever they are not yet accurate.

The variable is u, with t = typical * sinh(u) ^ 4. That softens a singularity at 0, and is the log
of t far out, so that one rule reaches from a moment to an eternity.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np

from hazardlang.answers.population import Population
from hazardlang.arrays import Floats, Ints
from hazardlang.ir.kinks import kinks_of
from hazardlang.kernel.table import tally

Integrand = Callable[[Ints, Floats], Floats]

_STAGES = (0, 1.5, 3, 6, 12, math.inf)
_NODES, _ROUNDS, _MOST_PANELS, _BLOCK_VALUES = 20, 200, 4_000, 1_000_000
_EXTINCT = 50  # H, beyond the log of the time, at which nobody is left to count


def area(population: Population, who: Ints, span: Floats, integrand: Integrand, fades: bool = True) -> Floats:
    """From 0 to `span`, or to `far` if that is infinite. An integrand that `fades` has S for a factor."""
    typical = population.typical
    ends = _to_u(np.where(np.isinf(span), population.far, span) / typical)
    kinks = [t.value for c in population.curve.causes for t in kinks_of(c.hazard).times if t.op == "const"]
    total, live = np.zeros((population.depth, len(who))), np.arange(len(who))
    for low, high in pairwise(_STAGES):
        live = live[ends[live] > low]
        if fades and low and len(live):
            ratio = math.sinh(low) ** 4
            spent = population.plain().cumhaz(who[live], np.full(len(live), typical * ratio))
            live = live[~(spent > _EXTINCT + math.log(ratio)).all(axis=0)]
        if not len(live):
            break
        stop = np.minimum(ends[live], high)[:, None]
        inner = _to_u(np.fmax(np.sort(kinks) - population.origin(who[live])[:, None], 0) / typical)
        edges = np.hstack([np.full_like(stop, low), np.clip(inner, low, stop), stop])
        owner, piece = np.nonzero(edges[:, 1:] > edges[:, :-1])
        _refine(population, who, integrand, total, live[owner], edges[owner, piece], edges[owner, piece + 1])
    return total


def _to_u(ratio: Floats) -> Floats:
    u: Floats = np.arcsinh(ratio**0.25)
    return u


def _refine(
    population: Population,
    who: Ints,
    integrand: Integrand,
    total: Floats,
    owner: Ints,
    low: Floats,
    high: Floats,
) -> None:
    """Adds each panel to its owner's total, halving those that are rough. What never settles is NaN."""
    step = max(1, _BLOCK_VALUES // (_NODES * population.depth))
    for _ in range(_ROUNDS):
        blocks = (slice(first, first + step) for first in range(0, len(owner), step))
        found = [_panels(population, who[owner[b]], integrand, low[b], high[b]) for b in blocks]
        parts, errors = (np.hstack(arrays) for arrays in zip(*found, strict=True))
        size = np.abs(population.values(total)) + tally(owner, np.abs(population.values(parts)), len(who))
        rough = (errors > population.tolerance * size[:, owner]).any(axis=0)
        total += tally(owner[~rough], parts[:, ~rough], len(who)) if not rough.all() else 0
        if not rough.any():
            return
        owner, low, high = owner[rough], low[rough], high[rough]
        if np.bincount(owner).max() > _MOST_PANELS:
            break
        middle = (low + high) / 2
        owner, low, high = np.tile(owner, 2), np.hstack([low, middle]), np.hstack([middle, high])
    total[:, owner] = np.nan


def _panels(
    population: Population, who: Ints, integrand: Integrand, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    nodes, weights, roughness = _rule()
    width = (high - low)[:, None]
    sinh = np.sinh(low[:, None] + width * nodes)
    times = population.typical * sinh**4
    jets = integrand(who.repeat(_NODES), times.ravel()).reshape(-1, len(who), _NODES)
    jets = jets * (4 * width * times * np.sqrt(1 + sinh**-2))
    return jets @ weights, np.abs(population.values(jets) @ roughness).sum(axis=-1)


@cache
def _rule() -> tuple[Floats, Floats, Floats]:
    """Gauss-Legendre on (0, 1). The last two Legendre coefficients say how much it has missed."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    highest = np.polynomial.legendre.legvander(nodes, _NODES - 1)[:, -2:]
    return (nodes + 1) / 2, weights / 2, highest * weights[:, None]

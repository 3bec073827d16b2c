"""What the rows say with no model: Kaplan-Meier, Nelson-Aalen, Aalen-Johansen and Turnbull.

SciPy's `ecdf` takes neither delayed entry, weights nor intervals, so these are written out.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hazardlang.arrays import Floats, Ints, Mask
from hazardlang.bind.observations import Observations
from hazardlang.kernel.table import tally

_MOST_CELLS = 400
_MOST_SWEEPS, _SETTLED = 3_000, 1e-8


def _spread_out(times: Floats, most: int) -> Ints:
    """The places of at most `most` ordered times, with no wide gap by rank, by time or in either tail."""
    size = len(times)
    if size <= most:
        return np.arange(size)
    by_rank, tail = np.linspace(0, size - 1, most // 2), np.geomspace(1, size / 2, most // 8)
    by_time = np.searchsorted(times, np.linspace(times[0], times[-1], most // 4))
    return np.unique(np.concatenate([by_rank, by_time, tail - 1, size - tail]).round().astype(np.intp))


@dataclass(frozen=True)
class Steps:
    """A curve that changes to each of `values` somewhere between the matching `starts` and `times`."""

    starts: Floats
    times: Floats
    values: Floats
    initial: float

    def at(self, times: Floats) -> Floats:
        return np.append(self.initial, self.values)[np.searchsorted(self.times, times, side="right")]

    def thinned(self, most: int) -> Steps:
        kept = _spread_out(self.times, most)
        return Steps(self.starts[kept], self.times[kept], self.values[kept], self.initial)

    def outline(self, first: float, last: float) -> tuple[Floats, Floats]:
        """The corners of its graph."""
        x = np.r_[first, np.column_stack([self.starts, self.times]).ravel(), last]
        return x, np.repeat(np.append(self.initial, self.values), 2)


@dataclass(frozen=True)
class Outcomes:
    """Each event lies in (lower, upper], or at `lower` if they are equal. It is seen in (entry, until]."""

    lower: Floats
    upper: Floats
    entry: Floats
    until: Floats
    weight: Floats
    count: Floats
    cause: Ints

    @classmethod
    def of(cls, observations: Observations) -> Outcomes:
        roles, size = observations.roles, observations.size

        def otherwise(values: Floats | None, default: float) -> Floats:
            return np.full(size, default) if values is None else values

        until = otherwise(roles.until, np.inf)
        upper = np.where(roles.exact, roles.time, np.inf) if roles.upper is None else roles.upper
        return cls(
            roles.time,
            np.minimum(upper, until),
            otherwise(roles.entry, 0.0),
            until,
            otherwise(observations.weights, 1.0),
            otherwise(roles.count, 1.0),
            np.full(size, -1) if roles.cause is None else roles.cause,
        )

    def take(self, rows: Ints) -> Outcomes:
        return Outcomes(*(getattr(self, name)[rows] for name in self.__dataclass_fields__))

    @cached_property
    def exact(self) -> Mask:
        found: Mask = self.lower == self.upper
        return found

    @cached_property
    def simple(self) -> bool:
        """Whether the product-limit estimate applies: nothing but exact and right-censored times."""
        return bool((self.exact | np.isinf(self.upper)).all() and np.isinf(self.until).all())

    @property
    def name(self) -> str:
        return "Kaplan–Meier" if self.simple else "Turnbull"

    @cached_property
    def last(self) -> float:
        return float(np.where(np.isfinite(self.upper), self.upper, self.lower).max())

    def at_risk(self, times: Floats, weight: Floats) -> Floats:
        """Those who entered before each of the ordered `times`, or at 0, and had not left before it."""

        def reaching(ends: Floats, own: Floats) -> Floats:
            order = np.argsort(ends)
            remaining = np.append(np.cumsum(own[order][::-1])[::-1], 0)
            return remaining[np.searchsorted(ends[order], times)]

        late = self.entry > 0
        return reaching(self.lower, weight) - reaching(self.entry[late], weight[late])

    @cached_property
    def _jumps(self) -> tuple[Floats, Ints, Floats, Floats]:
        """The distinct event times, each event's place among them, the weight at risk, and the hazard."""
        times, places = np.unique(self.lower[self.exact], return_inverse=True)
        events = np.bincount(places, self.weight[self.exact], len(times))
        exposed = np.maximum(self.at_risk(times, self.weight), events)  # equal, but for rounding
        return times, places, exposed, events / exposed

    @cached_property
    def survival(self) -> Steps:
        """Given that the event falls after the first entry, and by the last `until`."""
        if not self.simple:
            return _turnbull(self)
        times, _, _, hazard = self._jumps
        return Steps(times, times, np.cumprod(1 - hazard, dtype=np.float64), 1.0)

    @cached_property
    def cumhaz(self) -> Steps:
        if self.simple:
            return replace(self.survival, values=np.cumsum(self._jumps[3]), initial=0.0)
        return minus_log(self.survival)

    def incidence(self, cause: int) -> Steps:
        """Needs simple outcomes, each with a known cause."""
        times, places, exposed, _ = self._jumps
        own = np.bincount(places, (self.weight * (self.cause == cause))[self.exact], len(times))
        return Steps(times, times, np.cumsum(np.append(1, self.survival.values[:-1]) * own / exposed), 0.0)

    def rates(self, cause: int | None) -> tuple[Floats, Floats] | None:
        """Edges that share the events out evenly, and the events per unit of time at risk between them."""
        counts = self.exact if cause is None else self.exact & (self.cause == cause)
        if not counts.any():
            return None
        times, pieces = self.lower[counts], int(np.clip(np.sqrt(self.count[counts].sum()) / 2, 1, 16))
        shares = np.arange(1, pieces) / pieces
        inner = np.quantile(times, shares, weights=self.weight[counts], method="inverted_cdf")
        edges = np.unique(np.r_[self.entry.min(), inner, self.last])
        events = np.bincount(np.searchsorted(edges, times) - 1, self.weight[counts], len(edges) - 1)
        lived = [
            self.weight @ (np.minimum(self.lower, edge) - np.minimum(self.entry, edge)) for edge in edges
        ]
        return edges, events / np.maximum(np.diff(lived), np.finfo(float).tiny)


def minus_log(survival: Steps) -> Steps:
    """Up to where survival reaches 0."""
    kept = survival.values > 1e-12
    values = -np.log(survival.values[kept])
    return Steps(survival.starts[kept], survival.times[kept], values, -float(np.log(survival.initial)))


def _turnbull(outcomes: Outcomes) -> Steps:
    """The self-consistent estimate, over cells between the times in the data, or a grid if those are many."""
    ends = np.concatenate([outcomes.lower, outcomes.upper, outcomes.entry, outcomes.until])
    edges = np.unique(ends[(ends > 0) & np.isfinite(ends)])
    edges = np.r_[0, edges[_spread_out(edges, _MOST_CELLS)], np.inf]
    size = len(edges)

    def spans(low: Floats, high: Floats) -> tuple[Ints, Ints, Floats]:
        """Each distinct run of cells, as the edges round it, with the weight of the rows that have it."""
        stop = np.searchsorted(edges, high)
        start = np.minimum(np.searchsorted(edges, low), stop - 1)
        totals = tally(start * size + stop, outcomes.weight, size**2)
        found = np.flatnonzero(totals)
        return found // size, found % size, totals[found]

    def demand(mass: Floats, start: Ints, stop: Ints, weight: Floats) -> Floats:
        """For each cell, the sum over the runs that hold it of weight / probability."""
        below = np.append(0, np.cumsum(mass))
        share = weight / np.maximum(below[stop] - below[start], 1e-12)
        return np.cumsum(np.bincount(start, share, size) - np.bincount(stop, share, size))[:-1]

    events, windows = spans(outcomes.lower, outcomes.upper), spans(outcomes.entry, outcomes.until)
    # Mass can sit only in an innermost interval: from an opening to the very next closing.
    opens, closes = (np.isin(np.arange(size), np.r_[events[k], windows[1 - k]]) for k in (0, 1))
    marks = np.flatnonzero(opens | closes)
    innermost = opens[marks[:-1]] & closes[marks[1:]]
    firsts, lasts = marks[:-1][innermost], marks[1:][innermost]
    mass = np.zeros(size - 1)
    mass[lasts - 1] = 1 / len(lasts)
    for _ in range(_MOST_SWEEPS):
        seen = demand(mass, *windows)
        moved = mass * np.maximum(demand(mass, *events), 0) / np.where(seen > 0, seen, np.inf)
        moved /= moved.sum()
        mass, change = moved, np.abs(moved - mass).max()
        if change < _SETTLED:
            break
    values, times = np.append(np.cumsum(mass[::-1])[::-1], 0)[lasts], edges[lasts]
    starts = np.where(np.isin(times, outcomes.lower[outcomes.exact]), times, edges[firsts])
    kept = np.isfinite(times) & (mass[lasts - 1] > 1e-7)
    return Steps(starts[kept], times[kept], values[kept], 1.0)

"""Integrating out Gamma parameters that multiply the hazard, and drawing them back.

Given the rest, the log x of such a parameter has the log density `a x - r exp(x)`. Its integral is the
density at its peak times a function of `a` alone. So the sampler sees the whole density with x at its
peak, where the slope by x is 0 and the slopes by the rest are those of the integral.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.bind.ledger import Ledger
from hazardlang.estimate.penalty import PriorTerm
from hazardlang.ir.functions import log
from hazardlang.ir.node import ONE, call, role
from hazardlang.ir.simplify import simplify
from hazardlang.kernel.kernel import Kernel
from hazardlang.targets.pymc.terms import Term, add_up

_EVENTS = role("events")
_FAR = 30.0  # this far above its peak, the slope by x gives r to full precision


@dataclass(frozen=True)
class Conjugates:
    """`shapes` give `a`, `terms` are those that read the positions, and `above` is x far above its peak."""

    positions: Ints
    shapes: Sequence[Kernel]
    widths: Sequence[Term]
    terms: Sequence[Term]
    above: Floats

    @cached_property
    def _fixed_shapes(self) -> Floats | None:
        return None if any(len(shape.positions) for shape in self.shapes) else self._shapes(np.empty(0))

    def _shapes(self, point: Floats) -> Floats:
        return np.concatenate([np.empty(0), *(shape.values(point) for shape in self.shapes)])

    def conditional(self, point: Floats) -> tuple[Floats, Floats]:
        """`a` and log r. The point's own values at `positions` are overwritten."""
        point[self.positions] = self.above
        shapes = self._shapes(point) if self._fixed_shapes is None else self._fixed_shapes
        return shapes, np.log(shapes - add_up(self.terms, point)[1][self.positions]) - self.above

    def move_to_peak(self, point: Floats) -> None:
        if len(self.positions):
            shapes, log_rates = self.conditional(point)
            point[self.positions] = np.log(shapes) - log_rates

    def draw(self, point: Floats, random: np.random.Generator) -> None:
        if len(self.positions):
            shapes, log_rates = self.conditional(point)
            # A Gamma variate of small shape underflows, but its log is that of a larger one plus this.
            drop = random.standard_exponential(len(shapes)) / shapes
            point[self.positions] = np.log(random.standard_gamma(shapes + 1)) - drop - log_rates


def find_conjugates(
    ledger: Ledger, priors: Sequence[PriorTerm], terms: Sequence[Term], points: Sequence[Floats]
) -> Conjugates:
    """`terms` are the whole log posterior. The form is tested at `points`, however the model spells it."""
    used = set[int]().union(*(prior.inputs for prior in priors))
    chosen: list[PriorTerm] = []
    found = Conjugates(np.empty(0, dtype=np.intp), [], [], [], np.empty(0))
    for prior in priors:
        is_gamma = prior.family.name in ("Gamma", "Exponential") and not any(prior.cuts)
        is_leaf = is_gamma and used.isdisjoint(prior.positions.tolist())
        if is_leaf and (more := _conjugates(ledger, [*chosen, prior], terms, points)):
            chosen, found = [*chosen, prior], more
    return found


def _conjugates(
    ledger: Ledger, priors: Sequence[PriorTerm], terms: Sequence[Term], points: Sequence[Floats]
) -> Conjugates | None:
    positions = np.concatenate([prior.positions for prior in priors])
    terms = [term for term in terms if np.isin(term.kernel.positions, positions).any()]
    shapes = [ledger.to_free(prior.arguments[0]) if prior.family.name == "Gamma" else ONE for prior in priors]
    own = [Kernel(simplify(shape), prior.table, 0) for shape, prior in zip(shapes, priors, strict=True)]
    centre, events = points[0][positions], []

    def slopes(point: Floats, shift: Floats | float) -> Floats:
        moved = point.copy()
        moved[positions] = centre + shift
        return add_up(terms, moved)[1].take(positions)

    for point in points:
        a = slopes(point, -3 * _FAR)
        r = (a - slopes(point, _FAR)) / np.exp(_FAR)
        for shift in (0, 3 * np.cos(np.arange(len(positions)) + 1), -_FAR / 3, _FAR / 3):
            pull = r * np.exp(shift)
            if not (np.abs(slopes(point, shift) - a + pull) < 1e-9 * (a + pull)).all():
                return None
        events.append(a - np.concatenate([shape.values(point) for shape in own]))
    if not np.allclose(events, events[0], rtol=1e-9, atol=1e-9):
        return None

    totals, widths = [], []
    ends = np.cumsum([len(prior.offsets) for prior in priors])
    for prior, shape, counts in zip(priors, shapes, np.split(events[0], ends[:-1]), strict=True):
        table, total = prior.table.extend({_EVENTS: counts}), shape + _EVENTS
        totals.append(Kernel(simplify(total), table, 0))
        if len(totals[-1].positions):
            widths.append(
                Term(Kernel(simplify(call("lgamma", total) - total * log(total) + total), table, 1))
            )
    return Conjugates(positions, totals, widths, terms, centre + _FAR)

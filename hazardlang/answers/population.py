"""The hazard and cumulative hazard of a row, or of a mixture of rows and random effects.

Everything else follows from these two. Each comes as a *jet*: an array with a column for each
question asked. Its rows are the value at each posterior draw or, where it is `sloped`, the one
value and then its gradient. Whatever is linear can ignore the difference.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from hazardlang.answers.mixture import Term, mix, of_jets, of_rows
from hazardlang.answers.paired import Paired
from hazardlang.arrays import Floats, Ints
from hazardlang.bind.observations import evenly
from hazardlang.estimate.objective import in_shares
from hazardlang.estimate.problem import needs_quadrature
from hazardlang.ir.algebra import add, scale
from hazardlang.ir.integrate import TYPICAL_TIME
from hazardlang.ir.kinks import inverse_of
from hazardlang.ir.node import ZERO, Node, T, call
from hazardlang.ir.ranges import POSITIVE, assume
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.table import Table
from hazardlang.likelihood.curve import Curve
from hazardlang.likelihood.rows import ENTRY, TIME

_BLOCK_ROWS, _BLOCK_VALUES, _BLOCK_SLOPES = 16_384, 32_768, 2_000_000
_START, _STOP = assume(ENTRY, POSITIVE), assume(TIME, POSITIVE)
_LATE = 20  # typical times
_MIDDLE = assume(call("min", TIME, TYPICAL_TIME), POSITIVE)


@dataclass(frozen=True, eq=False)
class Population:
    """With `shares`, the table's rows are averaged into one cohort. Without, each row is its own.

    Questions name cohorts, and times since the cohort's ENTRY if it has `entered`. `variates` pairs
    the standard variate of each effect that is integrated out with its log density. `level` and
    `fineness` set the quadrature over time and over those. With `paired`, cohort `k` is at draw
    `k // cohorts`, so that each draw can be asked about a time of its own. Where the table is only a
    sample of the rows, `elsewhere` gives the `jets` of each part of them.
    """

    curve: Curve
    table: Table
    points: Floats
    shares: Floats | None = None
    variates: tuple[tuple[Node, Node], ...] = ()
    entered: bool = False
    sloped: bool = False
    tolerance: float = 1e-8
    level: int = 0
    fineness: int = 0
    paired: Paired | None = None
    elsewhere: Callable[[Population, Ints, Floats, list[Node]], list[list[Floats]]] | None = None

    @property
    def cohorts(self) -> int:
        return self.table.size if self.shares is None else 1

    @property
    def mixed(self) -> bool:
        return bool(self.variates) or self.shares is not None

    @property
    def depth(self) -> int:
        """The number of rows in a jet."""
        return 1 + self.points.shape[1] if self.sloped else len(self.points)

    @property
    def typical(self) -> float:
        """A time in the midst of the data, which keeps every search free of its unit."""
        return float(self.table.supply(TYPICAL_TIME))

    @property
    def approximate(self) -> bool:
        """Whether H depends on `level`."""
        return needs_quadrature(self.curve)

    @property
    def far(self) -> float:
        """As good as never."""
        return self.typical * (1e12 if self.approximate else 1e40)

    def values(self, jet: Floats) -> Floats:
        return jet[:1] if self.sloped else jet

    def origin(self, who: Ints) -> Floats:
        return self.table.take(who % self.cohorts).column(ENTRY) if self.entered else np.zeros(len(who))

    def plain(self) -> Population:
        return replace(self, sloped=False) if self.sloped else self

    def by_draw(self) -> Population:
        return replace(self, points=self.points[:1], paired=Paired(self.points))

    def thinned(self, members: int, draws: int) -> Population:
        """A small likeness, on which to try things out."""
        small = replace(self, points=self.points[evenly(len(self.points), draws)], sloped=False)
        if self.shares is None:
            return small
        rows = evenly(len(self.shares), members)
        return replace(small, table=self.table.take(rows), shares=self.shares[rows], elsewhere=None)

    def cumhaz(self, who: Ints, elapsed: Floats) -> Floats:
        return self._evaluate(who, elapsed, self._spent(elapsed), None)[0]

    def own_cumhaz(self, who: Ints, elapsed: Floats, cause: int) -> Floats:
        """Of one cause, where nothing is mixed."""
        return self._evaluate(who, elapsed, self._spent(elapsed, cause), None)[0]

    def hazard(self, who: Ints, elapsed: Floats, cause: int | None = None) -> Floats:
        spent = self._spent(elapsed) if self.mixed else None
        return self._evaluate(who, elapsed, spent, _hazard(self.curve, cause))[-1]

    def both(self, who: Ints, elapsed: Floats, cause: int | None = None) -> list[Floats]:
        """H of all causes, and h of this one."""
        return self._evaluate(who, elapsed, self._spent(elapsed), _hazard(self.curve, cause))

    def solved(self, who: Ints, target: Floats) -> Floats | None:
        """The time at which H reaches `target`, if a closed form gives it for every question."""
        time = (
            None if self.mixed or self.entered else inverse_of(_accumulated(self.curve, ZERO, T, None), _STOP)
        )
        if time is None:
            return None
        jet = self._evaluate(who, target, time)[0]
        return jet if np.isfinite(jet).all() and (self.values(jet) > 0).all() else None

    def _spent(self, elapsed: Floats, cause: int | None = None) -> Node:
        if self.approximate and not self.entered and (elapsed > _LATE * self.typical).any():
            # One rule from 0 to a very late time would step over where the hazard is.
            return add(
                *(_accumulated(self.curve, *ends, cause) for ends in ((ZERO, _MIDDLE), (_MIDDLE, _STOP)))
            )
        return _accumulated(self.curve, _START if self.entered else ZERO, _STOP, cause)

    @cached_property
    def _mass(self) -> Node:
        """What a member's share is multiplied by, in logs. The frail are less likely to have entered."""
        selection = scale(_accumulated(self.curve, ZERO, _START, None), -1) if self.entered else ZERO
        return add(selection, *(density for _, density in self.variates))

    @cached_property
    def _grid(self) -> tuple[Floats, Floats]:
        """Each variate's value at every node that matters, and the nodes' log weights."""
        nodes, weights, masses = np.empty((0, 1)), np.zeros(1), np.zeros(1)
        least = math.log(self.tolerance) - 5 * (1 + self.fineness)
        points = self.paired.draws if self.paired else self.points
        for variate, density in self.variates:
            z, widths = variate_grid(0.5 / 2**self.fineness)
            rows = evenly(self.table.size, 4)
            table = self.table.take(rows.repeat(len(z))).extend({variate: np.tile(z, len(rows))})
            found = Kernel(density, table, 0).values(points[evenly(len(points), 32)])
            mass = np.fmax.reduce(found.reshape(-1, len(z))) + np.log(widths)
            old, new = np.nonzero(masses[:, None] + mass > least)
            nodes = np.vstack([nodes[:, old], z[new]])
            weights, masses = weights[old] + np.log(widths[new]), masses[old] + mass[new]
        return nodes, weights

    def _evaluate(self, who: Ints, elapsed: Floats, *wanted: Node | None) -> list[Floats]:
        nodes = [node for node in (self._mass if self.mixed else None, *wanted) if node is not None]
        if not len(who):
            return [np.empty((self.depth, 0)) for _ in nodes[self.mixed :]]
        times = elapsed + self.origin(who) if self.entered else elapsed
        if self.elsewhere is None:
            return self.jets(who, times, nodes)[self.mixed :]
        parts = zip(*self.elsewhere(self, who, times, nodes), strict=True)
        return mix(*(of_jets(np.stack(jets, axis=-1), self.sloped) for jets in parts))[1:]

    def jets(self, who: Ints, times: Floats, nodes: list[Node]) -> list[Floats]:
        """Of these expressions, in blocks. In a mixture, they are the log mass, H, and perhaps h."""
        size = _BLOCK_ROWS // (8 << self.level if self.approximate else 1)
        size = max(16, min(size, _BLOCK_SLOPES // self.depth if self.sloped else size))
        members = np.arange(len(self._grid[1]) * (1 if self.shares is None else len(self.shares)))
        step = max(1, size // len(members))
        pieces = [members[first : first + size] for first in range(0, len(members), size)]
        blocks = [
            (slice(first, first + step), piece) for first in range(0, len(who), step) for piece in pieces
        ]

        def work(share: Sequence[tuple[slice, Ints]]) -> list[list[Floats]]:
            return [self._block(who[asked], times[asked], piece, nodes) for asked, piece in share]

        shares = [work(blocks)] if self.shares is None else in_shares(work, blocks)
        jets = [_joined(parts, 1) for parts in zip(*(b for share in shares for b in share), strict=True)]
        if len(pieces) == 1:
            return jets
        return mix(*(of_jets(jet.reshape(len(jet), -1, len(pieces)), self.sloped) for jet in jets))

    def _block(self, who: Ints, times: Floats, members: Ints, nodes: list[Node]) -> list[Floats]:
        """Some members of each cohort, mixed into one."""
        grid, log_weights = self._grid
        row, place = np.divmod(members, len(log_weights))
        shape, offset = (len(who), len(members)), log_weights[place]
        if self.shares is None:
            table = self.table.take((who % self.cohorts).repeat(len(members)))
        else:
            table, offset = self.table.take(np.tile(row, len(who))), offset + np.log(self.shares[row])
        table = table.extend(
            {
                variate: np.tile(z[place], len(who))
                for (variate, _), z in zip(self.variates, grid, strict=True)
            }
            | {TIME: times[0] if (times == times[0]).all() else times.repeat(len(members))}
        )
        if self.paired:
            nodes, table = self.paired.bind(nodes, table, (who // self.cohorts).repeat(len(members)))
        weighed = not self.mixed or nodes[0] is not ZERO
        kernels = [Kernel(node, table, int(self.sloped), level=self.level) for node in nodes[not weighed :]]
        chunks, step = [], max(1, _BLOCK_VALUES // table.size // (8 if self.approximate else 1))
        for first in range(0, len(self.points), step):
            terms = [of_rows(k, self.points[first : first + step], self.sloped, shape) for k in kernels]
            if self.mixed:
                mass = terms.pop(0) if weighed else Term(np.zeros(1))
                chunks.append(mix(Term(mass.value + offset, mass.pull), *terms))
            else:
                chunks.append([term.alone() for term in terms])
        return [_joined(parts, 0) for parts in zip(*chunks, strict=True)]


def variate_grid(step: float) -> tuple[Floats, Floats]:
    """A trapezoid rule whose nodes spread out with distance, so that it covers even Cauchy's tails."""
    even = step * np.arange(-(reach := round(22 / step)), reach + 1)
    return 2 * np.sinh(even), 2 * step * np.cosh(even)


def _joined(parts: Sequence[Floats], axis: int) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)


@lru_cache(maxsize=256)
def _accumulated(curve: Curve, start: Node, stop: Node, cause: int | None) -> Node:
    return curve.accumulated(start, stop, cause)


@lru_cache(maxsize=256)
def _hazard(curve: Curve, cause: int | None) -> Node:
    return curve.hazard(_STOP, cause)

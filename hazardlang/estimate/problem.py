"""A model and its rows, ready to be evaluated."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.observations import Observations, evenly
from hazardlang.estimate.objective import Objective, Part, RowPart, in_shares
from hazardlang.estimate.readings import expressions_of
from hazardlang.ir.node import ONE, TIME, ZERO, Node, T, find
from hazardlang.kernel.basis import Axes, Basis, choose_axes
from hazardlang.kernel.kernel import Kernel, design_matrix
from hazardlang.kernel.quadrature import is_exact
from hazardlang.kernel.table import Table
from hazardlang.likelihood.curve import Curve
from hazardlang.likelihood.rows import row_loglik

_Result = TypeVar("_Result")
BLOCK_ROWS = 65_536
_BASIS_ROWS, _MOST_BASIS_CELLS = 2_000, 2**23


class Problem:
    """Points are in the working coordinates of `basis`, which are linear in the ledger's free ones.

    `penalties` are added to the log-likelihood, as the priors are under `map`. With `declared`,
    the likelihood is a function of the declared values instead, and cannot be searched.
    """

    def __init__(self, bound: BoundModel, observations: Observations, declared: bool = False) -> None:
        self.bound, self.observations, self.ledger = bound, observations, bound.ledger
        self.table = observations.table(bound.facts)
        self.declared = declared
        self.level = 0  # of the quadrature that a search starts with
        self.lopsided = False  # whether a sample can miss a covariate altogether, as a rare one
        self.penalties: list[Part] = []
        # Dividing weights by their mean keeps every tolerance in units of one row's evidence.
        self.weight_scale = observations.mean_weight
        self._whole: dict[int, Objective] = {}

    @property
    def size(self) -> int:
        """The number of rows."""
        return self.observations.size

    @cached_property
    def curve(self) -> Curve:
        return self.bound.declared_curve if self.declared else self.bound.curve

    @property
    def sampled(self) -> bool:
        """Whether `observations` are only a sample of the rows, as they may be on a cluster."""
        return self.observations.size < self.size

    def over_parts(self, work: Callable[..., _Result], *arguments: Any) -> list[_Result]:
        """`work(part, *arguments)` for problems that together hold every row, each group whole."""
        return [work(self, *arguments)]

    @cached_property
    def basis(self) -> Basis:
        bounded = frozenset(k for positions, _ in self.ledger.bounded for k in positions.tolist())
        dots = [] if self.declared else _predictors(self.curve, bounded)
        blocks = [self._axes(dot, _BASIS_ROWS) for dot in dots]
        if self.size > _BASIS_ROWS and not all(axes.complete for axes in blocks):
            self.lopsided = True
            blocks = [self._axes(dot, _MOST_BASIS_CELLS // len(dot.args)) for dot in dots]
        return Basis(blocks)

    def _axes(self, dot: Node, rows: int) -> Axes:
        with np.errstate(all="ignore"):
            columns = design_matrix(dot, self.probe(rows)[1])
            finite = np.isfinite(columns.sum(axis=0))
            columns = (
                columns if finite.all() else columns[:, finite] if finite.any() else np.ones(columns.shape)
            )
            return choose_axes(dot.value, columns, dot.args[0].op == "const")

    @cached_property
    def approximate(self) -> bool:
        """Whether the likelihood depends on the level of quadrature."""
        if self.observations.roles.cause is not None and self.observations.roles.upper is not None:
            return True
        return needs_quadrature(self.curve)

    def probe(self, wanted: int) -> tuple[Ints, Table]:
        """Some rows, with `t` at the last time that each was seen."""
        rows = evenly(self.observations.size, wanted)
        times = self.observations.last_seen.take(rows)
        return rows, self.table.take(rows).extend(
            {T: np.where(times > 0, times, self.observations.typical_time)}
        )

    def likelihood(self, level: int = 0) -> Objective:
        """Over every row, and without the penalties."""
        if level not in self._whole:
            self._whole = {level: self._build(np.arange(self.size), self._weights, level)}
        return self._whole[level]

    def objective(self, level: int = 0) -> Objective:
        return self.likelihood(level).plus(*self.penalties)

    def sample(self, wanted: int) -> Objective:
        """The objective over about `wanted` rows, on which a search is cheap."""
        if 2 * wanted > self.size:
            return self.objective(self.level)
        rows, weights = evenly(self.size, wanted), self._weights
        events = self.observations.roles.had_event
        if 8 * np.count_nonzero(events) > self.size:
            return self._build(rows, None if weights is None else weights[rows], self.level).plus(
                *self.penalties
            )
        # Rare events hold nearly all the information, so they get half of the sample.
        strata = [np.flatnonzero(events), np.flatnonzero(~events)]
        chosen = [stratum[evenly(len(stratum), wanted // 2)] for stratum in strata]
        shares = np.array([len(stratum) / len(own) for stratum, own in zip(strata, chosen, strict=True)])
        rows, stands_for = np.concatenate(chosen), np.repeat(shares / shares[0], [*map(len, chosen)])
        return self._build(
            rows, stands_for if weights is None else stands_for * weights[rows], self.level
        ).plus(*self.penalties)

    def effects(self, point: Floats, level: int) -> Floats | None:
        """What the data say of each group's random effect, if the model has one."""
        return None

    def rough(self, wanted: int) -> Objective:
        """An objective that is good enough to choose starting values by."""
        return self.sample(wanted)

    def evidence(self, rows: Ints, weights: Floats | None = None) -> float:
        """The events among some rows, under `weights` or else the rows' own."""
        if weights is None and self._weights is not None:
            weights = self._weights[rows]
        events = self.observations.roles.had_event.take(rows)
        return float(np.count_nonzero(events) if weights is None else weights @ events)

    def cluster_labels(self) -> Floats | None:
        """What the sandwich treats as independent, if not rows. A subject's spells never are."""
        roles = self.observations.roles
        return roles.subject if roles.cluster is None else roles.cluster

    @cached_property
    def _weights(self) -> Floats | None:
        weights = self.observations.weights
        return None if weights is None else weights / self.weight_scale

    def _build(self, rows: Ints, weights: Floats | None, level: int) -> Objective:
        basis, step = self.basis, BLOCK_ROWS // (8 if self.approximate else 1)

        def build(starts: Sequence[int]) -> list[Part]:
            blocks = (slice(start, start + step) for start in starts)
            return [
                part
                for block in blocks
                for part in self._parts(
                    rows[block], None if weights is None else weights[block], basis, level
                )
            ]

        shares = in_shares(build, range(0, len(rows), step))
        parts = [part for share in shares for part in share]
        return Objective(self.ledger.size, parts, len(rows), self.evidence(rows, weights))

    def _parts(self, rows: Ints, weights: Floats | None, basis: Basis, level: int) -> Iterator[Part]:
        for kind, places in self.observations.by_kind(rows):
            own = rows.take(places)
            kernel = Kernel(row_loglik(self.curve, kind), self.table.take(own), 2, basis, level)
            yield RowPart(kernel, own, None if weights is None else weights.take(places))


@lru_cache(maxsize=256)
def _predictors(curve: Curve, bounded: frozenset[int]) -> list[Node]:
    """Dots over separate parameters, widest first. In each, a constant leads and columns in `t` come last.

    A bounded parameter keeps its own coordinate, so that it can be held on its bound.
    """
    slots = [slot for node in expressions_of(curve) for slot in find(node, ["dot", "pick"])]
    taken = {k for slot in slots if slot.op == "pick" for k in range(slot.value[0], sum(slot.value))}
    chosen = []
    for dot in sorted((slot for slot in slots if slot.op == "dot"), key=lambda dot: -len(dot.args)):
        columns = {k: column for k, column in zip(dot.value, dot.args, strict=True) if k not in bounded}
        if len(columns) > 1 and taken.isdisjoint(columns):
            taken.update(columns)
            order = sorted(columns, key=lambda k: (columns[k].needs & TIME, columns[k].op != "const"))
            chosen.append(Node("dot", tuple(columns[k] for k in order), tuple(order)))
    return chosen


@lru_cache(maxsize=256)
def needs_quadrature(curve: Curve) -> bool:
    return not all(is_exact(integral.value) for integral in find(curve.accumulated(ZERO, ONE), ["integral"]))

"""The likelihood of a model with a random effect, which is integrated out group by group."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from hazardlang.arrays import Floats, Ints, Mask
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.ledger import Block
from hazardlang.bind.observations import Observations, evenly
from hazardlang.bind.resolve import refuse
from hazardlang.diagnostics import Diagnostic, ModelError, listing
from hazardlang.estimate.expectation import Expectation, Piece
from hazardlang.estimate.objective import Objective, Part, RowPart, in_shares
from hazardlang.estimate.problem import BLOCK_ROWS, Problem
from hazardlang.ir.algebra import add, multiply, terms_of
from hazardlang.ir.node import ONE, PARAMETERS, TIME, ZERO, Node, find, role
from hazardlang.ir.simplify import simplify
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.table import Nest, Table
from hazardlang.likelihood.curve import Curve
from hazardlang.likelihood.frailty import (
    EFFECT,
    FRAILTY,
    GROUP,
    Separated,
    gamma_expectation,
    gamma_moments,
    separate,
)
from hazardlang.likelihood.rows import row_loglik, row_selection

_ENOUGH_GROUPS = 100


def pose(bound: BoundModel, observations: Observations, declared: bool = False) -> Problem:
    return (MarginalProblem if bound.ledger.random else Problem)(bound, observations, declared)


@dataclass(frozen=True)
class _Rows:
    """Rows of one kind, in order of group, with what each adds to its group's log integrand."""

    expression: Node
    nest: Nest


class MarginalProblem(Problem):
    """Its `curve` has each effect at its centre, which serves for starting values and for checks."""

    @cached_property
    def curve(self) -> Curve:
        centres = {block.use: self.bound.standardise(block, ZERO)[0] for block in self.ledger.random}
        return self.bound.curve_with(centres, self.declared)

    @cached_property
    def approximate(self) -> bool:
        return self._gamma is None or super().approximate

    def rough(self, wanted: int) -> Objective:
        rows = evenly(self.size, wanted)
        return Problem._build(self, rows, None if self._weights is None else self._weights[rows], 0)

    def sample(self, wanted: int) -> Objective:
        if 2 * wanted > self.size:
            return self.objective(self.level)
        groups = len(self._block.positions)
        if (kept := groups * wanted // self.size) < _ENOUGH_GROUPS:
            rows = evenly(self.size, wanted)
        else:
            rows = np.flatnonzero(np.isin(self._groups, evenly(groups, kept)))
        return self._build(rows, None, self.level).plus(*self.penalties)

    def cluster_labels(self) -> Floats:
        cluster = self.observations.roles.cluster
        if cluster is None:
            return self._groups.astype(np.float64)
        of_group = np.empty(len(self._block.positions))
        of_group[self._groups] = cluster
        if (astray := of_group[self._groups] != cluster).any():
            refuse(
                self.bound.model.observe["cluster"].span,
                f"a group of {self._block.name} lies in several clusters, as on "
                f"{self.observations.locate(astray)}",
                "a cluster must hold whole groups",
            )
        return cluster

    def effects(self, point: Floats, level: int) -> Floats:
        moments = np.full((2, len(self._block.positions)), np.nan)

        def fill(blocks: Sequence[Ints]) -> None:
            for rows in blocks:
                examples, table, weights, (joint, _) = self._lay_out(
                    rows, self._gamma or self._standard_curve
                )
                if self._gamma:
                    sums, table = self._by_group(joint, table)
                    pair = gamma_moments(*self._gamma_arguments, sums)
                    found = np.array(
                        [Kernel(node, table, 0, self.basis, level).values(point) for node in pair]
                    )
                else:
                    value = self._simplified(self.bound.standardise(self._block, EFFECT)[0])
                    integral = self._expectation(joint, examples, table, weights, level)
                    found = integral.moments(point, Kernel(value, table, 0, self.basis))
                moments[:, self._groups[examples]] = found

        in_shares(fill, self._blocks(np.arange(self.size)))
        return moments

    @cached_property
    def _block(self) -> Block:
        first, *others = self.ledger.random
        if others:
            names = listing([block.name for block in self.ledger.random])
            raise ModelError(
                Diagnostic(
                    f"maximum likelihood integrates out only one random effect, but the model has {names}",
                    "crossed or nested effects, and random slopes beside an intercept, need --method bayes;\n"
                    "or make the one with few levels a term of a `linear`",
                    others[0].declaration.span,
                )
            )
        if first.use.needs & TIME:
            cause = f"{first.name} changes with t, and maximum likelihood needs each row to stay in one group"
            raise ModelError(Diagnostic(cause, "use --method bayes", first.declaration.span))
        return first

    @cached_property
    def _groups(self) -> Ints:
        return self.table.column(self._block.use.args[0]).astype(np.intp)

    @cached_property
    def _is_first_spell(self) -> Mask:
        first = self.observations.first_spells
        return np.ones(self.size, dtype=np.bool_) if first is None else np.isin(np.arange(self.size), first)

    def _simplified(self, node: Node) -> Node:
        return simplify(self.bound.on_scale(node, self.declared))

    @cached_property
    def _standard_curve(self) -> Curve:
        """With the effect's standard variate as EFFECT."""
        return self.bound.curve_with(
            {self._block.use: self.bound.standardise(self._block, EFFECT)[0]}, self.declared
        )

    @cached_property
    def _gamma(self) -> Curve | None:
        """With the log of the effect as EFFECT, if it is a Gamma that only multiplies the hazard."""
        prior = self.ledger.random[0].declaration.prior
        if len(self.ledger.random) > 1 or prior is None or prior.family != "Gamma":
            return None
        curve = self.bound.curve_with({self._block.use: FRAILTY}, self.declared)
        for kind, _ in self.observations.by_kind(np.arange(self.size)):
            parts = separate(row_loglik(curve, kind))
            if parts is None or not parts.keys() <= {ONE, EFFECT, FRAILTY} or parts.get(EFFECT, ZERO).needs:
                return None
        return curve

    @cached_property
    def _gamma_arguments(self) -> tuple[Node, Node]:
        prior = self._block.declaration.prior
        assert prior is not None
        shape, rate = (self._simplified(self.bound.resolver.number(argument)) for argument in prior.arguments)
        return shape, rate

    def _blocks(self, rows: Ints) -> list[Ints]:
        """The rows in order of group, in blocks of whole groups."""
        rows = rows[np.argsort(self._groups[rows], kind="stable")]
        groups = self._groups[rows]
        cuts = np.unique(np.searchsorted(groups, groups[:: BLOCK_ROWS // 4]))
        return [rows[low:high] for low, high in pairwise([*cuts, len(rows)])]

    def _build(self, rows: Ints, weights: Floats | None, level: int) -> Objective:
        _ = self.basis, self._gamma, self._standard_curve, self._is_first_spell
        shares = in_shares(
            lambda blocks: [p for rows in blocks for p in self._group_parts(rows, level)], self._blocks(rows)
        )
        parts = [part for share in shares for part in share]
        return Objective(self.ledger.size, parts, len(rows), self.evidence(rows))

    def _group_parts(self, rows: Ints, level: int) -> Iterator[Part]:
        examples, table, weights, sides = self._lay_out(rows, self._gamma or self._standard_curve)
        for kinds, sign in zip(sides, (1, -1), strict=True):
            if kinds and self._gamma:
                sums, totals = self._by_group(kinds, table)
                closed = gamma_expectation(*self._gamma_arguments, sums)
                yield RowPart(Kernel(closed, totals, 2, self.basis, level), examples, sign * weights)
            elif kinds:
                yield self._expectation(kinds, examples, table, sign * weights, level)

    def _lay_out(
        self, rows: Ints, curve: Curve
    ) -> tuple[Ints, Table, Floats, tuple[list[_Rows], list[_Rows]]]:
        """A row, a table row and a weight for each group; and the rows of the joint and of the selection."""
        _, first, codes = np.unique(self._groups[rows], return_index=True, return_inverse=True)
        count, weight = (
            role if role is None else role[rows]
            for role in (self.observations.roles.count, self.observations.roles.weight)
        )
        # A group counts for its mean weight. Within it, only the ratios of the weights matter.
        outer, inner = np.ones(len(first)), count
        if weight is not None:
            outer = np.bincount(codes, weight if count is None else weight * count) / np.bincount(
                codes, count
            )
            inner = weight / outer[codes] * (1 if count is None else count)
        joint, selection = [], []
        for kind, places in self.observations.by_kind(rows):
            is_first = self._is_first_spell[rows[places]] & kind.entered
            for first_spell, own in ((True, places[is_first]), (False, places[~is_first])):
                if len(own):
                    table = self.table.take(rows[own]).extend({GROUP: codes[own]})
                    nest = Nest(
                        table,
                        np.bincount(codes[own], minlength=len(first)),
                        None if inner is None else inner[own],
                    )
                    selected = row_selection(curve, kind, first_spell)
                    joint.append(_Rows(add(row_loglik(curve, kind), selected), nest))
                    selection += [_Rows(selected, nest)] if selected is not ZERO else []
        table = self.table.take(rows[first]).extend({GROUP: np.arange(len(first))})
        return rows[first], table, outer / self.weight_scale, (joint, selection)

    @staticmethod
    def _by_group(kinds: Sequence[_Rows], table: Table) -> tuple[Separated, Table]:
        """Sums separable rows within each group. The table supplies the sums."""
        sums: Separated = {}
        for k, rows in enumerate(kinds):
            for j, (shared, row) in enumerate((separate(rows.expression) or {}).items()):
                if row.needs & PARAMETERS:
                    total = Node("total", (), (f"kind {k}", row))
                    table = table.extend(nests={f"kind {k}": rows.nest})
                else:
                    total = role(f"sum {j} of kind {k}")
                    table = table.extend({total: rows.nest.gather(rows.nest.table.column(row))})
                sums[shared] = add(sums.get(shared, ZERO), total)
        return sums, table

    def _expectation(
        self, kinds: list[_Rows], examples: Ints, table: Table, weights: Floats, level: int
    ) -> Expectation:
        sums, table = self._by_group(kinds, table)
        density = self._simplified(self.bound.standardise(self._block, EFFECT)[1])
        by_group = add(density, *(multiply(shared, total) for shared, total in sums.items()))
        pieces = [Piece(Kernel(by_group, table, 2, self.basis, level))]
        pieces += [
            Piece(Kernel(rows.expression, rows.nest.table, 2, self.basis, level), rows.nest.without_table())
            for rows in kinds
            if separate(rows.expression) is None
        ]
        gaussian = [*terms_of(density)[1]] == [multiply(EFFECT, EFFECT)]
        return Expectation(pieces, examples, weights, level, gaussian, corner=bool(find(density, ["ifelse"])))

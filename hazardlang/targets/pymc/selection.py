"""What late entry and truncation say about a random effect: its group was selected to be in the data.

Each group's effect has its density multiplied by the chance of that selection, and divided by the
mean of that chance, which a fixed rule over the effect's standard variate supplies.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.ledger import Block
from hazardlang.bind.observations import Observations
from hazardlang.diagnostics import Diagnostic, ModelError, listing
from hazardlang.ir.algebra import add, multiply
from hazardlang.ir.node import ONE, TIME, ZERO, Node, rewrite, role
from hazardlang.ir.simplify import simplify
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.table import Nest, Stretches, Table
from hazardlang.likelihood.frailty import EFFECT, FRAILTY, gamma_expectation, separate
from hazardlang.likelihood.rows import RowKind, row_selection
from hazardlang.targets.pymc.terms import Term, relative_weights

_VARIATE, _LOG_WEIGHT = role("standard variate"), role("log weight")
_LIGHT_TAILED = ("Normal", "LogNormal")

_Selected = tuple[RowKind, bool, Ints]  # a kind, whether these rows are first spells, and the rows


def selection_terms(
    bound: BoundModel, observations: Observations, level: int, declared: bool = False
) -> list[Term]:
    selected = [*_selected_rows(observations)] if bound.ledger.random else []
    return _Selection(bound, observations, selected, level, declared).terms() if selected else []


def _selected_rows(observations: Observations) -> Iterator[_Selected]:
    everyone, first = np.arange(observations.size), observations.first_spells
    for kind, rows in observations.by_kind(everyone):
        enters = np.isin(rows, everyone if first is None else first) & kind.entered
        for first_spell, own in ((True, rows[enters]), (False, rows[~enters])):
            if len(own) and (first_spell or kind.truncated):
                yield kind, first_spell, own


def _only_effect(bound: BoundModel) -> Block:
    first, *others = blocks = bound.ledger.random
    if others or first.use.needs & TIME:
        fault = (
            f"{listing([b.name for b in blocks])} are several" if others else f"{first.name} changes with t"
        )
        raise ModelError(
            Diagnostic(
                "late entry and truncation select groups by their random effect, which can be allowed "
                f"for only when each row has one, but {fault}",
                "keep one `random`, and declare the others with `param`, which takes the groups as given",
                blocks[-1].declaration.span,
            )
        )
    return first


class _Selection:
    def __init__(
        self,
        bound: BoundModel,
        observations: Observations,
        selected: Sequence[_Selected],
        level: int,
        declared: bool,
    ) -> None:
        self._bound, self._level, self._declared = bound, level, declared
        self._block, self._table = _only_effect(bound), observations.table(bound.facts)
        weights = relative_weights(observations)
        self._weights = np.ones(observations.size) if weights is None else weights
        groups = self._table.column(self._block.use.args[0]).astype(np.intp)
        self._selected = selected
        everyone = np.concatenate([rows for _, _, rows in selected])
        present, places = np.unique(groups[everyone], return_index=True)
        self._examples, self._codes = everyone[places], np.searchsorted(present, groups)

    def terms(self) -> list[Term]:
        chances = [
            Term(self._kernel(chance, self._table.take(rows)), self._weights[rows])
            for chance, rows in self._chances({})
        ]
        return [*chances, self._gamma_mean() or self._mean()]

    def _chances(self, replacements: dict[Node, Node]) -> list[tuple[Node, Ints]]:
        """Each formula for the log chance of selection, and its rows in order of group."""
        curve = self._bound.curve_with(replacements, self._declared)
        alike: dict[Node, list[Ints]] = {}
        for kind, first_spell, rows in self._selected:
            alike.setdefault(row_selection(curve, kind, first_spell), []).append(rows)
        merged = {chance: np.concatenate(parts) for chance, parts in alike.items()}
        return [(chance, rows[np.argsort(self._codes[rows])]) for chance, rows in merged.items()]

    def _kernel(self, expression: Node, table: Table) -> Kernel:
        return Kernel(expression, table, 1, level=self._level)

    def _scaled(self, node: Node) -> Node:
        return simplify(self._bound.on_scale(node, self._declared))

    def _by_group(self, rows: Ints, nodes: int) -> Nest:
        """Sums the rows once for each group, and gives that sum to each of the group's nodes."""
        counts = np.bincount(self._codes[rows], minlength=len(self._examples))
        own = np.repeat(np.arange(len(counts)), nodes)
        stretches = Stretches(own, own + 1, [0, len(counts) + 1])
        return Nest(self._table.take(rows), np.append(0, counts), self._weights[rows], stretches)

    def _by_node(self, rows: Ints, variates: Floats) -> Nest:
        """Sums the rows again at each node."""
        cells = (self._codes[rows, None] * len(variates) + np.arange(len(variates))).ravel()
        row, node = np.divmod(np.argsort(cells, kind="stable"), len(variates))
        table = self._table.take(rows[row]).extend({_VARIATE: variates[node]})
        return Nest(
            table, np.bincount(cells, minlength=len(self._examples) * len(variates)), self._weights[rows[row]]
        )

    def _gamma_mean(self) -> Term | None:
        """The closed form, for a Gamma effect that multiplies the hazard."""
        prior, load, nests = self._block.declaration.prior, {ONE: ZERO, FRAILTY: ZERO}, {}
        if prior is None or prior.family != "Gamma":
            return None
        for k, (chance, rows) in enumerate(self._chances({self._block.use: FRAILTY})):
            parts = separate(chance)
            if parts is None or not parts.keys() <= load.keys():
                return None
            nests[f"kind {k}"] = self._by_group(rows, 1)
            for shared, row in parts.items():
                load[shared] = add(load[shared], Node("total", (), (f"kind {k}", row)))
        shape, rate = (self._scaled(self._bound.resolver.number(argument)) for argument in prior.arguments)
        table = self._table.take(self._examples).extend(nests=nests)
        return Term(self._kernel(gamma_expectation(shape, rate, load), table), -np.ones(table.size))

    def _mean(self) -> Term:
        variates, log_weights = variate_rule(self._block, self._level)
        value, density = self._bound.standardise(self._block, EFFECT)
        parts, nests, groups = [_at_nodes(self._scaled(density)), _LOG_WEIGHT], {}, len(self._examples)
        for k, (chance, rows) in enumerate(self._chances({self._block.use: value})):
            name, apart = f"kind {k}", separate(chance)
            nests[name] = self._by_group(rows, len(variates)) if apart else self._by_node(rows, variates)
            for shared, row in (apart or {ONE: _at_nodes(chance)}).items():
                parts.append(multiply(_at_nodes(shared), Node("total", (), (name, row))))
        leaves = {_VARIATE: np.tile(variates, groups), _LOG_WEIGHT: np.tile(log_weights, groups)}
        table = self._table.take(np.repeat(self._examples, len(variates))).extend(leaves, nests)
        return Term(self._kernel(add(*parts), table), -np.ones(groups), len(variates))


def _at_nodes(root: Node) -> Node:
    """Makes the effect's standard variate a column."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node is EFFECT:
            return _VARIATE
        return Node(node.op, args, _at_nodes(node.value) if node.op == "integral" else node.value)

    return rewrite(root, rule)


def variate_rule(block: Block, level: int) -> tuple[Floats, Floats]:
    """Nodes and log weights: the trapezoid rule in asinh z, which reaches further at each level."""
    family, step = block.declaration.prior and block.declaration.prior.family, 0.1 / 2**level
    if family == "Laplace":
        # Its density has a corner at 0, so each side gets a rule that crowds towards that.
        grid = np.arange(-3.2, 3.8, 1.5 * step)
        side = np.exp(grid - np.exp(-grid))
        return np.append(-side, side), np.tile(np.log(1.5 * step * side * (1 + np.exp(-grid))), 2)
    width, reach = (3.0, 1.8) if family in _LIGHT_TAILED else (1.0, 4.4)
    half = round((reach + 0.3 * level) / step)
    grid = (np.arange(-half, half) + 0.5) * step
    return width * np.sinh(grid), np.log(step * width * np.cosh(grid))

"""An expression bound to a table. Call it under `np.errstate(all="ignore")`: NaN is an answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.ir.expand import is_slot
from hazardlang.ir.node import Node
from hazardlang.kernel.basis import Basis
from hazardlang.kernel.program import compile_program
from hazardlang.kernel.quadrature import place_nodes
from hazardlang.kernel.slots import Dot, Linear, Pick, Scalar, Slot, add_cross_term
from hazardlang.kernel.table import Nest, Table, as_rows


class Kernel:
    """`order` is the highest derivative that will be asked for, and `level` the quadrature's fineness.

    With a `basis`, points and derivatives are in its working coordinates. The table is not kept.
    """

    def __init__(
        self, expression: Node, table: Table, order: int = 2, basis: Basis | None = None, level: int = 0
    ) -> None:
        self.expression, self.size = expression, table.size
        self.program = compile_program(expression, order)
        self.linear: dict[Node, Linear] = {}
        self.nested: dict[Node, tuple[Nest, Kernel]] = {}
        self.groups: dict[Node, Ints] = {}
        known: dict[Node, Any] = {}
        for slot in self.program.slots:
            if slot.op == "effect":
                self.groups[slot] = table.column(slot.args[0]).astype(np.intp)
            elif slot.op == "integral":
                nest = place_nodes(slot, table, level)
                self.nested[slot] = nest.without_table(), Kernel(slot.value, nest.table, order, basis, level)
            elif slot.op == "total":
                nest = table.nests[slot.value[0]]
                self.nested[slot] = (
                    nest.without_table(),
                    Kernel(slot.value[1], nest.table, order, basis, level),
                )
            else:
                self.linear[slot] = _bind_linear(slot, table, basis or Basis(), known)
        inputs = self.program.tapes[-1].inputs
        self.data = {node: table.evaluate(node, known) for node in inputs if not is_slot(node)}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "program": len(self.program.tapes) - 1}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, program=compile_program(state["expression"], state["program"]))

    @cached_property
    def positions(self) -> Ints:
        """The parameters that the expression depends on."""
        parts = [slot.positions for slot in self.linear.values()]
        parts += [inner.positions for _, inner in self.nested.values()]
        return np.unique(np.concatenate([np.empty(0, dtype=np.intp), *parts]))

    def values(self, point: Floats, effects: Floats | None = None) -> Floats:
        """A value for each row. Leading axes of `point`, or of `effects`, are a batch."""
        values = self.at(point, 0, effects).value
        return values if point.ndim == 1 else np.broadcast_to(values, (*point.shape[:-1], self.size))

    @cached_property
    def nests_effects(self) -> bool:
        """Whether a random effect reaches inside a nested sum, whose derivatives cannot be batched."""
        return any(inner.groups or inner.nests_effects for _, inner in self.nested.values())

    def at(self, point: Floats, order: int, effects: Floats | None = None) -> Rows:
        return self.hold(point, order)(order, effects)

    def hold(self, point: Floats, highest: int) -> Callable[[int, Floats | None], Rows]:
        """`at` as a function of the order and the random effects, with all that is free of them done once."""
        supplied = {**self.data}
        slots: dict[Node, Slot] = {**self.linear}
        for node, slot in self.linear.items():
            supplied[node] = slot.value(point)

        def add_up(node: Node, order: int, effects: Floats | None) -> None:
            nest, inner = self.nested[node]
            rows = inner.at(point, order, effects)
            supplied[node] = nest.gather(rows.value)
            if order:
                slots[node] = Total(nest, rows)

        random = [node for node, (_, inner) in self.nested.items() if inner.groups or inner.nests_effects]
        for node in self.nested:
            if node not in random:
                add_up(node, highest, None)

        def finish(order: int, effects: Floats | None) -> Rows:
            for node, groups in self.groups.items():
                assert effects is not None
                supplied[node] = effects.take(groups, axis=-1)
            for node in random:
                add_up(node, order, effects)
            value, *slopes = (
                as_rows(output, self.size) for output in self.program.tapes[order].run(supplied)
            )
            varying = [slots[node] for node in self.program.varying] if order else []
            return Rows(self, value, varying, slopes[: len(varying)], slopes[len(varying) :])

        return finish


def _bind_linear(node: Node, table: Table, basis: Basis, known: dict[Node, Any]) -> Linear:
    if node.op == "pick":
        first, count = node.value
        return Pick(
            range(first, first + count),
            as_rows(table.evaluate(node.args[0], known), table.size).astype(np.intp),
        )
    if node.op == "coef" or all(column.op == "const" for column in node.args):
        weights = np.array([[column.value] for column in node.args] or [[1.0]])
        positions, weights = basis.convert(node.value if node.args else (node.value,), weights)
        return Scalar(positions, weights[:, 0])
    return Dot(*basis.convert(node.value, design_matrix(node, table, known)))


def design_matrix(dot: Node, table: Table, known: dict[Node, Any] | None = None) -> Floats:
    """The columns of a `dot`, each contiguous."""
    known = {} if known is None else known
    columns = np.empty((len(dot.args), table.size))
    for k, column in enumerate(dot.args):
        table.fill(columns[k], column, known)
    return columns


@dataclass
class Rows:
    """A kernel at one point: each row's value, and its derivatives by the slots."""

    kernel: Kernel
    value: Floats
    slots: list[Slot]
    first: list[Floats]
    second: list[Floats]

    def jacobian(self) -> Floats:
        """Each row's gradient, as a column with an entry for each of the kernel's `positions`."""
        positions = self.kernel.positions
        jacobian = np.zeros((len(positions), self.kernel.size))
        for slot, slope in zip(self.slots, self.first, strict=True):
            jacobian[np.searchsorted(positions, slot.positions)] += slot.jacobian() * slope
        return jacobian

    def pull(self, weights: Floats) -> Floats:
        """`weights @ jacobian.T`, without forming the Jacobian."""
        positions = self.kernel.positions
        pulled = np.zeros((*weights.shape[:-1], len(positions)))
        for slot, slope in zip(self.slots, self.first, strict=True):
            pulled[..., np.searchsorted(positions, slot.positions)] += slot.pull(weights * slope)
        return pulled

    def add_gradient(self, gradient: Floats, weights: Floats | None = None) -> None:
        for slot, slope in zip(self.slots, self.first, strict=True):
            gradient[slot.index] += slot.pull(slope if weights is None else weights * slope)

    def add_half_hessian(self, half: Floats, weights: Floats | None = None) -> None:
        """The Hessian of the weighted sum of the rows is `half + half.T`."""
        for (i, j), bend in zip(self.kernel.program.pairs, self.second, strict=True):
            bend = bend if weights is None else weights * bend
            add_cross_term(half, self.slots[i], self.slots[j], 0.5 * bend if i == j else bend)
        for slot, slope in zip(self.slots, self.first, strict=True):
            if isinstance(slot, Total):
                slot.rows.add_half_hessian(
                    half, slot.nest.spread(slope if weights is None else weights * slope)
                )


class Total(Slot):
    """A sum over nested rows, at one point."""

    def __init__(self, nest: Nest, rows: Rows) -> None:
        super().__init__(rows.kernel.positions)
        self.nest, self.rows = nest, rows
        self._jacobian: Floats | None = None

    def jacobian(self) -> Floats:
        if self._jacobian is None:
            self._jacobian = self.nest.gather(self.rows.jacobian())
        return self._jacobian

    def pull(self, weights: Floats) -> Floats:
        if self._jacobian is not None:
            return weights @ self._jacobian.T
        return self.rows.pull(self.nest.spread(weights))

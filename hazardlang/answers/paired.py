"""Posterior draws as data, so that each row of a table can be at a draw of its own."""

from __future__ import annotations

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.ir.algebra import add, multiply, scale
from hazardlang.ir.node import TIME, Node, rewrite, role
from hazardlang.kernel.table import Table

_DRAW = role("draw")


class Paired:
    def __init__(self, draws: Floats) -> None:
        self.draws = draws
        self._rewritten: dict[Node, Node] = {}
        self._slots: dict[Node, Node] = {}

    def bind(self, expressions: list[Node], table: Table, draw: Ints) -> tuple[list[Node], Table]:
        """The same expressions without parameters, and the table with the columns that replace them."""
        rewritten = [*map(self._rewrite, expressions)]
        leaves = {
            leaf: self.draws[:, slot.value].take(draw)
            if slot.op == "coef"
            else self.draws[draw, slot.value[0] + table.column(slot.args[0]).astype(np.intp)]
            for leaf, slot in [*self._slots.items()]
        }
        return rewritten, table.extend({**leaves, _DRAW: draw})

    def _rewrite(self, root: Node) -> Node:
        if root not in self._rewritten:
            self._rewritten[root] = rewrite(root, self._rule)
        return self._rewritten[root]

    def _rule(self, node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "integral":
            return Node(node.op, args, self._rewrite(node.value))
        if node.op == "dot":
            pairs = zip(node.value, args, strict=True)
            return add(*(multiply(self._leaf(Node("coef", (), k)), column) for k, column in pairs))
        if node.op == "pick" and node.needs & TIME:
            first, count = node.value
            numbers = tuple(self.draws[:, first : first + count].ravel().tolist())
            return Node("recode", (add(args[0], scale(_DRAW, count)),), numbers)
        return self._leaf(node) if node.op in ("coef", "pick") else Node(node.op, args, node.value)

    def _leaf(self, slot: Node) -> Node:
        leaf = role(f"drawn {slot.digest}")
        self._slots[leaf] = slot
        return leaf

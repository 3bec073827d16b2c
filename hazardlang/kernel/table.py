"""Rows of data for a kernel, and tables nested within them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.ir.evaluate import evaluate
from hazardlang.ir.node import Node


def _no_leaves(leaf: Node) -> Any:
    raise KeyError(leaf)


@dataclass(frozen=True, eq=False)
class Table:
    """Supplies each leaf of an expression, as an array over the rows or as one number.

    A leaf is in `own`, or else is read when it is needed, from the `rows` of what `source` returns.
    """

    size: int
    source: Callable[[Node], Floats] = _no_leaves
    rows: Ints | None = None
    own: Mapping[Node, Any] = field(default_factory=dict)
    nests: Mapping[str, Nest] = field(default_factory=dict)

    def supply(self, leaf: Node) -> Any:
        if leaf in self.own:
            return self.own[leaf]
        return self.source(leaf) if self.rows is None else self.source(leaf).take(self.rows)

    def take(self, rows: Ints) -> Table:
        own = {leaf: values.take(rows) if values.ndim else values for leaf, values in self.own.items()}
        return Table(len(rows), self.source, rows if self.rows is None else self.rows.take(rows), own)

    def extend(self, leaves: Mapping[Node, Any] = {}, nests: Mapping[str, Nest] = {}) -> Table:
        """The same rows, with leaves or nests added or overridden."""
        added = {leaf: np.asarray(values, dtype=np.float64)[()] for leaf, values in leaves.items()}
        return Table(self.size, self.source, self.rows, {**self.own, **added}, {**self.nests, **nests})

    def evaluate(self, node: Node, known: dict[Node, Any] | None = None) -> Any:
        """An expression without parameters: an array over the rows, or one number."""
        return self.supply(node) if node.op == "column" else evaluate(node, self.supply, known)

    def fill(self, out: Floats, node: Node, known: dict[Node, Any]) -> None:
        if node.op == "column" and node not in self.own and self.rows is not None:
            # The rows are known to be in range, and "clip" spares `take` a checked copy.
            self.source(node).take(self.rows, out=out, mode="clip")
        else:
            out[:] = self.evaluate(node, known)

    def column(self, node: Node) -> Floats:
        """The same, always as an array."""
        return as_rows(self.evaluate(node), self.size)


def as_rows(values: Any, size: int) -> Floats:
    """Broadcasts the last axis to `size`."""
    if values.ndim and values.shape[-1] == size:
        rows: Floats = values
        return rows
    return np.full((*values.shape[:-1], size), values, dtype=np.float64)


def tally(index: Ints, values: Floats, size: int) -> Floats:
    """Sums the last axis by `index`."""
    if values.ndim == 1:
        return np.bincount(index, values, size).astype(np.float64, copy=False)
    rows = values.reshape(-1, values.shape[-1])
    sums = np.empty((len(rows), size))
    for k, row in enumerate(rows):
        sums[k] = np.bincount(index, row, size)
    return sums.reshape(*values.shape[:-1], size)


@dataclass(frozen=True)
class Stretches:
    """Outer row i sums the segments after `first[i]`, up to `last[i]`. No stretch crosses a `border`."""

    first: Ints
    last: Ints
    borders: list[int]


@dataclass(frozen=True)
class Nest:
    """A linear map from the rows of an inner table to those of the outer one.

    Inner rows are weighted and summed in consecutive segments of `counts` rows. Each outer row is
    then one segment, or a stretch of segments that it shares with other rows.
    """

    table: Table
    counts: Ints
    weights: Floats | None = None
    stretches: Stretches | None = None

    def without_table(self) -> Nest:
        """The map alone, which lets go of the data behind the table."""
        return replace(self, table=Table(self.table.size))

    @cached_property
    def _filled(self) -> tuple[Ints, Ints]:
        filled = np.flatnonzero(self.counts)
        return filled, (np.cumsum(self.counts) - self.counts)[filled]

    def gather(self, inner: Floats) -> Floats:
        filled, starts = self._filled
        sums = np.zeros((*inner.shape[:-1], len(self.counts)))
        if len(filled):
            sums[..., filled] = np.add.reduceat(
                inner if self.weights is None else inner * self.weights, starts, axis=-1
            )
        if self.stretches is None:
            return sums
        for low, high in pairwise(self.stretches.borders):
            np.cumsum(sums[..., low:high], axis=-1, out=sums[..., low:high])
        return sums.take(self.stretches.last, axis=-1) - sums.take(self.stretches.first, axis=-1)

    def spread(self, outer: Floats) -> Floats:
        """The transpose of `gather`."""
        if (stretches := self.stretches) is not None:
            size = len(self.counts)
            outer = tally(stretches.last, outer, size) - tally(stretches.first, outer, size)
            for low, high in pairwise(stretches.borders):
                backwards = outer[..., low:high][..., ::-1]
                np.cumsum(backwards, axis=-1, out=backwards)
        inner = np.repeat(outer, self.counts, axis=-1)
        return inner if self.weights is None else inner * self.weights

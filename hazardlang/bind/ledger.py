"""The parameter ledger: every name, position and bound, and the map to unconstrained coordinates.

A parameter has two scales. The declared one is what the user wrote. On the free one, every real
number is allowed: a bound is kept by a log, and two bounds by a logit.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from operator import add
from typing import Any

import numpy as np

from hazardlang import special
from hazardlang.arrays import Floats, Ints
from hazardlang.check.model import Linear, Parameter
from hazardlang.ir.calculus import derivative
from hazardlang.ir.evaluate import evaluate
from hazardlang.ir.expand import is_slot
from hazardlang.ir.functions import exp, ifelse
from hazardlang.ir.node import Node, call, find, rewrite, walk
from hazardlang.ir.normalise import normalise
from hazardlang.ir.ranges import Range, assume, range_of

_OWN = Node("param", (), "")  # a parameter's own free coordinate, within its transform


@dataclass(frozen=True)
class Limits:
    """Bounds, as expressions in other parameters on the declared scale."""

    lower: Node | None = None
    upper: Node | None = None
    lower_closed: bool = False
    upper_closed: bool = False

    def __bool__(self) -> bool:
        return bool(self.lower or self.upper)

    def transform(self, free: Node, convert: Callable[[Node], Node]) -> Node:
        lower, upper = (end and convert(end) for end in (self.lower, self.upper))
        if lower and upper:
            return lower + (upper - lower) * call("expit", free)
        if upper:
            return upper - exp(free)
        return lower + exp(free) if lower else free

    def end(self, direction: float) -> tuple[Node | None, bool]:
        """The bound approached as the free coordinate runs off in `direction`, and whether it is closed."""
        if self.lower and direction < 0:
            return self.lower, self.lower_closed
        if self.upper and (direction > 0) == bool(self.lower):
            return self.upper, self.upper_closed
        return None, False

    def range(self, convert: Callable[[Node], Node]) -> Range:
        """The widest that the bounds can be. `convert` marks what is known of other parameters."""
        low = range_of(normalise(convert(self.lower))).low if self.lower else -math.inf
        high = range_of(normalise(convert(self.upper))).high if self.upper else math.inf
        return Range(low, high, self.lower_closed or self.upper_closed)


@dataclass(frozen=True, eq=False)
class Block:
    """The entries that one declaration makes. `labels` is None for a scalar.

    `use` is what the name means in the hazard. `exceptions` are by offset within the block.
    """

    declaration: Parameter | Linear
    first: int
    labels: tuple[str, ...] | None
    use: Node
    limits: Limits = field(default_factory=Limits)
    exceptions: Mapping[int, Limits] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.declaration.name

    @property
    def random(self) -> bool:
        return isinstance(self.declaration, Parameter) and self.declaration.random

    @property
    def positions(self) -> range:
        return range(self.first, self.first + (1 if self.labels is None else len(self.labels)))

    @property
    def picks(self) -> list[tuple[int, int]]:
        """The first position and the length of each run of entries that rows pick from."""
        return [node.value for node in walk(self.use, stop=is_slot) if node.op == "pick"]

    @property
    def names(self) -> list[str]:
        return [self.name] if self.labels is None else [f"{self.name}[{label}]" for label in self.labels]


class Ledger:
    """The first `size` positions are parameters. Random effects follow them."""

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = {block.name: block for block in blocks}
        self.names = [name for block in blocks if not block.random for name in block.names]
        self.size = len(self.names)
        self.random = [block for block in blocks if block.random]

    def block_at(self, position: int) -> Block:
        return next(block for block in self.blocks.values() if position in block.positions)

    def limits_at(self, position: int) -> Limits:
        block = self.block_at(position)
        return block.exceptions.get(position - block.first, block.limits)

    def range_at(self, position: int) -> Range:
        return self.limits_at(position).range(self.with_ranges)

    def to_free(self, node: Node) -> Node:
        """The same expression, as one in the free coordinates."""
        return self._wrap(node, lambda slot, limits: limits.transform(slot, self.to_free))

    def with_ranges(self, node: Node) -> Node:
        """The same expression, still on the declared scale, marked with what the bounds imply."""
        return self._wrap(node, lambda slot, limits: assume(slot, limits.range(self.with_ranges)))

    def _wrap(self, root: Node, wrap: Callable[[Node, Limits], Node]) -> Node:
        def rule(node: Node, args: tuple[Node, ...]) -> Node:
            if node.op == "coef":
                return wrap(node, self.limits_at(node.value))
            if node.op == "pick":
                first, count = node.value
                block = self.block_at(first)
                wrapped = wrap(node, block.limits)
                for offset, limits in block.exceptions.items():
                    if 0 <= (code := block.first + offset - first) < count:
                        wrapped = ifelse(call("==", args[0], code), wrap(node, limits), wrapped)
                return wrapped
            if node.op == "dot" and ((block := self.block_at(node.value[0])).limits or block.exceptions):
                columns = dict(zip(node.value, args, strict=True))
                bounded = [k for k in columns if self.limits_at(k)]
                parts = [wrap(Node("coef", (), k), self.limits_at(k)) * columns.pop(k) for k in bounded]
                return reduce(
                    add, parts + ([Node("dot", (*columns.values(),), (*columns,))] if columns else [])
                )
            return Node(node.op, args, node.value)

        return rewrite(root, rule, stop=lambda node: not node.needs)

    @cached_property
    def bounded(self) -> list[tuple[Ints, Limits]]:
        """The positions that share each set of bounds. A bound's own parameters come earlier."""
        groups = [
            (np.array(positions), limits) for positions, limits in self._groups() if limits and positions
        ]
        return sorted(groups, key=lambda group: self._transform(group[1]).depth)

    def _groups(self) -> Iterator[tuple[list[int], Limits]]:
        for block in self.blocks.values():
            if not block.random:
                yield [k for k in block.positions if k - block.first not in block.exceptions], block.limits
                yield from (([block.first + offset], limits) for offset, limits in block.exceptions.items())

    def _transform(self, limits: Limits) -> Node:
        return limits.transform(_OWN, self.to_free)

    def declare(self, free: Floats) -> Floats:
        """From free coordinates to declared values, along the last axis."""
        declared = free.copy()
        for positions, limits in self.bounded:
            declared[..., positions] = _at(self._transform(limits), free, positions)
        return declared

    def push(self, free: Floats, directions: Floats) -> Floats:
        """The declared values' change along each column of `directions`."""
        pushed = directions.copy()
        for positions, limits in self.bounded:
            pushed[positions] = sum(
                np.reshape(_at(slope, free, positions), (-1, 1))
                * directions[positions if by is _OWN else [by.value]]
                for by, slope in _slopes(self._transform(limits))
            )
        return pushed

    def ends(self, limits: Limits, free: Floats) -> tuple[Any, Any]:
        """The bounds' values, given the other parameters."""
        lower = _at(self.to_free(limits.lower), free) if limits.lower else -np.inf
        return lower, _at(self.to_free(limits.upper), free) if limits.upper else np.inf

    def impose(self, free: Floats, declared: Floats) -> Floats:
        """Free coordinates that take the `declared` values, except where those are NaN.

        A value outside its bounds gives NaN.
        """
        given = ~np.isnan(declared)
        result = np.where(given, declared, free)
        with np.errstate(all="ignore"):
            for positions, limits in self.bounded:
                (lower, upper), value = self.ends(limits, result), declared[..., positions]
                if limits.lower and limits.upper:
                    moved = special.logit((value - lower) / (upper - lower))
                else:
                    moved = np.log(value - lower if limits.lower else upper - value)
                result[..., positions] = np.where(given[..., positions], moved, free[..., positions])
        return result


def _at(node: Node, free: Floats, own: Ints | None = None) -> Any:
    return evaluate(node, lambda leaf: free[..., own] if leaf is _OWN else free[..., leaf.value, None])


@lru_cache(maxsize=256)
def _slopes(transform: Node) -> list[tuple[Node, Node]]:
    normal = normalise(transform)
    return [(by, derivative(normal, by)) for by in find(normal, ["param", "coef"])]

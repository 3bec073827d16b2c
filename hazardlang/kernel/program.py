"""An expression and its derivatives, compiled to a flat list of NumPy calls. It holds no data."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from hazardlang.ir.budget import metered
from hazardlang.ir.calculus import Differentiator
from hazardlang.ir.evaluate import operation
from hazardlang.ir.expand import expand, is_slot
from hazardlang.ir.node import PARAMETERS, ZERO, Node, walk


def _is_supplied(node: Node) -> bool:
    return is_slot(node) or not node.needs & PARAMETERS


class Tape:
    """Computes several expressions at once, sharing what they have in common.

    Whatever is free of parameters is an input, so a kernel computes it once and not on every pass.
    """

    def __init__(self, outputs: Sequence[Node]) -> None:
        roots = expand(Node("outputs", tuple(outputs))).args
        nodes = [*walk(*roots, stop=_is_supplied)]
        self.inputs = [node for node in nodes if _is_supplied(node) and node.op != "const"]
        constants = [node for node in nodes if node.op == "const"]
        computed = [node for node in nodes if not _is_supplied(node)]
        register = {node: k for k, node in enumerate(self.inputs + constants)}
        last_use = {arg: node for node in computed for arg in node.args if not _is_supplied(arg)}
        for root in roots:
            last_use.pop(root, None)

        # Reusing a register frees its array at once, which keeps a block's work within the cache.
        vacant: list[int] = []
        size = len(register)
        self._steps: list[tuple[Callable[..., Any], int, int, list[int], int]] = []
        for node in computed:
            vacant += [register[arg] for arg in dict.fromkeys(node.args) if last_use.get(arg) is node]
            register[node] = vacant.pop() if vacant else size
            size = max(size, register[node] + 1)
            first, *others = (register[arg] for arg in node.args)
            self._steps.append(
                (operation(node), first, others[0] if others else -1, others[1:], register[node])
            )
        self._blank: list[Any] = [np.float64(node.value) for node in constants]
        self._blank += [None] * (size - len(self.inputs) - len(constants))
        self._outputs = [register[root] for root in roots]

    def run(self, supplied: Mapping[Node, Any]) -> list[Any]:
        values = [supplied[node] for node in self.inputs] + self._blank
        for function, a, b, more, out in self._steps:
            if b < 0:
                values[out] = function(values[a])
            elif more:
                values[out] = function(values[a], values[b], *(values[k] for k in more))
            else:
                values[out] = function(values[a], values[b])
        return [values[k] for k in self._outputs]


class Program:
    """A tape's outputs are the value, the derivative by each of `varying`, and one for each of `pairs`."""

    def __init__(self, expression: Node, order: int) -> None:
        self.slots = [node for node in walk(expression, stop=_is_supplied) if is_slot(node)]
        by_slot = {slot: Differentiator(slot) for slot in self.slots if order and slot.op != "effect"}
        first = {slot: slope for slot, by in by_slot.items() if (slope := by(expression)) is not ZERO}
        self.varying = [*first]
        second = {
            (i, j): bend
            for i, one in enumerate(self.varying if order > 1 else [])
            for j, other in enumerate(self.varying[: i + 1])
            if (bend := by_slot[other](first[one])) is not ZERO
        }
        self.pairs = [*second]
        outputs = [[expression], [*first.values()], [*second.values()]]
        self.tapes = [Tape([node for part in outputs[: k + 1] for node in part]) for k in range(order + 1)]


@lru_cache(maxsize=512)
@metered()
def compile_program(expression: Node, order: int) -> Program:
    return Program(expression, order)

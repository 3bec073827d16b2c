"""The differentiator. It gives h from H, and the derivatives of a row's log-likelihood."""

from __future__ import annotations

from functools import lru_cache

from hazardlang.ir.algebra import add, apply, combine, dot, from_factors, multiply, scale
from hazardlang.ir.expand import is_slot
from hazardlang.ir.functions import FUNCTIONS
from hazardlang.ir.node import ONE, PARAMETERS, TIME, ZERO, Node, call, rewrite, walk
from hazardlang.ir.normalise import rebuild


class Differentiator:
    """Differentiates normal forms by one variable: a time, a slot or a parameter.

    It remembers its work, so that the derivatives of related expressions share their parts.
    """

    def __init__(self, variable: Node) -> None:
        self._by_time = variable.op in ("t", "clock")
        self._known = {variable: ONE}

    def __call__(self, root: Node) -> Node:
        known = self._known
        for node in walk(root, stop=lambda node: node in known or self._is_fixed(node)):
            if node not in known:
                known[node] = ZERO if self._is_fixed(node) else _chain(node, [known[a] for a in node.args])
        return known[root]

    def _is_fixed(self, node: Node) -> bool:
        if self._by_time:
            return not node.needs & TIME
        return not node.needs & PARAMETERS or is_slot(node)


def derivative(root: Node, variable: Node) -> Node:
    return Differentiator(variable)(root)


def _chain(node: Node, slopes: list[Node]) -> Node:
    if all(slope is ZERO for slope in slopes):
        return ZERO
    match node.op:
        case "sum":
            return combine(zip(slopes, node.value[1], strict=True))
        case "product":
            factors = dict(zip(node.args, node.value, strict=True))
            return add(
                *(
                    multiply(from_factors(exponent, {**factors, base: exponent - 1}), slope)
                    for (base, exponent), slope in zip(factors.items(), slopes, strict=True)
                )
            )
        case "ifelse":
            return apply("ifelse", node.args[0], slopes[1], slopes[2])
        case "assume" | "positive":
            return slopes[0]
        case "dot":
            return dot(node.value, slopes)
        case "linear":
            name, order = node.value
            return multiply(Node("linear", node.args, (name, order + 1)), slopes[0])
        case "neg":
            return scale(slopes[0], -1)
    if node.op not in FUNCTIONS or FUNCTIONS[node.op].partials is None:
        return ZERO
    return add(*(multiply(_partial(node, k), slope) for k, slope in enumerate(slopes) if slope is not ZERO))


@lru_cache(maxsize=4096)
def _partial(node: Node, position: int) -> Node:
    partials = FUNCTIONS[node.op].partials
    assert partials is not None
    whole = call(node.op, *node.args)
    # The arguments are normal already, and the call itself must stay the node that it is.
    return rewrite(partials(*node.args)[position], rebuild, stop=lambda n: n is whole or n in node.args)

"""Taking a random effect out of the sum over a group's rows, so that its integral costs nothing per row."""

from __future__ import annotations

from functools import lru_cache

from hazardlang.ir.algebra import (
    add,
    apply,
    divide,
    factors_of,
    multiply,
    multiply_powers,
    scale,
    terms_of,
)
from hazardlang.ir.expand import is_slot
from hazardlang.ir.logarithm import log_of
from hazardlang.ir.node import DATA, ONE, ZERO, Node, const, role, walk

GROUP = role("group")
EFFECT = Node("effect", (GROUP,))
FRAILTY = apply("exp", EFFECT)

# A sum of products. Each key depends on the effect but not the row, and each value the reverse.
Separated = dict[Node, Node]
_MOST_PRODUCTS = 8


@lru_cache(maxsize=1024)
def has_effect(root: Node) -> bool:
    return any(node is EFFECT or (node.op == "integral" and has_effect(node.value)) for node in walk(root))


def _is_shared(root: Node) -> bool:
    """Whether it is the same on every row of a group."""
    nodes = walk(root, stop=is_slot)
    return all(node is EFFECT or not node.needs & DATA for node in nodes if is_slot(node) or not node.args)


@lru_cache(maxsize=1024)
def separate(node: Node) -> Separated | None:
    """None where the effect and the row cannot be parted, as when it shifts a log-normal's mean."""
    if not has_effect(node):
        return {ONE: node}
    if node.op == "sum":
        constant, terms = terms_of(node)
        parts = [_times(separate(term), {ONE: const(coefficient)}) for term, coefficient in terms.items()]
        return _merge([{ONE: const(constant)}, *parts]) or _whole(node)
    if node.op == "product":
        product: Separated | None = {ONE: ONE}
        for base, exponent in factors_of(node)[1].items():
            product = _times(product, _raise(separate(base), exponent))
        return product or _whole(node)
    exponent_parts = separate(node.args[0]) if node.op == "exp" else None
    if exponent_parts and all(_is_shared(row) for shared, row in exponent_parts.items() if shared is not ONE):
        shared = add(*(multiply(shared, row) for shared, row in exponent_parts.items() if shared is not ONE))
        return {apply("exp", shared): apply("exp", exponent_parts.get(ONE, ZERO))}
    return _whole(node)


def _whole(node: Node) -> Separated | None:
    return {node: ONE} if _is_shared(node) else None


def _merge(parts: list[Separated | None]) -> Separated | None:
    merged: Separated = {}
    for part in parts:
        if part is None:
            return None
        for shared, row in part.items():
            merged[shared] = add(merged.get(shared, ZERO), row)
    merged = {shared: row for shared, row in merged.items() if row is not ZERO}
    return merged if len(merged) <= _MOST_PRODUCTS else None


def _times(left: Separated | None, right: Separated | None) -> Separated | None:
    if left is None or right is None:
        return None
    return _merge([{multiply(a, b): multiply(x, y)} for a, x in left.items() for b, y in right.items()])


def _raise(base: Separated | None, exponent: float) -> Separated | None:
    if base is None or exponent == 1:
        return base
    if len(base) > 1:
        return _times(base, base) if exponent == 2 else None
    return {multiply_powers([(a, exponent)]): multiply_powers([(x, exponent)]) for a, x in base.items()}


def _update_gamma(sums: Separated) -> tuple[Node, Node]:
    """What a group's rows add to the shape and to the rate of a Gamma FRAILTY."""
    return sums.get(EFFECT, ZERO), scale(sums.get(FRAILTY, ZERO), -1)


def gamma_expectation(shape: Node, rate: Node, sums: Separated) -> Node:
    """The log of a group's likelihood, averaged over FRAILTY. It holds as shape and rate go to infinity."""
    events, load = _update_gamma(sums)
    return add(
        sums.get(ONE, ZERO),
        apply("log_rising", shape, events),
        multiply(events, log_of(divide(shape, rate))),
        scale(multiply(add(shape, events), apply("log1p", divide(load, rate))), -1),
    )


def gamma_moments(shape: Node, rate: Node, sums: Separated) -> tuple[Node, Node]:
    """The mean and standard deviation of FRAILTY, given a group's rows."""
    events, load = _update_gamma(sums)
    shape, rate = add(shape, events), add(rate, load)
    return divide(shape, rate), divide(apply("sqrt", shape), rate)

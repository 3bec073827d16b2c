"""Sums and products in a normal form, where like terms and like factors cancel."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from hazardlang.ir.functions import FUNCTIONS
from hazardlang.ir.node import ONE, ZERO, Node, const
from hazardlang.ir.ranges import range_of

Weighted = dict[Node, float]


def terms_of(node: Node) -> tuple[float, Weighted]:
    """A constant, and each other term with its coefficient."""
    if node.op == "const":
        return node.value, {}
    if node.op == "sum":
        return node.value[0], dict(zip(node.args, node.value[1], strict=True))
    return 0.0, {node: 1.0}


def factors_of(node: Node) -> tuple[float, Weighted]:
    """A coefficient, and each other factor with its exponent."""
    if node.op == "const":
        return node.value, {}
    coefficient = 1.0
    if node.op == "sum" and len(node.args) == 1 and node.value[0] == 0:
        node, coefficient = node.args[0], node.value[1][0]
    if node.op == "product":
        return coefficient, dict(zip(node.args, node.value, strict=True))
    return coefficient, {node: 1.0}


def _in_order(weighted: Mapping[Node, float]) -> tuple[tuple[Node, ...], tuple[float, ...]]:
    # Shallow nodes come first, so that long products begin alike and share their first steps.
    nodes = sorted((node for node in weighted if weighted[node]), key=lambda node: (node.depth, node.digest))
    return tuple(nodes), tuple(float(weighted[node]) for node in nodes)


def from_terms(constant: float, terms: Mapping[Node, float]) -> Node:
    nodes, coefficients = _in_order(terms)
    if not nodes:
        return const(constant)
    if constant == 0 and coefficients == (1,):
        return nodes[0]
    return Node("sum", nodes, (constant + 0.0, coefficients))


def from_factors(coefficient: float, factors: Mapping[Node, float]) -> Node:
    nodes, exponents = _in_order(factors)
    if not nodes or coefficient == 0:
        return const(coefficient)
    return scale(nodes[0] if exponents == (1,) else Node("product", nodes, exponents), coefficient)


def combine(parts: Iterable[tuple[Node, float]], constant: float = 0.0) -> Node:
    """The sum of nodes times numbers."""
    total: Weighted = {}
    for node, factor in parts:
        offset, terms = terms_of(node)
        constant += offset * factor
        for term, coefficient in terms.items():
            total[term] = total.get(term, 0.0) + coefficient * factor
    return from_terms(constant, total)


def add(*nodes: Node) -> Node:
    return combine((node, 1.0) for node in nodes)


def subtract(left: Node, right: Node) -> Node:
    return combine([(left, 1.0), (right, -1.0)])


def scale(node: Node, factor: float) -> Node:
    return node if factor == 1 else combine([(node, factor)])


def multiply_powers(parts: Iterable[tuple[Node, float]]) -> Node:
    """The product of nodes raised to numbers. A fractional power needs a positive base."""
    coefficient, total = np.float64(1), dict[Node, float]()
    for node, power in parts:
        own, factors = factors_of(node)
        if power % 1 and not (own > 0 and all(range_of(base).positive for base in factors)):
            own, factors = 1.0, {node: 1.0}
        if own != 1:
            with np.errstate(all="ignore"):
                coefficient *= np.float64(own) ** power
        for base, exponent in factors.items():
            total[base] = total.get(base, 0.0) + exponent * power
    return from_factors(float(coefficient), total)


def multiply(*nodes: Node) -> Node:
    return ZERO if ZERO in nodes else multiply_powers((node, 1.0) for node in nodes)


def divide(top: Node, bottom: Node) -> Node:
    return multiply_powers([(top, 1.0), (bottom, -1.0)])


def difference(left: Node, right: Node) -> Node:
    """Like `subtract`, but k * a - k * b becomes k * (a - b), so that what a and b share cancels exactly."""
    plain = subtract(left, right)
    constant, terms = terms_of(plain)
    if constant or len(terms) != 2:
        return plain
    one, other = (factors_of(term)[1] for term in terms)
    common = from_factors(1, {base: power for base, power in one.items() if other.get(base) == power})
    return multiply(common, combine((divide(term, common), c) for term, c in terms.items()))


def apply(op: str, *args: Node) -> Node:
    """A call to the function table, folded where its arguments decide it."""
    if op == "ifelse":
        test, yes, no = args
        if test.op == "const" or yes is no:
            return no if test is ZERO else yes
        # Inside a branch, the same test has one answer.
        yes = yes.args[1] if yes.op == "ifelse" and yes.args[0] is test else yes
        no = no.args[2] if no.op == "ifelse" and no.args[0] is test else no
        return Node(op, (test, yes, no))
    if all(arg.op == "const" for arg in args):
        with np.errstate(all="ignore"):
            return const(FUNCTIONS[op].numeric(*(np.float64(arg.value) for arg in args)))
    if op in ("<", ">"):
        gap = range_of(subtract(*args))
        if gap.positive or gap.negative:
            return ONE if gap.positive == (op == ">") else ZERO
    if op == "exp" and args[0].op == "log" and range_of(args[0].args[0]).positive:
        return args[0].args[0]
    return Node(op, args)


def dot(positions: Iterable[int], columns: Iterable[Node]) -> Node:
    """Entries of the parameter vector times columns, leaving out the columns that are zero."""
    kept = [
        (position, column) for position, column in zip(positions, columns, strict=True) if column is not ZERO
    ]
    if not kept:
        return ZERO
    return Node("dot", tuple(column for _, column in kept), tuple(position for position, _ in kept))

"""Bringing an expression as written into the algebra's normal form."""

from __future__ import annotations

import math
from collections.abc import Mapping

from hazardlang.ir.algebra import (
    add,
    apply,
    combine,
    divide,
    dot,
    factors_of,
    from_factors,
    multiply,
    multiply_powers,
    scale,
    subtract,
)
from hazardlang.ir.functions import COMPARISONS, FUNCTIONS
from hazardlang.ir.logarithm import log_of
from hazardlang.ir.node import ONE, TIME, ZERO, Node, const, is_data, rewrite
from hazardlang.ir.ranges import range_of


def normalise(root: Node) -> Node:
    """Arithmetic on data alone is left as written, so that it rounds as the user expects."""
    return rewrite(root, rebuild, stop=is_data)


def replace(root: Node, replacements: Mapping[Node, Node]) -> Node:
    """Substitute into a normal form, and keep it one."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        return replacements.get(node) or (node if args == node.args else rebuild(node, args))

    return rewrite(root, rule)


def rebuild(node: Node, args: tuple[Node, ...]) -> Node:
    """The normal form of a node, given those of its arguments."""
    op = node.op
    if op in FUNCTIONS and all(arg.op == "const" for arg in args):
        return apply(op, *args)
    match op:
        case "+":
            return add(*args)
        case "-":
            return subtract(*args)
        case "cumhaz":
            return args[0]
        case "neg":
            return scale(args[0], -1)
        case "*":
            return multiply(*args)
        case "/":
            return divide(*args)
        case "^":
            return power(*args)
        case "sqrt":
            return power(args[0], const(0.5))
        case "log":
            return log_of(args[0])
        case "log1p":
            return log_of(add(ONE, args[0]))
        case "sum":
            return combine(zip(args, node.value[1], strict=True), node.value[0])
        case "product":
            return multiply_powers(zip(args, node.value, strict=True))
        case "dot":
            return dot(node.value, args)
        case "min" | "max":
            return apply("ifelse", compare("<" if op == "min" else ">", *args), *args)
        case "abs":
            return apply("ifelse", compare("<", args[0], ZERO), scale(args[0], -1), args[0])
        case "positive" | "assume" if args[0].op == "const":
            return args[0]
        case "bin" | "cut":
            return Node(op, (_from_the_left(args[0]), *args[1:]), node.value)
    if op in COMPARISONS:
        return compare(op, *args)
    return apply(op, *args) if op in FUNCTIONS else Node(op, args, node.value)


def compare(op: str, left: Node, right: Node) -> Node:
    return apply(op, _from_the_left(left), _from_the_left(right))


def _from_the_left(root: Node) -> Node:
    """Steps look at the instant before `t`, so that at any kink the hazard is the slope from the left."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        return Node("left", (node,)) if node.op in ("t", "clock") else Node(node.op, args, node.value)

    return rewrite(root, rule, stop=lambda node: node.op == "left" or not node.needs & TIME)


def where_positive(x: Node, inside: Node, outside: Node) -> Node:
    return apply("ifelse", compare(">", x, ZERO), inside, outside)


def as_positive(x: Node) -> Node:
    """`x` for use in the first branch of `where_positive`."""
    return x if range_of(x).positive else Node("positive", (x,))


def power(base: Node, exponent: Node) -> Node:
    """A fractional power of something that passes through 0 in time is 0 on the negative side."""
    positive = range_of(base).positive
    if exponent.op == "const" and (positive or exponent.value % 1 == 0):
        return multiply_powers([(base, exponent.value)])
    if positive:
        return apply("exp", multiply(exponent, log_of(base)))
    if base.op == "ifelse":
        return apply("ifelse", base.args[0], *(power(branch, exponent) for branch in base.args[1:]))
    coefficient, factors = factors_of(base)
    unsigned = {factor: k for factor, k in factors.items() if not range_of(factor).positive}
    doubtful = from_factors(math.copysign(1, coefficient), unsigned) if factors else base
    if doubtful.op == "const":
        return _power_of_nonpositive(doubtful, exponent)
    inside = power(multiply(divide(base, doubtful), as_positive(doubtful)), exponent)
    outside = ZERO if doubtful.needs & TIME else _power_of_nonpositive(doubtful, exponent)
    return where_positive(doubtful, inside, outside)


def _power_of_nonpositive(base: Node, exponent: Node) -> Node:
    not_rising = apply("ifelse", apply("==", exponent, ZERO), ONE, const(math.inf))
    at_zero = apply("ifelse", compare(">", exponent, ZERO), ZERO, not_rising)
    return apply("ifelse", apply("==", base, ZERO), at_zero, const(math.nan))

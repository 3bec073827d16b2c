"""Logarithms taken symbolically, so that nothing is exponentiated only to be logged again."""

from __future__ import annotations

import math
from functools import lru_cache, reduce

from hazardlang.ir.algebra import (
    add,
    apply,
    combine,
    divide,
    factors_of,
    from_factors,
    from_terms,
    multiply_powers,
    scale,
    subtract,
    terms_of,
)
from hazardlang.ir.functions import FUNCTIONS
from hazardlang.ir.node import ONE, ZERO, Node, const
from hazardlang.ir.ranges import range_of

# Below this log probability, -log(1 - p) and p are the same double.
_DEEP_TAIL = const(-40)
_MOST_LOG_TERMS = 12  # a longer sum is an additive regression, whose derivatives are far smaller as it is
_CAN_UNDERFLOW = frozenset(["exp", "expit", "Phi"])


@lru_cache(maxsize=4096)
def log_of(node: Node) -> Node:
    """The logarithm of a node in normal form."""
    coefficient, factors = factors_of(node)
    if not factors:
        return apply("log", node)
    sign = math.copysign(1, coefficient)
    logs, unsigned = [], {}
    for whole, exponent in factors.items():
        # The log of (s + t) / s would cancel as s grows, where log1p(t / s) does not.
        part = next((term for term in whole.args if factors.get(term) == -exponent), None)
        if whole.op == "sum" and part and terms_of(whole)[1][part] == 1 and range_of(part).positive:
            rest = log_of(from_factors(coefficient, {**factors, whole: 0, part: 0}))
            return add(rest, scale(log_of(add(ONE, divide(subtract(whole, part), part))), exponent))
    for base, exponent in factors.items():
        known = range_of(base)
        if known.low >= 0:
            logs.append((_log_of_factor(base), exponent))
        elif known.high <= 0 and exponent % 1 == 0:
            logs.append((_log_of_negated(base), exponent))
            sign *= -1 if exponent % 2 else 1
        else:
            unsigned[base] = exponent
    rest = from_factors(sign, unsigned)
    if rest is not ONE:
        logs.append((_log_of_factor(rest), 1))
    return combine(logs, math.log(abs(coefficient)))


def log_complement(log_probability: Node) -> Node:
    """log(1 - exp(x)), for x at or below 0."""
    if (opposite := _opposite(log_probability)) is not None:
        return opposite
    hazard = scale(log_probability, -1)
    if range_of(hazard).positive and any(base.op == "exp" for base in factors_of(hazard)[1]):
        return apply("log_event", log_of(hazard))
    return apply("log1mexp", log_probability)


def log_sum(logs: list[Node]) -> Node:
    """The log of the sum of the exponentials, with what the terms share taken outside."""
    split = [terms_of(log)[1] for log in logs]
    shared = from_terms(0, {t: c for t, c in split[0].items() if all(other.get(t) == c for other in split)})
    return add(shared, reduce(_log_add, [subtract(log, shared) for log in logs]))


def _log_add(a: Node, b: Node) -> Node:
    if ZERO in (a, b):
        return scale(apply("log_expit", scale(add(a, b), -1)), -1)
    return apply("logaddexp", a, b)


def _opposite(node: Node) -> Node | None:
    """The log of the complementary probability, if the node is a log-probability that has one."""
    if node.op == "log1mexp":
        return node.args[0]
    if node.op == "log_event":
        return scale(apply("exp", *node.args), -1)
    complement = FUNCTIONS[node.op].complement if node.op in FUNCTIONS else None
    if complement is None:
        return None
    flipped = (scale(arg.args[0], -1) if arg.op == "neg" else arg for arg in complement(*node.args))
    return apply(node.op, *flipped)


def _log_of_factor(node: Node) -> Node:
    match node.op:
        case "exp":
            return node.args[0]
        case "expit" | "Phi":
            return apply(f"log_{node.op}", *node.args)
        case "expm1" if range_of(node).positive:
            return add(node.args[0], log_complement(scale(node.args[0], -1)))
        case "ifelse":
            test, yes, no = node.args
            return apply("ifelse", test, log_of(yes), log_of(no))
        case "positive" if terms_of(node.args[0])[0] == 1:
            return apply("log1p", subtract(node.args[0], ONE))
        case "sum" if len(node.args) > 1 or node.value[0]:
            return _log_of_sum(node)
    return apply("log", node)


def _log_of_negated(node: Node) -> Node:
    if node.op == "expm1":
        return log_complement(node.args[0])
    if node.op == "sum":
        return log_of(scale(node, -1))
    if (opposite := _opposite(node)) is not None:
        deep = Node("<", (opposite, _DEEP_TAIL))
        return apply("ifelse", deep, opposite, apply("log", Node("positive", (scale(node, -1),))))
    return apply("log", scale(node, -1))


def _log_of_sum(node: Node) -> Node:
    constant, terms = terms_of(node)
    parts = [scale(term, coefficient) for term, coefficient in terms.items()]
    parts += [const(constant)] if constant else []
    factored = [factors_of(part)[1] for part in parts]
    is_short = len(parts) <= _MOST_LOG_TERMS
    if (
        is_short
        and all(range_of(part).positive for part in parts)
        and any(base.op in _CAN_UNDERFLOW for factors in factored for base in factors)
    ):
        return log_sum([log_of(part) for part in parts])
    shared = {
        base: min(factors[base] for factors in factored)
        for base in factored[0]
        if range_of(base).positive and all(base in factors for factors in factored)
    }
    if shared:
        common = from_factors(1, shared)
        return add(log_of(common), log_of(add(*(multiply_powers([(p, 1), (common, -1)]) for p in parts))))
    return apply("log1p", from_terms(0, terms)) if constant == 1 else apply("log", node)

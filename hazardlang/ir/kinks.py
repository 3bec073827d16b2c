"""Solving for time: where an expression steps or bends, and where it takes a value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

from hazardlang.ir.algebra import (
    add,
    apply,
    divide,
    factors_of,
    from_factors,
    from_terms,
    multiply_powers,
    scale,
    subtract,
    terms_of,
)
from hazardlang.ir.budget import metered
from hazardlang.ir.functions import COMPARISONS
from hazardlang.ir.logarithm import log_of
from hazardlang.ir.node import TIME, ZERO, Node, T, const, find, walk
from hazardlang.ir.normalise import replace

# From a function's value and its other argument, if it has one, to the argument that moves.
_INVERSES: dict[str, Callable[..., Node]] = {
    "exp": log_of,
    **{
        op: partial(apply, inverse)
        for op, inverse in [
            ("log", "exp"),
            ("log1p", "expm1"),
            ("expm1", "log1p"),
            ("expit", "logit"),
            ("log_Phi", "log_Phi_inverse"),
            ("expm1_over", "log1p_over"),
            ("log1p_over", "expm1_over"),
        ]
    },
    "log_expit": lambda y: subtract(y, apply("log1mexp", y)),
    "logaddexp": lambda y, other: add(y, apply("log1mexp", subtract(other, y))),
}


@dataclass(frozen=True)
class Kinks:
    """There are further kinks wherever one of the `unsolved` expressions is 0."""

    times: tuple[Node, ...]
    unsolved: tuple[Node, ...]


@lru_cache(maxsize=1024)
@metered()
def kinks_of(root: Node) -> Kinks:
    """For a normal form in `t`. A time may depend on the row or on parameters, and may be NaN."""
    times: dict[Node, None] = {}
    unsolved: list[Node] = []
    for node in walk(root, stop=lambda node: not node.needs & TIME):
        if not node.needs & TIME:
            continue
        if node.op == "integral":
            inner = kinks_of(node.value)
            times |= dict.fromkeys(inner.times)
            unsolved += inner.unsolved
        for equation in _equations(node):
            solved = _solve(*equation)
            unsolved += [subtract(*equation)] if solved is None else []
            times |= dict.fromkeys(solved or [])
    return Kinks(tuple(times), tuple(unsolved))


@lru_cache(maxsize=256)
@metered()
def inverse_of(root: Node, value: Node) -> Node | None:
    """The one time at which a smooth normal form takes a value. It is NaN where there is none."""
    times = None if find(root, ["left", "integral"]) else _solve(root, value)
    return times[0] if times and len(times) == 1 else None


def _equations(node: Node) -> list[tuple[Node, Node]]:
    if node.op in COMPARISONS:
        return [(replace(subtract(*node.args), {Node("left", (T,)): T}), ZERO)]
    if node.op == "bin":
        return [(node.args[0], const(edge)) for edge in node.value]
    if node.op == "cut" and node.value == "edges":
        return [(node.args[0], edge) for edge in node.args[1:]]
    return []


def _solve(node: Node, target: Node) -> list[Node] | None:
    """The times at which `node` may equal `target`, by peeling off one operation after another."""
    if node is T:
        return [target]
    if not node.needs & TIME or node.op in ("bin", "cut", "and", "or", "not") or node.op in COMPARISONS:
        return []  # it changes only at other steps, which are solved for themselves
    if node.op == "ifelse":
        yes, no = (_solve(branch, target) for branch in node.args[1:])
        return None if yes is None or no is None else yes + no
    if node.op in ("left", "positive", "assume"):
        return _solve(node.args[0], target)
    moving = [arg for arg in node.args if arg.needs & TIME]
    if node.op in _INVERSES and len(moving) == 1 and (moving[0] is node.args[0] or node.op == "logaddexp"):
        return _solve(moving[0], _INVERSES[node.op](target, *(arg for arg in node.args if arg not in moving)))
    if node.op not in ("sum", "product") or len(moving) > 1:
        return None
    if node.op == "sum":
        constant, terms = terms_of(node)
        rest = from_terms(constant, {**terms, moving[0]: 0})
        return _solve(moving[0], scale(subtract(target, rest), 1 / terms[moving[0]]))
    factors = factors_of(node)[1]
    exponent = factors[moving[0]]
    root = multiply_powers([(divide(target, from_factors(1, {**factors, moving[0]: 0})), 1 / exponent)])
    solutions = [
        _solve(moving[0], signed) for signed in ([root] if exponent % 2 else [root, scale(root, -1)])
    ]
    return None if None in solutions else [time for found in solutions for time in found or []]

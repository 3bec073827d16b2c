"""Rewriting what users naturally type into forms that stay exact in the tails."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from hazardlang.ir.algebra import (
    add,
    apply,
    combine,
    dot,
    factors_of,
    from_factors,
    from_terms,
    multiply,
    multiply_powers,
    scale,
    terms_of,
)
from hazardlang.ir.budget import metered
from hazardlang.ir.calculus import derivative
from hazardlang.ir.evaluate import evaluate
from hazardlang.ir.expand import is_slot
from hazardlang.ir.functions import FUNCTIONS
from hazardlang.ir.logarithm import log_of
from hazardlang.ir.node import (
    DATA,
    ONE,
    PARAMETERS,
    TIME,
    ZERO,
    Node,
    call,
    find,
    is_data,
    rewrite,
    substitute,
    walk,
)
from hazardlang.ir.normalise import as_positive, normalise, rebuild, replace, where_positive
from hazardlang.ir.ranges import range_of


@lru_cache(maxsize=1024)
@metered()
def simplify(written: Node) -> Node:
    """The stable normal form of an expression as written."""
    node = rewrite(written, _guard_threshold, stop=lambda node: not node.needs & TIME)
    # A power opens into a product and a logarithm, which only the second pass gets to see.
    for _ in range(2):
        node = rewrite(node, _stabilise, stop=is_data)
    # A column of a dot must be finite on every row, which one inside a branch need not be.
    branches = [
        arg for choice in find(node, ["ifelse"]) for arg in choice.args[1:] if choice.needs & PARAMETERS
    ]
    guarded = set(walk(*branches))
    return rewrite(node, lambda node, args: _gather(node, args, node in guarded), stop=is_data)


def _gather(node: Node, args: tuple[Node, ...], guarded: bool) -> Node:
    node = node if args == node.args else rebuild(node, args)
    return _gather_coefficients(node) if node.op == "sum" and not guarded else node


def open_ratios(root: Node) -> Node:
    """Writes out each term of a sum that the function table gives an expansion for."""
    constant, terms = terms_of(root)
    opened = []
    for term, coefficient in terms.items():
        expansion = FUNCTIONS[term.op].expansion if term.op in FUNCTIONS else None
        opened.append((normalise(expansion(*term.args)) if expansion else term, coefficient))
    return combine(opened, constant)


def _guard_threshold(node: Node, args: tuple[Node, ...]) -> Node:
    """Makes a cumulative hazard 0 before a threshold, such as `t - mu`, at which it reaches 0."""
    if node.op != "cumhaz":
        return Node(node.op, args, node.value)
    body = args[0]
    for shifted in walk(body, stop=lambda node: is_slot(node) or node.op == "positive"):
        if shifted.op in ("+", "-") and _is_shifted_time(shifted) and _vanishes_with(body, shifted):
            inside = substitute(body, {shifted: Node("positive", (shifted,))})
            return call("ifelse", call(">", shifted, 0), inside, 0)
    return body


def _is_shifted_time(written: Node) -> bool:
    clocks = find(written, ("t", "clock")) if written.needs & TIME else []
    if len(clocks) != 1:
        return False
    node = normalise(written)
    slope = derivative(node, clocks[0])
    return not slope.needs & TIME and range_of(slope).positive and not range_of(node).positive


def _vanishes_with(body: Node, part: Node) -> bool:
    def arbitrary(node: Node) -> np.float64:
        return np.float64(0.3 + node.digest % 1000 / 2500)

    at_zero, at_one = (evaluate(substitute(body, {part: value}), arbitrary) for value in (ZERO, ONE))
    return bool(abs(at_zero) < 1e-12 * abs(at_one))


def _stabilise(node: Node, args: tuple[Node, ...]) -> Node:
    if node.op == "slope":
        body, clock, at = args
        return where_positive(at, replace(derivative(body, clock), {clock: as_positive(at)}), ZERO)
    node = rebuild(node, args)
    if node.op == "sum":
        node = _absorb_constant(node)
    coefficient, factors = factors_of(node)
    if len(factors) > 1 or -1 in factors.values():
        node = scale(
            _merge_exponentials(_cancel_singularity(_spot_expit(from_factors(1, factors)))), coefficient
        )
    return node


def _absorb_constant(node: Node) -> Node:
    """1 - Phi(z) is Phi(-z), 1 - expit(z) is expit(-z), and exp(x) - 1 is expm1(x)."""
    constant, terms = terms_of(node)
    for term, coefficient in terms.items():
        if coefficient == -constant and term.op in ("Phi", "expit", "exp"):
            rest = from_terms(0, {**terms, term: 0})
            if term.op == "exp":
                return add(rest, scale(apply("expm1", *term.args), coefficient))
            return add(rest, scale(apply(term.op, scale(term.args[0], -1)), constant))
    return node


def _gather_coefficients(node: Node) -> Node:
    """A sum typed out as `a + b * x + c * y` becomes one `dot`, as if `linear` had declared it."""
    constant, terms = terms_of(node)
    columns: dict[int, Node] = {}
    gathered = []
    for term, coefficient in terms.items():
        factors = factors_of(term)[1]
        free = [base for base in factors if base.needs & PARAMETERS]
        if len(free) == 1 and factors[free[0]] == 1 and free[0].op in ("coef", "dot"):
            slot, weight = free[0], from_factors(coefficient, {**factors, free[0]: 0})
            own = zip(slot.value, slot.args, strict=True) if slot.op == "dot" else [(slot.value, ONE)]
            for position, column in own:
                columns[position] = add(columns.get(position, ZERO), multiply(weight, column))
            gathered.append(term)
    if len(gathered) < 2 or all(column.op == "const" for column in columns.values()):
        return node
    positions = sorted(columns)
    merged = dot(positions, [columns[position] for position in positions])
    return add(merged, from_terms(constant, {**terms, **dict.fromkeys(gathered, 0)}))


def _spot_expit(node: Node) -> Node:
    """1 / (1 + exp(z)) is expit(-z), and exp(z) times that is expit(z)."""
    factors = factors_of(node)[1]
    for base, exponent in factors.items():
        constant, terms = terms_of(base)
        if exponent == -1 and constant == 1 and [*terms.values()] == [1] and base.args[0].op == "exp":
            odds = base.args[0]
            with_odds = factors.get(odds) == 1
            rest = from_factors(1, {**factors, base: 0, **({odds: 0} if with_odds else {})})
            return multiply(rest, apply("expit", scale(odds.args[0], 1 if with_odds else -1)))
    return node


def _cancel_singularity(node: Node) -> Node:
    """expm1(b x) / b and log1p(b x) / b are smooth through b = 0."""
    factors = factors_of(node)[1]
    for top in factors:
        if top.op in ("expm1", "log1p") and factors[top] == 1:
            for rate, exponent in factors_of(top.args[0])[1].items():
                if (
                    exponent == 1
                    and factors.get(rate, 0) <= -1
                    and rate.needs & (PARAMETERS | TIME) == PARAMETERS
                ):
                    smooth = apply(f"{top.op}_over", multiply_powers([(top.args[0], 1), (rate, -1)]), rate)
                    return multiply_powers([(node, 1), (top, -1), (rate, 1), (smooth, 1)])
    return node


def _merge_exponentials(node: Node) -> Node:
    """In `t ^ shape * exp(eta)` either factor may overflow, though the product is modest."""
    coefficient, factors = factors_of(node)
    merged = {base: exponent for base, exponent in factors.items() if base.op == "exp"}
    if len(merged) < 2 or not any(base.needs & (TIME | DATA) for base in merged):
        return node
    exponent = combine((log_of(base), power) for base, power in merged.items())
    return multiply(
        from_factors(coefficient, {**factors, **dict.fromkeys(merged, 0)}), apply("exp", exponent)
    )

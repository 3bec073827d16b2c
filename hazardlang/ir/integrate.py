"""Integrating a hazard: in closed form where there is one, and else as an `integral` for quadrature."""

from __future__ import annotations

import math
from itertools import pairwise

from hazardlang.diagnostics import Diagnostic, ModelError
from hazardlang.ir.algebra import (
    add,
    apply,
    divide,
    dot,
    factors_of,
    from_factors,
    from_terms,
    multiply,
    multiply_powers,
    scale,
    subtract,
    terms_of,
)
from hazardlang.ir.budget import metered
from hazardlang.ir.calculus import derivative
from hazardlang.ir.functions import COMPARISONS
from hazardlang.ir.kinks import kinks_of
from hazardlang.ir.logarithm import log_of
from hazardlang.ir.node import (
    ONE,
    PARAMETERS,
    TIME,
    ZERO,
    Node,
    T,
    call,
    const,
    find,
    rewrite,
    role,
    substitute,
)
from hazardlang.ir.normalise import as_positive, compare, rebuild, replace, where_positive
from hazardlang.ir.ranges import POSITIVE, assume, range_of

# A time in the midst of the data. Factors are taken out of an integral at their value here.
TYPICAL_TIME = role("typical_time")
_MOST_SORTED_KINKS = 12


def antiderivative(written: Node) -> Node | None:
    """H as written, for a hazard that is built by sums and constant factors from calls to `x.h(t, ...)`."""
    if not written.needs & TIME:
        return written * T
    if written.op == "slope":
        body, clock, at = written.args
        only_through_clock = T not in find(body, ["t"]) and at is T
        return Node("cumhaz", (substitute(body, {clock: T}),)) if only_through_clock else None
    moving = [k for k, arg in enumerate(written.args) if arg.needs & TIME]
    if written.op == "+":
        moving = [0, 1]
    elif not (written.op == "*" and len(moving) == 1) and not (written.op == "/" and moving == [0]):
        return None
    args = [antiderivative(arg) if k in moving else arg for k, arg in enumerate(written.args)]
    return None if None in args else call(written.op, *filter(None, args))


@metered()
def integrate(hazard: Node, start: Node, stop: Node) -> Node:
    """The integral of a normal form in `t`. `start` is ZERO or positive."""
    constant, terms = terms_of(hazard)
    parts = [scale(subtract(stop, start), constant)]
    for term, coefficient in terms.items():
        outside, inside = _separate(term)
        if inside.op == "sum" and len(inside.args) + bool(inside.value[0]) > 1:
            area = integrate(inside, start, stop)
        else:
            area = _closed_form(inside, start, stop) or _by_quadrature(inside, start, stop)
        parts.append(scale(multiply(outside, area), coefficient))
    return add(*parts)


def _separate(term: Node) -> tuple[Node, Node]:
    """A factor without `t`, and the rest. Rows that differ only in the first can share one integral."""
    coefficient, factors = factors_of(term)
    outside, inside = [const(coefficient)], []
    for base, exponent in factors.items():
        if base.op == "exp" and base.needs & TIME:
            fixed, moving = _split_exponent(scale(base.args[0], exponent))
            outside.append(apply("exp", fixed))
            inside.append(apply("exp", moving))
        else:
            (inside if base.needs & TIME else outside).append(from_factors(1, {base: exponent}))
    return multiply(*outside), multiply(*inside)


def _split_exponent(exponent: Node) -> tuple[Node, Node]:
    constant, terms = terms_of(exponent)
    fixed = [from_terms(constant, {term: c for term, c in terms.items() if not term.needs & TIME})]
    moving = []
    for term, coefficient in terms.items():
        if term.op == "dot" and term.needs & TIME:
            typical = [replace(column, {T: assume(TYPICAL_TIME, POSITIVE)}) for column in term.args]
            fixed.append(scale(dot(term.value, typical), coefficient))
            moving.append(scale(dot(term.value, map(subtract, term.args, typical)), coefficient))
        elif term.needs & TIME:
            moving.append(scale(term, coefficient))
    return add(*fixed), add(*moving)


def _closed_form(integrand: Node, start: Node, stop: Node) -> Node | None:
    """For a constant, a Gaussian bump, an exponential in `t`, or a power of `t`."""
    if not integrand.needs & TIME:
        return multiply(integrand, subtract(stop, start))
    if not range_of(integrand).positive or T in [step.args[0] for step in find(integrand, ["left"])]:
        return None
    if any(inner.needs & TIME for inner in find(integrand, ["integral"])):
        return None
    if bell := _bell(log_of(integrand), start, stop):
        return bell
    growth = derivative(log_of(integrand), T)
    if not growth.needs & TIME:
        return multiply(replace(integrand, {T: start}), apply("expm1_over", subtract(stop, start), growth))
    degree = add(ONE, _times_t(growth))
    if degree.needs & TIME:
        return None
    if start is ZERO:
        area = divide(multiply(stop, replace(integrand, {T: stop})), as_positive(degree))
        return where_positive(degree, area, const(math.inf))
    log_ratio = subtract(log_of(stop), log_of(start))
    return multiply(start, replace(integrand, {T: start}), apply("expm1_over", log_ratio, degree))


def _bell(exponent: Node, start: Node, stop: Node) -> Node | None:
    """The integral of exp(-c * x ^ 2), for a positive c and an x that is linear in `t`."""
    moving = [(base, power) for base, power in factors_of(exponent)[1].items() if base.needs & TIME]
    if len(moving) != 1 or moving[0][1] != 2:
        return None
    x = moving[0][0]
    precision = scale(divide(exponent, multiply(x, x)), -2)
    if not range_of(precision).positive or derivative(x, T).needs & TIME:
        return None
    z = multiply(x, multiply_powers([(precision, 0.5)]))
    ends = [replace(z, {T: end}) for end in (start, stop)]
    # The difference is taken in whichever tail is small.
    rising, falling = (subtract(*(apply("Phi", scale(z, sign)) for z in ends[::-sign])) for sign in (1, -1))
    area = apply("ifelse", compare(">", add(*ends), ZERO), falling, rising)
    return scale(divide(area, derivative(z, T)), math.sqrt(2 * math.pi))


def _times_t(node: Node) -> Node:
    constant, terms = terms_of(node)
    parts = [scale(T, constant)]
    for term, coefficient in terms.items():
        product = dot(term.value, map(_times_t, term.args)) if term.op == "dot" else multiply(T, term)
        parts.append(scale(product, coefficient))
    return add(*parts)


def _by_quadrature(integrand: Node, start: Node, stop: Node) -> Node:
    kinks = kinks_of(integrand).times
    if not any(time.needs & PARAMETERS for time in kinks):
        return Node("integral", (start, stop), integrand)
    if len(kinks) == 1 and (hinged := _across_hinge(integrand, kinks[0], start, stop)):
        return hinged
    # Nodes must move with a kink that moves, so each piece becomes an integral over (0, 1).
    indexed_by_time = any(pick.needs & TIME for pick in find(integrand, ["pick", "indexed"]))
    if indexed_by_time or len(kinks) > _MOST_SORTED_KINKS or stop.needs & TIME:
        raise ModelError(
            Diagnostic(
                "this hazard bends at a time that is itself a parameter, and is too intricate to integrate",
                "write the model as H(t), or fix that time at a number",
            )
        )
    edges = [start]
    for time in kinks:
        edges = _insert(edges, _extreme("min", _extreme("max", time, start), stop))
    opened = rewrite(integrand, _open_dot)
    pieces = []
    for low, high in pairwise([*edges, stop]):
        width = subtract(high, low)
        along = replace(opened, {T: Node("positive", (add(low, multiply(width, T)),))})
        unit = Node("integral", (ZERO, ONE), where_positive(width, along, ZERO))
        pieces.append(multiply(width, unit))
    return add(*pieces)


def _across_hinge(integrand: Node, hinge: Node, start: Node, stop: Node) -> Node | None:
    """In closed form, for a hazard that is constant or exponential on each side of one moving kink."""
    rising = {}
    for test in find(integrand, COMPARISONS):
        if test.needs & TIME:
            slope = range_of(derivative(replace(subtract(*test.args), {Node("left", (T,)): T}), T))
            if test.op not in ("<", "<=", ">", ">=") or not (slope.positive or slope.negative):
                return None
            rising[test] = slope.positive == test.op.startswith(">")
    middle, areas = _extreme("min", _extreme("max", hinge, start), stop), []
    for after, low, high in ((False, start, middle), (True, middle, stop)):
        branch = replace(integrand, {test: const(later == after) for test, later in rising.items()})
        outside, inside = _separate(branch)
        is_exponential = range_of(inside).positive and not derivative(log_of(inside), T).needs & TIME
        area = _closed_form(inside, low, high) if is_exponential else None
        if area is None:
            return None
        areas.append(multiply(outside, area))
    return add(*areas)


def _extreme(op: str, a: Node, b: Node) -> Node:
    return rebuild(call(op, a, b), (a, b))


def _insert(edges: list[Node], time: Node) -> list[Node]:
    """One step of an insertion sort, as expressions."""
    merged = edges[:1]
    for edge in edges[1:]:
        merged.append(_extreme("min", edge, time))
        time = _extreme("max", edge, time)
    return [*merged, time]


def _open_dot(node: Node, args: tuple[Node, ...]) -> Node:
    """A dot's columns must be data, which those in `t` are about to stop being."""
    if node.op != "dot" or not node.needs & TIME:
        return node if args == node.args else rebuild(node, args)
    pairs = [*zip(node.value, args, strict=True)]
    fixed = dot(node.value, [ZERO if column.needs & TIME else column for column in args])
    return add(fixed, *(multiply(Node("coef", (), k), column) for k, column in pairs if column.needs & TIME))

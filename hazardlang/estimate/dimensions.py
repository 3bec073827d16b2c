"""Dimensional analysis of a hazard as written: which parameters are times, rates or pure numbers.

It only guides the starting values, so where the model is unclear or at odds with itself, it says nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from hazardlang.ir.expand import is_slot
from hazardlang.ir.functions import COMPARISONS
from hazardlang.ir.node import PARAMETERS, TIME, Node, walk

# A power of time, as a linear form in the parameters' own powers. The key None holds the constant.
Form = dict[int | None, float]
_ALIKE = frozenset(["+", "-", "neg", "abs", "min", "max", "cumhaz", *COMPARISONS])


@lru_cache(maxsize=256)
def time_powers(hazards: tuple[tuple[str | None, str, Node], ...]) -> dict[int, float]:
    """The power of time in the units of each parameter that the hazards determine, by its position."""
    sure: list[Form] = []
    likely: list[Form] = []
    for _, form, root in hazards:
        forms: dict[Node, Form | None] = {}
        for node in walk(root, stop=lambda node: is_slot(node) or not node.needs & (PARAMETERS | TIME)):
            forms[node] = _form(node, forms, sure, likely)
        if (whole := forms[root]) is not None:
            likely.append(_mix(whole, {None: 1}, form == "h"))
    return _solve(sure + likely)


def _mix(a: Form, b: Form, factor: float) -> Form:
    mixed = {key: a.get(key, 0) + factor * b.get(key, 0) for key in {*a, *b}}
    return {key: power for key, power in mixed.items() if abs(power) > 1e-9}


def _form(node: Node, forms: dict[Node, Form | None], sure: list[Form], likely: list[Form]) -> Form | None:
    """None is for what may have any units, such as a covariate. Each form added to a list must be 0."""
    if node.op in ("t", "clock"):
        return {None: 1}
    if node.op in ("coef", "pick"):
        return {node.value if node.op == "coef" else node.value[0]: 1}
    if is_slot(node) or not node.needs & (PARAMETERS | TIME):
        return {} if not node.needs or node.op in COMPARISONS else None
    args = [forms[arg] for arg in node.args]
    if node.op in _ALIKE or node.op == "ifelse":
        # A number beside a time, as in t - 365, takes its units. The 1 in 1 + t / s gives them.
        sides = [*zip(node.args, args, strict=True)][node.op == "ifelse" :]
        known = [form for arg, form in sides if form is not None and arg.needs]
        sure += [_mix(known[0], other, -1) for other in known[1:]]
        likely += (
            known[:1]
            if node.op == "cumhaz" or any(arg.value == 1 and not arg.needs for arg, _ in sides)
            else []
        )
        return {} if node.op in (*COMPARISONS, "cumhaz") else next(iter(known), None)
    if node.op in ("*", "/"):
        return (
            None
            if args[0] is None or args[1] is None
            else _mix(args[0], args[1], 1 if node.op == "*" else -1)
        )
    if node.op == "sqrt" or (node.op == "^" and node.args[1].op == "const"):
        return (
            None if args[0] is None else _mix({}, args[0], 0.5 if node.op == "sqrt" else node.args[1].value)
        )
    if node.op == "slope":
        return {None: -1}
    likely += [form for form in reversed(args) if form is not None]
    has_free_level = node.op == "exp" and any(map(_may_set_a_level, _addends(node.args[0])))
    return None if has_free_level or (node.op == "^" and not node.args[0].needs & PARAMETERS) else {}


def _addends(root: Node) -> Iterator[Node]:
    return (
        node
        for node in walk(root, stop=lambda n: n.op not in ("+", "-", "neg"))
        if node.op not in ("+", "-", "neg")
    )


def _may_set_a_level(addend: Node) -> bool:
    """An intercept or a log of time in an exponent gives the exponential any units."""
    is_intercept = addend.op == "coef" or (
        addend.op == "dot" and not all(column.needs for column in addend.args)
    )
    return is_intercept or any(node.op == "log" and node.needs & TIME for node in walk(addend))


def _solve(equations: list[Form]) -> dict[int, float]:
    """Gaussian elimination, which passes over any equation that contradicts earlier ones."""
    solved: dict[int, Form] = {}
    for equation in equations:
        for unknown in [key for key in equation if key in solved]:
            assert unknown is not None
            equation = _mix(equation, solved[unknown], -equation[unknown])
        if (pivot := max((key for key in equation if key is not None), default=None)) is not None:
            equation = _mix({}, equation, 1 / equation[pivot])
            solved = {key: _mix(form, equation, -form.get(pivot, 0)) for key, form in solved.items()}
            solved[pivot] = equation
    return {key: -form.get(None, 0) for key, form in solved.items() if form.keys() <= {key, None}}

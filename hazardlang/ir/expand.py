"""From the algebra's normal forms back to binary operations, which is all that a target sees."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache, partial, reduce

from hazardlang.ir.functions import ifelse
from hazardlang.ir.node import DATA, ONE, PARAMETERS, TIME, Node, call, const, rewrite

SLOTS = frozenset(["coef", "pick", "dot", "effect", "integral", "total"])


def is_slot(node: Node) -> bool:
    """Whether a node is one of the per-row inputs through which parameters reach an expression."""
    return node.op in SLOTS


@lru_cache(maxsize=4096)
def expand(root: Node, reverse_mode: bool = False) -> Node:
    """`reverse_mode` keeps untaken branches finite, as back-propagation multiplies them by zero."""
    return rewrite(root, partial(_expand, reverse_mode), stop=is_slot)


def _expand(reverse_mode: bool, node: Node, args: tuple[Node, ...]) -> Node:
    match node.op:
        case "positive" if reverse_mode:
            return ifelse(call(">", args[0], 0), args[0], 1)
        case "positive" | "assume" | "cumhaz":
            return args[0]
        case "sum":
            constant, coefficients = node.value
            terms = [*zip(node.args, args, coefficients, strict=True)]
            return _sum([_scaled(*term) for term in terms], constant)
        case "product":
            return _product(zip(args, node.value, strict=True))
    return Node(node.op, args, node.value)


def _scaled(term: Node, expanded: Node, coefficient: float) -> tuple[Node, bool]:
    size = abs(coefficient)
    if size != 1:
        is_plain_product = term.op == "product" and expanded.op in ("*", "/")
        factors = _factors(expanded) if is_plain_product else [(expanded, 1.0)]
        expanded = _product([(const(size), 1.0), *factors])
    return expanded, coefficient > 0


def _factors(node: Node) -> list[tuple[Node, float]]:
    """Reopens a product whose first factor is a scalar, so that a coefficient can join that one."""
    if node.op in ("*", "/") and not node.args[0].needs & (DATA | TIME):
        return [(node.args[0], 1.0), (node.args[1], 1.0 if node.op == "*" else -1.0)]
    return [(node, 1.0)]


def _tiers(items: list[tuple[Node, bool]]) -> list[list[tuple[Node, bool]]]:
    """Groups operands so that scalars meet scalars, and data meets data, before either meets a row."""
    tiers: dict[tuple[bool, bool], list[tuple[Node, bool]]] = {}
    has_scalars = any(node.needs == PARAMETERS for node, _ in items)
    has_data = any(node.needs and not node.needs & PARAMETERS for node, _ in items)
    for node, forward in items:
        by_row, free = bool(node.needs & (DATA | TIME)), bool(node.needs & PARAMETERS)
        if not node.needs:
            by_row, free = has_data, has_scalars and not has_data
        tiers.setdefault((by_row, free), []).append((node, forward))
    return [tiers[key] for key in sorted(tiers)]


def _chain(items: list[tuple[Node, bool]], forward: str, inverse: str) -> tuple[Node, bool]:
    """Joins operands, each of which is applied forward or inverted. So is the result."""
    ahead = [node for node, is_forward in items if is_forward]
    behind = [node for node, is_forward in items if not is_forward]
    if not ahead:
        return reduce(partial(call, forward), behind), False
    return reduce(partial(call, inverse), behind, reduce(partial(call, forward), ahead)), True


def _sum(terms: list[tuple[Node, bool]], constant: float) -> Node:
    if constant:
        terms = [*terms, (const(abs(constant)), constant > 0)]
    total, added = _chain([_chain(tier, "+", "-") for tier in _tiers(terms)], "+", "-")
    return total if added else -total


def _product(powers: Iterable[tuple[Node, float]]) -> Node:
    factors = [(_power(base, abs(exponent)), exponent > 0) for base, exponent in powers]
    total, multiplied = _chain([_chain(tier, "*", "/") for tier in _tiers(factors)], "*", "/")
    return total if multiplied else ONE / total


def _power(base: Node, exponent: float) -> Node:
    if exponent == 1:
        return base
    if exponent == 0.5:
        return call("sqrt", base)
    # NumPy squares quickly, but takes its slow general path for a cube.
    return base**2 * base if exponent == 3 else base**exponent

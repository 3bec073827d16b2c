"""What the form of a hazard says about its parameters, before any number is tried."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from hazardlang.ir.algebra import divide, factors_of, from_factors, from_terms, multiply, scale, terms_of
from hazardlang.ir.expand import is_slot
from hazardlang.ir.functions import COMPARISONS, FUNCTIONS
from hazardlang.ir.node import ONE, PARAMETERS, TIME, Node, is_data, walk
from hazardlang.likelihood.curve import Curve

# The argument of each of these is a pure number, of order 1.
_LINKS = frozenset(["exp", "expm1", "expit", "log_expit", "Phi", "log_Phi", "log_event", "logaddexp", "tanh"])


@dataclass
class Reading:
    """How an unbounded parameter is used. The nodes are free of parameters."""

    multipliers: list[Node] = field(default_factory=list)  # it is a slope on each of these
    offsets: list[Node] = field(default_factory=list)  # it is subtracted from each of these
    bare: bool = False  # somewhere it is no slope
    direct: bool = False  # somewhere it may itself be a time, a rate or a shape


def expressions_of(curve: Curve) -> list[Node]:
    """Each cause in the form that has all of its parameters."""
    return [cause.cumulative or cause.hazard for cause in curve.causes]


def _entries(slot: Node) -> list[tuple[int, Node]]:
    """Each position that a slot starts from, with what it is multiplied by."""
    if slot.op == "dot":
        return [*zip(slot.value, slot.args, strict=True)]
    return [(slot.value if slot.op == "coef" else slot.value[0], ONE)] if slot.op in ("coef", "pick") else []


@lru_cache(maxsize=256)
def readings(curve: Curve) -> dict[int, Reading]:
    found: dict[int, Reading] = defaultdict(Reading)
    roots = expressions_of(curve)
    for parent in [Node("roots", tuple(roots)), *walk(*roots, stop=is_slot)]:
        for slot in parent.args if not is_slot(parent) else ():
            for position, column in _entries(slot):
                _read(found[position], parent, slot, column)
    exposed = [*walk(*roots, stop=lambda node: node.op in _LINKS)]
    for node in walk(*roots):
        if node.op in ("log", "positive"):
            exposed += walk(node, stop=lambda inner: inner.op in _LINKS)
        elif node.op == "product":
            exposed += [base for base, power in factors_of(node)[1].items() if power < 0 or node.needs & TIME]
    for position, _ in (entry for slot in exposed for entry in _entries(slot)):
        found[position].direct = True
    return {**found}


def _read(reading: Reading, parent: Node, slot: Node, column: Node) -> None:
    if not column.needs and parent.op == "product":
        factors = factors_of(parent)[1]
        known = {
            base: power / factors[slot] for base, power in factors.items() if not base.needs & PARAMETERS
        }
        column = multiply(column, from_factors(1, known))
    elif not column.needs and parent.op.endswith("_over") and not parent.args[0].needs & PARAMETERS:
        column = parent.args[0]
    if column.needs:
        reading.multipliers.append(column)
        return
    reading.bare = True
    if parent.op == "sum":
        constant, terms = terms_of(parent)
        rest = from_terms(constant, {term: c for term, c in terms.items() if not term.needs & PARAMETERS})
        if rest.needs:
            reading.offsets.append(divide(rest, scale(column, -terms[slot])))


@lru_cache(maxsize=256)
def loose_covariates(curve: Curve) -> list[Node]:
    """The covariates that meet a parameter outside any linear predictor."""
    nodes = walk(*expressions_of(curve), stop=lambda node: is_slot(node) or is_data(node))
    return [node for node in nodes if is_data(node)]


@lru_cache(maxsize=256)
def ruggedness(curve: Curve) -> int:
    """How many parts of the hazard can move in time, if they can rival one another for the same events.

    It is 0 for a plain family, which has one maximum. With 1, as in a cure model, a second maximum is
    unusual. Mixtures and competing modes, with 2 or more, often have several.
    """
    found = 0
    for node in walk(*expressions_of(curve), stop=is_slot):
        if node.needs & PARAMETERS and node.op in ("sin", "cos", *COMPARISONS):
            is_threshold = node.op in COMPARISONS and node.needs & TIME
            found = max(found, 1 if is_threshold else 2)
        elif node.needs & PARAMETERS and node.needs & TIME:
            if node.op == "logaddexp":
                found = max(found, sum(bool(arg.needs & TIME) for arg in node.args))
            elif node.op == "sum" and sum(bool(term.needs & PARAMETERS) for term in node.args) > 1:
                found = max(found, sum(map(_is_shaped, node.args)))
            elif node.op == "sum" and node.value[0] and any(map(_is_shaped, node.args)):
                found = max(found, 1)
            elif node.op == "exp" and _is_bell(node.args[0]):
                found = 2
            elif node.op == "log1p" or (node.op == "exp" and _has_bump(node.args[0])):
                found = max(found, 1)
    return found


def _is_shaped(term: Node) -> bool:
    """Whether parameters bend a term in time, and do not merely scale it."""
    factors = factors_of(term)[1]
    return any(base.op in FUNCTIONS and base.needs & TIME and base.needs & PARAMETERS for base in factors)


def _is_bell(exponent: Node) -> bool:
    """Whether an exponent squares a moving time, so that a bump can settle on any cluster of events."""
    factors = [pair for term in terms_of(exponent)[1] for pair in factors_of(term)[1].items()]
    return any(power == 2 and base.needs & TIME and base.needs & PARAMETERS for base, power in factors)


def _has_bump(exponent: Node) -> bool:
    """Whether an exponent holds a further function of time and parameters, as a waning effect does."""
    inner = walk(exponent, stop=is_slot)
    return any(node.op in _LINKS and node.needs & TIME and node.needs & PARAMETERS for node in inner)

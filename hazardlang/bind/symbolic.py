"""A model's curve before any data is seen, with its parameters and predictors still named."""

from __future__ import annotations

from hazardlang.bind.ledger import Limits
from hazardlang.check.model import CheckedModel, Parameter
from hazardlang.ir.node import Node, rewrite
from hazardlang.ir.priors import DISTRIBUTIONS
from hazardlang.ir.ranges import assume
from hazardlang.likelihood.curve import Curve, derive_curve


def written_limits(parameter: Parameter) -> Limits:
    """The bounds that it states, or else its prior's support."""
    lower, upper, prior = parameter.lower, parameter.upper, parameter.prior
    if lower or upper or not prior:
        ends = (lower.limit.node if lower else None, upper.limit.node if upper else None)
        return Limits(*ends, bool(lower and lower.closed), bool(upper and upper.closed))
    family = DISTRIBUTIONS[prior.family]
    low, high = family.support(*(argument.node for argument in prior.arguments))
    return Limits(low, high, bool(low) and family.includes_ends, bool(high) and family.includes_ends)


def with_ranges(model: CheckedModel, root: Node) -> Node:
    """Marks each parameter with what its bounds imply."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        declaration = model.declarations[node.value] if node.op in ("param", "indexed") else None
        if not isinstance(declaration, Parameter):
            return Node(node.op, args, node.value)
        return assume(node, written_limits(declaration).range(lambda end: with_ranges(model, end)))

    return rewrite(root, rule)


def symbolic_curve(model: CheckedModel) -> Curve:
    return derive_curve((h.cause, h.form, with_ranges(model, h.expression.node)) for h in model.hazards)

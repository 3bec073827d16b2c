"""The list of parameters in an emitted model, with their bounds."""

from __future__ import annotations

from collections.abc import Sequence
from graphlib import TopologicalSorter

from hazardlang.bind.bound import names_in, priors_of
from hazardlang.bind.ledger import Limits
from hazardlang.check.constants import constant
from hazardlang.check.model import Expression, Linear, Parameter, Prior
from hazardlang.emit.preparation import Preparation
from hazardlang.emit.source import Bracketed, call, listed, literal, mapping
from hazardlang.emit.symbols import with_facts
from hazardlang.ir.node import PARAMETERS, Node
from hazardlang.ir.priors import DISTRIBUTIONS

Declaration = Parameter | Linear


def stated_limits(declaration: Declaration) -> Limits:
    if isinstance(declaration, Linear):
        return Limits()
    lower, upper = declaration.lower, declaration.upper
    ends = (lower.limit.node if lower else None, upper.limit.node if upper else None)
    return Limits(*ends, bool(lower and lower.closed), bool(upper and upper.closed))


def within_support(stated: Limits, prior: Prior | None, active: Sequence[Declaration]) -> Limits:
    """An end of the support that uses a parameter which is not estimated bounds nothing."""
    if prior is None:
        return stated
    family, known = DISTRIBUTIONS[prior.family], {declaration.name for declaration in active}
    least, most = (
        end if end and known.issuperset(names_in(Expression(end, prior.span))) else None
        for end in family.support(*(argument.node for argument in prior.arguments))
    )
    lower, upper = _tighter("max", stated.lower, least), _tighter("min", stated.upper, most)
    closed = [
        bool(end) and (own_closed if end is own else family.includes_ends)
        for end, own, own_closed in (
            (lower, stated.lower, stated.lower_closed),
            (upper, stated.upper, stated.upper_closed),
        )
    ]
    return Limits(lower, upper, *closed)


def _tighter(op: str, stated: Node | None, support: Node | None) -> Node | None:
    if stated is None or support is None or stated is support:
        return support or stated
    a, b = constant(stated), constant(support)
    if a is None or b is None:
        return Node(op, (stated, support))
    return support if a == b or (b > a) == (op == "max") else stated


def in_order(declarations: Sequence[Declaration]) -> list[Declaration]:
    """As in the file, except that each comes after those in its bounds and priors."""
    by_name, ordered = {declaration.name: declaration for declaration in declarations}, dict[str, None]()

    def needs(declaration: Declaration) -> list[str]:
        stated = stated_limits(declaration)
        settings = [Expression(end, declaration.span) for end in (stated.lower, stated.upper) if end]
        settings += [argument for prior in priors_of(declaration) for argument in prior.arguments]
        return [
            n for setting in settings for n in names_in(setting) if n in by_name and n != declaration.name
        ]

    graph = {name: needs(declaration) for name, declaration in by_name.items()}
    rank = {name: k for k, name in enumerate(TopologicalSorter(graph).static_order())}
    for name in by_name:
        reached, pending = set(), [name]
        while pending:
            reached.add(found := pending.pop())
            pending += [other for other in graph[found] if other not in reached and other not in ordered]
        ordered |= dict.fromkeys(sorted(reached, key=rank.__getitem__))
    return [by_name[name] for name in ordered]


def _print_bounds(preparation: Preparation, name: str, limits: Limits) -> Bracketed:
    def end(side: str, written: Node | None) -> str | None:
        if written is None:
            return None
        node = with_facts(written)
        if not node.needs & PARAMETERS:
            return preparation.value(node)
        return preparation.function(f"{name} {side}", "p", lambda block: block.number(node))

    return call(
        "Bounds",
        lower=end("lower", limits.lower),
        upper=end("upper", limits.upper),
        lower_closed=limits.lower_closed,
        upper_closed=limits.upper_closed,
    )


def print_parameters(preparation: Preparation, active: Sequence[Declaration], with_priors: bool) -> Bracketed:
    """Where priors are not used, a prior's support bounds only a parameter that states no bounds."""

    def entry(declaration: Declaration) -> Bracketed:
        name, stated = declaration.name, stated_limits(declaration)

        def limits_under(prior: Prior | None) -> Limits:
            return stated if stated and not with_priors else within_support(stated, prior, active)

        general = limits_under(declaration.prior)
        own = {label: limits_under(prior) for label, prior in declaration.element_priors.items()}
        own = {label: limits for label, limits in own.items() if limits != general}
        exceptions = mapping((literal(label), _print_bounds(preparation, name, own[label])) for label in own)
        start = declaration.start if isinstance(declaration, Parameter) else None
        has_labels = isinstance(declaration, Linear) or declaration.index
        return call(
            "Parameter",
            literal(name),
            *([f"{preparation.levels(name)}.labels"] if has_labels else []),
            bounds=_print_bounds(preparation, name, general) if general else None,
            element_bounds=exceptions if own else None,
            start=preparation.value(with_facts(start.node)) if start else None,
            design=isinstance(declaration, Linear) and f"{preparation.levels(name)}.sample(rows)",
        )

    return listed(entry(one) for one in active if not preparation.is_random(one.name))

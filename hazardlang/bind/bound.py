"""A model joined to what was learnt from its data."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from hazardlang import limits
from hazardlang.bind.design import design_of
from hazardlang.bind.facts import Facts
from hazardlang.bind.ledger import Block, Ledger, Limits
from hazardlang.bind.resolve import Resolver, refuse
from hazardlang.check.model import CheckedModel, Expression, Linear, Parameter, Prior
from hazardlang.diagnostics import Span, listing, nearest
from hazardlang.ir.evaluate import constant_value
from hazardlang.ir.node import PARAMETERS, Node, call, find, substitute
from hazardlang.ir.priors import DISTRIBUTIONS
from hazardlang.likelihood.curve import Curve, derive_curve


def names_in(expression: Expression) -> list[str]:
    found = find(expression.node, ["param", "indexed", "element", "linear"])
    return [node.value if isinstance(node.value, str) else node.value[0] for node in found]


def priors_of(declaration: Parameter | Linear) -> Iterator[Prior]:
    for prior in (declaration.prior, *declaration.element_priors.values()):
        if prior:
            yield from (prior, prior.first) if prior.first else (prior,)


def active_declarations(model: CheckedModel, with_priors: bool) -> list[Parameter | Linear]:
    """Those that a method estimates: without priors, a parameter that only priors use is left out."""
    active: set[str] = set()
    pending = [hazard.expression for hazard in model.hazards]
    while pending:
        for name in set(names_in(pending.pop())) - active:
            active.add(name)
            declaration = model.declarations[name]
            if isinstance(declaration, Parameter):
                pending += [bound.limit for bound in (declaration.lower, declaration.upper) if bound]
            if with_priors or (isinstance(declaration, Parameter) and declaration.random):
                pending += [argument for prior in priors_of(declaration) for argument in prior.arguments]
    return [declaration for name, declaration in model.declarations.items() if name in active]


class BoundModel:
    """Its expressions are numeric, over columns and positions in the parameter vector."""

    def __init__(self, model: CheckedModel, facts: Facts, with_priors: bool) -> None:
        self.model, self.facts, self.with_priors = model, facts, with_priors
        self.knots: dict[str, tuple[float, ...]] = {}
        self.resolver = Resolver(facts, self._refer)
        self._blocks: dict[str, Block] = {}
        declarations, position = active_declarations(model, with_priors), 0
        for declaration in sorted(declarations, key=lambda d: isinstance(d, Parameter) and d.random):
            block = self._blocks[declaration.name] = self._lay_out(declaration, position)
            position = block.positions.stop
            if position > limits.PARAMETERS and not block.random:
                refuse(
                    declaration.span,
                    f"{block.name} brings the model to {position:,} parameters, and the limit is "
                    f"{limits.PARAMETERS:,}",
                    "for one value a subject or group, use `random`",
                )
        self.ledger = Ledger([self._with_limits(block) for block in self._blocks.values()])
        self.hazards = [(h.cause, h.form, self.resolver.number(h.expression)) for h in model.hazards]

    def over(self, facts: Facts) -> BoundModel:
        """The same model and ledger, for other data that has the same facts."""
        twin = copy.copy(self)
        twin.facts, twin.resolver = facts, Resolver(facts, twin._refer, {**self.resolver.known})
        return twin

    @cached_property
    def curve(self) -> Curve:
        """In the free coordinates."""
        return self.curve_with({})

    @cached_property
    def declared_curve(self) -> Curve:
        return self.curve_with({}, declared=True)

    def curve_with(self, replacements: Mapping[Node, Node], declared: bool = False) -> Curve:
        """The curve after some parts, such as a random effect's `use`, are replaced."""
        return derive_curve(
            (cause, form, self.on_scale(substitute(node, replacements) if replacements else node, declared))
            for cause, form, node in self.hazards
        )

    def on_scale(self, node: Node, declared: bool) -> Node:
        return self.ledger.with_ranges(node) if declared else self.ledger.to_free(node)

    def standardise(self, block: Block, z: Node) -> tuple[Node, Node]:
        """A random effect's value when its standard variate is `z`, and the log density of that `z`."""
        prior = block.declaration.prior
        standard = DISTRIBUTIONS[prior.family].standard if prior else None
        assert prior is not None and standard is not None
        return standard(z, *map(self.resolver.number, prior.arguments))

    def offset_of(self, block: Block, label: str, span: Span) -> int:
        """An element's place within its block."""
        labels = block.labels or ()
        if label not in labels:
            guess = nearest(label, labels)
            known = "its elements are " + listing([f'"{known}"' for known in labels])
            refuse(
                span,
                f'{block.name} has no element "{label}"',
                f'did you mean "{guess}"? {known}' if guess else known,
            )
        return labels.index(label)

    def _lay_out(self, declaration: Parameter | Linear, first: int) -> Block:
        if isinstance(declaration, Linear):
            design = design_of(declaration, self.resolver)
            self.knots |= design.knots
            return Block(declaration, first, tuple(design.labels), design.predictor(first))
        if declaration.index is None:
            return Block(declaration, first, None, Node("coef", (), first))
        code, levels = self.resolver.categories(declaration.index)
        return Block(declaration, first, levels, Node("pick", (code,), (first, len(levels))))

    def _refer(self, node: Node, span: Span) -> Node:
        name = node.value if isinstance(node.value, str) else node.value[0]
        if name not in self._blocks:
            refuse(
                span,
                f"{name} appears only in priors, which this method does not use",
                "use --method map or bayes",
            )
        block = self._blocks[name]
        if node.op == "element":
            return Node("coef", (), block.first + self.offset_of(block, node.value[1], span))
        return block.use

    def _with_limits(self, block: Block) -> Block:
        declaration, stated = block.declaration, Limits()
        if isinstance(declaration, Parameter):
            lower, upper = declaration.lower, declaration.upper
            stated = Limits(
                self.resolver.number(lower.limit) if lower else None,
                self.resolver.number(upper.limit) if upper else None,
                bool(lower and lower.closed),
                bool(upper and upper.closed),
            )
        general = self._within_support(stated, declaration.prior, block)
        own = {
            self.offset_of(block, label, prior.span): self._within_support(stated, prior, block)
            for label, prior in declaration.element_priors.items()
        }
        return replace(
            block, limits=general, exceptions={k: found for k, found in own.items() if found != general}
        )

    def _within_support(self, stated: Limits, prior: Prior | None, block: Block) -> Limits:
        found = stated
        if prior and (self.with_priors or block.random or not stated):
            family = DISTRIBUTIONS[prior.family]
            written = family.support(*(argument.node for argument in prior.arguments))
            lower, upper = (self._support_end(end, prior) for end in written)
            lower, lower_closed = _tighter(
                "max", stated.lower, stated.lower_closed, lower, family.includes_ends
            )
            upper, upper_closed = _tighter(
                "min", stated.upper, stated.upper_closed, upper, family.includes_ends
            )
            found = Limits(lower, upper, lower_closed, upper_closed)
        low, high = _value(found.lower), _value(found.upper)
        if low is not None and high is not None and not low < high:
            refuse(
                block.declaration.span,
                f"no value of {block.name} lies between its bounds, {low:g} and {high:g}",
            )
        return found

    def _support_end(self, end: Node | None, prior: Prior) -> Node | None:
        written = Expression(end, prior.span) if end else None
        if written is None or not all(name in self._blocks for name in names_in(written)):
            return None
        return self.resolver.number(written)


def _value(end: Node | None) -> float | None:
    return None if end is None or end.needs & PARAMETERS else constant_value(end)


def _tighter(
    op: str, stated: Node | None, closed: bool, support: Node | None, includes: bool
) -> tuple[Node | None, bool]:
    if stated is None or support is None:
        return (stated, closed) if support is None else (support, includes)
    a, b = _value(stated), _value(support)
    if stated is support or (a is not None and a == b):
        return stated, closed and includes
    if a is None or b is None:
        return call(op, stated, support), closed and includes
    return (stated, closed) if (a > b) == (op == "max") else (support, includes)

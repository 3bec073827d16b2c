"""A model's priors as expressions. `map` adds them to the likelihood, and `bayes` samples from them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.ledger import Block, Ledger, Limits
from hazardlang.check.model import Prior
from hazardlang.diagnostics import Diagnostic, ModelError
from hazardlang.estimate.objective import Evaluation, Objective, Part, RowPart
from hazardlang.estimate.problem import Problem
from hazardlang.ir.functions import log
from hazardlang.ir.node import ZERO, Node, call, const, find, role, substitute
from hazardlang.ir.normalise import normalise
from hazardlang.ir.priors import DISTRIBUTIONS, Distribution
from hazardlang.ir.simplify import simplify
from hazardlang.kernel.basis import Basis
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.table import Table

ELEMENT = role("element")


@dataclass(frozen=True, eq=False)
class PriorTerm:
    """Elements of one block that share a family and bounds. Its table has a row for each.

    `arguments` are on the declared scale, and may read `columns`. In a `walk`, the first argument is
    the element before. A `from_bound` prior is on the distance from the one bound.
    """

    block: Block
    offsets: Ints
    family: Distribution
    arguments: tuple[Node, ...]
    limits: Limits
    columns: Mapping[Node, Floats] = field(default_factory=dict)
    walk: bool = False
    from_bound: bool = False

    @property
    def positions(self) -> Ints:
        return self.block.first + self.offsets

    @cached_property
    def table(self) -> Table:
        return Table(len(self.offsets)).extend({ELEMENT: self.offsets, **self.columns})

    @cached_property
    def inputs(self) -> set[int]:
        """The positions that its arguments and bounds read."""
        nodes = filter(None, (*self.arguments, self.limits.lower, self.limits.upper))
        slots = [slot for node in nodes for slot in find(node, ["coef", "pick"])]
        spans = [(slot.value, 1) if slot.op == "coef" else slot.value for slot in slots]
        return {position for first, count in spans for position in range(first, first + count)}

    @property
    def cuts(self) -> tuple[Node | None, Node | None]:
        """The bounds that lie inside the family's support."""
        if self.from_bound:
            return None, None
        least, most = self.family.support(*self.arguments)
        return _inside(self.limits.lower, least), _inside(self.limits.upper, most)

    def log_density(self, ledger: Ledger, free_scale: bool = False) -> Node:
        """In the free coordinates. It is the density of the declared value, unless `free_scale`."""
        limits, own = self.limits, self.own
        value = (Limits(ZERO) if self.from_bound else limits).transform(own, ledger.to_free)
        density = self.family.log_density(value, *map(ledger.to_free, self.arguments))
        density -= ledger.to_free(self.family.log_mass(*self.cuts, *self.arguments))
        if free_scale and limits.lower and limits.upper:
            width = ledger.to_free(limits.upper - limits.lower)
            density += log(width) + call("log_expit", own) + call("log_expit", -own)
        elif free_scale and limits:
            density += own
        return simplify(density)

    @property
    def own(self) -> Node:
        if len(self.offsets) == 1:
            return Node("coef", (), int(self.positions[0]))
        return Node("pick", (ELEMENT,), (self.block.first, len(self.block.positions)))


def _inside(bound: Node | None, end: Node | None) -> Node | None:
    return None if bound and end and normalise(bound) is normalise(end) else bound


def prior_term(
    ledger: Ledger, block: Block, offsets: Ints, family: str, arguments: Sequence[Node], walk: bool = False
) -> PriorTerm:
    limits = ledger.limits_at(block.first + int(offsets[0]))
    if family in ("Flat", "Uniform") and limits.lower and limits.upper:
        family, arguments = "Uniform", (limits.lower, limits.upper)
    # A flat prior that stays improper has no mass to renormalise by.
    return PriorTerm(
        block, offsets, DISTRIBUTIONS[family], (*arguments,), limits, walk=walk, from_bound=family == "Flat"
    )


def declared_terms(bound: BoundModel, block: Block) -> Iterator[PriorTerm]:
    """The priors that the model states for a block, or the distribution of a random effect."""
    declaration, ledger = block.declaration, bound.ledger

    def term(offsets: Ints, prior: Prior) -> PriorTerm:
        arguments = _arguments(bound, prior)
        if prior.family != "RandomWalk":
            return prior_term(ledger, block, offsets, prior.family, arguments)
        before = Node("pick", (ELEMENT - 1,), (block.first, len(block.positions)))
        return prior_term(ledger, block, offsets, "Normal", (before, *arguments), walk=True)

    own = {bound.offset_of(block, name, one.span): one for name, one in declaration.element_priors.items()}
    if declaration.prior and declaration.prior.first:
        own.setdefault(0, declaration.prior.first)
    yield from (term(np.array([offset]), prior) for offset, prior in own.items())
    others = np.setdiff1d(np.arange(len(block.positions)), [*own])
    if declaration.prior and len(others):
        yield term(others, declaration.prior)


def _arguments(bound: BoundModel, prior: Prior) -> list[Node]:
    family, nodes = DISTRIBUTIONS[prior.family], []
    for name, written in zip(family.arguments, prior.arguments, strict=True):
        node = bound.resolver.number(written)
        if not node.needs:
            node = const(bound.resolver.constant(written))
        if name in family.positive and (
            (node.op == "const" and not node.value > 0)
            or (node.op == "coef" and bound.ledger.range_at(node.value).low < 0)
        ):
            fault = f"is {node.value:g}" if node.op == "const" else "may be negative"
            cause = f"`{name}` of {prior.family} must be above 0, but {written.span.text} {fault}"
            mend = "" if node.op == "const" else f"bound it: `param {written.span.text} > 0`"
            raise ModelError(Diagnostic(cause, mend, written.span))
        # An indexed argument shares the index of the parameter whose prior this is.
        nodes.append(substitute(node, {pick.args[0]: ELEMENT for pick in find(node, ["pick"])}))
    return nodes


@dataclass(frozen=True)
class _Penalty:
    """Priors are stated for the free coordinates, and the search moves in the working ones."""

    priors: Objective
    basis: Basis

    def add_to(self, total: Evaluation, point: Floats, order: int) -> None:
        own = self.priors(self.basis.to_free(point), order)
        total.value += own.value
        if order > 0:
            total.gradient += self.basis.pull_back(own.gradient)
        if order > 1:
            total.hessian += self.basis.pull_back(self.basis.pull_back(own.hessian / 2).T)

    def values(self, points: Floats) -> Floats:
        return self.priors.values(self.basis.to_free(points))

    def scores(self, point: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
        return iter(())


def prior_penalties(problem: Problem) -> list[Part]:
    """The log prior of the declared values. A parameter that has no prior is not penalised."""
    blocks = [block for block in problem.ledger.blocks.values() if not block.random]
    terms = [term for block in blocks for term in declared_terms(problem.bound, block)]
    for term in terms:
        if any(problem.ledger.block_at(position).random for position in term.inputs):
            cause = f"the prior of {term.block.name} uses a random effect, which `map` integrates out"
            raise ModelError(Diagnostic(cause, "use --method bayes", term.block.declaration.span))
    return penalty_of(problem, terms)


def penalty_of(problem: Problem, terms: Sequence[PriorTerm], free_scale: bool = False) -> list[Part]:
    if not terms:
        return []
    with np.errstate(all="ignore"):
        parts = [
            RowPart(Kernel(term.log_density(problem.ledger, free_scale), term.table), term.offsets, None)
            for term in terms
        ]
    return [_Penalty(Objective(problem.ledger.size, parts, 0, 0), problem.basis)]

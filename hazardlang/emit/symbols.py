"""A model's expressions made ready to print, with a placeholder for whatever only the data can say.

Three ops are added to the IR. A `fact` is a number, or a list of edges or knots, that the emitted code
learns when it reads the rows. `upright` sets such a list down a column, against the rows. A `given`
stands for a value whose code is already written.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from hazardlang.bind.symbolic import symbolic_curve, with_ranges
from hazardlang.check.model import CheckedModel, Expression, Factor, Linear
from hazardlang.diagnostics import Diagnostic, ModelError
from hazardlang.ir import normalise
from hazardlang.ir.calculus import derivative
from hazardlang.ir.kinks import kinks_of
from hazardlang.ir.node import PARAMETERS, TIME, ZERO, Node, T, call, const, find, rewrite, substitute, walk
from hazardlang.ir.ranges import POSITIVE, assume, range_of
from hazardlang.ir.simplify import simplify
from hazardlang.likelihood.curve import Curve
from hazardlang.syntax import tree

_NAMED = ("param", "indexed", "element", "linear")
_INPUTS = (*_NAMED, "integral", "given")


class Fact(NamedTuple):
    """`written` is a `summary`, a `cut` or a `spline`. `stage` says which rows it is learnt from."""

    written: Node
    stage: str = "model"


def with_facts(root: Node, stage: str = "model") -> Node:
    """Hidden in a fact, the `t` of `median(t)` is safe from being replaced by a row's time."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        rebuilt = Node(node.op, args, node.value)
        if node.op not in ("summary", "cut"):
            return rebuilt
        fact = Node("fact", (), Fact(rebuilt, stage))
        if node.op == "cut":
            return Node("cut", (args[0], fact), "edges")
        return assume(fact, POSITIVE) if node.value != "sd" and range_of(args[0]).positive else fact

    return rewrite(root, rule)


def knots_of(factor: Factor) -> Node:
    given = [const(factor.df or 0)] if factor.knots is None else [knot.node for knot in factor.knots]
    args = tuple(map(with_facts, (factor.expression.node, *given)))
    return Node("fact", (), Fact(Node("spline", args, "df" if factor.knots is None else "knots")))


def inner_parts(root: Node) -> Iterator[Node]:
    """Every node, with those of integrands."""
    for node in walk(root):
        yield node
        if node.op == "integral":
            yield from inner_parts(node.value)


class Symbols:
    def __init__(self, model: CheckedModel) -> None:
        self.model = model
        hazards = [
            replace(h, expression=Expression(with_facts(h.expression.node), h.span)) for h in model.hazards
        ]
        self.curve: Curve = symbolic_curve(replace(model, hazards=tuple(hazards)))

    def normal(self, written: Node) -> Node:
        ranged = {node: with_ranges(self.model, node) for node in find(written, _NAMED) if node.value}
        return simplify(with_facts(substitute(written, ranged)))

    @cached_property
    def definitions(self) -> dict[Node, str]:
        """The names that the user gave to parts of the model."""
        scope = self.model.scope
        assert scope is not None
        named = [name for name, found in scope.statements.items() if isinstance(found, tree.Definition)]
        return {scope.values[name].node: name for name in named if name in scope.values}

    def timed_factors(self, name: str) -> list[Factor]:
        linear = self.model.declarations[name]
        assert isinstance(linear, Linear)
        return [factor for term in linear.terms for factor in term if factor.expression.node.needs & TIME]

    def kinks(self, root: Node, smooth: bool = True) -> tuple[list[Node], bool]:
        """The times at which `root` or a predictor in it bends, and whether those are all of them.

        A spline's knots are `smooth` ones.
        """
        roots = [root]
        for node in inner_parts(root):
            for factor in self.timed_factors(node.value[0]) if node.op == "linear" else ():
                roots.append(x := self.normal(factor.expression.node))
                if smooth and factor.kind == "spline":
                    roots.append(normalise.compare(">", x, knots_of(factor)))
        found = [*map(kinks_of, roots)]
        times = dict.fromkeys(time for kinks in found for time in kinks.times)
        return [*map(_upright, times)], not any(kinks.unsolved for kinks in found)

    def is_stepwise(self, integrand: Node) -> bool:
        """Whether it is constant between its kinks."""
        if not self.kinks(integrand)[1] or any(n.needs & TIME for n in find(integrand, ["integral"])):
            return False
        slope = derivative(integrand, T)
        flat = {
            node: ZERO
            for node in find(slope, ["linear"])
            if node.value[1] and all(self.slope(f) is ZERO for f in self.timed_factors(node.value[0]))
        }
        return normalise.replace(slope, flat) is ZERO

    def slope(self, factor: Factor) -> Node:
        return derivative(self.normal(factor.expression.node), T)

    def require_printable(self, root: Node) -> None:
        for node in inner_parts(root):
            if node.op in ("linear", "cut") and node.args and node.args[0].needs & PARAMETERS:
                raise ModelError(
                    Diagnostic(
                        "this hazard bends at a time that is itself a parameter, and has a predictor or a "
                        "cut in t, which emitted code cannot integrate",
                        "write the predictor's terms in t out with `param`, or use `hazardlang run`",
                        self.model.hazards[0].span,
                    )
                )


def _upright(time: Node) -> Node:
    lists = [fact for fact in find(time, ["fact"]) if fact.value.written.op != "summary"]
    return substitute(time, {fact: Node("upright", (fact,)) for fact in lists})


def shield_branches(root: Node) -> Node:
    """Keeps a branch that may be NaN where it is not taken from spoiling the gradient.

    Back-propagation multiplies that NaN by zero. Testing each input of the branch again drops the product.
    """

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "ifelse":
            test, yes, no = args
            args = (test, shield(yes, node.args[1], test, True), shield(no, node.args[2], test, False))
        return Node(node.op, args, node.value)

    def shield(branch: Node, original: Node, test: Node, taken: bool) -> Node:
        if not branch.needs & PARAMETERS or not any(map(_may_be_undefined, walk(original))):
            return branch
        inputs = [node for node in walk(branch, stop=lambda node: node.op in _INPUTS) if node.op in _INPUTS]
        return substitute(branch, {x: call("ifelse", test, *((x, 1) if taken else (1, x))) for x in inputs})

    return rewrite(root, rule)


def _may_be_undefined(node: Node) -> bool:
    match node.op:
        case "product":
            powers = zip(node.args, node.value, strict=True)
            return any((k < 0 or k % 1) and not range_of(base).positive for base, k in powers)
        case "log" if node.args[0].op == "positive":
            # A log probability may be so near 0 that the second derivative of its log overflows.
            return any(range_of(part).negative for part in node.args[0].args[0].args)
        case "log" | "sqrt" | "^" | "lgamma":
            return not range_of(node.args[0]).positive
        case "log1p":
            return range_of(node.args[0]).low <= -1
    return node.op in ("/", "logit", "log1mexp", "log1p_over")

"""The columns of a linear predictor, as expressions."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise, product
from operator import add, mul

import numpy as np

from hazardlang import limits
from hazardlang.bind.facts import Survey
from hazardlang.bind.resolve import Resolver, find_level, refuse, refuse_level
from hazardlang.check.model import Factor, Linear, Term
from hazardlang.data.dataset import spell_number
from hazardlang.diagnostics import listing
from hazardlang.ir.node import ONE, Node, call
from hazardlang.ir.printer import to_text

# A term with more cells than this is a gather and a segmented sum, not a block of indicators.
_MOST_DENSE_CELLS = 24


@dataclass(frozen=True)
class _Operand:
    """A factor of a term, once the data has been seen: categorical if it has `levels`."""

    label: str
    node: Node
    levels: tuple[str, ...] = ()
    reference: int = 0
    knots: tuple[float, ...] = ()

    def spans(self, other: _Operand) -> bool:
        if self.node is not other.node:
            return False
        return len(other.knots) <= 2 or set(other.knots) <= set(self.knots)


@dataclass
class Design:
    """Each label is a coefficient, with a column in `dense` or a place in a run of `gathered`."""

    labels: list[str] = field(default_factory=list)
    dense: dict[int, Node] = field(default_factory=dict)
    gathered: list[tuple[int, int, Node, Node]] = field(
        default_factory=list
    )  # first, count, code, multiplier
    knots: dict[str, tuple[float, ...]] = field(default_factory=dict)

    def predictor(self, first: int) -> Node:
        """The expression, when the coefficients start at position `first`."""
        parts = [Node("pick", (code,), (first + k, count)) * times for k, count, code, times in self.gathered]
        if self.dense:
            parts.append(Node("dot", tuple(self.dense.values()), tuple(first + k for k in self.dense)))
        return reduce(add, parts) if parts else ONE - ONE


def design_of(linear: Linear, resolver: Resolver) -> Design:
    design = Design(["Intercept"], {0: ONE}) if linear.intercept else Design()
    terms = [tuple(_operand(factor, resolver) for factor in term) for term in linear.terms]
    spanned: list[tuple[_Operand, ...]] = [*terms, ()] if linear.intercept else [*terms]
    for written, term in zip(linear.terms, terms, strict=True):
        _check_reference(linear, written, term)
        others = {operand: tuple(other for other in term if other is not operand) for operand in term}
        numeric = tuple(operand for operand in term if not operand.levels)
        full = [o for o in term if o.levels and len(term) > 1 and not _is_spanned(others[o], spanned)]
        # With every level of two factors kept, the cells add up to the numeric part: one must go.
        redundant = len(full) > 1 and len(full) + len(numeric) == len(term) and _is_spanned(numeric, spanned)
        spanned += [others[operand] for operand in full] + (
            [numeric] if len(full) + len(numeric) == len(term) else []
        )
        _add_term(design, written, term, full, redundant)
        design.knots |= {operand.label: operand.knots for operand in term if operand.knots}
    if len(set(design.labels)) < len(design.labels):
        repeated = next(label for label, times in Counter(design.labels).items() if times > 1)
        refuse(
            linear.span,
            f"two coefficients of {linear.name} would be called {repeated}",
            "drop one of their terms",
        )
    return design


def _is_spanned(margin: tuple[_Operand, ...], terms: list[tuple[_Operand, ...]]) -> bool:
    return any(
        len(term) == len(margin) and all(any(wide.spans(narrow) for wide in term) for narrow in margin)
        for term in terms
    )


def _operand(factor: Factor, resolver: Resolver) -> _Operand:
    expression = factor.expression
    if factor.kind == "spline":
        node = resolver.number(expression)
        return _Operand(factor.label, node, knots=_knots(factor, node, resolver))
    value = resolver.value(expression)
    if factor.kind == "plain" and value.levels is None:
        return _Operand(factor.label, value.node)
    code, levels = resolver.categories(expression)
    if len(levels) < 2:
        refuse(
            expression.span,
            f'{factor.label} is "{levels[0]}" on every row in use, so it has no effect to estimate',
            "drop the term",
        )
    if factor.reference is None:
        return _Operand(factor.label, code, levels)
    written = factor.reference.node
    wanted = written.value if written.op == "text" else spell_number(resolver.constant(factor.reference))
    reference = find_level(wanted, levels)
    if reference is None:
        refuse_level(factor.reference.span, factor.label, wanted, levels)
    return _Operand(factor.label, code, levels, reference)


def _check_reference(linear: Linear, written: Term, term: tuple[_Operand, ...]) -> None:
    if not linear.intercept and len(term) == 1 and term[0].levels and written[0].reference is None:
        name, first = term[0].label, term[0].levels[0]
        refuse(
            written[0].expression.span,
            f'with no intercept, {name} would silently pin its level "{first}" at zero',
            f"start with `1 +` to estimate that level too;\n"
            f'or write factor({name}, ref = "{first}") if the model has its own baseline;\n'
            f"or declare `param a[{name}]` for one parameter a level",
        )


def _knots(factor: Factor, node: Node, resolver: Resolver) -> tuple[float, ...]:
    if factor.knots is not None:
        knots = [resolver.constant(knot) for knot in factor.knots]
        mend = "list at least two, in rising order; the first and last are the boundary knots"
        name, facts = to_text(factor.expression.node), resolver.facts
        low, high = facts.recall(
            f"range of {name}", lambda s: [s.summary(end, node, facts) for end in ("min", "max")]
        )
        if len(knots) > 2 and not any(low < knot < high for knot in knots[1:-1]):
            cause = f"{name} runs from {low:.4g} to {high:.4g}, and no inner knot lies in that range"
            refuse(factor.expression.span, cause, f"give the knots on the scale of {name}")
    else:
        shares, facts = np.linspace(0, 1, (factor.df or 0) + 1), resolver.facts

        def learn(survey: Survey) -> list[float]:
            with np.errstate(all="ignore"):
                return [*map(float, survey.quantiles(node, facts, shares))]

        knots = facts.recall(f"{len(shares)} quantiles of {to_text(factor.expression.node)}", learn)
        mend = "there are too few distinct values: lower df, or give knots = [...]"
    if len(knots) < 2 or not all(-math.inf < a < b < math.inf for a, b in pairwise(knots)):
        found = listing([f"{knot:g}" for knot in knots])
        refuse(factor.expression.span, f"a spline needs distinct, rising knots, but these are {found}", mend)
    return tuple(knots)


def spline_columns(x: Node, knots: Sequence[float]) -> list[Node]:
    """Royston and Parmar's basis: x, and a cubic for each inner knot that is linear past the ends."""
    low, *inner, high = knots
    # Past the last knot the cubes cancel, so the line that they leave is written out.
    within, beyond = call("min", x, high), call("max", x - high, 0)

    def cubic(knot: float) -> Node:
        return call("max", within - knot, 0) ** 3 + 3 * (high - knot) ** 2 * beyond

    return [x, *(cubic(knot) - (high - knot) / (high - low) * cubic(low) for knot in inner)]


def _add_term(
    design: Design, written: Term, term: tuple[_Operand, ...], full: list[_Operand], redundant: bool
) -> None:
    categorical = [operand for operand in term if operand.levels]
    kept = {o: [k for k in range(len(o.levels)) if o in full or k != o.reference] for o in categorical}
    cells = math.prod(map(len, kept.values()))
    size = len(design.labels) + cells * math.prod(len(operand.knots) - 1 for operand in term if operand.knots)
    if size > limits.PARAMETERS:
        refuse(
            written[0].expression.span,
            f"this term brings the predictor to {size:,} coefficients, and the limit is "
            f"{limits.PARAMETERS:,}",
            "if it identifies subjects or groups, use `random` or `cluster`",
        )
    numeric = {operand: _numeric_columns(operand) for operand in term if not operand.levels}
    for chosen in product(*numeric.values()):
        labels = {operand: label for operand, (label, _) in zip(numeric, chosen, strict=True)}
        columns = [column for _, column in chosen]
        gather = cells > _MOST_DENSE_CELLS and not redundant
        if gather:
            code, present = _cell_code(kept)
            design.gathered.append((len(design.labels), cells, code, reduce(mul, [present, *columns])))
        for cell in product(*kept.values()):
            if redundant and cell == tuple(operand.reference for operand in kept):
                continue
            labels |= {
                operand: f"{operand.label}={operand.levels[k]}" for operand, k in zip(kept, cell, strict=True)
            }
            if not gather:
                indicators = [call("==", operand.node, k) for operand, k in zip(kept, cell, strict=True)]
                design.dense[len(design.labels)] = reduce(mul, indicators + columns)
            design.labels.append(":".join(labels[operand] for operand in term))


def _numeric_columns(operand: _Operand) -> list[tuple[str, Node]]:
    if not operand.knots:
        return [(operand.label, operand.node)]
    return [
        (f"{operand.label}.{k}", node)
        for k, node in enumerate(spline_columns(operand.node, operand.knots), 1)
    ]


def _cell_code(kept: dict[_Operand, list[int]]) -> tuple[Node, Node]:
    """Each row's cell, and whether it has one: a row at a dropped level has none."""
    code, present = None, ONE
    for operand, levels in kept.items():
        own = operand.node
        if len(levels) < len(operand.levels):
            in_term = call("!=", own, operand.reference)
            own, present = (own - call(">", own, operand.reference)) * in_term, present * in_term
        code = own if code is None else code * len(levels) + own
    assert code is not None
    return code, present

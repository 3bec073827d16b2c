"""What `hazardlang check` prints: the ledger, the derived hazard and, with data, what was read."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.bind.bound import BoundModel, active_declarations
from hazardlang.bind.census import Census
from hazardlang.bind.ledger import Limits
from hazardlang.bind.selection import columns_used
from hazardlang.bind.symbolic import written_limits
from hazardlang.check.model import CheckedModel, Linear, Parameter
from hazardlang.diagnostics import counted, listing
from hazardlang.ir.evaluate import evaluate
from hazardlang.ir.node import PARAMETERS, Node, rewrite
from hazardlang.ir.printer import to_text
from hazardlang.present import account
from hazardlang.present.derived import derived_lines
from hazardlang.present.text import ABSENT, Table, brief, indented, number, paragraph, stacked, visible
from hazardlang.syntax.lines import as_written


def describe_model(model: CheckedModel) -> str:
    rows = [row for declaration in model.declarations.values() for row in _declared_rows(declaration)]
    return stacked(
        *_equations(model),
        Table(["parameter", "size", "bounds", "transform", "prior"], rows, "lllll"),
        _only_in_priors(model),
        paragraph(f"Columns needed: {listing([*columns_used(model)], 40)}."),
        f"No mistakes found in {visible(model.source.name)}. Give a data file to check that too.",
    )


def describe_bound_model(bound: BoundModel, census: Census, start: Floats) -> str:
    """`start` is where the search begins, on the declared scale."""
    model, ledger = bound.model, bound.ledger
    rows = []
    for block in ledger.blocks.values():
        general, own = _prior(block.declaration), account.element_priors(block.declaration)
        if block.random:
            name = f"{block.name}[{counted(len(block.positions), 'group')}]"
            rows.append([name, _bounds(block.limits, ledger.names), "random effect", ABSENT, general])
            continue
        values = start[block.positions]
        values[np.abs(values) < 1e-13 * np.abs(values).max()] = 0  # what rounding left of a zero
        for position, name, label in zip(block.positions, block.names, block.labels or ("",), strict=True):
            limits = block.exceptions.get(position - block.first, block.limits)
            bounds = _bounds(limits, ledger.names)
            rows.append(
                [
                    name,
                    bounds,
                    _transform(limits),
                    number(values[position - block.first]),
                    own.get(label, general),
                ]
            )
    table = Table(["parameter", "bounds", "transform", "start", "prior"], rows, "lll.l")
    return stacked(
        *_equations(model),
        paragraph(f"{census.source}: {account.data_as_read(census)}"),
        Table(["column", "read as"], [[name, _reading(bound, name)] for name in columns_used(model)], "ll"),
        table.abridged("`run --json` names every parameter"),
        _only_in_priors(model),
        "\n".join(
            paragraph(f"Knots of {term}: {', '.join(map(brief, knots))}")
            for term, knots in bound.knots.items()
        ),
        visible(f"No mistakes found in {model.source.name} or {census.source}: ")
        + f"{counted(ledger.size, 'parameter')} for {counted(census.events, 'event')}.",
    )


def _equations(model: CheckedModel) -> list[str]:
    return [
        "As written:\n" + indented([account.roles_as_read(model), *account.equation_lines(model)]),
        "Derived:\n" + indented(derived_lines(model)),
    ]


def _only_in_priors(model: CheckedModel) -> str:
    active = active_declarations(model, with_priors=False)
    idle = [name for name, declaration in model.declarations.items() if declaration not in active]
    return paragraph(f"Used only in priors, and so only by map and bayes: {listing(idle)}.") if idle else ""


def _declared_rows(declaration: Parameter | Linear) -> Iterator[list[str]]:
    if isinstance(declaration, Linear):
        terms = counted(declaration.intercept + len(declaration.terms), "term")
        size, limits = f"1 per column of {terms}", written_limits(_as_parameter(declaration))
    else:
        size = f"1 per {as_written(declaration.index.span)}" if declaration.index else "1"
        limits = written_limits(declaration)
    transform = "random effect" if getattr(declaration, "random", False) else _transform(limits)
    yield [declaration.name, size, _bounds(limits, []), transform, _prior(declaration)]
    for label, prior in account.element_priors(declaration).items():
        yield [f"{declaration.name}[{label}]", "", "", "", prior]


def _as_parameter(linear: Linear) -> Parameter:
    return Parameter(linear.name, linear.span, prior=linear.prior)


def _prior(declaration: Parameter | Linear) -> str:
    return as_written(declaration.prior.span) if declaration.prior else ABSENT


def _bounds(limits: Limits, names: list[str]) -> str:
    def named(node: Node, args: tuple[Node, ...]) -> Node:
        return Node("param", (), names[node.value]) if node.op == "coef" else Node(node.op, args, node.value)

    def spell(end: Node) -> str:
        if names and not end.needs & PARAMETERS:
            return brief(float(evaluate(end, lambda leaf: np.nan)))
        return to_text(rewrite(end, named))

    lower, upper = (end and spell(end) for end in (limits.lower, limits.upper))
    if lower and upper:
        return f"{'(['[limits.lower_closed]}{lower}, {upper}{')]'[limits.upper_closed]}"
    if lower or upper:
        return f"{'>' if lower else '<'}{'=' * (limits.lower_closed or limits.upper_closed)} {lower or upper}"
    return ABSENT


def _transform(limits: Limits) -> str:
    return "logit" if limits.lower and limits.upper else "log" if limits else ABSENT


def _reading(bound: BoundModel, name: str) -> str:
    kind, levels = bound.facts.column(name)
    if kind == "text":
        return f"text with {counted(len(levels), 'level')}: {listing(levels)}"
    if kind == "date" or bound.facts.survey is None:
        return f"{kind}s"
    values = bound.facts.survey.distinct(Node("column", (), name), bound.facts)
    values = values[~np.isnan(values)]
    if len(values) > 5:
        return f"numbers from {brief(values[0])} to {brief(values[-1])}"
    return f"numbers: {listing([*map(brief, values)])}" if len(values) else "empty"

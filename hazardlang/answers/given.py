"""Covariates that a question sets, and the rows of new data, coded as the fit coded its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np

from hazardlang.answers.cohorts import columns_of, hazard_inputs
from hazardlang.arrays import Floats, Mask
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.covariates import require_finite
from hazardlang.bind.ledger import Block
from hazardlang.bind.resolve import find_level, refuse, refuse_level
from hazardlang.bind.selection import Selection, absent_column, columns_used
from hazardlang.check.model import Expression
from hazardlang.data import read
from hazardlang.data.dataset import EXACT_INTEGERS, spell_number, truth_of
from hazardlang.diagnostics import DataError, Diagnostic, Source, Span, UsageError, counted, listing, nearest
from hazardlang.ir.node import Node, call, const, find
from hazardlang.ir.printer import to_text
from hazardlang.kernel.table import Table


def given_values(bound: BoundModel, given: Mapping[str, object]) -> dict[Node, float]:
    """From Python's numbers and strings."""
    used = [column.value for column in columns_of(*(node for _, _, node in bound.hazards))]
    for name in given:
        if name not in used:
            mend = f"its columns are {listing(used)}" if used else "leave it out"
            raise UsageError(Diagnostic(f"the hazard uses no column `{name}`", mend))
    nodes = {
        k: const(float(v)) if isinstance(v, Real) else Node("text", (), str(v)) for k, v in given.items()
    }
    text = ", ".join(f"{name} = {to_text(node)}" for name, node in nodes.items())
    span = Span(Source("given", text), 0, len(text))
    return resolve_given(bound, Expression(const(0), span), nodes, span)


def resolve_given(
    bound: BoundModel, expression: Expression, given: Mapping[str, Node], span: Span
) -> dict[Node, float]:
    """From parts of an expression. Each column gets a number, or the code of its level."""
    values = {
        Node("column", (), name): _code(bound, expression, name, node, span) for name, node in given.items()
    }
    table = Table(1).extend(values)
    for code in (code for _, _, hazard in bound.hazards for code in find(hazard, ["code"])):
        if {*columns_of(code)} <= values.keys() and np.isnan(table.evaluate(code)):
            level = spell_number(table.evaluate(code.args[0]))
            refuse_level(span, to_text(code.args[0]), level, tuple(map(spell_number, code.value)))
    return values


def _code(bound: BoundModel, expression: Expression, name: str, node: Node, span: Span) -> float:
    (kind, levels), resolver = bound.facts.column(name), bound.resolver
    own = resolver.value(expression, node)
    if kind == "text":
        number = float(Table(1).evaluate(own.node))
        level = own.levels[int(number)] if own.levels else spell_number(number)
        code = find_level(level, levels)
        if code is None:
            code = find_level({"0": "false", "1": "true"}.get(level, level), levels)
        return refuse_level(span, name, level, levels) if code is None else code
    if node.op == "text" and truth_of(node.value) is None:
        # A comparison reads a date or a quoted number, and says what is wrong with anything else.
        compared = call("==", Node("column", (), name), node)
        return float(resolver.value(Expression(compared, span)).node.args[1].value)
    if kind == "date" and not own.date:
        refuse(span, f"`{name}` holds dates", f'give one in quotes, as in {name} = "2020-12-31"')
    if not np.isfinite(number := resolver.constant(expression, node)):
        refuse(span, f"`{name}` must be a finite number, but is {number}")
    return number


def read_rows(bound: BoundModel, data: object, others: Sequence[str] = ()) -> Selection:
    """New data. Levels such as `01` or `NA` stay text, even where these rows alone would pass for numbers."""
    needed = [column.value for column in columns_of(*hazard_inputs(bound))]
    used = [column.value for column in columns_of(*(hazard for _, _, hazard in bound.hazards))]
    texts = [name for name in used if not all(map(_survives_as_number, bound.facts.column(name)[1]))]
    dataset = read(data, [*needed, *others] or None, [*bound.model.ids, *texts])
    for name in texts:
        if (column := dataset.column(name)) and column.kind != "text":
            dataset = dataset.with_levels(name)
    return Selection(dataset)


def _survives_as_number(level: str) -> bool:
    try:
        return spell_number(float(level)) == level and abs(float(level)) < EXACT_INTEGERS
    except ValueError:
        return truth_of(level) is not None


def new_rows(bound: BoundModel, selection: Selection) -> tuple[Table, list[Block]]:
    """Refuses gaps and unseen levels. Also gives the random effects whose groups the rows name."""
    dataset, spans, inputs = selection.dataset, columns_used(bound.model), hazard_inputs(bound)
    needed = columns_of(*inputs)
    if absent := [column.value for column in needed if dataset.column(column.value) is None]:
        raise DataError(*(absent_column(dataset, name, spans[name]) for name in absent))
    groups = [b for b in bound.ledger.random if all(dataset.column(c.value) for c in columns_of(b.use))]
    table, faults = selection.table(bound.facts), []

    def require(broken: Mask, fault: str, mend: str) -> None:
        where = f"on {counted(int(broken.sum()), 'row')}: {selection.locate(broken)}"
        faults.append(Diagnostic(f"{fault} {where}", mend))

    for column in columns_of(*inputs, *(block.use for block in groups)):
        name, own = column.value, selection.column(column.value)
        kind, levels = bound.facts.column(name)
        if np.isnan(selection.values(name).min(initial=0)):
            require(
                np.isnan(selection.values(name)), f"`{name}` is missing", "fill it in, or remove those rows"
            )
        elif "date" in (kind, own.kind) and kind != own.kind and column in needed:
            held = {"date": "dates", "number": "numbers", "text": "text"}
            cause = f"`{name}` holds {held[own.kind]}, but held {held[kind]} in the fit"
            faults.append(Diagnostic(cause, "write it as the fit's data did", place=dataset.name))
        elif column in needed and np.isnan(table.column(column).min(initial=0)):
            value = selection.values(name)[np.isnan(table.column(column))][0]
            level = own.levels[int(value)] if own.levels else spell_number(value)
            fault = f'`{name}` is "{level}", which the fit never saw,'
            require(selection.values(name) == value, fault, _known(level, levels))
    for code in [] if faults else dict.fromkeys(code for node in inputs for code in find(node, ["code"])):
        if (unseen := np.isnan(table.column(code))).any():
            level = spell_number(table.column(code.args[0])[unseen][0])
            fault = f"{to_text(code.args[0])} has a value that the fit never saw, such as {level},"
            require(unseen, fault, _known("", tuple(map(spell_number, code.value))))
    if faults:
        raise DataError(*faults)
    only_groups = [c for c in columns_of(*(block.use for block in bound.ledger.random)) if c not in needed]
    require_finite(bound, selection, table.extend(dict.fromkeys(only_groups, 1.0)))
    return table, groups


def _known(level: str, levels: tuple[str, ...]) -> str:
    if not levels:
        return "it held numbers in the fit"
    guess = nearest(level, levels)
    return (
        (f'did you mean "{guess}"? ' if guess else "")
        + "its levels are "
        + listing([f'"{k}"' for k in levels])
    )


def blank_rows(size: int) -> Selection:
    """For a model that reads no column."""
    return Selection(read({"row": np.arange(size)}))


def times_in(selection: Selection, name: str) -> Floats:
    """A column of lengths of time."""
    if selection.column(name).kind != "number":
        cause = f"`{name}` must hold lengths of time, as numbers"
        raise DataError(Diagnostic(cause, "use the same unit as the fit", place=selection.dataset.name))
    values = selection.values(name)
    for broken, fault in (
        (np.isnan(values), "missing"),
        (values < 0, "negative"),
        (np.isinf(values), "infinite"),
    ):
        if broken.any():
            where = f"on {counted(int(broken.sum()), 'row')}: {selection.locate(broken)}"
            raise DataError(Diagnostic(f"`{name}` is {fault} {where}", "give a time of 0 or more"))
    return values

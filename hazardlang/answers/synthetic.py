"""Simulated data sets: event times for some rows, censored, and laid out to be fitted again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from hazardlang.answers.cohorts import columns_of, own_rows
from hazardlang.answers.given import blank_rows, new_rows, read_rows, times_in
from hazardlang.answers.layout import Outcomes, lay_out
from hazardlang.answers.parameters import points_of
from hazardlang.answers.sheet import MOST_ROWS, Sheet
from hazardlang.answers.simulate import draw_events
from hazardlang.answers.stated import Unobserved, before_outcomes, stated_point
from hazardlang.arrays import Floats, Ints
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.facts import Facts
from hazardlang.bind.observations import evenly
from hazardlang.bind.resolve import Resolver, refuse
from hazardlang.bind.selection import Selection, columns_in, columns_used
from hazardlang.check.model import CheckedModel, Expression, Parameter
from hazardlang.data import read
from hazardlang.diagnostics import Diagnostic, UsageError, counted
from hazardlang.likelihood.rows import ENTRY, UNTIL

if TYPE_CHECKING:
    from hazardlang.fit import Fit


@dataclass(frozen=True)
class _Plan:
    n: int | None = None
    censor: float | str | None = None
    dropout: float | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        if self.n is not None and not (isinstance(self.n, Integral) and 0 < self.n <= MOST_ROWS):
            cause = f"n must be a whole number from 1 to {MOST_ROWS:,}, but is {self.n}"
            raise UsageError(Diagnostic(cause))
        if not isinstance(self.censor, str | None) and not (
            isinstance(self.censor, Real) and self.censor > 0
        ):
            raise UsageError(Diagnostic(f"censor must be a time above 0 or a column, but is {self.censor}"))
        if self.dropout is not None and not 0 <= self.dropout < np.inf:
            raise UsageError(Diagnostic(f"dropout must be a rate of 0 or more, but is {self.dropout}"))
        if self.seed is not None and self.seed < 0:
            raise UsageError(Diagnostic(f"seed must not be negative, but is {self.seed}"))


def simulate_fit(fit: Fit, data: object = None, **options: Any) -> Sheet:
    """At the estimate, or at one of the posterior's draws."""
    plan, bound = _Plan(**options), fit.bound
    rng = np.random.default_rng(plan.seed)
    if data is not None:
        selection = read_rows(bound, data)
    elif fit.problem is None and not columns_of(*(hazard for _, _, hazard in bound.hazards)):
        selection = blank_rows(plan.n or fit.census.subjects)
    else:
        selection = own_rows(fit, "simulate without data")
    points = points_of(fit.result)
    point = points[rng.integers(len(points)), : bound.ledger.size]
    return _simulate(bound, point, selection, plan, rng, carry_all=data is not None)


def simulate_model(
    model: CheckedModel, values: Mapping[str, Any], data: object = None, **options: Any
) -> Sheet:
    """`values` are by printed name. A declaration's name takes one number for all, or a list."""
    plan, model = _Plan(**options), before_outcomes(model)
    if data is None and plan.n is None:
        raise UsageError(Diagnostic("there are no rows to simulate", "give data, or a number of rows as n"))
    selection = blank_rows(plan.n or 0) if data is None else Selection(read(data, ids=model.ids))
    bound = BoundModel(model, Facts(Unobserved(model, selection, data is not None)), with_priors=False)
    point = stated_point(bound.ledger, values)
    # No data gives the unit of time here, so a pilot run finds it.
    bound.facts.known["typical time"] = 1.0
    table = new_rows(bound, selection)[0].take(evenly(selection.size, 64))
    pilot = draw_events(bound, table, point, np.random.default_rng(0), watched=np.zeros(table.size))[0]
    if len(pilot := pilot[(pilot > 0) & (pilot < np.inf)]):
        bound.facts.known["typical time"] = float(np.median(pilot))
    return _simulate(
        bound, point, selection, plan, np.random.default_rng(plan.seed), carry_all=data is not None
    )


def _simulate(
    bound: BoundModel,
    point: Floats,
    source: Selection,
    plan: _Plan,
    rng: np.random.Generator,
    carry_all: bool,
) -> Sheet:
    model = bound.model
    if not source.size:
        raise UsageError(Diagnostic(f"{source.dataset.name} has no rows to simulate"))
    table = new_rows(bound, source)[0]
    rows, subjects = _choose_rows(model, source, plan.n, rng)
    size = len(rows)
    entry, until, background = (_role(model, source, name) for name in ("entry", "until", "background"))
    entry = np.zeros(size) if entry is None else entry[rows]
    until = np.full(size, np.inf) if until is None else until[rows]
    if (entry >= until).any():
        refuse(
            model.observe["until"].span, f"until is not after entry on {source.locate(rows[entry >= until])}"
        )
    # A subject's spells are consecutive. Each lasts until the next begins, and the last goes on.
    first = np.diff(subjects, prepend=-1) != 0
    spell_end = np.where(np.roll(first, -1), np.inf, np.roll(entry, -1))
    limit = times_in(source, plan.censor)[rows] if isinstance(plan.censor, str) else plan.censor or np.inf
    if plan.dropout:
        limit = np.minimum(limit, (entry[first] + rng.exponential(1 / plan.dropout, first.sum()))[subjects])
    watched = np.minimum(spell_end, limit)
    groups = {block.name: _groups(model, source, block.name, rows, subjects) for block in bound.ledger.random}
    table = table.take(rows).extend({ENTRY: entry, UNTIL: until})
    times, causes = draw_events(bound, table, point, rng, groups, first, watched)
    if background is not None:
        with np.errstate(divide="ignore"):
            times = np.minimum(times, entry + rng.exponential(size=size) / background[rows])
    events = (times <= watched) & np.isfinite(times)
    earlier: Ints = np.cumsum(events) - events
    kept = (earlier == earlier[first][subjects]) & (entry < watched)
    notes = []
    if unseen := int((first & (entry >= limit)).sum()):
        notes.append(f"Left out, as censoring came before entry: {counted(unseen, 'row')}.")
    if endless := int((kept & np.isinf(np.minimum(times, watched))).sum()):
        notes.append(
            f"No event ever comes on {counted(endless, 'row')}, whose time is inf: censor them to refit."
        )
    outcomes = Outcomes(
        rows[kept],
        np.minimum(times, watched)[kept],
        events[kept],
        None if causes is None else np.where(events, causes, -1)[kept],
        subjects[kept] if plan.n is not None or "count" in model.observe else None,
    )
    carried = source.dataset.names if carry_all else [*columns_used(model)]
    return lay_out(model, source, carried, outcomes, notes)


def _labels(source: Selection, expression: Expression) -> Floats | None:
    """An expression's value on each row, if the rows have its columns."""
    if not all(source.dataset.column(name) for name in columns_in([expression])):
        return None
    resolver = Resolver(Facts(source))
    return source.table(resolver.facts).column(resolver.value(expression).node)


def _role(model: CheckedModel, source: Selection, role: str) -> Floats | None:
    values = _labels(source, model.observe[role]) if role in model.observe else None
    if values is not None:
        checks = [("is missing", np.isnan(values))]
        checks += [] if role == "subject" else [("is negative", values < 0)]
        checks += [] if role == "until" else [("is infinite", np.isinf(values))]
        checks += [("is not a whole number", values != np.floor(values))] if role == "count" else []
        for fault, broken in checks:
            if broken.any():
                refuse(model.observe[role].span, f"{role} {fault} on {source.locate(broken)}")
    return values


def _groups(model: CheckedModel, source: Selection, name: str, rows: Ints, subjects: Ints) -> Ints:
    """Where the rows name no group, or the subject is the group, each new subject is one."""
    declaration, subject = model.declarations[name], model.observe.get("subject")
    assert isinstance(declaration, Parameter) and declaration.index is not None
    labels = _labels(source, declaration.index)
    if labels is None or (subject and subject.node is declaration.index.node):
        return subjects
    return np.unique(labels, return_inverse=True)[1][rows]


def _choose_rows(
    model: CheckedModel, source: Selection, n: int | None, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """The rows of each new subject in turn, and whose they are. A `count` is that many subjects."""
    subject, entry, count = (_role(model, source, role) for role in ("subject", "entry", "count"))
    order, starts = np.arange(source.size), np.arange(source.size)
    if subject is not None and entry is not None:
        order = np.lexsort((entry, subject))
        starts = np.flatnonzero(np.diff(subject[order], prepend=np.nan) != 0)
    spells = np.diff(starts, append=source.size)
    copies = np.ones(len(starts)) if count is None else count[order[starts]]
    if not 0 < copies.sum() <= (np.inf if n else MOST_ROWS):
        cause = f"the counts add up to {copies.sum():,.0f}, and must be from 1 to {MOST_ROWS:,}"
        raise UsageError(Diagnostic(cause, "give the number of subjects as n"))
    if n is None or n == copies.sum():
        chosen = np.arange(len(starts)).repeat(copies.astype(np.intp))
    else:
        chosen = rng.choice(len(starts), n, p=None if count is None else copies / copies.sum())
    subjects = np.arange(len(chosen)).repeat(spells[chosen])
    within = np.arange(len(subjects)) - (np.cumsum(spells[chosen]) - spells[chosen])[subjects]
    return order[starts[chosen][subjects] + within], subjects

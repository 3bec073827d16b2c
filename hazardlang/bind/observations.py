"""The rows in use, with what each one says about its event time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import get_args

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.bind.facts import Facts
from hazardlang.bind.resolve import refuse
from hazardlang.bind.roles import RoleReader, Roles
from hazardlang.bind.selection import Selection
from hazardlang.bind.usable import select_rows
from hazardlang.check.model import CheckedModel
from hazardlang.data.dataset import Dataset
from hazardlang.diagnostics import DataError, Diagnostic, counted
from hazardlang.ir.integrate import TYPICAL_TIME
from hazardlang.ir.node import TIME, Node, T
from hazardlang.kernel.table import Table
from hazardlang.likelihood import rows as likelihood
from hazardlang.likelihood.rows import Outcome, RowKind

# A row's kind is one small number: its outcome (0 if it says nothing), plus these.
_OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
_ENTERED, _TRUNCATED, _CAUSE = 8, 16, 32
_GOLDEN = 0.6180339887498949


def evenly(size: int, wanted: int) -> Ints:
    """Row numbers spread over the whole table, jittered so as not to beat against any cycle in it."""
    if wanted >= size:
        return np.arange(size)
    steps = np.arange(wanted)
    starts = steps * size // wanted
    return starts + (steps * _GOLDEN % 1 * (size // wanted)).astype(np.intp)


class Observations(Selection):
    """`empty` rows, with a count or weight of 0, and `dropped` ones, with gaps, are not among them."""

    def __init__(self, selection: Selection, roles: Roles, dropped: int = 0, empty: int = 0) -> None:
        super().__init__(selection.dataset, selection.rows)
        self.roles, self.dropped, self.empty = roles, dropped, empty

    @cached_property
    def weights(self) -> Floats | None:
        """What each row's log-likelihood is multiplied by."""
        count, weight = self.roles.count, self.roles.weight
        return count if weight is None else weight if count is None else count * weight

    @cached_property
    def events(self) -> int:
        had_event, count = self.roles.had_event, self.roles.count
        return int(np.count_nonzero(had_event) if count is None else count @ had_event)

    @cached_property
    def units(self) -> int:
        """How many subjects the rows stand for."""
        first, count = self.first_spells, self.roles.count
        if count is None:
            return self.size if first is None else len(first)
        return int((count if first is None else count[first]).sum())

    @cached_property
    def mean_weight(self) -> float:
        weight = self.roles.weight
        return 1.0 if weight is None else float(np.average(weight, weights=self.roles.count))

    @cached_property
    def first_spells(self) -> Ints | None:
        """Each subject's earliest row, if the model names subjects."""
        subject = self.roles.subject
        if subject is None:
            return None
        time, entry = self.last_seen, self.roles.entry
        order = np.lexsort((time, subject) if entry is None else (-time, entry, subject))
        return np.sort(order[np.diff(subject[order], prepend=np.nan) != 0])

    @cached_property
    def last_seen(self) -> Floats:
        """Each row's latest finite time. An interval's is its upper end."""
        time, upper = self.roles.time, self.roles.upper
        return time if upper is None else np.where(np.isfinite(upper), upper, time)

    @cached_property
    def typical_time(self) -> float:
        """The geometric mean of the rows' times, from a sample of them."""
        some = self.last_seen[evenly(self.size, 2048)]
        return float(np.exp(np.log(some[some > 0]).mean()) if some.any() else self.last_seen.max())

    @cached_property
    def _upper(self) -> Floats | None:
        upper, until = self.roles.upper, self.roles.until
        return upper if until is None else until if upper is None else np.minimum(upper, until)

    def table(self, facts: Facts) -> Table:
        """The columns, and the roles that the likelihood reads."""
        leaves = {
            likelihood.TIME: self.roles.time,
            likelihood.UPPER: self._upper,
            likelihood.ENTRY: self.roles.entry,
            likelihood.UNTIL: self.roles.until,
            likelihood.BACKGROUND: self.roles.background,
            TYPICAL_TIME: facts.recall("typical time", lambda survey: self.typical_time),
        }
        return (
            super()
            .table(facts)
            .extend({leaf: values for leaf, values in leaves.items() if values is not None})
        )

    @cached_property
    def _kinds(self) -> Ints:
        roles = self.roles
        code = {outcome: np.int16(k) for k, outcome in enumerate(_OUTCOMES, 1)}
        followed = roles.time > (0 if roles.entry is None else roles.entry)
        kinds = followed * code["right"] - roles.exact * (code["right"] - code["exact"])
        if self._upper is not None:
            bracketed = np.isfinite(self._upper) & ~roles.exact
            kinds = np.where(bracketed, np.where(followed, code["interval"], code["left"]), kinds)
        marks = [
            (None if roles.entry is None else roles.entry > 0, _ENTERED),
            (None if roles.until is None else np.isfinite(roles.until), _TRUNCATED),
            (None if roles.cause is None else roles.cause + 1, _CAUSE),
        ]
        for mark, worth in marks:
            if mark is not None:
                kinds = kinds + mark * worth
        found: Ints = kinds
        return found

    def by_kind(self, rows: Ints) -> Iterator[tuple[RowKind, Ints]]:
        """The places in `rows` of each kind. A row that says nothing, such as one censored at 0, has none."""
        kinds = self._kinds.take(rows)
        for code in np.flatnonzero(np.bincount(kinds)).tolist():
            if code % _ENTERED:
                cause = code // _CAUSE - 1 if code >= _CAUSE else None
                marks = (
                    bool(code & _ENTERED),
                    bool(code & _TRUNCATED),
                    cause,
                    self.roles.background is not None,
                )
                yield RowKind(_OUTCOMES[code % _ENTERED - 1], *marks), np.flatnonzero(kinds == code)

    def sample(self, node: Node, facts: Facts) -> tuple[Floats, Floats | None]:
        rows = np.flatnonzero(self.roles.had_event) if node.needs & TIME else self.first_spells
        table, weights = self.table(facts).extend({T: self.last_seen}), self.weights
        if rows is not None:
            table, weights = table.take(rows), None if weights is None else weights[rows]
        return table.column(node), None if weights is None else weights / self.mean_weight

    def extent(self, node: Node, facts: Facts) -> tuple[float, float]:
        table, ends = self.table(facts), (0 if self.roles.entry is None else self.roles.entry, self.last_seen)
        values = np.concatenate([table.extend({T: end}).column(node) for end in ends])
        return float(values.min()), float(values.max())


def observe(model: CheckedModel, dataset: Dataset, drop_missing: bool = False) -> Observations:
    selection, dropped = select_rows(model, dataset, drop_missing)
    require_rows(model, dataset.name, selection.size, dropped)
    observations = read_roles(model, selection, dropped)
    require_events(model, observations, observations.size)
    return observations


def require_rows(model: CheckedModel, source: str, size: int, dropped: int) -> None:
    if not size:
        where = model.observe.get("where")
        cause = (
            "every row has a missing value"
            if dropped
            else "no row passes `where`"
            if where
            else "there are no rows"
        )
        raise DataError(Diagnostic(cause, span=where.span if where else None, place=source))


def read_roles(
    model: CheckedModel, selection: Selection, dropped: int, facts: Facts | None = None
) -> Observations:
    observations = Observations(selection, RoleReader(model, selection, facts).read(), dropped)
    if observations.weights is not None and not observations.weights.all():
        kept = observations.weights > 0
        roles = replace(
            observations.roles, **{k: v[kept] for k, v in vars(observations.roles).items() if v is not None}
        )
        observations = Observations(selection.keep(kept), roles, dropped, int((~kept).sum()))
    return observations


def require_events(model: CheckedModel, observations: Observations, size: int) -> None:
    if not observations.events:
        role = "event" if "event" in model.observe else "upper"
        refuse(
            model.observe[role].span,
            f"there is no event among the {counted(size, 'row')} in use, so no hazard can be estimated",
            f"check how `{role}` is coded",
        )
    if (causes := observations.roles.cause) is not None:
        for place, hazard in enumerate(model.hazards):
            if place not in causes:
                refuse(
                    hazard.span,
                    f'no event has the cause "{hazard.cause}"',
                    "check its spelling, or drop this hazard",
                )

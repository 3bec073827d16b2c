"""Reading each role of `observe`, and refusing the rows that make no sense."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hazardlang.arrays import Floats, Ints, Mask
from hazardlang.bind.facts import Facts
from hazardlang.bind.resolve import Resolver, find_level, recode, refuse
from hazardlang.bind.selection import Selection
from hazardlang.check.model import CheckedModel
from hazardlang.data.dataset import spell_number, truth_of
from hazardlang.diagnostics import DataError, Diagnostic, counted, listing


@dataclass(frozen=True)
class Roles:
    """An array for each role that the model gives.

    `time` is when a row was last known to be event-free, and `exact` says that its event was then.
    `upper` is given only with intervals, and is infinite on a right-censored row.
    """

    time: Floats
    exact: Mask
    upper: Floats | None = None
    entry: Floats | None = None
    until: Floats | None = None
    count: Floats | None = None
    weight: Floats | None = None
    background: Floats | None = None
    cause: Ints | None = None  # the place among the model's hazards, or -1 where it is not known
    subject: Floats | None = None  # a label, equal within a subject
    cluster: Floats | None = None

    @property
    def had_event(self) -> Mask:
        return self.exact if self.upper is None else np.isfinite(self.upper)


class RoleReader:
    """Gathers every fault, so that one run reports them all."""

    def __init__(self, model: CheckedModel, selection: Selection, facts: Facts | None = None) -> None:
        self._model, self._selection = model, selection
        self._resolver = Resolver(facts or Facts(selection))
        self._table = selection.table(self._resolver.facts)
        self._faults: list[Diagnostic] = []

    def read(self) -> Roles:
        time, exact, upper = self._exact_times() if "time" in self._model.observe else self._intervals()
        entry, until = self._optional("entry"), self._optional("until", infinite=True)
        if entry is not None:
            end = time if upper is None else np.where(time > 0, time, upper)
            self._require(
                "entry", entry > end, "is after the exit", "entry and exit must be on the same time scale"
            )
            instant = (
                (entry > 0) & (entry == (time if upper is None else upper)) & (exact | (upper is not None))
            )
            self._require(
                "entry",
                instant,
                "is the very time of the event",
                "leave out rows with no time at risk: use `where`",
            )
            time = np.maximum(time, entry)
        if until is not None:
            late = np.where(exact, time > until, time >= until)
            self._require(
                "until",
                late,
                "leaves no room for the event",
                "a right-truncated row has its event by `until`",
            )
        count = self._optional("count")
        if count is not None:
            self._require(
                "count", count % 1 > 0, "is not a whole number", "for sampling weights, use `weight`"
            )
        had_event = exact if upper is None else np.isfinite(upper)
        roles = Roles(
            time,
            exact,
            upper,
            entry,
            until,
            count,
            self._optional("weight"),
            self._optional("background"),
            self._causes(had_event),
            self._labels("subject"),
            self._labels("cluster"),
        )
        if entry is not None and roles.subject is not None:
            self._require_spells_apart(entry, time, roles.subject)
        if self._faults:
            raise DataError(*self._faults)
        return roles

    def _require_spells_apart(self, entry: Floats, time: Floats, subject: Floats) -> None:
        """A spell from 0 is let through: it may be a recurrence, with the clock reset."""
        order = np.lexsort((time, entry, subject))
        earlier, later = order[:-1], order[1:]
        restarts = np.isin(
            subject, subject[later][(subject[earlier] == subject[later]) & (entry[later] == 0)]
        )
        overlaps = np.zeros(len(entry), dtype=np.bool_)
        overlaps[later] = (subject[earlier] == subject[later]) & (entry[later] < time[earlier] * (1 - 1e-9))
        mend = "a subject is at risk only once at any time; for related subjects, use `cluster` or `random`"
        self._require(
            "entry", overlaps & ~restarts, "is before the end of that subject's previous spell", mend
        )

    def _require(self, role: str, broken: Mask, fault: str, mend: str = "") -> None:
        if broken.any():
            where = f"on {counted(int(broken.sum()), 'row')}: {self._selection.locate(broken)}"
            self._faults.append(Diagnostic(f"{role} {fault} {where}", mend, self._model.observe[role].span))

    def _numbers(self, role: str) -> Floats:
        expression = self._model.observe[role]
        if self._resolver.value(expression).date:
            mend = f"subtract the date that time starts from: {role} = {expression.span.text} - start_date"
            refuse(expression.span, f"{role} is a date, not a length of time", mend)
        return self._table.column(self._resolver.number(expression))

    def _nonnegative(self, role: str, infinite: bool = False, empty: float | None = None) -> Floats:
        values = self._numbers(role)
        if empty is not None:
            values = np.where(np.isnan(values), empty, values)
        if not (values.min(initial=0) >= 0 and (infinite or values.max(initial=0) < np.inf)):
            self._require(
                role, values < 0, "is negative", "correct those rows, or leave them out with `where`"
            )
            self._require(
                role, np.isnan(values) | (np.isposinf(values) & (not infinite)), "is not a finite number"
            )
        return values

    def _optional(self, role: str, infinite: bool = False) -> Floats | None:
        return self._nonnegative(role, infinite) if role in self._model.observe else None

    def _exact_times(self) -> tuple[Floats, Mask, None]:
        time, exact = self._nonnegative("time"), self._events()
        mend = "record such an event as an interval, with `lower` and `upper`, or leave it out with `where`"
        self._require("time", exact & (time == 0), "is 0 at an event", mend)
        return time, exact, None

    def _intervals(self) -> tuple[Floats, Mask, Floats]:
        lower, upper = self._nonnegative("lower", empty=0), self._nonnegative("upper", True, empty=np.inf)
        self._require("lower", lower > upper, "is above upper", "the event lies in (lower, upper]")
        self._require(
            "upper", upper == 0, "is 0, an event at time 0,", "leave `upper` empty for a censored row"
        )
        return lower, lower == upper, upper

    def _events(self) -> Mask:
        expression = self._model.observe["event"]
        value = self._resolver.value(expression)
        codes = value.node
        if value.levels is not None:
            # A data frame may hold 0 and 1 as categories.
            truths = [truth_of({"0": "no", "1": "yes"}.get(level, level)) for level in value.levels]
            codes = recode(codes, [-1 if truth is None else truth for truth in truths])
        values = self._table.column(codes)
        exact: Mask = values == 1
        if np.count_nonzero(exact) != np.count_nonzero(values != 0):
            found = [f'"{level}"' for level in value.levels or ()] or [*map(spell_number, np.unique(values))]
            test = f"!= {found[0]}" if "cause" in self._model.observe else f"== {found[-1]}"
            refuse(
                expression.span,
                f"event must be 0/1, true/false or yes/no, but its values are {listing(found)}",
                f"say which rows are events, as in: event = {expression.span.text} {test}",
            )
        return exact

    def _labels(self, role: str) -> Floats | None:
        if role not in self._model.observe:
            return None
        return self._table.column(self._resolver.value(self._model.observe[role]).node)

    def _causes(self, had_event: Mask) -> Ints | None:
        if "cause" not in self._model.observe:
            return None
        levels = self._resolver.value(self._model.observe["cause"]).levels
        labels = self._labels("cause")
        assert labels is not None
        named = had_event & ~np.isnan(labels)
        distinct, codes = np.unique(labels[named], return_inverse=True)
        found = [spell_number(label) if levels is None else levels[int(label)] for label in distinct]
        names = tuple(hazard.cause or "" for hazard in self._model.hazards)
        places = [find_level(name, names) if name else -1 for name in found]
        causes = np.full(len(labels), -1)
        for code, (name, place) in enumerate(zip(found, places, strict=True)):
            rows = np.zeros_like(named)
            rows[named] = codes == code
            if place is None:
                mend = f'there are hazards for {listing(names)}: add H["{name}"](t), or censor those rows'
                self._require("cause", rows, f'is "{name}", which has no hazard,', mend)
            else:
                causes[rows] = place
        return causes

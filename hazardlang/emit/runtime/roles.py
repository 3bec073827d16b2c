"""Reading each role of `observe`, and sorting the rows by the formula that they need."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.bind.facts import summarise
from hazardlang.emit.runtime.levels import Levels, place
from hazardlang.emit.runtime.table import Formula, Rows, Text, numbers, without_unused_levels


def nonnegative(rows: Rows, role: str, values: Any, infinite: bool = False, empty: float = np.nan) -> Floats:
    if any(values is rows.columns[name] for name in rows.dates):
        raise ValueError(f"{role} is a date: subtract the date that time starts from")
    found: Floats = np.where(np.isnan(values), empty, values) + np.zeros(len(rows))
    rows.refuse(~(found >= 0), f"{role} is negative or not a number")
    rows.refuse(np.isinf(found) & (not infinite), f"{role} is infinite")
    return found


def observe_times(rows: Rows, time: Floats, event: Floats | Text) -> None:
    codes = numbers(event, "event") + np.zeros(len(rows))
    if not np.isin(codes, [0, 1]).all():
        raise ValueError(
            f"event must be 0/1, true/false or yes/no, but its values are {np.unique(codes)[:9]}"
        )
    rows.time = nonnegative(rows, "time", time)
    rows.upper = np.where(codes == 1, rows.time, np.inf)
    rows.refuse(rows.upper == 0, "an event is at time 0")


def observe_intervals(rows: Rows, lower: Floats, upper: Floats) -> None:
    rows.time = nonnegative(rows, "lower", lower, empty=0)
    rows.upper = nonnegative(rows, "upper", upper, infinite=True, empty=np.inf)
    rows.refuse(rows.time > rows.upper, "lower is above upper")
    rows.refuse(rows.upper == 0, "an event is at time 0")


def observe_entry(rows: Rows, entry: Floats) -> None:
    rows.entry = nonnegative(rows, "entry", entry)
    rows.refuse(rows.entry > np.where(rows.time > 0, rows.time, rows.last_seen), "entry is after the exit")
    rows.refuse(rows.entry == rows.upper, "entry is the very time of the event")
    rows.time = np.maximum(rows.time, rows.entry)


def observe_until(rows: Rows, until: Floats) -> None:
    rows.until = nonnegative(rows, "until", until, infinite=True)
    late = np.where(rows.time == rows.upper, rows.time > rows.until, rows.time >= rows.until)
    rows.refuse(late, "until leaves no room for the event")


def observe_count(rows: Rows, count: Floats) -> None:
    rows.count = nonnegative(rows, "count", count)
    rows.refuse(rows.count % 1 > 0, "count is not a whole number")


def observe_cause(rows: Rows, cause: Floats | Text, names: Sequence[str]) -> None:
    """An event whose cause is empty counts toward the total hazard."""
    levels = Levels(cause)
    known = rows.had_event & (cause.codes >= 0 if isinstance(cause, Text) else ~np.isnan(cause))
    codes = levels.codes(cause)
    for code in np.unique(codes[known]):
        rows.cause[known & (codes == code)] = place(names, levels.labels[code])
    for code, name in enumerate(names):
        if code not in rows.cause:
            raise ValueError(f"no event has the cause {name!r}")


def require_events(rows: Rows) -> None:
    if not rows.had_event.any():
        raise ValueError("there is no event among the rows in use")


def group_codes(values: Floats | Text) -> Ints:
    return Levels(values).codes(values)


def without_empty_rows(rows: Rows) -> Rows:
    return without_unused_levels(rows.take(rows.count * rows.weight > 0))


def mark_first_spells(rows: Rows) -> None:
    assert rows.subject is not None
    order = np.lexsort((rows.time, rows.entry, rows.subject))
    rows.first_spell[order] = np.diff(rows.subject[order], prepend=-1) != 0
    # A later spell from 0 is a recurrence, with the clock reset.
    restarts = np.isin(rows.subject, rows.subject[~rows.first_spell & (rows.entry == 0)])
    overlaps = np.zeros(len(rows), dtype=np.bool_)
    overlaps[order[1:]] = rows.entry[order[1:]] < rows.time[order[:-1]] * (1 - 1e-9)
    rows.refuse(
        overlaps & ~rows.first_spell & ~restarts, "entry is before the end of the subject's last spell"
    )


def sample(rows: Rows, values: Floats, at_events: bool) -> tuple[Floats, Floats]:
    """The values that summaries and knots run over, and how many units each stands for."""
    chosen = rows.had_event if at_events else rows.first_spell
    units = rows.count * rows.weight / np.average(rows.weight, weights=rows.count)
    return np.broadcast_to(values, len(rows))[chosen], units[chosen]


def summary(rows: Rows, kind: str, values: Floats, at_events: bool = False) -> np.float64:
    found = np.float64(summarise(kind, *sample(rows, values, at_events)))
    if not np.isfinite(found):
        raise ValueError(f"a {kind} over the rows is {found}")
    return found


class Kind(NamedTuple):
    """Rows of one kind share one formula."""

    outcome: str
    entered: bool = False
    truncated: bool = False
    cause: int = -1


def by_kind(rows: Rows, formulas: Mapping[Kind, Formula]) -> list[tuple[Formula, Rows, Ints]]:
    """Each formula that is needed, with its rows and their places. A row censored at entry says nothing."""
    upper, followed = np.minimum(rows.upper, rows.until), rows.time > rows.entry
    outcomes = np.select(
        [rows.time == rows.upper, np.isfinite(upper) & followed, np.isfinite(upper), followed],
        ["exact", "interval", "left", "right"],
        "",
    )
    parts = []
    for kind, formula in formulas.items():
        marked = ((rows.entry > 0) == kind.entered) & (np.isfinite(rows.until) == kind.truncated)
        places = np.flatnonzero((outcomes == kind.outcome) & marked & (rows.cause == kind.cause))
        if len(places):
            own = rows.take(places)
            own.upper = upper[places]
            parts.append((formula, own, places))
    return parts

"""The likelihood: every rule of censoring and truncation, for every target."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from hazardlang.ir.algebra import add, apply, difference, scale
from hazardlang.ir.budget import metered
from hazardlang.ir.logarithm import log_complement, log_of
from hazardlang.ir.node import ZERO, Node, T, role
from hazardlang.ir.normalise import replace
from hazardlang.ir.ranges import POSITIVE, assume, range_of
from hazardlang.likelihood.curve import Curve

# TIME is when the row was last known to be event-free: its exact, censoring or lower time.
TIME, UPPER, ENTRY, UNTIL, BACKGROUND = map(role, ["time", "upper", "entry", "until", "background"])

Outcome = Literal["exact", "right", "left", "interval"]


@dataclass(frozen=True)
class RowKind:
    """Rows of one kind share one formula, in which every time is positive and finite.

    A `left` row had its event between its entry and UPPER. A censored row that is truncated
    must have its event by UNTIL, and so is an `interval`.
    """

    outcome: Outcome
    entered: bool = False
    truncated: bool = False
    cause: int | None = None
    background: bool = False


@lru_cache(maxsize=1024)
@metered()
def row_loglik(curve: Curve, kind: RowKind) -> Node:
    """The log-likelihood of a row, given that it was at risk at its entry."""
    time, upper, entry, until = (assume(leaf, POSITIVE) for leaf in (TIME, UPPER, ENTRY, UNTIL))
    start = entry if kind.entered else ZERO
    last_seen = start if kind.outcome == "left" else time
    parts = [] if kind.outcome == "left" else [scale(curve.accumulated(start, time), -1)]
    if kind.outcome == "exact" and kind.background:
        parts.append(apply("log", add(BACKGROUND, curve.hazard(time, kind.cause))))
    elif kind.outcome == "exact":
        parts.append(curve.log_hazard(time, kind.cause))
    elif kind.outcome != "right" and kind.cause is not None:
        parts.append(apply("log", curve.incidence(last_seen, last_seen, upper, kind.cause)))
    elif kind.outcome != "right":
        parts.append(log_event_probability(curve, last_seen, upper))
    if kind.truncated:
        parts.append(scale(log_event_probability(curve, start, until), -1))
    return add(*parts)


@lru_cache(maxsize=1024)
def row_selection(curve: Curve, kind: RowKind, first_spell: bool) -> Node:
    """The log probability that a row is in the data at all, which `row_loglik` conditions on.

    With a random effect, the conditioning belongs outside the integral over it. A group's
    likelihood is then E[exp(sum of loglik + selection)] / E[exp(sum of selection)]. Only a subject's
    first entry selects, so that splitting a row changes nothing.
    """
    start = assume(ENTRY, POSITIVE) if kind.entered else ZERO
    parts = [scale(curve.accumulated(ZERO, start), -1)] if kind.entered and first_spell else []
    if kind.truncated:
        parts.append(log_event_probability(curve, start, assume(UNTIL, POSITIVE)))
    return add(*parts)


def log_event_probability(curve: Curve, start: Node, stop: Node) -> Node:
    """The log probability of an event by `stop`, for someone at risk at `start`."""
    if start is not ZERO and all(cause.cumulative for cause in curve.causes):
        cumulative = curve.accumulated(ZERO, T)
        if range_of(cumulative).positive:
            # In logs, the difference survives where both ends of H underflow.
            before, after = (replace(log_of(cumulative), {T: end}) for end in (start, stop))
            return apply("log_event", add(after, apply("log1mexp", difference(before, after))))
    return log_complement(scale(curve.accumulated(start, stop), -1))

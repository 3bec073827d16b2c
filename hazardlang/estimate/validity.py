"""Checks that the model is a survival model over the range of the data."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NoReturn

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.check.model import Hazard
from hazardlang.diagnostics import Diagnostic, FitError, ModelError
from hazardlang.estimate.problem import Problem
from hazardlang.ir.algebra import multiply
from hazardlang.ir.calculus import derivative
from hazardlang.ir.kinks import kinks_of
from hazardlang.ir.node import PARAMETERS, Node, T, const
from hazardlang.ir.normalise import replace
from hazardlang.ir.ranges import range_of
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.table import Table
from hazardlang.likelihood.curve import Cause
from hazardlang.likelihood.rows import row_loglik

_ROWS, _TIMES = 1_024, 40
_NOTABLE = 1e-3  # a probability before time 0 that is worth a note

_DIVERGES = (
    "h(t) grows like 1 / t near t = 0, so its integral is infinite and nobody would survive",
    "make it grow more slowly there, or start the rows at risk later, with `entry`",
)
_WRONG_WAY = {
    "H": (
        "H(t) falls as t grows, but a cumulative hazard never does",
        "if this is a survival function, call it S(t)",
    ),
    "S": (
        "S(t) rises as t grows, but survival never does",
        "if this is a distribution function, S(t) is 1 minus it",
    ),
    "h": ("h(t) is negative, but a hazard never is", "bound its parameters, or wrap it in exp(...)"),
}


def _causes(problem: Problem) -> Iterator[tuple[Hazard, Cause]]:
    return zip(problem.bound.model.hazards, problem.curve.causes, strict=True)


def _values(problem: Problem, node: Node, table: Table, point: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return Kernel(node, table, 0, problem.basis).values(point)


def _followed(problem: Problem, rows: Ints) -> tuple[Floats, Floats]:
    """The span of time over which each row is at risk, within the times that the data reach."""
    entry, last = problem.observations.roles.entry, problem.observations.last_seen
    earliest = last.min(initial=np.inf, where=last > 0)
    return np.maximum(earliest, np.zeros(len(rows)) if entry is None else entry[rows]), np.maximum(
        earliest, last[rows]
    )


def _early_weight(problem: Problem, cause: Cause, point: Floats, share: float) -> Floats:
    """t h(t) just after 0, on rows that are at risk then. It must vanish for H to be finite."""
    rows, table = problem.probe(16)
    entry, time = problem.observations.roles.entry, share * problem.observations.typical_time
    weights = time * _values(problem, cause.hazard, table.extend({T: time}), point)
    return weights if entry is None else weights[entry[rows] == 0]


def require_continuous(problem: Problem, point: Floats) -> None:
    """`point` should be nowhere special, so that a jump is not zero by chance."""
    for written, cause in _causes(problem):
        if cause.cumulative is None:
            sooner, soonest = (_early_weight(problem, cause, point, share) for share in (1e-100, 1e-200))
            if ((soonest > 0.999999 * sooner) & (soonest > 1e-12)).any():
                raise ModelError(Diagnostic(*_DIVERGES, written.span))
            continue
        for kink in kinks_of(cause.cumulative).times[:50]:
            table = problem.probe(64)[1]
            when = _values(problem, kink, table, point)
            before, just_after, after = (
                _values(problem, cause.cumulative, table.extend({T: when * (1 + gap)}), point)
                for gap in (0, 1e-12, 1e-7)
            )
            # A steep rise shrinks with the gap. A jump does not.
            with np.errstate(all="ignore"):
                jump, wider = np.abs(just_after - before), np.abs(after - before)
                jumps = (jump > 0.9 * wider) & (jump > 1e-9 * np.abs(after)) & (when > 0)
            if (jumps & (when < problem.observations.last_seen.max())).any():
                raise ModelError(
                    Diagnostic(
                        f"{written.form}(t) jumps at t = {when[jumps][0]:.6g}, so the model has no hazard "
                        "there",
                        "a step belongs in the hazard: write the model as h(t), and it is integrated for you",
                        written.span,
                    )
                )


def refuse_impossible(problem: Problem, points: Floats) -> NoReturn:
    """Explains why the likelihood is zero or undefined at every one of `points`."""
    table = problem.probe(64)[1]
    for written, cause in _causes(problem):
        slopes = np.array([_values(problem, cause.hazard, table, point) for point in points[:100]])
        if (slopes < 0).any() and not (slopes > 0).all(axis=1).any():
            raise ModelError(Diagnostic(*_WRONG_WAY[written.form], written.span))
    where = next(filter(None, problem.over_parts(_locate_impossible, points[0])), "")
    raise FitError(
        Diagnostic(
            f"the likelihood is zero or undefined at every starting value that was tried{where}",
            "check that the hazard is positive at each event; bound the parameters, or give them a `start`",
            problem.bound.model.hazards[0].span,
        )
    )


def _locate_impossible(problem: Problem, point: Floats) -> str:
    broken = np.zeros(problem.size, dtype=np.bool_)
    for kind, places in problem.observations.by_kind(np.arange(problem.size)):
        loglik = _values(problem, row_loglik(problem.curve, kind), problem.table.take(places), point)
        broken[places] = ~np.isfinite(loglik)
    return f", as on {problem.observations.locate(broken)}" if broken.any() else ""


def check_fitted_curve(problem: Problem, point: Floats) -> list[str]:
    """Raises FitError if the fitted hazard goes negative or S exceeds 1. Returns notes on lesser things."""
    notes = []
    for written, cause in _causes(problem):
        if range_of(cause.hazard).low < 0:
            _require_rising(problem, point, written, cause)
        integrated = cause.cumulative is None and problem.approximate
        if integrated and (_early_weight(problem, cause, point, 1e-200) > 1e-7).any():
            raise FitError(
                Diagnostic(f"at the best fit, {_DIVERGES[0]}", _DIVERGES[1], written.span),
                status="no_maximum",
            )
        if cause.cumulative is not None and (at_start := _at_time_zero(cause.cumulative)) is not None:
            notes += _check_origin(problem, point, written, at_start)
    return notes


def _require_rising(problem: Problem, point: Floats, written: Hazard, cause: Cause) -> None:
    rows, table = problem.probe(_ROWS)
    low, high = _followed(problem, rows)
    # Rows are staggered, so that together they cover far more times than each does.
    shares = np.clip((np.arange(-1, _TIMES) + np.linspace(0, 1, len(rows))[:, None]) / (_TIMES - 1), 0, 1)
    times = (low[:, None] * (high / low)[:, None] ** shares).ravel()
    repeated = np.repeat(np.arange(len(rows)), _TIMES + 1)
    hazard = _values(problem, cause.hazard, table.take(repeated).extend({T: times}), point) * times
    if (negative := hazard < -1e-9).any():
        worst = np.nanargmin(hazard)
        raise FitError(
            Diagnostic(
                f"at the best fit the hazard is negative, as at t = {times[worst]:.6g} for "
                f"{problem.observations.locate(rows[repeated[[worst]]])}, so it is no survival model"
                + (
                    f" (from t = {times[negative].min():.6g} to {times[negative].max():.6g} in all)"
                    if negative.sum() > 1
                    else ""
                ),
                "bound the parameters, use fewer knots, or model the log hazard: h(t) = exp(...)",
                written.span,
            ),
            status="no_maximum",
        )


@lru_cache(maxsize=256)
def _at_time_zero(cumulative: Node) -> Node | None:
    """H just after 0, or None where the algebra shows that to be 0."""
    if _starts_at_zero(cumulative):
        return None
    return replace(cumulative, {T: const(1e-200)})


def _starts_at_zero(node: Node) -> bool:
    """True for a positive power of t, which covers the commonest models at no cost."""
    if node.op != "exp":
        return False
    power = multiply(T, derivative(node.args[0], T))
    return power.needs == PARAMETERS and range_of(power).positive


def _check_origin(problem: Problem, point: Floats, written: Hazard, at_start: Node) -> list[str]:
    rows, table = problem.probe(128)
    entry = problem.observations.roles.entry
    start = _values(problem, at_start, table, point)[slice(None) if entry is None else entry[rows] == 0]
    if (start < -1e-6).any():
        raise FitError(
            Diagnostic(
                f"at the best fit, survival starts above 1: H(0) is {np.nanmin(start):.4g}",
                "write the model so that H(0) = 0 and S(0) = 1",
                written.span,
            ),
            status="no_maximum",
        )
    early = float(-np.expm1(-np.nan_to_num(start)).mean()) if len(start) else 0
    if early < _NOTABLE:
        return []
    return [f"The fit puts {early:.1%} of the probability before time 0: S(0) is {1 - early:.3f}, not 1."]

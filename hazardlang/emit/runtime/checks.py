"""Making sure that what was fitted is a survival model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.emit.runtime.table import Formula, Rows, Values


def evaluated(found: Any) -> Floats:
    """A formula gives numbers under autograd, but a graph under PyMC."""
    return np.asarray(found.eval(mode="FAST_COMPILE") if hasattr(found, "eval") else found)


@np.errstate(all="ignore")
def require_rising(hazard: Formula, p: Values, rows: Rows) -> None:
    """At times spread over each row's follow-up, staggered so that the rows cover far more together."""
    earliest = rows.last_seen[rows.last_seen > 0].min()
    rows = rows.take(np.arange(0, len(rows), 1 + len(rows) // 1000))
    low, high = np.maximum(rows.entry, earliest), np.maximum(rows.last_seen, earliest)
    t = low * (high / low) ** np.clip((np.arange(-1, 40)[:, None] + np.linspace(0, 1, len(rows))) / 39, 0, 1)
    if (negative := evaluated(hazard(p, rows, t)) * t < -1e-9).any():
        raise ArithmeticError(f"the fitted hazard is negative, as at t = {t[negative][0]:.6g}")


@np.errstate(all="ignore")
def require_start_at_one(cumulative: Formula, p: Values, rows: Rows) -> None:
    if np.any((evaluated(cumulative(p, rows, np.full(len(rows), 1e-200))) < -1e-6) & (rows.entry == 0)):
        raise ArithmeticError("the fitted survival starts above 1: write the model so that H(0) = 0")


@np.errstate(all="ignore")
def require_continuous(cumulative: Formula, p: Values, rows: Rows, kinks: Sequence[Any]) -> None:
    for t in (time + np.zeros(len(rows)) for kink in kinks for time in np.atleast_2d(evaluated(kink))):
        before, just_after, after = evaluated(cumulative(p, rows, np.outer([1, 1 + 1e-12, 1 + 1e-7], t)))
        # A steep rise shrinks with the gap. A jump does not.
        jump = np.abs(just_after - before)
        jumps = (jump > 0.9 * np.abs(after - before)) & (jump > 1e-9 * np.abs(after))
        if np.any(jumps & (t > 0) & (t < rows.last_seen.max())):
            raise ValueError("H(t) jumps, so the model has no hazard there: put the step in h(t)")

"""Predictions for new rows, with intervals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hazardlang import progress
from hazardlang.answers.bands import NEVER, checked_at, measure_band, measure_of
from hazardlang.answers.cohorts import Cohorts, columns_of, hazard_inputs, own_rows
from hazardlang.answers.given import blank_rows, new_rows, read_rows, times_in
from hazardlang.answers.measures import Measure, turning_time
from hazardlang.answers.population import Population
from hazardlang.answers.quantity import check_level
from hazardlang.answers.sheet import MOST_ROWS, Labels, Sheet
from hazardlang.arrays import Floats
from hazardlang.bind.selection import Selection, absent_column
from hazardlang.diagnostics import DataError, Diagnostic, FitError, UsageError, counted
from hazardlang.estimate.objective import in_shares

if TYPE_CHECKING:
    from hazardlang.fit import Fit

_BLOCK_ROWS, _BLOCK_VALUES = 16_384, 1_000_000
_RESULTS = ("estimate", "se", "lower", "upper")


def predict(
    fit: Fit,
    data: object,
    what: str,
    at: ArrayLike | None,
    *,
    given: str | None = None,
    id: str | None = None,
    cause: str | None = None,
    level: float | None = None,
    first_row: int = 0,
) -> Sheet:
    """Rows are numbered from `first_row`, unless an `id` column names them."""
    measure, level = measure_of(fit.bound, what, cause), fit.level if level is None else level
    if at is None and what != "quantile":
        raise UsageError(Diagnostic(f"{what} needs the times to predict at", "as in --at 1,5 or at=[1, 5]"))
    check_level(level)
    asked, label = checked_at(what, 0.5 if at is None else at), "share" if what == "quantile" else "time"
    selection = _rows(fit, data, [name for name in (given, id) if name is not None])
    if selection.size * len(asked) > MOST_ROWS:
        size = f"{selection.size * len(asked):,} predictions, and the limit is {MOST_ROWS:,}"
        raise UsageError(Diagnostic(f"that would be {size}", "predict for part of the rows at a time"))
    rows = selection.in_dataset(np.arange(selection.size)).repeat(len(asked))
    columns: dict[str, Any] = {"row": rows + first_row} if id is None else _ids(selection, id, label, rows)
    with np.errstate(all="ignore"), progress.shown():
        results = _results(fit, measure, selection, asked, given, level)
    columns |= {label: np.tile(asked, selection.size)} | dict(
        zip(_RESULTS, results.reshape(4, -1), strict=True)
    )
    notes = ["Survival is relative to the background."] if "background" in fit.bound.model.observe else []
    if what in NEVER and (endless := np.isinf(results[0]).any(axis=1)).any():
        draws = " in some of the draws" if fit.method == "bayes" else ""
        notes.append(f"Infinite on {counted(int(endless.sum()), 'row')}{draws}: {NEVER[what]}.")
    return Sheet(columns, tuple(notes))


def _rows(fit: Fit, data: object, others: list[str]) -> Selection:
    if not all(isinstance(name, str) for name in others):
        raise UsageError(
            Diagnostic("`given` and `id` each take the name of a column", 'as in given="tenure"')
        )
    if data is not None:
        return read_rows(fit.bound, data, others)
    needed = others or columns_of(*hazard_inputs(fit.bound))
    return own_rows(fit, "predict without data") if needed else blank_rows(1)


def _ids(selection: Selection, name: str, label: str, rows: Any) -> dict[str, Labels]:
    try:
        cells = selection.dataset.cells(name)
    except KeyError:
        raise DataError(absent_column(selection.dataset, name, None)) from None
    return {"id" if name in (label, *_RESULTS) else name: Labels(cells, rows)}


def _results(
    fit: Fit, measure: Measure, selection: Selection, at: Floats, given: str | None, level: float
) -> Floats:
    """The estimate, standard error and interval, by rows by times."""
    table, groups = new_rows(fit.bound, selection)
    cohorts, results = Cohorts(fit), np.empty((4, selection.size, len(at)))
    start = None if given is None else times_in(selection, given)
    turning = np.full(selection.size, np.nan)
    for rows, made in [*cohorts.each(table, groups, start)] if len(at) else []:
        found, turning[rows] = _in_blocks(measure, cohorts.ready(made), at, cohorts.spread, level)
        results[:, slice(None) if len(rows) == selection.size else rows] = found.transpose(0, 2, 1)
    if (negative := ~np.isnan(turning)).any():
        raise FitError(
            Diagnostic(
                f"the fitted hazard is negative at t = {np.nanmin(turning):.6g}, so there is no prediction "
                f"for {selection.locate(negative)}",
                "ask about earlier times, or use a model whose hazard stays positive: h(t) = exp(...)",
                fit.bound.model.hazards[0].span,
            )
        )
    if (undefined := np.isnan(results[0]).any(axis=1)).any():
        cause = f"the model gives no {measure.what} for {selection.locate(undefined)}"
        mend = "its formula is undefined there: check the covariates and the times"
        raise FitError(Diagnostic(cause, mend, fit.bound.model.hazards[0].span))
    return results


def _in_blocks(
    measure: Measure, population: Population, at: Floats, spread: Floats | None, level: float
) -> tuple[Floats, Floats]:
    """The results by times by rows, and the time at which each row's hazard turns negative, or NaN."""
    size = population.cohorts
    who, asked = np.tile(np.arange(size), len(at)), at.repeat(size)
    population = measure.settle(population, who, asked)
    step = max(1, min(_BLOCK_ROWS, _BLOCK_VALUES // population.depth))
    found = np.empty((5, len(who)))

    def work(starts: Sequence[int]) -> None:
        for start in starts:
            progress.update(f"predicting: {(start - starts[0]) / step / len(starts):.0%}")
            block = slice(start, start + step)
            band, horizon = measure_band(measure, population, who[block], asked[block], spread, level)
            for row, array in zip(found, (*band.arrays, horizon), strict=True):
                row[block] = array

    in_shares(work, range(0, len(who), step))
    turning = turning_time(population, who[:size], found[4].reshape(-1, size).max(axis=0))
    if len(at) > 1:
        then = turning_time(population, who, found[4], looks=np.ones(1))
        turning = np.fmin(turning, np.fmin.reduce(then.reshape(-1, size)))
    return found[:4].reshape(4, -1, size), turning

"""Splitting a fit's rows by a column, so that each part gets a curve."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from hazardlang.answers.quantity import Band, What
from hazardlang.arrays import Floats, Ints
from hazardlang.bind.covariates import hazard_expressions
from hazardlang.bind.observations import Observations, evenly
from hazardlang.bind.selection import absent_column, columns_in
from hazardlang.check.model import Parameter
from hazardlang.data.dataset import spell_number
from hazardlang.diagnostics import DataError, Diagnostic, UsageError, counted
from hazardlang.present.text import number

if TYPE_CHECKING:
    from hazardlang.fit import Fit

MOST_GROUPS = 10
_FEW_LEVELS, _FEW_NUMBERS = 6, 4
_AVERAGED_ROWS = 4_000


@dataclass(frozen=True)
class Group:
    """`rows` is None without data. The fitted curve is averaged over `averaged`, with `given` set."""

    label: str
    rows: Ints | None
    averaged: Ints | None
    given: dict[str, str | float] = field(default_factory=dict)

    def curve(self, fit: Fit, what: What, times: Floats, cause: str | None = None) -> Band:
        return fit.curve(what, times, self.given, self.averaged, cause)


def covariates(fit: Fit) -> list[str]:
    """The columns of the hazard, but for those that name the groups of a random effect."""
    model = fit.bound.model
    indexes = [d.index for d in model.declarations.values() if isinstance(d, Parameter) and d.random]
    grouping = columns_in(filter(None, indexes))
    return [name for name in columns_in(hazard_expressions(model)) if name not in grouping]


def default_column(fit: Fit) -> str:
    """The model's first factor with a few levels, or else its first number with a few values."""
    names = covariates(fit)
    for name in names:
        if 1 < len(fit.bound.facts.column(name)[1]) <= _FEW_LEVELS:
            return name
    for name in names:
        if fit.problem and fit.bound.facts.column(name)[0] == "number":
            values = fit.problem.observations.values(name)
            if len(np.unique(values[:1000])) <= _FEW_NUMBERS and 1 < len(np.unique(values)) <= _FEW_NUMBERS:
                return name
    return ""


def split(fit: Fit, by: str, exactly: bool = False) -> list[Group]:
    """One group if `by` is empty. Unless `exactly`, a large group's curve is averaged over a sample of it."""
    if fit.problem is None:
        levels = fit.bound.facts.column(by)[1] if by in covariates(fit) else ()
        if by and not levels:
            mend = "name a text column of the model, or set covariates with given={...}"
            raise UsageError(Diagnostic(f"a saved fit holds no rows to split by `{by}`", mend))
        _require_few(by, len(levels))
        return [Group(level, None, None, {by: level}) for level in levels] or [Group("", None, None)]
    observations = fit.problem.observations
    labels, codes, settings = _classify(observations, by) if by else ([""], np.zeros(observations.size), [])
    first, changes = observations.first_spells, _changes(observations, codes)
    groups = []
    for code, label in enumerate(labels):
        rows = np.flatnonzero(codes == code)
        if changes and settings and by in covariates(fit):
            pool, given = np.arange(observations.size), {by: settings[code]}
        else:
            pool, given = rows, {}
        pool = pool if first is None else np.intersect1d(pool, first, assume_unique=True)
        if len(rows) and not len(pool):
            cause = f"`{by}` changes within subjects, and no subject starts with {label}"
            raise UsageError(Diagnostic(cause, "split by a column that is fixed for each subject"))
        if len(rows):
            averaged = pool if exactly else pool[evenly(len(pool), _AVERAGED_ROWS)]
            groups.append(Group(label, rows, None if len(averaged) == observations.size else averaged, given))
    return groups


def _changes(observations: Observations, codes: Floats | Ints) -> bool:
    subject = observations.roles.subject
    if subject is None:
        return False
    order = np.argsort(subject)
    return bool(((np.diff(subject[order]) == 0) & (np.diff(codes[order]) != 0)).any())


def _require_few(by: str, count: int) -> None:
    if count > MOST_GROUPS:
        cause = f"`{by}` has {counted(count, 'level')}, and at most {MOST_GROUPS} curves can be told apart"
        raise UsageError(Diagnostic(cause, "split by another column"))


def _classify(observations: Observations, by: str) -> tuple[list[str], Ints, list[str | float]]:
    """Labels, each row's place among them, and the value that each stands for, if it is a single one."""
    column = observations.dataset.column(by)
    if column is None:
        raise DataError(absent_column(observations.dataset, by, None))
    if column.kind == "date":
        raise UsageError(Diagnostic(f"`{by}` holds dates", "split by a column of text or numbers"))
    values = observations.values(by)
    missing = np.isnan(values)
    edges = np.unique(values[~missing])
    settings: list[str | float] = []
    if column.kind == "text":
        _require_few(by, len(edges))
        labels = [column.levels[int(code)] for code in edges]
        settings += labels
    elif len(edges) <= _FEW_LEVELS:
        labels = [*map(spell_number, edges)]
        settings += edges.tolist()
    else:
        edges = np.unique(np.quantile(values[~missing], [1 / 3, 2 / 3, 1], method="inverted_cdf"))
        ends = [min(spell_number(edge), number(edge), key=len) for edge in edges]
        labels = [f"up to {ends[0]}", *(f"over {low}, up to {high}" for low, high in pairwise(ends))]
    return [*labels, "(missing)"] if missing.any() else labels, np.searchsorted(edges, values), settings


def contrast(fit: Fit, by: str) -> tuple[list[str | float], dict[str, str | float]]:
    """The values of a covariate to set against its first, and a typical value for each of the others."""
    if fit.problem is None:
        return [group.label for group in split(fit, by)], {}
    observations = fit.problem.observations
    settings = _classify(observations, by)[2]
    if not settings:
        quartiles = np.quantile(observations.values(by), [0.25, 0.75], method="inverted_cdf")
        settings = [*np.unique(quartiles if np.ptp(quartiles) else observations.values(by))[[0, -1]].tolist()]
    typical: dict[str, str | float] = {}
    for name in covariates(fit):
        column, values = observations.column(name), observations.values(name)
        if name != by and column.kind == "text":
            typical[name] = column.levels[np.bincount(values.astype(np.intp), observations.weights).argmax()]
        elif name != by and column.kind == "number":
            typical[name] = float(
                np.quantile(values, 0.5, weights=observations.weights, method="inverted_cdf")
            )
    return settings, typical

"""Columns of numbers or of text, and the rows that are in use."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hazardlang.arrays import Floats, Ints, Mask
from hazardlang.data.dataset import truth_of

Formula = Callable[..., Any]
Values = dict[str, Any]  # of the parameters, by name

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "#NULL!", "<NA>", "NaN", "nan", "NULL", "\\N", "."]


@dataclass(frozen=True)
class Text:
    """Codes into `levels`. A missing value has the code -1."""

    codes: Ints
    levels: tuple[str, ...]


class Rows:
    """Columns, and what each row says: its event lies between `time` and `upper`, which may be equal."""

    def __init__(self, size: int) -> None:
        self.columns: dict[str, Floats] = {}
        self.levels: dict[str, tuple[str, ...]] = {}
        self.dates: set[str] = set()
        self.lines = np.arange(size) + 2
        self.time, self.upper = np.zeros(size), np.full(size, np.inf)
        self.entry, self.until = np.zeros(size), np.full(size, np.inf)
        self.count, self.weight, self.background = np.ones(size), np.ones(size), np.zeros(size)
        self.cause, self.first_spell = np.full(size, -1), np.ones(size, dtype=np.bool_)
        self.subject: Ints | None = None
        self.cluster: Ints | None = None
        self.fineness = 0  # each step up doubles the nodes of every numerical integral

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Floats:
        return numbers(self.raw(name), name)

    def raw(self, name: str) -> Floats | Text:
        """A column that may hold text."""
        values = self.columns[name]
        return Text(values.astype(np.intp), self.levels[name]) if name in self.levels else values

    def missing(self, name: str) -> Mask:
        return self.columns[name] < 0 if name in self.levels else np.isnan(self.columns[name])

    def take(self, chosen: Mask | Ints) -> Rows:
        part = copy.copy(self)
        part.columns = {name: values[chosen] for name, values in self.columns.items()}
        for name, values in vars(self).items():
            if isinstance(values, np.ndarray):
                setattr(part, name, values[chosen])
        return part

    def refuse(self, broken: Mask, fault: str) -> None:
        if broken.any():
            lines = ", ".join(map(str, self.lines[broken][:5]))
            raise ValueError(f"{fault}, on {broken.sum()} of the rows, first at line {lines}")

    @property
    def had_event(self) -> Mask:
        return self.upper < np.inf

    @property
    def last_seen(self) -> Floats:
        return np.where(self.had_event, self.upper, self.time)

    @property
    def typical_time(self) -> float:
        return float(np.exp(np.log(self.last_seen[self.last_seen > 0]).mean()))


def numbers(values: Floats | Text, name: str) -> Floats:
    """True/false and yes/no count as 1 and 0."""
    if not isinstance(values, Text):
        return values
    truths = [truth_of({"0": "no", "1": "yes"}.get(level, level)) for level in values.levels]
    if None in truths:
        raise ValueError(f"{name} holds text, such as {values.levels[:3]}, where a number is needed")
    return np.array([*truths, np.nan], dtype=np.float64)[values.codes]


def read_rows(data: Any, names: Sequence[str]) -> Rows:
    """From the path of a CSV file, a pandas frame or a dict of arrays."""
    if isinstance(data, pd.DataFrame | dict):
        frame = pd.DataFrame(data)
    else:
        cells = pd.read_csv(data, header=None, dtype=str, keep_default_na=False)
        frame = cells[1:].set_axis(cells.iloc[0].str.strip(), axis="columns")
    rows = Rows(len(frame))
    for name in names:
        if [*frame.columns].count(name) != 1:
            raise ValueError(f"the data must have one column called {name!r}, but has {[*frame.columns]}")
        column = interpret(frame[name])
        if isinstance(column, pd.Categorical):
            column, rows.levels[name] = column.codes, tuple(map(str, column.categories))
        elif column.dtype.kind == "M":
            column = (column - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
            rows.dates.add(name)
        rows.columns[name] = np.asarray(column, dtype=np.float64)
    return rows


def interpret(column: Any) -> Any:
    """Numbers, dates, or else categories."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    if column.dtype.kind == "f":
        return column.astype(float)
    if column.dtype.kind == "m":
        return column / pd.Timedelta(days=1)
    cells = column.astype(str).str.strip()
    cells = cells.mask(column.isna() | cells.isin(MISSING))
    values = pd.to_numeric(cells, errors="coerce").astype(float)
    if values.count() == cells.count():
        # Past 15 digits, distinct identifiers can be the same float.
        long_ids = values.abs().max() >= 2**53 and values.nunique() < cells.nunique()
        return pd.Categorical(cells) if long_ids else values
    if cells.dropna().str.match(r"\d{4}-\d\d-\d\d").all():
        return pd.to_datetime(cells, format="ISO8601", utc=True)
    strays = cells[values.isna()].value_counts()
    if cells.dropna().str.match(r"[-+$€£]?\.?\d").mean() > 0.5 and (cells.nunique() > 10 or strays.min() < 3):
        raise ValueError(
            f"{column.name} holds {strays.index[-1]!r}: write plain numbers, or dates as 2020-12-31"
        )
    return pd.Categorical(cells)


def complete(rows: Rows, names: Sequence[str], drop_missing: bool) -> Rows:
    """The rows that have a value in each of these columns."""
    for name in names:
        if not drop_missing:
            rows.refuse(rows.missing(name), f"{name} is missing (--drop-missing leaves such rows out)")
        rows = rows.take(~rows.missing(name))
    if not len(rows):
        raise ValueError("there are no rows to use")
    return without_unused_levels(rows)


def without_unused_levels(rows: Rows) -> Rows:
    rows.levels = dict(rows.levels)
    for name, levels in rows.levels.items():
        present = np.unique(rows.columns[name][~rows.missing(name)])
        rows.columns[name] = np.where(rows.missing(name), -1.0, np.searchsorted(present, rows.columns[name]))
        rows.levels[name] = tuple(levels[int(code)] for code in present)
    return rows


def verdict(rows: Rows, test: Floats, names: Sequence[str]) -> Any:
    """True, false, or unknown where one of these columns is missing."""
    unknown = np.zeros(len(rows), dtype=np.bool_)
    for name in names:
        unknown |= rows.missing(name)
    return pd.arrays.BooleanArray(test + np.zeros(len(rows)) != 0, unknown)


def where(rows: Rows, passes: Any, drop_missing: bool) -> Rows:
    if not drop_missing:
        rows.refuse(passes.isna(), "`where` meets a missing value (--drop-missing leaves such rows out)")
    return rows.take(passes.to_numpy(dtype=bool, na_value=False))


def require_finite(rows: Rows, name: str, values: Floats) -> None:
    rows.refuse(~np.isfinite(values), f"{name} is not a finite number")

"""The columns of a linear predictor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.bind.facts import quantiles
from hazardlang.emit.runtime.levels import Levels, place
from hazardlang.emit.runtime.roles import sample
from hazardlang.emit.runtime.table import Formula, Rows, Text


class Variable:
    """One operand of a term: a number, or a factor if it holds text or is told to be one.

    `value` and `slope`, its derivative by t, are functions of the rows and t. With no `value`, it is
    the column `label`. `of` names what it is made from, where that is not its label.
    """

    def __init__(
        self,
        rows: Rows,
        label: str,
        value: Formula | None = None,
        slope: Formula | None = None,
        factor: bool = False,
        ref: str | None = None,
        of: str | None = None,
    ) -> None:
        self.label, self.of, self.ref, self.slope = label, of or label, ref, slope
        self.value = value or (lambda rows, t: rows.raw(label))
        self.knots: Sequence[float] = ()
        found = self.value(rows, np.where(rows.last_seen > 0, rows.last_seen, rows.typical_time))
        if not isinstance(found, Text):
            rows.refuse(~np.isfinite(found), f"{label} is not a finite number")
        self.levels = Levels(found) if factor or isinstance(found, Text) else None
        self.labels = [f"{label}={level}" for level in self.levels.labels] if self.levels else [label]
        self.reference = place(self.levels.labels, ref) if self.levels and ref else 0
        if self.levels and len({level.casefold() for level in self.labels}) < max(len(self.labels), 2):
            raise ValueError(f"{label} needs two or more levels, each spelt one way, but has {self.labels}")

    def columns(self, rows: Rows, t: Any) -> list[Any]:
        found = self.value(rows, t)
        if not self.levels:
            return [found]
        codes = self.levels.codes(found)
        return [codes == code for code in range(len(self.labels))]

    def slopes(self, rows: Rows, t: Any) -> list[Any]:
        return [self.slope(rows, t) if self.slope else 0.0] * len(self.labels)

    def spans(self, other: Variable) -> bool:
        alike = self.of == other.of and bool(self.levels) == bool(other.levels)
        return alike and (len(other.knots) <= 2 or set(other.knots) <= set(self.knots))


class Spline(Variable):
    """A natural cubic spline, in Royston and Parmar's basis."""

    def __init__(
        self, rows: Rows, label: str, value: Formula, slope: Formula | None = None, *, of: str, knots: Any
    ) -> None:
        super().__init__(rows, label, value, slope, of=of)
        if len(knots) < 2 or not (np.diff(knots) > 0).all():
            raise ValueError(f"{label} needs distinct, rising knots, but they are {knots}")
        self.knots, self.labels = knots, [f"{label}.{k}" for k in range(1, len(knots))]

    def columns(self, rows: Rows, t: Any) -> list[Any]:
        x = self.value(rows, t)
        return [x, *self.bends(x, 3)]

    def slopes(self, rows: Rows, t: Any) -> list[Any]:
        slope = self.slope(rows, t) if self.slope else 0.0
        return [slope, *(3 * bend * slope for bend in self.bends(self.value(rows, t), 2))]

    def bends(self, x: Floats, power: int) -> list[Floats]:
        low, *inner, high = self.knots
        first, *middle, last = (np.maximum(x - knot, 0) ** power for knot in self.knots)
        shares = [(high - knot) / (high - low) for knot in inner]
        return [own - w * first - (1 - w) * last for own, w in zip(middle, shares, strict=True)]


def quantile_knots(rows: Rows, values: Floats, df: int, at_events: bool = False) -> Floats:
    return quantiles(*sample(rows, values, at_events), np.linspace(0, 1, df + 1))


class Predictor:
    """A coefficient for each column of a design. A term is a list of variables that are multiplied."""

    def __init__(self, terms: Sequence[Sequence[Variable]], intercept: bool) -> None:
        self.cells: list[dict[Variable, int]] = [{}] if intercept else []
        spanned = [*terms, []] if intercept else [*terms]

        def is_spanned(margin: Sequence[Variable]) -> bool:
            rivals = [term for term in spanned if len(term) == len(margin)]
            return any(all(any(wide.spans(own) for wide in term) for own in margin) for term in rivals)

        for term in terms:
            factors, numeric = [v for v in term if v.levels], [v for v in term if not v.levels]
            if not intercept and factors and len(term) == 1 and term[0].ref is None:
                raise ValueError(f"with no intercept, write factor({term[0].label}, ref = ...)")
            # In an interaction, a factor keeps every level unless other terms span the margin.
            margins = {v: [other for other in term if other is not v] for v in factors if len(term) > 1}
            full = [v for v, margin in margins.items() if not is_spanned(margin)]
            one_too_many = len(full) == len(factors) > 1 and is_spanned(numeric)
            spanned += [margins[v] for v in full] + ([numeric] if full == factors else [])
            kept = {v: range(len(v.labels)) for v in numeric + factors}
            for picks in product(*kept.values()):
                cell = dict(zip(kept, picks, strict=True))
                at_reference = [v for v in factors if cell[v] == v.reference]
                if set(at_reference) <= set(full) and not (one_too_many and at_reference == factors):
                    self.cells.append({v: cell[v] for v in term})
        self.variables = {v for cell in self.cells for v in cell}
        self.labels = [":".join(v.labels[k] for v, k in cell.items()) or "Intercept" for cell in self.cells]

    def design(self, rows: Rows, t: Any = None) -> Floats:
        """The coefficients run along the last axis."""
        columns = {v: v.columns(rows, t) for v in self.variables}
        products = [math.prod(columns[v][k] for v, k in cell.items()) for cell in self.cells]
        return np.stack(np.broadcast_arrays(rows.time, *products)[1:], axis=-1, dtype=np.float64)

    def sample(self, rows: Rows) -> Floats:
        """The design at the last time that each row was seen, for those seen after time 0."""
        seen = rows.take(rows.last_seen > 0)
        return self.design(seen, seen.last_seen)


class TimedPredictor(Predictor):
    def slopes(self, rows: Rows, t: Any) -> Floats:
        """The derivative of the design by t."""
        columns = {v: v.columns(rows, t) for v in self.variables}
        slopes = {v: v.slopes(rows, t) for v in self.variables}
        sums = [
            sum(math.prod((slopes if v is by else columns)[v][k] for v, k in cell.items()) for by in cell)
            for cell in self.cells
        ]
        return np.stack(np.broadcast_arrays(rows.time, *sums)[1:], axis=-1, dtype=np.float64)

"""Levels, summaries and quantiles of all the partitions, from a few numbers that each one sends."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.bind.facts import Facts, quantiles
from hazardlang.bind.selection import Selection
from hazardlang.data.dataset import Kind
from hazardlang.data.table import refusal
from hazardlang.ir.node import Node
from hazardlang.ir.printer import to_text
from hazardlang.spread.columns import MOST_DISTINCT
from hazardlang.spread.piece import Arrays, Layout, Piece, column_key, observations_of
from hazardlang.spread.shards import Shards

_FIRST_RUNS = 256


class ClusterSurvey:
    """With a `mean_weight`, the rows have their roles, and are surveyed as `Observations` are."""

    def __init__(self, shards: Shards, layout: Layout, mean_weight: float | None = None) -> None:
        self._shards, self._layout, self._mean_weight = shards, layout, mean_weight

    def describe(self, name: str) -> tuple[Kind, Sequence[str]]:
        if name not in self._layout.columns:
            cause = f"column `{name}` is not on the cluster, which holds only those that the model uses"
            raise refusal(self._layout.name, cause, "put the report in the model, and fit it again")
        kind, levels = self._layout.columns[name]
        if kind != "text":
            return kind, ()
        return kind, [levels[int(code)] for code in self._shards.then(_codes, name).fold(np.union1d)]

    def distinct(self, node: Node, facts: Facts) -> Floats:
        found = self._ask(Selection.distinct, node, facts).fold(_unite)
        if len(found) > MOST_DISTINCT:
            cause = f"{to_text(node)} has over {MOST_DISTINCT:,} values, the limit on a cluster"
            raise refusal(self._layout.name, cause, "group its values with cut")
        return np.asarray(found)

    def extent(self, node: Node, facts: Facts) -> tuple[float, float]:
        ends = np.concatenate(self._ask(_extent, node, facts).collect())
        return float(ends.min()), float(ends.max())

    def summary(self, kind: str, node: Node, facts: Facts) -> float:
        if kind == "median":
            return float(self.quantiles(node, facts, np.array([0.5]))[0])
        totals, means, squares, lows, highs = np.vstack(self._ask(_moments, node, facts).collect()).T
        if not len(totals):
            return math.nan
        mean = np.average(means, weights=totals)
        variance = (squares.sum() + totals @ (means - mean) ** 2) / max(totals.sum() - 1, 1)
        return float({"min": lows.min(), "max": highs.max(), "mean": mean, "sd": np.sqrt(variance)}[kind])

    def quantiles(self, node: Node, facts: Facts, shares: Floats) -> Floats:
        """Each pass narrows a bracket round every quantile, until the values left in it are few."""
        brackets, runs = np.tile([-np.inf, np.inf], (len(shares), 1)), _FIRST_RUNS
        while True:
            found = self._ask(_sketches, node, facts, brackets, runs).collect()
            sketches = [_Sketch.join(of_share) for of_share in zip(*found, strict=True)]
            if not math.isfinite(sketches[0].total):
                return np.full(len(shares), np.nan)
            pairs = [*zip(sketches, shares, strict=True)]
            if all(sketch.exact for sketch in sketches):
                return np.array([sketch.quantile(share) for sketch, share in pairs])
            brackets, runs = np.array([sketch.bracket(share) for sketch, share in pairs]), 2 * runs

    def _ask(self, question: Callable[..., Any], node: Node, facts: Facts, *more: Any) -> Shards:
        alone = Facts(None, {**facts.known})
        return self._shards.then(_answer, self._layout, self._mean_weight, question, node, alone, *more)


def _answer(
    arrays: Arrays, layout: Layout, mean_weight: float | None, question: Callable[..., Any], *arguments: Any
) -> Any:
    if mean_weight is None:
        return question(Selection(Piece(arrays, layout)), *arguments)
    return question(observations_of(arrays, layout, mean_weight), *arguments)


def _codes(arrays: Arrays, name: str) -> Floats:
    codes = arrays[column_key(name)]
    return np.unique(codes[codes >= 0])


def _unite(one: Floats, other: Floats) -> Floats:
    return np.union1d(one, other)[: MOST_DISTINCT + 1]


def _extent(rows: Selection, node: Node, facts: Facts) -> Floats:
    return np.array(rows.extent(node, facts) if rows.size else [])


def _moments(rows: Selection, node: Node, facts: Facts) -> Floats:
    values, units = rows.sample(node, facts)
    if not len(values):
        return np.empty((0, 5))
    total, mean = len(values) if units is None else units.sum(), np.average(values, weights=units)
    squares = total * np.average((values - mean) ** 2, weights=units)
    return np.array([[total, mean, squares, values.min(), values.max()]])


@dataclass(frozen=True)
class _Sketch:
    """The values within a bracket, as runs from `lows` to `highs`, and the units that lie `below` it."""

    lows: Floats
    highs: Floats
    units: Floats
    below: float
    total: float  # NaN if any value is
    whole: bool  # whether every value stands for a whole number of units

    @classmethod
    def join(cls, parts: Sequence[_Sketch]) -> _Sketch:
        return cls(
            np.concatenate([part.lows for part in parts]),
            np.concatenate([part.highs for part in parts]),
            np.concatenate([part.units for part in parts]),
            sum(part.below for part in parts),
            sum(part.total for part in parts),
            all(part.whole for part in parts),
        )

    @property
    def exact(self) -> bool:
        return bool((self.lows == self.highs).all())

    def bracket(self, share: float) -> tuple[float, float]:
        """Holds the unit of weight that the quantile averages over, wherever each run's values lie."""
        if share in (0, 1):
            end = self.highs.max() if share else self.lows.min()
            return end, end
        start = share * (self.total - 1)
        return self._value_at(self.lows, start), self._value_at(self.highs, start + 1)

    def quantile(self, share: float) -> float:
        start = share * (self.total - 1)
        if self.whole:
            ranks = math.floor(start) + np.arange(2)
            return float(np.interp(start, ranks, [self._value_at(self.lows, float(rank)) for rank in ranks]))
        values = np.append(self.lows, [self.lows.min(), self.lows.max()])
        units = np.append(self.units, [self.below, max(self.total - self.below - self.units.sum(), 0)])
        return float(quantiles(values, units, np.array([share]))[0])

    def _value_at(self, values: Floats, place: float) -> float:
        order = np.argsort(values)
        passed = np.searchsorted(self.below + np.cumsum(self.units[order]), place, side="right")
        return float(values[order[min(int(passed), len(order) - 1)]])


def _sketches(rows: Selection, node: Node, facts: Facts, brackets: Floats, runs: int) -> list[_Sketch]:
    values, weights = rows.sample(node, facts)
    distinct, codes = np.unique(values, return_inverse=True)
    units = np.bincount(codes, weights, len(distinct)).astype(np.float64)
    total, whole = math.nan if np.isnan(distinct).any() else units.sum(), not (units % 1).any()
    sketches = []
    for low, high in brackets:
        start, stop = np.searchsorted(distinct, low), np.searchsorted(distinct, high, side="right")
        edges = np.unique(start + (stop - start) * np.arange(runs + 1) // runs)
        in_runs = np.add.reduceat(units[:stop], edges[:-1])
        lows, highs = distinct[edges[:-1]], distinct[edges[1:] - 1]
        sketches.append(_Sketch(lows, highs, in_runs, units[:start].sum(), total, whole))
    return sketches

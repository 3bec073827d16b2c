"""What a model learns from its data. It is fixed at the fit, saved with it, and reused for new rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.data.dataset import Kind
from hazardlang.diagnostics import DataError, Diagnostic
from hazardlang.ir.node import Node


class Survey(Protocol):
    """Questions about the rows in use. Each node is free of parameters."""

    def describe(self, name: str) -> tuple[Kind, Sequence[str]]:
        """A column's kind, and the levels that occur."""

    def distinct(self, node: Node, facts: Facts) -> Floats:
        """The values that occur, in order."""

    def summary(self, kind: str, node: Node, facts: Facts) -> float:
        """`min`, `max`, `mean`, `median` or `sd`."""

    def quantiles(self, node: Node, facts: Facts, shares: Floats) -> Floats:
        """Over the same values as a summary."""

    def extent(self, node: Node, facts: Facts) -> tuple[float, float]:
        """The least and greatest value, over all the time that the rows are followed."""


class Facts:
    """`known` is plain JSON. Without a `survey`, as in a loaded fit, nothing more can be learnt."""

    def __init__(self, survey: Survey | None = None, known: dict[str, Any] | None = None) -> None:
        self.survey = survey
        self.known = {} if known is None else known

    def recall(self, key: str, learn: Callable[[Survey], Any]) -> Any:
        if key not in self.known:
            if self.survey is None:
                raise DataError(
                    Diagnostic(
                        f"a saved fit holds no rows, so it cannot work out the {key}", "fit the model again"
                    )
                )
            self.known[key] = learn(self.survey)
        return self.known[key]

    def columns(self) -> list[str] | None:
        """The names of the columns described, if nothing else has been learnt."""
        names = [key.removeprefix("column ") for key in self.known if key.startswith("column ")]
        return names if len(names) == len(self.known) else None

    def column(self, name: str) -> tuple[Kind, tuple[str, ...]]:
        def learn(survey: Survey) -> dict[str, Any]:
            kind, levels = survey.describe(name)
            return {"kind": kind, "levels": [*levels]}

        found = self.recall(f"column {name}", learn)
        return found["kind"], tuple(found["levels"])


def summarise(kind: str, values: Floats, units: Floats | None) -> float:
    if kind in ("min", "max"):
        return float(values.min() if kind == "min" else values.max())
    if kind == "median":
        return float(quantiles(values, units, np.array([0.5]))[0])
    mean = np.average(values, weights=units)
    if kind == "mean":
        return float(mean)
    total = len(values) if units is None else units.sum()
    return float(np.sqrt(np.average((values - mean) ** 2, weights=units) * total / max(total - 1, 1)))


def quantiles(values: Floats, units: Floats | None, shares: Floats) -> Floats:
    """By linear interpolation, as if each value were repeated `units` times."""
    if units is None:
        # Sorting is several times quicker than np.quantile's selection at several points.
        return np.interp(shares * (len(values) - 1), np.arange(len(values)), np.sort(values))
    order = np.argsort(values)
    values, edges = values[order], np.concatenate([[0], np.cumsum(units[order])])
    found = [np.diff(np.clip(edges, low, low + 1)) @ values for low in shares * (edges[-1] - 1)]
    return np.where(shares == 0, values[0], np.where(shares == 1, values[-1], found))

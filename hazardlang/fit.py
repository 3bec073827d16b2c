"""A fitted model."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from hazardlang.bind.bound import BoundModel
from hazardlang.bind.census import Census
from hazardlang.estimate.estimate import Estimate
from hazardlang.estimate.posterior import Posterior
from hazardlang.estimate.problem import Problem

Method = Literal["mle", "map", "bayes"]
Intervals = Literal["wald", "profile"]


@dataclass(frozen=True, eq=False)
class Fit:
    """`problem` holds the rows, and so is None in a fit that was loaded from a file."""

    bound: BoundModel
    result: Estimate | Posterior
    census: Census
    method: Method
    level: float
    intervals: Intervals
    problem: Problem | None = field(default=None, repr=False)

    @property
    def loglik(self) -> float:
        return self.result.loglik

    @property
    def status(self) -> str:
        return "boundary" if isinstance(self.result, Estimate) and self.result.held.any() else "converged"

    @cached_property
    def params(self) -> dict[str, dict[str, Any]]:
        result, ledger = self.result, self.bound.ledger
        assert isinstance(result, Estimate)
        errors = np.linalg.norm(ledger.push(result.point, result.spread), axis=1)
        return {
            name: {"estimate": float(value), "se": None if held else float(error)}
            for name, value, error, held in zip(
                ledger.names, ledger.declare(result.point), errors, result.held, strict=True
            )
        }

    def to_dict(self) -> dict[str, Any]:
        size = self.bound.ledger.size
        return {
            "method": self.method,
            "status": self.status,
            "rows": self.census.rows,
            "events": self.census.events,
            "loglik": self.loglik,
            "aic": 2 * size - 2 * self.loglik,
            "bic": size * math.log(self.census.subjects) - 2 * self.loglik,
            "parameters": self.params,
            "reports": {},
            "notes": [*self.result.notes],
        }

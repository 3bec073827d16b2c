"""A model's log-likelihood as an autograd primitive, whose derivatives come from the kernel."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive

from hazardlang.arrays import Floats
from hazardlang.diagnostics import Diagnostic, FitError, UsageError
from hazardlang.estimate.marginal import pose
from hazardlang.estimate.objective import Evaluation, Objective
from hazardlang.estimate.problem import Problem
from hazardlang.estimate.search import survey_terrain
from hazardlang.ir.evaluate import evaluate
from hazardlang.ir.node import Node
from hazardlang.kernel.quadrature import FINEST_LEVEL

_QUADRATURE_ERROR = 3e-7


class AutogradObjective:
    """Vectors follow `names`, and are on the declared scale."""

    def __init__(self, problem: Problem) -> None:
        self.names = [*problem.ledger.names]
        self._problem = problem
        self._declared = pose(problem.bound, problem.observations, declared=True)
        self._objectives: dict[int, Objective] = {}
        self._last: tuple[bytes, int, Evaluation] | None = None

    @cached_property
    def start(self) -> Floats:
        """Where the compiler's own search would set out from."""
        problem = self._problem
        return problem.ledger.declare(problem.basis.to_free(survey_terrain(problem)[2].origin))

    @cached_property
    def bounds(self) -> list[tuple[float | None, float | None]]:
        """For `scipy.optimize.minimize`, which steps onto bounds, so an open one is moved just inside.

        A bound that is another parameter is given at its widest. Past it, `loglik` is -inf.
        """
        ledger, pairs = self._problem.ledger, []
        for position, start in enumerate(self.start):
            limits, widest = ledger.limits_at(position), ledger.range_at(position)
            ends = ((widest.low, limits.lower_closed), (widest.high, limits.upper_closed))
            low, high = (
                None if np.isinf(end) else float(end if closed else _just_inside(end, start))
                for end, closed in ends
            )
            pairs.append((low, high))
        return pairs

    def loglik(self, x: Any) -> Any:
        """The full log-likelihood. Autograd gives its first and second derivatives."""
        x = anp.array(x) if isinstance(x, list | tuple) else x
        if anp.shape(x) != (len(self.names),):
            cause = (
                f"loglik takes one value for each of {len(self.names)} names, not the shape {anp.shape(x)}"
            )
            raise UsageError(Diagnostic(cause, "`.names` has their order"))
        return _kernel(x, self, 0)

    def _at(self, x: Any, order: int) -> Evaluation:
        point = np.array(x, dtype=np.float64)
        if not (self._last and self._last[0] == point.tobytes() and self._last[1] >= order):
            self._last = point.tobytes(), order, self._evaluate(point, order)
        return self._last[2]

    def _evaluate(self, point: Floats, order: int) -> Evaluation:
        if not self._is_allowed(point):
            outside = Evaluation.zero(len(point), order)
            return Evaluation(-np.inf, outside.gradient, outside.hessian)
        problem = self._declared
        level = self._accurate_level(point) if problem.approximate else 0
        found, scale = self._likelihood(level)(point, order), problem.weight_scale
        return Evaluation(found.value * scale, found.gradient * scale, found.hessian * scale)

    def _is_allowed(self, point: Floats) -> bool:
        def end(node: Node | None, otherwise: float) -> Any:
            return otherwise if node is None else evaluate(node, lambda leaf: point[leaf.value])

        for positions, limits in self._problem.ledger.bounded:
            values, low, high = point[positions], end(limits.lower, -np.inf), end(limits.upper, np.inf)
            above = values >= low if limits.lower_closed else values > low
            if not (above & (values <= high if limits.upper_closed else values < high)).all():
                return False
        return True

    def _likelihood(self, level: int) -> Objective:
        if level not in self._objectives:
            self._objectives[level] = self._declared.likelihood(level)
        return self._objectives[level]

    def _accurate_level(self, point: Floats) -> int:
        """The first level of quadrature at which the next would change nothing."""
        value = self._likelihood(0)(point, 0).value
        for level in range(FINEST_LEVEL):
            coarser, value = value, self._likelihood(level + 1)(point, 0).value
            if not abs(value - coarser) > _QUADRATURE_ERROR + 1e-11 * abs(value):
                return level + 1
        raise FitError(Diagnostic("a numerical integral does not settle at these parameter values"))


def _just_inside(end: float, start: float) -> float:
    return end + math.copysign(max(1e-10 * abs(start - end), 4 * math.ulp(end)), start - end)


def _derivative(x: Any, objective: AutogradObjective, order: int) -> Any:
    if order > 2:
        raise NotImplementedError("the log-likelihood has derivatives up to the second order")
    found = objective._at(x, order)
    return np.float64(found.value) if order == 0 else (found.gradient, found.hessian)[order - 1].copy()


_kernel = primitive(_derivative)
defvjp(
    _kernel,
    lambda _, x, objective, order: (
        lambda slope: anp.tensordot(slope, _kernel(x, objective, order + 1), order)
    ),
)

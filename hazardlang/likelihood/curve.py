"""A survival curve in the IR: its hazard and its cumulative hazard, whichever the user wrote."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from hazardlang.ir.algebra import add, apply, multiply, scale, subtract
from hazardlang.ir.budget import metered
from hazardlang.ir.calculus import derivative
from hazardlang.ir.functions import log
from hazardlang.ir.integrate import antiderivative, integrate
from hazardlang.ir.logarithm import log_of
from hazardlang.ir.node import ZERO, Node, T
from hazardlang.ir.normalise import replace
from hazardlang.ir.simplify import open_ratios, simplify


@dataclass(frozen=True)
class Cause:
    """One hazard, in `t`. `cumulative` is None where it has to be integrated."""

    name: str | None
    hazard: Node
    cumulative: Node | None

    def accumulated(self, start: Node, stop: Node) -> Node:
        if self.cumulative is None:
            return integrate(self.hazard, start, stop)
        at_stop = replace(self.cumulative, {T: stop})
        return at_stop if start is ZERO else subtract(at_stop, replace(self.cumulative, {T: start}))


@dataclass(frozen=True)
class Curve:
    """The causes that compete. Times are positive nodes, and a `start` may also be ZERO."""

    causes: tuple[Cause, ...]

    def hazard(self, time: Node, cause: int | None = None) -> Node:
        return replace(add(*(own.hazard for own in self._chosen(cause))), {T: time})

    def log_hazard(self, time: Node, cause: int | None = None) -> Node:
        # Written out, a ratio to S cancels against the -H that the likelihood adds to this.
        return replace(open_ratios(log_of(self.hazard(T, cause))), {T: time})

    def accumulated(self, start: Node, stop: Node, cause: int | None = None) -> Node:
        """H(stop) - H(start). H is never evaluated at 0, where it is 0 by definition."""
        return add(*(own.accumulated(start, stop) for own in self._chosen(cause)))

    def incidence(self, start: Node, lower: Node, upper: Node, cause: int) -> Node:
        """The probability of this cause between `lower` and `upper`, for someone at risk at `start`."""
        survival = apply("exp", scale(self.accumulated(start, T), -1))
        return Node("integral", (lower, upper), multiply(self.hazard(T, cause), survival))

    def _chosen(self, cause: int | None) -> tuple[Cause, ...]:
        return self.causes if cause is None else (self.causes[cause],)


def derive_curve(hazards: Iterable[tuple[str | None, str, Node]]) -> Curve:
    """From each cause's name, its form (`H`, `h` or `S`) and its expression as written."""
    return Curve(tuple(_derive(*hazard) for hazard in hazards))


@lru_cache(maxsize=256)
@metered()
def _derive(name: str | None, form: str, written: Node) -> Cause:
    if form == "h":
        integrated = antiderivative(written)
        if integrated is None:
            return Cause(name, simplify(written), None)
        written = integrated
    cumulative = simplify(Node("cumhaz", (-log(written) if form == "S" else written,)))
    return Cause(name, derivative(cumulative, T), cumulative)

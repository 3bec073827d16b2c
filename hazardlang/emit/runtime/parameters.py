"""Parameters, and the map to them from a vector in which every real number is allowed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import autograd.numpy as anp
import numpy as np

from hazardlang.arrays import Floats
from hazardlang.emit.runtime.levels import place
from hazardlang.emit.runtime.table import Values


@dataclass(frozen=True)
class Bounds:
    """Each end is a number or a function of the other parameters. An estimate may rest on a closed end."""

    lower: Any = None
    upper: Any = None
    lower_closed: bool = False
    upper_closed: bool = False

    def __bool__(self) -> bool:
        return self.lower is not None or self.upper is not None

    def ends(self, p: Values) -> list[Any]:
        return [end(p) if callable(end) else end for end in (self.lower, self.upper)]

    def declare(self, free: Any, p: Values) -> Any:
        lower, upper = self.ends(p)
        if lower is not None and upper is not None:
            if not np.all(lower < upper):
                return free * np.nan
            return lower + (upper - lower) * anp.exp(-anp.logaddexp(0, -free))
        if upper is not None:
            return upper - anp.exp(free)
        return free if lower is None else lower + anp.exp(free)

    def release(self, value: Any, p: Values) -> Any:
        """The inverse of `declare`. A value on a bound is moved just inside it."""
        lower, upper = self.ends(p)
        above, below = (1 if lower is None else value - lower), (1 if upper is None else upper - value)
        free = np.log(above) - np.log(below) if lower is not None else np.log(below)
        return np.nan_to_num(free, nan=np.nan, neginf=-10, posinf=10) if self else value

    def is_closed(self, direction: float) -> bool:
        """Of the end that is approached as the free value runs off in this direction."""
        if self.lower is None:
            return direction < 0 and self.upper_closed
        return self.lower_closed if direction < 0 else self.upper_closed


@dataclass(eq=False)
class Parameter:
    """One value, or one for each of `labels`. `design` is a sample of a predictor's columns."""

    name: str
    labels: Sequence[str] | None = None
    bounds: Bounds = field(default_factory=Bounds)
    element_bounds: Mapping[str, Bounds] = field(default_factory=dict)
    start: float | None = None
    design: Floats | None = None

    def __post_init__(self) -> None:
        self.names = [self.name] if self.labels is None else [f"{self.name}[{k}]" for k in self.labels]
        self.each = [self.bounds] * len(self.names)
        for label, bounds in self.element_bounds.items():
            self.each[place(self.labels or [], label)] = bounds
        self.axes = None if self.design is None else whitening(self.design, [not b for b in self.each])

    def declare(self, free: Any, p: Values) -> Any:
        if self.axes is not None:
            free = anp.dot(self.axes, free)
        if self.element_bounds:
            return anp.array([bounds.declare(free[k], p) for k, bounds in enumerate(self.each)])
        return self.bounds.declare(free[0] if self.labels is None else free, p)


def whitening(design: Floats, chosen: Sequence[bool]) -> Floats:
    """Axes along which the chosen columns are orthogonal and of size 1, whatever their units."""
    columns, axes = design[:, chosen], np.eye(len(chosen))
    triangle = np.linalg.qr(columns).R
    pivots = np.abs(triangle.diagonal())
    # Collinear columns are left as they are, for the fit to find out.
    if len(pivots) == sum(chosen) and (pivots > 1e-11 * np.linalg.norm(columns, axis=0)).all():
        axes[np.ix_(chosen, chosen)] = np.linalg.inv(triangle) * np.sqrt(len(design))
    return axes


def declare(parameters: Sequence[Parameter], free: Any) -> Values:
    """A parameter that is in another's bounds must come before it."""
    p: Values = {}
    first = 0
    for parameter in parameters:
        p[parameter.name] = parameter.declare(free[first : first + len(parameter.names)], p)
        first += len(parameter.names)
    return p

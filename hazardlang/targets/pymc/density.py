"""The log posterior in the coordinates that the sampler moves in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.targets.pymc.conjugate import Conjugates
from hazardlang.targets.pymc.layers import Layer
from hazardlang.targets.pymc.terms import Term, add_up


@dataclass(frozen=True)
class Density:
    """A sampler's coordinates pass through a linear map and then the `layers` to reach the free scale.

    The first coordinates are the `dense` positions, measured from `origin` along the columns of
    `spread`. The `loose` ones follow, which their layers alone standardise. Conjugates have none.
    """

    terms: Sequence[Term]
    conjugates: Conjugates
    layers: Sequence[Layer]
    dense: Ints
    loose: Ints
    origin: Floats
    spread: Floats

    @property
    def size(self) -> int:
        return len(self.dense) + len(self.loose)

    @cached_property
    def _integrated(self) -> list[Term]:
        return [*self.terms, *self.conjugates.widths]

    def __call__(self, coordinates: Floats) -> tuple[float, Floats]:
        """The value and the gradient. The value is -inf wherever either is undefined."""
        point = self._unwhiten(coordinates)
        passes = [layer.forward(point) for layer in self.layers]
        self.conjugates.move_to_peak(point)
        value, gradient = add_up(self._integrated, point)
        for log_jacobian, backward in reversed(passes):
            value += log_jacobian
            backward(gradient)
        slopes = gradient[self.dense] @ self.spread
        if len(self.loose):
            slopes = np.concatenate([slopes, gradient[self.loose]])
        return (value, slopes) if np.isfinite(value + slopes @ slopes) else (-np.inf, np.zeros(self.size))

    def free(self, coordinates: Floats, random: np.random.Generator | None = None) -> Floats:
        """The point on the free scale. The conjugates are drawn, or without `random` put at their peak."""
        point = self._unwhiten(coordinates)
        for layer in self.layers:
            layer.forward(point)
        if random is None:
            self.conjugates.move_to_peak(point)
        else:
            self.conjugates.draw(point, random)
        return point

    def moved(self, coordinates: Floats, spread: Floats | None = None) -> Density:
        """With its origin at `coordinates`, and its dense axes along the columns of `spread`."""
        axes = self.spread if spread is None else self.spread @ spread
        return replace(self, origin=self._unwhiten(coordinates), spread=axes)

    def _unwhiten(self, coordinates: Floats) -> Floats:
        point, split = self.origin.copy(), len(self.dense)
        point[self.dense] += self.spread @ coordinates[:split]
        if len(self.loose):
            point[self.loose] += coordinates[split:]
        return point

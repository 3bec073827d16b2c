"""The inputs of a row that are linear in the parameter vector."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.kernel.table import tally


class Slot(ABC):
    """A per-row input, with its Jacobian J by the parameters at `positions`."""

    def __init__(self, positions: Sequence[int] | Ints) -> None:
        self.positions: Ints = np.asarray(positions, dtype=np.intp)
        first, count = int(positions[0]) if len(positions) else 0, len(positions)
        consecutive = isinstance(positions, range) or [*positions] == [*range(first, first + count)]
        self.index = slice(first, first + count) if consecutive else self.positions

    @abstractmethod
    def jacobian(self) -> Floats:
        """J, with a row for each position."""

    @abstractmethod
    def pull(self, weights: Floats) -> Floats:
        """`weights @ J.T`, without forming J."""


class Linear(Slot):
    @abstractmethod
    def value(self, point: Floats) -> Any:
        """Leading axes of `point` are a batch."""


class Scalar(Linear):
    """A combination of parameters that is the same on every row."""

    def __init__(self, positions: Sequence[int], weights: Floats) -> None:
        super().__init__(positions)
        self.weights = weights

    def value(self, point: Floats) -> Any:
        value = point[..., self.index] @ self.weights
        return value[..., None] if point.ndim > 1 else value

    def jacobian(self) -> Floats:
        return self.weights[:, None]

    def pull(self, weights: Floats) -> Floats:
        pulled: Floats = np.add.reduce(weights, axis=-1, keepdims=True) * self.weights
        return pulled


class Dot(Linear):
    """Parameters times dense columns."""

    def __init__(self, positions: Sequence[int], columns: Floats) -> None:
        super().__init__(positions)
        self.columns = columns

    def value(self, point: Floats) -> Any:
        return point[..., self.index] @ self.columns

    def jacobian(self) -> Floats:
        return self.columns

    def pull(self, weights: Floats) -> Floats:
        return weights @ self.columns.T


class Pick(Linear):
    """One parameter for each row, chosen by its code."""

    def __init__(self, positions: range, codes: Ints) -> None:
        super().__init__(positions)
        self.codes = codes

    def value(self, point: Floats) -> Any:
        return point[..., self.index].take(self.codes, axis=-1)

    def jacobian(self) -> Floats:
        indicators = np.zeros((len(self.positions), len(self.codes)))
        indicators[self.codes, np.arange(len(self.codes))] = 1
        return indicators

    def pull(self, weights: Floats) -> Floats:
        return tally(self.codes, weights, len(self.positions))


def add_cross_term(half: Floats, one: Slot, other: Slot, weights: Floats) -> None:
    """Adds J_one W J_other' to `half`, or its transpose. The Hessian is `half + half.T`."""
    if isinstance(one, Pick) and isinstance(other, Pick):
        cells = one.positions[one.codes] * len(half) + other.positions[other.codes]
        np.add.at(half.reshape(-1), cells, weights)
        return
    if isinstance(other, Scalar) or (
        len(other.positions) < len(one.positions) and not isinstance(one, Scalar)
    ):
        one, other = other, one
    block = (
        one.jacobian() * other.pull(weights)
        if isinstance(one, Scalar)
        else other.pull(one.jacobian() * weights)
    )
    scattered = not isinstance(one.index, slice) and not isinstance(other.index, slice)
    half[one.positions[:, None] if scattered else one.index, other.index] += block

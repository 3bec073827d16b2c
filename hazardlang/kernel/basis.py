"""Coordinates in which linear predictors are well conditioned, whatever the data's units.

Columns are centred before anything is multiplied by them, so a timestamp loses no digits. Columns
that are still nearly collinear, as a spline's are, are made orthogonal.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hazardlang.arrays import Floats

_WELL_CONDITIONED = 1e-4  # the smallest share of a column's variance that earlier columns may leave it
_COLLINEAR = 1e-11  # the same, as a share of its spread, at which only rounding is left


@dataclass(frozen=True)
class Axes:
    """The change of coordinates for one predictor. Its constant column, if any, comes first."""

    positions: tuple[int, ...]
    centre: Floats | None
    rotation: Floats | None
    complete: bool  # false if some column was constant or collinear in the sample
    unit: Floats  # roughly, how far each coefficient moves for a step of 1 in the new coordinates

    @cached_property
    def place(self) -> dict[int, int]:
        return {position: k for k, position in enumerate(self.positions)}

    @cached_property
    def matrix(self) -> Floats:
        """Takes the new coordinates to the coefficients."""
        matrix = np.eye(len(self.positions))
        if self.centre is not None:
            matrix[0] -= self.centre
        return matrix if self.rotation is None else matrix @ self.rotation

    def convert(self, positions: tuple[int, ...], columns: Floats) -> tuple[tuple[int, ...], Floats]:
        """The same linear form in the new coordinates. May overwrite `columns`."""
        if positions == self.positions:
            return positions, self._transform(columns, anchored=True)
        inside = [k for k, position in enumerate(positions) if position in self.place]
        if not inside:
            return positions, columns
        places = [self.place[positions[k]] for k in inside]
        whole = np.zeros((len(self.positions), columns.shape[1]))
        whole[places] = columns[inside]
        reached = np.flatnonzero(self.matrix[places].any(axis=0))
        outside = [k for k, position in enumerate(positions) if position not in self.place]
        converted = np.concatenate([self._transform(whole, anchored=0 in places)[reached], columns[outside]])
        return (*(self.positions[k] for k in reached), *(positions[k] for k in outside)), converted

    def _transform(self, columns: Floats, anchored: bool) -> Floats:
        if self.centre is not None and anchored:
            anchor = columns[0]
            columns -= self.centre[:, None] * (anchor[:1] if (anchor == anchor[:1]).all() else anchor)
        return columns if self.rotation is None else self.rotation.T @ columns


def choose_axes(positions: tuple[int, ...], columns: Floats, has_constant: bool) -> Axes:
    """From a sample of a predictor's columns."""
    centre = None
    if has_constant:
        centre = columns.mean(axis=1) / columns[0, 0]
        centre[0] = 0
        constant = np.ptp(columns, axis=1) == 0
        centre[1:][constant[1:]] = columns[1:, 0][constant[1:]] / columns[0, 0]  # a mean would leave rounding
        columns = columns - centre[:, None] * columns[0]
    gram = columns @ columns.T / columns.shape[1]
    spread = np.sqrt(gram.diagonal())
    spread = np.where(spread > 0, spread, 1)
    try:
        if np.linalg.cholesky(gram / spread / spread[:, None]).diagonal().min() ** 2 > _WELL_CONDITIONED:
            return Axes(positions, centre, None, True, np.ones(len(positions)))
    except np.linalg.LinAlgError:
        pass
    scaled = columns.T / spread / np.sqrt(columns.shape[1])
    # Exactly collinear columns are left as they are, for the fit to name.
    sound = np.arange(len(positions))
    while len(sound):
        pivots = np.abs(np.diagonal(np.linalg.qr(scaled[:, sound], mode="r")))
        weak = np.flatnonzero(pivots <= _COLLINEAR)
        if not len(weak) and len(pivots) == len(sound):
            break
        sound = np.delete(sound, weak) if len(weak) else sound[: len(pivots)]
    rotation = np.eye(len(positions))
    rotation[np.ix_(sound, sound)] = np.triu(np.linalg.inv(np.linalg.qr(scaled[:, sound], mode="r")))
    return Axes(positions, centre, rotation / spread[:, None], len(sound) == len(positions), 1 / spread)


class Basis:
    """A linear change of the whole parameter vector: `free = matrix @ working`."""

    def __init__(self, blocks: Iterable[Axes] = ()) -> None:
        self.blocks = [*blocks]

    def convert(self, positions: tuple[int, ...], columns: Floats) -> tuple[tuple[int, ...], Floats]:
        for axes in self.blocks:
            positions, columns = axes.convert(positions, columns)
        return positions, columns

    def to_free(self, working: Floats) -> Floats:
        """Along the last axis, as are the next two."""
        return self._apply(working, [axes.matrix.T for axes in self.blocks])

    def to_working(self, free: Floats) -> Floats:
        return self._apply(free, [np.linalg.inv(axes.matrix).T for axes in self.blocks])

    def pull_back(self, gradient: Floats) -> Floats:
        """A gradient by the free coordinates, as one by the working coordinates."""
        return self._apply(gradient, [axes.matrix for axes in self.blocks])

    def _apply(self, vectors: Floats, matrices: list[Any]) -> Floats:
        result = vectors.copy()
        for axes, matrix in zip(self.blocks, matrices, strict=True):
            positions = [*axes.positions]
            result[..., positions] = vectors[..., positions] @ matrix
        return result

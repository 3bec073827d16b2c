"""Integrals over time, for every row at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.emit.runtime.table import Formula, Rows


def pieces(rows: Rows, start: Any, stop: Any, kinks: Sequence[Any]) -> tuple[Floats, Floats]:
    """The start and width of each piece between kinks, along a new first axis.

    The axis after that is left free for the values of a random effect.
    """
    start, stop, _ = np.broadcast_arrays(start, stop, np.zeros((1, len(rows))))
    times = [np.nan_to_num(time) for kink in kinks for time in np.atleast_2d(kink)]
    edges = np.sort([start, stop, *(np.clip(time, start, stop) for time in times)], axis=0)
    widths = np.diff(edges, axis=0)
    used = widths.reshape(len(widths), -1).any(axis=1)
    return np.where(widths > 0, edges[:-1], stop)[used], widths[used]


def step_integral(integrand: Formula, rows: Rows, start: Any, stop: Any, kinks: Sequence[Any] = ()) -> Any:
    """Exact, for an integrand that is constant between its kinks."""
    low, width = pieces(rows, start, stop, kinks)
    return (integrand(low + width / 2) * width).sum(axis=0)


def integral(integrand: Formula, rows: Rows, start: Any, stop: Any, kinks: Sequence[Any] = ()) -> Any:
    """By the tanh-sinh rule on each piece, which absorbs a singularity at either end."""
    low, width = pieces(rows, start, stop, kinks)
    step = 0.2 / 2**rows.fineness
    grid = np.arange(-min(4.2 + 0.4 * rows.fineness, 5.4), 3.1, step).reshape(-1, *[1] * low.ndim)
    odds = np.exp(np.pi * np.sinh(grid))
    times = np.maximum(low + width * odds / (1 + odds), np.finfo(float).tiny)
    weights = width * step * np.pi * np.cosh(grid) * odds / (1 + odds) ** 2
    shape = (-1, *low.shape[1:])
    return (integrand(times.reshape(shape)) * weights.reshape(shape)).sum(axis=0)

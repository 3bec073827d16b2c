"""Starting values, in any units."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.emit.runtime.parameters import Parameter
from hazardlang.emit.runtime.table import Rows, Values


def guesses(parameter: Parameter, rows: Rows, p: Values) -> list[Floats]:
    """A parameter is nearly always a pure number, a time, a rate, or the log of one of those."""
    time, ones = rows.typical_time, np.ones(len(parameter.names))
    logs = [0.0, math.log(time), -math.log(time)]
    if parameter.start is not None:
        return [ones * [bounds.release(parameter.start, p) for bounds in parameter.each]]
    if parameter.design is not None and parameter.axes is not None:
        relative = np.log(rows.last_seen[rows.last_seen > 0] / time)
        targets = [np.full(len(relative), level) for level in (*logs, 1, time, 1 / time)]
        # Only a predictor that uses t can follow a line in t or in log t.
        targets += [relative, relative + logs[1], np.exp(relative)]
        unbounded = np.array([not bounds for bounds in parameter.each])
        fitted = np.linalg.lstsq(parameter.design @ parameter.axes * unbounded, np.transpose(targets))[0]
        return [
            np.where(unbounded, row, small)
            for small in {-2, -2 - 8 * any(parameter.each)}
            for row in fitted.T
        ]
    lower, upper = parameter.bounds.ends(p)
    if lower is not None and upper is not None:
        shares = [(size - np.mean(lower)) / np.mean(upper - lower) for size in (1, time, 1 / time)]
        return [ones * (math.log(share / (1 - share)) if 0 < share < 0.5 else 0) for share in (0, *shares)]
    return [ones * guess for guess in (logs if parameter.bounds else [*logs, 1, time, 1 / time])]


def starting_points(
    function: Callable[[Floats], float], parameters: Sequence[Parameter], rows: Rows
) -> list[Floats]:
    """Combinations of guesses at which the function is finite, best first."""

    def combine(picks: Sequence[int]) -> tuple[Floats, list[int]]:
        p: Values = {}
        pieces, sizes = [], []
        for parameter, pick in zip(parameters, picks, strict=True):
            options = fixed.get(parameter.name) or guesses(parameter, rows, p)
            pieces.append(options[pick])
            sizes.append(len(options))
            p[parameter.name] = parameter.declare(options[pick], p)
        return np.concatenate(pieces), sizes

    def value(picks: tuple[int, ...]) -> float:
        if picks not in tried:
            found = float(function(combine(picks)[0]))
            tried[picks] = found if np.isfinite(found) else -np.inf
        return tried[picks]

    fixed = {one.name: guesses(one, rows, {}) for one in parameters if one.design is not None}
    tried: dict[tuple[int, ...], float] = {}
    best = (0,) * len(parameters)
    sizes = combine(best)[1]
    if math.prod(sizes) <= 300:
        best = max(product(*map(range, sizes)), key=value)
    else:
        random = np.random.default_rng(0)
        drawn = random.integers(sizes, size=(300, len(sizes))) * (random.random((300, len(sizes))) < 0.5)
        best = max([best, *map(tuple, drawn)], key=value)
        for k, size in 2 * [*enumerate(sizes)]:
            best = max(((*best[:k], pick, *best[k + 1 :]) for pick in range(size)), key=value)
    distinct = {round(found, 6): picks for picks, found in reversed(tried.items()) if np.isfinite(found)}
    if not distinct:
        raise ArithmeticError("the likelihood is zero or undefined at every starting value that was tried")
    return [combine(distinct[found])[0] for found in sorted(distinct, reverse=True)[:40]]

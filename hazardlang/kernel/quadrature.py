"""Places the nodes of an `integral`, for each row of a table.

The range is split at every kink. A piece that starts at 0 gets a tanh-sinh rule, which absorbs a
singularity there, and any other gets Gauss-Legendre in log time. Each `level` doubles the nodes.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.ir.calculus import derivative
from hazardlang.ir.evaluate import evaluate
from hazardlang.ir.kinks import kinks_of
from hazardlang.ir.node import PARAMETERS, TIME, ZERO, Node, T, const, find, walk
from hazardlang.kernel.table import Nest, Stretches, Table

FINEST_LEVEL = 6
_MOST_SHARED_PATTERNS = 64
_MOST_ZEROS = 1_000


@lru_cache(maxsize=256)
def is_exact(integrand: Node) -> bool:
    """Whether the integrand is constant between its kinks, so that one node a piece is enough."""
    nested = any(inner.needs & TIME for inner in find(integrand, ["integral"]))
    return not nested and not kinks_of(integrand).unsolved and derivative(integrand, T) is ZERO


def place_nodes(integral: Node, table: Table, level: int) -> Nest:
    integrand = integral.value
    start, stop = (table.column(limit) for limit in integral.args)
    kinks = [time for time in kinks_of(integrand).times if not time.needs & PARAMETERS]
    for step in kinks_of(integrand).unsolved:
        kinks += map(const, _zeros(step, float(stop.max(initial=0)), level) if step.needs == TIME else [])
    patterns = _patterns(integrand, table)
    if patterns is None:
        owners, low, high = _own_pieces(start, stop, _kink_times(kinks, table))
        stretches = None
    else:
        owners, low, high, stretches = _shared_pieces(start, stop, patterns, kinks, table)
    counts, times, weights = _midpoints(low, high) if is_exact(integrand) else _rules(low, high, level)
    inner = table.take(np.repeat(owners, counts)).extend({T: times})
    if stretches is None:
        counts = np.bincount(owners, counts, table.size).astype(np.intp)
    return Nest(inner, counts, weights, stretches)


def _zeros(step: Node, last: float, level: int) -> Floats:
    """Where a function of time alone changes sign, as sin(t) does. Refinement shows up any missed."""

    def is_positive(times: Floats) -> Any:
        return evaluate(step, lambda _: times) > 0

    grid = np.linspace(0, last, 2 ** (12 + level))
    signs = is_positive(grid)
    changes = np.flatnonzero(signs[1:] != signs[:-1])
    if len(changes) > _MOST_ZEROS:
        return np.empty(0)
    low, high = grid[changes], grid[changes + 1]
    for _ in range(45):
        middle = (low + high) / 2
        same = is_positive(middle) == signs[changes]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return high


def _inputs(integrand: Node) -> set[Node]:
    inputs = {node for node in walk(integrand) if node.op in ("column", "role")}
    return inputs.union(*(_inputs(inner.value) for inner in find(integrand, ["integral"])))


def _patterns(integrand: Node, table: Table) -> Ints | None:
    """Numbers the rows so that equal numbers have one integrand, if that takes few numbers."""
    patterns = np.zeros(table.size, dtype=np.intp)
    for leaf in sorted(_inputs(integrand), key=lambda leaf: leaf.digest):
        values = table.supply(leaf)
        if values.ndim:
            distinct, codes = np.unique(values, return_inverse=True)
            distinct, patterns = np.unique(patterns * len(distinct) + codes, return_inverse=True)
            if len(distinct) > _MOST_SHARED_PATTERNS:
                return None
    return patterns


def _kink_times(kinks: list[Node], table: Table) -> Floats:
    times = np.empty((table.size, len(kinks)))
    for k, time in enumerate(kinks):
        times[:, k] = time.value if time.op == "const" else table.evaluate(time)
    return np.nan_to_num(times, nan=0, copy=False)


def _own_pieces(start: Floats, stop: Floats, kinks: Floats) -> tuple[Ints, Floats, Floats]:
    inside = np.sort(np.clip(kinks, start[:, None], stop[:, None]), axis=1)
    edges = np.column_stack([start, inside, stop])
    owners, piece = np.nonzero(edges[:, 1:] > edges[:, :-1])
    return owners, edges[owners, piece], edges[owners, piece + 1]


def _shared_pieces(
    start: Floats, stop: Floats, patterns: Ints, kinks: list[Node], table: Table
) -> tuple[Ints, Floats, Floats, Stretches]:
    """Rows with one integrand take their integrals from one running sum, over many short pieces."""
    examples = np.unique(patterns, return_index=True)[1]
    first, last = np.empty_like(patterns), np.empty_like(patterns)
    borders, lows, highs = [0], [np.empty(0)], [np.empty(0)]
    for pattern, times in enumerate(_kink_times(kinks, table.take(examples))):
        rows = np.flatnonzero(patterns == pattern)
        ends = np.concatenate([start[rows], stop[rows]])
        points, place = np.unique(
            np.concatenate([ends, np.clip(times, ends.min(), ends.max())]), return_inverse=True
        )
        first[rows], last[rows] = borders[-1] + place[: len(ends)].reshape(2, -1)
        lows.append(np.concatenate([points[:1], points[:-1]]))
        highs.append(points)
        borders.append(borders[-1] + len(points))
    owners = np.repeat(examples, np.diff(borders))
    return owners, np.concatenate(lows), np.concatenate(highs), Stretches(first, last, borders)


def _midpoints(low: Floats, high: Floats) -> tuple[Ints, Floats, Floats]:
    kept = high > low
    return kept.astype(np.intp), (low + high)[kept] / 2, (high - low)[kept]


def _rules(low: Floats, high: Floats, level: int) -> tuple[Ints, Floats, Floats]:
    sizes, offsets, nodes, weights = _rule_book(level)
    from_zero = low == 0
    log_width = np.log1p((high - low) / np.where(from_zero, np.inf, low))
    rule = np.minimum(np.searchsorted(sizes[:-1], 8 * 2**level * np.sqrt(log_width)), len(sizes) - 2)
    rule[from_zero] = len(sizes) - 1
    counts = np.where(high > low, sizes[rule], 0)
    piece = np.repeat(np.arange(len(low)), counts)
    entry = np.arange(len(piece)) + (offsets[rule] - np.cumsum(counts) + counts)[piece]
    node, from_zero, log_width = nodes[entry], from_zero[piece], log_width[piece]
    times = np.where(from_zero, high[piece] * node, low[piece] * np.exp(log_width * node))
    return counts, times, weights[entry] * np.where(from_zero, high[piece], times * log_width)


@lru_cache
def _rule_book(level: int) -> tuple[Ints, Ints, Floats, Floats]:
    """Rules on (0, 1), end to end: Gauss-Legendre in rising sizes, and then tanh-sinh."""
    rules = []
    for size in np.unique(np.geomspace(2 + level, min(48 * 2**level, 512), 16).astype(int)):
        nodes, weights = np.polynomial.legendre.leggauss(size)
        rules.append(((nodes + 1) / 2, weights / 2))
    step = 0.2 / 2**level
    grid = np.arange(-min(4.6 + 0.4 * level, 5.8), 3.1, step)
    odds = np.exp(np.pi * np.sinh(grid))
    rules.append((odds / (1 + odds), step * np.pi * np.cosh(grid) * odds / (1 + odds) ** 2))
    sizes = np.array([len(nodes) for nodes, _ in rules])
    all_nodes, all_weights = (np.concatenate(parts) for parts in zip(*rules, strict=True))
    return sizes, np.cumsum(sizes) - sizes, all_nodes, all_weights

"""The function to maximise: a sum of parts, each a block of rows small enough to stay in cache."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, TypeVar

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.table import tally

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_FEWEST_FOR_THREADS = 4
_MOST_THREADS = 4  # more only queue for the interpreter


@dataclass
class Evaluation:
    """The derivatives that were not asked for are empty."""

    value: float
    gradient: Floats
    hessian: Floats

    @classmethod
    def zero(cls, size: int, order: int) -> Evaluation:
        return cls(0.0, np.zeros(size * (order > 0)), np.zeros((size, size) if order > 1 else (0, 0)))

    def __add__(self, other: Evaluation) -> Evaluation:
        return Evaluation(
            self.value + other.value, self.gradient + other.gradient, self.hessian + other.hessian
        )

    @property
    def finite(self) -> bool:
        return bool(
            math.isfinite(self.value) and np.isfinite(self.gradient).all() and np.isfinite(self.hessian).all()
        )


class Part(Protocol):
    """Wherever a part adds to a symmetric matrix, it adds one half of it: the whole is `half + half.T`."""

    def add_to(self, total: Evaluation, point: Floats, order: int) -> None: ...

    def values(self, points: Floats) -> Floats:
        """The part's value at each of many points."""

    def scores(self, point: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Row numbers, parameter positions, and the weighted scores as a column for each row."""


@dataclass(frozen=True)
class RowPart:
    """Rows of one kind."""

    kernel: Kernel
    rows: Ints
    weights: Floats | None

    def add_to(self, total: Evaluation, point: Floats, order: int) -> None:
        rows = self.kernel.at(point, order)
        total.value += float(np.add.reduce(rows.value) if self.weights is None else rows.value @ self.weights)
        if order > 0:
            rows.add_gradient(total.gradient, self.weights)
        if order > 1:
            rows.add_half_hessian(total.hessian, self.weights)

    def values(self, points: Floats) -> Floats:
        values = self.kernel.values(points)
        summed: Floats = values.sum(axis=-1) if self.weights is None else values @ self.weights
        return summed

    def scores(self, point: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
        scores = self.kernel.at(point, 1).jacobian()
        yield self.rows, self.kernel.positions, scores if self.weights is None else scores * self.weights


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _pool() -> Any:
    from concurrent.futures import ThreadPoolExecutor

    if hasattr(os, "register_at_fork"):  # a forked child inherits the pool, but not its threads
        os.register_at_fork(after_in_child=_pool.cache_clear)
    return ThreadPoolExecutor(_MOST_THREADS - 1, thread_name_prefix="hazardlang")


def one_blas_thread() -> AbstractContextManager[object]:
    """A block's matrices are too small for BLAS to share out, and its idle threads would spin."""
    limited: AbstractContextManager[object] = _blas().limit(limits=1, user_api="blas")
    return limited


def in_shares(work: Callable[[Sequence[_Item]], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Runs `work` on consecutive shares of the items, a share on each core when there are enough."""

    def quietly(share: Sequence[_Item]) -> _Result:
        with np.errstate(all="ignore"):
            return work(share)

    alone = len(items) < _FEWEST_FOR_THREADS or threading.current_thread().name.startswith("hazardlang")
    count = 1 if alone else min(cores(), _MOST_THREADS)
    if count == 1:
        return [quietly(items)]
    shares = [items[k * len(items) // count : (k + 1) * len(items) // count] for k in range(count)]
    with one_blas_thread():
        others = _pool().map(quietly, shares[1:])
        return [quietly(shares[0]), *others]


class Objective:
    """A function of a point with `size` coordinates, over `rows` rows that hold `evidence` events."""

    def __init__(self, size: int, parts: Sequence[Part], rows: int, evidence: float) -> None:
        self.size, self.parts, self.rows, self.evidence = size, parts, rows, evidence

    def plus(self, *parts: Part) -> Objective:
        return Objective(self.size, [*self.parts, *parts], self.rows, self.evidence)

    def __call__(self, point: Floats, order: int) -> Evaluation:
        def add_up(parts: Sequence[Part]) -> Evaluation:
            total = Evaluation.zero(self.size, order)
            for part in parts:
                part.add_to(total, point, order)
            return total

        first, *others = in_shares(add_up, self.parts)
        with np.errstate(all="ignore"):
            total = sum(others, first)
            total.hessian = total.hessian + total.hessian.T
        return total

    def values(self, points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return sum((part.values(points) for part in self.parts), np.zeros(len(points)))

    def score_variance(self, point: Floats, clusters: Ints | None, counts: Floats | None) -> Floats:
        """The middle of the sandwich. Without clusters, a row with a count is that many independent rows."""
        variance = np.zeros((self.size, self.size))
        totals = np.zeros((self.size, 0 if clusters is None else clusters.max() + 1))
        with np.errstate(all="ignore"):
            for rows, positions, scores in (found for part in self.parts for found in part.scores(point)):
                if clusters is None:
                    each = scores if counts is None else scores / counts[rows]
                    variance[np.ix_(positions, positions)] += each @ scores.T
                else:
                    present, codes = np.unique(clusters[rows], return_inverse=True)
                    totals[np.ix_(positions, present)] += tally(codes, scores, len(present))
        variance += totals @ totals.T
        return variance

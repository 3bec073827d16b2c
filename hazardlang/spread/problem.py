"""A problem whose likelihood is summed over the partitions, each of them an ordinary problem."""

from __future__ import annotations

import operator
import pickle
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.covariates import require_finite
from hazardlang.bind.facts import Facts
from hazardlang.bind.observations import Observations
from hazardlang.estimate.marginal import pose
from hazardlang.estimate.objective import Evaluation, Objective
from hazardlang.estimate.problem import Problem
from hazardlang.kernel.basis import Basis
from hazardlang.spread.piece import Arrays, Layout, observations_of
from hazardlang.spread.shards import Shards

_Result = TypeVar("_Result")
_MANY_CLUSTERS = 100


class ClusterProblem(Problem):
    """`observations` are a sample, which serves for starting values and for checks on the curve."""

    def __init__(self, bound: BoundModel, sample: Observations, shards: Shards, layout: Layout) -> None:
        super().__init__(bound, sample)
        self._local, self._shards = pose(bound, sample), shards
        self.curve, self.basis = self._local.curve, self._local.basis
        model = replace(bound.model, scope=None, statements=())
        shared = (model, bound.facts.known, bound.with_priors, layout, sample.mean_weight, self.basis)
        self._recipe = pickle.dumps(shared)
        sizes, evidence, approximate = zip(*self.over_parts(_inspect), strict=True)
        self._size, self._evidence, self.approximate = int(sum(sizes)), sum(evidence), any(approximate)

    @property
    def size(self) -> int:
        return self._size

    def over_parts(self, work: Callable[..., _Result], *arguments: Any) -> list[_Result]:
        return self._shards.then(_on_part, self._recipe, work, *arguments).collect()

    def total(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        """The sum of `over_parts`, added up on the workers."""
        found: _Result = self._shards.then(_on_part, self._recipe, work, *arguments).fold(operator.add)
        return found

    def likelihood(self, level: int = 0) -> Objective:
        return _ClusterObjective(self, level, self._evidence)

    def sample(self, wanted: int) -> Objective:
        self._local.level = self.level
        return self._local.sample(wanted).plus(*self.penalties)

    def rough(self, wanted: int) -> Objective:
        self._local.level = self.level
        return self._local.rough(wanted) if self.ledger.random else self.sample(wanted)

    def cluster_labels(self) -> Floats | None:
        """A few from each partition, which is enough to tell whether there are too few."""
        if self._local.cluster_labels() is None:
            return None
        return np.concatenate(self.over_parts(_some_clusters))

    def effects(self, point: Floats, level: int) -> Floats | None:
        if not self.ledger.random:
            return None
        moments = np.empty((2, len(self.ledger.random[0].positions)))
        for groups, own in self.over_parts(_effects, point, level):
            moments[:, groups] = own
        return moments


class _ClusterObjective(Objective):
    def __init__(self, problem: ClusterProblem, level: int, evidence: float) -> None:
        self._rows = _AllRows(problem, level)
        super().__init__(problem.ledger.size, [self._rows], problem.size, evidence)

    def score_variance(self, point: Floats, clusters: Ints | None, counts: Floats | None) -> Floats:
        """Each partition finds its own clusters and counts."""
        return self._rows.problem.total(_score_variance, point, self._rows.level)


class _AllRows:
    """Every partition, as one part of an objective."""

    def __init__(self, problem: ClusterProblem, level: int) -> None:
        self.problem, self.level = problem, level

    def add_to(self, total: Evaluation, point: Floats, order: int) -> None:
        found = self._total("__call__", point, order)
        total.value += found.value
        total.gradient += found.gradient
        total.hessian += found.hessian / 2

    def values(self, points: Floats) -> Floats:
        return np.asarray(self._total("values", points))

    def scores(self, point: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
        raise TypeError("the rows' scores stay on the cluster: use the likelihood's `score_variance`")

    def _total(self, method: str, *arguments: Any) -> Any:
        return self.problem.total(_call_likelihood, self.level, method, *arguments)


@lru_cache(maxsize=4)
def _unpack(recipe: bytes) -> tuple[BoundModel, Layout, float, Basis]:
    model, known, with_priors, layout, mean_weight, basis = pickle.loads(recipe)
    return BoundModel(model, Facts(None, known), with_priors), layout, mean_weight, basis


def _on_part(arrays: Arrays, recipe: bytes, work: Callable[..., Any], *arguments: Any) -> Any:
    """Kernels are built afresh on each pass, as they can be many times the size of the rows."""
    bound, layout, mean_weight, basis = _unpack(recipe)
    part = pose(bound, observations_of(arrays, layout, mean_weight))
    part.basis = basis
    return work(part, *arguments)


def _inspect(part: Problem) -> tuple[int, float, bool]:
    require_finite(part.bound, part.observations, part.table)
    return part.size, part.evidence(np.arange(part.size)), part.approximate


def _call_likelihood(part: Problem, level: int, method: str, *arguments: Any) -> Any:
    return getattr(part.likelihood(level), method)(*arguments)


def _some_clusters(part: Problem) -> Floats:
    labels = part.cluster_labels()
    assert labels is not None
    return np.unique(labels)[:_MANY_CLUSTERS]


def _score_variance(part: Problem, point: Floats, level: int) -> Floats:
    labels = part.cluster_labels()
    clusters = None if labels is None else np.unique(labels, return_inverse=True)[1]
    return part.likelihood(level).score_variance(point, clusters, part.observations.roles.count)


def _effects(part: Problem, point: Floats, level: int) -> tuple[Ints, Floats]:
    groups = np.unique(part.table.column(part.ledger.random[0].use.args[0])).astype(np.intp)
    moments = part.effects(point, level)
    assert moments is not None
    return groups, moments[:, groups]

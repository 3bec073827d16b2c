"""A rough fit that always exists. It checks the model, and finds each parameter's place and units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.observations import Observations
from hazardlang.estimate.marginal import pose
from hazardlang.estimate.objective import RowPart
from hazardlang.estimate.penalty import ELEMENT, declared_terms, penalty_of
from hazardlang.estimate.problem import Problem
from hazardlang.estimate.search import Found, search, survey_terrain
from hazardlang.estimate.verify import Peak, Terrain
from hazardlang.ir.node import Node, role
from hazardlang.ir.normalise import normalise
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.table import Table

_TETHER = 3.0  # in natural units
_CLOSE_RIVAL, _FAR_APART = 3.0, 6.0


@dataclass(frozen=True)
class Pilot:
    """On the free scale, with every random effect at its centre. The covariance is `spread @ spread.T`.

    `units` say how far each parameter must move to matter to one event. In `working_units`, an
    intercept is spared the moves that make up for its slopes.
    """

    problem: Problem
    point: Floats
    spread: Floats
    units: Floats
    working_units: Floats
    level: int
    notes: tuple[str, ...]


def fit_pilot(bound: BoundModel, observations: Observations) -> Pilot:
    problem, ledger = Problem(bound, observations), bound.ledger
    problem.curve, problem.weight_scale = pose(bound, observations).curve, observations.mean_weight
    # Priors may decide between the modes of a mixture. Hierarchical ones have no joint mode to find.
    fixed = [
        term
        for block in ledger.blocks.values()
        if not block.random
        for term in declared_terms(bound, block)
        if term.family.name != "Flat" and not any(argument.needs for argument in term.arguments[term.walk :])
    ]
    problem.penalties = penalty_of(problem, fixed, free_scale=True)
    terrain = survey_terrain(problem)[2]
    problem.penalties.append(_tether(terrain))
    found = search(problem)
    summit, basis = found.best.summit, problem.basis
    spread = spread_of(-summit.at.hessian + np.diag((0.1 / _TETHER / terrain.units) ** 2))
    units = np.linalg.norm(basis.to_free(np.diag(terrain.units)), axis=0)
    notes = _rival_modes(found, spread)
    return Pilot(
        problem,
        basis.to_free(summit.point),
        basis.to_free(spread.T).T,
        units,
        terrain.units,
        found.level,
        notes,
    )


def spread_of(curvature: Floats) -> Floats:
    """A factor of the inverse of a matrix whose every curvature is taken at its size. It sets step sizes only."""
    curvature = np.nan_to_num(curvature + curvature.T, posinf=0, neginf=0) / 2
    scale = np.sqrt(np.abs(curvature.diagonal()))
    scale[scale == 0] = 1
    bends, axes = np.linalg.eigh(curvature / scale / scale[:, None])
    # The symmetric root keeps each coordinate as near as it can be to its own parameter.
    spread: Floats = axes / np.sqrt(np.maximum(np.abs(bends), 1e-12)) @ axes.T / scale[:, None]
    return spread


def _tether(terrain: Terrain) -> RowPart:
    """A pull towards the start that is too weak to matter where the data have anything to say."""
    size, origin, width = len(terrain.origin), role("origin"), role("width")
    elements = np.arange(size)
    table = Table(size).extend({ELEMENT: elements, origin: terrain.origin, width: _TETHER * terrain.units})
    distance = (Node("pick", (ELEMENT,), (0, size)) - origin) / width
    return RowPart(Kernel(normalise(-((1 + distance**2) ** 0.5)), table), elements, None)


def _rival_modes(found: Found, spread: Floats) -> tuple[str, ...]:
    best = found.best.summit
    for other in found.others:
        distance = np.linalg.norm(np.linalg.solve(spread, other.summit.point - best.point))
        if (
            isinstance(other, Peak)
            and best.value - other.summit.value < _CLOSE_RIVAL
            and distance > _FAR_APART
        ):
            return (
                "The posterior has another mode that is nearly as high, and the chains started at the "
                "highest. If the two only swap the labels of components, order them with a bound.",
            )
    return ()

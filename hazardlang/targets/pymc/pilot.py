"""A rough fit that always exists. It checks the model, and finds each parameter's place and units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.ledger import Ledger
from hazardlang.bind.observations import Observations
from hazardlang.check.model import Linear
from hazardlang.estimate.marginal import pose
from hazardlang.estimate.objective import RowPart
from hazardlang.estimate.penalty import ELEMENT, declared_terms, penalty_of
from hazardlang.estimate.problem import Problem
from hazardlang.estimate.readings import expressions_of
from hazardlang.estimate.search import Found, search, survey_terrain
from hazardlang.estimate.verify import Peak
from hazardlang.ir.algebra import add
from hazardlang.ir.kinks import kinks_of
from hazardlang.ir.node import Node, call, find, role
from hazardlang.ir.normalise import normalise
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.table import Table

_TETHER = 3.0  # in natural units
_MOST_INFLATION = 100.0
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
    problem.curve = pose(bound, observations).curve
    # Priors may decide between the modes of a mixture. Hierarchical ones have no joint mode to find.
    fixed = [
        term
        for block in ledger.blocks.values()
        if not block.random
        for term in declared_terms(bound, block)
        if term.family.name != "Flat" and not any(argument.needs for argument in term.arguments[term.walk :])
    ]
    problem.penalties = penalty_of(problem, fixed, free_scale=True)
    _, _, terrain, at_origin = survey_terrain(problem)
    working = terrain.units * _inflation(ledger, -at_origin.hessian)
    problem.penalties.append(_tether(terrain.origin, _TETHER * working))
    problem.penalties += _repel_bounds(problem, terrain.origin, {k for term in fixed for k in term.positions})
    found = search(problem)
    summit, basis = found.best.summit, problem.basis
    spread = spread_of(-summit.at.hessian + np.diag((0.1 / _TETHER / working) ** 2))
    units = np.linalg.norm(basis.to_free(np.diag(working)), axis=0)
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
    """A factor of the inverse, with every curvature taken at its size. It only sets scales."""
    curvature = np.nan_to_num(curvature + curvature.T, posinf=0, neginf=0) / 2
    scale = np.sqrt(np.abs(curvature.diagonal()))
    scale[scale == 0] = 1
    bends, axes = np.linalg.eigh(curvature / scale / scale[:, None])
    # The symmetric root keeps each coordinate as near as it can be to its own parameter.
    spread: Floats = axes / np.sqrt(np.maximum(np.abs(bends), 1e-12)) @ axes.T / scale[:, None]
    return spread


def _inflation(ledger: Ledger, curvature: Floats) -> Floats:
    """Where a predictor's columns nearly cancel, as a spline's do, its coefficients are that much larger."""
    inflation = np.ones(ledger.size)
    for block in ledger.blocks.values():
        if isinstance(block.declaration, Linear) and not find(block.use, ["pick"]):
            own = slice(block.first, block.positions.stop)
            errors = np.linalg.norm(spread_of(curvature[own, own]), axis=1)
            inflation[own] = np.clip(errors * np.sqrt(np.abs(curvature.diagonal()[own])), 1, _MOST_INFLATION)
    return inflation


def _tether(origin: Floats, widths: Floats) -> RowPart:
    """A Cauchy pull towards the start, too weak to matter where the data have anything to say."""
    elements, centre, width = np.arange(len(origin)), role("origin"), role("width")
    table = Table(len(origin)).extend({ELEMENT: elements, centre: origin, width: widths})
    distance = (Node("pick", (ELEMENT,), (0, len(origin))) - centre) / width
    return RowPart(Kernel(normalise(-call("log1p", distance**2)), table), elements, None)


def _repel_bounds(problem: Problem, origin: Floats, with_prior: set[int]) -> list[RowPart]:
    """A likelihood may peak on a bound, or be infinite at a threshold, but a posterior has no mass there.

    These are the Jacobians of a prior that is flat next to the bound.
    """
    kinks = [time for node in expressions_of(problem.curve) for time in kinks_of(node).times]
    thresholds = {slot.value for time in kinks for slot in find(time, ["coef"])}
    pulls = []
    for positions, limits in problem.ledger.bounded:
        for k in sorted({*positions.tolist()} - with_prior):
            free = Node("coef", (), k)
            if limits.lower and limits.upper:
                pulls += [call("log_expit", free), call("log_expit", -free)]
            elif k in thresholds:
                pulls.append(call("log_expit", free - float(np.log(problem.observations.typical_time))))
            elif limits.lower_closed or limits.upper_closed:
                pulls.append(call("log_expit", free - float(origin[k])))
    if not pulls:
        return []
    return [RowPart(Kernel(add(*map(normalise, pulls)), Table(1)), np.arange(1), None)]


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

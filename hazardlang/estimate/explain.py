"""Putting a failed search into words: which parameters, which rows, and what to do."""

from __future__ import annotations

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.check.model import Linear
from hazardlang.diagnostics import Diagnostic, FitError, counted, listing
from hazardlang.estimate.problem import Problem
from hazardlang.estimate.verify import Terrain, Trouble
from hazardlang.ir.node import T
from hazardlang.kernel.kernel import Kernel

_ADD_PRIOR = "add a prior and use --method map"


def explain(problem: Problem, trouble: Trouble, terrain: Terrain) -> FitError:
    if not len(trouble.directions):
        cause = "the likelihood's integrals did not settle to 1e-6, even at the finest quadrature"
        mend = "look for a spike or singularity in the hazard; write its steps with cut, or write H(t)"
        return FitError(Diagnostic(cause, mend, problem.bound.model.hazards[0].span))
    moves, involved = involved_parameters(problem, trouble, terrain)
    describe = {"not_identified": _flat, "no_maximum": _runaway, "not_converged": _stuck}[trouble.status]
    cause, mend = describe(problem, trouble, moves, involved)
    span = problem.ledger.block_at(involved[-1]).declaration.span
    return FitError(Diagnostic(cause, mend, span), status=trouble.status)


def involved_parameters(problem: Problem, trouble: Trouble, terrain: Terrain) -> tuple[Floats, Ints]:
    """The first direction on the free scale, and the parameters that move along any of them."""
    units = terrain.units.copy()
    for axes in problem.basis.blocks:
        if axes.rotation is not None:
            units[[*axes.positions]] = units[axes.positions[0]] * axes.unit
    moves = problem.basis.to_free(trouble.directions)
    sizes = np.abs(moves) / units
    least = 1e-4 if trouble.status == "not_identified" else 0.05
    return moves[0], np.flatnonzero((sizes >= least * sizes.max(axis=1, keepdims=True)).any(axis=0))


def _names(problem: Problem, positions: Ints) -> str:
    return listing([problem.ledger.names[k] for k in positions], 12)


def _flat(problem: Problem, trouble: Trouble, moves: Floats, involved: Ints) -> tuple[str, str]:
    names, blocks = _names(problem, involved), {problem.ledger.block_at(k) for k in involved}
    if len(involved) == len(trouble.directions):
        pronoun = "it" if len(involved) == 1 else "them"
        return (
            f"the data say nothing about {names}: no row's likelihood depends on {pronoun}",
            f"drop the term, merge levels or intervals that have no rows, or {_ADD_PRIOR}",
        )
    if len(blocks) == 1 and isinstance(blocks.pop().declaration, Linear):
        return (
            f"{names} cannot be told apart: their columns are collinear",
            f"drop one of the terms, or {_ADD_PRIOR}",
        )
    has_intercept = any(problem.ledger.names[k].endswith("[Intercept]") for k in involved)
    return (
        f"{names} cannot be told apart: the data determine only a combination of them",
        ("start the predictor with `0 +`, " if has_intercept else "") + f"drop one of them, or {_ADD_PRIOR}",
    )


def describe_runaway(problem: Problem, trouble: Trouble, moves: Floats, involved: Ints) -> str:
    """`a goes to infinity and b approaches its bound of 0`."""
    ledger, free = problem.ledger, problem.basis.to_free(trouble.summit.point)
    parts = []
    for position in involved:
        limits, rising = ledger.limits_at(position), moves[position] > 0
        end = limits.end(moves[position])[0]
        if end is None:
            sign = "" if rising != bool(limits.upper) else "-"
            parts.append(f"{ledger.names[position]} goes to {sign}infinity")
        else:
            value = np.ravel(ledger.ends(limits, free)[end is limits.upper])[0]
            parts.append(f"{ledger.names[position]} approaches its bound of {value:.6g}")
    return listing(parts)


def _runaway(problem: Problem, trouble: Trouble, moves: Floats, involved: Ints) -> tuple[str, str]:
    runaway = describe_runaway(problem, trouble, moves, involved)
    cause = f"there is no maximum: the likelihood keeps rising as {runaway}"
    rows = _rows_moved(problem, np.where(np.isin(np.arange(len(moves)), involved), moves, 0))
    if 0 < len(rows) < problem.size and not problem.sampled:
        eventless = not problem.observations.roles.had_event[rows].any()
        cause += f". That {'concerns' if not eventless else 'is because there is no event among'} "
        cause += f"{counted(len(rows), 'row')}: {problem.observations.locate(rows)}"
        return cause, f"drop the term, merge its level with another, or {_ADD_PRIOR}"
    if any(problem.ledger.limits_at(k).end(moves[k])[0] for k in involved):
        return (
            cause,
            "close the bound (>= or <=) at a value that the estimate may rest on, simplify the model, or "
            f"{_ADD_PRIOR}",
        )
    return cause, f"simplify the model, bound the parameter with >= or <=, or {_ADD_PRIOR}"


def _rows_moved(problem: Problem, moves: Floats) -> Ints:
    """The rows whose predictors or indexed parameters change along a direction."""
    change = np.zeros(problem.observations.size)
    table = problem.table.extend({T: problem.observations.last_seen})
    for block in problem.ledger.blocks.values():
        if not block.random and moves[block.positions].any():
            with np.errstate(all="ignore"):
                change += np.nan_to_num(np.abs(Kernel(block.use, table, 0).values(moves)))
    return np.flatnonzero(change > 1e-2 * change.max())


def _stuck(problem: Problem, trouble: Trouble, moves: Floats, involved: Ints) -> tuple[str, str]:
    return (
        f"the search stopped short of a maximum: the likelihood still slopes in {_names(problem, involved)}",
        "it may have a corner there, as when a change point sits on an event time; "
        f"fix such a time at a number, give a `start`, or {_ADD_PRIOR}",
    )

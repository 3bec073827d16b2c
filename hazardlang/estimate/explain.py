"""Putting a failed search into words: which parameters, which rows, and what to do."""

from __future__ import annotations

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.check.model import Linear
from hazardlang.diagnostics import Diagnostic, FitError, counted, listing
from hazardlang.estimate.problem import Problem
from hazardlang.estimate.readings import expressions_of
from hazardlang.estimate.verify import Terrain, Trouble
from hazardlang.ir.expand import is_slot
from hazardlang.ir.node import PARAMETERS, TIME, Node, T, is_data, walk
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
    largest = np.abs(trouble.directions / terrain.units).max(axis=1, keepdims=True)
    least = 1e-4 if trouble.structural else 0.05
    sizes = np.nan_to_num(np.abs(moves) / units)
    threshold = least * np.fmin(largest, sizes.max(axis=1, keepdims=True))
    return moves[0], np.flatnonzero((sizes >= threshold).any(axis=0))


def _names(problem: Problem, positions: Ints) -> str:
    return listing([problem.ledger.names[k] for k in positions], 12)


def _flat(problem: Problem, trouble: Trouble, moves: Floats, involved: Ints) -> tuple[str, str]:
    names, blocks = _names(problem, involved), {problem.ledger.block_at(k) for k in involved}
    if not trouble.structural:
        change = "changes" if len(involved) == 1 else "change together"
        return (
            f"the data do not determine {names}: near the best fit, the likelihood stays the same as "
            f"{'it' if len(involved) == 1 else 'they'} {change}",
            f"the model has more parts than the data can show: simplify it, or {_ADD_PRIOR}",
        )
    if len(involved) == len(trouble.directions):
        pronoun = "it" if len(involved) == 1 else "them"
        return (
            f"the data say nothing about {names}: no row's likelihood depends on {pronoun}",
            f"drop the term, merge levels or intervals that have no rows, or {_ADD_PRIOR}",
        )
    if len(blocks) == 1 and isinstance(next(iter(blocks)).declaration, Linear):
        cause = f"{names} cannot be told apart: their columns are collinear"
        return cause, f"drop one of the terms, or {_ADD_PRIOR}"
    has_intercept = any(problem.ledger.names[k].endswith("[Intercept]") for k in involved)
    return (
        f"{names} cannot be told apart: the data determine only a combination of them",
        f"drop one of them{' (`0 +` drops an intercept)' if has_intercept else ''}, or {_ADD_PRIOR}",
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
    ledger, observations = problem.ledger, problem.observations
    runaway = describe_runaway(problem, trouble, moves, involved)
    cause = f"there is no maximum: the likelihood keeps rising as {runaway}"
    at_bound = any(ledger.limits_at(k).end(moves[k])[0] for k in involved)
    last_resort = ("close the bound with >= or <=, " if at_bound else "") + f"or {_ADD_PRIOR}"
    blocks = {ledger.block_at(k) for k in involved}
    if all(block.use.op == "pick" and block.use.needs & TIME for block in blocks):
        return f"{cause}. An interval with no event does this", f"use fewer or wider intervals, {last_resort}"
    rows = _rows_moved(problem, np.where(np.isin(np.arange(len(moves)), involved), moves, 0))
    if at_bound and not trouble.summit.converged:
        return cause, f"close the bound short of that value, with >= or <=, or {_ADD_PRIOR}"
    if 0 < len(rows) < observations.size and not problem.sampled:
        link = (
            "concerns" if observations.roles.had_event[rows].any() else "is because there is no event among"
        )
        cause += f". That {link} {counted(len(rows), 'row')}: {observations.locate(rows)}"
        return cause, f"drop the term, merge its level with another, {last_resort}"
    return cause, f"simplify the model, {last_resort}"


def _rows_moved(problem: Problem, moves: Floats) -> Ints:
    """The rows whose inputs change along a direction."""
    change = np.zeros(problem.observations.size)
    table = problem.table.extend({T: problem.observations.last_seen})
    for node in walk(*expressions_of(problem.curve), stop=_is_input):
        if _is_input(node) and node.needs & PARAMETERS:
            with np.errstate(all="ignore"):
                kernel = Kernel(node, table, 0)
                change += np.nan_to_num(np.abs(kernel.values(moves) - kernel.values(0 * moves)))
    return np.flatnonzero(change > 1e-2 * change.max())


def _is_input(node: Node) -> bool:
    """A slot, or a parameter times a covariate."""
    return is_slot(node) or (node.op == "product" and all(is_slot(arg) or is_data(arg) for arg in node.args))


def _stuck(problem: Problem, trouble: Trouble, moves: Floats, involved: Ints) -> tuple[str, str]:
    return (
        f"the search stopped short of a maximum: the likelihood still slopes in {_names(problem, involved)}",
        "it may have a corner there, as when a change point or a threshold sits on an event time. "
        "Fix a change point at a number, or bound a threshold with `<= min(t)`; otherwise give a `start`",
    )

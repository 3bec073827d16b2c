"""Whom a question is about: each of some rows, or the average of the fit's own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hazardlang.answers.parameters import points_of
from hazardlang.answers.population import Population
from hazardlang.arrays import Floats, Ints, Mask
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.ledger import Block
from hazardlang.bind.observations import Observations
from hazardlang.diagnostics import DataError, Diagnostic, Span, listing
from hazardlang.estimate.estimate import Estimate
from hazardlang.estimate.problem import Problem
from hazardlang.ir.integrate import TYPICAL_TIME
from hazardlang.ir.node import ZERO, Node, find, role, substitute
from hazardlang.ir.ranges import assume
from hazardlang.ir.simplify import simplify
from hazardlang.kernel.table import Table, tally
from hazardlang.likelihood.curve import derive_curve
from hazardlang.likelihood.rows import ENTRY

if TYPE_CHECKING:
    from hazardlang.fit import Fit

# Quadrature need only be well within the Monte Carlo error of a posterior.
_SAMPLED_TOLERANCE = 1e-5
_GIVE_DATA = "give it a file or a data frame with the covariates"


def variate_of(block: Block) -> Node:
    return role(f"variate {block.name}")


def population_of(
    bound: BoundModel, table: Table, points: Floats, effects: Mapping[str, Node] = {}
) -> Population:
    """`effects` stand for random effects, in the free coordinates. The others are integrated out."""
    ledger, replacements, variates = bound.ledger, {}, []
    for block in ledger.random:
        value, density = bound.standardise(block, variate_of(block))
        replacements[ledger.to_free(block.use)] = effects.get(block.name) or ledger.to_free(value)
        if block.name not in effects:
            variates.append((variate_of(block), simplify(ledger.to_free(density))))
    curve = (
        derive_curve((c, form, substitute(ledger.to_free(h), replacements)) for c, form, h in bound.hazards)
        if replacements
        else bound.curve
    )
    table = table.extend({TYPICAL_TIME: bound.facts.known["typical time"]})
    population = Population(curve, table, points, variates=tuple(variates))
    return replace(population, tolerance=_SAMPLED_TOLERANCE) if len(points) > 1 else population


def hazard_inputs(bound: BoundModel) -> list[Node]:
    """The hazards, and the distributions of their random effects, without the groups."""
    without = {block.use: ZERO for block in bound.ledger.random}
    spreads = [part for block in bound.ledger.random for part in bound.standardise(block, variate_of(block))]
    return [substitute(node, without) for _, _, node in bound.hazards] + spreads


def columns_of(*nodes: Node) -> list[Node]:
    return [*dict.fromkeys(column for node in nodes for column in find(node, ["column"]))]


def problem_of(fit: Fit, need: str, mend: str = "fit the model again", span: Span | None = None) -> Problem:
    if fit.problem is None:
        raise DataError(Diagnostic(f"a saved fit holds no rows, so it cannot {need}", mend, span))
    return fit.problem


def own_rows(fit: Fit, need: str) -> Observations:
    """Every one of the fit's rows."""
    problem = problem_of(fit, need, _GIVE_DATA)
    if problem.sampled:
        raise DataError(Diagnostic(f"the fit's rows are on a cluster, so it cannot {need}", _GIVE_DATA))
    return problem.observations


@dataclass
class Cohorts:
    """Makes the populations of one answer.

    An estimate knows a group's effect only as a mean and a standard deviation. Each effect that is
    used gets a further coordinate, at 0 and with a spread of 1, and so joins the delta method.
    """

    fit: Fit
    _extra: dict[object, int] = field(default_factory=dict)

    @property
    def points(self) -> Floats:
        points = points_of(self.fit.result)
        return np.hstack([points, np.zeros((1, len(self._extra)))]) if self._extra else points

    @property
    def spread(self) -> Floats | None:
        result, extra = self.fit.result, len(self._extra)
        if not isinstance(result, Estimate):
            return None
        rows, columns = result.spread.shape
        spread = np.zeros((rows + extra, columns + extra))
        spread[:rows, :columns], spread[rows:, columns:] = result.spread, np.eye(extra)
        return spread

    def ready(self, population: Population) -> Population:
        """At the fit's values, once all of the answer's populations have been made."""
        return replace(population, points=self.points, sloped=isinstance(self.fit.result, Estimate))

    def effect(self, block: Block, mean: Node, sd: Node, key: object) -> Node:
        ledger = self.fit.bound.ledger
        position = ledger.size + self._extra.setdefault(key, len(self._extra))
        return assume(mean + sd * Node("coef", (), position), block.limits.range(ledger.with_ranges))

    def averaged(
        self, given: Mapping[Node, float], rows: Ints | Mask | None = None, span: Span | None = None
    ) -> Population:
        """One cohort: each subject's first spell, with the `given` columns overwritten."""
        bound = self.fit.bound
        known = [block for block in bound.ledger.random if {*columns_of(block.use)} <= given.keys()]
        population = self._with_groups(Table(1).extend(given), known, shared=True)
        left = [column for column in columns_of(*hazard_inputs(bound)) if column not in given]
        if not left:
            return population
        names = listing([f"`{column.value}`" for column in left])
        mend = f"give {names}, or put the report in the model and fit it again"
        problem = problem_of(self.fit, f"average over {names}", mend, span)
        fixed = population.table.own
        population = _averaged_over(problem, population, left, rows)
        if rows is not None or not problem.sampled:
            return population

        def elsewhere(population: Population, *question: Any) -> list[list[Floats]]:
            bare = replace(population, table=Table(1, own=fixed), shares=None, elsewhere=None)
            return problem.over_parts(_ask_part, bare, left, *question)

        return replace(population, elsewhere=elsewhere)

    def each(
        self, table: Table, groups: list[Block], start: Floats | None
    ) -> Iterator[tuple[Ints, Population]]:
        """A cohort for each row, alive at `start`. They come split by which `groups` the fit has seen."""
        marks = [np.zeros(table.size, dtype=np.bool_) if start is None else start > 0]
        marks += [~np.isnan(table.column(block.use.args[0])) for block in groups]
        kinds = sum(mark.astype(np.intp) << k for k, mark in enumerate(marks))
        table = table if start is None else table.extend({ENTRY: start})
        for kind in np.flatnonzero(np.bincount(kinds)).tolist():
            rows = np.flatnonzero(kinds == kind)
            known = [block for k, block in enumerate(groups, 1) if kind >> k & 1]
            population = self._with_groups(table.take(rows), known, shared=False)
            yield rows, replace(population, entered=bool(kind & 1))

    def _with_groups(self, table: Table, known: list[Block], shared: bool) -> Population:
        bound, result, effects = self.fit.bound, self.fit.result, {}
        for block in known:
            if not isinstance(result, Estimate):
                effects[block.name] = bound.ledger.to_free(block.use)
            elif result.effects is not None:
                places = block.first - bound.ledger.size + table.column(block.use.args[0]).astype(np.intp)
                mean, sd = role(f"mean {block.name}"), role(f"sd {block.name}")
                moments = result.effects[:, places[0] if shared else places]
                table = table.extend({mean: moments[0], sd: moments[1]})
                effects[block.name] = self.effect(block, mean, sd, int(places[0]) if shared else block.name)
        return population_of(bound, table, points_of(result), effects)


def _ask_part(part: Problem, population: Population, columns: list[Node], *question: Any) -> list[Floats]:
    with np.errstate(all="ignore"):
        return _averaged_over(part, population, columns, None).jets(*question)


def _averaged_over(
    problem: Problem, population: Population, columns: list[Node], chosen: Ints | Mask | None
) -> Population:
    """With a member for each distinct row in these columns."""
    observations = problem.observations
    rows = np.arange(observations.size)[slice(None) if chosen is None else chosen]
    if observations.first_spells is not None:
        first = np.intersect1d(rows, observations.first_spells)
        rows = first if len(first) else rows
    if not len(rows):
        raise DataError(Diagnostic("there are no rows to average over"))
    values = {column: problem.table.take(rows).column(column) for column in columns}
    table = Table(len(rows), own=population.table.own).extend(values)
    shares = np.ones(len(rows)) if observations.weights is None else observations.weights[rows]
    patterns = np.zeros(len(rows), dtype=np.intp)
    for column in values.values():
        distinct, codes = np.unique(column, return_inverse=True)
        _, examples, patterns = np.unique(patterns * len(distinct) + codes, True, True)
        if 2 * len(examples) > len(rows):
            return replace(population, table=table, shares=shares)
    return replace(population, table=table.take(examples), shares=tally(patterns, shares, len(examples)))

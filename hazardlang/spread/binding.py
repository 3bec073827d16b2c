"""The steps of `Model.bind`, taken on every partition with facts that are learnt from them all."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hazardlang.bind.bound import BoundModel, active_declarations
from hazardlang.bind.census import Census, take_census
from hazardlang.bind.covariates import require_compared_values
from hazardlang.bind.facts import Facts
from hazardlang.bind.observations import read_roles, require_events, require_rows
from hazardlang.bind.resolve import Resolver
from hazardlang.bind.selection import Selection, columns_in, model_expressions
from hazardlang.bind.usable import select_rows
from hazardlang.check.model import CheckedModel, Expression, Parameter
from hazardlang.ir.node import TIME
from hazardlang.spread.columns import read_columns
from hazardlang.spread.groups import keep_whole
from hazardlang.spread.piece import GROUP, Arrays, Layout, Piece, observations_of, size_of, take
from hazardlang.spread.problem import ClusterProblem
from hazardlang.spread.sample import draw_sample
from hazardlang.spread.shards import Shards
from hazardlang.spread.sources import Source
from hazardlang.spread.survey import ClusterSurvey

_ADDED_UP = ("rows", "subjects", "exact", "right", "left", "interval", "entered")


def bind_on_cluster(
    model: CheckedModel, source: Source, drop_missing: bool, with_priors: bool
) -> tuple[ClusterProblem, Census]:
    shards, layout, (read, selected, dropped) = _observe(model, source, drop_missing, with_priors)
    censuses, weights = zip(*shards.then(_take_census, layout).collect(), strict=True)
    census = _add_up(censuses)
    mean_weight = float(np.sum(weights) / (census.events + census.right))
    sample = draw_sample(shards, layout, mean_weight, len(model.hazards))
    require_events(model, sample, census.rows)
    facts = Facts(ClusterSurvey(shards, layout, mean_weight))
    sample.table(facts)  # settles the typical time, which every partition's table needs
    bound = BoundModel(model, facts, with_priors)
    problem = ClusterProblem(bound, sample, shards, layout)
    require_compared_values(bound)
    return problem, replace(census, rows=selected, excluded=read - selected - dropped, dropped=dropped)


def _observe(
    model: CheckedModel, source: Source, drop_missing: bool, with_priors: bool
) -> tuple[Shards, Layout, list[int]]:
    """The rows in use with their roles, in partitions that are not empty and hold whole groups."""
    shards, layout = read_columns(source, _only_labels(model))
    bare, roles = replace(model, scope=None, statements=()), {**model.observe}
    where = roles.pop("where", None)
    selecting = (layout, bare, drop_missing, _learn([where], shards, layout))
    counts = np.array(shards.then(_count_selected, *selecting).collect())
    _, selected, dropped = totals = counts.sum(axis=0).tolist()
    require_rows(model, source.name, selected, dropped)
    shards = shards.only(counts[:, 1]).then(_select, *selecting)

    index = _random_index(model, with_priors)
    facts = _learn([*roles.values(), index], shards, layout)
    shards = shards.then(_read_roles, layout, bare, index, facts).kept()
    sizes = shards.then(size_of).collect()
    if not any(sizes):
        nothing = observations_of(shards.collect()[0], layout, 1)
        require_events(model, nothing, 0)
    labels = {"cluster": roles.get("cluster"), GROUP: index, "subject": roles.get("subject")}
    groupings = {key: expression.span for key, expression in labels.items() if expression}
    return keep_whole(shards.only(sizes), groupings), layout, totals


def _only_labels(model: CheckedModel) -> set[str]:
    """The columns that name clusters or subjects, and do nothing else."""
    labels = [
        expression
        for role, expression in model.observe.items()
        if role in ("cluster", "subject") and expression.node.op == "column"
    ]
    others = [expression for expression in model.observe.values() if expression not in labels]
    return columns_in(labels).keys() - columns_in([*others, *model_expressions(model)]).keys()


def _random_index(model: CheckedModel, with_priors: bool) -> Expression | None:
    """A second effect, or one that changes with `t`, is left for the likelihood to refuse."""
    declarations = active_declarations(model, with_priors)
    index = next((one.index for one in declarations if isinstance(one, Parameter) and one.random), None)
    return None if index is None or index.node.needs & TIME else index


def _learn(expressions: Iterable[Expression | None], shards: Shards, layout: Layout) -> Facts:
    """All that a partition needs to know of the others to evaluate the expressions."""
    resolver = Resolver(Facts(ClusterSurvey(shards, layout)))
    for expression in filter(None, expressions):
        resolver.value(expression)
    return Facts(None, resolver.facts.known)


def _count_selected(
    arrays: Arrays, layout: Layout, model: CheckedModel, drop_missing: bool, facts: Facts
) -> tuple[int, int, int]:
    selection, dropped = select_rows(model, Piece(arrays, layout), drop_missing, facts)
    return size_of(arrays), selection.size, dropped


def _select(arrays: Arrays, layout: Layout, model: CheckedModel, drop_missing: bool, facts: Facts) -> Arrays:
    return take(arrays, select_rows(model, Piece(arrays, layout), drop_missing, facts)[0].rows)


def _read_roles(
    arrays: Arrays, layout: Layout, model: CheckedModel, index: Expression | None, facts: Facts
) -> Arrays:
    selection = Selection(Piece(arrays, layout))
    observations = read_roles(model, selection, 0, facts)
    if index is not None:
        arrays = {**arrays, GROUP: selection.table(facts).column(Resolver(facts).value(index).node)}
    roles = {role: values for role, values in vars(observations.roles).items() if values is not None}
    return take(arrays, observations.rows) | roles


def _take_census(arrays: Arrays, layout: Layout) -> tuple[Census, float]:
    """With the sum of the weights."""
    observations = observations_of(arrays, layout, 1)
    weights = observations.weights
    return take_census(observations), observations.size if weights is None else float(weights.sum())


def _add_up(censuses: Sequence[Census]) -> Census:
    sums: dict[str, Any] = {name: sum(getattr(census, name) for census in censuses) for name in _ADDED_UP}
    return replace(censuses[0], **sums, last_time=max(census.last_time for census in censuses))

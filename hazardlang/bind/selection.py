"""Some rows of a dataset, and their columns as a model codes them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from hazardlang.arrays import Floats, Ints, Mask
from hazardlang.bind.facts import Facts, quantiles, summarise
from hazardlang.bind.resolve import find_level
from hazardlang.check.model import CheckedModel, Expression, Linear, Prior
from hazardlang.data.dataset import Column, Dataset, Kind, spell_number, truth_of
from hazardlang.diagnostics import DataError, Diagnostic, Span, listing, nearest
from hazardlang.ir.node import Node, find
from hazardlang.kernel.table import Table


class Selection:
    """`rows` is None when all are in use. It surveys them with each row counted once."""

    def __init__(self, dataset: Dataset, rows: Ints | None = None) -> None:
        self.dataset, self.rows = dataset, rows
        self.size = dataset.size if rows is None else len(rows)
        self._coded: dict[tuple[str, Kind, tuple[str, ...]], Floats] = {}

    def keep(self, kept: Mask) -> Selection:
        return self if kept.all() else Selection(self.dataset, self.in_dataset(np.flatnonzero(kept)))

    def in_dataset(self, rows: Ints) -> Ints:
        return rows if self.rows is None else self.rows[rows]

    def locate(self, rows: Ints | Mask) -> str:
        """`lines 7 and 9 of data.csv`."""
        chosen = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows.astype(np.intp)
        return f"{self.dataset.locate(self.in_dataset(chosen))} of {self.dataset.name}"

    def column(self, name: str) -> Column:
        column = self.dataset.column(name)
        if column is None:
            raise DataError(absent_column(self.dataset, name, None))
        return column

    def values(self, name: str) -> Floats:
        values = self.column(name).values
        return values if self.rows is None else values.take(self.rows)

    def table(self, facts: Facts) -> Table:
        """Text is coded by the levels in `facts`, and is NaN where it is none of them."""
        found: dict[Node, Floats] = {}

        def source(leaf: Node) -> Floats:
            if leaf not in found:
                key = (leaf.value, *facts.column(leaf.value))
                if key not in self._coded:
                    self._coded[key] = _conform(self.column(leaf.value), *key[1:])
                found[leaf] = self._coded[key]
            return found[leaf]

        return Table(self.size, source, self.rows)

    def describe(self, name: str) -> tuple[Kind, Sequence[str]]:
        column = self.column(name)
        if column.kind != "text":
            return column.kind, ()
        codes = self.values(name)
        present = np.bincount(codes[codes >= 0].astype(np.intp))
        return column.kind, [column.levels[code] for code in np.flatnonzero(present)]

    def distinct(self, node: Node, facts: Facts) -> Floats:
        return np.unique(self.table(facts).column(node))

    def sample(self, node: Node, facts: Facts) -> tuple[Floats, Floats | None]:
        """The values that a summary runs over, and how many units each stands for."""
        return self.table(facts).column(node), None

    def summary(self, kind: str, node: Node, facts: Facts) -> float:
        return summarise(kind, *self.sample(node, facts))

    def quantiles(self, node: Node, facts: Facts, shares: Floats) -> Floats:
        return quantiles(*self.sample(node, facts), shares)

    def extent(self, node: Node, facts: Facts) -> tuple[float, float]:
        values = self.table(facts).column(node)
        return float(values.min()), float(values.max())


def _conform(column: Column, kind: Kind, levels: tuple[str, ...]) -> Floats:
    """New data may spell a column otherwise than the fit's did: 1 for "1", or true for 1."""
    if column.levels == levels and (column.kind == "text") == (kind == "text"):
        return column.values
    if column.kind == "text":
        codes, own = np.nan_to_num(column.values, nan=-1).astype(np.intp), column.levels
    else:
        numbers, codes = np.unique(column.values, return_inverse=True)
        own = tuple(map(spell_number, numbers))
    place = {level: code for code, level in enumerate(levels)}
    if kind == "text":
        meanings = [place[level] if level in place else _loose_code(level, levels) for level in own]
    else:
        meanings = [truth_of(level) for level in own]
    recoded: Floats = np.array([*meanings, None], dtype=np.float64)[codes]
    return recoded


def _loose_code(level: str, levels: tuple[str, ...]) -> float | None:
    return find_level({"0": "false", "1": "true"}.get(level, level), levels) if len(levels) <= 2 else None


def model_expressions(model: CheckedModel) -> Iterator[Expression]:
    """Every expression outside `observe`."""

    def of_priors(priors: Iterable[Prior | None]) -> Iterator[Expression]:
        for prior in filter(None, priors):
            yield from (*prior.arguments, *of_priors([prior.first]))

    yield from (hazard.expression for hazard in model.hazards)
    for declaration in model.declarations.values():
        if isinstance(declaration, Linear):
            for factor in (factor for term in declaration.terms for factor in term):
                yield from (factor.expression, *(factor.knots or ()))
        else:
            bounds = [bound.limit for bound in (declaration.lower, declaration.upper) if bound]
            yield from filter(None, (declaration.index, declaration.start, *bounds))
        yield from of_priors([declaration.prior, *declaration.element_priors.values()])
    yield from model.reports.values()


def columns_in(expressions: Iterable[Expression]) -> dict[str, Span]:
    """Each column, with where it is first used."""
    found: dict[str, Span] = {}
    for expression in expressions:
        for node in find(expression.node, ["column"]):
            found.setdefault(node.value, expression.span_of(node))
    return found


@lru_cache(maxsize=64)
def columns_used(model: CheckedModel) -> Mapping[str, Span]:
    return columns_in([*model.observe.values(), *model_expressions(model)])


def absent_column(dataset: Dataset, name: str, span: Span | None, declared: Iterable[str] = ()) -> Diagnostic:
    guess = nearest(name, [*dataset.names, *declared])
    mend = f"did you mean `{guess}`?" if guess else f"its columns are {listing(dataset.names, 12)}"
    if span and not guess and declared:
        mend += f"\nif it is a parameter, declare it: `param {name}`"
    return Diagnostic(f"{dataset.name} has no column `{name}`", mend, span)


def require_columns(model: CheckedModel, dataset: Dataset) -> None:
    used = columns_used(model)
    if absent := [name for name in used if dataset.column(name) is None]:
        observed = columns_in(model.observe.values())
        raise DataError(
            *(
                absent_column(dataset, name, used[name], () if name in observed else model.declarations)
                for name in absent
            )
        )

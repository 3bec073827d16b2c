"""The log posterior as a sum of bound kernels. NumPy runs them, and PyTensor gets the same ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.ledger import Ledger
from hazardlang.bind.observations import Observations
from hazardlang.estimate.penalty import PriorTerm
from hazardlang.estimate.problem import BLOCK_ROWS
from hazardlang.ir.algebra import add
from hazardlang.ir.node import DATA
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.table import Table
from hazardlang.likelihood.rows import row_loglik


@dataclass(frozen=True)
class Term:
    """The weighted sum of a kernel's rows.

    With `nodes`, each run of that many rows is first joined by the log of the sum of its exponentials.
    """

    kernel: Kernel
    weights: Floats | None = None
    nodes: int = 0

    def add_gradient(self, point: Floats, gradient: Floats) -> float:
        """Returns the value."""
        rows, weights = self.kernel.at(point, 1), self.weights
        values = rows.value
        if self.nodes:
            assert weights is not None
            runs = values.reshape(-1, self.nodes)
            highest = runs.max(axis=1, keepdims=True)
            shares = np.exp(runs - highest)
            sums = shares.sum(axis=1)
            shares = (shares * (weights / sums)[:, None]).ravel()
            # A node so far out that it has no share may have an infinite slope.
            rows.first = [np.where(shares == 0, 0, slope) for slope in rows.first]
            rows.add_gradient(gradient, shares)
            return float((highest[:, 0] + np.log(sums)) @ weights)
        rows.add_gradient(gradient, weights)
        return float(np.add.reduce(values) if weights is None else values @ weights)


def add_up(terms: Sequence[Term], point: Floats) -> tuple[float, Floats]:
    """The value and the gradient."""
    gradient, value = np.zeros(len(point)), 0.0
    for term in terms:
        value += term.add_gradient(point, gradient)
    return value, gradient


def relative_weights(observations: Observations) -> Floats | None:
    """Sampling weights have a mean of 1, or else their units would set the posterior's width."""
    return None if observations.weights is None else observations.weights / observations.mean_weight


def row_kernels(
    bound: BoundModel, observations: Observations, rows: Ints, level: int, declared: bool = False
) -> Iterator[tuple[Ints, Kernel]]:
    """The log-likelihood of each kind among `rows`, given the random effects, and its places in `rows`."""
    curve, table = bound.declared_curve if declared else bound.curve, observations.table(bound.facts)
    for kind, places in observations.by_kind(rows):
        yield places, Kernel(row_loglik(curve, kind), table.take(rows[places]), 1, level=level)


def likelihood_terms(bound: BoundModel, observations: Observations, level: int) -> Iterator[Term]:
    weights = relative_weights(observations)
    for first in range(0, observations.size, BLOCK_ROWS):
        rows = np.arange(first, min(first + BLOCK_ROWS, observations.size))
        for places, kernel in row_kernels(bound, observations, rows, level):
            yield Term(kernel, None if weights is None else weights[rows[places]])


def prior_terms(ledger: Ledger, priors: Sequence[PriorTerm]) -> list[Term]:
    """On the free scale. Priors of single parameters share one kernel, as each call has its cost."""
    terms, singles = [], []
    for prior in priors:
        density = prior.log_density(ledger, free_scale=True)
        if len(prior.offsets) > 1 or density.needs & DATA:
            terms.append(Term(Kernel(density, prior.table, 1)))
        else:
            singles.append(density)
    return [*terms, Term(Kernel(add(*singles), Table(1), 1))] if singles else terms

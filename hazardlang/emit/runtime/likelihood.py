"""Adding up the rows, with or without a random effect to integrate out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive
from autograd.tracer import getval

from hazardlang.arrays import Floats, Ints
from hazardlang.emit.runtime.roles import Kind, by_kind
from hazardlang.emit.runtime.table import Formula, Rows, Values

Parts = Sequence[tuple[Formula, Rows, Ints]]


class Likelihood:
    """The log-likelihood, as a function of the parameters' values that autograd differentiates."""

    def __init__(self, rows: Rows, formulas: Mapping[Kind, Formula]) -> None:
        self.rows = rows
        self.parts: Parts = by_kind(rows, formulas)
        order = np.concatenate([places for _, _, places in self.parts])
        self.weights = (rows.count * rows.weight)[order]
        # What the sandwich treats as independent, and how many times over.
        labels = rows.subject if rows.cluster is None else rows.cluster
        self.clusters = np.arange(len(order)) if labels is None else labels[order]
        self.copies = rows.count[order] if labels is None else np.ones(len(order))

    def __call__(self, p: Values) -> Any:
        return anp.dot(self.terms(p), self.weights)

    def terms(self, p: Values) -> Any:
        """Each row's own, before it is weighted."""
        return anp.concatenate(
            [anp.ravel(formula(p, rows) + 0 * rows.time) for formula, rows, _ in self.parts]
        )

    def refine(self) -> None:
        for rows in (self.rows, *(rows for _, rows, _ in self.parts)):
            rows.fineness += 1


def sum_by_group(values: Floats, groups: Ints, size: int) -> Floats:
    return np.array([np.bincount(groups, row, size) for row in values])


group_sums = primitive(sum_by_group)
defvjp(group_sums, lambda _, values, groups, size: lambda slope: slope[:, groups])


class MarginalLikelihood(Likelihood):
    """A term for each group, with its random effect integrated out.

    `effect` takes the parameters and a standard variate, to the effect and the variate's log density.
    `selections` give the log probability that a row is in the data at all, which is conditioned on
    outside the integral.
    """

    def __init__(
        self,
        rows: Rows,
        formulas: Mapping[Kind, Formula],
        name: str,
        groups: Ints,
        effect: Formula,
        selections: Mapping[Kind, Formula] | None = None,
        corner: bool = False,
    ) -> None:
        super().__init__(rows, formulas)
        self.name, self.groups, self.effect, self.corner = name, groups, effect, corner
        self.selected = by_kind(rows, selections or {})
        self.parts = [*self.parts, *self.selected]
        # A group counts for its mean weight. Within it, only the ratios of the weights matter.
        self.weights = np.bincount(groups, rows.count * rows.weight) / np.bincount(groups, rows.count)
        self.within = rows.count * rows.weight / self.weights[groups]
        self.clusters, self.copies = np.arange(len(self.weights)), np.ones(len(self.weights))
        if rows.cluster is not None:
            self.clusters[groups] = rows.cluster
            rows.refuse(self.clusters[groups] != rows.cluster, f"a group of {name} lies in several clusters")

    def terms(self, p: Values) -> Any:
        joint = self.log_expectation(self.parts, p)
        return joint - self.log_expectation(self.selected, p) if self.selected else joint

    def centred(self, p: Values) -> Values:
        return {**p, self.name: self.effect(p, np.zeros((1, len(self.weights))))[0]}

    def log_integrand(self, parts: Parts, p: Values, z: Floats) -> Any:
        """`z` has a row for each node and a column for each group."""
        value, total = self.effect(p, z)
        for formula, rows, places in parts:
            each = formula({**p, self.name: value}, rows) * self.within[places] + np.zeros((len(z), 1))
            total = total + group_sums(each, self.groups[places], z.shape[1])
        return total

    def log_expectation(self, parts: Parts, p: Values) -> Any:
        """By the trapezoid rule, on a grid that is centred on each group's mode and widens outward."""
        plain = {name: getval(value) for name, value in p.items()}

        def height(z: Floats) -> Floats:
            with np.errstate(all="ignore"):
                found = self.log_integrand(parts, plain, z)
            return np.where(np.isfinite(found), found, -np.inf)

        mode, spread = find_modes(height, len(self.weights))
        step, reach = np.array((0.1, 16) if self.corner else (0.4, 40)) / (2**self.rows.fineness, 1)
        grid = np.arange(step / 2 - reach, reach, step)[:, None]
        offset, width = 2 * np.sinh(grid / 2), step * np.cosh(grid / 2)
        if self.corner:  # the density has one at 0, so the nodes must crowd there
            mode, spread = 0 * mode, np.abs(mode) + spread
            offset, width = (offset / 3) ** 3, (offset / 3) ** 2 * width
        z, log_weights = mode + spread * offset, np.log(spread * width)
        heights = height(z) + log_weights
        top = heights.max(axis=0)
        # Nodes that add nothing are left out, as the derivatives may overflow there.
        matters = heights >= top - 36
        needed = matters.any(axis=1)
        z, log_weights = np.where(matters, z, mode)[needed], np.where(matters, log_weights, -np.inf)[needed]
        return top + anp.log(anp.sum(anp.exp(self.log_integrand(parts, p, z) + log_weights - top), axis=0))


def find_modes(height: Formula, size: int) -> tuple[Floats, Floats]:
    """Where each of many functions of one number peaks, and how wide its peak is."""
    mode, spread = np.zeros(size), np.ones(size)
    for _ in range(40):
        below, here, above = height(mode + spread * [[-0.1], [0], [0.1]])
        with np.errstate(all="ignore"):
            slope, bend = (above - below) / (0.2 * spread), (2 * here - above - below) / (0.1 * spread) ** 2
            spread = np.nan_to_num(np.maximum(bend, 0.1) ** -0.5).clip(1e-8)
            step = np.nan_to_num(slope * spread**2).clip(-5, 5)
        trials = mode + step * [[0], [0.1], [0.5], [1], [3]]
        before, mode = mode, trials[height(trials).argmax(axis=0), np.arange(size)]
        if (np.abs(mode - before) < 0.1 * spread).all():
            break
    return mode, spread

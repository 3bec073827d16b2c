"""Changes of coordinates that straighten a posterior. Each is exact, as its Jacobian is counted."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.bind.ledger import Ledger
from hazardlang.check.model import Linear
from hazardlang.estimate.penalty import PriorTerm
from hazardlang.ir.calculus import derivative
from hazardlang.ir.functions import exp, log
from hazardlang.ir.node import DATA, ONE, PARAMETERS, ZERO, Node
from hazardlang.ir.normalise import replace as replace_in
from hazardlang.ir.simplify import simplify
from hazardlang.kernel.kernel import Kernel

# Takes the gradient by a layer's output to that by its input, in place, and adds that of its Jacobian.
Backward = Callable[[Floats], None]
# The gradient of the data's part of the log posterior. The flag integrates out the conjugates.
Slopes = Callable[[Floats, bool], Floats]

MOST_DENSE = 400
_MOST_CROSS_TERMS = 5_000_000
_STEP = 1e-5
_Z = Node("coef", (), -1)


class Layer(Protocol):
    @property
    def positions(self) -> Ints: ...

    def forward(self, point: Floats) -> tuple[float, Backward]:
        """Changes its positions to the free scale, in place. Returns the log of the Jacobian."""

    def refit(self, slopes: Slopes, point: Floats, head: Ints, units: Floats) -> Layer:
        """Suited to the data near `point`, which is on the free scale. `head` is what no layer moves."""


@dataclass(frozen=True)
class Evidence:
    """What the data say of each element, or of each of `axes`, if their log-likelihood were quadratic.

    Its slope, with the elements at their prior's centre, is `pull - own * centre + cross @ point[head]`.
    """

    precision: Floats | float = 0.0
    pull: Floats | float = 0.0
    own: Floats | float = 0.0
    cross: Floats | None = None
    head: Ints | None = None
    axes: Floats | None = None


@dataclass(frozen=True)
class Standardised:
    """Measures elements from their mean, in standard deviations, given the data and all other parameters.

    Where the data say little this is non-centring, and where they say much it is centring. So neither
    kind of funnel arises, whatever the size of each group.
    """

    prior: PriorTerm
    centre: Kernel
    variance: Kernel
    evidence: Evidence

    @property
    def positions(self) -> Ints:
        return self.prior.positions

    def forward(self, point: Floats) -> tuple[float, Backward]:
        data, positions = self.evidence, self.positions
        centre, prior, z = self.centre.at(point, 1), self.variance.at(point, 1), point[positions]
        shrink = 1 / (1 + data.precision * prior.value)
        variance = prior.value * shrink
        spread, pull = np.sqrt(variance), data.pull - data.own * centre.value
        if data.cross is not None:
            pull += data.cross @ point[data.head]
        offset = variance * pull + spread * z
        point[positions] = centre.value + (offset if data.axes is None else data.axes @ offset)

        def backward(gradient: Floats) -> None:
            by_value = gradient[positions]
            by_offset = by_value if data.axes is None else by_value @ data.axes
            by_pull = by_offset * variance
            gradient[positions] = by_offset * spread
            if data.cross is not None:
                gradient[data.head] += by_pull @ data.cross
            centre.add_gradient(gradient, by_value - data.own * by_pull)
            prior.add_gradient(gradient, (by_offset * (pull + 0.5 * z / spread) + 0.5 / variance) * shrink**2)

        return float(np.log(spread).sum()), backward

    def refit(self, slopes: Slopes, point: Floats, head: Ints, units: Floats) -> Standardised:
        positions, size = self.positions, len(self.positions)
        here = slopes(point, True)[positions]

        def bend(moved: Ints, step: float, integrated: bool = True) -> Floats:
            there = point.copy()
            there[moved] += step
            base = here if integrated else slopes(point, False)[positions]
            change: Floats = (slopes(there, integrated)[positions] - base) / step
            return change

        steps = _STEP * np.minimum(units[positions], np.sqrt(self.variance.values(point)))
        head = head[: _MOST_CROSS_TERMS // size]
        cross = np.reshape([bend(k[None], _STEP * units[k]) for k in head], (len(head), size)).T
        if size > MOST_DENSE and not isinstance(self.prior.block.declaration, Linear):
            axes, precision = None, -bend(positions, steps.min(), integrated=False)
        else:
            curvature = -np.array([bend(k[None], step) for k, step in zip(positions, steps, strict=True)])
            axes, precision = self._axes((curvature + curvature.T) / 2)
        precision = np.maximum(precision, 0)
        place, ones = point[positions], np.ones(size)
        if axes is not None:
            here, cross = here @ axes, axes.T @ cross
            place, ones = np.linalg.solve(axes, np.transpose([place, ones])).T
        pull = here + precision * place - cross @ point[head]
        if not np.isfinite(pull).all():
            return self
        return replace(self, evidence=Evidence(precision, pull, precision * ones, cross, head, axes))

    def _axes(self, curvature: Floats) -> tuple[Floats | None, Floats]:
        """Directions that both the prior and the data treat as independent, and the precision along each."""
        alike = not (self.centre.expression.needs | self.variance.expression.needs) & DATA
        coupled = np.count_nonzero(curvature) > len(curvature)
        if not (self.prior.walk or (alike and coupled and self.prior.family.name in ("Normal", "LogNormal"))):
            return None, curvature.diagonal()
        sums = np.tri(len(curvature)) if self.prior.walk else np.eye(len(curvature))
        precision, axes = np.linalg.eigh(np.nan_to_num(sums.T @ curvature @ sums, posinf=0, neginf=0))
        return sums @ axes, precision


@dataclass(frozen=True)
class Squeezed:
    """Shortens the long left tail in the log of a Gamma of small shape. The tail begins at `edge`."""

    positions: Ints
    prior: PriorTerm
    edge: Floats

    def forward(self, point: Floats) -> tuple[float, Backward]:
        z = point[self.positions]
        tail = np.exp(-z)
        point[self.positions] = self.edge + z - tail

        def backward(gradient: Floats) -> None:
            gradient[self.positions] = gradient[self.positions] * (1 + tail) - tail / (1 + tail)

        return float(np.log1p(tail).sum()), backward

    def refit(self, slopes: Slopes, point: Floats, head: Ints, units: Floats) -> Squeezed:
        """The edge is where the data and the prior's rate first cost a unit of log density."""
        there = point.copy()
        there[self.positions] = self.edge + 2
        cost = -slopes(there, False)[self.positions] * np.exp(-self.edge - 2)
        rate = self.prior.arguments[1]
        edge = -np.log(np.maximum(cost, 0) + (rate.value if rate.op == "const" else 0))
        return replace(self, edge=np.where(cost > 0, edge, self.edge))


def choose_layers(ledger: Ledger, priors: Sequence[PriorTerm], start: Floats) -> list[Layer]:
    """In an order in which each layer finds the parameters of its prior on the free scale already."""
    pending, ordered = [*_layers(ledger, priors, start)], []
    while pending:
        moved = {k: layer for layer, _ in pending for k in layer.positions.tolist()}
        ready = [pair for pair in pending if all(moved.get(k, pair[0]) is pair[0] for k in pair[1])]
        ordered += [layer for layer, _ in ready]
        pending = [pair for pair in pending if all(pair is not other for other in ready)]
    return ordered


def _layers(ledger: Ledger, priors: Sequence[PriorTerm], start: Floats) -> Iterator[tuple[Layer, set[int]]]:
    for prior in priors:
        family, size, limits, arguments = prior.family, len(prior.offsets), prior.limits, prior.arguments
        if prior.from_bound or family.standard is None or (any(prior.cuts) and limits.lower and limits.upper):
            continue
        hierarchical = any(argument.needs & PARAMETERS for argument in arguments[prior.walk :])
        if prior.walk:
            whole = size == len(prior.block.positions) - 1 <= MOST_DENSE
            if hierarchical and whole and not arguments[1].needs & DATA:
                first, sigma = Node("coef", (), prior.block.first), ledger.to_free(arguments[1])
                spread = _spread_of_log(exp(first), sigma) if limits else sigma
                yield _standardised(prior, first, spread, Evidence(axes=np.tri(size))), prior.inputs
        elif any(prior.cuts):
            if hierarchical and "mu" in family.arguments and family.name != "LogNormal":
                yield _standardised(prior, *_beside_bound(ledger, prior), Evidence()), prior.inputs
        elif family.name == "Gamma" and arguments[0].op == "const" and arguments[0].value < 0.5:
            yield Squeezed(prior.positions, prior, start[prior.positions]), set()
        elif (hierarchical and family.name != "Uniform") or (prior.block.random and size > MOST_DENSE):
            yield _standardised(prior, *free_centre_and_spread(ledger, prior), Evidence()), prior.inputs


def _beside_bound(ledger: Ledger, prior: PriorTerm) -> tuple[Node, Node]:
    """The mode and the spread of the log distance from the one bound, as if the prior were Normal."""
    (mu, sigma), limits = map(ledger.to_free, prior.arguments[-2:]), prior.limits
    gap = mu - ledger.to_free(limits.lower) if limits.lower else ledger.to_free(limits.upper or ZERO) - mu
    mode = (gap + (gap**2 + 4 * sigma**2) ** 0.5) / 2
    return log(mode), _spread_of_log(mode, sigma)


def _spread_of_log(mode: Node, sigma: Node) -> Node:
    return sigma / (mode**2 + sigma**2) ** 0.5


def free_centre_and_spread(ledger: Ledger, prior: PriorTerm) -> tuple[Node, Node]:
    """Of a prior that is not cut."""
    if prior.family.name == "Uniform":
        return ZERO, ONE
    assert prior.family.standard is not None
    value = prior.family.standard(_Z, *map(ledger.to_free, prior.arguments))[0]
    free = simplify(
        log(value) - log(1 - value) if prior.limits.upper else log(value) if prior.limits else value
    )
    return replace_in(free, {_Z: ZERO}), replace_in(derivative(free, _Z), {_Z: ZERO})


def _standardised(prior: PriorTerm, centre: Node, spread: Node, evidence: Evidence) -> Standardised:
    kernels = (Kernel(simplify(node), prior.table, 1) for node in (centre, spread**2))
    return Standardised(prior, next(kernels), next(kernels), evidence)

"""Integrating each group's likelihood over its random effect, by adaptive quadrature.

The gradient is the posterior mean of the conditional gradient. The Hessian is the posterior mean of
the conditional Hessian, plus the posterior variance of that gradient (Louis's identity).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.estimate.objective import Evaluation
from hazardlang.kernel.kernel import Kernel, Rows
from hazardlang.kernel.table import Nest

_CELLS = 2**16  # rows times nodes, in one call of a kernel
_NEGLIGIBLE = 1e-40

_Held = Callable[[int, Floats | None], Rows]


@dataclass(frozen=True)
class Piece:
    """Rows that add to the log integrand of their groups. Without a `nest`, each row is a group."""

    kernel: Kernel
    nest: Nest | None = None

    def gather(self, values: Floats) -> Floats:
        return values if self.nest is None else self.nest.gather(values)

    def spread(self, weights: Floats) -> Floats:
        return weights if self.nest is None else self.nest.spread(weights)


@lru_cache
def _rule(level: int, gaussian: bool) -> tuple[Floats, Floats]:
    """Nodes and log weights for a bump of unit width at 0.

    Gauss-Hermite is best while the bump is nearly normal. The trapezoid rule copes with cliffs and any tail.
    """
    if gaussian and level < 3:
        nodes, weights = np.polynomial.hermite_e.hermegauss(2 * round(8 * 1.6**level) + 1)
        return nodes, np.log(weights) + nodes**2 / 2
    step = 0.14 / 1.6**level
    reach = round((2.3 if gaussian else 3.6) / step)
    grid = np.sinh(step * np.arange(-reach, reach + 1))
    return 2 * np.sinh(grid), np.log(2 * step * np.cosh(grid) * np.hypot(1, grid))


class Expectation:
    """`weights` times the log integral of each group, for one block of groups.

    A density with a `corner` at 0 is integrated on each side of it, in the log of the distance.
    """

    def __init__(
        self, pieces: Sequence[Piece], rows: Ints, weights: Floats, level: int, gaussian: bool, corner: bool
    ) -> None:
        self._pieces, self._rows, self._weights = pieces, rows, weights
        self._nodes, self._log_weights = _rule(level, gaussian)
        self._sides = (1, -1) if corner else (0,)
        self._bumps: dict[int, tuple[Floats, Floats]] = {}
        self._positions = np.unique(np.concatenate([piece.kernel.positions for piece in pieces]))
        self._batch = max(1, _CELLS // max(piece.kernel.size for piece in pieces))

    def add_to(self, total: Evaluation, point: Floats, order: int) -> None:
        held = [piece.kernel.hold(point, order) for piece in self._pieces]
        log_integrals, effects, posterior = self._integrate(held)
        total.value += float(log_integrals @ self._weights)
        if not order:
            return
        mean, square = (
            np.zeros((len(self._positions), len(self._rows))),
            np.zeros((len(self._positions),) * 2),
        )
        for shares, found in self._batches(held, order, effects, posterior):
            for piece, rows in zip(self._pieces, found, strict=True):
                weights = piece.spread(shares * self._weights)
                first, second = (
                    [_sum_over_nodes(weights, slope) for slope in s] for s in (rows.first, rows.second)
                )
                averaged = replace(rows, first=first, second=second)
                averaged.add_gradient(total.gradient)
                if order > 1:
                    averaged.add_half_hessian(total.hessian)
            if order > 1:
                scores = self._scores(found, shares, varying_only=True)
                weighted = scores * shares[:, None]
                mean += weighted.sum(axis=0)
                square += (weighted * self._weights @ scores.transpose(0, 2, 1)).sum(axis=0)
        if order > 1:
            total.hessian[np.ix_(self._positions, self._positions)] += (
                square - mean * self._weights @ mean.T
            ) / 2

    def values(self, points: Floats) -> Floats:
        held = ([piece.kernel.hold(point, 0) for piece in self._pieces] for point in points)
        return np.array([self._integrate(one)[0] @ self._weights for one in held])

    def scores(self, point: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
        held = [piece.kernel.hold(point, 1) for piece in self._pieces]
        batches = self._batches(held, 1, *self._integrate(held)[1:])
        mean = sum((self._scores(found, shares) * shares[:, None]).sum(axis=0) for shares, found in batches)
        yield self._rows, self._positions, mean * self._weights

    def moments(self, point: Floats, quantity: Kernel) -> Floats:
        """The posterior mean and standard deviation of a function of each group's effect."""
        _, effects, posterior = self._integrate([piece.kernel.hold(point, 0) for piece in self._pieces])
        values = np.where(posterior > 0, quantity.values(point, effects), 0)
        mean = (posterior * values).sum(axis=0)
        return np.array([mean, np.sqrt((posterior * (values - mean) ** 2).sum(axis=0))])

    def _log_integrand(self, held: list[_Held], side: int, places: Floats) -> tuple[Floats, Floats]:
        effects = side * np.exp(places) if side else places
        logs = places.copy() if side else np.zeros(places.shape)
        for k in range(0, len(places), self._batch):
            for piece, rows in zip(self._pieces, held, strict=True):
                logs[k : k + self._batch] += piece.gather(rows(0, effects[k : k + self._batch]).value)
        return effects, logs

    def _integrate(self, held: list[_Held]) -> tuple[Floats, Floats, Floats]:
        """Each group's log integral, its nodes, and their posterior probabilities."""
        nodes, terms = [], []
        for side in self._sides:
            centre, width = self._find_bump(held, side)
            effects, logs = self._log_integrand(held, side, centre + width * self._nodes[:, None])
            nodes.append(effects)
            terms.append(logs + self._log_weights[:, None] + np.log(width))
        # Far nodes overflow, where the integrand has long been 0.
        logs = np.fmax(np.concatenate(terms), -np.inf)
        top = logs.max(axis=0)
        shares = np.exp(logs - top)
        shares *= shares > _NEGLIGIBLE
        total = shares.sum(axis=0)
        return top + np.log(total), np.concatenate(nodes), shares / total

    def _find_bump(self, held: list[_Held], side: int) -> tuple[Floats, Floats]:
        """Each integrand's peak and width, by fitting parabolas. The last ones found are the first guess."""
        groups = len(self._rows)
        centre, width = self._bumps.pop(side, (np.zeros(groups), np.ones(groups)))
        reach, last = np.ones(groups), np.zeros(groups)
        for _ in range(60):
            gap = 0.2 * width
            below, here, above = self._log_integrand(held, side, centre + gap * np.array([[-1], [0], [1]]))[1]
            slope, bend = (above - below) / (2 * gap), (2 * here - above - below) / gap**2
            usable = np.isfinite(bend)
            if not usable.any():
                break
            fitted = np.where(
                usable, np.where(bend > 0, np.minimum(bend**-0.5, 4 * width), 2 * width), width / 8
            )
            fitted = np.clip(fitted, width / 100, 1e3)
            step = np.where(usable, np.where(bend > 0, slope / bend, np.sign(slope) * reach), -last / 2)
            reach = np.where(step * last < 0, np.maximum(np.abs(last) / 2, fitted / 100), 1.5 * reach)
            step = np.clip(step, -reach, reach)
            settled = usable.all() and (np.abs(step) + np.abs(fitted - width) < 0.01 * width).all()
            centre, width, last = centre + step, fitted, step
            if settled:
                self._bumps[side] = centre, width
                break
        return centre, width

    def _batches(
        self, held: list[_Held], order: int, effects: Floats, posterior: Floats
    ) -> Iterator[tuple[Floats, list[Rows]]]:
        # A node of no weight may hold NaN, so it is moved onto the group's heaviest.
        heaviest = np.take_along_axis(effects, posterior.argmax(axis=0)[None], axis=0)
        effects, used = np.where(posterior > 0, effects, heaviest), np.flatnonzero(posterior.any(axis=1))
        singly = any(piece.kernel.nests_effects for piece in self._pieces)
        size = 1 if singly else max(1, min(self._batch, 16 * self._batch // len(self._positions)))
        for k in range(0, len(used), size):
            nodes = used[k : k + size]
            yield posterior[nodes], [rows(order, effects[nodes[0] if singly else nodes]) for rows in held]

    def _scores(self, found: list[Rows], shares: Floats, varying_only: bool = False) -> Floats:
        """Nodes by positions by groups. What is the same at every node adds nothing to a variance."""
        scores = np.zeros((len(shares), len(self._positions), len(self._rows)))
        for piece, rows in zip(self._pieces, found, strict=True):
            singly = any(other.kernel.nests_effects for other in self._pieces)
            for slot, slope in zip(rows.slots, rows.first, strict=True):
                if slope.ndim > 1 or singly or not varying_only:
                    places = np.searchsorted(self._positions, slot.positions)
                    scores[:, places] += piece.gather(slot.jacobian() * slope[..., None, :])
        return scores


def _sum_over_nodes(weights: Floats, values: Floats) -> Floats:
    summed: Floats = (
        np.einsum("qn,qn->n", weights, values) if values.ndim > 1 else weights.sum(axis=0) * values
    )
    return summed

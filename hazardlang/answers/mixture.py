"""Averaging survival curves: the mixture's S is the mean of its members', and H and h follow."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.kernel.kernel import Kernel


@dataclass(frozen=True)
class Term:
    """`value` is draws by cohorts by members. `pull` sums the members' gradients with given weights."""

    value: Floats
    pull: Callable[[Floats | None], Floats] | None = None

    def alone(self) -> Floats:
        """The jet, where each cohort has one member."""
        return self.value[..., 0] if self.pull is None else np.vstack([self.value[..., 0], self.pull(None)])


def of_rows(kernel: Kernel, points: Floats, sloped: bool, shape: tuple[int, int]) -> Term:
    if not sloped:
        return Term(kernel.values(points[0] if len(points) == 1 else points).reshape(len(points), *shape))
    rows = kernel.at(points[0], 1)

    def pull(weights: Floats | None) -> Floats:
        gradient = np.zeros((points.shape[1], shape[0]))
        if weights is not None and shape[0] == 1:
            gradient[kernel.positions, 0] = rows.pull(weights.ravel())
            if np.isfinite(gradient).all():
                return gradient
        gradient[kernel.positions] = _weighted(rows.jacobian().reshape(-1, *shape), weights)
        return gradient

    return Term(rows.value.reshape(1, *shape), pull)


def of_jets(jets: Floats, sloped: bool) -> Term:
    return Term(jets[:1], lambda weights: _weighted(jets[1:], weights)) if sloped else Term(jets)


def _weighted(values: Floats, weights: Floats | None) -> Floats:
    """A member with no weight counts for nothing, even where its own value has overflowed."""
    if weights is None:
        return values[..., 0]
    total: Floats = np.einsum("...m,...m->...", values, weights)
    return total if np.isfinite(total).all() else np.where(weights == 0, 0, values * weights).sum(axis=-1)


def _normalised(logs: Floats) -> tuple[Floats, Floats]:
    """Shares that add up to 1, and the log of what they added up to."""
    top = logs.max(axis=-1, keepdims=True)
    shares = np.where(logs == top, 1, np.exp(logs - top))
    total = shares.sum(axis=-1, keepdims=True)
    return shares / total, (top + np.log(total))[..., 0]


def mix(mass: Term, spent: Term, rate: Term | None = None) -> list[Floats]:
    """From each member's log share, H and h to the jets of the same for the whole.

    The whole can be a member in its turn, which lets a large cohort be mixed in blocks.
    """
    before, whole_mass = _normalised(mass.value)
    lost = np.expm1(-spent.value)
    failed = -_weighted(lost, before)
    whole_spent = -np.log1p(-failed)
    if not (failed < 0.99).all():
        after, left = _normalised(mass.value - spent.value)
        whole_spent = np.where(failed < 0.99, whole_spent, whole_mass - left)
    elif rate or spent.pull:
        after = before * np.exp(whole_spent[..., None] - spent.value)
    values = [np.broadcast_to(whole_mass, failed.shape), whole_spent]
    if rate:
        values.append(_weighted(rate.value, after))
    if spent.pull is None:
        return values
    slopes = [0 * (own := spent.pull(after)), own]
    if mass.pull:
        slopes = [mass.pull(before), own + mass.pull(before - after)]
    if rate and rate.pull:
        excess = np.where(after == 0, 0, after * (rate.value - values[2][..., None]))
        slopes.append(rate.pull(after) - spent.pull(excess) + (mass.pull(excess) if mass.pull else 0))
    return [np.vstack(parts) for parts in zip(values, slopes, strict=True)]

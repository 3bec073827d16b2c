"""Choosing coordinates in which the posterior is close to a standard normal."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.diagnostics import Diagnostic, FitError, listing
from hazardlang.estimate.penalty import PriorTerm
from hazardlang.ir.simplify import simplify
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.quadrature import FINEST_LEVEL
from hazardlang.targets.pymc.conjugate import find_conjugates
from hazardlang.targets.pymc.density import Density
from hazardlang.targets.pymc.layers import MOST_DENSE, choose_layers, free_centre_and_spread
from hazardlang.targets.pymc.overall import loosen
from hazardlang.targets.pymc.pilot import Pilot, spread_of
from hazardlang.targets.pymc.selection import selection_terms
from hazardlang.targets.pymc.terms import Term, add_up, likelihood_terms, prior_terms

_ROUNDS = 8
_QUADRATURE_ERROR = 1e-3  # in the log density, which is far below what sampling can resolve


class Geometry:
    """Call under `np.errstate(all="ignore")`."""

    def __init__(self, pilot: Pilot, priors: Sequence[PriorTerm]) -> None:
        self._pilot, self._priors, self._ledger = pilot, priors, pilot.problem.ledger
        cornered = any(prior.family.name == "Laplace" for prior in priors)
        self._curvature = _mean_curvature if cornered else _curvature
        self._prior_terms = prior_terms(self._ledger, priors)
        self.start = starting_point(pilot, priors)
        self._units = np.ones(len(self.start))
        self._units[: self._ledger.size] = 1 / np.linalg.norm(np.linalg.inv(pilot.spread), axis=0)

    def data_terms(self, level: int) -> list[Term]:
        bound, observations = self._pilot.problem.bound, self._pilot.problem.observations
        return [*likelihood_terms(bound, observations, level), *selection_terms(bound, observations, level)]

    def finer_level(self, level: int, points: Floats, error: float = _QUADRATURE_ERROR) -> int:
        """The first level of quadrature from this one on that the next agrees with at `points`."""
        problem, roles = self._pilot.problem, self._pilot.problem.observations.roles
        selects = self._ledger.random and (roles.entry is not None or roles.until is not None)
        before = None
        for finer in range(level, FINEST_LEVEL + 2) if problem.approximate or selects else ():
            terms = self.data_terms(finer)
            values = np.array([add_up(terms, point)[0] for point in points])
            if before is not None and not (np.abs(values - before) > error + 1e-13 * np.abs(values)).any():
                return finer - 1
            before = values
        if before is not None:
            cause = "an integral in the likelihood could not be computed accurately over the posterior"
            raise FitError(Diagnostic(cause, "write the model as H(t), or use tighter priors"))
        return level

    def density(self, level: int) -> Density:
        data, start, size = self.data_terms(level), self.start, self._ledger.size
        terms = [*data, *self._prior_terms]
        nearby = start + 0.1 * np.cos(np.arange(len(start))) * np.minimum(self._units, 1)
        conjugates = find_conjugates(self._ledger, self._priors, terms, [start, nearby])
        sampled = [prior for prior in self._priors if prior.positions[0] not in conjugates.positions]
        layers = choose_layers(self._ledger, sampled, start)
        layered = np.concatenate([np.empty(0, dtype=np.intp), *(layer.positions for layer in layers)])
        head = np.setdiff1d(np.arange(len(start)), np.concatenate([layered, conjugates.positions]))
        dense = head
        for layer in sorted(layers, key=lambda layer: len(layer.positions)):
            if len(dense) + len(layer.positions) <= MOST_DENSE:
                dense = np.concatenate([dense, layer.positions])
        spread, known = np.eye(len(dense)), head[head < size]
        # Given the others, the pilot's covariance is the inverse of this block of its precision.
        root = np.linalg.qr(np.linalg.inv(self._pilot.spread)[:, known], mode="r")
        spread[: len(known), : len(known)] = np.linalg.inv(root)
        origin = start.copy()
        origin[layered] = 0
        density = Density(terms, conjugates, layers, dense, np.setdiff1d(layered, dense), origin, spread)
        if not density.size:
            return density
        density = self._settle(density, head, data)
        self._require_proper(density)
        if len(loosened := loosen(density, head)) > len(layers):
            density = replace(density, layers=loosened)
            density = density.moved(_climb(density))
            density = density.moved(np.zeros(density.size), spread_of(self._curvature(density)))
        return density

    def _settle(self, density: Density, head: Ints, data: Sequence[Term]) -> Density:
        """Fits the layers to the data, climbs and whitens, until none of them changes much."""
        conjugates, centre, point = density.conjugates, np.zeros(density.size), self.start

        def slopes(free: Floats, integrated: bool) -> Floats:
            if integrated:
                conjugates.move_to_peak(free := free.copy())
            return add_up(data, free)[1]

        for attempt in range(_ROUNDS):
            refitted = replace(
                density, layers=[one.refit(slopes, point, head, self._units) for one in density.layers]
            )
            density = refitted if attempt < 3 and np.isfinite(refitted(centre)[0]) else density
            peak = _climb(density)
            spread = spread_of(self._curvature(density := density.moved(peak)))
            density = density.moved(centre, spread)
            point = density.free(centre)
            settled = np.abs(peak).max() < 0.5 and np.abs(spread - np.eye(len(spread))).max(initial=0) < 0.3
            if settled and (attempt > 1 or not density.layers):
                break
        if not np.isfinite(density(centre)[0]):
            cause = "the posterior density is zero or undefined at every starting value that was tried"
            raise FitError(Diagnostic(cause, "check that each prior's arguments stay valid: bound them"))
        return density

    def _require_proper(self, density: Density) -> None:
        """Along each parameter with a flat prior, the density must fall away on both sides."""
        flat = [k for prior in self._priors if prior.family.name == "Flat" for k in prior.positions.tolist()]
        centre, level = np.zeros(density.size), []
        for position in flat:
            (place,) = np.flatnonzero(density.dense == position)
            direction, error = centre.copy(), np.linalg.norm(density.spread[place])
            direction[: len(density.dense)] = density.spread[place] / error
            # Along a level ridge, the whitening grows until only rounding stops it.
            endless = error > 1e4 * np.linalg.norm(self._pilot.spread[position])
            if (
                endless
                or max(density(side * 100 * direction)[0] for side in (1, -1)) > density(centre)[0] - 5
            ):
                level.append(position)
        if level:
            names = listing([self._ledger.names[k] for k in level])
            raise FitError(
                Diagnostic(
                    f"the posterior is improper: the data do not bound {names}, "
                    "and a Flat prior does not either",
                    "give a proper prior, or none, for a weak default",
                    self._ledger.block_at(level[0]).declaration.span,
                ),
                status="not_identified",
            )


def starting_point(pilot: Pilot, priors: Sequence[PriorTerm]) -> Floats:
    """The pilot's fit, with each random effect at its centre."""
    ledger = pilot.problem.ledger
    point = np.concatenate([pilot.point, *(np.zeros(len(block.positions)) for block in ledger.random)])
    for prior in priors:
        if prior.block.random:
            centre = simplify(free_centre_and_spread(ledger, prior)[0])
            point[prior.positions] = Kernel(centre, prior.table, 0).values(point)
    return point


def _climb(density: Density) -> Floats:
    from scipy.optimize import minimize

    start = np.zeros(density.size)
    floor = density(start)[0]

    def descent(coordinates: Floats) -> tuple[float, Floats]:
        value, gradient = density(coordinates)
        # The line search backs away from a high value, but gives up at an infinite one.
        return (floor - value, -gradient) if value > floor - 1e3 else (1e3, coordinates)

    options = {"maxiter": 200, "gtol": 1e-3, "ftol": 1e-12}
    peak: Floats = minimize(descent, start, jac=True, method="L-BFGS-B", options=options).x
    return peak


def _curvature(density: Density) -> Floats:
    """By differences over a good part of a standard deviation."""
    size = len(density.dense)
    curvature = np.eye(size)
    for k in range(size):
        step = np.zeros(density.size)
        for step[k] in (0.3, 0.03, 1e-3, 1e-5, 1e-8):
            (above, ahead), (below, behind) = density(step), density(-step)
            bend = (behind - ahead)[:size] / (2 * step[k])
            if np.isfinite(above + below):
                curvature[k] = bend
                if bend[k] * step[k] ** 2 < 1:
                    break
    # No axis grows more than a hundredfold at once, so that a flat direction stays finite.
    return curvature + 1e-4 * np.eye(size)


def _mean_curvature(density: Density) -> Floats:
    """By regressing slopes on points round the mode, as a corner there has no curvature of its own."""
    size = len(density.dense)
    steps = np.zeros((50 + 10 * size, density.size))
    steps[:, :size] = np.random.default_rng(0).standard_normal((len(steps), size))
    bends = np.array([density(-step)[1] - density(step)[1] for step in steps])[:, :size] / 2
    # The steepest tenth may lie down a cliff.
    lengths = np.linalg.norm(bends, axis=1)
    usual = lengths <= np.quantile(lengths, 0.9)
    curvature: Floats = np.linalg.lstsq(steps[usual, :size], bends[usual])[0] + 1e-4 * np.eye(size)
    return curvature

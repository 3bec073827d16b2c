"""Drawing from the posterior: more carefully or for longer, until the chains can be trusted."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from hazardlang import progress
from hazardlang.arrays import Floats
from hazardlang.bind.ledger import Ledger
from hazardlang.bind.observations import evenly
from hazardlang.diagnostics import Diagnostic, FitError, UsageError, counted, listing
from hazardlang.estimate.posterior import Posterior, Sampling, convergence
from hazardlang.estimate.problem import Problem
from hazardlang.estimate.validity import check_fitted_curve
from hazardlang.limits import DRAWN_VALUES
from hazardlang.targets.pymc.chains import Chains, Plan, run_chains
from hazardlang.targets.pymc.defaults import all_priors
from hazardlang.targets.pymc.density import Density
from hazardlang.targets.pymc.geometry import Geometry
from hazardlang.targets.pymc.labels import inference_data, with_effects
from hazardlang.targets.pymc.loo import Loo, leave_one_out
from hazardlang.targets.pymc.pilot import Pilot, fit_pilot, spread_of

if TYPE_CHECKING:
    from hazardlang.fit import Fit

_ACCEPTANCES = (0.85, 0.95, 0.99, 0.998)
_MOST_EXTENSIONS, _FEWEST_DRAWS, _MOST_DRAWS = 4, 10, 16_000
_RHAT, _ESS = 1.01, 400
_WANTED_ESS = 600  # with fewer, a standard deviation is still rough
_APART = 1.2  # an R-hat that no shortage of draws explains
_FEW_DIVERGENCES = 5e-4


@dataclass(frozen=True)
class _Run:
    chains: Chains
    rhat: Floats
    ess: Floats


def _shortfall(rhat: Floats, ess: Floats) -> float:
    """By what factor the draws are too few."""
    worst = float(np.max([(rhat - 1) / (_RHAT - 1), _WANTED_ESS / ess], initial=0))
    return math.inf if math.isnan(worst) else worst


class _Schedule:
    """The plan of the next run. Smaller steps and more draws each have their own allowance of retries."""

    def __init__(self, sampling: Sampling, density: Density) -> None:
        positions, self._care = len(density.origin), int(bool(density.layers))
        chains, draws = _lengths(sampling, positions)
        self.plan = Plan(chains, sampling.tune or 200 + 100 * self._care, draws, _ACCEPTANCES[self._care], 8)
        self.retried, self._tune, self._extensions = False, sampling.tune or 600, 0
        self._longest = sampling.draws or min(_MOST_DRAWS, DRAWN_VALUES // (chains * positions))

    def retry(self, draws: int | None = None) -> None:
        self.retried, draws = True, draws or self.plan.draws
        self.plan = Plan(self.plan.chains, self._tune, draws, _ACCEPTANCES[self._care], 10)

    def shorten_steps(self) -> bool:
        if self._care + 1 == len(_ACCEPTANCES):
            return False
        self._care += 1
        self.retry()
        return True

    def extend(self, shortfall: float) -> bool:
        if shortfall <= 1 or self.plan.draws >= self._longest or self._extensions == _MOST_EXTENSIONS:
            return False
        self._extensions += 1
        self.retry(min(math.ceil(self.plan.draws * min(1.5 * shortfall, 4) / 100) * 100, self._longest))
        return True


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings(), np.errstate(all="ignore"), threadpool_limits(1, "blas"):
        # ArviZ announces its next version on import, and suspects any array with more chains than draws.
        warnings.filterwarnings("ignore", module="arviz|nutpie")
        yield


def sample_posterior(problem: Problem, sampling: Sampling, answer: Callable[[Posterior], Fit]) -> Fit:
    """Raises FitError rather than return chains that cannot be trusted.

    `answer` makes a fit of the draws. If one of its reports mixes slowly, the chains are run for longer.
    """
    random = np.random.default_rng(sampling.seed)
    _lengths(sampling, with_effects(problem.ledger).size)
    with _quietly():
        progress.update("finding the posterior's shape")
        pilot = fit_pilot(problem.bound, problem.observations)
        priors, spelt = all_priors(pilot)
        geometry = Geometry(pilot, priors)
        level, density = _accurate(geometry, geometry.finer_level(0, geometry.start[None]), random)
        schedule = _Schedule(sampling, density)
        while True:
            run, density = _sample(density, schedule, random)
            notes = [*_judge(problem.ledger, run, sampling)]
            points = run.chains.draws.reshape(-1, run.chains.draws.shape[-1])
            if (finer := geometry.finer_level(level, points[evenly(len(points), 12)])) > level:
                level, density = _accurate(geometry, finer, random)
                continue
            notes += [*pilot.notes, *_check_curves(pilot, points[:, : problem.ledger.size])]
            fit = answer(_posterior(problem, run.chains, level, spelt, notes))
            shown = [*fit.params.values(), *fit.reports.values()]
            rhat, ess = np.reshape([(one.rhat, one.ess) for one in shown if one.rhat and one.ess], (-1, 2)).T
            if not schedule.extend(_shortfall(rhat, ess)):
                return fit


def _accurate(geometry: Geometry, level: int, random: np.random.Generator) -> tuple[int, Density]:
    """At the first level of quadrature from this one on that is fine enough around the mode."""
    while True:
        density = geometry.density(level)
        around = [density.free(z) for z in random.standard_normal((6, density.size))]
        if (finer := geometry.finer_level(level, np.array(around))) == level:
            return level, density
        level = finer


def _posterior(
    problem: Problem, chains: Chains, level: int, priors: dict[str, str], notes: list[str]
) -> Posterior:
    loo = leave_one_out(problem.bound, problem.observations, chains.draws, level)
    return Posterior(
        chains.draws,
        loo.loglik,
        chains.divergences,
        loo.summary,
        priors,
        (*notes, *_remarks(problem, loo)),
        inference_data(problem.ledger, chains.draws, chains.statistics, loo, problem.observations.last_seen),
        loo.pointwise,
        loo.counts,
    )


def _lengths(sampling: Sampling, positions: int) -> tuple[int, int]:
    """Chains, and draws in each. The more R-hats there are, the longer it takes for all to be low."""
    chains = sampling.chains or 4
    draws = sampling.draws or max(500, math.ceil((4_000 if positions <= 300 else 6_000) / chains))
    if draws < _FEWEST_DRAWS:
        raise UsageError(
            Diagnostic(f"draws must be at least {_FEWEST_DRAWS} to check the chains, but is {draws}")
        )
    if chains * draws * positions > DRAWN_VALUES:
        raise UsageError(
            Diagnostic(
                f"{chains * draws:,} draws of {positions:,} parameters and effects are more than "
                f"the limit of {DRAWN_VALUES:,} values",
                "ask for fewer --draws, or use --method map, which integrates random effects out",
            )
        )
    return chains, draws


def _sample(density: Density, schedule: _Schedule, random: np.random.Generator) -> tuple[_Run, Density]:
    """The last run, and the density that it ran on."""
    while True:
        retried = schedule.retried
        found = run_chains(density, schedule.plan, random, "sampling again" if retried else "sampling")
        progress.update("checking the chains")
        run = _Run(found, *convergence(found.draws))
        careful = bool(found.divergences) and schedule.shorten_steps()
        if not (run.rhat <= _APART).all() and found.draws.shape[1] >= 100:
            if retried:
                return run, density
            schedule.retry()
        elif schedule.extend(_shortfall(run.rhat, run.ess)) or careful:
            density = _whiten(density, found.coordinates)
        else:
            return run, density


def _whiten(density: Density, coordinates: Floats) -> Density:
    """By the draws themselves, which know the posterior better than its mode does."""
    dense = np.concatenate([*coordinates])
    if not 0 < 50 * dense.shape[1] <= len(dense):
        return density
    spread = np.linalg.inv(spread_of(np.atleast_2d(np.cov(dense.T)))).T.astype(np.float64)
    moved = density.moved(np.append(np.median(dense, axis=0), np.zeros(len(density.loose))), spread)
    return moved if np.isfinite(moved(np.zeros(density.size))[0]) else density


def _judge(ledger: Ledger, run: _Run, sampling: Sampling) -> Iterator[str]:
    """Raises FitError, or yields notes. Chains that the user kept short need only agree."""
    names = with_effects(ledger).names
    divergences, (chains, draws, _) = run.chains.divergences, run.chains.draws.shape
    doubtful = ~((run.rhat <= _RHAT) & (run.ess >= _ESS))
    worst = int(np.argmax(np.where(doubtful, np.nan_to_num(run.rhat, nan=np.inf), 0)))
    finding = f"{names[worst]} has an R-hat of {run.rhat[worst]:.3f} and {run.ess[worst]:.0f} effective draws"
    span = ledger.block_at(worst).declaration.span
    if doubtful.any() and (sampling.draws is None or (draws >= 100 and not run.rhat[worst] <= _APART)):
        raise FitError(
            Diagnostic(
                f"the chains do not agree on {listing([names[k] for k in np.flatnonzero(doubtful)], 4)}: "
                f"after {draws:,} draws each, {finding}",
                "the posterior may have several modes or a long ridge: order components with bounds, "
                "tighten the priors, or drop a parameter",
                span,
            )
        )
    if divergences > max(1, _FEW_DIVERGENCES * chains * draws):
        suspect = _where_divergent(run)
        raise FitError(
            Diagnostic(
                f"{divergences:,} of {chains * draws:,} draws diverged even with small steps, mostly at "
                f"extreme values of {names[suspect]}, so part of the posterior may have been missed",
                "bound the parameters so that the hazard is always valid, or tighten the priors",
                ledger.block_at(suspect).declaration.span,
            )
        )
    if divergences:
        yield f"{counted(divergences, 'draw')} of {chains * draws:,} diverged, even with small steps."
    if doubtful.any():
        yield f"These draws are too few to rely on: {finding}. Leave out --draws to get enough."


def _where_divergent(run: _Run) -> int:
    ranks = run.chains.draws.reshape(-1, run.chains.draws.shape[-1]).argsort(axis=0).argsort(axis=0)
    return int(
        np.abs(ranks[run.chains.statistics["diverging"].ravel()].mean(axis=0) - len(ranks) / 2).argmax()
    )


def _check_curves(pilot: Pilot, points: Floats) -> list[str]:
    """The curve must be a survival curve at the centre of the posterior."""
    problem = pilot.problem
    working = problem.basis.to_working(points)
    # The draw nearest to the middle is a real curve, which an average of a curved ridge need not be.
    middle = np.argmin((((working - np.median(working, axis=0)) / working.std(axis=0)) ** 2).sum(axis=1))
    return check_fitted_curve(problem, working[middle])


def _remarks(problem: Problem, loo: Loo) -> Iterator[str]:
    roles = problem.observations.roles
    if high := int(loo.summary["high_k"]):
        yield f"LOO is rough: for {counted(high, loo.unit)}, the Pareto k is above 0.7."
    if roles.weight is not None:
        yield "Weights are scaled to a mean of 1. The posterior has no sandwich correction for them."
    if roles.cluster is not None:
        yield "Under bayes, `cluster` only sets what LOO leaves out. To widen the intervals, use `random`."

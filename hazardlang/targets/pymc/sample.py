"""Drawing from the posterior: more carefully or for longer, until the chains can be trusted."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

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
from hazardlang.targets.pymc.chains import Chains, Plan, run_chains
from hazardlang.targets.pymc.defaults import all_priors
from hazardlang.targets.pymc.density import Density
from hazardlang.targets.pymc.geometry import Geometry
from hazardlang.targets.pymc.labels import inference_data, with_effects
from hazardlang.targets.pymc.loo import Loo, leave_one_out
from hazardlang.targets.pymc.pilot import Pilot, fit_pilot, spread_of

_ACCEPTANCES = (0.85, 0.95, 0.99, 0.998)
_MOST_RUNS, _FEWEST_DRAWS, _MOST_DRAWS = 5, 10, 16_000
MOST_VALUES = 150_000_000
_RHAT, _ESS = 1.01, 400
# Reports are checked later, so the parameters must clear the bar with room to spare.
_WANTED_RHAT, _WANTED_ESS = 1.007, 600
_APART = 1.2  # an R-hat that no shortage of draws explains
_FEW_DIVERGENCES = 5e-4


@dataclass(frozen=True)
class _Run:
    chains: Chains
    rhat: Floats
    ess: Floats

    @property
    def shortfall(self) -> float:
        """By what factor the draws are too few."""
        # Of many R-hats some are high by chance, which says nothing of the reports.
        wanted = _WANTED_RHAT if len(self.rhat) <= 20 else _RHAT
        worst = float(np.max([(self.rhat - 1) / (wanted - 1), _WANTED_ESS / self.ess]))
        return math.inf if math.isnan(worst) else worst


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings(), np.errstate(all="ignore"), threadpool_limits(1, "blas"):
        # ArviZ announces its next version on import, and suspects any array with more chains than draws.
        warnings.filterwarnings("ignore", module="arviz|nutpie")
        yield


def sample_posterior(problem: Problem, sampling: Sampling) -> Posterior:
    """Raises FitError rather than return chains that cannot be trusted."""
    bound, observations, ledger = problem.bound, problem.observations, problem.ledger
    random = np.random.default_rng(sampling.seed)
    _lengths(sampling, with_effects(ledger).size)
    with _quietly():
        progress.update("finding the posterior's shape")
        pilot = fit_pilot(bound, observations)
        priors, spelt = all_priors(pilot)
        geometry = Geometry(pilot, priors)
        level = geometry.finer_level(0, geometry.start[None])
        while True:
            density = geometry.density(level)
            around = [density.free(z) for z in random.standard_normal((6, density.size))]
            if (finer := geometry.finer_level(level, np.array(around))) == level:
                run = _sample(density, sampling, random)
                notes = [*_judge(ledger, run, sampling)]
                points = run.chains.draws.reshape(-1, run.chains.draws.shape[-1])
                if (finer := geometry.finer_level(level, points[evenly(len(points), 12)])) == level:
                    break
            level = finer
        notes += [*pilot.notes, *_check_curves(pilot, points[:, : ledger.size])]
        loo = leave_one_out(bound, observations, run.chains.draws, level)
        notes += _remarks(problem, loo)
        idata = inference_data(ledger, run.chains.draws, run.chains.statistics, loo, observations.last_seen)
    return Posterior(
        run.chains.draws,
        loo.loglik,
        run.chains.divergences,
        loo.summary,
        spelt,
        (*notes,),
        idata,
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
    if chains * draws * positions > MOST_VALUES:
        raise UsageError(
            Diagnostic(
                f"{chains * draws:,} draws of {positions:,} parameters and effects are more than "
                f"the limit of {MOST_VALUES:,} values",
                "ask for fewer --draws, or use --method map, which integrates random effects out",
            )
        )
    return chains, draws


def _sample(density: Density, sampling: Sampling, random: np.random.Generator) -> _Run:
    (chains, draws), care = _lengths(sampling, len(density.origin)), int(bool(density.layers))
    longest = min(_MOST_DRAWS, MOST_VALUES // (chains * len(density.origin)))
    plan = Plan(chains, sampling.tune or 200 + 100 * care, draws, _ACCEPTANCES[care], 8)
    for attempt in range(_MOST_RUNS):
        found = run_chains(density, plan, random, "sampling again" if attempt else "sampling")
        progress.update("checking the chains")
        run = _Run(found, *convergence(found.draws))
        apart = not (run.rhat <= _APART).all() and draws >= 100
        extendable = sampling.draws is None and plan.draws < longest
        if found.divergences and care + 1 < len(_ACCEPTANCES):
            care += 1
        elif not (apart or (run.shortfall > 1 and extendable)):
            break
        if apart and attempt:
            break
        if run.shortfall > 1 and extendable and not apart:
            needed = math.ceil(plan.draws * min(1.5 * run.shortfall, 4) / 100) * 100
            plan = replace(plan, draws=min(needed, longest))
        plan = replace(plan, tune=sampling.tune or 600, acceptance=_ACCEPTANCES[care], depth=10)
        density = density if apart else _whiten(density, found.coordinates)
    return run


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

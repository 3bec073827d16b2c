"""A verified maximum with its uncertainty."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from hazardlang.arrays import Floats, Ints, Mask
from hazardlang.bind.resolve import refuse
from hazardlang.diagnostics import Diagnostic, FitError, counted
from hazardlang.estimate.explain import describe_runaway, explain, involved_parameters
from hazardlang.estimate.objective import one_blas_thread
from hazardlang.estimate.problem import Problem
from hazardlang.estimate.search import Found, search
from hazardlang.estimate.validity import check_fitted_curve
from hazardlang.estimate.verify import Peak, Trouble

_CLOSE_RIVAL = 3.0
_TOO_FEW_CLUSTERS, _FEW_CLUSTERS = 5, 30


@dataclass(frozen=True)
class Estimate:
    """On the ledger's free scale. The covariance is `spread @ spread.T`.

    Keeping the factor keeps variances exact where the covariance itself would cancel, as it does
    with a timestamp for a covariate. A parameter that is `held` on a bound has no spread.
    `effects` has each group's conditional mean and standard deviation, in two rows, on the declared scale.
    """

    point: Floats
    spread: Floats
    held: Mask
    loglik: float
    robust: bool = False
    notes: tuple[str, ...] = ()
    effects: Floats | None = None
    quadrature: int = 0


def find_peak(problem: Problem) -> tuple[Peak, Found]:
    """Raises FitError unless there is a verified maximum."""
    with one_blas_thread() if problem.size > 10_000 and problem.ledger.size < 100 else nullcontext():
        found = search(problem)
    if isinstance(found.best, Trouble):
        error = explain(problem, found.best, found.terrain)
        if found.best.status != "not_identified":
            # A search that left the survival models behind is better explained by that.
            check_fitted_curve(problem, found.best.summit.point)
        raise error
    return found.best, found


def estimate_at(problem: Problem, peak: Peak, found: Found) -> Estimate:
    point, spread, roles = peak.summit.point, peak.spread, problem.observations.roles
    notes = [*check_fitted_curve(problem, point), *_rivals(problem, peak, found)]
    _require_representable(problem, peak)
    robust = roles.weight is not None or roles.cluster is not None
    if robust:
        clusters = _clusters(problem)
        if clusters is not None and clusters.max() + 1 < _FEW_CLUSTERS:
            notes.append(
                f"With only {clusters.max() + 1} clusters, sandwich standard errors tend to be too small."
            )
        middle = problem.likelihood(found.level).score_variance(point, clusters, roles.count)
        strengths, axes = np.linalg.eigh(spread.T @ middle @ spread)
        spread = spread @ axes * np.sqrt(np.abs(strengths))
    loglik = problem.likelihood(found.level)(point, 0).value if problem.penalties else peak.summit.value
    free_spread = problem.basis.to_free(spread.T).T
    effects = problem.effects(point, found.level)
    return Estimate(
        problem.basis.to_free(point),
        free_spread,
        ~peak.summit.moving,
        loglik * problem.weight_scale,
        robust,
        tuple(notes),
        effects,
        found.level,
    )


def _require_representable(problem: Problem, peak: Peak) -> None:
    for positions, _ in problem.ledger.bounded:
        for position in positions[
            (np.abs(peak.summit.point[positions]) > 690) & peak.summit.moving[positions]
        ]:
            power = peak.summit.point[position] / np.log(10)
            raise FitError(
                Diagnostic(
                    f"{problem.ledger.names[position]} would be about 1e{power:+.0f}, beyond what a "
                    "number can hold",
                    "subtract a typical value from the covariates, as in (year - 2000), or estimate its "
                    "log instead",
                    problem.ledger.block_at(position).declaration.span,
                )
            )


def _clusters(problem: Problem) -> Ints | None:
    labels = problem.cluster_labels()
    if labels is None:
        return None
    distinct, codes = np.unique(labels, return_inverse=True)
    # The clusters' scores sum to zero, so a handful of them can make a standard error all but vanish.
    if len(distinct) <= min(problem.ledger.size, _TOO_FEW_CLUSTERS):
        observe = problem.bound.model.observe
        written = observe.get("cluster") or observe["weight"]
        refuse(
            written.span,
            f"{counted(len(distinct), 'cluster')} cannot give sandwich standard errors for "
            f"{counted(problem.ledger.size, 'parameter')}",
            "with so few, make them a term of a `linear` instead",
        )
    return codes


def _rivals(problem: Problem, peak: Peak, found: Found) -> list[str]:
    notes, best = [], peak.summit.value
    for other in found.others:
        gap = best - other.summit.value
        if isinstance(other, Peak) and 1e-4 < gap < _CLOSE_RIVAL:
            notes.append(f"Another maximum is close: its log-likelihood is only {gap:.3g} lower.")
        elif isinstance(other, Trouble) and other.status == "no_maximum" and gap < -1e-4:
            runaway = describe_runaway(problem, other, *involved_parameters(problem, other, found.terrain))
            notes.append(
                f"This is the best maximum inside the bounds. The likelihood gets higher as {runaway}, "
                "with no maximum there."
            )
    return [*dict.fromkeys(notes)][:3]

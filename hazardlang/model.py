"""The whole pipeline: from text to a checked model, with data to a likelihood, and on to a fit."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, get_args

from hazardlang import progress
from hazardlang.answers.quantity import check_level
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.census import take_census
from hazardlang.bind.covariates import require_compared_values, require_finite
from hazardlang.bind.facts import Facts
from hazardlang.bind.observations import Observations, observe
from hazardlang.bind.selection import columns_used
from hazardlang.check import CheckedModel, check, read_source
from hazardlang.data import read
from hazardlang.diagnostics import Diagnostic, Source, UsageError, listing
from hazardlang.estimate.estimate import Estimate, estimate_at, find_peak
from hazardlang.estimate.marginal import pose
from hazardlang.estimate.posterior import Posterior, Sampling
from hazardlang.fit import Fit, Intervals, Method

if TYPE_CHECKING:
    from hazardlang.targets.autograd.objective import AutogradObjective

TARGETS = ("autograd", "pymc", "latex")


def load(path: str | os.PathLike[str], observe: str | None = None) -> Model:
    """Read and check a model file. `observe` overrides its roles, as in "time = T, event = E"."""
    return Model(read_source(path), observe)


def compile(source: str, observe: str | None = None) -> Model:
    """Check the text of a model."""
    return Model(Source("<model>", source), observe)


class Model:
    """A checked model. It holds no data, and can be fitted any number of times."""

    def __init__(self, source: Source, observe: str | None = None) -> None:
        self.checked: CheckedModel = check(source, observe)
        self._last_bound: BoundModel | None = None

    def __repr__(self) -> str:
        return self.checked.source.text

    def fit(
        self,
        data: object,
        method: Method = "mle",
        *,
        drop_missing: bool = False,
        observe: str | None = None,
        level: float = 0.95,
        intervals: Intervals = "wald",
        seed: int | None = None,
        draws: int | None = None,
        tune: int | None = None,
        chains: int | None = None,
        scheduler: str | None = None,
    ) -> Fit:
        """Fit to a path, a data frame or a dict of arrays. Raises HazardError rather than answer wrongly."""
        _check_options(method, level, intervals, {"draws": draws, "tune": tune, "chains": chains}, seed)
        model = self if observe is None else Model(self.checked.source, observe)
        if intervals == "profile":
            from hazardlang.answers.profile import check_profile

            check_profile(model.checked)
        with progress.shown():
            if scheduler is not None or type(data).__module__.startswith("dask"):
                from hazardlang.spread import pose_on_cluster

                problem, census = pose_on_cluster(model.checked, data, method, drop_missing, scheduler)
            else:
                bound, observations = model.bind(data, drop_missing, with_priors=method != "mle")
                problem, census = pose(bound, observations), take_census(observations)
            if model.checked.reports:
                from hazardlang.answers.reports import check_reports

                check_reports(problem.bound)

            def answer(result: Estimate | Posterior) -> Fit:
                fit = Fit(problem.bound, result, census, method, level, intervals, problem)
                _ = fit.params, fit.reports
                return fit

            if method == "bayes":
                from hazardlang.targets.pymc.sample import sample_posterior

                return sample_posterior(problem, Sampling(draws, tune, chains, seed), answer)
            if method == "map":
                from hazardlang.estimate.penalty import prior_penalties

                problem.penalties = prior_penalties(problem)
            return answer(estimate_at(problem, *find_peak(problem)))

    def bind(
        self, data: object, drop_missing: bool = False, with_priors: bool = False
    ) -> tuple[BoundModel, Observations]:
        """Read the rows, and learn from them the levels, knots and bounds that make the ledger."""
        observations = observe(
            self.checked, read(data, columns_used(self.checked), self.checked.ids), drop_missing
        )
        bound = self._bound_to(Facts(observations), with_priors)
        require_finite(bound, observations, observations.table(bound.facts))
        require_compared_values(bound)
        return bound, observations

    def _bound_to(self, facts: Facts, with_priors: bool) -> BoundModel:
        """Resampled data has the same levels, so a bootstrap's fits share one ledger."""
        last = self._last_bound
        if last and last.with_priors == with_priors:
            names = last.facts.columns() or []
            if all(facts.column(name) == last.facts.column(name) for name in names):
                return last.over(facts)
        bound = BoundModel(self.checked, facts, with_priors)
        if facts.columns() is not None:
            _ = bound.curve
            self._last_bound = bound.over(Facts(known={**facts.known}))
        return bound

    def simulate(
        self,
        values: Mapping[str, Any],
        data: object = None,
        *,
        n: int | None = None,
        censor: float | str | None = None,
        dropout: float | None = None,
        seed: int | None = None,
    ) -> Any:
        """Event times from the model at the given parameter values, as a pandas DataFrame."""
        from hazardlang.answers.synthetic import simulate_model

        return simulate_model(
            self.checked, values, data, n=n, censor=censor, dropout=dropout, seed=seed
        ).to_pandas()

    def to_autograd(self, data: object, *, drop_missing: bool = False) -> AutogradObjective:
        """The log-likelihood on the declared scale, as a function that autograd differentiates."""
        from hazardlang.targets.autograd.objective import AutogradObjective

        return AutogradObjective(pose(*self.bind(data, drop_missing)))

    def to_pymc(self, data: object, *, drop_missing: bool = False) -> Any:
        """A `pm.Model` with the model's own names, dims and coords."""
        from hazardlang.targets.pymc.build import build_model

        return build_model(pose(*self.bind(data, drop_missing, with_priors=True)))

    def emit(self, target: str = "autograd") -> str:
        """Source code for `autograd` or `pymc`, or the equations in `latex`."""
        _require_one_of("target", target, TARGETS)
        if target == "latex":
            from hazardlang.present.latex import to_latex

            return to_latex(self.checked)
        from hazardlang.emit import emit_module

        return emit_module(self.checked, target)


def _require_one_of(option: str, value: str, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise UsageError(Diagnostic(f"{option} cannot be {value!r}", f"use {listing(allowed, last='or')}"))


def _check_options(
    method: str, level: float, intervals: str, sizes: Mapping[str, int | None], seed: int | None
) -> None:
    _require_one_of("method", method, get_args(Method))
    _require_one_of("intervals", intervals, get_args(Intervals))
    check_level(level)
    if method == "bayes" and intervals == "profile":
        raise UsageError(
            Diagnostic("profile intervals need a maximum, and `bayes` gives a posterior", "leave them out")
        )
    if seed is not None and seed < 0:
        raise UsageError(Diagnostic(f"seed must not be negative, but is {seed}"))
    for option, size in sizes.items():
        if size is not None and method != "bayes":
            raise UsageError(Diagnostic(f"{option} is an option of sampling", "add --method bayes"))
        if size is not None and size < 1:
            raise UsageError(Diagnostic(f"{option} must be at least 1, but is {size}"))

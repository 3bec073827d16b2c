"""Running nutpie's NUTS on a density."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hazardlang import progress
from hazardlang.arrays import Floats
from hazardlang.diagnostics import Diagnostic, FitError
from hazardlang.targets.pymc.density import Density
from hazardlang.targets.pymc.workers import Report, run_jobs

_BAR = 24
_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "lp": "logp",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "tree_depth": "depth",
    "acceptance_rate": "mean_tree_accept",
}


@dataclass(frozen=True)
class Plan:
    chains: int
    tune: int
    draws: int
    acceptance: float
    depth: int


@dataclass(frozen=True)
class Chains:
    """Arrays are chains by draws. `draws` are on the free scale, and `statistics` have ArviZ's names.

    `coordinates` are the density's dense ones.
    """

    draws: Floats
    coordinates: Floats
    statistics: Mapping[str, Any]

    @property
    def divergences(self) -> int:
        return int(self.statistics["diverging"].sum())


def run_chains(density: Density, plan: Plan, random: np.random.Generator, doing: str) -> Chains:
    def show(share: float) -> None:
        progress.update(f"{doing} [{'#' * int(_BAR * share):<{_BAR}}] {share:.0%}")

    importlib.import_module("nutpie")  # once, and not in each worker
    chains = run_jobs([partial(_chain, density, plan, own) for own in random.spawn(plan.chains)], show)
    stacked = {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}
    return Chains(stacked.pop("draws"), stacked.pop("coordinates"), stacked)


def _chain(density: Density, plan: Plan, random: np.random.Generator, report: Report) -> dict[str, Any]:
    if density.size:
        trace = _nuts(density, plan, int(random.integers(2**31)), report)
        coordinates = trace["posterior"]["z"].values[0]
        statistics = {ours: trace["sample_stats"][theirs].values[0] for ours, theirs in _STATISTICS.items()}
    else:
        coordinates, statistics = np.empty((plan.draws, 0)), {"diverging": np.zeros(plan.draws, np.bool_)}
    draws = np.array([density.free(z, random) for z in coordinates])
    return {"draws": draws, "coordinates": coordinates[:, : len(density.dense)], **statistics}


def _nuts(density: Density, plan: Plan, seed: int, report: Report) -> Any:
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    done = 0

    def log_density(coordinates: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):
            return density(coordinates)

    def keep(coordinates: Floats) -> dict[str, Floats]:
        nonlocal done
        done += 1
        return {"z": coordinates.copy()}

    def scatter(seed: int) -> Floats:
        """A start that is spread as widely as the posterior, unless that lands far down a cliff."""
        start = np.random.default_rng(seed).standard_normal(density.size)
        floor = log_density(0 * start)[0] - 10 - 2 * density.size
        while not log_density(start)[0] > floor:
            start /= 2
        return start

    layout = [np.dtype(np.float64)], [(density.size,)], ["z"]
    model = from_pyfunc(
        density.size, lambda: log_density, lambda *seeds: keep, *layout, make_initial_point_fn=scatter
    )
    sampler = nutpie.sample(
        model,
        chains=1,
        tune=plan.tune,
        draws=plan.draws,
        target_accept=plan.acceptance,
        maxdepth=plan.depth,
        seed=seed,
        save_warmup=False,
        progress_bar=False,
        # When it blocks, nutpie answers Ctrl-C with the draws so far.
        blocking=False,
    )
    try:
        while True:
            try:
                return sampler.wait(timeout=0.2)
            except TimeoutError:
                report(done / (plan.tune + plan.draws))
    except BaseException as error:
        sampler.cancel()
        if "initialization points failed" in str(error):
            cause = "the chains could not start: the posterior is flat or undefined around its highest point"
            raise FitError(Diagnostic(cause, "give proper priors, and bound the parameters")) from None
        raise

"""Running nutpie's NUTS on a density."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hazardlang import progress
from hazardlang.arrays import Floats
from hazardlang.estimate.objective import cores
from hazardlang.targets.pymc.density import Density

_BAR = 24
_ROWS_FOR_THREADS = 12_000  # with fewer, chains in threads only queue for the interpreter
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
    """`coordinates` are chains by draws by the density's. `statistics` have ArviZ's names."""

    coordinates: Floats
    statistics: Mapping[str, Any]

    @property
    def divergences(self) -> int:
        return int(self.statistics["diverging"].sum())


def run_chains(density: Density, plan: Plan, random: np.random.Generator, doing: str) -> Chains:
    shape = (plan.chains, plan.draws)
    if not density.size:
        return Chains(np.empty((*shape, 0)), {"diverging": np.zeros(shape, dtype=np.bool_)})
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

    def recorder(*seeds: int) -> Callable[[Floats], dict[str, Floats]]:
        return keep

    model = from_pyfunc(
        density.size,
        lambda: log_density,
        recorder,
        [np.dtype(np.float64)],
        [(density.size,)],
        ["z"],
        make_initial_point_fn=scatter,
    )
    heavy = max(term.kernel.size for term in density.terms) >= _ROWS_FOR_THREADS / 2
    sampler = nutpie.sample(
        model,
        chains=plan.chains,
        tune=plan.tune,
        draws=plan.draws,
        target_accept=plan.acceptance,
        maxdepth=plan.depth,
        seed=int(random.integers(2**31)),
        cores=min(cores(), plan.chains) if heavy else 1,
        save_warmup=False,
        progress_bar=False,
        # When it blocks, nutpie answers Ctrl-C with the draws so far.
        blocking=False,
    )
    try:
        while True:
            try:
                trace = sampler.wait(timeout=0.2)
                break
            except TimeoutError:
                share = done / (plan.chains * (plan.tune + plan.draws))
                progress.update(f"{doing} [{'#' * int(_BAR * share):<{_BAR}}] {share:.0%}")
    except BaseException:
        sampler.cancel()
        raise
    statistics = {ours: trace["sample_stats"][theirs].values for ours, theirs in _STATISTICS.items()}
    return Chains(trace["posterior"]["z"].values, statistics)

"""Drawing from a posterior, and refusing draws that cannot be trusted."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import arviz
import numpy as np
import nutpie
import pandas as pd

from hazardlang.arrays import Floats
from hazardlang.emit.runtime.checks import evaluated
from hazardlang.emit.runtime.parameters import Parameter
from hazardlang.emit.runtime.starts import starting_points
from hazardlang.emit.runtime.table import Rows, Values


@dataclass
class Posterior:
    """`values` are the medians, and `idata` is ArviZ's own object."""

    values: Values
    table: Any
    divergences: int
    idata: Any

    def __str__(self) -> str:
        return f"{self.table.to_string(float_format='{:.5g}'.format)}\n\ndivergences {self.divergences}"


@np.errstate(all="ignore")
def initial_point(built: Any, parameters: Sequence[Parameter], rows: Rows) -> dict[str, Floats]:
    """By PyMC's names for its unconstrained variables, whose scale is the parameters' free one."""
    # nutpie refuses a start at which any slope is exactly 0, so every coordinate is nudged.
    noise, log_density = np.random.default_rng(0).standard_normal, built.compile_logp()
    point = {key: value + 0.1 * noise(value.shape) for key, value in built.initial_point().items()}
    keys = {rv.name.removesuffix(" free"): built.rvs_to_values[rv].name for rv in built.free_RVs}
    ends = np.cumsum([len(parameter.names) for parameter in parameters])

    def moved_to(free: Floats) -> dict[str, Floats]:
        moved = dict(point)
        for parameter, own in zip(parameters, np.split(free, ends[:-1]), strict=True):
            if key := keys.get(parameter.name):
                turned = own if parameter.axes is None else parameter.axes @ own
                moved[key] = turned.reshape(point[key].shape)
        return moved

    best = starting_points(lambda free: log_density(moved_to(free)), parameters, rows)[0]
    bounded = [bool(bounds) for parameter in parameters for bounds in parameter.each]
    return moved_to(best + 1e-3 * noise(len(best)) * (np.abs(best) + bounded + 1e-12))


def sample_posterior(model: Any, names: Sequence[str], seed: int | None = None) -> Posterior:
    """Tries again with smaller steps and more draws, and then raises ArithmeticError."""
    built = model.build()
    start = initial_point(built, model.parameters, model.rows)
    compiled = nutpie.compile_pymc_model(built, initial_points=start, jitter_rvs=set())
    renamed = "adaptation" in inspect.signature(nutpie.sample).parameters  # in later versions of nutpie
    low_rank: dict[str, Any] = (
        {"adaptation": "low_rank"} if renamed else {"low_rank_modified_mass_matrix": True}
    )
    for acceptance, draws in ((0.85, 1000), (0.98, 3000)):
        settings = {"draws": draws, "tune": 1000, "chains": 4, "target_accept": acceptance, "seed": seed}
        idata = nutpie.sample(compiled, progress_bar=False, **low_rank, **settings)
        found = summarise_draws(idata, names)
        if found.table["rhat"].max() < 1.01 and found.table["ess"].min() > 400 and found.divergences <= 4:
            return found
    advice = "`hazardlang run --method bayes` has better ways to sample"
    raise ArithmeticError(f"these chains cannot be trusted; {advice}\n\n{found}")


def summarise_draws(idata: Any, names: Sequence[str]) -> Posterior:
    table, medians = {}, {}
    for name in names:
        draws = idata.posterior[f"{name} value" if name in ("chain", "draw") else name]
        medians[name] = np.median(draws.values, axis=(0, 1))
        labels = [f"{name}[{label}]" for dim in draws.dims[2:] for label in draws[dim].values] or [name]
        for label, own in zip(labels, np.atleast_3d(draws.values).transpose(2, 0, 1), strict=True):
            table[label] = [own.mean(), own.std(), *np.quantile(own, [0.025, 0.975])]
            table[label] += [float(arviz.rhat(own)), float(arviz.ess(own))]
    columns = ["estimate", "se", "lower", "upper", "rhat", "ess"]
    frame = pd.DataFrame.from_dict(table, orient="index", columns=columns).fillna({"rhat": np.inf})
    return Posterior(medians, frame, int(idata.sample_stats["diverging"].sum()), idata)


def sample_accurately(model: Any, names: Sequence[str], seed: int | None = None) -> Posterior:
    """Samples again for as long as finer numerical integrals would change the posterior."""
    for _ in range(4):
        found = sample_posterior(model, names, seed)
        before = evaluated(model.loglik(found.values))
        model.rows.fineness += 1
        if abs(evaluated(model.loglik(found.values)) - before) < 1e-3:
            return found
    raise ArithmeticError("a numerical integral did not settle as it was refined")

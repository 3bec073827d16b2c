"""Effective draws a second, for a Weibull regression on 10 unscaled covariates, against PyMC by hand.

usage: python benchmarks/sampling.py [--rows 5000] [--only ours|pymc]

Each side runs twice in a process of its own, which starts with empty compiler caches. The first call is
cold and includes the imports. The second is warm. Both include building and compiling the model.
"""

import argparse
import inspect
import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from hazardlang.estimate.posterior import convergence

NAMES = [f"x{k}" for k in range(10)]
MODEL = f"""
linear eta: 1 + {" + ".join(NAMES)} ~ Normal(0, 5)
param shape > 0 ~ LogNormal(0, 1)
H(t) = (t / exp(eta)) ^ shape
"""


def simulate(rows):
    random = np.random.default_rng(0)
    spreads = np.geomspace(0.1, 30, len(NAMES))
    columns = spreads * (2 + random.standard_normal((rows, len(NAMES))))
    slopes = 0.15 * (-1) ** np.arange(len(NAMES)) / spreads
    event, censoring = np.exp(2 + columns @ slopes) * random.weibull(1.5, rows), random.exponential(15, rows)
    covariates = dict(zip(NAMES, columns.T, strict=True))
    return {"time": np.minimum(event, censoring), "event": event <= censoring, **covariates}


def ours(data, seed):
    import hazardlang as hz

    return hz.compile(MODEL).fit(data, "bayes", seed=seed).idata


def pymc(data, seed):
    import nutpie
    import pymc as pm

    design = np.column_stack([np.ones(len(data["time"])), *(data[name] for name in NAMES)])
    with pm.Model() as model:
        eta, shape = pm.Normal("eta", 0, 5, shape=design.shape[1]), pm.LogNormal("shape", 0, 1)
        lifetime = pm.Weibull.dist(shape, pm.math.exp(design @ eta))
        pm.Censored(
            "time", lifetime, None, np.where(data["event"], np.inf, data["time"]), observed=data["time"]
        )
    newer = "adaptation" in inspect.signature(nutpie.sample).parameters
    low_rank = {"adaptation": "low_rank"} if newer else {"low_rank_modified_mass_matrix": True}
    return nutpie.sample(
        nutpie.compile_pymc_model(model), chains=4, seed=seed, progress_bar=False, **low_rank
    )


def measure(side, rows):
    data = simulate(rows)
    for seed, state in enumerate(["cold", "warm"], 1):
        began, used = time.perf_counter(), sum(os.times()[:4])
        posterior = {"ours": ours, "pymc": pymc}[side](data, seed)["posterior"]
        seconds, cpu = time.perf_counter() - began, sum(os.times()[:4]) - used
        rhat, ess = convergence(np.dstack([posterior["eta"].values, posterior["shape"].values]))
        figures = (
            f"{seconds:.1f} | {cpu:.1f} | {ess.min():.0f} | {rhat.max():.3f} | {ess.min() / seconds:.0f}"
        )
        print(f"| {side}, {state} | {figures} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--only", choices=["ours", "pymc"])
    options = parser.parse_args()
    if options.only:
        measure(options.only, options.rows)
        return
    print(
        "| | seconds | CPU seconds | least ESS | worst R-hat | ESS a second |\n|---|---|---|---|---|---|",
        flush=True,
    )
    for side in ("ours", "pymc"):
        with tempfile.TemporaryDirectory() as cache:
            caches = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
            command = [sys.executable, __file__, "--rows", str(options.rows), "--only", side]
            subprocess.run(command, env=os.environ | caches, check=True)


if __name__ == "__main__":
    main()

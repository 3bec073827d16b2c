"""How often 95% intervals cover the truth, over many simulated studies.

python benchmarks/interval_coverage.py [--studies 500] [--rows 300] [--seed 1]

The data and the true values are worked out here with NumPy, apart from the code under test.
"""

from __future__ import annotations

import argparse
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import hazardlang as hz

Data = dict[str, np.ndarray]


@dataclass(frozen=True)
class Study:
    """`truth` is by the text of a report. `draw` gives the covariates and the uncensored times."""

    name: str
    source: str
    draw: Callable[[np.random.Generator, int], Data]
    truth: dict[str, float]


def weibull(rng: np.random.Generator, rows: int) -> Data:
    treated, age = np.arange(rows) % 2, np.resize([-1, -1, 1, 1], rows)
    return {
        "treated": treated,
        "age": age,
        "time": np.exp(2 + 0.4 * treated - 0.3 * age) * rng.weibull(2, rows),
    }


def weibull_rmst(treated: int, stop: float) -> float:
    scales = [math.exp(2 + 0.4 * treated - 0.3 * age) for age in (-1, 1)]
    return sum(scale * math.sqrt(math.pi) / 2 * math.erf(stop / scale) for scale in scales) / 2


def cure(rng: np.random.Generator, rows: int) -> Data:
    return {"time": np.where(rng.random(rows) < 0.3, np.inf, 4 * rng.weibull(1.5, rows))}


def competing(rng: np.random.Generator, rows: int) -> Data:
    relapse, death = rng.exponential(10, rows), rng.exponential(20, rows)
    return {"time": np.minimum(relapse, death), "cause": np.where(relapse < death, "relapse", "death")}


def frailty(rng: np.random.Generator, rows: int) -> Data:
    site = np.arange(rows) // 4
    return {"site": site, "time": rng.exponential(5, rows) / rng.gamma(2, 0.5, rows)[site]}


STUDIES = [
    Study(
        "Weibull regression",
        "linear eta: 1 + treated + age\nparam shape > 0\nH(t) = (t / exp(eta)) ^ shape",
        weibull,
        {
            "shape": 2,
            "S(15, treated = 0, age = 0)": math.exp(-((15 / math.exp(2)) ** 2)),
            "quantile(0.1, treated = 1, age = 0)": math.exp(2.4) * math.sqrt(-math.log(0.9)),
            "h(5, treated = 1, age = 0) / h(5, treated = 0, age = 0)": math.exp(-0.8),
            "rmst(12, treated = 1) - rmst(12, treated = 0)": weibull_rmst(1, 12) - weibull_rmst(0, 12),
        },
    ),
    Study(
        "mixture cure",
        "param cured in (0, 1)\nparam scale > 0\nparam shape > 0\n"
        "S(t) = cured + (1 - cured) * weibull.S(t, scale, shape)",
        cure,
        {"cured": 0.3, "quantile(0.5)": 4 * math.log(3.5) ** (1 / 1.5)},
    ),
    Study(
        "competing risks",
        "observe time = time, event = event, cause = cause\nparam a > 0\nparam b > 0\n"
        'h["relapse"](t) = a\nh["death"](t) = b',
        competing,
        {'F["relapse"](10)': 2 / 3 * -math.expm1(-1.5), "rmst(inf)": 1 / 0.15},
    ),
    Study(
        "gamma frailty",
        "param rate > 0\nparam theta > 0\nrandom u[site] ~ Gamma(1 / theta, 1 / theta)\n"
        "h(t) = u[site] * rate",
        frailty,
        {"theta": 0.5, "S(10)": 0.25},
    ),
]


def coverage(study: Study, studies: int, rows: int, seed: int) -> tuple[Counter[tuple[str, str]], int]:
    """How many intervals of each kind held the truth, and how many fits were refused."""
    reports = "".join(f"\nreport r{k} = {text}" for k, text in enumerate(study.truth))
    model, rng = hz.compile(study.source + reports), np.random.default_rng(seed)
    covered: Counter[tuple[str, str]] = Counter()
    refused = 0
    for _ in range(studies):
        data, end = study.draw(rng, rows), rng.uniform(5, 25, rows)
        data |= {"time": np.minimum(data["time"], end), "event": data["time"] < end}
        try:
            fits = [model.fit(data), model.fit(data, intervals="profile")]
        except hz.FitError:
            refused += 1
            continue
        for fit in fits:
            for (text, truth), found in zip(study.truth.items(), fit.reports.values(), strict=True):
                if found.lower is not None and found.upper is not None:
                    covered[text, fit.intervals] += found.lower <= truth <= found.upper
    return covered, refused


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in (("--studies", 500), ("--rows", 300), ("--seed", 1)):
        parser.add_argument(option, type=int, default=default)
    options = parser.parse_args()
    print("| model | report | Wald | profile |\n|---|---|---|---|")
    refusals = 0
    for study in STUDIES:
        covered, refused = coverage(study, options.studies, options.rows, options.seed)
        refusals += refused
        for text in study.truth:
            wald, profile = (covered[text, kind] / options.studies for kind in ("wald", "profile"))
            print(f"| {study.name} | `{text}` | {wald:.1%} | {profile:.1%} |", flush=True)
    error = math.sqrt(0.95 * 0.05 / options.studies)
    print(
        f"\nEach figure has a standard error of {error:.1%}. Fits refused, and counted as misses: {refusals}."
    )


if __name__ == "__main__":
    main()

"""What is timed, against whom, and the speed that is aimed at."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import models
import ours
import pandas as pd
import peers
import simulated
from models import TERMS, WEIBULL
from peers import OUTCOME, in_r, stpm2
from timing import Contender


@dataclass(frozen=True)
class Workload:
    """`target` is how many times faster than each peer hazardlang should be. `least` rows still fit."""

    key: str
    title: str
    rows: int
    ours: Contender
    peers: Mapping[str, Contender] = field(default_factory=dict)
    target: float | None = None
    data: Callable[[int], pd.DataFrame] = simulated.weibull
    least: int = 1_000


_SURVREG = {"survival (PyPI)": peers.survreg()}
_WIDE = " + ".join(simulated.terms(200))
_FLEXSURV_FIT = f"fit <- flexsurvreg({OUTCOME}, data = d, dist = 'weibull')"
_FAMILIES = "c('exp', 'weibull', 'lnorm', 'llogis', 'gompertz', 'gamma', 'gengamma')"

# fmt: off
WORKLOADS = [
    Workload("weibull-small", "Weibull", 1_000, ours.fit(WEIBULL), _SURVREG, 1),
    Workload(
        "weibull-medium", "Weibull", 100_000, ours.fit(WEIBULL),
        {**_SURVREG, "lifelines": peers.lifelines_weibull, "surpyval": peers.surpyval_aft("Weibull")}, 10,
    ),
    Workload("weibull-large", "Weibull", 1_000_000, ours.fit(WEIBULL), _SURVREG, 30),
    Workload(
        "cure", "mixture cure", 100_000, ours.fit(models.CURE),
        {"lifelines, custom fitter": peers.lifelines_cure}, 15, simulated.cured,
    ),
    Workload(
        "royston-parmar", "Royston-Parmar, df 4", 100_000, ours.fit(models.ROYSTON_PARMAR),
        {"rstpm2": stpm2("df = 4")}, 50,
    ),
    Workload(
        "gengamma", "generalised gamma", 100_000, ours.fit(models.GENERALISED_GAMMA),
        {"surpyval": peers.surpyval_aft("GeneralizedGamma")}, 20, simulated.generalised_gamma,
    ),
    Workload(
        "command-small", "the whole command, from CSV", 1_000, ours.command("run", WEIBULL),
        {"Rscript, survreg": peers.r_command("read.csv")}, 1.5,
    ),
    Workload(
        "command-large", "the whole command, from CSV", 1_000_000, ours.command("run", WEIBULL),
        {"Rscript, fread, survreg": peers.r_command("data.table::fread")}, 6,
    ),
    Workload("integrated", "integrated spline hazard", 100_000, ours.fit(models.LOG_HAZARD_SPLINE)),
    Workload(
        "frailty-gamma", "gamma frailty, groups of 20", 20_000, ours.fit(models.GAMMA_FRAILTY),
        {"rstpm2": stpm2("df = 1, cluster = d$group, RandDist = 'Gamma'")},
        data=simulated.grouped,
    ),
    Workload(
        "frailty-normal", "normal frailty, groups of 20", 10_000, ours.fit(models.NORMAL_FRAILTY),
        {"rstpm2": stpm2("df = 1, cluster = d$group, RandDist = 'LogN'")},
        data=simulated.grouped,
    ),
    Workload(
        "intervals", "interval censoring", 100_000, ours.fit(models.INTERVALS),
        {"R survreg": in_r("survival", f"survreg(Surv(lower, upper, type = 'interval2') ~ {TERMS}, d)")},
        data=simulated.inspected,
    ),
    Workload(
        "wide", "200 covariates", 20_000, ours.fit(models.weibull(_WIDE)),
        {"survival (PyPI)": peers.survreg(f"Surv(time, event) ~ {_WIDE}")}, data=simulated.wide,
    ),
    Workload(
        "levels", "a factor with a level for each 100 rows", 200_000,
        ours.fit(models.weibull(f"{TERMS} + site")), data=simulated.many_sites,
    ),
    Workload("pieces", "500 pieces", 100_000, ours.fit(models.piecewise(500)), least=50_000),
    Workload("profile", "fit with profile intervals", 100_000, ours.fit(WEIBULL, intervals="profile")),
    Workload(
        "rmst", "standardised RMST difference, with its interval", 1_000,
        ours.after_fit(WEIBULL, lambda fit, _: fit.report("rmst(10, x2 = 1) - rmst(10, x2 = 0)")),
        {
            "flexsurv": in_r(
                "flexsurv",
                "standsurv(fit, d, at = list(list(x2 = 0), list(x2 = 1)), t = 10, type = 'rmst', "
                "contrast = 'difference', ci = TRUE)",
                "NA", _FLEXSURV_FIT,
            )
        },
    ),
    Workload(
        "rmst-large", "standardised RMST difference, with its interval", 100_000,
        ours.after_fit(WEIBULL, lambda fit, _: fit.report("rmst(10, x2 = 1) - rmst(10, x2 = 0)")),
    ),
    Workload(
        "predict", "10 quantiles for each row, with intervals", 100_000,
        ours.after_fit(
            WEIBULL, lambda fit, trial: fit.predict(trial.frame, "quantile", [k / 11 for k in range(1, 11)])
        ),
        {
            "R survreg": in_r(
                "survival", "predict(fit, d, type = 'quantile', p = 1:10 / 11, se.fit = TRUE)", "NA",
                f"fit <- survreg({OUTCOME}, d)",
            )
        },
    ),
    Workload(
        "predict-survival", "survival at 10 times for each row, with intervals", 100_000,
        ours.after_fit(WEIBULL, lambda fit, trial: fit.predict(trial.frame, "survival", range(1, 11))),
    ),
    Workload(
        "compare", "compare --standard", 5_000, ours.compare_standard,
        {
            "flexsurv, 7 families": in_r(
                "flexsurv", f"lapply({_FAMILIES}, \\(f) flexsurvreg({OUTCOME}, data = d, dist = f))", "NA"
            )
        },
    ),
    Workload(
        "simulate", "simulate", 100_000, ours.after_fit(WEIBULL, lambda fit, _: fit.simulate(seed=1)),
        {"flexsurv": in_r("flexsurv", "simulate(fit, newdata = d, seed = 1)", "NA", _FLEXSURV_FIT)},
    ),
    Workload(
        "plot", "survival plot, as PNG", 1_000_000,
        ours.after_fit(WEIBULL, lambda fit, trial: fit.plot(path=trial.folder / "plot.png")),
    ),
    Workload("check", "the `check` command, from CSV", 100_000, ours.command("check", WEIBULL)),
]
# fmt: on

"""The peers' side of each workload. Loading a library or the data is not timed, except in a whole command."""

from __future__ import annotations

import os
import shutil
from typing import Any

from models import TERMS
from simulated import terms
from timing import Contender, Timing, Trial, UnavailableError, output_of

OUTCOME = f"Surv(time, event) ~ {TERMS}"


def survreg(formula: str = OUTCOME) -> Contender:
    def contender(trial: Trial) -> Timing:
        import survival

        return trial.best(lambda: survival.survreg(formula, trial.frame).loglik[1])

    return contender


def surpyval_aft(family: str) -> Contender:
    def contender(trial: Trial) -> Timing:
        import surpyval

        fitter = getattr(surpyval, f"{family}AFT", None) or surpyval.AFT(getattr(surpyval, family))
        frame = trial.frame
        arrays = frame.time.to_numpy(), frame[terms()].to_numpy(), 1 - frame.event.to_numpy(int)
        return trial.best(lambda: -fitter.fit(*arrays).neg_ll())

    return contender


def lifelines_weibull(trial: Trial) -> Timing:
    from lifelines import WeibullAFTFitter

    return trial.best(lambda: WeibullAFTFitter().fit(trial.frame, "time", "event").log_likelihood_)


def lifelines_cure(trial: Trial) -> Timing:
    from autograd import numpy as anp
    from autograd.scipy.special import expit
    from lifelines.fitters import ParametricRegressionFitter

    class Cure(ParametricRegressionFitter):
        _fitted_parameter_names = ["eta_", "odds_", "shape_"]  # noqa: RUF012 - as lifelines declares it

        def _cumulative_hazard(self, params: Any, times: Any, designs: Any) -> Any:
            eta, odds, log_shape = (
                anp.dot(designs[name], params[name]) for name in self._fitted_parameter_names
            )
            cured, uncured = expit(odds), anp.exp(-((times / anp.exp(eta)) ** anp.exp(log_shape)))
            return -anp.log(cured + (1 - cured) * uncured)

    regressors = {"eta_": TERMS, "odds_": TERMS, "shape_": "1"}
    return trial.best(lambda: Cure().fit(trial.frame, "time", "event", regressors=regressors).log_likelihood_)


def _rscript(trial: Trial, code: str) -> list[object]:
    program = os.environ.get("RSCRIPT") or "Rscript"
    if not shutil.which(program):
        raise UnavailableError("not installed: put Rscript on PATH, or set RSCRIPT")
    (script := trial.folder / "peer.R").write_text(code)
    return [program, script, trial.csv]


def in_r(package: str, work: str, loglik: str = "logLik(result)", setup: str = "") -> Contender:
    """`work` is an R expression in the data frame `d`. A `loglik` of NA is not compared."""

    def contender(trial: Trial) -> Timing:
        code = f"""
            suppressMessages({{library(survival); library({package})}})
            d <- data.table::fread(commandArgs(TRUE)[1], data.table = FALSE)
            {setup}
            times <- c()
            while (length(times) < {trial.repeats} && sum(times) < {trial.budget})
                times <- c(times, system.time(result <- {work})[["elapsed"]])
            cat("\\n", min(times), sprintf("%.10f", as.numeric({loglik})))
        """
        *_, seconds, found = output_of(_rscript(trial, code)).split()
        return Timing(float(seconds), None if found == "NA" else float(found))

    return contender


def stpm2(options: str) -> Contender:
    return in_r("rstpm2", f"stpm2({OUTCOME}, d, {options})", "-result@min")


def r_command(reader: str) -> Contender:
    def contender(trial: Trial) -> Timing:
        line = _rscript(
            trial,
            f"""
            library(survival)
            fit <- survreg({OUTCOME}, {reader}(commandArgs(TRUE)[1]))
            print(summary(fit))
            cat(sprintf("%.10f", fit$loglik[2]))
            """,
        )
        return trial.best(lambda: float(output_of(line).split()[-1]))

    return contender

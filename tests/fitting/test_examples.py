"""Every example runs as its header says, and those on real data agree with R."""

import json
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner
from fitting.reference import (
    EXAMPLES,
    NAMES,
    ROOT,
    assert_matches,
    assert_recovers,
    command_of,
    data_of,
    fit,
    source_of,
)

from hazardlang.cli import main


@pytest.mark.parametrize("name", NAMES)
def test_the_command_in_the_header_runs(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert command_of(name)[:3] == ["hazardlang", "run", f"examples/{name}.haz"]
    run = CliRunner().invoke(main, command_of(name)[1:], catch_exceptions=False)
    assert run.exit_code == 0, run.stderr
    assert "log-likelihood" in run.stdout
    for line in source_of(name).splitlines():
        if line.startswith("report "):
            assert line.split()[1] in run.stdout


def test_json_has_the_documented_fields(monkeypatch):
    monkeypatch.chdir(ROOT)
    result = json.loads(CliRunner().invoke(main, [*command_of("mastectomy_weibull")[1:], "--json"]).stdout)
    assert [result[key] for key in ("method", "status", "rows", "events")] == ["mle", "converged", 44, 26]
    assert result["aic"] == pytest.approx(2 * 156.45174383 + 6)
    assert result["reports"]["time_ratio"]["estimate"] == pytest.approx(0.385893, rel=1e-5)


def test_the_table_lists_every_example():
    table = (EXAMPLES / "README.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"({name}.haz)" not in table] == []


def test_the_script_writes_the_simulated_tables(tmp_path):
    subprocess.run([sys.executable, shutil.copy(EXAMPLES / "data" / "simulate.py", tmp_path)], check=True)
    written = {path.name: path.read_text() for path in tmp_path.glob("*.csv")}
    assert len(written) == 11
    assert written == {name: (EXAMPLES / "data" / name).read_text() for name in written}


def on_scale(curve):
    return source_of("royston_parmar").replace("H(t) = exp(log_H)", curve)


GENGAMMA = """observe time = recyrs, event = censrec
linear mu: 1 + group
param sigma > 0
param Q
H(t) = gengamma.H(t, mu, sigma, Q)"""

CLUSTERED = """observe time = time, event = status, cluster = id
linear eta: 1 + age + sex
param k > 0
H(t) = (t / exp(eta)) ^ k"""

# The example whose data is used, the model if it is not the example's own, the log-likelihood, and
# estimates with standard errors: from survreg (survival 3.8.12) and flexsurv 2.3.2.
FROM_R = {
    "survreg weibull": (
        "mastectomy_weibull",
        None,
        -156.45174383,
        {"log_scale[metastized=yes]": (-0.952195, 0.542340), "shape": (1 / 1.069026, 0.167611 / 1.069026)},
    ),
    "survreg loglogistic": (
        "mastectomy_loglogistic",
        None,
        -154.84872881,
        {"log_median[Intercept]": (5.414387, 0.465150), "log_median[metastized=yes]": (-1.103225, 0.525319)},
    ),
    "survreg lognormal": (
        "arrhenius",
        None,
        -148.53730621,
        {"log_prefactor": (-13.857504, 2.179831), "energy": (0.855258, 0.0866251)},
    ),
    "survreg regression": (
        "weibull_regression",
        None,
        -1038.5473294,
        {"beta[load]": (-0.01709908, 0.00308030), "beta[seal=mechanical]": (0.664889, 0.114185)},
    ),
    "survreg cluster": (
        "shared_frailty",
        CLUSTERED,
        -336.55415648,
        {"eta[age]": (-0.00403420, 0.00977692), "eta[sex]": (0.965484, 0.531219)},
    ),
    "flexsurvreg start-stop": (
        "start_stop",
        None,
        -490.95212578,
        {"eta[age]": (0.0347761, 0.0140993), "eta[transplant]": (-0.0913442, 0.311653)},
    ),
    "flexsurvreg gengamma": (
        "royston_parmar",
        GENGAMMA,
        -787.56834159,
        {"Q": (-0.592823, 0.237903), "mu[group=Poor]": (-1.282997, 0.111871)},
    ),
    "flexsurvspline hazard": (
        "royston_parmar",
        None,
        -791.49565534,
        {"log_H[group=Poor]": (1.611746, 0.164293)},
    ),
    "flexsurvspline odds": (
        "royston_parmar",
        on_scale("S(t) = 1 / (1 + exp(log_H))"),
        -788.25285128,
        {"log_H[group=Poor]": (2.162522, 0.209429)},
    ),
    "flexsurvspline normal": (
        "royston_parmar",
        on_scale("S(t) = 1 - Phi(log_H)"),
        -785.71615304,
        {"log_H[group=Poor]": (1.309551, 0.119354)},
    ),
}


@pytest.mark.parametrize("case", FROM_R)
def test_agrees_with_r(case):
    name, source, loglik, expected = FROM_R[case]
    values = {parameter: value for parameter, (value, _) in expected.items()}
    result = fit(source or source_of(name), data_of(name))
    assert_matches(result, loglik, values, [error for _, error in expected.values()])


TRUTH = {
    "shifted_weibull": {"mu": 400, "lambda": 900, "rho": 2.6},
    "mixture_cure": {"cure[Intercept]": -0.8, "cure[arm=treated]": 0.9, "scale": 14, "shape": 1.5},
    "gompertz_makeham": {"accident": 0.004, "eta[Intercept]": -11, "eta[smoker=yes]": 0.7, "ageing": 0.105},
    "bathtub": {"defect_scale": 400_000, "defect_shape": 0.5, "wear_scale": 45_000, "wear_shape": 5},
    "waning_effect": {"rate": 0.002, "effect": -2.5, "half_life": 120},
    "fleet": {"shock": 0.04, "wear": 0.004, "eta[load]": 0.8, "sigma": 0.6},
    "interval_counts": {"scale": 1700, "shape": 1.6},
    "relative_survival": {"eta[Intercept]": -2.5, "eta[stage=spread]": 1.3, "shape": 0.8},
    "churn_renewal": {
        "eta[Intercept]": -5.2,
        "eta[plan=premium]": -0.5,
        "shape": 0.7,
        "spike": 0.015,
        "width": 10,
    },
    "competing_risks": {
        "default[Intercept]": -2,
        "default[score]": 0.01,
        "repay[Intercept]": 6.4,
        "repay[score]": -0.004,
        "default_shape": 1.3,
        "repay_shape": 2,
    },
}


@pytest.mark.parametrize("name", TRUTH)
def test_recovers_what_was_simulated(name):
    assert_recovers(fit(source_of(name), data_of(name)), TRUTH[name])

"""Fits made without hazardlang, and the comparisons that the fitting tests share."""

import re
import shlex
import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize

import hazardlang as hz

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
NAMES = sorted(path.stem for path in EXAMPLES.glob("*.haz"))


def command_of(name):
    """The command in an example's header."""
    return shlex.split(re.search(r"^# (hazardlang .*)", source_of(name), re.MULTILINE)[1])


def source_of(name):
    return (EXAMPLES / f"{name}.haz").read_text(encoding="utf-8")


def data_of(name):
    return ROOT / command_of(name)[3]


def weibull(terms="1", observe="time = time, event = event"):
    return f"observe {observe}\nlinear eta: {terms}\nparam k > 0\nH(t) = (t / exp(eta)) ^ k"


def cohort(n=300, seed=1):
    """Weibull times of shape 1.5 that depend on `x` and `g` but not on `z`. About a third are censored."""
    rng = np.random.default_rng(seed)
    x, g, z = rng.normal(size=n), rng.choice(["A", "B", "C"], n), rng.integers(0, 2, n)
    life, end = 100 * np.exp(0.4 * x + 0.5 * (g == "B")) * rng.weibull(1.5, n), rng.uniform(20, 300, n)
    return {"time": np.minimum(life, end), "event": (life <= end) * 1, "x": x, "g": g, "z": z}


def censor(life, end):
    return {"time": np.minimum(life, end), "event": (life <= end) * 1}


def draw(cumulative, rng, n):
    """Times with a given cumulative hazard, by bisection in log time."""
    target, low, high = rng.exponential(size=n), np.full(n, -30.0), np.full(n, 30.0)
    with np.errstate(all="ignore"):
        for _ in range(55):
            middle = (low + high) / 2
            early = cumulative(np.exp(middle)) < target
            low, high = np.where(early, middle, low), np.where(early, high, middle)
    return np.exp(high)


def rows_loglik(distribution, data):
    """Of exact and right-censored rows under a frozen scipy distribution."""
    return np.where(data["event"], distribution.logpdf(data["time"]), distribution.logsf(data["time"]))


def fit(source, data, **options):
    """No Python warning may reach a user, so any is an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return hz.compile(source).fit(data, **options).to_dict()


def refusal(source, data, **options):
    with pytest.raises(hz.HazardError) as caught:
        fit(source, data, **options)
    return caught.value


def said(error):
    """The causes and mends, without the quoted source, which would mention every name."""
    return "\n".join(f"{diagnostic.cause}\n{diagnostic.mend}" for diagnostic in error.diagnostics)


def estimates(result, field="estimate"):
    return {name: entry[field] for name, entry in result["parameters"].items()}


def slopes(function, point, steps):
    """Central differences along each row of `steps`, in units of that row."""
    return np.array([(function(point + step) - function(point - step)) / 2 for step in steps])


def maximise(loglik, start):
    """The maximum, its place and the inverse information. `loglik` may return one term a row."""
    start = np.array(start, dtype=float)
    units = np.where(start == 0, 1, np.abs(start))

    def total(point):
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.sum(loglik(*point)), nan=-1e100, neginf=-1e100)

    point = minimize(lambda z: -total(z * units), start / units, method="BFGS", tol=1e-3).x * units
    # Newton's method, differencing along the axes of the last covariance so that ridges do no harm.
    steps = np.diag(1e-4 * units)
    for _ in range(4):
        hessian = slopes(lambda at, steps=steps: slopes(total, at, steps), point, steps)
        factor = np.linalg.inv(np.linalg.cholesky(-hessian))
        point = point + slopes(total, point, steps) @ factor.T @ factor @ steps
        spread = factor @ steps
        steps = 2e-3 * spread
    return total(point), point, spread.T @ spread


def assert_matches(result, loglik, values, errors):
    """Estimates agree to a thousandth of a standard error."""
    assert result["loglik"] == pytest.approx(loglik, abs=1e-6, rel=1e-12)
    for (name, value), error in zip(values.items(), errors, strict=True):
        assert result["parameters"][name]["estimate"] == pytest.approx(value, abs=1e-3 * error), name
        assert result["parameters"][name]["se"] == pytest.approx(error, rel=1e-3), name


def assert_maximises(result, loglik, start):
    """`start` maps every printed name to a value near the maximum, in the order of `loglik`'s arguments."""
    assert result["status"] == "converged"
    assert set(result["parameters"]) == set(start)
    value, point, covariance = maximise(loglik, [*start.values()])
    assert_matches(result, value, dict(zip(start, point, strict=True)), np.sqrt(covariance.diagonal()))


def assert_same(result, other, names=None):
    names = names or other["parameters"]
    values = {name: other["parameters"][name]["estimate"] for name in names}
    assert_matches(result, other["loglik"], values, [other["parameters"][name]["se"] for name in names])


def assert_recovers(result, truth):
    assert set(result["parameters"]) == set(truth)
    for name, value in truth.items():
        entry = result["parameters"][name]
        assert abs(entry["estimate"] - value) < 3.5 * entry["se"], name

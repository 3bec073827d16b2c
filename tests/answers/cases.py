"""Small data sets, and the delta method done by differences on a formula written out by hand."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.stats import norm

import hazardlang as hz
from hazardlang.estimate.posterior import Posterior

Z = norm.ppf(0.975)

WEIBULL = """
linear eta: 1 + arm + age
param shape > 0
H(t) = (t / exp(eta)) ^ shape
"""
CURE = """
param cured in (0, 1)
param scale > 0
param shape > 0
S(t) = cured + (1 - cured) * weibull.S(t, scale, shape)
"""
COMPETING = """
observe time = time, event = event, cause = cause
linear a: 1 + arm
param shape > 0
param rate > 0
H["relapse"](t) = (t / exp(a)) ^ shape
h["death"](t) = rate
"""
FRAILTY = """
linear eta: 1 + arm
param theta > 0
random u[site] ~ Gamma(1 / theta, 1 / theta)
h(t) = u[site] * exp(eta)
"""
PIECES = """
param rate[cut(t, [2, 6])] > 0
linear eta: 0 + age
h(t) = rate[cut(t, [2, 6])] * exp(eta)
"""
# No closed form, so H is itself an integral.
BENT = """
param a
param b
linear eta: 0 + age
h(t) = exp(a + b * sqrt(t) + eta)
"""
FALLING = """
param a > 0
param b
h(t) = a + b * t
"""


def trial(size=300, seed=1, frailty=0.0, cured=0.0, shape=1.4):
    rng = np.random.default_rng(seed)
    treated, age, site = rng.random(size) < 0.5, rng.normal(0, 1, size).round(2), rng.integers(0, 25, size)
    frail = rng.gamma(1 / frailty, frailty, 25)[site] if frailty else 1
    time = np.exp(1.6 + 0.5 * treated - 0.2 * age) * (rng.exponential(size=size) / frail) ** (1 / shape)
    time[rng.random(size) < cured] = np.inf
    end = rng.uniform(5, 30, size)
    return {
        "time": np.minimum(time, end),
        "event": (time < end).astype(int),
        "arm": np.where(treated, "B", "A"),
        "age": age,
        "site": np.array([f"s{k}" for k in site]),
        "cause": np.where(rng.random(size) < 0.7, "relapse", "death"),
    }


@cache
def fitted(source, **options):
    return hz.compile(source).fit(trial(**options))


def falling_fit():
    """A straight-line hazard that is positive over the data, and crosses 0 later."""
    rng = np.random.default_rng(3)
    spent = np.minimum(rng.exponential(size=2000), 2.4)
    time = (0.5 - np.sqrt(0.25 - 0.1 * spent)) / 0.05
    return hz.compile(FALLING).fit({"time": np.minimum(time, 6), "event": time < 6})


def estimates(fit):
    return np.array([quantity.estimate for quantity in fit.params.values()])


def delta(fit, formula):
    """The value of `formula(*parameters)`, and its standard error."""
    point, steps = estimates(fit), 1e-4 * np.sqrt(fit.covariance.diagonal())
    slope = np.array([formula(*point + step) - formula(*point - step) for step in np.diag(steps)]) / (
        2 * steps
    )
    return formula(*point), np.sqrt(slope @ fit.covariance @ slope)


def with_draws(fit, draws=100):
    """The same fit with draws about its estimate, and those draws on the declared scale."""
    rng, result, ledger = np.random.default_rng(0), fit.result, fit.bound.ledger
    free = result.point + rng.normal(size=(2, draws, ledger.size)) @ result.spread.T
    effects = rng.normal(0, 0.3, (2, draws, sum(len(block.positions) for block in ledger.random)))
    posterior = Posterior(np.dstack([free, effects]), fit.loglik, 0, {"elpd": -1.0}, {"shape": "Flat()"})
    return replace(fit, result=posterior, method="bayes"), ledger.declare(free).reshape(-1, ledger.size)

"""One table, and models of it that between them use every family, kind of row and feature."""

import sys
import types
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats


@cache
def table():
    random, n = np.random.default_rng(5), 120
    site = np.repeat(np.arange(12), n // 12)
    age, arm = random.normal(60, 8, n).round(), random.choice(["A", "B", "C"], n)
    true = 300 * np.exp(0.4 * (arm == "B") - 0.02 * (age - 60) + random.normal(0, 0.5, 12)[site])
    true *= random.weibull(1.5, n)
    time = np.ceil(np.minimum(true, random.uniform(200, 900, n)))
    event = true <= time
    visit = 80 * np.floor(time / 80)
    exact = event & (np.arange(n) % 4 == 0)
    # Where they can be, a pair of rows are the two spells of one person.
    follows = (np.arange(n) % 2 == 1) & (np.roll(time, 1) < time)
    start = pd.Timestamp("2019-06-01") + pd.to_timedelta(random.integers(0, 400, n), "D")
    return pd.DataFrame(
        {
            "time": time,
            "event": event.astype(int),
            "lo": np.where(exact | ~event, time, np.where(visit > 0, visit, np.nan)),
            "hi": np.where(exact, time, np.where(event, visit + 80, np.nan)),
            "entry": np.where(np.arange(n) % 3 == 0, np.floor(0.3 * visit), 0),
            "window": np.where(np.arange(n) % 5 == 0, np.inf, time + random.integers(100, 1500, n)),
            "why": np.where(event & (np.arange(n) % 9 > 0), random.choice(["relapse", "death"], n), None),
            "age": age,
            "arm": arm,
            "planned": np.where(random.random(n) < 0.7, arm, "A"),
            "smoker": random.choice(["yes", "no"], n),
            "grade": random.integers(1, 4, n),
            "dose": random.choice([0, 0, 1.5, 4, 10], n),
            "ph.ecog": random.integers(0, 3, n),
            'odd "name\\': random.normal(size=n),
            "gap": np.where(np.arange(n) % 7 == 0, np.nan, random.random(n)),
            "site": [f"s{k:02}" for k in site],
            "person": np.arange(n) - follows,
            "began_at": np.where(follows, np.roll(time, 1), np.floor(0.2 * time)),
            "n": random.integers(0, 4, n),
            "w": random.uniform(5, 20, n),
            "population": random.uniform(1e-4, 4e-4, n),
            "began": start.strftime("%Y-%m-%d"),
            "ended": (start + pd.to_timedelta(time, "D")).strftime("%Y-%m-%d"),
        }
    )


def imported(source):
    module = sys.modules["emitted"] = types.ModuleType("emitted")
    exec(compile(source, "emitted.py", "exec"), vars(module))
    return module


WEIBULL = "linear eta: 1 + age + arm\nparam shape > 0\nH(t) = weibull.H(t, exp(eta), shape)"
INTERVALS = "observe lower = lo, upper = hi"
FRAIL = "linear eta: 1 + arm\nparam k > 0\nparam s > 0\n"
CAUSES = """
linear a: 1 + smoker
param k > 0
param rate > 0
H["relapse"](t) = (t / exp(a)) ^ k
h["death"](t) = rate
"""

MODELS = {
    "exponential": "linear eta: 1 + age\nH(t) = exponential.H(t, exp(eta))",
    "lognormal": f"{INTERVALS}\nlinear mu: 1 + arm\nparam sigma > 0\nS(t) = lognormal.S(t, mu, sigma)",
    "loglogistic": f"{INTERVALS}\nparam a > 0\nparam b > 0\nh(t) = loglogistic.h(t, a, b)",
    "gompertz": "linear eta: 1 + smoker\nparam b\nH(t) = gompertz.H(t, exp(eta), b)",
    "gamma": f"{INTERVALS}\nparam rate > 0\nparam shape > 0\nH(t) = gamma.H(t, rate, shape)",
    "gengamma": "linear mu: 1 + age\nparam sigma > 0\nparam Q\nH(t) = gengamma.H(t, mu, sigma, Q)",
    "genf": "param mu\nparam sigma > 0\nparam Q\nparam P > 0\nH(t) = genf.H(t, mu, sigma, Q, P)",
    "every kind of row": f"{INTERVALS}, entry = entry, until = window, count = n\n{WEIBULL}",
    "censored and truncated": f"observe time = time, event = event, until = window\n{WEIBULL}",
    "background": f"observe time = time, event = event, background = population\n{WEIBULL}",
    "weights": f"observe time = time, event = event, weight = w, count = n\n{WEIBULL}",
    "clusters": f"observe time = time, event = event, cluster = site\n{WEIBULL}",
    "dates and where": f"""
        observe time = ended - began, event = event == 1,
            where = began >= "2019-07-01" and (age > 0 or gap > 0.5) and arm != "C"
        {WEIBULL}""",
    "interactions": """
        linear eta: 1 + factor(grade, ref = 2) * smoker + arm:age + log(1 + dose) + cut(age, [55, 65])
        linear log_shape: 0 + factor(smoker, ref = "yes") + arm:factor(`ph.ecog` > 0):dose
        H(t) = (t / exp(eta)) ^ exp(log_shape)""",
    "cells": "linear eta: 1 + arm:smoker + spline(age, df = 3)\nH(t) = t * exp(eta)",
    "text": """
        param a[ifelse(age > 60, "old", "young")] > 0
        param b
        param c
        H(t) = a[ifelse(age > 60, "old", "young")] * t * exp(b * (arm == planned) + c * smoker)""",
    "indexed": """
        param shape[grade] > 0
        linear eta: 1 + arm
        H(t) = (t / exp(eta + eta["arm=B"] * smoker / 4)) ^ shape[grade] * shape["1"]""",
    "summaries": """
        observe time = time, event = event, count = n, subject = site, where = age > mean(age) - 15
        param b
        param k > 0 start 1.2
        param scale > min(t) / max(t)
        H(t) = (t / median(t) / scale) ^ k * exp(b * (age - mean(age)) / sd(age))""",
    "spline in time": """
        linear eta: 1 + spline(log(t), df = 3) + smoker + smoker:log(t)
        H(t) = exp(eta)""",
    "spline hazard": """
        observe time = time, event = event, entry = entry
        linear eta: 1 + spline(log(t), knots = [3, 5, 6.5]) + age + smoker:(t > 200)
        h(t) = exp(eta)""",
    "pieces": """
        period = cut(t, every = 400)
        param rate[period] > 0
        param early
        h(t) = rate[period] * exp(early * smoker * (period == "(0, 400]"))""",
    "attained age": "linear eta: 1 + cut(age + t / 365, [58, 64]) + smoker\nh(t) = exp(eta)",
    "moving kink": "param a\nparam b\nparam c in (100, 400)\nh(t) = exp(a + b * sqrt(min(t, c) / 100) ^ 3)",
    "threshold": "param mu < min(t)\nparam a > 0\nparam k > 1\nH(t) = ((t - mu) / a) ^ k",
    "closed bound": "param extra >= 0\nparam a > 0\nH(t) = extra * sqrt(sqrt(t)) + (t / a) ^ 1.1",
    "mixture": """
        param p ~ Beta(2, 2)
        param fast > 0
        param slow > fast
        S(t) = p * exp(-(t / fast) ^ 2) + (1 - p) * exp(-(t / slow) ^ 2)""",
    "bounded element": """
        linear eta: 1 + age + arm
        eta["arm=B"] ~ Exponential(1)
        H(t) = t / exp(eta)""",
    "undefined branch": """
        param a
        param b
        H(t) = t * exp(a + ifelse(dose > 0, b * log(dose), 0) + 0.1 * Phi(age / 60) * tanh(b))""",
    "causes": f"observe time = time, event = event, cause = why\n{CAUSES}",
    "causes in intervals": f"{INTERVALS}, cause = why, entry = entry\n{CAUSES}",
    "normal effect": f"{FRAIL}random u[site] ~ Normal(0, s)\nH(t) = lognormal.H(t, eta + u[site], k)",
    "gamma frailty": f"""
        observe time = time, event = event, entry = began_at, subject = person, weight = w
        {FRAIL}random z[site] ~ Gamma(1 / s, 1 / s)
        H(t) = z[site] * (t / exp(eta)) ^ k""",
    "truncated frailty": """
        observe time = time, event = event, until = window
        period = cut(t, [200])
        param rate[period] > 0
        param s > 0
        random u[site] ~ Laplace(0, s)
        h(t) = rate[period] * exp(u[site])""",
    "names": r'''
        # A comment with """quotes""", a \N backslash and a trailing one \
        linear np: 1 + ph.ecog + `odd "name\`
        param lambda > 0
        param λ
        param µ
        param μ
        rows = λ * dose / 10 + µ * smoker + μ * grade
        H(t) = (t / exp(np + rows)) ^ lambda''',
}


def _cut(distribution, x, low, high):
    return distribution.logpdf(x) - np.log(distribution.cdf(high) - distribution.cdf(low))


_PIECES = "period = cut(t, [100, 200, 400])\nh(t) = exp(b[period]) / 300\n"

# Each model, and its log prior by SciPy.
PRIORS = {
    "plain": (
        """
        linear eta: 1 + arm ~ StudentT(4, 1, 5)
        param shape > 0 ~ Gamma(2, 1.5)
        H(t) = (t / exp(eta)) ^ shape""",
        lambda p: stats.t(4, 1, 5).logpdf(p["eta"]).sum() + stats.gamma(2, 0, 1 / 1.5).logpdf(p["shape"]),
    ),
    "cut by a parameter": (
        """
        param low in (0, 1) ~ Beta(2, 3)
        param shape in (low, 3) ~ Normal(low, 2)
        param scale > 0 ~ Cauchy(300, 100)
        H(t) = (t / scale) ^ shape""",
        lambda p: (
            stats.beta(2, 3).logpdf(p["low"])
            + _cut(stats.norm(p["low"], 2), p["shape"], p["low"], 3)
            + _cut(stats.cauchy(300, 100), p["scale"], 0, np.inf)
        ),
    ),
    "elements": (
        """
        linear eta: 1 + arm ~ Normal(0, 3)
        eta["arm=C"] ~ Exponential(2)
        H(t) = t / exp(eta) / 300""",
        lambda p: stats.norm(0, 3).logpdf(p["eta"][:2]).sum() + stats.expon(0, 0.5).logpdf(p["eta"][2]),
    ),
    "walk": (
        f"{_PIECES}param b[period] ~ RandomWalk(0.5, first = Normal(1, 2))",
        lambda p: stats.norm(1, 2).logpdf(p["b"][0]) + stats.norm(0, 0.5).logpdf(np.diff(p["b"])).sum(),
    ),
    "bounded walk": (
        f"{_PIECES}param b[period] > -1 ~ RandomWalk(0.5, first = Laplace(0, 2))",
        lambda p: (
            _cut(stats.laplace(0, 2), p["b"][0], -1, np.inf)
            + _cut(stats.norm(p["b"][:-1], 0.5), p["b"][1:], -1, np.inf).sum()
        ),
    ),
    "hierarchy": (
        f"{_PIECES}param tau ~ HalfNormal(2)\nparam b[period] ~ Normal(0.3, tau)",
        lambda p: stats.halfnorm(0, 2).logpdf(p["tau"]) + stats.norm(0.3, p["tau"]).logpdf(p["b"]).sum(),
    ),
}

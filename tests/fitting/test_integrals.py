"""Hazards and random effects that need quadrature are right to 1e-6 in the log-likelihood."""

import numpy as np
import pandas as pd
import pytest
from fitting.reference import assert_maximises, assert_recovers, censor, cohort, draw, estimates, fit
from scipy import special, stats
from scipy.integrate import quad

DATA = cohort(120, seed=3)

# The hazard as typed and in Python, and where it is not smooth.
HAZARDS = {
    "singular at 0": (
        "exp(a + b * log(t) - sqrt(t) / 50)",
        lambda t, x, a, b: np.exp(a + b * np.log(t) - np.sqrt(t) / 50),
        [],
    ),
    "a kink": (
        "exp(a + b * sqrt(abs(t - 50)))",
        lambda t, x, a, b: np.exp(a + b * np.sqrt(abs(t - 50))),
        [50],
    ),
    "a step": (
        "exp(a + b * x * (t > 40)) * log1p(sqrt(t))",
        lambda t, x, a, b: np.exp(a + b * x * (t > 40)) * np.log1p(np.sqrt(t)),
        [40],
    ),
    "a weekly cycle": (
        "exp(a + b * sin(2 * pi * t / 7))",
        lambda t, x, a, b: np.exp(a + b * np.sin(2 * np.pi * t / 7)),
        [],
    ),
    "a fading effect": (
        "exp(a + b * x / (1 + t / 30))",
        lambda t, x, a, b: np.exp(a + b * x / (1 + t / 30)),
        [],
    ),
}


@pytest.mark.parametrize("entry", [0, 0.25])
@pytest.mark.parametrize("case", HAZARDS)
def test_the_integral_of_a_hazard(case, entry):
    typed, hazard, breaks = HAZARDS[case]
    # Cubing the times makes the hazard at 0 nearly as steep as can be integrated.
    times = DATA["time"] ** 3 / 1e4 if case == "singular at 0" else DATA["time"]
    starts = entry * times * DATA["z"]
    source = f"observe time = time, event = event, entry = start\nparam a\nparam b\nh(t) = {typed}"
    result = fit(source, DATA | {"time": times, "start": starts})
    at, expected = estimates(result).values(), 0
    for start, time, event, x in zip(starts, times, DATA["event"], DATA["x"], strict=True):
        inside = [point for point in breaks if start < point < time] or None
        area = quad(hazard, start, time, (x, *at), epsabs=1e-10, epsrel=1e-10, points=inside, limit=500)[0]
        expected += event * np.log(hazard(time, x, *at)) - area
    assert result["loglik"] == pytest.approx(expected, abs=1e-6)


def families(effects, size, seed=1):
    rng = np.random.default_rng(seed)
    x, group = rng.normal(size=len(effects) * size), np.repeat(np.arange(len(effects)), size)
    life = (rng.exponential(size=len(x)) / np.exp(-1 + 0.5 * x + effects[group])) ** (1 / 1.4)
    return censor(life, 2.0) | {"x": x, "g": group}


def frailty(distribution, factor):
    return f"""param a\nparam b\nparam k > 0\nparam s > 0
        random u[g] ~ {distribution}
        H(t) = {factor} * exp(a + b * x) * t ^ k"""


def group_sums(data, a, b, k):
    """Each group's events, cumulative hazard and summed log hazard, at a frailty of 1."""
    H = np.exp(a + b * data["x"]) * data["time"] ** k
    terms = (data["event"], H, data["event"] * np.log(k * H / data["time"]))
    return (np.bincount(data["g"], term) for term in terms)


def test_gamma_frailty_against_its_closed_form():
    data = families(np.log(np.random.default_rng(2).gamma(1, 1, 60)), 4)

    def loglik(a, b, k, s):
        events, H, log_h = group_sums(data, a, b, k)
        rising = special.gammaln(1 / s + events) - special.gammaln(1 / s) + events * np.log(s)
        return log_h + rising - (1 / s + events) * np.log1p(s * H)

    result = fit(frailty("Gamma(1 / s, 1 / s)", "u[g]"), data)
    assert_maximises(result, loglik, {"a": -1, "b": 0.5, "k": 1.4, "s": 1})


@pytest.mark.parametrize(
    ("written", "factor", "law", "scale", "groups", "size"),
    [
        ("Normal(0, s)", "exp(u[g])", stats.norm, 1, 50, 3),
        ("Normal(0, s)", "exp(u[g])", stats.norm, 4, 50, 2),
        ("Normal(0, s)", "exp(u[g])", stats.norm, 1, 4, 150),
        ("LogNormal(0, s)", "u[g]", stats.norm, 1, 50, 3),
        ("StudentT(4, 0, s)", "exp(u[g])", stats.t(4), 1, 50, 3),
    ],
)
def test_frailty_against_a_dense_grid(written, factor, law, scale, groups, size):
    data = families(scale * law.rvs(size=groups, random_state=np.random.default_rng(2)), size)
    result = fit(frailty(written, factor), data)
    a, b, k, s = estimates(result).values()
    events, H, log_h = group_sums(data, a, b, k)
    z = np.linspace(-9, 9, 9001)[:, None]
    u = np.minimum(s * np.sign(z) * law.isf(special.ndtr(-abs(z))), 300)
    expected = log_h + special.logsumexp(events * u - H * np.exp(u) + stats.norm.logpdf(z), 0, b=0.002)
    assert result["loglik"] == pytest.approx(expected.sum(), abs=1e-6)


def test_recovers_competing_risks_with_delayed_entry_and_a_shared_frailty():
    rng, n = np.random.default_rng(1), 2000
    x, site = rng.normal(size=n), np.arange(n) % 200
    frail = np.exp(rng.normal(0, 0.5, 200))[site]
    wear = draw(lambda t: frail * np.exp(0.6 * x) * (t / 5) ** 2, rng, n)
    shock = rng.exponential(size=n) / (0.1 * frail)
    frame = pd.DataFrame(censor(np.minimum(wear, shock), 6) | {"x": x, "site": site, "unit": np.arange(n)})
    frame = frame.assign(why=np.where(wear < shock, "wear", "shock"), start=rng.uniform(0, 0.5, n))
    source = """observe entry = start, time = time, event = event, cause = why, subject = unit
        param b\nparam s > 0\nparam k > 0\nparam r > 0\nparam sigma > 0
        random u[site] ~ Normal(0, sigma)
        H["wear"](t) = exp(b * x + u[site]) * (t / s) ^ k
        h["shock"](t) = r * exp(u[site])"""
    # The likelihood conditions on a whole site reaching its entries, so sites are sampled that way.
    result = fit(source, frame[(frame.time > frame.start).groupby(site).transform("all")])
    assert_recovers(result, {"b": 0.6, "s": 5, "k": 2, "r": 0.1, "sigma": 0.5})


def test_recovers_cure_from_intervals_under_biased_sampling():
    rng, n = np.random.default_rng(1), 4000
    x = rng.normal(size=n)
    life = np.where(rng.random(n) < special.expit(-0.5 + x), np.inf, rng.lognormal(2, 0.6, n))
    lower = np.minimum(life, 40) // 2 * 2
    frame = pd.DataFrame({"a": lower, "b": np.where(life < 40, lower + 2, np.inf), "x": x})
    frame["w"] = np.where(life < 40, 1, 4)
    source = """observe lower = a, upper = b, weight = w
        linear cure: 1 + x\nparam m\nparam s > 0
        S(t) = expit(cure) + (1 - expit(cure)) * lognormal.S(t, m, s)"""
    result = fit(source, frame[rng.random(n) < 1 / frame.w])
    assert_recovers(result, {"cure[Intercept]": -0.5, "cure[x]": 1, "m": 2, "s": 0.6})


def test_recovers_an_excess_hazard_with_a_changing_effect_and_delayed_entry():
    rng, n = np.random.default_rng(1), 3000
    z, expected = rng.integers(0, 2, n), rng.uniform(0.01, 0.1, n)
    power = 0.8 + 0.4 * z
    life = draw(lambda t: expected * t + np.exp(-2 + 0.5 * z) * t**power / power, rng, n)
    frame = pd.DataFrame(censor(life, 10) | {"z": z, "expected": expected, "start": rng.uniform(0, 1, n)})
    source = """observe entry = start, time = time, event = event, background = expected
        linear eta: 1 + z * log(t)
        h(t) = exp(eta)"""
    result = fit(source, frame[frame.time > frame.start])
    assert_recovers(result, {"eta[Intercept]": -2, "eta[z]": 0.5, "eta[log(t)]": -0.2, "eta[z:log(t)]": 0.4})


@pytest.mark.parametrize("unit", [1e-12, 1e5, 1e12])
def test_the_unit_of_a_random_slope(unit):
    rng = np.random.default_rng(1)
    x, site = rng.normal(size=300), np.arange(300) % 20
    data = censor(rng.exponential(size=300) / np.exp(rng.normal(0.5, 0.6, 20)[site] * x), 5) | {"site": site}
    source = "param m\nparam b\nparam s > 0\nrandom u[site] ~ Normal(b, s)\nh(t) = exp(m + u[site] * x)"
    plain, scaled = (fit(source, data | {"x": x * factor}) for factor in (1, unit))
    assert scaled["loglik"] == pytest.approx(plain["loglik"], abs=1e-6)
    assert estimates(scaled)["s"] * unit == pytest.approx(estimates(plain)["s"], rel=1e-3)

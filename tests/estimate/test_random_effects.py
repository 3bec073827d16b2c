"""The marginal likelihood against brute-force integration over each group's effect."""

import numpy as np
import pytest
from scipy import integrate, stats

import hazardlang as hz
from hazardlang.estimate.marginal import pose


def clustered(groups=12, each=5, seed=1, spread=0.7):
    random = np.random.default_rng(seed)
    site = np.repeat(np.arange(groups), each)
    x = random.normal(size=len(site))
    time = (
        random.exponential(size=len(site)) / np.exp(0.5 * x + spread * random.normal(size=groups)[site])
    ) ** 0.8
    stop = random.exponential(3, len(site))
    time, event = np.minimum(time, stop), time < stop
    entry = time * random.uniform(0, 0.6, len(site)) * (random.random(len(site)) < 0.6)
    return {"site": site, "x": x, "time": time, "event": event, "entry": entry, "id": np.arange(len(site))}


def proportional(multiplier):
    def curves(t, x, u, b, k):
        cumulative = multiplier(u) * t**k * np.exp(b * x)
        return cumulative, cumulative * k / np.maximum(t, 1e-300)

    return curves


def lognormal(t, x, u, b, k):
    law = stats.lognorm(k, scale=np.exp(b * x + u))
    return -law.logsf(t), np.exp(law.logpdf(t) - law.logsf(t))


def waning(t, x, u, b, k):
    def hazard(s, x):
        return k * np.logaddexp(0, b * x + u - s)

    nodes, weights = np.polynomial.legendre.leggauss(40)
    return hazard(t[:, None] * (nodes + 1) / 2, x[:, None]) @ weights * t / 2, hazard(t, x)


ON_LOG_SCALE, AS_FACTOR = "H(t) = t ^ k * exp(b * x + u[site])", "H(t) = u[site] * t ^ k * exp(b * x)"
CASES = {
    "normal": ("Normal(0, s)", ON_LOG_SCALE, lambda s: stats.norm(0, s), proportional(np.exp)),
    "student": ("StudentT(3, 0, s)", ON_LOG_SCALE, lambda s: stats.t(3, 0, s), proportional(np.exp)),
    "laplace": ("Laplace(0, s)", ON_LOG_SCALE, lambda s: stats.laplace(0, s), proportional(np.exp)),
    "uniform": ("Uniform(-s, s)", ON_LOG_SCALE, lambda s: stats.uniform(-s, 2 * s), proportional(np.exp)),
    "gamma": ("Gamma(1 / s, 2)", AS_FACTOR, lambda s: stats.gamma(1 / s, scale=0.5), proportional(np.abs)),
    "lognormal": ("LogNormal(0, s)", AS_FACTOR, stats.lognorm, proportional(np.abs)),
    "inverse gamma": (
        "InverseGamma(3, s)",
        AS_FACTOR,
        lambda s: stats.invgamma(3, scale=s),
        proportional(np.abs),
    ),
    "half normal": ("HalfNormal(s)", AS_FACTOR, lambda s: stats.halfnorm(0, s), proportional(np.abs)),
    "beta": ("Beta(2, 3 * s)", AS_FACTOR, lambda s: stats.beta(2, 3 * s), proportional(np.abs)),
    "gamma, squared": (
        "Gamma(1 / s, 2)",
        "H(t) = u[site] ^ 2 * t ^ k * exp(b * x)",
        lambda s: stats.gamma(1 / s, scale=0.5),
        proportional(np.square),
    ),
    "not separable": (
        "Normal(0, s)",
        "H(t) = lognormal.H(t, b * x + u[site], k)",
        lambda s: stats.norm(0, s),
        lognormal,
    ),
    "inside an integral": (
        "Normal(0, s)",
        "h(t) = k * log1p(exp(b * x + u[site] - t))",
        lambda s: stats.norm(0, s),
        waning,
    ),
}


def brute_force(data, law, curves, b, k):
    total = 0
    for site in np.unique(data["site"]):
        time, event, entry, x = (data[name][data["site"] == site] for name in ("time", "event", "entry", "x"))

        def joint(u, time=time, event=event, x=x):
            cumulative, hazard = curves(time, x, u, b, k)
            return np.prod(hazard[event]) * np.exp(-cumulative.sum())

        def selected(u, entry=entry, x=x):
            return np.exp(-curves(entry[entry > 0], x[entry > 0], u, b, k)[0].sum())

        # On the scale of probability, every law has the same range.
        areas = [
            integrate.quad(
                lambda p, f=f: np.nan_to_num(f(law.ppf(p))), 0, 1, points=[0.5], epsabs=0, epsrel=1e-8
            )[0]
            for f in (joint, selected)
        ]
        total += np.log(areas[0] / areas[1])
    return total


@pytest.mark.filterwarnings(
    "ignore::RuntimeWarning:test_random_effects",
    "ignore::RuntimeWarning:scipy",
    "ignore::scipy.integrate.IntegrationWarning",
)
@pytest.mark.parametrize("name", CASES)
def test_likelihood_and_derivatives(name):
    distribution, hazard, law, curves = CASES[name]
    data = clustered(groups=3)
    model = hz.compile(f"""
        observe time = time, event = event, entry = entry, subject = id
        param b
        param k > 0
        param s > 0
        random u[site] ~ {distribution}
        {hazard}
    """)
    likelihood = pose(*model.bind(data)).likelihood(3)
    point = np.array([0.4, np.log(1.2), np.log(0.6)])
    at = likelihood(point, 2)
    with np.errstate(all="ignore"):
        assert at.value == pytest.approx(brute_force(data, law(0.6), curves, 0.4, 1.2), abs=1e-6)
    for axis, step in enumerate(1e-5 * np.eye(3)):
        ahead, behind = likelihood(point + step, 1), likelihood(point - step, 1)
        assert at.gradient[axis] == pytest.approx((ahead.value - behind.value) / 2e-5, abs=1e-5)
        assert at.hessian[axis] == pytest.approx((ahead.gradient - behind.gradient) / 2e-5, abs=1e-5)


FRAILTY = """
    linear eta: 1 + x
    param k > 0
    param s {bound} 0
    random u[site] ~ {law}
    {hazard}
"""
NORMAL = {"law": "Normal(0, s)", "hazard": "H(t) = t ^ k * exp(eta + u[site])"}
GAMMA = {"law": "Gamma(1 / s, 1 / s)", "hazard": "H(t) = u[site] * t ^ k * exp(eta)"}


def alike_groups():
    one = clustered(groups=1, each=40)
    return {**{name: np.tile(values, 4) for name, values in one.items()}, "site": np.repeat(np.arange(4), 40)}


@pytest.mark.parametrize("form", [NORMAL, GAMMA])
def test_no_spread_rests_on_a_closed_bound(form):
    fit = hz.compile(FRAILTY.format(bound=">=", **form)).fit(alike_groups())
    plain = hz.compile("linear eta: 1 + x\nparam k > 0\nH(t) = t ^ k * exp(eta)").fit(alike_groups())
    assert (fit.status, fit.params["s"].estimate) == ("boundary", 0)
    assert fit.loglik == pytest.approx(plain.loglik, abs=1e-7)
    assert fit.params["k"].se == pytest.approx(plain.params["k"].se, rel=1e-5)


@pytest.mark.parametrize("form", [NORMAL, GAMMA])
def test_no_spread_has_no_maximum_at_an_open_bound(form):
    with pytest.raises(hz.FitError, match="s approaches its bound of 0") as caught:
        hz.compile(FRAILTY.format(bound=">", **form)).fit(alike_groups())
    assert caught.value.status == "no_maximum"


def test_gamma_effects_are_the_conjugate_posterior():
    data = clustered(groups=20)
    fit = hz.compile(FRAILTY.format(bound=">", **GAMMA)).fit(data)
    a, b, k, s = (quantity.estimate for quantity in fit.params.values())
    shape = 1 / s + np.bincount(data["site"], data["event"])
    rate = 1 / s + np.bincount(data["site"], data["time"] ** k * np.exp(a + b * data["x"]))
    assert [effect.estimate for effect in fit.effects.values()] == pytest.approx(shape / rate, rel=1e-6)
    assert [effect.se for effect in fit.effects.values()] == pytest.approx(np.sqrt(shape) / rate, rel=1e-5)


def test_a_weight_on_a_group_is_like_repeating_it():
    data = clustered(groups=20)
    model = FRAILTY.format(bound=">", **NORMAL)
    twice = data["site"] < 7
    repeated = {
        name: np.concatenate([values, values[twice] + 100 * (name == "site")])
        for name, values in data.items()
    }
    weighted = hz.compile(model, observe="weight = w").fit({**data, "w": 1.0 + twice})
    assert weighted.loglik == pytest.approx(hz.compile(model).fit(repeated).loglik, abs=1e-5)


def test_few_large_groups():
    data = clustered(groups=6, each=4000)
    fit = hz.compile(FRAILTY.format(bound=">", **NORMAL)).fit(data)
    fixed = hz.compile("linear eta: 1 + x + factor(site)\nparam k > 0\nH(t) = t ^ k * exp(eta)").fit(data)
    levels = [0, *(fixed.params[f"eta[site={k}]"].estimate for k in range(1, 6))]
    assert fit.params["s"].estimate == pytest.approx(np.std(levels), rel=0.01)


def test_crossed_effects_are_sent_to_bayes():
    model = hz.compile("""
        param s > 0
        random u[site] ~ Normal(0, s)
        random v[id] ~ Normal(0, s)
        H(t) = t * exp(u[site] + v[id])
    """)
    with pytest.raises(hz.ModelError, match=r"(?s)crossed or nested.*--method bayes"):
        model.fit(clustered())

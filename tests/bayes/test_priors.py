"""The prior table against SciPy, whole and cut to bounds, and `map` against closed forms."""

import numpy as np
import pymc as pm
import pytest
from bayes.table import survival_data
from scipy import stats

import hazardlang as hz
from hazardlang.estimate.marginal import pose
from hazardlang.estimate.objective import Objective
from hazardlang.estimate.penalty import prior_penalties

DATA = survival_data(20)

# `s` is a parameter with no prior, so that every normaliser has one in it.
PRIORS = {
    "Normal(0.2, s)": lambda s: stats.norm(0.2, s),
    "HalfNormal(s)": lambda s: stats.halfnorm(0, s),
    "LogNormal(-1, s)": lambda s: stats.lognorm(s, 0, np.exp(-1)),
    "StudentT(s + 2, 0.1, s)": lambda s: stats.t(s + 2, 0.1, s),
    "Cauchy(s, 2)": lambda s: stats.cauchy(s, 2),
    "HalfCauchy(s)": lambda s: stats.halfcauchy(0, s),
    "Laplace(0.3, s)": lambda s: stats.laplace(0.3, s),
    "Exponential(s)": lambda s: stats.expon(0, 1 / s),
    "Gamma(s, 3)": lambda s: stats.gamma(s, 0, 1 / 3),
    "InverseGamma(s, 0.5)": lambda s: stats.invgamma(s, 0, 0.5),
    "Beta(s, 2.5)": lambda s: stats.beta(s, 2.5),
    "Uniform(-s, s)": lambda s: stats.uniform(-s, 2 * s),
}
BOUNDS = {"": (-np.inf, np.inf), "> 0.1": (0.1, np.inf), "< 0.9": (-np.inf, 0.9), "in (0.1, 0.9)": (0.1, 0.9)}


def source(declaration, s="param s > 0"):
    return f"{s}\n{declaration}\nH(t) = t * exp(a)"


def penalty(text):
    problem = pose(*hz.compile(text).bind(DATA, with_priors=True))
    objective = Objective(problem.ledger.size, prior_penalties(problem), 0, 0)
    return objective, lambda *values: problem.ledger.impose(np.zeros(len(values)), np.array(values))


def cut_density(frozen, value, low, high):
    return frozen.logpdf(value) - np.log(frozen.sf(low) - frozen.sf(high))


@pytest.mark.parametrize("bounds", BOUNDS)
@pytest.mark.parametrize("prior", PRIORS)
def test_a_prior_is_cut_and_renormalised(prior, bounds):
    objective, free = penalty(source(f"param a {bounds} ~ {prior}"))
    point = free(1.7, 0.4)
    at = objective(point, 2)
    assert at.value == pytest.approx(cut_density(PRIORS[prior](1.7), 0.4, *BOUNDS[bounds]), abs=1e-10)
    for k, step in enumerate(1e-5 * np.eye(2)):
        ahead, behind = objective(point + step, 1), objective(point - step, 1)
        assert at.gradient[k] == pytest.approx((ahead.value - behind.value) / 2e-5, abs=1e-7)
        assert at.hessian[k] == pytest.approx((ahead.gradient - behind.gradient) / 2e-5, abs=1e-6)


@pytest.mark.usefixtures("no_compiler")
@pytest.mark.parametrize("bounds", ["", "in (0.1, 0.9)"])
@pytest.mark.parametrize("prior", PRIORS)
def test_pymc_gets_the_same_prior(prior, bounds):
    model = hz.compile(source(f"param a {bounds} ~ {prior}", "param s > 0 ~ Gamma(9, 5)")).to_pymc(DATA)
    found = pm.logp(model["a"], 0.4).eval({model["s"]: 1.7})
    assert found == pytest.approx(cut_density(PRIORS[prior](1.7), 0.4, *BOUNDS[bounds]), abs=1e-6)


def test_a_bound_that_is_a_parameter_far_in_the_tail():
    objective, free = penalty(source("param a in (s, s + 1) ~ Normal(0, 1)"))
    assert objective(free(50, 50.1), 0).value == pytest.approx(stats.truncnorm(50, 51).logpdf(50.1))


def test_a_walk_with_one_element_of_its_own():
    text = 'param a[site] ~ RandomWalk(0.5, first = Cauchy(1, 2))\na["c"] ~ Normal(3, 1)'
    text += "\nH(t) = t * exp(a[site])"
    objective, free = penalty(text)
    a = np.array([0.1, -0.3, 0.8, 0.2, 0.5])
    steps = stats.norm(0, 0.5).logpdf(np.diff(a)[[0, 2, 3]]).sum()
    expected = stats.cauchy(1, 2).logpdf(a[0]) + stats.norm(3, 1).logpdf(a[2]) + steps
    assert objective(free(*a), 0).value == pytest.approx(expected)


def test_map_is_the_mode_on_the_declared_scale():
    fit = hz.compile("param rate ~ Gamma(5, 2)\nh(t) = rate").fit(DATA, "map")
    shape, rate = 5 + DATA["event"].sum(), 2 + DATA["time"].sum()
    assert fit.params["rate"]["estimate"] == pytest.approx((shape - 1) / rate)
    assert fit.params["rate"]["se"] == pytest.approx(np.sqrt(shape - 1) / rate)


def test_map_penalises_coefficients_in_the_datas_own_units():
    data = {**DATA, "year": 2000 + DATA["x"]}
    fit = hz.compile('linear eta: 1 + year\neta["year"] ~ Normal(0, 0.1)\nh(t) = exp(eta)').fit(data, "map")
    intercept, slope = (fit.params[name]["estimate"] for name in ("eta[Intercept]", "eta[year]"))
    residuals = data["event"] - data["time"] * np.exp(intercept + slope * data["year"])
    assert residuals.sum() == pytest.approx(0, abs=1e-5)
    assert residuals @ data["x"] == pytest.approx(slope / 0.1**2, abs=1e-5)


def test_a_spread_that_may_be_negative_is_refused():
    with pytest.raises(hz.HazardError, match="param s > 0"):
        hz.compile(source("param a ~ Normal(0, s)", "param s")).fit(DATA, "map")

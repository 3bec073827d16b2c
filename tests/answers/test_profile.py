import numpy as np
import pytest
from answers.cases import CURE, WEIBULL, Z, estimates, trial
from pytest import approx
from scipy.optimize import minimize

import hazardlang as hz

DATA = trial(40)
TIME, EVENT = DATA["time"], DATA["event"]
PLAIN = "param scale > 0\nparam shape > 0\nH(t) = (t / scale) ^ shape"


def deviance(fit, loglik, start, bounds=None):
    """Twice the drop from the fit's maximum to that of `loglik`."""
    options = {"xatol": 1e-9, "fatol": 1e-11, "maxiter": 5000}
    with np.errstate(all="ignore"):
        best = minimize(lambda x: -loglik(*x), start, method="Nelder-Mead", bounds=bounds, options=options)
    return 2 * (fit.loglik + best.fun)


def weibull(scale, k, data=DATA, extra=0.0):
    time = data["time"]
    return np.sum(
        data["event"] * np.log(extra + k / time * (time / scale) ** k) - (time / scale) ** k - extra * time
    )


def test_parameters_and_reports():
    reports = "\nreport b10 = quantile(0.1)\nreport late = S(25)\nreport gap = scale - 5 * shape"
    fit = hz.compile(PLAIN + reports).fit(DATA, intervals="profile")
    constrained = {
        "scale": lambda end, k: weibull(end, k),
        "shape": lambda end, scale: weibull(scale, end),
        "b10": lambda end, k: weibull(end / (-np.log(0.9)) ** (1 / k), k),
        "late": lambda end, k: weibull(25 / (-np.log(end)) ** (1 / k), k),
        "gap": lambda end, k: weibull(end + 5 * k, k),
    }
    for name, quantity in {**fit.params, **fit.reports}.items():
        assert quantity.lower < quantity.estimate < quantity.upper
        for end in (quantity.lower, quantity.upper):
            loglik = constrained[name]
            assert deviance(fit, lambda x, f=loglik, end=end: f(end, x), [2.0]) == approx(Z**2, abs=1e-4)


def test_a_coefficient_of_a_covariate_far_from_zero():
    near = hz.compile(WEIBULL).fit(DATA, intervals="profile")
    far = hz.compile(WEIBULL).fit({**DATA, "age": DATA["age"] + 1e6}, intervals="profile")
    assert dict(far.params["eta[age]"]) == approx(dict(near.params["eta[age]"]), 1e-5)
    a, b, _, k = estimates(near)

    def loglik(a, b, k):
        return weibull(np.exp(a + b * (DATA["arm"] == "B") + near.params["eta[age]"].upper * DATA["age"]), k)

    assert deviance(near, loglik, [a, b, k]) == approx(Z**2, abs=1e-4)


def test_a_parameter_may_leave_its_bound():
    data = trial(40, seed=2, shape=4)
    source = "param extra >= 0\nparam scale > 0\nh(t) = extra + weibull.h(t, scale, 2)"
    fit = hz.compile(source).fit(data, intervals="profile")
    extra, scale = fit.params.values()
    assert (fit.status, extra.estimate, extra.se, extra.lower) == ("boundary", 0, None, 0)
    assert deviance(fit, lambda s: weibull(s, 2, data, extra.upper), [6]) == approx(Z**2, abs=1e-4)
    for end in (scale.lower, scale.upper):
        found = deviance(fit, lambda x, end=end: weibull(end, 2, data, x), [0.01], [(0, 1)])
        assert found == approx(Z**2, abs=1e-4)


def test_a_side_with_no_limit_is_said_to_have_none():
    data = trial(60, cured=0.1)
    data["event"], data["time"] = data["event"] * (data["time"] < 8), np.minimum(data["time"], 8)
    fit = hz.compile(CURE + "report odds = log(cured / (1 - cured))").fit(data, intervals="profile")
    assert deviance(fit, lambda scale, k: weibull(scale, k, data), [6, 1]) < Z**2
    cured, odds = fit.params["cured"], fit.reports["odds"]
    assert (cured.lower, odds.lower) == (0, -np.inf)
    assert odds.upper == approx(np.log(cured.upper / (1 - cured.upper)), abs=1e-5)
    assert any("no lower limit" in note for note in fit.notes)


def test_sandwich_errors_rule_it_out():
    with pytest.raises(hz.UsageError, match="not valid"):
        hz.compile(PLAIN, "cluster = site").fit(trial(), intervals="profile")

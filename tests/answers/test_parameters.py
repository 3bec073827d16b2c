import json

import numpy as np
import pytest
from answers.cases import FRAILTY, WEIBULL, Z, fitted, trial, with_draws
from pytest import approx
from scipy.special import expit, logit

import hazardlang as hz


@pytest.mark.parametrize(
    ("bounds", "opened", "closed"),
    [
        ("> 0", np.log, np.exp),
        ("> 0.05", lambda x: np.log(x - 0.05), lambda y: 0.05 + np.exp(y)),
        ("< 0.3", lambda x: -np.log(0.3 - x), lambda y: 0.3 - np.exp(-y)),
        ("in (0.1, 0.2)", lambda x: logit((x - 0.1) / 0.1), lambda y: 0.1 + 0.1 * expit(y)),
    ],
)
def test_an_interval_is_symmetric_where_the_bounds_are_opened_out(bounds, opened, closed):
    data = trial()
    events = data["event"].sum()
    rate = events / data["time"].sum()
    se = rate / np.sqrt(events)
    reach = Z * se * (opened(rate + 1e-7) - opened(rate - 1e-7)) / 2e-7
    found = hz.compile(f"param rate {bounds}\nh(t) = rate").fit(data).params["rate"]
    expected = (rate, se, closed(opened(rate) - reach), closed(opened(rate) + reach))
    assert (found.estimate, found.se, found.lower, found.upper) == approx(expected, rel=1e-6)


def test_a_quantity_serves_as_a_number_and_as_its_json_entry():
    fit = fitted(WEIBULL)
    shape = fit.params["shape"]
    assert float(shape) == shape["estimate"] == shape.estimate
    assert dict(shape) == fit.to_dict()["parameters"]["shape"]
    assert f"{shape:.2f}" == f"{shape.estimate:.2f}"


def test_a_parameter_on_its_bound_is_exactly_there_and_has_no_error():
    fit = hz.compile("param scale > 0\nparam shape in (0, 1]\nH(t) = (t / scale) ^ shape").fit(trial())
    record = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert fit.status == "boundary"
    assert (record["parameters"]["shape"]["estimate"], record["parameters"]["shape"]["se"]) == (1, None)
    assert record["covariance"][1] == [None, None]
    assert any("shape = 1" in note for note in record["notes"])


def test_notes_say_what_was_not_used():
    source = "observe time = time, event = event, cluster = site, background = 0.01\n"
    source += "param s > 0\nlinear eta: 1 + age ~ Normal(0, s)\nh(t) = exp(eta)"
    data = trial()
    data["age"][:3] = np.nan
    notes = " ".join(hz.compile(source).fit(data, drop_missing=True).notes)
    for words in (
        "3 rows",
        "relative",
        "priors are not used",
        "not estimated: s",
        "sandwich estimates, by site",
    ):
        assert words in notes


def test_information_criteria():
    fit = fitted(WEIBULL)
    assert (fit.aic, fit.bic) == approx((8 - 2 * fit.loglik, 4 * np.log(300) - 2 * fit.loglik))


def test_a_gamma_frailty_has_its_conjugate_mean():
    fit, data = fitted(FRAILTY, frailty=0.8, shape=1), trial(frailty=0.8, shape=1)
    a, b, theta = map(float, fit.params.values())
    own = data["site"] == "s3"
    shape = 1 / theta + data["event"][own].sum()
    rate = 1 / theta + (np.exp(a + b * (data["arm"] == "B")) * data["time"])[own].sum()
    effect = fit.effects["u[s3]"]
    assert (effect.estimate, effect.se) == approx((shape / rate, np.sqrt(shape) / rate), rel=1e-6)


def test_a_posterior_is_summarised_on_the_declared_scale():
    fit, draws = with_draws(fitted(FRAILTY, frailty=0.8, shape=1))
    theta, record = fit.params["theta"], fit.to_dict()
    assert (theta.estimate, theta.se) == approx((draws[:, 2].mean(), draws[:, 2].std(ddof=1)))
    assert (theta.lower, theta.upper) == approx(np.quantile(draws[:, 2], [0.025, 0.975]))
    assert fit.effects["u[s0]"].estimate == approx(np.exp(fit.result.draws[..., 3]).mean())
    assert record["parameters"]["theta"]["rhat"] == approx(1, abs=0.03)
    assert (record["divergences"], record["aic"], record["groups"]) == (0, None, {"u": 25})

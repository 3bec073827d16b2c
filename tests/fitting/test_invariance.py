"""Units, origins, order and the layout of rows never change a fit."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from fitting.reference import NAMES, assert_same, data_of, estimates, fit, source_of

import hazardlang as hz

# The churn example takes seconds to fit, as it searches from many starts under quadrature.
QUICK = [name for name in NAMES if name != "churn_renewal"]
COVARIATES = {
    "weibull_regression": "load",
    "competing_risks": "score",
    "shared_frailty": "age",
    "start_stop": "age",
    "fleet": "load",
    "waning_effect": "vaccinated",
}
WITH_INTERCEPT = ["weibull_regression", "competing_risks", "shared_frailty", "start_stop"]


def model_of(name):
    return re.sub(r"(?m)^(#|report ).*\n", "", source_of(name))


def role(name, which):
    """The column that plays a role."""
    found = re.search(rf"(?m)^observe.*\b{which} = (\w+)", source_of(name))
    return found and found[1]


@cache
def frame_of(name):
    return pd.read_csv(data_of(name))


@cache
def original(name):
    return fit(model_of(name), frame_of(name))


def factors(name):
    """The two extremes, and one between them that differs from example to example."""
    return [1e-12, 1e12, 10 ** np.random.default_rng([*name.encode()]).uniform(-12, 12)]


@pytest.mark.parametrize("name", [name for name in QUICK if "cut(" not in model_of(name)])
def test_the_unit_of_time(name):
    exact = original(name)["events"] if role(name, "time") else 0
    for factor in factors(name):
        frame = frame_of(name).copy()
        for column in filter(None, (role(name, which) for which in ("time", "entry", "lower", "upper"))):
            frame[column] = frame[column] * factor
        if background := role(name, "background"):
            frame[background] /= factor
        result = fit(model_of(name), frame)
        assert result["status"] == "converged"
        assert result["loglik"] + exact * np.log(factor) == pytest.approx(original(name)["loglik"], abs=1e-6)
        assert_same(result | {"loglik": 0}, original(name) | {"loglik": 0}, unitless(name))


def unitless(name):
    pattern = r"shape|rho|sigma|theta|effect|=|\[(age|load|score)\]"
    return [parameter for parameter in original(name)["parameters"] if re.search(pattern, parameter)]


@pytest.mark.parametrize("name", COVARIATES)
def test_the_unit_of_a_covariate(name):
    column, before = COVARIATES[name], original(name)
    for factor in factors(name):
        result = fit(model_of(name), frame_of(name).assign(**{column: frame_of(name)[column] * factor}))
        for parameter, entry in result["parameters"].items():
            if parameter.endswith((f"[{column}]", "effect")):
                entry["estimate"], entry["se"] = entry["estimate"] * factor, entry["se"] * factor
        assert_same(result, before)


@pytest.mark.parametrize("name", WITH_INTERCEPT)
def test_a_covariate_shifted_like_a_timestamp(name):
    column = COVARIATES[name]
    result = fit(model_of(name), frame_of(name).assign(**{column: frame_of(name)[column] + 1.7e9}))
    assert_same(result, original(name), [key for key in estimates(result) if "Intercept" not in key])


@pytest.mark.parametrize("name", QUICK)
def test_the_order_of_rows_and_statements(name):
    statements = np.random.default_rng(1).permutation(model_of(name).splitlines())
    assert_same(fit("\n".join(statements), frame_of(name).sample(frac=1, random_state=1)), original(name))


@pytest.mark.parametrize("name", [name for name in QUICK if role(name, "time")])
def test_splitting_rows(name):
    frame, source = frame_of(name).copy(), model_of(name)
    time, entry, event = role(name, "time"), role(name, "entry"), role(name, "event")
    if not entry:
        entry, frame["began"] = "began", 0.0
        source = source.replace("observe ", "observe entry = began, ")
    if not role(name, "subject"):
        frame["unit"] = np.arange(len(frame))
        source = source.replace("observe ", "observe subject = unit, ")
    middle = frame[entry] + np.random.default_rng(1).uniform(0.1, 0.9, len(frame)) * (
        frame[time] - frame[entry]
    )
    censored = {"outcome": "open"}.get(event, frame[event].dtype.type(0))
    halves = [frame.assign(**{time: middle, event: censored}), frame.assign(**{entry: middle})]
    assert_same(fit(source, pd.concat(halves)), original(name))


@pytest.mark.parametrize(
    "name", [name for name in QUICK if not re.search("count =|subject =|random ", model_of(name))]
)
def test_a_count_is_that_many_rows(name):
    frame = frame_of(name).assign(copies=np.random.default_rng(1).integers(0, 4, len(frame_of(name))))
    counted = fit(model_of(name).replace("observe ", "observe count = copies, "), frame)
    repeated = fit(model_of(name), frame.loc[frame.index.repeat(frame.copies)])
    assert_same(counted, repeated)
    assert (counted["events"], counted["bic"]) == pytest.approx((repeated["events"], repeated["bic"]))


def test_a_search_from_several_starts_is_repeatable():
    model = hz.compile(model_of("bathtub"))
    assert estimates(model.fit(frame_of("bathtub")).to_dict()) == estimates(original("bathtub"))

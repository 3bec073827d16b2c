import math
from pathlib import Path

import numpy as np
import pytest

import hazardlang as hz
from hazardlang.present.text import Table, digits_for, number


def row(text, name):
    return next(line for line in text.splitlines() if line.startswith(name)).removeprefix(name).split()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.93541, "0.9354"),
        (9.99996, "10.00"),
        (-0.00012346, "-0.0001235"),
        (1.5e-9, "1.500e-09"),
        (123456.7, "123457"),
        (3e12, "3.000e+12"),
        (-0.0, "0"),
        (math.inf, "inf"),
        (None, "-"),
    ],
)
def test_numbers_in_any_units(value, text):
    assert number(value) == text


def test_a_precise_estimate_keeps_the_digits_that_its_error_reaches():
    assert number(2019.123456, digits_for(2019.123456, 0.0042)) == "2019.1235"


def test_columns_line_up_under_wide_letters():
    assert str(Table(["n", "x"], [["東京", "1.5"], ["a", "10.25"]], "l.")).splitlines() == [
        "n         x",
        "東京   1.5",
        "a     10.25",
    ]


def test_the_exponential_rate_is_events_over_time():
    data = {"time": [1, 2, 3, 4, np.nan, 9], "event": [1, 1, 0, 0, 1, 1], "use": [1, 1, 1, 1, 1, 0]}
    model = hz.compile("observe time = time, event = event, where = use\nparam rate > 0\nh(t) = rate  # flat")
    text = model.fit(data, drop_missing=True).summary()
    assert row(text, "rate") == ["0.2000", "0.1414", "0.05002", "0.7997"]
    assert f"log-likelihood {2 * math.log(0.2) - 2:.3f}" in text
    assert "\n  h(t) = rate\n" in text
    flowed = " ".join(text.split())
    assert "4 rows: 2 events, 2 right-censored" in flowed
    assert "1 row left out by `where`; 1 row left out for missing values" in flowed


def test_a_parameter_on_its_bound():
    text = hz.compile("param rate >= 1\nh(t) = rate").fit({"time": [3, 4], "event": [1, 1]}).summary()
    assert row(text, "rate") == ["1.000", "-", "-", "-"]
    assert "On a boundary" in text


def test_control_characters_do_not_reach_the_terminal():
    data = {"time": [1, 2, 3, 4], "event": [1, 1, 1, 1], "g": ["a\x1b[2J", "b\n\u202e"] * 2}
    text = hz.compile("param rate[g] > 0\nh(t) = rate[g]").fit(data).summary()
    assert r"rate[a\x1b[2J]" in text
    assert text.replace("\n", "").isprintable()


def test_a_long_table_is_abridged():
    data = {"time": np.arange(1, 201), "event": np.ones(200), "g": np.arange(200) % 100}
    text = hz.compile("param rate[g] > 0\nh(t) = rate[g]").fit(data).summary()
    assert text.count("\nrate[") == 16
    assert "84 rows are not shown; --json has them all" in text


def test_group_effects_are_abridged(examples):
    model = "param a > 0\nparam s > 0\nrandom u[id] ~ Normal(0, s)\nh(t) = a * exp(u[id])"
    text = hz.compile(model, "time = time, event = status").fit(examples / "data/kidney.csv").summary()
    assert text.count("\nu[") == 6
    assert "of 38 groups" in text


def test_a_posterior(sampled):
    text = sampled.summary()
    assert row(text, "parameter")[:2] + row(text, "parameter")[-2:] == ["mean", "sd", "R-hat", "ESS"]
    assert "LogNormal(0, 2) (default)" in text
    assert "eta[metastized=yes] Normal(0, 4) (default)" in " ".join(text.split())
    assert "LOO elpd -159.50 (se 14.25)" in text
    assert "4 chains of 250 draws, 0 divergences" in text


MODEL = """
linear eta: 1 + metastized + spline(log(t), knots = [1, 3, 5])
param lag in [0, min(time)) start 2
param p ~ Beta(1, 1)
param q > p
H(t) = q * (t - lag) + exp(eta) * p
"""


def test_check_without_data(command):
    Path("m.haz").write_text(MODEL)
    text = command("check", "m.haz").stdout
    assert row(text, "lag ") == ["1", "[0,", "min(time))", "logit", "-"]
    assert row(text, "p ") == ["1", "(0,", "1)", "logit", "Beta(1,", "1)"]
    assert "Columns needed: time, event and metastized." in text


def test_check_with_data(command, examples):
    Path("m.haz").write_text(MODEL)
    text = command("check", "m.haz", examples / "data/mastectomy.csv").stdout
    assert row(text, "lag ") == ["[0,", "5)", "logit", "2.000", "-"]
    assert row(text, "q ")[:3] == [">", "p", "log"]
    assert "text with 2 levels: no and yes" in text
    assert "knots = [1, 3, 5]): 1, 3, 5" in text
    assert "7 parameters for 26 events" in text


def test_check_finds_what_only_the_data_shows(command, examples):
    Path("m.haz").write_text("param a > 0\nH(t) = exp(-a * t)")
    result = command("check", "m.haz", examples / "data/mastectomy.csv")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "H(t) falls as t grows" in result.stderr


def test_check_allows_what_only_sampling_can_fit(command, examples):
    effects = "random u[id] ~ Normal(0, 1)\nrandom v[age] ~ Normal(0, 1)"
    Path("m.haz").write_text(f"param a > 0\n{effects}\nh(t) = a * exp(u[id] + v[age])")
    words = ["check", "m.haz", examples / "data/kidney.csv", "--observe", "event = status"]
    assert "u[38 groups]" in command(*words, "--method", "bayes").stdout


def test_check_finds_a_level_that_a_report_names_and_the_data_lacks(command, examples):
    Path("m.haz").write_text(
        'param a[metastized] > 0\nh(t) = a[metastized]\nreport s = S(5, metastized = "maybe")'
    )
    result = command("check", "m.haz", examples / "data/mastectomy.csv")
    assert result.exit_code == 1
    assert 'no level "maybe"' in result.stderr

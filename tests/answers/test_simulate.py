import io

import numpy as np
import pandas as pd
import pytest
from answers.cases import (
    BENT,
    COMPETING,
    CURE,
    FRAILTY,
    PIECES,
    WEIBULL,
    estimates,
    falling_fit,
    fitted,
    trial,
)
from click.testing import CliRunner
from pytest import approx
from scipy import stats

import hazardlang as hz
from hazardlang.answers.synthetic import simulate_model
from hazardlang.cli import main

PLAIN = "param scale > 0\nparam shape > 0\nH(t) = (t / scale) ^ shape"
CONSTANT = "param rate > 0\nh(t) = rate"


def simulated(source, values, data=None, observe=None, **options):
    return simulate_model(hz.compile(source, observe).checked, values, data, seed=1, **options).to_pandas()


def follows(times, cdf):
    return stats.kstest(times, cdf).pvalue > 0.001


@pytest.mark.parametrize(("scale", "shape"), [(5, 1.5), (1e-12, 0.3), (1e12, 20)])
def test_times_follow_the_model(scale, shape):
    rows = simulated(PLAIN, {"scale": scale, "shape": shape}, n=20_000)
    assert follows(rows["time"], stats.weibull_min(shape, scale=scale).cdf)
    assert rows["event"].all()


def test_truncation_on_both_sides():
    data, law = {"from": np.full(20_000, 3), "by": np.full(20_000, 7)}, stats.weibull_min(1.5, scale=5)
    rows = simulated(PLAIN, {"scale": 5, "shape": 1.5}, data, "entry = from, until = by")
    assert follows(rows["time"], lambda t: (law.cdf(t) - law.cdf(3)) / (law.cdf(7) - law.cdf(3)))


def test_censoring():
    rows = simulated(CONSTANT, {"rate": 0.3}, n=40_000, censor=4, dropout=0.2)
    assert rows["time"].max() == 4
    assert rows["event"].mean() == approx(0.6 * (1 - np.exp(-2)), abs=0.01)
    own = simulated(CONSTANT, {"rate": 1e-9}, {"end": [1.5, 2.5]}, censor="end")
    assert own["time"].tolist() == [1.5, 2.5]


def test_the_cured_never_have_the_event():
    rows = simulated(CURE, {"cured": 0.3, "scale": 5, "shape": 2}, n=20_000)
    assert np.isinf(rows["time"]).mean() == approx(0.3, abs=0.012)
    assert (rows["event"] == np.isfinite(rows["time"])).all()
    assert "censor" in rows.attrs["notes"][0]


@pytest.mark.parametrize("entry", [0, 4])
def test_frailties_are_those_of_the_survivors(entry):
    source = "param rate > 0\nrandom u[id] ~ Gamma(0.8, 0.8)\nh(t) = u[id] * rate"
    data = {"id": np.arange(10_000), "from": np.full(10_000, entry)}
    rows = simulated(source, {"rate": 0.5}, data, "entry = from, subject = id")
    assert follows(rows["time"], lambda t: 1 - ((0.8 + 0.5 * t) / (0.8 + 0.5 * entry)) ** -0.8)


@pytest.mark.parametrize(
    ("source", "options"),
    [(WEIBULL, {}), (COMPETING, {}), (PIECES, {}), (BENT, {}), (CURE, {"cured": 0.5})],
)
def test_a_fit_to_simulated_rows_finds_the_values_again(source, options):
    fit = fitted(source, **options)
    again = hz.compile(source).fit(fit.simulate(n=8000, censor=20, seed=1))
    errors = np.sqrt(again.covariance.diagonal())
    assert (np.abs(estimates(again) - estimates(fit)) < 3.5 * errors).all()


def test_a_group_shares_its_effect():
    data = {"site": np.arange(6000) // 10, "arm": [*"AB"] * 3000}
    rows = simulated(FRAILTY, {"eta": [-1, 0.5], "theta": 0.6}, data, censor=20)
    theta = hz.compile(FRAILTY).fit(rows).params["theta"]
    assert theta.estimate == approx(0.6, abs=3.5 * theta.se)


def test_spells_end_at_the_first_event():
    source = (
        "observe time = stop, event = died, entry = start, subject = id\nlinear eta: 1 + x\nh(t) = exp(eta)"
    )
    data = {"id": np.arange(5000).repeat(2), "start": [2, 0] * 5000, "x": [1, 0] * 5000}
    rows = simulated(source, {"eta[Intercept]": np.log(0.2), "eta[x]": np.log(5)}, data)
    assert (rows.groupby("id")["died"].sum() == 1).all()
    assert follows(rows.groupby("id")["stop"].max(), lambda t: 1 - np.exp(-np.maximum(0.2 * t, t - 1.6)))


def test_roles_that_are_not_plain_columns_get_their_own():
    data = trial() | {"n": np.arange(300) % 3}
    model = hz.compile(WEIBULL, "time = time / 12, event = event == 1, count = n")
    rows = model.fit(data).simulate(seed=1)
    assert (len(rows), rows["n"].max()) == (300, 1)
    assert rows.attrs["notes"] == ['To fit these rows, add --observe "time = time, event = event".']
    intervals = simulated(CONSTANT, {"rate": 1}, None, "lower = a, upper = b", n=100, censor=1)
    assert (intervals["b"].isna() == (intervals["a"] == 1)).all()


def test_a_seed_repeats_the_draws():
    one, same, other = (fitted(WEIBULL).simulate(seed=seed) for seed in (1, 1, 2))
    assert one.equals(same)
    assert not one.equals(other)
    assert one["age"].tolist() == trial()["age"].tolist()


def test_a_hazard_must_be_sound_for_as_long_as_rows_are_watched():
    fit = falling_fit()
    assert fit.simulate(censor=6, seed=1)["event"].mean() == approx(1 - np.exp(-2.1), abs=0.03)
    with pytest.raises(hz.FitError, match="negative"):
        fit.simulate(seed=1)


@pytest.mark.parametrize(
    ("source", "values", "options", "words"),
    [
        (PLAIN, {"scale": 1}, {}, "no value for shape"),
        (PLAIN, {"scale": 1, "shap": 1}, {}, "did you mean shape"),
        (PLAIN, {"scale": 0, "shape": 1}, {}, "outside its bounds"),
        (PLAIN, {"scale": [1, 2], "shape": 1}, {}, "needs a finite number"),
        (WEIBULL, {}, {}, "there is no data"),
        ("linear g: 1 + spline(log(t), df = 3)\nH(t) = exp(g)", {}, {}, "yet to be drawn"),
        (CONSTANT, {"rate": 1}, {"n": 10**12}, "whole number from 1"),
        (CONSTANT, {"rate": 1}, {"n": None}, "no rows"),
        (CONSTANT, {"rate": 1}, {"censor": -1}, "above 0"),
    ],
)
def test_mistakes(source, values, options, words):
    with pytest.raises(hz.HazardError, match=words):
        simulated(source, values, **{"n": 5, **options})


def test_the_command_takes_a_model_or_a_fit(tmp_path):
    model, fit, new = (tmp_path / name for name in ("m.haz", "fit.json", "new.csv"))
    model.write_text(PIECES)
    new.write_text("id,age\n007,1.5\n008,-2\n")
    fitted(PIECES).save(fit)
    values = ["--set", "rate = [1, 2, 3], eta[age] = 0.5", "--set", "rate[(2, 6]] = 1e-3"]
    expected = [
        simulated(PIECES, {"rate": [1, 1e-3, 3], "eta": 0.5}, new, n=50),
        fitted(PIECES).simulate(new, n=50, seed=1),
    ]
    for arguments, rows in zip([[str(model), *values], [str(fit)]], expected, strict=True):
        result = CliRunner().invoke(main, ["simulate", *arguments, str(new), "-n", "50", "--seed", "1"])
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.stdout), dtype={"id": str}), rows)


def test_times_that_crowd_against_a_threshold():
    source = "param mu > 0\nparam shape > 0\nH(t) = (t - mu) ^ shape"
    rows = simulated(source, {"mu": 100, "shape": 0.3}, n=20_000)
    assert follows(rows["time"], stats.weibull_min(0.3, loc=100).cdf)


def test_a_frames_own_order_of_levels_is_kept():
    data = pd.DataFrame(trial()).astype({"arm": pd.CategoricalDtype(["B", "A"])})
    model = hz.compile(WEIBULL)
    assert "eta[arm=A]" in model.fit(model.fit(data).simulate(seed=1)).params


@pytest.mark.parametrize("bound", ["< min(t)", "in [0, min(time)) start min(time) / 2"])
def test_a_bound_from_the_outcome_does_not_stop_a_simulation(bound):
    model = hz.compile(f"param mu {bound}\nparam a > 0\nH(t) = ((t - mu) / a) ^ 1.5")
    drawn = model.simulate({"mu": 3, "a": 2}, n=2000, seed=1)
    assert stats.kstest(drawn.time, stats.weibull_min(1.5, 3, 2).cdf).pvalue > 0.01

"""Likelihoods that have a maximum, but hide it."""

import mpmath
import numpy as np
import pytest
from fitting.reference import (
    assert_matches,
    assert_maximises,
    assert_same,
    censor,
    cohort,
    estimates,
    fit,
    maximise,
    rows_loglik,
    weibull,
)
from scipy import special, stats

DATA = cohort()
TIME, EVENT, X = DATA["time"], DATA["event"], DATA["x"]


@pytest.mark.parametrize("curve", ["S(t) = 1 - Phi((log(t) - m) / s)", "H(t) = lognormal.H(t, m, s)"])
def test_intervals_far_in_both_tails(curve):
    """The first and last intervals are over 40 standard deviations out, past what a double holds."""
    rows = [(1, 2, 1), (90, 97, 20_000), (97, 103, 40_000), (103, 110, 20_000), (3000, 4000, 1)]

    def loglik(m, s):
        total = 0
        for lower, upper, count in rows:
            a, b = ((mpmath.log(end) - m) / s * (1 if lower < 100 else -1) for end in (lower, upper))
            total += count * mpmath.log(abs(mpmath.ncdf(b) - mpmath.ncdf(a)))
        return float(total)

    source = f"observe lower = a, upper = b, count = n\nparam m\nparam s > 0\n{curve}"
    result = fit(source, dict(zip("abn", zip(*rows, strict=True), strict=True)))
    assert_maximises(result, loglik, {"m": 4.6, "s": 0.05})


def test_very_narrow_intervals_are_exact_times():
    upper = TIME * (1 + 1e-7)
    result = fit(weibull("1 + x", "lower = time, upper = upper"), DATA | {"upper": upper})
    exact = fit(weibull("1 + x", "time = time, event = 1"), DATA | {"time": (TIME + upper) / 2})
    assert result["loglik"] == pytest.approx(exact["loglik"] + np.log(upper - TIME).sum(), abs=1e-5)
    assert estimates(result) == pytest.approx(estimates(exact), rel=1e-5)


@pytest.mark.parametrize("curve", ["r * (exp(k * t) - 1) / k", "gompertz.H(t, r, k)"])
def test_gompertz_with_its_maximum_at_shape_zero(curve):
    """The score for the shape vanishes at 0 when the mean square is twice the squared mean."""
    time = np.array([1, 1, 1, 3 + np.sqrt(12)])
    r = 4 / time.sum()
    cross = (time**2).sum() / 2
    information = [[4 / r**2, cross], [cross, r * (time**3).sum() / 3]]
    result = fit(f"param r > 0\nparam k\nH(t) = {curve}", {"time": time, "event": [1] * 4})
    errors = np.sqrt(np.linalg.inv(information).diagonal())
    assert_matches(result, 4 * np.log(r) - 4, {"r": r, "k": 0}, errors)


def test_gompertz_with_a_falling_hazard():
    data = censor(np.where(X > 0.5, np.inf, TIME**2 / 50), 600)

    def loglik(r, k):
        return data["event"] * (np.log(r) + k * data["time"]) - r * np.expm1(k * data["time"]) / k

    result = fit("param r > 0\nparam k\nH(t) = r * (exp(k * t) - 1) / k", data)
    assert_maximises(result, loglik, {"r": 0.007, "k": -0.006})


def test_generalised_gamma_with_its_maximum_at_q_zero():
    """Log times that are symmetric about their mean make it a lognormal."""
    logs = 3 + np.concatenate([X, -X])
    result = fit(
        "param m\nparam s > 0\nparam Q\nH(t) = gengamma.H(t, m, s, Q)",
        {"time": np.exp(logs), "event": [1] * 600},
    )
    assert result["loglik"] == pytest.approx((stats.norm(3, logs.std()).logpdf(logs) - logs).sum(), abs=1e-7)
    assert estimates(result) == pytest.approx({"m": 3, "s": logs.std(), "Q": 0}, abs=1e-5)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_mixture_with_a_small_early_component(seed):
    rng = np.random.default_rng(seed)
    life = np.where(rng.random(400) < 0.12, 2 * rng.weibull(5, 400), 30 * rng.weibull(1.5, 400))
    data = censor(life, 50)

    def loglik(p, a, b, j, k):
        early, late = (rows_loglik(stats.weibull_min(c, scale=s), data) for c, s in ((j, a), (k, b)))
        return np.logaddexp(np.log(p) + early, np.log1p(-p) + late)

    source = """param p in (0, 1)\nparam a > 0\nparam b > a\nparam j in (0, 20)\nparam k in (0, 20)
        S(t) = p * weibull.S(t, a, j) + (1 - p) * weibull.S(t, b, k)"""
    assert_maximises(fit(source, data), loglik, {"p": 0.12, "a": 2, "b": 30, "j": 5, "k": 1.5})


def test_cure_regression_on_an_uncentred_covariate():
    rng = np.random.default_rng(1)
    age = rng.normal(60, 10, 500)
    life = np.where(rng.random(500) < special.expit(2 - 0.05 * age), np.inf, rng.lognormal(5, 0.7, 500))
    data = censor(life, rng.uniform(600, 2000, 500)) | {"age": age}

    def loglik(a, b, m, s):
        cured = special.expit(a + b * age)
        susceptible = np.exp(rows_loglik(stats.lognorm(s, scale=np.exp(m)), data))
        return np.log(cured * (1 - data["event"]) + (1 - cured) * susceptible)

    source = """param a\nparam b\nparam m\nparam s > 0
        S(t) = expit(a + b * age) + (1 - expit(a + b * age)) * lognormal.S(t, m, s)"""
    assert_maximises(fit(source, data), loglik, {"a": 2, "b": -0.05, "m": 5, "s": 0.7})


def test_a_threshold_far_from_zero():
    life = 500 + 40 * np.random.default_rng(1).weibull(3, 200)
    data = censor(life, 550)
    assert_maximises(
        fit("param m < min(t)\nparam s > 0\nparam k > 0\nH(t) = (max(t - m, 0) / s) ^ k", data),
        lambda m, s, k: rows_loglik(stats.weibull_min(k, m, s), data),
        {"m": 500, "s": 40, "k": 3},
    )


def test_an_exponential_threshold_rests_on_the_first_event():
    time = 50 + TIME
    result = fit(
        "param m <= min(t)\nparam s > 0\nH(t) = max(t - m, 0) / s", {"time": time, "event": [1] * 300}
    )
    s = time.mean() - time.min()
    assert result["status"] == "boundary"
    assert (estimates(result)["m"], estimates(result, "se")["m"]) == (pytest.approx(time.min()), None)
    assert_matches(result, -300 * (np.log(s) + 1), {"s": s}, [s / np.sqrt(300)])


def test_a_maximum_on_a_bound_beats_a_spike_on_the_last_event():
    rng = np.random.default_rng(5)
    data = censor(100 * rng.weibull(1.3, 300), rng.uniform(20, 300, 300))
    result = fit("param a >= 0\nparam b > 0\nparam c\nh(t) = a + b * exp(c * t)", data)
    assert (result["status"], estimates(result)["a"]) == ("boundary", 0)
    assert_same(result, fit("param b > 0\nparam c\nh(t) = b * exp(c * t)", data))


def test_more_pieces_than_the_late_rows_can_fill():
    result = fit("p = cut(t, every = 5)\nparam r[p] >= 0\nh(t) = r[p]", DATA)
    edges = np.arange(0, TIME.max() + 5, 5)
    events = np.histogram(TIME, edges, weights=EVENT)[0]
    exposure = (TIME[:, None] - edges[:-1]).clip(0, 5).sum(axis=0)
    assert result["status"] == "boundary"
    assert [*estimates(result).values()] == pytest.approx(events / exposure, rel=1e-4)


def test_intervals_under_a_largest_extreme_value_law():
    life = stats.gumbel_r(5000, 200).rvs(500, random_state=np.random.default_rng(1))
    lower = life // 300 * 300
    source = "observe lower = a, upper = b\nparam m\nparam s > 0\nS(t) = 1 - exp(-exp(-(t - m) / s))"
    assert_maximises(
        fit(source, {"a": lower, "b": lower + 300}),
        lambda m, s: np.log(stats.gumbel_r.cdf(lower + 300, m, s) - stats.gumbel_r.cdf(lower, m, s)),
        {"m": 5000, "s": 200},
    )


def test_a_hopeless_start_is_abandoned():
    source = "param s > 0{}\nparam k > 0{}\nH(t) = (t / s) ^ k"
    assert_same(fit(source.format(" start 1e-30", " start 50"), DATA), fit(source.format("", ""), DATA))


def test_additive_hazards_stay_positive():
    def loglik(a, b, c):
        level = a + b * DATA["z"]
        return EVENT * np.log(level + c * TIME) - level * TIME - c * TIME**2 / 2

    result = fit("param a\nparam b\nparam c\nh(t) = a + b * z + c * t", DATA)
    assert_maximises(result, loglik, {"a": 0.005, "b": 0.001, "c": 5e-5})


@pytest.mark.parametrize(("origin", "unit"), [(1.7e9, 1e3), (1.7e12, 1e4), (0, 1e-12), (2010, 1)])
def test_a_predictor_typed_by_hand_in_awkward_units(origin, unit):
    source = "param a\nparam b\nparam k > 0\nH(t) = (t / exp(a + b * x)) ^ k"
    plain = fit(weibull("1 + x"), DATA)
    values, errors = estimates(plain), estimates(plain, "se")
    expected = {"b": values["eta[x]"] / unit, "k": values["k"]}
    result = fit(source, DATA | {"x": origin + unit * X})
    assert_matches(result, plain["loglik"], expected, [errors["eta[x]"] / unit, errors["k"]])


def test_a_cubic_in_calendar_year():
    source, year = weibull("1 + year + (year ^ 2) + (year ^ 3)"), np.round(5 * X)
    result, centred = (fit(source, DATA | {"year": origin + year}) for origin in (2010, 0))
    assert_same(result, centred, ["eta[(year ^ 3)]", "k"])


LARGE = cohort(60_000)


def test_a_dozen_events_among_many_rows():
    data = censor(np.where(LARGE["event"], LARGE["time"], np.inf), 0.5) | {"x": LARGE["x"]}
    assert 5 < data["event"].sum() < 25

    def loglik(a, b, k):
        log_H = k * (np.log(data["time"]) - a - b * data["x"])
        return data["event"] * (log_H + np.log(k / data["time"])) - np.exp(log_H)

    assert_maximises(fit(weibull("1 + x"), data), loglik, {"eta[Intercept]": 4.6, "eta[x]": 0.4, "k": 1.5})


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_a_covariate_that_two_of_many_rows_have(unit):
    rare = np.isin(np.arange(60_000), np.flatnonzero(LARGE["event"])[[77, 3001]])
    events, exposure = (np.bincount(rare, LARGE[name]) for name in ("event", "time"))
    log_rates = np.log(events / exposure)
    result = fit("linear eta: 1 + v\nh(t) = exp(eta)", LARGE | {"v": rare * unit})
    effect, error = (log_rates[1] - log_rates[0]) / unit, np.sqrt((1 / events).sum()) / unit
    assert_matches(result, events @ (log_rates - 1), {"eta[v]": effect}, [error])


def test_six_failures_among_half_a_billion():
    data = {"time": np.array([10, 40, 55, 90, 100]), "event": np.array([1, 1, 1, 1, 0])}
    count = np.array([1, 2, 1, 2, 5e8])
    value, point, _ = maximise(
        lambda a, k: count * rows_loglik(stats.weibull_min(k, scale=np.exp(a)), data), [19, 1.25]
    )
    result = fit(weibull("1", "time = time, event = event, count = n"), data | {"n": count})
    assert [result["loglik"], *estimates(result).values()] == pytest.approx([value, *point], rel=1e-4)

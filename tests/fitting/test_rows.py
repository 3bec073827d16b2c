"""Each kind of row, and each role of `observe`, against a likelihood written with scipy.stats."""

import numpy as np
import pandas as pd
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
    slopes,
    weibull,
)
from scipy import stats
from scipy.integrate import quad

import hazardlang as hz

DATA = cohort()
TIME, EVENT, X = DATA["time"], DATA["event"], DATA["x"]
START = {"eta[Intercept]": 4.7, "eta[x]": 0.4, "k": 1.4}
PLAIN = "time = time, event = event"


def law(a, b, k):
    return stats.weibull_min(k, scale=np.exp(a + b * X))


def fit_with(observe, **columns):
    return fit(weibull("1 + x", observe), DATA | columns)


def test_a_constant_hazard_is_events_over_exposure():
    events, rate = EVENT.sum(), EVENT.sum() / TIME.sum()
    result = fit("param rate > 0\nh(t) = rate", DATA)
    assert_matches(result, events * (np.log(rate) - 1), {"rate": rate}, [rate / np.sqrt(events)])
    assert (result["rows"], result["events"]) == (300, events)
    assert result["aic"] == pytest.approx(2 - 2 * result["loglik"])
    assert result["bic"] == pytest.approx(np.log(300) - 2 * result["loglik"])


def test_exact_and_right_censored():
    assert_maximises(fit_with(PLAIN), lambda *p: rows_loglik(law(*p), DATA), START)


@pytest.mark.parametrize(("no_lower", "no_upper"), [(0, np.inf), (np.nan, np.nan)])
@pytest.mark.parametrize("entry", [0, 0.3])
def test_all_four_kinds_of_interval(no_lower, no_upper, entry):
    kind = np.arange(300) % 4
    lower = np.choose(kind, [TIME, 0 * TIME, 0.7 * TIME, TIME])
    upper = np.choose(kind, [TIME, TIME, 1.2 * TIME, np.inf * TIME])

    def loglik(*p):
        at, seen = law(*p), entry * TIME
        bracket = np.log(at.sf(np.maximum(lower, seen)) - at.sf(upper))
        return np.where(kind == 0, at.logpdf(TIME), bracket) - at.logsf(seen)

    ends = {"a": np.where(kind == 1, no_lower, lower), "b": np.where(kind == 3, no_upper, upper)}
    assert_maximises(fit_with("lower = a, upper = b, entry = c", **ends, c=entry * TIME), loglik, START)


def test_delayed_entry():
    assert_maximises(
        fit_with(f"{PLAIN}, entry = z * time / 2"),
        lambda *p: rows_loglik(law(*p), DATA) - law(*p).logsf(DATA["z"] * TIME / 2),
        START,
    )


@pytest.mark.parametrize("entry", [0, 0.2])
def test_right_truncation(entry):
    until = TIME + np.random.default_rng(2).uniform(0, 300, 300)
    assert_maximises(
        fit_with(f"time = time, event = 1, until = u, entry = {entry} * time", u=until),
        lambda *p: law(*p).logpdf(TIME) - np.log(law(*p).cdf(until) - law(*p).cdf(entry * TIME)),
        START,
    )


def test_background_hazard():
    background = 0.001 + 0.001 * DATA["z"]

    def loglik(*p):
        at = law(*p)
        return EVENT * np.log(background + at.pdf(TIME) / at.sf(TIME)) + at.logsf(TIME)

    assert_maximises(fit_with(f"{PLAIN}, background = b", b=background), loglik, START)


def test_counts():
    count = np.arange(300) % 5
    result = fit_with(f"{PLAIN}, count = n", n=count)
    assert_maximises(result, lambda *p: count * rows_loglik(law(*p), DATA), START)
    assert result["events"] == count @ EVENT


@pytest.mark.parametrize("roles", ["weight = w", "cluster = c", "weight = w, cluster = c"])
def test_sandwich_errors(roles):
    weight = np.random.default_rng(3).uniform(1, 50, 300) if "weight" in roles else np.ones(300)
    cluster = np.arange(300) % (60 if "cluster" in roles else 300)

    def loglik(*p):
        return np.bincount(cluster, weight * rows_loglik(law(*p), DATA))

    value, point, bread = maximise(loglik, [*START.values()])
    scores = slopes(lambda p: loglik(*p), point, 1e-5 * np.eye(3)) / 1e-5
    errors = np.linalg.norm(bread @ scores, axis=1)
    result = fit_with(f"{PLAIN}, {roles}", w=weight, c=cluster)
    assert_matches(result, value, dict(zip(START, point, strict=True)), errors)


def test_competing_risks_with_a_shared_parameter_and_unknown_causes():
    rng = np.random.default_rng(4)
    wear, shock = 100 * np.exp(0.4 * X) * rng.weibull(2, 300), 200 * np.exp(0.4 * X) * rng.weibull(1, 300)
    data = censor(np.minimum(wear, shock), 120) | {"x": X}
    known = (data["event"] == 1) & (rng.random(300) < 0.8)
    data["why"] = np.where(known, np.where(wear < shock, "wear", "shock"), "")

    def loglik(s, k, r, b):
        t, speed = data["time"], np.exp(-b * X)
        first, second = k / t * (t * speed / s) ** k, r * speed
        hazard = first * (data["why"] != "shock") + second * (data["why"] != "wear")
        return data["event"] * np.log(hazard) - (t * speed / s) ** k - r * speed * t

    source = f"""observe {PLAIN}, cause = why
        param s > 0\nparam k > 0\nparam r > 0\nparam b
        H["wear"](t) = weibull.H(t, s * exp(b * x), k)
        h["shock"](t) = r * exp(-b * x)"""
    assert_maximises(fit(source, data), loglik, {"s": 100, "k": 2, "r": 0.005, "b": 0.4})


def test_where_applies_before_any_check_of_the_rows():
    unwanted = DATA["g"] == "C"
    spoilt = {"time": np.where(unwanted, -1, TIME), "x": np.where(unwanted, np.nan, X)}
    kept = {name: values[~unwanted] for name, values in DATA.items()}
    assert_same(fit_with(f'{PLAIN}, where = g != "C"', **spoilt), fit(weibull("1 + x"), kept))


def test_drop_missing_drops_only_for_columns_in_use():
    holed = DATA | {"x": np.where(np.arange(300) < 10, np.nan, X), "z": np.full(300, np.nan)}
    result = fit(weibull("1 + x"), holed, drop_missing=True)
    assert result["rows"] == 290
    assert_same(result, fit(weibull("1 + x"), {name: values[10:] for name, values in DATA.items()}))


@pytest.mark.parametrize("spelling", [("no", "yes"), ("FALSE", "TRUE"), (False, True), (0.0, 1.0)])
def test_spellings_of_event(spelling):
    assert_same(fit_with(PLAIN, event=np.array(spelling)[EVENT]), fit_with(PLAIN))


def test_rows_censored_at_zero_change_nothing():
    more = pd.concat([pd.DataFrame(DATA), pd.DataFrame(DATA).assign(time=0.0, event=0)])
    assert_same(fit(weibull("1 + x"), more), fit_with(PLAIN))


def test_dates_subtract_to_days():
    days = np.ceil(TIME)
    joined = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(300), "D")
    left = joined + pd.to_timedelta(days, "D")
    frame = pd.DataFrame(DATA | {"joined": joined, "left": left, "cancelled": left.where(EVENT == 1)})
    for observe in (
        "time = left - joined, event = event",
        "lower = left - joined, upper = cancelled - joined",
    ):
        assert_same(fit(weibull("1 + x", observe), frame), fit_with(PLAIN, time=days))


def test_a_quoted_date_ends_the_study():
    days, joined = np.ceil(TIME), np.datetime64("2020-01-01") + np.arange(300)
    room = (np.datetime64("2020-12-31") - joined).astype(float)
    observe = 'time = min(left, "2020-12-31") - joined, event = event and left <= "2020-12-31"'
    result = fit_with(observe, joined=joined, left=joined + days.astype(int))
    assert_same(result, fit_with(PLAIN, time=np.minimum(days, room), event=EVENT * (days <= room)))


def test_a_cell_may_be_empty_on_the_branch_not_taken():
    columns = {"died": np.where(EVENT, TIME, np.nan), "seen": np.where(EVENT, np.nan, TIME)}
    assert_same(fit_with("time = ifelse(event, died, seen), event = event", **columns), fit_with(PLAIN))


def test_competing_risks_in_intervals():
    lower, why = TIME // 20 * 20, np.where(EVENT, np.where(DATA["z"], "wear", "shock"), "")
    source = """observe lower = a, upper = b, cause = why
        param s > 0\nparam k > 0\nparam r > 0
        H["wear"](t) = (t / s) ^ k
        h["shock"](t) = r"""
    result = fit(source, {"a": lower, "b": np.where(EVENT, lower + 20, np.inf), "why": why})
    s, k, r = estimates(result).values()

    def survival(t):
        return np.exp(-((t / s) ** k) - r * t)

    density = {"wear": lambda t: survival(t) * k / t * (t / s) ** k, "shock": lambda t: survival(t) * r}
    chances = [quad(density[c], a, a + 20)[0] if c else survival(a) for a, c in zip(lower, why, strict=True)]
    assert result["loglik"] == pytest.approx(np.log(chances).sum(), abs=1e-6)


def test_an_empty_cause_can_mark_the_censored():
    why = np.where(EVENT, np.where(DATA["z"], "wear", "shock"), "")
    source = """observe time = time, event = why != "", cause = why
        param a > 0\nparam b > 0
        h["wear"](t) = a
        h["shock"](t) = b"""
    rates = {"a": (why == "wear").sum() / TIME.sum(), "b": (why == "shock").sum() / TIME.sum()}
    assert estimates(fit(source, {"time": TIME, "why": why})) == pytest.approx(rates, rel=1e-5)


def test_a_family_hazard_can_give_the_background():
    random = np.random.default_rng(5)
    data = {
        "time": random.exponential(4, 200),
        "event": random.random(200) < 0.8,
        "age": random.uniform(50, 80, 200),
    }
    called, typed = (
        hz.compile("param r > 0\nh(t) = r", observe=f"background = {rate}").fit(data).loglik
        for rate in ("gompertz.h(age + time, 1e-4, 0.08)", "1e-4 * exp(0.08 * (age + time))")
    )
    assert called == pytest.approx(typed, abs=1e-9)

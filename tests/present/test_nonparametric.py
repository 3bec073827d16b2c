import numpy as np
import pytest
from scipy import optimize, stats

import hazardlang as hz
from hazardlang.present.nonparametric import Outcomes, _turnbull


def outcomes(observe, hazards="H(t) = rate * t", **data):
    model = hz.compile(f"observe {observe}\nparam rate > 0\n{hazards}")
    return Outcomes.of(model.bind(data)[1])


@pytest.fixture
def censored():
    random = np.random.default_rng(1)
    return np.ceil(random.weibull(1.3, 200) * 30), random.random(200) < 0.7


def test_kaplan_meier_matches_scipy(censored):
    time, event = censored
    steps = outcomes("time = time, event = event", time=time, event=event).survival
    expected = stats.ecdf(stats.CensoredData.right_censored(time, ~event)).sf
    assert steps.at(time) == pytest.approx(expected.evaluate(time))


@pytest.mark.parametrize("role", ["count", "weight"])
def test_a_row_that_stands_for_several_is_the_same_as_several(censored, role):
    time, event = censored
    n = np.arange(200) % 4
    steps = outcomes(f"time = time, event = event, {role} = n", time=time, event=event, n=n).survival
    expected = stats.ecdf(stats.CensoredData.right_censored(time.repeat(n), ~event.repeat(n))).sf
    assert steps.at(time) == pytest.approx(expected.evaluate(time))


def test_delayed_entry_by_hand():
    # At t = 2 the third row has not entered, and the fourth enters only then.
    data = {"start": [0, 0, 3, 2], "time": [2, 5, 4, 6], "event": [1, 1, 1, 0]}
    found = outcomes("entry = start, time = time, event = event", **data)
    assert found.at_risk(np.array([0.0, 2, 4, 5, 7]), found.count).tolist() == [2, 2, 3, 2, 0]
    assert found.survival.values == pytest.approx([1 / 2, 1 / 3, 1 / 6])
    assert found.cumhaz.values == pytest.approx(np.cumsum([1 / 2, 1 / 3, 1 / 2]))
    edges, rates = found.rates(None)
    assert (edges.tolist(), rates.tolist()) == ([0, 6], [3 / 12])


def test_turnbull_reduces_to_the_product_limit(censored):
    time, event = censored
    entry = np.floor(time * (np.arange(200) % 3) / 3)
    found = outcomes("entry = entry, time = time, event = event", time=time, event=event, entry=entry)
    assert _turnbull(found).at(time) == pytest.approx(found.survival.at(time), abs=1e-5)


def test_turnbull_on_current_status_data_is_isotonic_regression():
    random = np.random.default_rng(2)
    visit = np.sort(random.uniform(0.1, 2, 60))
    failed = random.exponential(size=60) < visit
    found = outcomes("lower = a, upper = b", a=np.where(failed, 0, visit), b=np.where(failed, visit, np.inf))
    assert found.name == "Turnbull"
    assert 1 - found.survival.at(visit) == pytest.approx(
        optimize.isotonic_regression(failed * 1.0).x, abs=2e-3
    )


def test_right_truncation_is_the_product_limit_in_reversed_time():
    time, until = np.array([1.0, 2, 2, 3, 4, 1]), np.array([2.0, 3, 5, 4, 5, 5])
    found = outcomes("time = time, event = 1, until = until", time=time, until=until)
    kept = {t: 1 - (time == t).sum() / ((time <= t) & (until >= t)).sum() for t in (2, 3, 4)}
    expected = [np.prod([share for t, share in kept.items() if t > at]) for at in (1, 2, 3)]
    assert 1 - found.survival.at(np.array([1.0, 2, 3])) == pytest.approx(expected, abs=1e-6)


def test_many_distinct_intervals_recover_the_distribution():
    random = np.random.default_rng(3)
    time, phase = random.exponential(size=40_000), random.uniform(0, 0.5, 40_000)
    upper = np.ceil((time - phase) / 0.5) * 0.5 + phase
    steps = outcomes("lower = a, upper = b", a=np.maximum(upper - 0.5, 0), b=upper).survival
    at = np.array([0.3, 0.7, 1.5, 3])
    assert steps.at(at) == pytest.approx(np.exp(-at), abs=0.025)


def test_cumulative_incidence_by_hand():
    data = {"time": [1, 2, 3, 4], "why": ["a", "none", "b", "a"]}
    hazards = 'H["a"](t) = rate * t\nH["b"](t) = rate * t'
    found = outcomes('time = time, event = why != "none", cause = why', hazards, **data)
    assert found.incidence(0).values == pytest.approx([1 / 4, 1 / 4, 5 / 8])
    assert found.incidence(1).values == pytest.approx([0, 3 / 8, 3 / 8])

"""Linear predictors, indexed parameters and bounds: their names, and their fits."""

import numpy as np
import pandas as pd
import pytest
from fitting.reference import assert_matches, assert_maximises, cohort, estimates, fit, weibull
from scipy.interpolate import CubicSpline

DATA = cohort()
TIME, EVENT, X, Z = (DATA[name] for name in ("time", "event", "x", "z"))
A, B, C = ((DATA["g"] == level) * 1 for level in "ABC")
ONE = {"Intercept": np.ones(300)}

DESIGNS = {
    "1 + x + g": ONE | {"x": X, "g=B": B, "g=C": C},
    '1 + factor(g, ref = "B")': ONE | {"g=A": A, "g=C": C},
    '0 + factor(g, ref = "C")': {"g=A": A, "g=B": B},
    "1 + factor(z)": ONE | {"z=1": Z},
    "1 + exp(x) + (x / 10)": ONE | {"exp(x)": np.exp(X), "(x / 10)": X / 10},
    "1 + x * z": ONE | {"x": X, "z": Z, "x:z": X * Z},
    "1 + g * x": ONE | {"g=B": B, "g=C": C, "x": X, "g=B:x": B * X, "g=C:x": C * X},
    "1 + g:x": ONE | {"g=A:x": A * X, "g=B:x": B * X, "g=C:x": C * X},
    "1 + g + g:factor(z)": ONE | {"g=B": B, "g=C": C, "g=A:z=1": A * Z, "g=B:z=1": B * Z, "g=C:z=1": C * Z},
    "1 + ((x - mean(x)) / sd(x))": ONE | {"((x - mean(x)) / sd(x))": (X - X.mean()) / X.std(ddof=1)},
    "1 + cut(x, [0, 1])": ONE
    | {"cut(x, [0, 1])=(0, 1]": (X > 0) & (X <= 1), "cut(x, [0, 1])=(1, inf]": X > 1},
}


def poisson(columns):
    """The exponential regression on these columns, by Newton's method."""
    design = np.column_stack([*columns]).astype(float)
    beta = np.linalg.lstsq(design, np.full(300, -5.0))[0]
    for _ in range(50):
        expected = TIME * np.exp(design @ beta)
        covariance = np.linalg.inv(design.T * expected @ design)
        beta += covariance @ design.T @ (EVENT - expected)
    return EVENT @ design @ beta - expected.sum(), beta, np.sqrt(covariance.diagonal())


@pytest.mark.parametrize("terms", DESIGNS)
def test_columns_and_their_names(terms):
    result = fit(f"linear eta: {terms}\nh(t) = exp(eta)", DATA)
    names = [f"eta[{label}]" for label in DESIGNS[terms]]
    assert [*result["parameters"]] == names
    loglik, beta, errors = poisson(DESIGNS[terms].values())
    assert_matches(result, loglik, dict(zip(names, beta, strict=True)), errors)


def test_a_spline_spans_the_natural_cubics_on_quantile_knots():
    result = fit("linear eta: 1 + spline(x, df = 4)\nh(t) = exp(eta)", DATA)
    basis = CubicSpline(np.quantile(X, np.linspace(0, 1, 5)), np.eye(5), bc_type="natural")(X)
    assert result["loglik"] == pytest.approx(poisson(basis.T)[0], abs=1e-7)
    assert [*result["parameters"]][1:] == [f"eta[spline(x, df = 4).{k}]" for k in (1, 2, 3, 4)]


def test_the_reference_level_follows_numeric_or_category_order():
    numbered = fit(weibull("1 + factor(dose)"), DATA | {"dose": 10 * A + 9 * B + 100 * C})
    assert [*numbered["parameters"]][1:3] == ["eta[dose=10]", "eta[dose=100]"]
    frame = pd.DataFrame(DATA | {"g": pd.Categorical(DATA["g"], ["C", "unused", "B", "A"])})
    assert [*fit(weibull("1 + g"), frame)["parameters"]][1:3] == ["eta[g=B]", "eta[g=A]"]


def test_a_factor_with_many_levels():
    site = np.arange(300) % 30
    loglik, beta, errors = poisson([np.ones(300), X, *(site == k for k in range(1, 30))])
    result = fit("linear eta: 1 + x + factor(site)\nh(t) = exp(eta)", DATA | {"site": site})
    assert_matches(result, loglik, dict(zip(result["parameters"], beta, strict=True)), errors)


def assert_rates(result, names, events, exposure):
    rates = np.divide(events, exposure)
    loglik = events @ (np.log(rates) - 1)
    assert_matches(result, loglik, dict(zip(names, rates, strict=True)), rates / np.sqrt(events))


def test_a_rate_for_each_level():
    result = fit("param rate[g] > 0\nh(t) = rate[g]", DATA)
    levels = np.array([A, B, C])
    assert_rates(result, ["rate[A]", "rate[B]", "rate[C]"], levels @ EVENT, levels @ TIME)


@pytest.mark.parametrize(
    ("source", "names"),
    [
        (
            "p = cut(t, [50, 100])\nparam r[p] > 0\nh(t) = r[p]",
            ["r[(0, 50]]", "r[(50, 100]]", "r[(100, inf]]"],
        ),
        ("param a > 0\nparam b > 0\nparam c > 0\nh(t) = ifelse(t < 50, a, ifelse(t < 100, b, c))", "abc"),
        (
            "param a > 0\nparam b > 0\nparam c > 0\n"
            "H(t) = a * min(t, 50) + b * max(min(t, 100) - 50, 0) + c * max(t - 100, 0)",
            "abc",
        ),
    ],
)
def test_an_event_on_a_cut_belongs_to_the_piece_before(source, names):
    time = np.ceil(TIME / 10) * 10
    pieces = [(0, 50), (50, 100), (100, np.inf)]
    events = np.array([EVENT[(low < time) & (time <= high)].sum() for low, high in pieces])
    exposure = [(time.clip(low, high) - low).sum() for low, high in pieces]
    assert_rates(fit(source, DATA | {"time": time}), names, events, exposure)


def test_decimal_edges_hold_the_times_typed_as_them():
    result = fit(
        "p = cut(t, every = 0.7)\nparam r[p] > 0\nh(t) = r[p]", {"time": [0.7, 1.4, 2.1], "event": [1] * 3}
    )
    assert_rates(result, ["r[(0, 0.7]]", "r[(0.7, 1.4]]", "r[(1.4, 2.1]]"], np.ones(3), [2.1, 1.4, 0.7])


def test_a_term_in_time():
    def loglik(a, b, c):
        power = 1 + b + c * Z
        return EVENT * (a + (power - 1) * np.log(TIME)) - np.exp(a) * TIME**power / power

    result = fit("linear eta: 1 + log(t) + z:log(t)\nh(t) = exp(eta)", DATA)
    assert_maximises(result, loglik, {"eta[Intercept]": -6, "eta[log(t)]": 0.3, "eta[z:log(t)]": 0.01})


def weibull_loglik(s, k):
    return EVENT * np.log(k / TIME * (TIME / s) ** k) - (TIME / s) ** k


@pytest.mark.parametrize(
    "bound",
    ["", "> 0", ">= 1", "< 5", "> -1e9", "in (1, 2]", "in (-1e6, 1e6)", "< s", "in [1 / s, sqrt(max(t)))"],
)
def test_a_bound_that_does_not_bind_changes_nothing(bound):
    result = fit(f"param s > 0\nparam k {bound}\nH(t) = (t / s) ^ k", DATA)
    assert_maximises(result, weibull_loglik, {"s": 120, "k": 1.3})


@pytest.mark.parametrize(("bound", "k"), [("in (0, 1]", 1), (">= 2", 2), ("in [2, 3]", 2)])
def test_an_estimate_rests_on_a_closed_bound(bound, k):
    result = fit(f"param s > 0\nparam k {bound}\nH(t) = (t / s) ^ k", DATA)
    s = ((TIME**k).sum() / EVENT.sum()) ** (1 / k)
    assert (result["status"], estimates(result)["k"], estimates(result, "se")["k"]) == ("boundary", k, None)
    assert_matches(result, weibull_loglik(s, k).sum(), {"s": s}, [s / k / np.sqrt(EVENT.sum())])


def test_an_estimate_rests_on_another_parameter():
    result = fit('param a > 0\nparam b >= a\nh(t) = ifelse(g == "B", b, a)', DATA)
    assert result["status"] == "boundary"
    assert estimates(result) == pytest.approx(dict.fromkeys("ab", EVENT.sum() / TIME.sum()))


def test_intervals_stay_inside_the_bounds():
    entry = fit("param rate in (0, 0.3)\nh(t) = rate", {"time": [5.0], "event": [1]})["parameters"]["rate"]
    assert (entry["estimate"], entry["se"]) == pytest.approx((0.2, 0.2), rel=1e-4)
    assert 0 < entry["lower"] < 0.2 < entry["upper"] < 0.3


def test_a_spline_stays_linear_far_past_its_knots():
    from hazardlang.bind.design import spline_columns
    from hazardlang.ir.evaluate import evaluate
    from hazardlang.ir.node import T

    column = spline_columns(T, [0, 1, 4])[1]
    # Past 4, (x - 1)^3 - 3/4 x^3 - 1/4 (x - 4)^3 is 15 - 9 x.
    assert evaluate(column, lambda _: np.array([4, 1e10])) == pytest.approx([-21, 15 - 9e10], rel=1e-14)

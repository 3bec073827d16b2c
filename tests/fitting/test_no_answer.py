"""Where no answer exists, the error has the right status and names the parameters, the rows and the mend."""

import numpy as np
import pytest
from fitting.reference import censor, cohort, fit, refusal, said, weibull
from scipy.optimize import linprog
from scipy.special import ndtr

DATA = cohort()
TIME, EVENT, X, G, Z = (DATA[name] for name in ("time", "event", "x", "g", "z"))
ALL = np.ones(300)
THRESHOLD = "param mu < min(t)\nparam s > 0\nparam k > 0\nH(t) = (max(t - mu, 0) / s) ^ k"


def rows(mask):
    return f"{mask.sum()} rows"


# The model, the columns that differ from DATA, and what the message must say.
NO_MAXIMUM = {
    "a level without events": (
        weibull("1 + x + g"),
        {"event": EVENT * (G != "B")},
        ["eta[g=B]", rows(G == "B"), "drop the term", "--method map"],
    ),
    "a reference level without events": (
        weibull("1 + x + g"),
        {"event": EVENT * (G != "A")},
        ["eta[g=B]", "eta[g=C]", rows(G == "A")],
    ),
    "a cell without events": (
        weibull("1 + z * g"),
        {"event": EVENT * ~((G == "C") & (Z == 1))},
        ["eta[z:g=C]", rows((G == "C") & (Z == 1))],
    ),
    "a dose that only the censored have": (
        weibull("1 + dose"),
        {"dose": (1 - EVENT) * abs(X)},
        ["eta[dose]"],
    ),
    "an indexed rate without events": (
        "param r[g] > 0\nh(t) = r[g]",
        {"event": EVENT * (G != "A")},
        ["r[A]"],
    ),
    "a threshold that runs into the first event": (
        THRESHOLD,
        {"time": 10 + np.random.default_rng(1).weibull(0.6, 300), "event": ALL},
        ["mu approaches its bound"],
    ),
    "a calendar year that only the censored have": (
        weibull("1 + x + year"),
        {"year": 2020 + (1 - EVENT) * Z},
        ["eta[year]", rows((EVENT == 0) & (Z == 1))],
    ),
    "separation in a predictor typed by hand": (
        "param a\nparam effect\nh(t) = exp(a + effect * z)",
        {"event": EVENT * (1 - Z)},
        ["effect goes to -infinity", rows(Z == 1)],
    ),
    "pieces without events": (
        "p = cut(t, [50, 100, 200])\nparam r[p] > 0\nh(t) = r[p]",
        {"event": EVENT * ((TIME <= 50) | ((TIME > 100) & (TIME <= 200)))},
        ["r[(50, 100]]", "r[(200, inf]]", "wider intervals"],
    ),
    "all events at one time": (weibull(), {"time": 5 * ALL, "event": ALL}, ["k goes to infinity"]),
    "an exponential with an open threshold": (
        "param mu < min(t)\nparam s > 0\nH(t) = max(t - mu, 0) / s",
        {"time": 50 + TIME},
        ["mu approaches its bound", "close the bound"],
    ),
    "an open bound": (
        "param s > 0\nparam k > 2\nH(t) = (t / s) ^ k",
        {},
        ["k approaches its bound of 2", ">="],
    ),
    "nobody is cured": (
        "param cured in (0, 1)\nparam s > 0\nparam k > 0\nS(t) = cured + (1 - cured) * weibull.S(t, s, k)",
        {"event": ALL},
        ["cured approaches its bound of 0", "close the bound"],
    ),
    "a Lomax that tends to an exponential": (
        "param scale > 0\nparam tail > 0\nS(t) = (1 + t / scale) ^ -tail",
        {},
        ["scale goes to infinity", "tail goes to infinity"],
    ),
    "the only event is the last time": (weibull(), {"event": TIME.max() == TIME}, ["k goes to infinity"]),
    "a negative excess hazard": (
        "observe time = time, event = event, background = 0.02\nparam excess\nh(t) = excess",
        {},
        ["hazard is negative"],
    ),
}

NOT_IDENTIFIED = {
    "collinear columns": (
        weibull("1 + x + z + w"),
        {"w": 1 - Z},
        ["eta[Intercept], eta[z] and eta[w]", "collinear"],
    ),
    "a constant column": (weibull("1 + x + w"), {"w": 3 * ALL}, ["eta[w]"]),
    "a product": ("param a > 0\nparam b > 0\nH(t) = a * b * t", {}, ["a and b cannot be told apart"]),
    "a sum": ("param a > 0\nparam b > 0\nh(t) = a + b", {}, ["a and b"]),
    "two intercepts": (
        "param base > 0\nlinear eta: 1 + x\nh(t) = base * exp(eta)",
        {},
        ["base and eta[Intercept]", "`0 +`"],
    ),
    "a cell without rows": (weibull("1 + g * factor(z)"), {"z": Z * (G != "C")}, ["eta[g=C:z=1]"]),
    "a piece past the last time": (
        "p = cut(t, [50, 999])\nparam r[p] > 0\nh(t) = r[p]",
        {},
        ["r[(999, inf]]"],
    ),
    "one inspection time": (
        weibull("1", "lower = a, upper = b"),
        {"a": np.where(TIME < 80, 0, 80), "b": np.where(TIME < 80, 80, np.inf)},
        ["eta[Intercept] and k"],
    ),
}


@pytest.mark.parametrize("case", NO_MAXIMUM | NOT_IDENTIFIED)
def test_no_answer(case):
    source, changes, expected = (NO_MAXIMUM | NOT_IDENTIFIED)[case]
    error = refusal(source, DATA | changes)
    assert (error.exit_code, error.status) == (3, "no_maximum" if case in NO_MAXIMUM else "not_identified")
    for text in expected:
        assert text in said(error)
    assert "eta[x]" not in said(error)


def test_a_level_of_two_rows_without_events_among_many():
    data = cohort(60_000)
    rare = np.flatnonzero(data["event"] == 0)[[55, 5555]]
    data["g"][rare] = "D"
    message = said(refusal(weibull("1 + x + g"), data))
    assert "eta[g=D]" in message
    assert f"rows {rare[0]} and {rare[1]}" in message


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ("H(t) = exp(-a * t)", "call it S(t)"),
        ("S(t) = 1 - exp(-a * t)", "S(t) rises"),
        ("h(t) = -a", "h(t) is negative"),
        ("h(t) = a * exp(-t) / t", "its integral is infinite"),
        ("H(t) = a * t * (1 + (t > 60))", "H(t) jumps at t = 60"),
        ("S(t) = ifelse(t <= 50, exp(-a * t), exp(-2 * a * t))", "S(t) jumps at t = 50"),
    ],
)
def test_not_a_survival_model(curve, expected):
    error = refusal(f"param a > 0\n{curve}", DATA)
    assert error.exit_code == 1
    assert expected in said(error)


def test_an_estimate_too_large_for_a_number():
    error = refusal("param r > 0\nlinear eta: 0 + year\nh(t) = r * exp(eta)", DATA | {"year": 2010 + X})
    assert error.exit_code == 3
    assert "subtract a typical value" in said(error)


def test_probability_before_time_zero_is_noted():
    result = fit("param m\nparam s > 0\nS(t) = 1 - Phi((t - m) / s)", DATA | {"event": ALL})
    before = ndtr(-TIME.mean() / TIME.std())
    assert f"{before:.1%} of the probability before time 0" in " ".join(result["notes"])


def test_closing_the_bound_gives_the_answer_that_the_error_promises():
    result = fit("param r[g] >= 0\nh(t) = r[g]", DATA | {"event": EVENT * (G != "A")})
    assert (result["status"], result["parameters"]["r[A]"]["estimate"]) == ("boundary", 0)
    assert result["parameters"]["r[B]"]["estimate"] == pytest.approx(
        EVENT[G == "B"].sum() / TIME[G == "B"].sum()
    )


@pytest.mark.parametrize("seed", range(40))
def test_separation_is_found_exactly_when_it_exists(seed):
    """A maximum is lacking when some direction leaves the events alone and only lengthens censored lives."""
    rng = np.random.default_rng(seed)
    design = np.column_stack(
        [np.ones(40), rng.normal(size=40), rng.permuted(np.arange(40) < [[4], [35]], axis=1).T]
    )
    life = np.exp(design @ rng.normal(size=4)) * rng.weibull(1.5, 40)
    data = censor(life, np.median(life)) | dict(zip("abc", design.T[1:] * [[1e6], [1], [1e-6]], strict=True))
    seen, unseen = design[data["event"] == 1], design[data["event"] == 0]
    gain = -linprog(-unseen.sum(axis=0), -unseen, np.zeros(20), seen, np.zeros(20), bounds=(-1, 1)).fun
    curve = ["weibull", "loglogistic"][seed % 2]
    source = f"linear eta: 1 + a + b + c\nparam k > 0\nH(t) = {curve}.H(t, exp(eta), k)"
    status = refusal(source, data).status if gain > 1e-7 else fit(source, data)["status"]
    assert status == ("no_maximum" if gain > 1e-7 else "converged")


@pytest.mark.parametrize("unit", [1, 86_400, 1 / 365.25])
def test_rounding_noise_far_out_is_no_maximum(unit):
    source = "param s > 0\nparam a > 0\nS(t) = (s / (s + t)) ^ a"
    assert refusal(source, DATA | {"time": TIME * unit}).status == "no_maximum"

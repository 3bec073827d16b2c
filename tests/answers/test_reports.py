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
    Z,
    delta,
    estimates,
    falling_fit,
    fitted,
    trial,
    with_draws,
)
from pytest import approx
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import gamma, gammainc

import hazardlang as hz
from hazardlang.bind.census import take_census
from hazardlang.estimate.posterior import Posterior

DATA = trial()
TREATED, AGE = DATA["arm"] == "B", DATA["age"]


def integral(function, stop, start=0, **options):
    return quad(function, start, stop, epsabs=0, epsrel=1e-11, limit=200, **options)[0]


def root(function):
    return brentq(function, 1e-9, 1e4, xtol=1e-14)


def agrees(fit, text, formula, rel=1e-7):
    found, (value, se) = fit.report(text), delta(fit, formula)
    assert found.estimate == approx(value, rel=rel)
    assert found.se == approx(se, rel=1e-4)


def weibull_mean(scale, k, stop):
    return np.mean(scale * gamma(1 + 1 / k) * gammainc(1 / k, (stop / scale) ** k))


def weibull_hazard(scale, k, t):
    return np.average(k / t * (t / scale) ** k, weights=np.exp(((t / scale) ** k).min() - (t / scale) ** k))


# Each takes the rows' scales and the shape.
WEIBULL_REPORTS = {
    "S(5{})": lambda s, k: np.exp(-((5 / s) ** k)).mean(),
    "F(1e-9{})": lambda s, k: -np.expm1(-((1e-9 / s) ** k)).mean(),
    "H(60{})": lambda s, k: -np.log(np.exp(-((60 / s) ** k)).mean()),
    "h(4{})": lambda s, k: weibull_hazard(s, k, 4),
    "h(5000{})": lambda s, k: weibull_hazard(s, k, 5000),
    "rmst(8{})": lambda s, k: weibull_mean(s, k, 8),
    "rmst(1e9{})": lambda s, k: weibull_mean(s, k, np.inf),
    "rmst(inf{})": lambda s, k: weibull_mean(s, k, np.inf),
    "quantile(0.1{})": lambda s, k: root(lambda t: np.exp(-((t / s) ** k)).mean() - 0.9),
}
SETTINGS = {
    "": (TREATED, AGE),
    ', arm = "B"': (1, AGE),
    ", age = 2": (TREATED, 2),
    ', arm = "A", age = mean(age)': (0, AGE.mean(keepdims=True)),
}


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("report", WEIBULL_REPORTS)
def test_curves_given_or_averaged(report, setting):
    treated, age = SETTINGS[setting]

    def formula(a, b, c, k):
        return WEIBULL_REPORTS[report](np.exp(a + b * treated + c * age), k)

    agrees(fitted(WEIBULL), report.format(setting), formula)


@pytest.mark.parametrize("report", WEIBULL_REPORTS)
def test_the_same_over_draws(report):
    fit, draws = with_draws(fitted(WEIBULL))
    values = [WEIBULL_REPORTS[report](np.exp(a + b + c * AGE), k) for a, b, c, k in draws]
    found = fit.report(report.format(', arm = "B"'))
    assert (found.estimate, found.se) == approx((np.mean(values), np.std(values, ddof=1)), rel=1e-5)
    assert (found.lower, found.upper) == approx(np.quantile(values, [0.025, 0.975]), rel=1e-5)


def test_a_time_that_is_itself_estimated():
    text = 'S(quantile(0.5, arm = "A", age = 0), arm = "B", age = 0)'
    agrees(fitted(WEIBULL), text, lambda a, b, c, k: 0.5 ** np.exp(-b * k))
    fit, draws = with_draws(fitted(WEIBULL))
    assert fit.report(text).estimate == approx(np.mean(0.5 ** np.exp(-draws[:, 1] * draws[:, 3])))


def test_intervals_keep_to_the_range():
    fit = fitted(WEIBULL)
    value, se = delta(fit, lambda a, b, c, k: k * (np.log(40) - a))
    survival = fit.report('S(40, arm = "A", age = 0)')
    assert (survival.upper, survival.lower) == approx(
        np.exp(-np.exp(value + np.array([-Z, Z]) * se)), 1e-5, 0
    )
    ratio, effect = fit.report('exp(eta["arm=B"])'), fit.params["eta[arm=B]"]
    assert (ratio.lower, ratio.upper) == approx(np.exp([effect.lower, effect.upper]))
    gain = fit.report('S(5, arm = "B") - S(5, arm = "A")')
    assert (gain.lower, gain.upper) == approx((gain.estimate - Z * gain.se, gain.estimate + Z * gain.se))
    assert 0.00999 < fit.report("rmst(0.01)").upper < 0.01
    assert dict(fit.report("shape")) == approx(dict(fit.params["shape"]))


def test_the_ends_of_time():
    fit = fitted(WEIBULL)
    texts = ["S(0)", "H(0)", "h(0)", "rmst(0)", "S(inf)", "F(inf)", "h(inf)"]
    assert [fit.report(text).estimate for text in texts] == [1, 0, 0, 0, 0, 1, np.inf]
    agrees(fitted(PIECES), "h(0, age = 0)", lambda a, b, c, d: a)


def test_a_cured_share_is_never_reached():
    fit = fitted(CURE, cured=0.6)
    agrees(fit, "S(inf)", lambda cured, scale, k: cured)
    agrees(fit, "quantile(0.2)", lambda cured, scale, k: scale * (-np.log(1 - 0.2 / (1 - cured))) ** (1 / k))
    median, mean = fit.report("quantile(0.7)"), fit.report("rmst(inf)")
    assert (median.estimate, median.se, mean.estimate) == (np.inf, None, np.inf)
    assert "never reached" in median.note
    assert "infinite" in mean.note
    assert median.to_dict()["estimate"] is None
    sampled, draws = with_draws(fit)
    assert f"in {np.mean(draws[:, 0] > 0.6):.1%} of the draws" in sampled.report("quantile(0.4)").note


@pytest.mark.parametrize("shape", [0.9, 1.02, 3])
def test_the_mean_of_a_heavy_tail(shape):
    fit = fitted(f"param scale > 0\nH(t) = loglogistic.H(t, scale, {shape})")
    if shape < 1:
        assert fit.report("rmst(inf)").estimate == np.inf
    else:
        agrees(fit, "rmst(inf)", lambda scale: scale * np.pi / shape / np.sin(np.pi / shape), 1e-6)


def test_competing_risks():
    fit = fitted(COMPETING)

    def incidence(a, b, k, rate, treated=TREATED, stop=6):
        scale = np.exp(a + b * treated)
        return integral(
            lambda t: np.mean(k / t * (t / scale) ** k * np.exp(-((t / scale) ** k) - rate * t)), stop
        )

    agrees(fit, 'F["relapse"](6)', incidence)
    agrees(fit, 'F["relapse"](inf, arm = "A")', lambda *p: incidence(*p, treated=0, stop=np.inf))
    agrees(fit, 'H["death"](3)', lambda a, b, k, rate: 3 * rate)
    agrees(fit, 'h["death"](3)', lambda a, b, k, rate: rate)
    assert fit.report('F["relapse"](6) + F["death"](6)').estimate == approx(fit.report("F(6)").estimate, 1e-9)


def test_an_incidence_whose_hazard_is_infinite_at_zero():
    fit = fitted(COMPETING, shape=0.2)
    assert fit.report('F["relapse"](6) + F["death"](6)').estimate == approx(fit.report("F(6)").estimate, 1e-7)


def piecewise(a, b, c, slope, t):
    return np.exp(slope) * (a * min(t, 2) + b * np.clip(t - 2, 0, 4) + c * max(t - 6, 0))


def bent(a, b, slope, t):
    return 2 * np.exp(a + slope) * (np.exp(b * np.sqrt(t)) * (b * np.sqrt(t) - 1) + 1) / b**2


@pytest.mark.parametrize(("source", "spent"), [(PIECES, piecewise), (BENT, bent)])
def test_hazards_that_are_integrated(source, spent):
    def median(*p):
        return root(lambda t: spent(*p, t) - np.log(2))

    fit = fitted(source)
    agrees(fit, "rmst(9, age = 1)", lambda *p: integral(lambda t: np.exp(-spent(*p, t)), 9, points=[2, 6]))
    agrees(
        fit, "rmst(inf, age = 1)", lambda *p: integral(lambda t: np.exp(-spent(*p, t)), 300, points=[2, 6])
    )
    agrees(fit, "quantile(0.5, age = 1)", median)
    sampled, draws = with_draws(fit)
    assert sampled.report("quantile(0.5, age = 1)").estimate == approx(
        np.mean([median(*p) for p in draws]), 1e-5
    )


def test_a_threshold_is_a_kink_that_moves():
    data = trial(shape=3)
    data["time"] += 4
    source = "param mu in (0, min(time))\nparam scale > 0\nparam k > 0\nH(t) = ((t - mu) / scale) ^ k"
    fit = hz.compile(source).fit(data)
    agrees(fit, "rmst(12)", lambda mu, scale, k: mu + weibull_mean(scale, k, 12 - mu))
    agrees(fit, "quantile(0.01)", lambda mu, scale, k: mu + scale * (-np.log(0.99)) ** (1 / k))


def test_a_frailty_is_integrated_out_unless_its_group_is_given():
    fit = fitted(FRAILTY, frailty=0.8, shape=1)
    agrees(fit, 'S(7, arm = "A")', lambda a, b, theta: (1 + theta * 7 * np.exp(a)) ** (-1 / theta))
    agrees(fit, 'h(7, arm = "A")', lambda a, b, theta: np.exp(a) / (1 + theta * 7 * np.exp(a)))
    agrees(fit, 'quantile(0.5, arm = "B")', lambda a, b, theta: (2**theta - 1) / theta / np.exp(a + b))
    rate, one, other = fit.report('exp(eta["Intercept"])'), fit.effects["u[s3]"], fit.effects["u[s4]"]
    own = fit.report('h(7, arm = "A", site = "s3")')
    assert own.estimate == approx(rate.estimate * one.estimate)
    assert own.se == approx(np.hypot(rate.se * one.estimate, rate.estimate * one.se))
    assert fit.report('u["s3"] - u["s4"]').se == approx(np.hypot(one.se, other.se))


@pytest.mark.parametrize(
    ("family", "density"),
    [
        ("Normal(0, s)", lambda z: np.exp(-z * z / 2) / np.sqrt(2 * np.pi)),
        ("StudentT(2, 0, s)", lambda z: (2 + z * z) ** -1.5),
    ],
)
def test_other_random_effects(family, density):
    source = f"param a\nparam s > 0\nrandom u[site] ~ {family}\nh(t) = exp(a + u[site])"

    def survival(a, s):
        return integral(lambda z: density(z) * np.exp(-5 * np.exp(min(a + s * z, 50))), np.inf, -np.inf)

    agrees(fitted(source, frailty=0.8, shape=1), "S(5)", survival, 1e-6)


def test_averages_respect_counts_and_first_spells():
    count = np.arange(300) % 4
    text, roles = "rmst(8)", "time = time, event = event"
    whole = hz.compile(WEIBULL).fit({name: column.repeat(count) for name, column in DATA.items()})
    counted = hz.compile(WEIBULL, f"{roles}, count = n").fit({**DATA, "n": count})
    assert dict(counted.report(text)) == approx(dict(whole.report(text)))
    cut = np.flatnonzero(DATA["time"] > 3)
    split = {name: np.r_[column, column[cut]] for name, column in {**DATA, "id": np.arange(300)}.items()}
    split["start"], split["time"][cut], split["event"][cut] = np.r_[np.zeros(300), np.full(len(cut), 3)], 3, 0
    spells = hz.compile(WEIBULL, f"{roles}, entry = start, subject = id").fit(split)
    assert dict(spells.report(text)) == approx(dict(fitted(WEIBULL).report(text)))


def test_a_cohort_larger_than_a_block():
    data = trial(40_000)
    data["age"] += np.linspace(0, 0.01, 40_000)
    fit = hz.compile(WEIBULL).fit(data)
    agrees(fit, 'h(4, arm = "B")', lambda a, b, c, k: weibull_hazard(np.exp(a + b + c * data["age"]), k, 4))


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_of_time_does_not_matter(unit):
    scaled = hz.compile(WEIBULL).fit({**DATA, "time": DATA["time"] * unit})
    for text, same in [("rmst(8)", f"rmst({8 * unit})"), ("rmst(inf)",) * 2, ("quantile(0.9)",) * 2]:
        expected = {name: value * unit for name, value in dict(fitted(WEIBULL).report(text)).items()}
        assert dict(scaled.report(same)) == approx(expected, 1e-6, 0)


def test_a_hazard_that_has_turned_negative_gives_no_answer():
    fit = falling_fit()
    agrees(fit, "S(7)", lambda a, b: np.exp(-7 * a - 24.5 * b))
    for text in ("S(30)", "rmst(inf)", "quantile(0.999)"):
        assert np.isnan(fit.report(text).estimate)
        assert "negative" in fit.report(text).note
    band = fit.curve("survival", [1, 7, 15, 400])
    assert np.isnan(band.estimate).tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('S(5, arm = "b")', 'no level "b"'),
        ('S(5, age = "old")', "holds numbers"),
        ("S(5, sex = 1)", "no column"),
    ],
)
def test_mistakes(text, words):
    with pytest.raises(hz.HazardError, match=words):
        fitted(WEIBULL).report(text)


def test_a_number_that_is_no_level_of_a_factor():
    fit = hz.compile("linear eta: 1 + factor(dose)\nh(t) = exp(eta)").fit({**DATA, "dose": 10 * TREATED})
    agrees(fit, "h(1, dose = 10)", lambda a, b: np.exp(a + b))
    with pytest.raises(hz.DataError, match='no level "5"'):
        fit.report("h(1, dose = 5)")


def test_curves_for_plots():
    fit, times = fitted(WEIBULL), np.array([0, 2, 5])
    a, b, c, k = estimates(fit)
    spent = (times[:, None] / np.exp(a + b * TREATED + c * AGE)) ** k
    assert fit.curve("survival", times, rows=TREATED).estimate == approx(np.exp(-spent[:, TREATED]).mean(1))
    assert fit.cumhaz_of_rows(np.full(300, 2)) == approx(spent[1])
    ratio = fit.curve("hazard", [2], {"arm": "B", "age": 1}, versus={"arm": "A", "age": 1})
    assert (ratio.estimate[0], ratio.se[0]) == approx(delta(fit, lambda a, b, c, k: np.exp(-b * k)), 1e-5)
    waning = fitted("linear eta: 1 + log(t) + arm + arm:log(t) + age\nh(t) = exp(eta)")
    [(label, band)] = waning.varying_terms([3]).items()
    effect = waning.report('eta["arm=B"] + eta["arm=B:log(t)"] * log(3)')
    assert (label, band.estimate[0], band.lower[0]) == (
        "eta[arm=B]",
        approx(effect.estimate),
        approx(effect.lower),
    )


def test_survival_at_the_end_of_a_hazard_that_dies_away():
    slow = fitted("param a > 0\nH(t) = a * (1 - (1 + t) ^ -0.2)")
    agrees(slow, "S(inf)", lambda a: np.exp(-a))
    integrated = fitted("param a\nparam b\nh(t) = exp(a + log(t) + b * sqrt(t))", cured=0.5)
    agrees(integrated, "S(inf)", lambda a, b: np.exp(-12 * np.exp(a) / b**4), 1e-6)
    assert fitted("param a > 0\nH(t) = a * log(1 + t)").report("S(inf)").estimate == 0


def test_crossed_effects_are_both_integrated_out():
    source = "param a\nrandom u[site] ~ Normal(0, 0.6)\nrandom v[arm] ~ Normal(0, 0.8)\n"
    bound, observations = hz.compile(source + "h(t) = exp(a + u[site] + v[arm])").bind(DATA)
    draws = np.random.default_rng(0).normal(-2, 0.1, (2, 20, 28))
    fit = hz.Fit(bound, Posterior(draws, 0, 0, {}, {}), take_census(observations), "bayes", 0.95, "wald")
    z, weights = np.polynomial.hermite_e.hermegauss(80)
    for text, centre, sd in [
        ("S(5)", draws[..., 0], 1),
        ('S(5, arm = "B")', draws[..., 0] + draws[..., -1], 0.6),
    ]:
        survival = np.exp(-5 * np.exp(centre[..., None] + sd * z)) @ weights / weights.sum()
        assert fit.report(text).estimate == approx(survival.mean(), 1e-4)


def test_an_average_over_rows_that_stay_in_partitions():
    frame = pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame(trial(150_000)), npartitions=3)
    spread, whole = (hz.compile(WEIBULL).fit(data) for data in (frame, frame.compute()))
    assert spread.problem.sampled
    assert dict(spread.report('h(4, arm = "B")')) == approx(dict(whole.report('h(4, arm = "B")')), 1e-6)


def test_a_report_of_a_parameter_on_its_bound_has_no_error():
    fit = fitted("param extra >= 0\nparam scale > 0\nh(t) = extra + weibull.h(t, scale, 1.2)", shape=3)
    found = fit.report("sqrt(extra)")
    assert (found.estimate, found.se, found.upper) == (0, None, None)
    assert fit.report("extra + scale").se == approx(fit.params["scale"].se)


@pytest.mark.parametrize(
    ("form", "formula"),
    [("H", lambda H, k: H), ("S", lambda H, k: np.exp(-H)), ("h", lambda H, k: k * H / 5)],
)
def test_a_family_in_a_report_carries_the_uncertainty(form, formula):
    fit = fitted(WEIBULL)
    found = fit.report(f'weibull.{form}(5, exp(eta["Intercept"]), shape)')
    expected = delta(fit, lambda a, arm, age, shape: formula((5 / np.exp(a)) ** shape, shape))
    assert (found.estimate, found.se) == approx(expected, rel=1e-6)


def test_a_date_is_not_given_as_a_number():
    data = trial() | {"joined": np.datetime64("2020-01-01") + np.arange(300)}
    fit = hz.compile('linear eta: 1 + (joined > "2020-06-01")\nh(t) = exp(eta)').fit(data)
    assert fit.report('h(1, joined = "2020-02-01")').estimate == approx(np.exp(estimates(fit)[0]))
    with pytest.raises(hz.DataError, match="holds dates"):
        fit.report("h(1, joined = 2021)")

"""Families from the prelude, and others as people type them, against scipy.stats. None is given a start."""

import numpy as np
import pytest
from fitting.reference import assert_maximises, assert_same, censor, cohort, fit, rows_loglik
from scipy import stats


def gengamma(mu, sigma, Q):
    return stats.gengamma(Q**-2, Q / sigma, scale=np.exp(mu + 2 * sigma * np.log(abs(Q)) / Q))


class GeneralisedF:
    """Prentice's form: a power of an F variable."""

    def __init__(self, mu, sigma, Q, P):
        delta = np.sqrt(Q**2 + 2 * P)
        self.f = stats.f(4 / (delta**2 + Q * delta), 4 / (delta**2 - Q * delta))
        self.scale, self.power = np.exp(mu), delta / sigma

    def rvs(self, n, random_state):
        return self.scale * self.f.rvs(n, random_state=random_state) ** (1 / self.power)

    def logsf(self, t):
        return self.f.logsf((t / self.scale) ** self.power)

    def logpdf(self, t):
        x = (t / self.scale) ** self.power
        return self.f.logpdf(x) + np.log(self.power * x / t)


# The curve, the same distribution in scipy, and each declaration with its true value.
FAMILIES = {
    "exponential": ("H(t) = exponential.H(t, r)", lambda r: stats.expon(scale=1 / r), {"r > 0": 0.02}),
    "weibull": (
        "H(t) = weibull.H(t, s, k)",
        lambda s, k: stats.weibull_min(k, scale=s),
        {"s > 0": 300, "k > 0": 0.6},
    ),
    "lognormal": (
        "H(t) = lognormal.H(t, m, s)",
        lambda m, s: stats.lognorm(s, scale=np.exp(m)),
        {"m": -3, "s > 0": 1.4},
    ),
    "loglogistic": (
        "H(t) = loglogistic.H(t, s, k)",
        lambda s, k: stats.fisk(k, scale=s),
        {"s > 0": 12, "k > 0": 3},
    ),
    "gompertz": (
        "H(t) = gompertz.H(t, r, k)",
        lambda r, k: stats.gompertz(r / k, scale=1 / k),
        {"r > 0": 1e-4, "k": 0.09},
    ),
    "gamma": (
        "H(t) = gamma.H(t, r, k)",
        lambda r, k: stats.gamma(k, scale=1 / r),
        {"r > 0": 0.5, "k > 0": 40},
    ),
    "gengamma": ("H(t) = gengamma.H(t, m, s, Q)", gengamma, {"m": 4, "s > 0": 0.6, "Q": 1.5}),
    "gengamma, Q < 0": ("H(t) = gengamma.H(t, m, s, Q)", gengamma, {"m": 4, "s > 0": 0.6, "Q": -0.8}),
    "genf": ("H(t) = genf.H(t, m, s, Q, P)", GeneralisedF, {"m": 4, "s > 0": 0.6, "Q": 0.4, "P >= 0": 3}),
    "exponentiated Weibull": (
        "S(t) = 1 - (1 - exp(-(t / s) ^ k)) ^ a",
        lambda s, k, a: stats.exponweib(a, k, scale=s),
        {"s > 0": 300, "k > 0": 1.5, "a > 0": 2},
    ),
    "Burr": (
        "h(t) = k * c / s * (t / s) ^ (c - 1) / (1 + (t / s) ^ c)",
        lambda s, c, k: stats.burr12(c, k, scale=s),
        {"s > 0": 5000, "c > 0": 2.5, "k > 0": 0.7},
    ),
    "Birnbaum-Saunders": (
        "S(t) = 1 - Phi((sqrt(t / b) - sqrt(b / t)) / a)",
        lambda a, b: stats.fatiguelife(a, scale=b),
        {"a > 0": 0.17, "b > 0": 131_000},
    ),
    "inverse Gaussian": (
        "S(t) = Phi(sqrt(s / t) * (1 - t / m)) - exp(2 * s / m) * Phi(-sqrt(s / t) * (1 + t / m))",
        lambda m, s: stats.invgauss(m / s, scale=s),
        {"m > 0": 200, "s > 0": 500},
    ),
    "Lomax": (
        "S(t) = (s / (s + t)) ^ a",
        lambda s, a: stats.lomax(a, scale=s),
        {"s > 0": 100, "a > 0": 1.2},
    ),
    "Frechet": (
        "S(t) = 1 - exp(-(t / s) ^ -a)",
        lambda s, a: stats.invweibull(a, scale=s),
        {"s > 0": 30, "a > 0": 3},
    ),
    "Gumbel": ("H(t) = exp((t - m) / s)", stats.gumbel_l, {"m": 5000, "s > 0": 200}),
    "normal": ("S(t) = 1 - Phi((t - m) / s)", stats.norm, {"m": 10_000, "s > 0": 300}),
    "logistic": ("S(t) = 1 / (1 + exp((t - m) / s))", stats.logistic, {"m": 80, "s > 0": 4}),
    "three-parameter lognormal": (
        "H(t) = lognormal.H(max(t - g, 0), m, s)",
        lambda g, m, s: stats.lognorm(s, g, np.exp(m)),
        {"g < min(t)": 100, "m": 4, "s > 0": 0.6},
    ),
    "three-parameter gamma": (
        "H(t) = gamma.H(max(t - g, 0), r, k)",
        lambda g, r, k: stats.gamma(k, g, 1 / r),
        {"g < min(t)": 20, "r > 0": 0.1, "k > 0": 4},
    ),
}


def program(curve, declarations):
    return "".join(f"param {declaration}\n" for declaration in declarations) + curve


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_scipy(family):
    curve, distribution, truth = FAMILIES[family]
    life = distribution(*truth.values()).rvs(500, random_state=np.random.default_rng(1))
    data = censor(life, np.quantile(life, 0.9))
    assert_maximises(
        fit(program(curve, truth), data),
        lambda *values: rows_loglik(distribution(*values), data),
        {declaration.split()[0]: value for declaration, value in truth.items()},
    )


@pytest.mark.parametrize("form", ["h", "S"])
@pytest.mark.parametrize("family", [*FAMILIES][:7])
def test_a_family_has_the_same_fit_in_each_form(family, form):
    curve, _, declarations = FAMILIES[family]
    source = program(curve, declarations)
    assert_same(fit(source.replace("H(t", f"{form}(t"), cohort()), fit(source, cohort()))


WRITTEN_OUT = {
    "Weibull": ["H(t) = a * t ^ b", "h(t) = a * b * t ^ (b - 1)", "S(t) = exp(-a * t ^ b)"],
    "log-logistic": [
        "H(t) = log(1 + a * t ^ b)",
        "h(t) = a * b * t ^ (b - 1) / (1 + a * t ^ b)",
        "S(t) = 1 / (1 + a * t ^ b)",
    ],
    "Gompertz": [
        "H(t) = a * (exp(b * t) - 1) / b",
        "h(t) = a * exp(b * t)",
        "S(t) = exp(a / b * (1 - exp(b * t)))",
    ],
    "a step": [
        "H(t) = a * min(t, 50) + b * max(t - 50, 0)",
        "h(t) = ifelse(t <= 50, a, b)",
        "S(t) = ifelse(t <= 50, exp(-a * t), exp(-a * 50 - b * (t - 50)))",
    ],
}


@pytest.mark.parametrize(
    "observe",
    [
        "time = time, event = event",
        "time = time, event = event, entry = z * min(time / 2, 5)",
        "lower = z * time, upper = 1.5 * time",
    ],
)
@pytest.mark.parametrize("family", WRITTEN_OUT)
def test_a_model_typed_as_cumulative_hazard_or_survival_has_one_fit(family, observe):
    first, *others = (
        fit(f"observe {observe}\nparam a > 0\nparam b > 0\n{curve}", cohort())
        for curve in WRITTEN_OUT[family]
    )
    for other in others:
        assert_same(other, first)

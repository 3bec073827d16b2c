"""The prior table: each distribution's arguments, support, log density and tails."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from hazardlang.ir.functions import HALF_LOG_2PI, exp, ifelse, log
from hazardlang.ir.node import ONE, ZERO, Node, call

Support = tuple[Node | None, Node | None]


@dataclass(frozen=True)
class Distribution:
    """`log_density` takes the value and then the arguments; `support` takes the arguments.

    `standard` takes a real number z and the arguments. It gives the value that z stands for, and the
    log density of z, which is of order 1 in location and spread whatever the arguments are.

    `log_tail` takes a side, a value and the arguments. It gives the log probability above the value
    if the side is 1, and below it if the side is -1. `pymc` has PyMC's keyword for each argument.
    """

    name: str
    arguments: tuple[str, ...]
    positive: tuple[str, ...]  # the arguments that must be above 0
    log_density: Callable[..., Node]
    standard: Callable[..., tuple[Node, Node]] | None = None
    support: Callable[..., Support] = lambda *arguments: (None, None)
    includes_ends: bool = False
    log_tail: Callable[..., Node] | None = None
    pymc: tuple[str, ...] = ()

    def log_mass(self, lower: Node | None, upper: Node | None, *arguments: Node) -> Node:
        """The log probability between two points inside the support. None is the end of the support."""
        if not (lower or upper):
            return ZERO
        tail = self.log_tail
        assert tail is not None
        if not (lower and upper):
            return tail(1 if lower else -1, lower or upper, *arguments)

        def between(side: int, near: Node, far: Node) -> Node:
            whole = tail(side, near, *arguments)
            return whole + call("log1mexp", tail(side, far, *arguments) - whole)

        above_median = call("<", tail(1, lower, *arguments), -math.log(2))
        return ifelse(above_median, between(1, lower, upper), between(-1, upper, lower))


def _lgamma(x: Node) -> Node:
    return call("lgamma", x)


def _above_zero(*arguments: Node) -> Support:
    return ZERO, None


def _normal(x: Node, mu: Node, sigma: Node) -> Node:
    return -0.5 * ((x - mu) / sigma) ** 2 - log(sigma) - HALF_LOG_2PI


def _student(x: Node, nu: Node, mu: Node, sigma: Node) -> Node:
    constant = _lgamma((nu + 1) / 2) - _lgamma(nu / 2) - 0.5 * log(nu * math.pi)
    return constant - log(sigma) - (nu + 1) / 2 * call("log1p", ((x - mu) / sigma) ** 2 / nu)


def _cauchy(x: Node, mu: Node, scale: Node) -> Node:
    return -log(math.pi * scale) - call("log1p", ((x - mu) / scale) ** 2)


def _gamma(x: Node, shape: Node, rate: Node) -> Node:
    return shape * log(rate) - _lgamma(shape) + (shape - 1) * log(x) - rate * x


def _inverse_gamma(x: Node, shape: Node, scale: Node) -> Node:
    return shape * log(scale) - _lgamma(shape) - (shape + 1) * log(x) - scale / x


def _beta(x: Node, a: Node, b: Node) -> Node:
    return _lgamma(a + b) - _lgamma(a) - _lgamma(b) + (a - 1) * log(x) + (b - 1) * log(1 - x)


def _half_normal(x: Node, sigma: Node) -> Node:
    return _normal(x, ZERO, sigma) + math.log(2)


def _half_cauchy(x: Node, scale: Node) -> Node:
    return _cauchy(x, ZERO, scale) + math.log(2)


def _laplace(x: Node, mu: Node, scale: Node) -> Node:
    return -log(2 * scale) - call("abs", x - mu) / scale


def _log_gamma(z: Node, shape: Node) -> Node:
    return call("loggamma_log_pdf", z, shape**-0.5)


def _standard_beta(z: Node, a: Node, b: Node) -> tuple[Node, Node]:
    spread = (1 / a + 1 / b) ** 0.5
    x = call("expit", log(a / b) + spread * z)
    return x, _beta(x, a, b) + log(x * (1 - x) * spread)


def _normal_tail(side: int, x: Node, mu: Node, sigma: Node) -> Node:
    return call("log_Phi", side * (mu - x) / sigma)


def _gamma_tail(side: int, x: Node, shape: Node, rate: Node) -> Node:
    return call("loggamma_log_sf", side * log(rate * x / shape) * shape**0.5, side * shape**-0.5)


def _f_tail(side: int, log_f: Node, a: Node, b: Node) -> Node:
    """Of the F distribution with 2a and 2b degrees of freedom, which Prentice's log-F rescales."""
    spread = (1 / a + 1 / b) ** 0.5
    return call("logf_log_sf", side * log_f / spread, side * (1 / a - 1 / b) / spread, 2 / (a + b))


def _student_tail(side: int, x: Node, nu: Node, mu: Node, sigma: Node) -> Node:
    """With T from Student's t, 2 asinh(T / sqrt(nu)) is the log of an F(nu, nu) variate."""
    z = (x - mu) / sigma / nu**0.5
    root = (1 + z**2) ** 0.5
    return _f_tail(side, 2 * ifelse(call("<", z, 0), -log(root - z), log(root + z)), nu / 2, nu / 2)


def _laplace_tail(side: int, x: Node, mu: Node, scale: Node) -> Node:
    z = side * (x - mu) / scale
    return ifelse(call(">", z, 0), -z - math.log(2), call("log1p", -0.5 * exp(z)))


def _exponential_tail(side: int, x: Node, rate: Node) -> Node:
    return -rate * x if side > 0 else call("log1mexp", -rate * x)


_ENTRIES = [
    Distribution(
        "Normal",
        ("mu", "sigma"),
        ("sigma",),
        _normal,
        lambda z, mu, sigma: (mu + sigma * z, _normal(z, ZERO, ONE)),
        log_tail=_normal_tail,
        pymc=("mu", "sigma"),
    ),
    Distribution(
        "HalfNormal",
        ("sigma",),
        ("sigma",),
        _half_normal,
        lambda z, sigma: (sigma * exp(z), _half_normal(exp(z), ONE) + z),
        _above_zero,
        True,
        log_tail=lambda side, x, sigma: _gamma_tail(side, (x / sigma) ** 2, ONE / 2, ONE / 2),
        pymc=("sigma",),
    ),
    Distribution(
        "LogNormal",
        ("mu", "sigma"),
        ("sigma",),
        lambda x, mu, sigma: _normal(log(x), mu, sigma) - log(x),
        lambda z, mu, sigma: (exp(mu + sigma * z), _normal(z, ZERO, ONE)),
        _above_zero,
        log_tail=lambda side, x, mu, sigma: _normal_tail(side, log(x), mu, sigma),
        pymc=("mu", "sigma"),
    ),
    Distribution(
        "StudentT",
        ("nu", "mu", "sigma"),
        ("nu", "sigma"),
        _student,
        lambda z, nu, mu, sigma: (mu + sigma * z, _student(z, nu, ZERO, ONE)),
        log_tail=_student_tail,
        pymc=("nu", "mu", "sigma"),
    ),
    Distribution(
        "Cauchy",
        ("mu", "scale"),
        ("scale",),
        _cauchy,
        lambda z, mu, scale: (mu + scale * z, _cauchy(z, ZERO, ONE)),
        log_tail=lambda side, x, mu, scale: _student_tail(side, x, ONE, mu, scale),
        pymc=("alpha", "beta"),
    ),
    Distribution(
        "HalfCauchy",
        ("scale",),
        ("scale",),
        _half_cauchy,
        lambda z, scale: (scale * exp(z), _half_cauchy(exp(z), ONE) + z),
        _above_zero,
        True,
        log_tail=lambda side, x, scale: _f_tail(side, 2 * log(x / scale), ONE / 2, ONE / 2),
        pymc=("beta",),
    ),
    Distribution(
        "Laplace",
        ("mu", "scale"),
        ("scale",),
        _laplace,
        lambda z, mu, scale: (mu + scale * z, _laplace(z, ZERO, ONE)),
        log_tail=_laplace_tail,
        pymc=("mu", "b"),
    ),
    Distribution(
        "Exponential",
        ("rate",),
        ("rate",),
        lambda x, rate: log(rate) - rate * x,
        lambda z, rate: (exp(z) / rate, z - exp(z)),
        _above_zero,
        True,
        log_tail=_exponential_tail,
        pymc=("lam",),
    ),
    Distribution(
        "Gamma",
        ("shape", "rate"),
        ("shape", "rate"),
        _gamma,
        lambda z, shape, rate: (shape / rate * exp(z * shape**-0.5), _log_gamma(z, shape)),
        _above_zero,
        log_tail=_gamma_tail,
        pymc=("alpha", "beta"),
    ),
    Distribution(
        "InverseGamma",
        ("shape", "scale"),
        ("shape", "scale"),
        _inverse_gamma,
        lambda z, shape, scale: (scale / shape * exp(-z * shape**-0.5), _log_gamma(z, shape)),
        _above_zero,
        log_tail=lambda side, x, shape, scale: _gamma_tail(-side, 1 / x, shape, scale),
        pymc=("alpha", "beta"),
    ),
    Distribution(
        "Beta",
        ("a", "b"),
        ("a", "b"),
        _beta,
        _standard_beta,
        lambda a, b: (ZERO, ONE),
        log_tail=lambda side, x, a, b: _f_tail(side, call("logit", x) + log(b / a), a, b),
        pymc=("alpha", "beta"),
    ),
    Distribution(
        "Uniform",
        ("low", "high"),
        (),
        lambda x, low, high: -log(high - low),
        lambda z, low, high: (
            low + (high - low) * call("expit", z),
            log(call("expit", z) * call("expit", -z)),
        ),
        lambda low, high: (low, high),
        True,
        pymc=("lower", "upper"),
    ),
    Distribution("Flat", (), (), lambda x: ZERO),
    # The density of one step. The first element has a prior of its own.
    Distribution("RandomWalk", ("sigma",), ("sigma",), lambda step, sigma: _normal(step, ZERO, sigma)),
]

DISTRIBUTIONS = {entry.name: entry for entry in _ENTRIES}

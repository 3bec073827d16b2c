"""The prior table: each distribution's arguments, support and log density."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from hazardlang.ir.functions import HALF_LOG_2PI, exp, log
from hazardlang.ir.node import ONE, ZERO, Node, call

Support = tuple[Node | None, Node | None]


@dataclass(frozen=True)
class Distribution:
    """`log_density` takes the value and then the arguments; `support` takes the arguments.

    `standard` takes a real number z and the arguments. It gives the value that z stands for, and the
    log density of z, which is of order 1 in location and spread whatever the arguments are.
    """

    name: str
    arguments: tuple[str, ...]
    positive: tuple[str, ...]  # the arguments that must be above 0
    log_density: Callable[..., Node]
    standard: Callable[..., tuple[Node, Node]] | None = None
    support: Callable[..., Support] = lambda *arguments: (None, None)
    includes_ends: bool = False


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


_ENTRIES = [
    Distribution(
        "Normal",
        ("mu", "sigma"),
        ("sigma",),
        _normal,
        lambda z, mu, sigma: (mu + sigma * z, _normal(z, ZERO, ONE)),
    ),
    Distribution(
        "HalfNormal",
        ("sigma",),
        ("sigma",),
        _half_normal,
        lambda z, sigma: (sigma * exp(z), _half_normal(exp(z), ONE) + z),
        _above_zero,
        True,
    ),
    Distribution(
        "LogNormal",
        ("mu", "sigma"),
        ("sigma",),
        lambda x, mu, sigma: _normal(log(x), mu, sigma) - log(x),
        lambda z, mu, sigma: (exp(mu + sigma * z), _normal(z, ZERO, ONE)),
        _above_zero,
    ),
    Distribution(
        "StudentT",
        ("nu", "mu", "sigma"),
        ("nu", "sigma"),
        _student,
        lambda z, nu, mu, sigma: (mu + sigma * z, _student(z, nu, ZERO, ONE)),
    ),
    Distribution(
        "Cauchy",
        ("mu", "scale"),
        ("scale",),
        _cauchy,
        lambda z, mu, scale: (mu + scale * z, _cauchy(z, ZERO, ONE)),
    ),
    Distribution(
        "HalfCauchy",
        ("scale",),
        ("scale",),
        _half_cauchy,
        lambda z, scale: (scale * exp(z), _half_cauchy(exp(z), ONE) + z),
        _above_zero,
        True,
    ),
    Distribution(
        "Laplace",
        ("mu", "scale"),
        ("scale",),
        _laplace,
        lambda z, mu, scale: (mu + scale * z, _laplace(z, ZERO, ONE)),
    ),
    Distribution(
        "Exponential",
        ("rate",),
        ("rate",),
        lambda x, rate: log(rate) - rate * x,
        lambda z, rate: (exp(z) / rate, z - exp(z)),
        _above_zero,
        True,
    ),
    Distribution(
        "Gamma",
        ("shape", "rate"),
        ("shape", "rate"),
        _gamma,
        lambda z, shape, rate: (shape / rate * exp(z * shape**-0.5), _log_gamma(z, shape)),
        _above_zero,
    ),
    Distribution(
        "InverseGamma",
        ("shape", "scale"),
        ("shape", "scale"),
        _inverse_gamma,
        lambda z, shape, scale: (scale / shape * exp(-z * shape**-0.5), _log_gamma(z, shape)),
        _above_zero,
    ),
    Distribution("Beta", ("a", "b"), ("a", "b"), _beta, _standard_beta, lambda a, b: (ZERO, ONE)),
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
    ),
    Distribution("Flat", (), (), lambda x: ZERO),
    # The density of one step. The first element has a prior of its own.
    Distribution("RandomWalk", ("sigma",), ("sigma",), lambda step, sigma: _normal(step, ZERO, sigma)),
]

DISTRIBUTIONS = {entry.name: entry for entry in _ENTRIES}

"""The prior table: each distribution's arguments, support and log density."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from hazardlang.ir.functions import HALF_LOG_2PI, log
from hazardlang.ir.node import ONE, ZERO, Node, call

Support = tuple[Node | None, Node | None]


@dataclass(frozen=True)
class Distribution:
    """`log_density` takes the value and then the arguments; `support` takes the arguments."""

    name: str
    arguments: tuple[str, ...]
    positive: tuple[str, ...]  # the arguments that must be above 0
    log_density: Callable[..., Node]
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


_ENTRIES = [
    Distribution("Normal", ("mu", "sigma"), ("sigma",), _normal),
    Distribution(
        "HalfNormal",
        ("sigma",),
        ("sigma",),
        lambda x, sigma: _normal(x, ZERO, sigma) + math.log(2),
        _above_zero,
        True,
    ),
    Distribution(
        "LogNormal",
        ("mu", "sigma"),
        ("sigma",),
        lambda x, mu, sigma: _normal(log(x), mu, sigma) - log(x),
        _above_zero,
    ),
    Distribution("StudentT", ("nu", "mu", "sigma"), ("nu", "sigma"), _student),
    Distribution("Cauchy", ("mu", "scale"), ("scale",), _cauchy),
    Distribution(
        "HalfCauchy",
        ("scale",),
        ("scale",),
        lambda x, scale: _cauchy(x, ZERO, scale) + math.log(2),
        _above_zero,
        True,
    ),
    Distribution(
        "Laplace",
        ("mu", "scale"),
        ("scale",),
        lambda x, mu, scale: -log(2 * scale) - call("abs", x - mu) / scale,
    ),
    Distribution(
        "Exponential", ("rate",), ("rate",), lambda x, rate: log(rate) - rate * x, _above_zero, True
    ),
    Distribution("Gamma", ("shape", "rate"), ("shape", "rate"), _gamma, _above_zero),
    Distribution("InverseGamma", ("shape", "scale"), ("shape", "scale"), _inverse_gamma, _above_zero),
    Distribution("Beta", ("a", "b"), ("a", "b"), _beta, lambda a, b: (ZERO, ONE)),
    Distribution(
        "Uniform",
        ("low", "high"),
        (),
        lambda x, low, high: -log(high - low),
        lambda low, high: (low, high),
        True,
    ),
    Distribution("Flat", (), (), lambda x: ZERO),
    # The density of one step. The first element has a prior of its own.
    Distribution("RandomWalk", ("sigma",), ("sigma",), lambda step, sigma: _normal(step, ZERO, sigma)),
]

DISTRIBUTIONS = {entry.name: entry for entry in _ENTRIES}

"""Functions of one or two arguments. SciPy is imported on first use, as that takes 0.3 s."""

import math
from functools import cache
from typing import Any

import numpy as np

from hazardlang.special.series import Rows, horner, piecewise

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
_NORMAL_TAIL = -12.0
_NIL = 1e-150  # a rate this small acts as 0, and a product with a smaller one might underflow


def expit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def logit(p: Any) -> Any:
    return np.log(p / (1 - p))


def log_expit(x: Any) -> Any:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def logaddexp(a: Any, b: Any) -> Any:
    # fmin drops the NaN that two equal infinities give.
    return np.maximum(a, b) + np.log1p(np.exp(np.fmin(a - b, np.fmin(b - a, 0))))


def log1mexp(x: Any) -> Any:
    """log(1 - exp(x))."""
    return np.where(x > -math.log(2), np.log(-np.expm1(x)), np.log1p(-np.exp(x)))[()]


def log_event(z: Any) -> Any:
    """log(1 - exp(-exp(z))): the log probability of an event, from a log cumulative hazard."""
    return piecewise(z < -40, lambda z: [z], lambda z: [log1mexp(-np.exp(z))], z)[0]


def Phi(z: Any) -> Any:
    from scipy.special import ndtr

    return ndtr(z)


def log_Phi(z: Any) -> Any:
    from scipy.special import log_ndtr

    return log_ndtr(z)


def log_Phi_inverse(log_probability: Any) -> Any:
    from scipy.special import ndtri_exp

    return ndtri_exp(log_probability)


def _tail_gap(z: Any) -> Any:
    """Laplace's continued fraction for z + phi(z) / Phi(z)."""
    total = 0.0
    for k in range(14, 0, -1):
        total = k / (total - z)
    return total


def log_mills(z: Any, log_cdf: Any) -> Any:
    """log(phi(z) / Phi(z)). The caller has log Phi(z) already, and passing it saves most of the work."""

    def body(z: Any, log_cdf: Any) -> Rows:
        return [-0.5 * z * z - HALF_LOG_2PI - log_cdf]

    return piecewise(z < _NORMAL_TAIL, lambda z, _: [np.log(_tail_gap(z) - z)], body, z, log_cdf)[0]


def mills_gap(z: Any, mills: Any) -> Any:
    """z + mills, where mills is phi(z) / Phi(z)."""
    return piecewise(z < _NORMAL_TAIL, lambda z, _: [_tail_gap(z)], lambda z, m: [z + m], z, mills)[0]


@cache
def _exprel_series(n: int) -> list[float]:
    return [1 / (math.factorial(k) * (n + k + 1)) for k in range(10 + 2 * n)]


def exprel(z: Any, n: Any) -> Any:
    """The nth derivative of expm1(z) / z."""
    n = int(n)

    def far(z: Any) -> Rows:
        z = np.minimum(z, 1e3)  # it has overflowed by then, and inf / inf would be NaN
        if n == 0:
            return [np.expm1(z) / z]
        growing = constant = inverse = 1 / z
        for k in range(1, n + 1):
            growing, constant = (1 - k * growing) * inverse, -k * constant * inverse
        return [np.exp(z) * growing - constant]

    near = np.abs(z) <= 0.2 * n
    return piecewise(near, lambda z: [horner(_exprel_series(n), z)], far, z)[0]


@cache
def _log1prel_series(n: int) -> list[float]:
    return [(-1) ** (n + k) * math.perm(n + k, n) / (n + k + 1) for k in range(5 + 7 * n)]


def log1prel(z: Any, n: Any) -> Any:
    """The nth derivative of log1p(z) / z."""
    n = int(n)

    def far(z: Any) -> Rows:
        total = np.log1p(np.minimum(z, 1e308)) / z  # 0 at infinity
        for k in range(1, n + 1):
            total = ((-1) ** (k - 1) * math.factorial(k - 1) / (1 + z) ** k - k * total) / z
        return [total]

    near = np.abs(z) <= min(0.05 * n, 0.3)
    return piecewise(near, lambda z: [horner(_log1prel_series(n), z)], far, z)[0]


def _over(function: np.ufunc, x: Any, b: Any) -> Any:
    nil = np.abs(b) < _NIL
    quotient = function(b * x) / b
    return np.where(nil, x, quotient)[()] if nil.any() else quotient


def expm1_over(x: Any, b: Any) -> Any:
    """expm1(b x) / b, which is x at b = 0."""
    return _over(np.expm1, x, b)


def log1p_over(x: Any, b: Any) -> Any:
    """log1p(b x) / b, which is x at b = 0."""
    return _over(np.log1p, x, b)

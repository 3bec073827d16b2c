"""The gamma function's relatives. SciPy, which takes 0.3 s to import, is left for arrays."""

import math
from functools import cache
from typing import Any

import numpy as np

from hazardlang.special.series import Rows, horner, piecewise

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510, 43867 / 798)
# Stirling's series, by power of 1 / s. From s = _LARGE on, it is exact in double precision.
STIRLING = {2 * k - 1: b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)}
_LARGE = 10


def lgamma(x: Any) -> Any:
    if np.ndim(x) == 0 and 0 < x < 1e300:
        return np.float64(math.lgamma(x))
    from scipy.special import gammaln

    return gammaln(x)


def polygamma(x: Any, n: Any) -> Any:
    """The derivative of lgamma of order n + 1."""
    n = int(n)
    if np.ndim(x) == 0 and x > 0 and n <= 2:
        return _log_derivative(np.float64(x), n) + _stirling_rest(np.float64(x), n + 1)
    from scipy.special import digamma, zeta

    return (-1) ** (n + 1) * math.factorial(n) * zeta(n + 1, x) if n else digamma(x)


def _log_derivative(s: Any, n: int) -> Any:
    return (-1) ** (n - 1) * math.factorial(n - 1) / s**n if n else np.log(s)


@cache
def _rest_series(n: int) -> list[float]:
    return [(-1) ** n * c * math.perm(power + n - 1, n) for power, c in STIRLING.items()]


def _stirling_rest(s: Any, n: int) -> Any:
    """The nth derivative of lgamma(s), less that of s log(s) - s."""
    return _stirling_error(s, n) - 0.5 * _log_derivative(s, n)


def _stirling_error(s: Any, n: int) -> Any:
    """The nth derivative of lgamma(s) - (s - 1/2) log(s) + s - log(2 pi) / 2."""

    def large(s: Any) -> Rows:
        x = 1 / s
        return [horner(_rest_series(n), x * x) * x ** (n + 1)]

    def small(s: Any) -> Rows:
        top = s + _LARGE
        if n == 0:
            # One logarithm of a ratio, as separate ones would cancel.
            ratio = math.prod(top / (s + k) for k in range(1, _LARGE))
            return [large(top)[0] + (s + 0.5) * np.log1p(_LARGE / s) + np.log(ratio) - _LARGE]
        ends = _log_derivative(top, n - 1) - _log_derivative(s, n - 1)
        ends -= 0.5 * (_log_derivative(top, n) + _log_derivative(s, n))
        return [large(top)[0] + ends - sum(_log_derivative(s + k, n) for k in range(1, _LARGE))]

    return piecewise(s < _LARGE, small, large, s)[0]


def stirling_error(x: Any, derivatives: bool) -> Rows:
    """The error of Stirling's formula for lgamma(1 / x), which is smooth at x = 0."""

    def near(x: Any) -> Rows:
        square = x * x
        rows = [x * horner(_rest_series(0), square)]
        if derivatives:
            rows.append(horner([c * k for k, c in STIRLING.items()], square))
            rows.append(x * horner([c * k * (k - 1) for k, c in STIRLING.items() if k > 1], square))
        return rows

    def far(x: Any) -> Rows:
        s = 1 / x
        if not derivatives:
            return [_stirling_error(s, 0)]
        value, first, second = (_stirling_error(s, n) for n in range(3))
        return [value, -s * s * first, s * s * s * (s * second + 2 * first)]

    return piecewise(x < 1 / _LARGE, near, far, x)


_LOG1P_REST = [(-1) ** (k + 1) / (k + 2) for k in range(16)]


def log_rising(a: Any, n: Any, order: int = 0) -> Any:
    """lgamma(a + n) - lgamma(a) - n log(a), or its first or second derivative by a."""
    y, top = n / a, a + n
    errors = _stirling_error(top, order) - _stirling_error(a, order)
    if order == 2:
        return y / top * (y - 0.5 / a - 0.5 / top) + errors
    # (log1p(y) - y) / y, which is 0 at y = 0
    (rest,) = piecewise(y < 0.1, lambda y: [y * horner(_LOG1P_REST, y)], lambda y: [np.log1p(y) / y - 1], y)
    return errors + (y * (rest + 0.5 / top) if order else n * rest + (n - 0.5) * np.log1p(y))

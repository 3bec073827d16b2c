"""The log densities of Prentice's log-gamma and log-F distributions, with derivatives by the shapes.

A `shape` is (Q,) or (Q, P). With delta = sqrt(Q^2 + 2 P), a = (delta + Q) / 2 and b = (delta - Q) / 2,
the log density is its `peak`, at w = 0, less the convex `drop`

    K(w) = log((a exp(-b w) + b exp(a w)) / delta) / (a b).

K is smooth in Q and P though a and b are not, so series take over where delta w is small.
Changing the signs of both w and Q leaves the density as it is.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.special.elementary import HALF_LOG_2PI, expm1_over
from hazardlang.special.gamma import STIRLING, stirling_error
from hazardlang.special.series import Rows, bivariate, horner, piecewise, with_derivatives

Shape = tuple[Any, ...]

_EXP_REST = [1 / math.factorial(k + 4) for k in range(10)]
_LOG_REST = [1 / (k + 3) for k in range(10)]
_DEGREE = 14


def rates(Q: Any, P: Any = 0.0) -> tuple[Any, Any, Any]:
    """delta, a and b. The density falls like exp(w / a) on the left and exp(-w / b) on the right."""
    delta = np.hypot(Q, np.sqrt(2 * P))
    large = (delta + np.abs(Q)) / 2
    small = P / (2 * large + (large == 0))
    return delta, np.where(Q < 0, small, large)[()], np.where(Q < 0, large, small)[()]


def log_pdf(w: Any, shape: Shape, derivatives: bool) -> Rows:
    return [
        top - fall for top, fall in zip(peak(shape, derivatives), drop(w, shape, derivatives), strict=True)
    ]


def drop(w: Any, shape: Shape, derivatives: bool) -> Rows:
    return _loggamma_drop(w, shape[0], derivatives) if len(shape) == 1 else _logf(w, shape, derivatives, 0)


def steepness(w: Any, shape: Shape, derivatives: bool) -> Rows:
    """The derivative of `drop` by w."""
    if len(shape) == 2:
        return _logf(w, shape, derivatives, 1)
    if not derivatives:
        return [expm1_over(w, shape[0])]

    def near(w: Any, Q: Any) -> Rows:
        # Here K' = w + Q K.
        value, first, second = _loggamma_drop(w, Q, True)
        return [w + Q * value, value + Q * first, 2 * first + Q * second]

    def far(w: Any, Q: Any) -> Rows:
        value, growth = np.expm1(Q * w) / Q, w * np.exp(Q * w)
        first = (growth - value) / Q
        return [value, first, (w * growth - 2 * first) / Q]

    return piecewise(np.abs(shape[0] * w) < 0.3, near, far, w, shape[0])


def peak(shape: Shape, derivatives: bool) -> Rows:
    if len(shape) == 1:
        (Q,) = shape
        rows = stirling_error(Q * Q, derivatives)
        if derivatives:
            rows[1:] = 2 * Q * rows[1], 2 * rows[1] + 4 * Q * Q * rows[2]
    else:
        Q, P = np.broadcast_arrays(*shape)

        def near(Q: Any, P: Any) -> Rows:
            return bivariate(_peak_series()[: 6 if derivatives else 1], Q, P)

        rows = piecewise(Q * Q + 2 * P < 0.01, near, lambda Q, P: _logf_errors(Q, P, derivatives), Q, P)
    return [-HALF_LOG_2PI - rows[0], *(-row for row in rows[1:])]


def _loggamma_drop(w: Any, Q: Any, derivatives: bool) -> Rows:
    def near(z: Any, w: Any, _: Any) -> Rows:
        # What is left of exp(z) after 4, 3 and 2 terms, over that power of z.
        fourth = horner(_EXP_REST, z)
        third = 1 / 6 + z * fourth
        second = 0.5 + z * third
        square = w * w
        if not derivatives:
            return [square * second]
        first = second - 2 * third
        return [square * second, square * w * first, square * square * (first - 2 * third + 6 * fourth)]

    def far(z: Any, w: Any, scale: Any) -> Rows:
        growth = np.expm1(z)
        value = (growth - z) * (scale * scale)
        if not derivatives:
            return [value]
        first = (w * growth * scale - 2 * value) * scale
        return [value, first, ((w * w * (growth + 1) - 2 * value) * scale - 4 * first) * scale]

    z = Q * w
    return piecewise(np.abs(z) < 0.3, near, far, z, w, 1 / Q)


@cache
def _drop_series(order: int) -> Floats:
    """K / w^2 or K' / w, in powers of Q w and P w^2. They follow from K'' = 1 + Q K' - P K'^2 / 2."""
    terms = np.zeros((_DEGREE + 1, _DEGREE // 2 + 1))
    terms[0, 0] = 1
    for i, j in list(np.ndindex(terms.shape))[1:]:
        square = np.sum(terms[: i + 1, :j] * terms[: i + 1, :j][::-1, ::-1])
        terms[i, j] = ((terms[i - 1, j] if i else 0) - square / 2) / (i + 2 * j + 1)
    of_q, of_p = np.indices(terms.shape)
    return with_derivatives(terms if order else terms / (of_q + 2 * of_p + 2))


def _logf(w: Any, shape: Shape, derivatives: bool, order: int) -> Rows:
    """K, or K' if `order` is 1."""

    def near(w: Any, Q: Any, P: Any) -> Rows:
        square = w * w
        rows = bivariate(_drop_series(order)[: 6 if derivatives else 1], Q * w, P * w * w)
        factors = [1, w, square, square, square * w, square * square] if derivatives else [1]
        return [row * factor * (w if order else square) for row, factor in zip(rows, factors, strict=True)]

    def far(w: Any, Q: Any, P: Any) -> Rows:
        delta, a, b = rates(np.abs(Q), P)
        rows = _logf_closed(w * np.copysign(1, Q), delta, a, b, derivatives, order)
        rows = _by_shapes(rows, Q, P, delta, b) if derivatives else rows
        return [row * np.copysign(1, Q) for row in rows] if order else rows

    Q, P = shape
    return piecewise(np.hypot(Q, np.sqrt(2 * P)) * np.abs(w) < 0.25, near, far, w, Q, P)


def _logf_closed(w: Any, delta: Any, a: Any, b: Any, derivatives: bool, order: int) -> Rows:
    """K or K' for Q >= 0, with derivatives by delta and b.

    With x = expm1(delta w) / delta and L = log1p(b x) / b, K is (L - w) / a and K' is x / (1 + b x).
    """
    z = delta * w
    growth = np.expm1(z)
    x = growth / delta
    bx = b * x
    slope = 1 / (b + delta / growth)
    if order and not derivatives:
        return [slope]
    if derivatives:
        # The derivatives of log(x) by delta.
        share, rest = 1 / growth, 1 / (1 + np.fmax(bx, -1))
        first = w * (1 + share) - 1 / delta
        second = 1 / (delta * delta) - w * w * share * (1 + share)
        square = slope * slope
    if order:
        by_delta = slope * rest * first
        twice = slope * rest * (second + first * first * (2 * rest - 1))
        return [slope, by_delta, -square, twice, -2 * slope * by_delta, 2 * square * slope]

    def overflowed(z: Any, b: Any, delta: Any, *_: Any) -> Rows:
        return [np.where(b == 0, np.inf, np.logaddexp(0, z + np.log(b / delta)) / b)]

    def plain(_z: Any, b: Any, _delta: Any, x: Any, bx: Any) -> Rows:
        return [np.where(np.abs(bx) < 1e-17, x, np.log1p(bx) / b)]

    (log,) = piecewise(z > 600, overflowed, plain, z, b, delta, x, bx)
    value = (log - w) / a
    if not derivatives:
        return [value]

    def small_b(slope: Any, b: Any, _: Any) -> Rows:
        series = horner(_LOG_REST, b * slope)
        return [-slope * slope * (0.5 + b * slope * series), 2 * slope * slope * slope * series]

    def large_b(slope: Any, b: Any, log: Any) -> Rows:
        once = (slope - log) / b
        return [once, -(slope * slope + 2 * once) / b]

    log_b, log_bb = piecewise(np.abs(b * slope) < 0.03, small_b, large_b, slope, b, log)
    by_delta, by_b = (slope * first - value) / a, (log_b + value) / a
    twice = (slope * (second + rest * first * first) - 2 * by_delta) / a
    return [value, by_delta, by_b, twice, (by_delta - by_b - square * first) / a, (log_bb + 2 * by_b) / a]


def _by_shapes(rows: Rows, Q: Any, P: Any, delta: Any, b: Any) -> Rows:
    """Turn derivatives by delta and b = (delta - |Q|) / 2 into derivatives by Q and P."""
    value, by_delta, by_b, by_delta2, by_both, by_b2 = rows
    delta_q, b_q, delta_p = Q / delta, -np.copysign(b, Q) / delta, 1 / delta
    along_p = (by_delta + 0.5 * by_b) * delta_p
    bend = along_p * (delta_p * delta_p)
    delta_then_p, b_then_p = (by_delta2 + 0.5 * by_both) * delta_p, (by_both + 0.5 * by_b2) * delta_p
    return [
        value,
        by_delta * delta_q + by_b * b_q,
        along_p,
        by_delta2 * delta_q**2 + by_both * (2 * delta_q * b_q) + by_b2 * b_q**2 + bend * (2 * P),
        delta_then_p * delta_q + b_then_p * b_q - bend * Q,
        (delta_then_p + 0.5 * b_then_p) * delta_p - bend,
    ]


def _logf_errors(Q: Any, P: Any, derivatives: bool) -> Rows:
    """The Stirling errors in the beta function B(1 / (delta a), 1 / (delta b))."""
    delta, a, b = rates(np.abs(Q), P)
    left, right, both = (stirling_error(x, derivatives) for x in (delta * a, delta * b, P / 2))
    value = left[0] + right[0] - both[0]
    if not derivatives:
        return [value]
    wide = delta + a
    rows = [
        value,
        left[1] * wide + right[1] * b,
        (right[1] - left[1]) * delta,
        left[2] * wide * wide + 2 * left[1] + right[2] * b * b,
        (right[2] * b - left[2] * wide) * delta + right[1] - left[1],
        (left[2] + right[2]) * delta * delta,
    ]
    rows = _by_shapes(rows, Q, P, delta, b)
    rows[2] -= both[1] / 2
    rows[5] -= both[2] / 4
    return rows


@cache
def _peak_series() -> Floats:
    """`_logf_errors` in powers of Q and P, by Waring's formula for (delta a)^k + (delta b)^k."""
    terms = np.zeros((15, 8))
    for k in (1, 3, 5, 7):
        terms[0, k] -= STIRLING[k] / 2**k
        for j in range(k // 2 + 1):
            waring = STIRLING[k] * (-0.5) ** j * k / (k - j) * math.comb(k - j, j)
            for m in range(k - j + 1):
                terms[2 * (k - j - m), j + m] += waring * math.comb(k - j, m) * 2**m
    return with_derivatives(terms)

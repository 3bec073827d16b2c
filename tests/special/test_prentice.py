"""The log-gamma and log-F distributions, against mpmath's incomplete gamma and beta functions."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hazardlang.special import DERIVATIVES, prentice_function

RTOL = {0: 2e-12, 1: 1e-9, 2: 1e-7}  # by the order of the derivative


def beta_shapes(Q, P):
    delta = mp.sqrt(Q * Q + 2 * P)
    return delta, 2 / (delta * (delta + Q)), 2 / (delta * (delta - Q))


def log_pdf(w, Q, P=None):
    if P is None:
        k = Q**-2
        return mp.log(abs(Q)) + k * mp.log(k) - mp.loggamma(k) + k * (Q * w - mp.exp(Q * w))
    delta, s1, s2 = beta_shapes(Q, P)
    odds = s1 / s2 * mp.exp(delta * w)
    return mp.log(delta) + s1 * mp.log(odds) - (s1 + s2) * mp.log1p(odds) - mp.log(mp.beta(s1, s2))


def steepness(w, Q, P=None):
    if P is None:
        return mp.expm1(Q * w) / Q
    delta, s1, s2 = beta_shapes(Q, P)
    return delta * ((s1 + s2) / (1 + s2 / s1 * mp.exp(-delta * w)) - s1)


def log_sf(w, Q, P=None):
    if w < 0:
        return mp.log1p(-mp.exp(log_sf(-w, -Q, P)))
    if P is None:
        k, x = Q**-2, mp.exp(Q * w) / Q**2
        return mp.log(mp.gammainc(k, *((x, mp.inf) if Q > 0 else (0, x)), regularized=True))
    delta, s1, s2 = beta_shapes(Q, P)
    return mp.log(mp.betainc(s2, s1, 0, s2 / (s2 + s1 * mp.exp(delta * w)), regularized=True))


def log_sf_by_quadrature(w, *shape):
    """For shapes so large that mpmath's series do not converge. The density is then nearly normal."""
    if w < 0:
        return mp.log1p(-mp.exp(log_sf_by_quadrature(-w, -shape[0], *shape[1:])))
    top = log_pdf(w, *shape)
    end = mp.sqrt(w * w + 200) - w
    nodes = mp.calculus.quadrature.GaussLegendre(mp.mp).get_nodes(0, 1, 5, 200)
    return top + mp.log(end * mp.fsum(c * mp.exp(log_pdf(w + end * x, *shape) - top) for x, c in nodes))


def differences(function, w, shape):
    """The value and its derivatives by the shapes, by central differences in high precision."""
    steps = [mp.mpf("1e-12"), *(min(mp.mpf("1e-12"), mp.mpf(P) / 1000) for P in shape[1:])]
    at = {
        moves: function(mp.mpf(w), *(s + m * h for s, m, h in zip(shape, moves, steps, strict=True)))
        for moves in itertools.product((-1, 0, 1), repeat=len(shape))
    }
    stencils = [{0: 1}, {-1: -0.5, 1: 0.5}, {-1: 1, 0: -2, 1: 1}]
    for by in DERIVATIVES["QP"[: len(shape)]]:
        orders = [by.count(name) for name in "QP"[: len(shape)]]
        total = mp.fsum(
            value
            * mp.fprod(stencils[n].get(m, 0) / h**n for n, m, h in zip(orders, moves, steps, strict=True))
            for moves, value in at.items()
        )
        yield float(total)


def check(quantity, reference, shape, points, nudge=0):
    """Compare both routes: one shape for all the elements, and one for each."""
    shapes = "QP"[: len(shape)]
    exact = (mp.mpf(shape[0]) + nudge, *shape[1:])
    with mp.workdps(170 if nudge or any(0 < abs(part) < 1e-3 for part in shape) else 60):
        expected = np.array([list(differences(reference, w, exact)) for w in points]).T
    for by, row in zip(DERIVATIVES[shapes], expected, strict=True):
        function = prentice_function(quantity, shapes, by)
        for given in (shape, [np.full(len(points), part) for part in shape]):
            assert_allclose(function(np.array(points), *given), row, rtol=RTOL[len(by)], err_msg=by)


CASES = [
    ((0.11,), [-140, -9, -0.4, 0.01, 2, 9, 44]),
    ((0.31,), [-200, -3, 0.5, 1.1, 22]),
    ((0.33,), [-40, -0.8, 0.001, 6]),
    ((1.0,), [-690, -25, -1, 0.2, 3, 9.3]),
    ((-1.0,), [-6.5, -1, 0.2, 40, 1e4]),
    ((-3.0,), [-2.5, -0.05, 0.05, 1, 300]),
    ((31.7,), [-2e4, -50, -0.3, -0.001, 0.001, 0.2, 0.3, 0.5]),
    ((-31.7,), [-0.42, -0.2, -0.001, 0.001, 0.1, 3, 3e5]),
    ((0.0, 1.0), [-400, -2, 0.1, 0.2, 5, 7e3]),
    ((0.1, 0.03), [-60, -1.1, 0.7, 4, 90]),
    ((1.2, 0.01), [-500, -0.1, 0.3, 4, 7, 800]),
    ((-0.7, 3.0), [-30, -0.05, 0.3, 2e4]),
    ((30.0, 2.0), [-900, -0.001, 0.1, 0.3, 2, 300]),
    ((-30.0, 0.01), [-0.45, -0.2, 0.001, 3, 3e5]),
    ((2.0, 1000.0), [-300, -0.01, 0.001, 0.4, 1e4]),
]
NEARLY_NORMAL = [(0.0,), (1e-4,), (-0.02,), (0.0, 1e-18), (1e-5, 1e-9), (-0.01, 1e-18), (0.02, 1e-4)]


@pytest.mark.parametrize(("shape", "points"), CASES, ids=str)
@pytest.mark.parametrize("reference", [log_sf, log_pdf, steepness])
def test_against_mpmath(reference, shape, points):
    check(reference.__name__, reference, shape, points)


@pytest.mark.parametrize("shape", NEARLY_NORMAL, ids=str)
def test_near_the_normal_distribution(shape):
    nudge = mp.mpf("1e-30") if shape == (0.0,) else 0
    check("log_sf", log_sf_by_quadrature, shape, [-30, 0.6, 9], nudge)
    check("log_pdf", log_pdf, shape, [-30, -0.5, 2, 140], nudge)
    check("steepness", steepness, shape, [-30, -0.5, 2, 140], nudge)


@pytest.mark.parametrize("Q", [-2.0, 0.5])
def test_derivatives_by_a_vanishing_p(Q):
    def log_sf_by_series(w, Q, P):
        if w < 0:
            return mp.log1p(-mp.exp(log_sf_by_series(-w, -Q, P)))
        delta, s1, s2 = beta_shapes(Q, P)
        x = s2 / (s2 + s1 * mp.exp(delta * w))
        x, a, b = (x, s2, s1) if Q < 0 else (1 - x, s1, s2)
        total, term, n = 0, 1, 0
        while term > mp.eps:
            total, term, n = total + term, term * (a + b + n) * x / (a + 1 + n), n + 1
        part = x**a * (1 - x) ** b * total / (a * mp.beta(a, b))
        return mp.log(part if Q < 0 else 1 - part)

    check("log_sf", log_sf_by_series, (Q, 1e-18), [-2.2, -0.1, 0.7, 6])
    check("log_pdf", log_pdf, (Q, 1e-18), [-2.2, -0.1, 0.7, 6])


@pytest.mark.parametrize("by", DERIVATIVES["Q"])
@pytest.mark.parametrize("Q", [-4.0, 0.0, 0.7])
def test_the_log_f_is_the_log_gamma_at_p_zero(Q, by):
    w = np.linspace(-9, 9, 38)
    expected = prentice_function("log_sf", "Q", by)(w, Q)
    assert_allclose(prentice_function("log_sf", "QP", by)(w, Q, 0.0), expected, rtol=RTOL[len(by)])


@pytest.mark.parametrize("n", [0, 3, 9000])
@pytest.mark.parametrize("quantity", ["log_sf", "log_pdf", "steepness"])
@pytest.mark.parametrize(("shapes", "by"), [("Q", ""), ("Q", "QQ"), ("QP", ""), ("QP", "QP")])
def test_arguments_broadcast(shapes, by, quantity, n):
    function, rest = prentice_function(quantity, shapes, by), [0.4] * (len(shapes) - 1)
    w, Q = np.linspace(-3, 3.1, n), np.array([0.8, -0.3])
    each = np.array([function(w, q, *rest) for q in Q])
    assert_allclose(function(w, Q[:, None], *rest), each, rtol=1e-8)
    assert_allclose(function(np.stack([w, w]).T, Q, *rest), each.T, rtol=1e-8)
    assert_allclose(function(w, Q[np.arange(n) % 2], *rest), each[np.arange(n) % 2, np.arange(n)], rtol=1e-8)
    assert_allclose(function(1.5, Q, *rest), [function(1.5, q, *rest) for q in Q], rtol=1e-8)


def test_results_are_not_shared_between_calls():
    function, w = prentice_function("log_sf", "Q", "Q"), np.array([0.5, 1.0])
    first = function(w, 0.3)
    expected = first.copy()
    first[:] = 0
    assert_array_equal(function(w, 0.3), expected)
    w[:] = w[::-1].copy()
    assert_allclose(function(w, 0.3), expected[::-1])


@pytest.mark.parametrize("shapes", DERIVATIVES)
def test_wild_arguments_give_limits_or_nan(shapes):
    w = np.array([-np.inf, -1e300, -1e20, -1e3, -1, 0, 1, 1e3, 1e20, 1e300, np.inf, np.nan])
    choices = [[0, 1e-300, 1, -1, 99, -1e4, 1e300, np.inf, np.nan], [0, 1e-300, 1, 1e9, -1, np.inf, np.nan]]
    for shape in itertools.product(*choices[: len(shapes)]):
        value = prentice_function("log_sf", shapes, "")(w, *shape)
        assert prentice_function("log_sf", shapes, "QQ")(w, *shape).shape == w.shape
        assert not (value > 0).any()
        if not np.isfinite(shape).all() or min(shape[1:], default=0) < 0:
            assert np.isnan(value).all(), shape
        elif abs(shape[0]) < 1e300:
            assert_array_equal(value[[0, -2, -1]], [0, -np.inf, np.nan])
            assert (value[1:-1] <= value[:-2]).all(), shape

import subprocess
import sys

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hazardlang import special

INF, NAN = np.inf, np.nan
SIZES = [
    1e-300,
    1e-12,
    1e-3,
    0.049,
    0.051,
    0.11,
    0.19,
    0.21,
    0.39,
    0.41,
    0.61,
    0.81,
    0.99,
    3,
    11,
    13,
    39,
    41,
    600,
]
SIGNED = [0, *SIZES, *(-x for x in SIZES)]


def log1mexp(x):
    return mp.log(-mp.expm1(x)) if x > -1 else mp.log1p(-mp.exp(x))


def check(function, reference, points, rtol=1e-13, atol=0.0):
    expected = [float(reference(mp.mpf(x))) for x in points]
    assert_allclose(function(np.array(points, dtype=float)), expected, rtol=rtol, atol=atol)
    assert_allclose([function(np.float64(x)) for x in points], expected, rtol=rtol, atol=atol)


@pytest.mark.parametrize(
    ("name", "reference", "points"),
    [
        ("expit", lambda x: 1 / (1 + mp.exp(-x)), SIGNED),
        ("logit", lambda p: mp.log(p / (1 - p)), [1e-300, 0.1, 0.49, 0.5, 0.9, 1 - 1e-15]),
        ("log_expit", lambda x: -mp.log1p(mp.exp(-x)), [*SIGNED, -1e4]),
        ("log1mexp", log1mexp, [-x for x in SIZES]),
        ("log_event", lambda z: log1mexp(-mp.exp(z)), [-1e4, *(x for x in SIGNED if x < 12)]),
        ("Phi", mp.ncdf, SIGNED),
        ("log_Phi", lambda z: mp.log(mp.ncdf(z)) if z < 0 else mp.log1p(-mp.ncdf(-z)), [*SIGNED, -1e4]),
        ("lgamma", lambda x: mp.loggamma(x).real, [1e-300, 0.3, 1, 2.5, 40, 1e18, -2.3]),
    ],
)
def test_functions_of_one_argument(name, reference, points):
    check(getattr(special, name), reference, points)


def test_logaddexp():
    check(lambda x: special.logaddexp(x, 0.0), lambda x: mp.log1p(mp.exp(x)), [*SIGNED, 1e4])
    a, b = np.array([[-INF, -INF], [INF, INF], [INF, -INF], [-INF, 2], [NAN, 1], [1, NAN]]).T
    assert_array_equal(special.logaddexp(a, b), [-INF, INF, INF, 2, NAN, NAN])


@pytest.mark.parametrize("n", range(5))
def test_exprel(n):
    check(
        lambda z: special.exprel(z, n), lambda z: mp.hyp1f1(n + 1, n + 2, z) / (n + 1), [*SIGNED, -1e9], 1e-12
    )
    assert_array_equal(special.exprel(np.array([-INF, 800, INF, NAN]), n), [0, INF, INF, NAN])


@pytest.mark.parametrize("n", range(5))
def test_log1prel(n):
    def reference(z):
        return (-1) ** n * mp.factorial(n) / (n + 1) * mp.hyp2f1(n + 1, n + 1, n + 2, -z)

    check(lambda z: special.log1prel(z, n), reference, [1e9, *(z for z in SIGNED if z > -1)], 1e-12)
    assert special.log1prel(np.float64(INF), n) == 0


@pytest.mark.parametrize(("name", "function"), [("expm1_over", mp.expm1), ("log1p_over", mp.log1p)])
def test_quotients_pass_through_a_zero_rate(name, function):
    rates = [0, 1e-320, 1e-100, -1e-9, -0.3, 5]
    check(lambda b: getattr(special, name)(1.7, b), lambda b: function(b * 1.7) / b if b else 1.7, rates)
    assert getattr(special, name)(np.ones(3), np.zeros((2, 1))).shape == (2, 3)


@pytest.mark.parametrize("n", range(4))
def test_polygamma(n):
    check(
        lambda x: special.polygamma(x, n), lambda x: mp.psi(n, x), [1e-8, 0.3, 1, 9.9, 10.1, 1e4, 1e18, -2.3]
    )


@pytest.mark.parametrize("order", range(3))
@pytest.mark.parametrize("n", [0.5, 2, 7, 1000])
def test_log_rising(n, order):
    def reference(a):
        with mp.workdps(120):
            if order == 0:
                return mp.loggamma(a + n) - mp.loggamma(a) - n * mp.log(a)
            return mp.psi(order - 1, a + n) - mp.psi(order - 1, a) + n / (-a) ** order

    sizes = [1e-8, 0.02, 1, 9.9, 10.1, 75, 1e4, 1e9, 1e18]
    check(lambda a: special.log_rising(a, n, order), reference, sizes, 1e-12)
    assert_array_equal(special.log_rising(np.array(sizes), 0.0, order), 0)


def test_scalars_and_the_gamma_families_do_not_import_scipy():
    script = """
import sys
import numpy as np
from hazardlang import special
np.seterr(all="ignore")
special.lgamma(2.5), special.polygamma(2.5, 0), special.polygamma(2.5, 1), special.log_rising(2.5, np.ones(3))
special.prentice_function("log_sf", "QP", "P")(np.ones(3), 0.5, 1.0)
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)

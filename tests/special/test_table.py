"""The function table's derivatives and stated facts, checked against its own values and mpmath."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hazardlang.ir.functions import FUNCTIONS
from hazardlang.ir.node import ONE, ZERO, Node, call, const, find, walk

X = [Node("param", (), name) for name in "xyz"]
SMOOTH = [name for name, entry in FUNCTIONS.items() if entry.partials and name != "third_order"]
# Arguments that are not free: an order, or a known function of the first.
FIXED = {
    **dict.fromkeys(["polygamma", "exprel", "log1prel"], const(1)),
    "log_mills": call("log_Phi", X[0]),
    "mills_gap": call("exp", -0.5 * X[0] ** 2) / np.sqrt(2 * np.pi) / call("Phi", X[0]),
}
POINTS = [(0.3, 0.7, 0.4), (0.85, 0.1, 1.5), (-0.6, -0.4, 0.2), (-1.7, 1.3, 0.05), (2.2, -0.35, 2.0)]


def evaluate(root, point):
    values = dict(zip(X, map(np.float64, point), strict=False))
    for node in walk(root):
        if node.op == "const":
            values[node] = np.float64(node.value)
        elif node.args:
            values[node] = FUNCTIONS[node.op].numeric(*(values[arg] for arg in node.args))
    return values[root]


def differentiate(root, by):
    slopes = {by: ONE}
    for node in walk(root):
        if any(arg in slopes for arg in node.args) and FUNCTIONS[node.op].partials:
            partials = zip(FUNCTIONS[node.op].partials(*node.args), node.args, strict=True)
            slopes[node] = sum((partial * slopes[arg] for partial, arg in partials if arg in slopes), ZERO)
    return slopes.get(root, ZERO)


def difference(node, point, k, step=1e-4):
    at = [evaluate(node, np.add(point, m * step * np.eye(3)[k])) for m in (-2, -1, 1, 2)]
    return np.dot(at, [1, -8, 8, -1]) / (12 * step)


def applied(name):
    """A call of the entry, the number of its free arguments, and the points that are in its domain."""
    free = FUNCTIONS[name].arity - (name in FIXED)
    node = call(name, *X[:free], *([FIXED[name]] if name in FIXED else []))
    points = [point for point in POINTS if np.isfinite(evaluate(node, point))]
    assert len(points) >= 2
    return node, free, points


@pytest.mark.parametrize("name", SMOOTH)
def test_partials_to_second_order(name):
    node, free, points = applied(name)
    firsts = [differentiate(node, x) for x in X[:free]]
    checked = 0
    for function, k in itertools.product([node, *firsts], range(free)):
        slope = differentiate(function, X[k])
        if not find(function + slope, ["third_order"]):
            checked += 1
            for point in points:
                assert_allclose(evaluate(slope, point), difference(function, point, k), rtol=1e-6, atol=1e-8)
    # Only an entry that is itself a derivative by a shape may run out of them.
    is_derivative = name.rpartition("_")[2] in {"Q", "P", "QQ", "QP", "PP", "a", "aa"}
    assert checked >= (2 if is_derivative else free * (free + 1))


@pytest.mark.parametrize("name", SMOOTH)
def test_stated_facts(name):
    entry = FUNCTIONS[name]
    node, _, points = applied(name)
    for point in points:
        value = evaluate(node, point)
        assert entry.image[0] < value < entry.image[1]
        if entry.increasing:
            assert difference(node, point, 0) > 0
        if entry.complement:
            other = evaluate(call(name, *entry.complement(*node.args)), point)
            assert np.exp(value) + np.exp(other) == pytest.approx(1, abs=1e-13)
        if entry.expansion:
            assert evaluate(entry.expansion(*node.args), point) == pytest.approx(value, rel=1e-13)


def test_a_third_derivative_by_a_shape_is_refused():
    with pytest.raises(NotImplementedError, match="second order"):
        evaluate(differentiate(call("loggamma_log_sf_QQ", *X[:2]), X[1]), POINTS[0])


@pytest.mark.parametrize(
    ("name", "reference", "points"),
    [
        ("log_Phi", lambda z: mp.log(mp.ncdf(z)), [-1e8, -1e4, -40, -12.1, -11.9, 0, 12]),
        ("log1mexp", lambda x: mp.log(-mp.expm1(x)), [-1e4, -400, -30, -1e-9]),
        ("log_expit", lambda x: -mp.log1p(mp.exp(-x)), [-1e4, -40, 40, 1e4]),
        ("log_event", lambda z: mp.log(-mp.expm1(-mp.exp(z))), [-1e4, -8, 3, 6, 50]),
        ("tanh", mp.tanh, [-1e4, -30, 30]),
    ],
)
def test_derivatives_in_the_tails(name, reference, points):
    node = call(name, X[0])
    for order in (1, 2):
        node = differentiate(node, X[0])
        with mp.workdps(250):
            expected = [float(mp.diff(reference, mp.mpf(x), order)) for x in points]
        assert_allclose([evaluate(node, [x]) for x in points], expected, rtol=1e-10)

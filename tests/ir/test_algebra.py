"""The normal forms against the expression as written, evaluated in 600 digits."""

import mpmath
import numpy as np
import pytest

import hazardlang as hz
from hazardlang.bind.symbolic import symbolic_curve
from hazardlang.ir.evaluate import evaluate
from hazardlang.ir.node import ZERO, T, find, role
from hazardlang.ir.printer import to_text
from hazardlang.ir.ranges import POSITIVE, assume

START = assume(role("start"), POSITIVE)
NAMES = {
    **{name: getattr(mpmath, name) for name in ("exp", "log", "sqrt", "expm1", "log1p", "tanh")},
    "Phi": mpmath.ncdf,
    "expit": lambda x: 1 / (1 + mpmath.exp(-x)),
    "ifelse": lambda test, yes, no: yes if test else no,
}


def compiled(form, formula, values):
    declared = "".join(
        f"param {name}{' in (0, 1)' if name == 'p' else ' > 0' if name in 'ks' else ''}\n" for name in values
    )
    return symbolic_curve(hz.compile(f"{declared}{form}(t) = {formula}").checked)


def value(node, t, values, start=None):
    known = {**values, None: t, "start": start}
    return float(evaluate(node, lambda leaf: np.float64(known[leaf.value])))


def exact(formula, values):
    known = {name: mpmath.mpf(number) for name, number in values.items()}
    return lambda t: eval(formula.replace("^", "**"), {**NAMES, **known, "t": t})


@pytest.mark.parametrize(
    ("form", "formula", "values", "t"),
    [
        ("S", "1 - Phi((log(t) - m) / s)", {"m": 0, "s": 0.1}, 60),
        ("S", "1 - expit(k * log(t))", {"k": 200}, 100),
        ("S", "1 / (1 + (t / s) ^ k)", {"s": 2, "k": 150}, 1000),
        ("S", "1 - exp(k * log(t)) / (1 + exp(k * log(t)))", {"k": 30}, 50),
        ("S", "exp(-(t / s) ^ k)", {"s": 1, "k": 3}, 10),
        ("S", "p * exp(-t / s) + (1 - p) * exp(-k * t)", {"p": 0.3, "s": 1, "k": 2}, 1200),
        ("S", "1 - (1 - exp(-t / s)) ^ k", {"s": 1, "k": 2.5}, 80),
        ("S", "(s / (s + t)) ^ k", {"s": 1e13, "k": 1e13}, 2),
        ("S", "(1 + b * t) ^ (-1 / b)", {"b": 1e-14}, 3),
        ("H", "(exp(b * t) - 1) / b", {"b": 1e-15}, 3),
        ("H", "(exp(b * t) - 1) / b", {"b": -2}, 300),
        ("H", "(1 - exp(-b * t)) / b", {"b": 1e-13}, 3),
        ("H", "log(1 + t / s)", {"s": 1e18}, 1),
        ("H", "t ^ k * exp(m)", {"k": 40, "m": 1100}, 1e-12),
        ("H", "t ^ 2 * exp(b * t) + sqrt(t) * s", {"b": 0.1, "s": 2}, 4),
        ("H", "((t - m) / s) ^ k", {"m": 1, "s": 2, "k": 0.5}, 3),
        ("H", "s * t * (1 + tanh(b * t))", {"s": 2, "b": 0.3}, 2),
    ],
)
def test_hazard_and_cumulative_hazard_are_exact_in_the_tails(form, formula, values, t):
    curve, written = compiled(form, formula, values), exact(formula, values)
    with mpmath.workdps(600):
        cumulative = written if form == "H" else lambda t: -mpmath.log(written(t))
        wanted = cumulative(mpmath.mpf(t)), mpmath.log(mpmath.diff(cumulative, mpmath.mpf(t)))
    assert value(curve.accumulated(ZERO, T), t, values) == pytest.approx(float(wanted[0]), rel=1e-11, abs=0)
    assert value(curve.log_hazard(T), t, values) == pytest.approx(float(wanted[1]), rel=1e-11, abs=1e-11)


@pytest.mark.parametrize(
    ("formula", "values"),
    [
        ("s", {"s": 2}),
        ("s + b * t ^ 2", {"s": 2, "b": 0.3}),
        ("exp(m + b * t)", {"m": -1, "b": 0.4}),
        ("exp(m + b * t)", {"m": -1, "b": 0}),
        ("k / s * (t / s) ^ (k - 1)", {"k": 0.6, "s": 2}),
        ("s * exp(-((t - m) / k) ^ 2 / 2)", {"s": 2, "m": 2, "k": 0.5}),
        ("exp(m + b * min(t, s))", {"m": -1, "b": 0.4, "s": 2}),
        ("ifelse(t < s, k, 2 * k)", {"s": 2, "k": 0.4}),
    ],
)
def test_closed_form_integrals(formula, values):
    curve = compiled("h", formula, values)
    for start, number in ((ZERO, 0), (START, 0.7)):
        area = curve.accumulated(start, T)
        assert not find(area, ["integral"])
        with mpmath.workdps(40):
            wanted = mpmath.quad(exact(formula, values), [number, 2, 3])
        assert value(area, 3, values, number) == pytest.approx(float(wanted), rel=1e-12)


@pytest.mark.parametrize(
    "formula",
    ["((t - m) / s) ^ 2", "s * (t - m)", "lognormal.H(t - m, 0, s)", "-log(1 - Phi(log(t - m) / s))"],
)
def test_nothing_accumulates_before_a_threshold(formula):
    values = {"m": 5, "s": 2}
    cumulative = compiled("H", formula, values).accumulated(ZERO, T)
    assert value(cumulative, 4, values) == 0
    assert value(cumulative, 6, values) > 0


def test_a_location_is_not_a_threshold():
    values = {"m": 5, "s": 2}
    cumulative = compiled("S", "1 - Phi((t - m) / s)", values).accumulated(ZERO, T)
    assert value(cumulative, 4, values) == pytest.approx(float(-mpmath.log(mpmath.ncdf(0.5))))


def test_the_slope_at_a_kink_is_from_the_left_despite_rounding():
    values = {"s": 2, "k": 7}
    hazard = compiled("H", "s * min(t / 10, 0.3) + k * max(t / 10 - 0.3, 0)", values).hazard(T)
    assert [value(hazard, t, values) for t in (3, 3.000001)] == pytest.approx([0.2, 0.7])


def test_the_weibull_log_hazard_has_no_exponential_left():
    curve = compiled("H", "(t / s) ^ k", {"s": 1, "k": 1})
    assert "exp" not in to_text(curve.log_hazard(T))


def test_a_short_model_with_a_vast_derivative_is_refused():
    chain = "".join(f"d{k + 1} = log1p(a * d{k})\n" for k in range(240))
    model = hz.compile(f"param a > 0\nd0 = t\n{chain}H(t) = d240")
    with pytest.raises(hz.ModelError, match="too intricate to differentiate"):
        model.fit({"time": [1, 2, 3], "event": 1})

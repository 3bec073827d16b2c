"""What valid models mean: the IR and the declarations that the checker hands on."""

import math
import re
from pathlib import Path

import pytest

from hazardlang.check import check, check_report
from hazardlang.diagnostics import ModelError, Source
from hazardlang.ir.node import Node, T, call, const, find, walk

A, B = Node("param", value="a"), Node("param", value="b")


def checked(text, observe=None):
    return check(Source("m.haz", text), observe)


def hazard(text):
    return checked(text).hazards[0].expression


def column(name):
    return Node("column", value=name)


def text(value):
    return Node("text", value=value)


@pytest.mark.parametrize(
    ("written", "node"),
    [
        ("x - -2", column("x") - const(-2)),
        ("-2 ^ 2", -(const(2) ** 2)),
        ("pi * `pi` * `t`", const(math.pi) * column("pi") * column("t")),
        ("x == TRUE or not false", call("or", call("==", column("x"), 1), call("not", 0))),
        ("min(t, inf) / min(t)", call("min", T, math.inf) / Node("summary", (T,), "min")),
        ("ifelse(x == 'B', 1, 2)", call("ifelse", call("==", column("x"), text("B")), 1, 2)),
        ("weibull.H(t, shape = 2, scale = x)", Node("cumhaz", ((T / column("x")) ** 2,))),
        ("exponential.S(t, 2)", call("exp", -Node("cumhaz", (2 * T,)))),
        (
            'cut(t, every = 3) == "(0, 3]"',
            call("==", Node("cut", (T, const(3)), "every"), text("(0, 3]")),
        ),
    ],
)
def test_expressions_are_kept_as_written(written, node):
    assert hazard(f"h(t) = {written}").node is node


def test_statements_come_in_any_order():
    lines = ["param a", "param b", "f(a, y) = a * y + z", "z = b / 2", "H(t) = f(t, a)"]
    for order in (lines, lines[::-1]):
        assert hazard("\n".join(order)).node is T * A + B / 2


def test_a_caller_cannot_capture_the_names_in_a_function():
    assert hazard("g(y) = x * y\nf(x) = g(x)\nH(t) = f(t)").node is column("x") * T


def test_the_prelude_ignores_the_names_of_a_model():
    assert hazard("rate = 7\nH(t) = exponential.H(t, 2)").node is Node("cumhaz", (2 * T,))


def test_a_derived_hazard_differentiates_by_the_first_argument_only():
    body, clock, at = hazard("my.H(u, k) = k * u * t\nh(t) = my.h(2 * t, t)").node.args
    assert (body, clock.op, at) == (T * clock * T, "clock", 2 * T)


def test_nested_hazards_have_their_own_clocks():
    node = hazard("f(x) = weibull.h(t, x, 2)\nh(t) = f(f(f(1)))").node
    assert len({slope.args[1] for slope in find(node, ["slope"])}) == 3


@pytest.mark.parametrize(
    "family",
    [
        "exponential.h(t, rate = 1)",
        "weibull.h(t, scale = 1, shape = 2)",
        "lognormal.h(t, mu = 1, sigma = 2)",
        "loglogistic.h(t, scale = 1, shape = 2)",
        "gompertz.h(t, rate = 1, shape = 2)",
        "gamma.h(t, rate = 1, shape = 2)",
        "gengamma.h(t, mu = 1, sigma = 2, Q = 3)",
        "genf.h(t, mu = 1, sigma = 2, Q = 3, P = 4)",
    ],
)
def test_every_part_of_a_family_is_placed_in_the_model(family):
    expression = hazard(f"h(t) = {family}")
    assert expression.node.op == "slope"
    assert {expression.parts[node].source.name for node in walk(expression.node)} == {"m.haz"}


def test_parts_point_into_definitions_and_functions():
    expression = hazard("z = 2 * agee\nf(x) = x * (arm == 'Q')\nH(t) = f(t) * z")
    assert str(expression.span_of(column("agee"))) == "m.haz:1:9"
    assert str(expression.span_of(text("Q"))) == "m.haz:2:20"


def test_indexes_and_elements():
    model = "g = cut(t, [1, mean(t)])\nparam r[g]\nparam s[site]\nlinear e: 1 + x\n"
    period = Node("cut", (T, const(1), Node("summary", (T,), "mean")), "edges")
    expected = Node("indexed", (period,), "r") * Node("element", value=("s", "1"))
    expected = expected * Node("element", value=("e", "x")) * Node("linear", (), ("e", 0))
    assert hazard(model + 'h(t) = r[g] * s[1] * e["x"] * e').node is expected


@pytest.mark.parametrize(
    ("bounds", "lower", "upper"),
    [
        ("> 0", (0, False), None),
        ("<= -1", None, (-1, True)),
        ("in (0, 1]", (0, False), (1, True)),
        ("in [0, inf)", (0, True), None),
        ("in (-inf, 2)", None, (2, False)),
        (">= 0, < 1", (0, True), (1, False)),
        ("< 1 > 0 start = 0.5 ~ Beta(1, 1)", (0, False), (1, False)),
    ],
)
def test_bounds(bounds, lower, upper):
    a = checked(f"param a {bounds}\nh(t) = a").declarations["a"]
    assert [bound and (bound.limit.node.value, bound.closed) for bound in (a.lower, a.upper)] == [
        lower,
        upper,
    ]


def test_priors():
    declared = checked(
        "param a[g] ~ RandomWalk(b)\nparam b ~ Gamma(rate = 3, shape = 2)\n"
        'linear e: 1 + x + y ~ Normal(0, 5)\ne["y"] ~ Normal(e["x"], 1)\nh(t) = a[g] * e'
    ).declarations
    assert list(declared) == ["a", "b", "e"]
    first = declared["a"].prior.first
    assert (first.family, [argument.node.value for argument in first.arguments]) == ("Normal", [0, 1])
    assert [argument.node.value for argument in declared["b"].prior.arguments] == [2, 3]
    assert declared["e"].element_priors["y"].arguments[0].node is Node("element", value=("e", "x"))


@pytest.mark.parametrize(
    ("formula", "labels"),
    [
        ("a * b * c", "a; b; c; a:b; a:c; b:c; a:b:c"),
        ("b + a * b + b:a", "b; a; a:b"),
        ("a:b * c", "a:b; c; a:b:c"),
        ("(a + b) + (a - 60):c", "(a + b); (a - 60):c"),
        ('factor(a, ref = "A"):log(t)', "a:log(t)"),
        ("spline(a,  # smooth\n  df = 3)", "spline(a, df = 3)"),
    ],
)
def test_terms(formula, labels):
    linear = checked(f"linear e: 1 + {formula}\nh(t) = e").declarations["e"]
    assert "; ".join(":".join(factor.label for factor in term) for term in linear.terms) == labels


def test_factors_and_splines_through_definitions():
    model = checked('g = factor(arm, ref = "B")\ns = spline(log(t), df = 2)\nlinear e: 0 + g + s\nH(t) = e')
    (g,), (s,) = model.declarations["e"].terms
    assert (g.kind, g.expression.node, g.reference.node) == ("factor", column("arm"), text("B"))
    assert (s.kind, s.expression.node, s.df) == ("spline", call("log", T), 2)
    assert model.hazards[0].expression.node.args == (T,)


@pytest.mark.parametrize(
    ("statement", "option", "roles"),
    [
        ("", None, "time=time event=event"),
        ("", "time = T", "time=T event=event"),
        ("", "observe lower = a, upper = b", "lower=a upper=b"),
        ("observe time = t, event = pi", None, "time=t event=pi"),
        ("observe lower = a, upper = b, count = n", "time = T, event = E", "count=n time=T event=E"),
        ("observe time = a, event = b, background = c", "lower = l, upper = u", "lower=l upper=u"),
    ],
)
def test_observe(statement, option, roles):
    observe = checked(f"{statement}\nH(t) = t", option).observe
    assert {e.node.op for e in observe.values()} == {"column"}
    assert " ".join(f"{role}={e.node.value}" for role, e in observe.items()) == roles


def test_a_mistake_in_the_option_is_placed_there():
    with pytest.raises(ModelError, match="--observe:1:10: error: something is missing before `event`"):
        checked("H(t) = t", "time = T event = E")


def test_a_definition_in_observe_gets_a_warning():
    (warning,) = checked("years = days / 365\nobserve time = years, event = 1\nH(t) = t").warnings
    assert "`years` is a column" in warning.cause


def test_an_outcome_made_of_two_columns_leaves_both_usable():
    expression = hazard("observe time = age + futime, event = dead\nH(t) = t * age / max(dead)")
    assert column("age") in expression.parts


def test_reports():
    model = checked(
        "linear e: 1 + arm + male\ncured = expit(e['Intercept'])\nH(t) = t * e\n"
        "report twice = 2 * rmst\nreport rmst = rmst(5, arm = 'B')\nreport median = quantile(0.5)\n"
        "report male = e['male']\nreport cured = cured"
    )
    rmst = Node("curve", (const(5), text("B")), ("rmst", None, ("arm",)))
    assert list(model.reports) == ["twice", "rmst", "median", "male", "cured"]
    assert model.reports["twice"].node is 2 * rmst
    assert check_report(model, "rmst + cured").node is rmst + model.reports["cured"].node
    for _ in range(2):  # one report's mistake must not stay for the next
        with pytest.raises(ModelError, match="did you mean `arm`") as caught:
            check_report(model, "S(5, arms = 'B')")
        assert len(caught.value.diagnostics) == 1


def test_text_as_people_paste_it():
    assert hazard("\ufeffparam\u00a0a\r\n\tH(t) =\u200b a *\r\n t\r\n").node is A * T


def test_the_models_in_the_reference_are_valid():
    page = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
    models = re.findall(r"```haz\n(.*?)```", page, re.DOTALL)
    assert models
    for model in models:
        assert checked(model).hazards

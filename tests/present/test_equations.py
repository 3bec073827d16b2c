import html
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import special, stats

import hazardlang as hz
from hazardlang.present.derived import derived_lines
from hazardlang.present.mathml import to_mathml


def latex(body, declarations="param a > 0"):
    return hz.compile(f"{declarations}\nH(t) = {body}").emit("latex")


def test_a_whole_model():
    text = latex("(t / exp(eta)) ^ rho", "linear eta: 1 + arm ~ Normal(0, 5)\nparam rho in (0, 9]")
    assert text.splitlines() == [
        r"\begin{align*}",
        r"  H(t) &= {\left(\frac{t}{\text{exp}(\eta)}\right)}^{\rho} \\",
        r"  \eta &= \boldsymbol{\beta}_{\eta}^{\top}[1, \text{arm}] \\",
        r"  \boldsymbol{\beta}_{\eta} &\sim \text{Normal}(0, 5) \\",
        r"  \rho &\in (0, 9]",
        r"\end{align*}",
    ]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a * t / x / y", r"\frac{a \cdot t}{x \cdot y}"),
        ("a / x * t", r"\frac{a \cdot t}{x}"),
        ("t * (a - (x - y))", r"t \cdot (a - (x - y))"),
        ("t ^ a ^ 2", "t^{a^{2}}"),
        ("1e-3 ^ a * t", r"{({1 \times {10}^{ - 3}})}^{a}"),
        ("a * t * (x >= 2 and y != 1)", r"\mathbf{1}[x \geq 2 \land y \neq 1]"),
        ("expm1(a * t) * sigma_u * λ0", r"(\text{exp}(a \cdot t) - 1) \cdot \sigma_{u} \cdot \lambda_{0}"),
        ("weibull.H(t, a, shape = 2)", r"H_{\text{weibull}}(t, a, \text{shape} = 2)"),
        ("ifelse(x > 1, a * t, t)", r"a \cdot t & \text{if } x > 1 \\ t & \text{otherwise}"),
    ],
)
def test_expressions_keep_their_meaning(body, expected):
    assert expected in latex(body)


def test_users_text_cannot_be_a_command():
    text = latex('a * t * (`\\input{x} $5 & 10% #_^~` == "}\\end")')
    assert r"\text{\textbackslash{}input\{x\} \$5 \& 10\% \#\_\textasciicircum{}\textasciitilde{}}" in text
    assert r"\text{\}\textbackslash{}end}" in text


def test_mathml_is_well_formed_and_holds_names_as_text():
    model = hz.compile('param a > 0\nH(t) = ifelse(x < 1, a * t, t / a) * (`<b>&` == "</math>")')
    markup = to_mathml(model.checked, with_priors=True).replace("&nbsp;", " ")
    texts = [element.text for element in ElementTree.fromstring(markup).iter("mtext")]
    assert texts[-2:] == ["<b>&", "</math>"]
    assert html.escape("<b>&") in markup


NAMES = {
    **{"exp": np.exp, "log": np.log, "sqrt": np.sqrt, "expit": special.expit, "ifelse": np.where},
    **{"Phi": stats.norm.cdf, "phi": stats.norm.pdf, "a": 1.7, "b": 0.6},
}


@pytest.mark.parametrize(
    ("written", "cumulative"),
    [
        ("H(t) = weibull.H(t, a, b)", lambda t: (t / 1.7) ** 0.6),
        ("H(t) = lognormal.H(t, a, b)", lambda t: -stats.lognorm(0.6, scale=np.exp(1.7)).logsf(t)),
        ("H(t) = loglogistic.H(t, a, b)", lambda t: np.log1p((t / 1.7) ** 0.6)),
        ("H(t) = gompertz.H(t, a, b)", lambda t: 1.7 / 0.6 * np.expm1(0.6 * t)),
        ("H(t) = log1p(a * t * b) / b", lambda t: np.log1p(1.7 * 0.6 * t) / 0.6),
        ("S(t) = 0.2 + 0.8 * exp(-a * t ^ b)", lambda t: -np.log(0.2 + 0.8 * np.exp(-1.7 * t**0.6))),
        ("S(t) = 1 - (1 - exp(-a * t)) ^ b", lambda t: -np.log(1 - (1 - np.exp(-1.7 * t)) ** 0.6)),
        ("H(t) = exp(-a) * t ^ b", lambda t: np.exp(-1.7) * t**0.6),
    ],
)
def test_the_derived_forms_are_right_and_use_only_known_functions(written, cumulative):
    lines = derived_lines(hz.compile(f"param a > 0\nparam b > 0\n{written}").checked)
    t = np.array([0.3, 1.0, 4.0])
    expected = {"H": cumulative(t), "h": (cumulative(t + 1e-6) - cumulative(t - 1e-6)) / 2e-6}
    found = dict(re.findall(r"^([hH])\(t\) = (.*)$", "\n".join(lines), re.MULTILINE))
    assert set(found) == {"h", "H"} - {written[0]}
    for form, text in found.items():
        assert eval(text.replace("^", "**"), {**NAMES, "t": t}) == pytest.approx(expected[form], rel=1e-6)

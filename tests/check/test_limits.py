from pathlib import Path

import pytest

from hazardlang import limits
from hazardlang.check import check
from hazardlang.diagnostics import ModelError, Source


def doubling(step):
    lines = [f"f{k + 1}(x) = {step.replace('f', f'f{k}')}" for k in range(60)]
    return "\n".join(["f0(x) = x + 1", *lines, "H(t) = f60(t)"])


def total(count):
    return " + ".join(f"x{k}" for k in range(count))


PAST_A_LIMIT = {
    "characters": ("H(t) = t" + " " * limits.MODEL_CHARACTERS, "200,000 characters"),
    "statements": ("a = 1\n" * (limits.STATEMENTS + 1), "2,000 statements"),
    "brackets": ("H(t) = " + "(" * 5000 + "t" + ")" * 5000, "100 levels"),
    "signs": ("H(t) = " + "-" * 5000 + "t", "100 levels"),
    "powers": ("H(t) = " + "t ^ " * 5000 + "t", "100 levels"),
    "long sum": (f"H(t) = t + {total(5000)}", "500 operations"),
    "doubling depth": (doubling("f(f(x))"), "500 operations"),
    "doubling uses": (doubling("f(x) + f(x)"), "100,000 operations"),
    "doubling nodes": (doubling("f(x + 1) * f(2 * x)"), "00,000 operations"),
    "many calls": (
        f"f(x) = x + {total(400)}\n" + "".join(f"a{k} = f({k})\n" for k in range(500)) + "H(t) = t",
        "300,000 operations",
    ),
    "interactions": (f"linear e: 1 + {total(40).replace('+', '*')}\nh(t) = e", "2,000 terms"),
    "operands": (f"linear e: 1 + {total(21).replace('+', ':')}\nh(t) = e", "20 operands"),
    "mistakes": ("a b\n" * 500, "stopped after 100 mistakes"),
}


@pytest.mark.parametrize(("text", "message"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_past_a_limit(text, message):
    with pytest.raises(ModelError, match=message):
        check(Source("m.haz", text))


@pytest.mark.parametrize(
    "text",
    [
        "H(t) = " + "exp(" * (limits.NESTING - 2) + "t" + ")" * (limits.NESTING - 2),
        "H(t) = a0\n" + "".join(f"a{k} = a{k + 1}\n" for k in range(1500)) + "a1500 = t",
        "H(t) = f0(t)\n" + "".join(f"f{k}(x) = f{k + 1}(x)\n" for k in range(1200)) + "f1200(x) = x",
        f"linear e: 1 + {total(limits.TERMS)}\nh(t) = e",
    ],
    ids=["nesting", "definitions", "functions", "terms"],
)
def test_large_models_within_the_limits(text):
    assert len(check(Source("m.haz", text)).hazards) == 1


def test_the_docs_state_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    for name in filter(str.isupper, vars(limits)):
        assert f"| {getattr(limits, name):,} | `{name}` |" in page

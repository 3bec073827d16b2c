"""What emitted modules look like."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from emit.samples import MODELS, PRIORS, WEIBULL

import hazardlang as hz
from hazardlang.emit.source import Names, literal


def test_modules_are_tidy(tmp_path):
    pytest.importorskip("ruff")
    for k, source in enumerate(MODELS.values()):
        (tmp_path / f"autograd_{k}.py").write_text(hz.compile(source).emit("autograd"), encoding="utf-8")
    for k, source in enumerate([*MODELS.values(), *(source for source, _ in PRIORS.values())]):
        (tmp_path / f"pymc_{k}.py").write_text(hz.compile(source).emit("pymc"), encoding="utf-8")
    settings = ["--no-cache", "--config", Path(__file__).parents[2] / "pyproject.toml", "."]
    # RUF001 and RUF002 object to the user's own Greek.
    for command in (["format", "--diff"], ["check", "--ignore", "RUF001,RUF002"]):
        arguments = [sys.executable, "-m", "ruff", *command, *settings]
        done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("target", ["autograd", "pymc"])
def test_the_docstring_holds_the_model_as_written(target):
    docstring = ast.get_docstring(ast.parse(hz.compile(MODELS["names"]).emit(target)))
    assert all(line.strip() in docstring for line in MODELS["names"].splitlines())


def test_only_the_helpers_that_are_needed_are_copied():
    plain, rich = (hz.compile(source).emit("autograd") for source in (WEIBULL, MODELS["spline hazard"]))
    for helper in ("class Spline", "def integral", "def observe_entry"):
        assert helper in rich and helper not in plain


@pytest.mark.parametrize("text", ['a"b', "a'b", "\\", "\"'", '"); import os; ("', "{0}\n\u2028\x00"])
def test_text_stays_text(text):
    assert ast.literal_eval(literal(text)) == text


def test_names_are_valid_and_distinct():
    names = Names(["np"])
    wanted = ["lambda", "np", "ph.ecog", "ph_ecog", "2nd dose", "\N{MICRO SIGN}", "μ", "%"]
    assert [*map(names.fresh, wanted)] == [
        "lambda_",
        "np_",
        "ph_ecog",
        "ph_ecog_2",
        "x2nd_dose",
        "μ",
        "μ_2",
        "x",
    ]


def test_a_second_random_effect_is_sent_to_pymc():
    model = hz.compile(
        "param s > 0\nrandom u[site] ~ Normal(0, s)\nrandom v[arm] ~ Normal(0, s)\n"
        "H(t) = t * exp(u[site] + v[arm])"
    )
    with pytest.raises(hz.HazardError, match="--target pymc"):
        model.emit("autograd")
    assert "def build_model" in model.emit("pymc")

"""An emitted autograd module gives the answer that `run` gives, or none."""

import subprocess
import sys

import numpy as np
import pytest
from emit.samples import MODELS, WEIBULL, imported, table

import hazardlang as hz


def run(source, data, **options):
    return imported(hz.compile(source).emit("autograd")).run(data, **options)


def assert_same_fit(source, data, **options):
    ours, theirs = run(source, data, **options), hz.compile(source).fit(data, **options).to_dict()
    assert ours.loglik == pytest.approx(theirs["loglik"], abs=1e-5)
    assert {*ours.table.index} == {*theirs["parameters"]}
    for name, (estimate, se) in ours.table.iterrows():
        expected = theirs["parameters"][name]
        assert estimate == pytest.approx(expected["estimate"], abs=1e-3 * (expected.get("se") or 0))
        assert se == pytest.approx(expected.get("se") or np.nan, rel=1e-3, nan_ok=True)


@pytest.mark.parametrize(
    "name",
    [
        *("gompertz", "every kind of row", "weights", "clusters", "dates and where", "interactions"),
        *("summaries", "spline in time", "pieces", "closed bound", "bounded element", "causes"),
        *("normal effect", "names"),
    ],
)
def test_the_fit_is_the_same(name):
    assert_same_fit(MODELS[name], table())


def test_a_threshold_may_rest_on_the_first_event():
    data = table().assign(time=table().time + 50, event=1)
    fit = run("param mu <= min(t)\nparam rate > 0\nH(t) = rate * (t - mu)", data)
    assert fit.values["mu"] == data.time.min() and np.isnan(fit.table.se["mu"])
    assert fit.values["rate"] == pytest.approx(1 / (data.time - data.time.min()).mean())


def test_units_do_not_matter():
    data = table().assign(time=table().time * 86_400, age=1.7e9 + 1e4 * table().age)
    assert_same_fit(WEIBULL, data)


def test_missing_values_are_dropped_only_on_request():
    source = "linear eta: 1 + gap\nH(t) = t * exp(eta)"
    with pytest.raises(ValueError, match=r"gap is missing .* on 18 of the rows, first at line 2, 9"):
        run(source, table())
    assert_same_fit(source, table(), drop_missing=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"event": lambda data: data.event + 1}, "event must be 0/1"),
        ({"event": 0}, "no event"),
        ({"time": lambda data: data.time - 100}, "time is negative"),
        ({"time": lambda data: data.ended}, "time is a date"),
        ({"age": lambda data: ["6O", *data.age[1:]]}, "age holds '6O'"),
        ({"arm": lambda data: ["a", *data.arm[1:]]}, "each spelt one way"),
    ],
)
def test_bad_data_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        run(WEIBULL, table().assign(**changes))


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("param a > 0\nparam b > 0\nH(t) = a * b * t", ArithmeticError, "no maximum was verified"),
        ("linear eta: 1 + spared\nH(t) = t * exp(eta)", ArithmeticError, "no maximum was verified"),
        ('param a\nparam b\nH(t) = t * exp(a + b * (arm == "D"))', ValueError, "'D' is not one of"),
        ("param a\nparam b\nH(t) = t * exp(a + b * log(dose))", ValueError, "not a finite number"),
        ("param a\nH(t) = t * exp(a + 0.1 * (t > 60))", ValueError, "jumps"),
        ("param a > 0\nh(t) = a * (1 - 2 * spared * (t < 50))", ArithmeticError, "hazard is negative"),
    ],
)
def test_a_model_with_no_answer_gets_none(source, error, message):
    with pytest.raises(error, match=message):
        run(source, table().assign(spared=(1 - table().event) * (table().grade == 1)))


def test_the_script_runs_by_itself(tmp_path):
    model, script, data = hz.compile(WEIBULL), tmp_path / "fit.py", tmp_path / "data.csv"
    script.write_text(model.emit("autograd"), encoding="utf-8")
    assert "import hazardlang" not in script.read_text() and "from hazardlang" not in script.read_text()

    table().to_csv(data, index=False, encoding="utf-8-sig")
    done = subprocess.run([sys.executable, script, data], capture_output=True, text=True, check=True)
    assert done.stdout.startswith(f"log-likelihood {model.fit(data).loglik:.6f}")
    assert "eta[arm=B]" in done.stdout and not done.stderr

    table().assign(age=60).to_csv(data, index=False)
    done = subprocess.run([sys.executable, script, data], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "") and done.stderr.startswith("error: no maximum")

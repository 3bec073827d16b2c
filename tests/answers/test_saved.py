import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from answers.cases import CURE, FRAILTY, WEIBULL, fitted, trial, with_draws
from pytest import approx

import hazardlang as hz
from hazardlang import saved

FIXTURE = Path(__file__).with_name("fit_version_1.json")
NEW = {"arm": ["A", "B"], "age": [0.3, -1], "site": ["s3", "new"]}
SPLINES = """
linear g: 1 + spline(log(t), df = 3) + arm + spline(age - mean(age), df = 2)
H(t) = exp(g)
report gain = rmst(10, arm = "B") - rmst(10, arm = "A")
"""
FITS = {
    "splines": lambda: hz.compile(SPLINES, "time = time * 2").fit(trial(), intervals="profile", level=0.9),
    "frailty": lambda: fitted(FRAILTY, frailty=0.8, shape=1),
    "posterior": lambda: with_draws(fitted(FRAILTY, frailty=0.8, shape=1))[0],
    "never": lambda: fitted(CURE + "report late = quantile(0.9)", cured=0.5),
    "bound": lambda: fitted(WEIBULL.replace("> 0", "in (0, 1]")),
}


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_is_the_same_fit(name, tmp_path):
    fit = FITS[name]()
    fit.save(tmp_path / "fit")
    loaded = hz.load_fit(tmp_path / "fit")
    assert loaded.to_dict() == fit.to_dict()
    for what in ("survival", "quantile", "rmst"):
        pd.testing.assert_frame_equal(
            loaded.predict(NEW, what, 0.7), fit.predict(NEW, what, 0.7), check_exact=True
        )
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "fit").read_bytes()


def test_it_holds_no_rows_and_no_paths(tmp_path):
    (tmp_path / "model.haz").write_text(WEIBULL)
    pd.DataFrame(trial(5000)).to_csv(tmp_path / "data.csv")
    hz.load(tmp_path / "model.haz").fit(tmp_path / "data.csv").save(tmp_path / "fit")
    text = (tmp_path / "fit").read_text()
    assert len(text) < 3000
    assert tmp_path.name not in text


def test_version_1_still_opens():
    fit = hz.load_fit(FIXTURE)
    stored = json.loads(FIXTURE.read_text())
    a, b, c, k = (entry["estimate"] for entry in stored["parameters"].values())
    expected = np.exp(-((4 / np.exp([a + 0.3 * c, a + b - c])) ** k))
    assert fit.predict(NEW, at=4)["estimate"].to_numpy() == approx(expected, 1e-12)
    assert fit.report('exp(eta["age"])').se == approx(np.exp(c) * stored["parameters"]["eta[age]"]["se"])
    assert dict(fit.report("gain")) == stored["reports"]["gain"]


def test_an_average_over_rows_needs_the_rows():
    with pytest.raises(hz.DataError, match="cannot average over `age`"):
        hz.load_fit(FIXTURE).report('S(5, arm = "B")')


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:900], "damaged"),
        (lambda text: text.replace('"level": 0.95', '"level": 0.96'), "damaged"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "upgrade"),
        (lambda text: '{"method": "mle"}', "not a saved fit"),
        (lambda text: "", "not a saved fit"),
        (lambda text: '["hazardlang fit",' + "[" * 100_000, "damaged"),
    ],
)
def test_other_files_are_refused(change, words, tmp_path):
    (tmp_path / "fit").write_text(change(FIXTURE.read_text()))
    with pytest.raises(hz.DataError, match=words):
        hz.load_fit(tmp_path / "fit")


def test_size_and_absence(tmp_path, monkeypatch):
    with pytest.raises(hz.DataError, match="cannot read"):
        hz.load_fit(tmp_path / "none")
    monkeypatch.setattr(saved, "MOST_BYTES", 100)
    with pytest.raises(hz.DataError, match="larger"):
        hz.load_fit(FIXTURE)


def test_other_line_ends_change_nothing(tmp_path):
    (tmp_path / "fit").write_text(FIXTURE.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert hz.load_fit(tmp_path / "fit").params == hz.load_fit(FIXTURE).params


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("name", ["splines", "frailty", "posterior"])
def test_any_change_gives_a_fit_or_a_diagnostic(name, tmp_path):
    """The checksum is made to match, so that each change gets past it."""
    rng, path, refused = random.Random(1), tmp_path / "fit", 0
    FITS[name]().save(path)
    text = path.read_text()
    strange = [None, True, 0, -1, 10**400, 1e300, 0.5, "", "x", "nan", [], [[]], [1.0], {}, {"a": 1}]
    for _ in range(120):
        content = json.loads(text)
        del content["sha256"]
        holder, key = rng.choice([*places(content)])
        holder[key] = rng.choice(strange)
        if rng.random() < 0.2:
            del holder[key]
        path.write_text(json.dumps({**content, "sha256": saved.checksum(content)}))
        try:
            fit = hz.load_fit(path)
            fit.to_dict(), fit.predict(NEW, at=2)
        except hz.HazardError:
            refused += 1
    assert 60 < refused < 120

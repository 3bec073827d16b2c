import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import hazardlang as hz
from hazardlang.present.ranking import Comparison, Entry

FLAT = "param rate > 0\nh(t) = rate"


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(4)
    gaps = np.where(np.arange(300) % 10, random.normal(size=300), np.nan)
    time = np.exp(random.normal(1, 0.8, 300))
    return {
        "time": time,
        "event": np.ones(300),
        "x": gaps,
        "shape": np.arange(300) % 2,
        "low": 0 * time + 0.01,
    }


@pytest.fixture(scope="module")
def standard(data):
    return hz.compare(data, standard="1", at=[5])


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("exponential", stats.expon),
        ("Weibull", stats.weibull_min),
        ("log-normal", stats.lognorm),
        ("log-logistic", stats.fisk),
        ("gamma", stats.gamma),
    ],
)
def test_standard_families_match_scipy(data, standard, name, family):
    fitted = family(*family.fit(data["time"], floc=0))
    (record,) = (model for model in standard.to_dict()["models"] if model["name"] == name)
    assert record["loglik"] == pytest.approx(fitted.logpdf(data["time"]).sum(), abs=1e-4)
    assert [answer["estimate"] for answer in record["answers"].values()] == pytest.approx(
        [fitted.median(), fitted.sf(5), fitted.expect(lambda t: t, ub=5) + 5 * fitted.sf(5)], rel=1e-3
    )


def test_the_true_family_leads(standard):
    models = standard.to_dict()["models"]
    assert [model["rank"] for model in models] == [*range(1, 11)]
    assert [model["aic"] for model in models] == sorted(model["aic"] for model in models)
    assert standard.best is standard.fits["log-normal"]
    assert standard.summary().split("\nmodel")[1].splitlines()[1].startswith("log-normal")


def test_a_column_may_share_a_name_with_a_standard_parameter(data):
    assert "eta[shape]" in hz.compare(data, standard="1 + shape").fits["Weibull"].params


@pytest.mark.parametrize(
    ("text", "difference"),
    [
        ("linear eta: 1 + x\nh(t) = exp(eta)", "rows"),
        (f"observe time = time / 12, event = event\n{FLAT}", "times or events"),
        (f"observe time = time, event = event, entry = time / 2\n{FLAT}", "truncation"),
        (f"observe time = time, event = event, background = low\n{FLAT}", "background"),
    ],
)
def test_fits_to_different_data_are_ranked_apart(data, text, difference):
    comparison = hz.compare(data, {"a": hz.compile(FLAT), "b": hz.compile(text)}, drop_missing=True)
    assert [(model["set"], model["rank"]) for model in comparison.to_dict()["models"]] == [(1, 1), (2, 1)]
    assert f"for other {difference}: b." in comparison.notes[0]


def test_the_same_outcomes_spelt_another_way_are_ranked_together(data):
    models = [hz.compile(FLAT), hz.compile(f"observe lower = time, upper = time\n{FLAT}")]
    assert len(hz.compare(data, models).rankings) == 1


def test_answers_and_the_plot_by_group(data):
    comparison = hz.compare(data, hz.compile("param rate[shape] > 0\nh(t) = rate[shape]"), by="shape", at=400)
    mean = data["time"][1::2].mean()
    assert float(comparison.rankings[0][0].answers["1"]["median"]) == pytest.approx(mean * math.log(2))
    times, drawn = comparison.plot().axes[2].lines[0].get_xydata().T
    assert times[-1] == 400
    assert drawn == pytest.approx(np.exp(-times / mean))


def test_a_failure_gets_a_row_with_its_reason(command, examples):
    Path("flat.haz").write_text(FLAT)
    Path("twice.haz").write_text("param a > 0\nparam b > 0\nh(t) = a * b")
    Path("typo.haz").write_text("param a > 0\nh(t) = a * metastised")
    words = ["compare", examples / "data/mastectomy.csv", "twice.haz", "typo.haz", "flat.haz", "absent.haz"]
    models = json.loads(command(*words, "--json").stdout)["models"]
    assert [model["status"] for model in models] == ["converged", "not_identified", "invalid", "invalid"]
    result = command(*words)
    assert result.exit_code == 0
    assert "has no column `metastised`" in result.stdout
    assert command(*words[:3]).exit_code == 3


def test_standard_models_read_the_rows_as_the_first_model_does(command, examples):
    Path("m.haz").write_text(f"observe time = time / 7, event = status, where = sex == 2\n{FLAT}")
    result = command("compare", examples / "data/kidney.csv", "m.haz", "--standard", "1", "--json")
    models = {model["name"]: model for model in json.loads(result.stdout)["models"]}
    assert models["exponential"]["loglik"] == pytest.approx(models["m.haz"]["loglik"])


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ([], 2, "nothing to compare"),
        (["--standard", "metastized"], 1, "intercept"),
        (["--standard", "1 + arm"], 1, "has no column `arm`"),
        (["--standard", "1", "--at", "5;10"], 2, "times above 0"),
        (["--standard", "1", "--plot", "a.txt"], 2, ".png"),
    ],
)
def test_refusals(command, examples, words, code, message):
    result = command("compare", examples / "data/mastectomy.csv", *words)
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr


def test_posteriors_are_ranked_by_loo(sampled):
    def entry(name, pointwise):
        result = replace(sampled.result, loo={"elpd": sum(pointwise)}, pointwise=np.array(pointwise))
        return Entry(name, replace(sampled, result=result), answers={"": {}})

    comparison = Comparison([entry("worse", [-2.0, -5.0]), entry("better", [-1.0, -2.0])], (), "")
    better, worse = comparison.to_dict()["models"]
    assert (better["name"], worse["delta"], worse["delta_se"]) == ("better", 4, pytest.approx(math.sqrt(2)))
    assert "LOO elpd" in comparison._repr_html_()


def test_json_gives_the_status_when_no_model_has_an_answer(command, examples):
    Path("m.haz").write_text("param a > 0\nparam b > 0\nh(t) = a * b")
    result = command("compare", examples / "data/mastectomy.csv", "m.haz", "--json")
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (3, "not_identified")

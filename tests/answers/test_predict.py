import csv
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from answers.cases import (
    BENT,
    COMPETING,
    CURE,
    FRAILTY,
    WEIBULL,
    estimates,
    falling_fit,
    fitted,
    trial,
    with_draws,
)
from click.testing import CliRunner
from pytest import approx

import hazardlang as hz
from hazardlang.cli import main

NEW = {"arm": ["B", "A", "B"], "age": [0.5, -1, 2], "so_far": [0, 3, 400], "who": ["x", "y", "z"]}
REPORTS = {
    "survival": "S",
    "hazard": "h",
    "cumhaz": "H",
    "incidence": "F",
    "rmst": "rmst",
    "quantile": "quantile",
}
RESULTS = ["estimate", "se", "lower", "upper"]


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("what", REPORTS)
def test_each_line_is_the_report_for_its_row(what, sampled):
    fit = with_draws(fitted(WEIBULL))[0] if sampled else fitted(WEIBULL)
    found = fit.predict(NEW, what, at=[0.2, 0.9])
    assert [*found] == ["row", "share" if what == "quantile" else "time", *RESULTS]
    assert found["row"].tolist() == [0, 0, 1, 1, 2, 2]
    for row, at, *numbers in found.itertuples(index=False):
        report = fit.report(f'{REPORTS[what]}({at}, arm = "{NEW["arm"][row]}", age = {NEW["age"][row]})')
        assert numbers == approx([report[name] for name in RESULTS], 1e-7)


def test_remaining_life():
    fit = fitted(WEIBULL)
    a, b, c, k = estimates(fit)
    scale, so_far = np.exp(a + b * np.array([1, 0, 1]) + c * np.array(NEW["age"])), np.array(NEW["so_far"])

    def predicted(what, at):
        return fit.predict(NEW, what, at, given="so_far")["estimate"].to_numpy()

    assert predicted("survival", 2) == approx(
        np.exp((so_far / scale) ** k - ((so_far + 2) / scale) ** k), 1e-9
    )
    assert predicted("hazard", 2) == approx(k / scale * ((so_far + 2) / scale) ** (k - 1), 1e-9)
    assert predicted("quantile", 0.5) == approx((so_far**k + np.log(2) * scale**k) ** (1 / k) - so_far, 1e-9)


def test_a_constant_hazard_has_no_memory():
    fit = fitted("param rate > 0\nh(t) = rate")
    found = fit.predict(NEW, "rmst", np.inf, given="so_far")
    assert found["estimate"].to_numpy() == approx(1 / fit.params["rate"].estimate, 1e-9)
    assert len(fit.predict(at=[1, 2])) == 2


def test_survivors_are_less_frail_and_an_unseen_group_is_the_population():
    fit = fitted(FRAILTY, frailty=0.8, shape=1)
    a, _, theta = estimates(fit)
    new = {"arm": ["A"] * 3, "site": ["s3", "elsewhere", "elsewhere"], "so_far": [0, 0, 10]}
    survival = (1 + theta * np.array([2, 10, 12]) * np.exp(a)) ** (-1 / theta)
    expected = [
        np.exp(-2 * np.exp(a) * fit.effects["u[s3]"].estimate),
        survival[0],
        survival[2] / survival[1],
    ]
    assert fit.predict(new, at=2, given="so_far")["estimate"].tolist() == approx(expected, 1e-7)
    assert fit.predict({"arm": ["A"]}, at=2)["estimate"][0] == approx(survival[0], 1e-7)


def test_a_group_under_a_posterior_has_its_own_draws():
    fit, draws = with_draws(fitted(FRAILTY, frailty=0.8, shape=1))
    frailty = np.exp(fit.result.draws[..., 3]).ravel()
    found = fit.predict({"arm": ["A", "A"], "site": ["s0", "new"]}, "quantile")["estimate"]
    rate, theta = np.exp(draws[:, 0]), draws[:, 2]
    assert found.tolist() == approx(
        [np.mean(np.log(2) / rate / frailty), np.mean((2**theta - 1) / theta / rate)], 1e-4
    )


def test_many_rows_of_an_integrated_hazard():
    fit, age = fitted(BENT), np.linspace(-2, 2, 20_000)
    a, b, slope = estimates(fit)
    spent = 2 * np.exp(a + slope * age) * (np.exp(2 * b) * (2 * b - 1) + 1) / b**2
    assert fit.predict({"age": age}, "cumhaz", 4)["estimate"].to_numpy() == approx(spent, 1e-7)


def test_incidence_of_one_cause():
    fit = fitted(COMPETING)
    found = fit.predict(NEW, "incidence", 6, cause="death", id="who")
    assert found["who"].tolist() == NEW["who"]
    assert found["upper"][1] == approx(fit.report('F["death"](6, arm = "A")').upper)


def test_a_quantile_that_is_never_reached():
    found = fitted(CURE, cured=0.6).predict(what="quantile", at=[0.1, 0.9])
    assert np.isinf(found["estimate"]).tolist() == [False, True]
    assert "never reached" in found.attrs["notes"][0]


def test_a_negative_hazard_is_refused():
    with pytest.raises(hz.FitError, match="hazard is negative"):
        falling_fit().predict(at=[5, 30])


def test_no_rows_give_no_lines():
    assert fitted(WEIBULL).predict(pd.DataFrame(NEW).iloc[:0], at=[1], id="who").shape == (0, 6)


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"arm": ["B", "C", "A"]}, {}, '`arm` is "C", which the fit never saw, on 1 row: row 1'),
        ({"age": [1, 2, None]}, {}, "`age` is missing on 1 row: row 2"),
        ({"age": ["low", "high", "low"]}, {}, "held numbers"),
        ({"age": [1, np.inf, 2]}, {}, "age is inf"),
        ({"so_far": [1, -2, 3]}, {"given": "so_far"}, "negative on 1 row"),
        ({}, {"given": "who"}, "lengths of time"),
        ({}, {"id": "name"}, "no column `name`"),
        ({}, {"at": -1}, "0 or more"),
        ({}, {"at": None}, "needs the times"),
        ({}, {"what": "quantile", "at": 50}, "between 0 and 1"),
        ({}, {"what": "mean"}, "cannot be"),
        ({}, {"cause": "death"}, "no cause"),
    ],
)
def test_mistakes(change, options, words):
    with pytest.raises(hz.HazardError, match=words):
        fitted(WEIBULL).predict(NEW | change, **{"at": 1, **options})


@pytest.fixture
def files(tmp_path):
    fitted(WEIBULL).save(tmp_path / "fit.json")
    ids = ["007", "=1+1", "-5", "@home", "+a,b"]
    pd.DataFrame({"=id": ids, "arm": [*"ABABA"], "age": np.arange(5) / 3}).to_csv(
        tmp_path / "new.csv", index=False
    )
    return str(tmp_path / "fit.json"), str(tmp_path / "new.csv")


def test_the_command_writes_every_digit_and_no_formula(files):
    result = CliRunner().invoke(main, ["predict", *files, "--at", "5", "--id", "=id"])
    header, *lines = csv.reader(io.StringIO(result.stdout))
    assert header == ["'=id", "time", *RESULTS]
    assert [line[0] for line in lines] == ["007", "'=1+1", "-5", "'@home", "'+a,b"]
    expected = fitted(WEIBULL).predict(files[1], at=5)[RESULTS].to_numpy().tolist()
    assert [[*map(float, line[2:])] for line in lines] == expected


def test_the_command_writes_parquet_without_pandas(files, tmp_path):
    output = str(tmp_path / "out.parquet")
    script = "import sys; from hazardlang.cli import main; main(standalone_mode=False)"
    script += "; sys.exit('pandas' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", script, "predict", *files, "--at", "1,5", "--id", "=id", "-o", output],
        check=True,
    )
    pd.testing.assert_frame_equal(
        pd.read_parquet(output), fitted(WEIBULL).predict(files[1], at=[1, 5], id="=id")
    )


def test_the_command_names_the_line_and_leaves_the_output_alone(files, tmp_path):
    (tmp_path / "bad.csv").write_text("arm,age\nA,1\nC,2\n")
    (tmp_path / "out.csv").write_text("kept")
    arguments = ["predict", files[0], str(tmp_path / "bad.csv"), "--at", "1", "-o", str(tmp_path / "out.csv")]
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, (tmp_path / "out.csv").read_text()) == (1, "kept")
    assert "line 3" in result.stderr


def test_without_data_the_rows_are_the_fits_own():
    data = trial()
    fit = hz.compile(WEIBULL, "where = age > 0").fit(data)
    assert fit.predict(at=1)["row"].tolist() == np.flatnonzero(data["age"] > 0).tolist()


@pytest.mark.parametrize(
    "levels", [["01", "02", "north", "south", "west"], ["1", "2", "3+"], [str(10**18 + k) for k in range(3)]]
)
def test_new_rows_keep_levels_that_look_like_numbers(levels, tmp_path):
    data = trial() | {"site": np.resize(levels, 300)}
    fit = hz.compile("param rate[site] > 0\nh(t) = rate[site]").fit(data)
    for chosen in (levels[1:2], levels[:3]):
        (tmp_path / "new.csv").write_text("\n".join(["site", *chosen]))
        rates = [
            data["event"][data["site"] == k].sum() / data["time"][data["site"] == k].sum() for k in chosen
        ]
        assert [*fit.predict(tmp_path / "new.csv", "hazard", at=1).estimate] == approx(rates)


def test_given_is_a_name_and_not_a_number():
    with pytest.raises(hz.UsageError, match="the name of a column"):
        fitted(WEIBULL).predict(NEW, at=1, given=3)


def test_a_level_that_could_mean_missing_is_found_on_its_own():
    fit = hz.compile("param rate[site] > 0\nh(t) = rate[site]").fit(trial() | {"site": ["EU", "NA"] * 150})
    assert fit.predict({"site": ["NA"]}, "hazard", at=1).estimate[0] == approx(
        fit.params["rate[NA]"].estimate
    )

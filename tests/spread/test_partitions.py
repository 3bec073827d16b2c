"""A Dask DataFrame gives what the same rows give in memory. These use Dask's own scheduler."""

import gc

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import hazardlang as hz
from hazardlang import spread
from hazardlang.spread import columns, survey

WEIBULL = "param shape > 0\nH(t) = (t / exp(eta)) ^ shape\n"
PLAIN = WEIBULL + "linear eta: 1 + age + arm\n"
OBSERVE = "observe time = time, event = event, "

MODELS = {
    "levels": WEIBULL + "linear eta: 1 + (age - mean(age)) + arm * site + factor(dose)",
    "spline": "linear s: 1 + spline(log(t), df = 3) + arm + (age / sd(age))\nH(t) = exp(s)",
    "pieces": "param rate[cut(t, every = 10)] > 0\nh(t) = rate[cut(t, every = 10)]",
    "integrated": "linear s: 1 + sqrt(t) + arm\nh(t) = exp(s)",
    "where": PLAIN + OBSERVE + 'where = site != "west" and age > median(age), entry = start',
    "count": WEIBULL + "linear eta: 1 + spline(age, df = 2)\n" + OBSERVE + "count = n",
    "weight": WEIBULL + "linear eta: 1 + spline(age, df = 3)\n" + OBSERVE + "weight = w, count = n",
    "cluster": PLAIN + OBSERVE + "cluster = hospital",
    "causes": 'param a > 0\nparam b > 0\nH["wear"](t) = a * t\nH["shock"](t) = b * t\n'
    + OBSERVE
    + "cause = why",
    "intervals": PLAIN + "observe lower = start, upper = time",
    "normal effect": "linear eta: 1 + arm\nparam sigma > 0\nrandom u[ward] ~ Normal(0, sigma)\n"
    "H(t) = t * exp(eta + u[ward])",
    "gamma effect": "linear eta: 1 + arm\nparam k > 0\nrandom z[ward] ~ Gamma(k, k)\n"
    "H(t) = t * z[ward] * exp(eta)\n" + OBSERVE + "cluster = hospital",
}


def partitioned(*frames):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([*map(dask.delayed, frames)], meta=frames[0][:0], verify_meta=False)


def thirds(frame):
    return partitioned(frame[:1000], frame[1000:2000], frame[2000:])


@pytest.mark.parametrize("name", MODELS)
def test_a_model_fits_as_it_does_in_memory(name, rows, assert_same_fit):
    model = hz.compile(MODELS[name])
    assert_same_fit(model.fit(thirds(rows)), model.fit(rows))


@pytest.mark.parametrize("name", ["levels", "weight", "gamma effect"])
def test_reports_average_over_every_partition(rows, name):
    model = hz.compile(MODELS[name] + "\nreport s = S(5)\nreport r = rmst(10)\nreport q = quantile(0.3)")
    found, expected = model.fit(thirds(rows)), model.fit(rows)
    for report in "srq":
        assert found.reports[report].estimate == pytest.approx(expected.reports[report].estimate, rel=1e-6)
        assert found.reports[report].se == pytest.approx(expected.reports[report].se, rel=1e-4)


def test_profile_intervals_are_those_of_all_the_rows(rows):
    model = hz.compile("param rate > 0\nH(t) = rate * t")
    found, expected = (model.fit(data, intervals="profile").params["rate"] for data in (thirds(rows), rows))
    assert (found.lower, found.upper) == pytest.approx((expected.lower, expected.upper), rel=1e-6)


def test_collinear_columns_are_named(rows):
    with pytest.raises(hz.FitError, match="collinear"):
        hz.compile(WEIBULL + "linear eta: 1 + age + (2 * age)").fit(thirds(rows))


def test_priors_count_once_under_map(rows, assert_same_fit):
    model = hz.compile(WEIBULL + "linear eta: 1 + arm ~ Normal(0, 0.1)")
    assert_same_fit(model.fit(thirds(rows), "map"), model.fit(rows, "map"))


def test_partitions_may_be_empty_or_without_events_or_values(rows, assert_same_fit):
    censored, events = rows[rows.event == 0], rows[rows.event == 1]
    blank = events[:5].assign(age=None, arm=np.nan)
    model = hz.compile(MODELS["spline"])
    found = model.fit(partitioned(rows[:0], censored, blank, events), drop_missing=True)
    assert found.census.dropped == 5
    assert_same_fit(found, model.fit(pd.concat([censored, blank, events]), drop_missing=True))


def test_spells_of_a_subject_count_once_wherever_they_lie(rows, assert_same_fit):
    people = rows.assign(id=range(len(rows)), start=0.0)
    early = people.assign(time=people.time / 2, event=0)
    late = people.assign(start=people.time / 2, age=people.age + 5)
    model = hz.compile(
        WEIBULL
        + "linear eta: 1 + (age - mean(age))\n"
        + OBSERVE
        + "entry = start, subject = id, cluster = ward"
    )
    found = model.fit(partitioned(late, early))
    assert found.census.subjects == len(rows)
    assert found.bound.facts.known["summary mean(age)"] == pytest.approx(rows.age.mean(), rel=1e-14)
    assert_same_fit(found, model.fit(pd.concat([late, early])))


@pytest.mark.parametrize("column", ["age", "dose"])
@pytest.mark.parametrize("counted", [False, True])
def test_quantiles_are_exact(rows, monkeypatch, column, counted):
    monkeypatch.setattr(survey, "_FIRST_RUNS", 2)
    source = WEIBULL + f"linear eta: 1 + spline({column}, df = 2)\n" + OBSERVE + "count = n" * counted
    problem, _ = spread.pose_on_cluster(
        hz.compile(source.rstrip(", ")).checked, thirds(rows.sort_values("time")), "mle", False, None
    )
    facts, shares = problem.bound.facts, np.array([0, 0.013, 1 / 3, 0.5, 0.999, 1])
    node = problem.bound.model.declarations["eta"].terms[0][0].expression.node
    expected = np.quantile(np.repeat(rows[column], rows.n if counted else 1), shares)
    np.testing.assert_allclose(facts.survey.quantiles(node, facts, shares), expected, rtol=1e-15)


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        (["1", "2"], ["2", "3+"], ["eta[x=2]", "eta[x=3+]"]),
        ([1, 2], ["2", "3+"], ["eta[x=2]", "eta[x=3+]"]),
        (["1", "2"], [2.5, 3], ["eta[x]"]),
        (["yes", "no"], ["Yes", "yes", "no"], ["eta[x=yes]"]),
        (pd.Categorical(["z", "b"], ["z", "b"]), pd.Categorical(["a", "b"]), ["eta[x=b]", "eta[x=a]"]),
    ],
)
def test_a_column_has_one_meaning_in_all_partitions(rows, first, second, names):
    halves = [
        half.assign(x=pd.Series(values).take(np.arange(1500) % len(values)).array)
        for half, values in [(rows[:1500], first), (rows[1500:], second)]
    ]
    model = hz.compile(WEIBULL + "linear eta: 1 + x")
    found = model.fit(partitioned(*halves))
    assert [name for name in found.params if name.startswith("eta[x")] == names
    assert found.loglik == pytest.approx(model.fit(pd.concat(halves)).loglik, abs=1e-7)


def test_long_ids_stay_apart_across_partitions(rows, assert_same_fit):
    frame = rows.assign(id=2**60 + 4096 * rows.ward + np.arange(len(rows)) // 1000)
    model = hz.compile(PLAIN + OBSERVE + "cluster = id")
    assert_same_fit(model.fit(thirds(frame)), model.fit(frame))


def test_the_sample_holds_rare_events_and_its_weights_undo_that(rows):
    frame = rows.assign(event=(np.arange(len(rows)) % 100 == 0).astype(int))
    sample = hz.compile(PLAIN).fit(thirds(frame)).problem.observations
    assert sample.size < 700
    assert sample.roles.had_event.sum() == 30
    assert np.average(sample.roles.had_event, weights=sample.weights) == pytest.approx(0.01)


def test_the_sample_holds_whole_groups(rows):
    sample = hz.compile(MODELS["gamma effect"]).fit(thirds(rows)).problem.observations
    wards, sizes = np.unique(sample.values("ward"), return_counts=True)
    assert 50 < len(wards) < 200
    assert (sizes == np.bincount(rows.ward)[wards.astype(int)]).all()


@pytest.mark.parametrize(
    ("source", "change", "message"),
    [
        (PLAIN, {"age": np.nan}, r"`age` is missing on 1 row: row 2345 \(partition 2\)"),
        (PLAIN, {"time": -1.0}, r"time is negative on 1 row: row 2345 \(partition 2\)"),
        (PLAIN, {"arm": "b"}, r'"b" on row 2345 \(partition 2\), which differs from "B"'),
        (
            WEIBULL + "linear eta: 1 + log(age)\n" + OBSERVE + "cluster = ward",
            {"age": 0.0},
            r"2345 \(partition 2\)",
        ),
        (WEIBULL + "linear eta: 1 + agee", {}, "did you mean `age`"),
        (WEIBULL + "linear eta: 1 + (dose == 9)", {}, "dose is never 9"),
        (PLAIN + OBSERVE + "where = age > 500", {}, "no row passes `where`"),
        (
            PLAIN + OBSERVE + "where = event == 0",
            {},
            r"no event among the 1,\d\d\d rows|among the \d\d\d rows",
        ),
        (PLAIN + OBSERVE + "count = 0 * n", {}, "no event among the 0 rows"),
        (PLAIN + OBSERVE + "cluster = ward, subject = dose + 3 * (age > 60) + 6 * n", {}, "cut across"),
    ],
)
def test_bad_data_is_refused_with_its_place(rows, source, change, message):
    frame = rows.copy()
    for column, value in change.items():
        frame.loc[2345, column] = value
    with pytest.raises(hz.DataError, match=message):
        hz.compile(source).fit(thirds(frame))


def test_a_fault_in_several_partitions_says_that_its_count_is_partial(rows):
    with pytest.raises(hz.DataError, match="first of 3 partitions"):
        hz.compile(PLAIN).fit(thirds(rows.assign(age=rows.age.where(rows.ward > 9))))


def test_a_level_without_events_has_no_maximum(rows):
    frame = rows.assign(event=rows.event * (rows.arm == "A"))
    with pytest.raises(hz.FitError, match=r"eta\[arm=B\] goes to infinity"):
        hz.compile(PLAIN).fit(thirds(frame))


def test_a_frame_that_cannot_be_computed_is_a_data_error(rows):
    frame = thirds(rows)
    with pytest.raises(hz.DataError, match="a partition can't be computed: ValueError"):
        hz.compile(PLAIN).fit(frame.assign(age=frame.site.map(float, meta=("site", float))))


def test_too_many_spellings_are_refused(rows, monkeypatch):
    monkeypatch.setattr(columns, "MOST_DISTINCT", 100)
    with pytest.raises(hz.DataError, match="`hospital` is text with over 100 spellings"):
        hz.compile(MODELS["cluster"]).fit(thirds(rows))


def test_bayes_is_refused(rows):
    with pytest.raises(hz.UsageError, match="does not run on a cluster"):
        hz.compile(PLAIN).fit(thirds(rows), "bayes")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(spread, "find_spec", lambda name: None)
    with pytest.raises(hz.UsageError, match="`dask` extra"):
        hz.compile(PLAIN).fit("folder", scheduler="tcp://127.0.0.1:1")


def test_rows_kept_on_disk_go_with_the_fit(rows, tmp_path):
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        fit = hz.compile(PLAIN).fit(thirds(rows))
    assert [*tmp_path.iterdir()]
    del fit
    gc.collect()
    assert not [*tmp_path.iterdir()]

"""Data that is invalid, or does not suit the model, is refused with its lines and the mend."""

import pytest
from fitting.reference import refusal, said, weibull

PLAIN = "time = time, event = event"
ROWS = {
    "time": "5 8 12 20 31",
    "event": "1 0 1 1 0",
    "x": "0.5 1.5 2 1 3",
    "arm": "A B B A B",
    "day": "2020-01-05 2020-02-01 2020-03-01 2020-04-01 2020-05-01",
}


def role(text):
    return weibull("1", f"{PLAIN}, {text}")


INTERVALS = weibull("1", "lower = time, upper = v")
CAUSES = f'observe {PLAIN}, cause = v\nparam a > 0\nparam b > 0\nh["wear"](t) = a\nh["shock"](t) = b'
BY_ARM = "param r > 0\nparam b\nh(t) = r * exp(b * ({}))"

# The model, the columns that differ from ROWS (`_` is an empty cell), and what the message must say.
CASES = {
    "negative time": (weibull(), {"time": "5 -8 12 20 -1"}, ["time is negative on 2 rows: lines 3 and 6"]),
    "infinite time": (weibull(), {"time": "5 inf 12 20 31"}, ["time is not a finite number", "line 3"]),
    "event at 0": (weibull(), {"time": "5 0 0 20 31"}, ["is 0 at an event on 1 row: line 4", "`lower`"]),
    "no event": (weibull(), {"event": "0 0 0 0 0"}, ["no event among the 5 rows"]),
    "event as 1/2": (weibull(), {"event": "2 1 2 2 1"}, ["values are 1 and 2", "event = event == 2"]),
    "event as words": (weibull(), {"event": "dead alive dead dead alive"}, ['event = event == "dead"']),
    "time as a date": (weibull("1", "time = day, event = event"), {}, ["time is a date", "subtract"]),
    "entry after exit": (role("entry = v"), {"v": "0 9 1 1 1"}, ["entry is after the exit", "line 3"]),
    "entry at the event": (role("entry = v"), {"v": "0 1 12 1 1"}, ["very time of the event", "line 4"]),
    "negative entry": (role("entry = v"), {"v": "-1 1 1 1 1"}, ["entry is negative", "line 2"]),
    "lower above upper": (INTERVALS, {"v": "6 7 12 _ inf"}, ["lower is above upper on 1 row: line 3"]),
    "no interval ends": (INTERVALS, {"v": "inf _ inf _ _"}, ["no event", "`upper`"]),
    "event after until": (role("until = v"), {"v": "4 50 50 50 50"}, ["until leaves no room", "line 2"]),
    "fractional count": (
        role("count = v"),
        {"v": "1 2.5 1 1 1"},
        ["not a whole number", "line 3", "`weight`"],
    ),
    "negative count": (role("count = v"), {"v": "1 1 1 -1 1"}, ["count is negative", "line 5"]),
    "events that count 0": (role("count = v"), {"v": "0 1 0 0 1"}, ["no event"]),
    "negative weight": (role("weight = v"), {"v": "1 1 1 -1 1"}, ["weight is negative", "line 5"]),
    "negative background": (role("background = v"), {"v": "0 0 0 -1 0"}, ["background is negative"]),
    "one cluster": (role("cluster = v"), {"v": "1 1 1 1 1"}, ["cluster"]),
    "nothing passes where": (role("where = x > 9"), {}, ["no row passes `where`"]),
    "cause without a hazard": (
        CAUSES,
        {"v": "wear _ shock rust _"},
        ['"rust", which has no hazard', "line 5"],
    ),
    "hazard without a cause": (CAUSES, {"v": "wear _ wear wear _"}, ['no event has the cause "shock"']),
    "missing covariate": (
        weibull("1 + x"),
        {"x": "1 NA 2 _ 3"},
        ["`x` is missing on 2 rows: lines 3 and 5", "--drop-missing"],
    ),
    "stray cell": (weibull("1 + x"), {"x": "1 2 3 4o 5"}, ['"4o"', "line 5"]),
    "levels differing by case": (weibull("1 + arm"), {"arm": "A B b A B"}, ['"B"', '"b"']),
    "misspelt column": (weibull("1 + arms"), {}, ["no column `arms`", "did you mean `arm`?"]),
    "undeclared parameter": ("param r > 0\nh(t) = r * t ^ power", {}, ["`param power`"]),
    "log of 0": (weibull("1 + log(x)"), {"x": "1 0 2 1 3"}, ["log(x) is -inf on 1 row: line 3"]),
    "text as a number": (BY_ARM.format("arm"), {}, ["arm holds text (A and B)"]),
    "absent level": (BY_ARM.format('arm == "C"'), {}, ['"C"', "A", "B"]),
    "absent code": (BY_ARM.format("x == 7"), {}, ["x is never 7"]),
    "absent reference": (weibull('1 + factor(arm, ref = "C")'), {}, ['"C"']),
    "one level": (weibull("1 + arm"), {"arm": "A A A A A"}, ['arm is "A" on every row', "drop the term"]),
    "factor without an intercept": (weibull("0 + arm"), {}, ["`1 +`", 'ref = "A"', "`param a[arm]`"]),
    "too few values for knots": (weibull("1 + spline(x, df = 4)"), {"x": "1 1 1 1 2"}, ["lower df"]),
    "outcome as a covariate": (weibull("1 + log(time)"), {}, ["`time`", "`t`"]),
    "a date without quotes": (role("where = day >= 2020-02-01"), {}, ["day is a date", "in quotes"]),
    "too few clusters": (weibull("1 + x", f"{PLAIN}, cluster = arm"), {}, ["2 clusters", "3 parameters"]),
    "overlapping spells": (role("entry = x, subject = arm"), {}, ["previous spell", "lines 4, 5 and 6"]),
    "no end for the censored": (weibull(), {"time": "5 _ 12 20 _"}, ["censored and must stay"]),
    "bounds that cross": ("param s in (max(t), 10)\nH(t) = t / s", {}, ["no value of s", "20 and 10"]),
    "start out of bounds": ("param s > max(t) start 3\nH(t) = t / s", {}, ["s starts at 3", "(20, inf)"]),
}


@pytest.mark.parametrize("case", CASES)
def test_refusal(case, tmp_path):
    source, changes, expected = CASES[case]
    columns = [[name, *cells.replace("_", "").split(" ")] for name, cells in (ROWS | changes).items()]
    path = tmp_path / "rows.csv"
    path.write_text("".join(",".join(row) + "\n" for row in zip(*columns, strict=True)))
    error = refusal(source, path)
    assert error.exit_code == 1
    for text in expected:
        assert text in said(error)


def test_every_fault_in_the_rows_is_reported_at_once():
    error = refusal(role("count = n"), {"time": [-1, 0, 3], "event": [1, 1, 1], "n": [1, 1, 0.5]})
    assert [diagnostic.cause.split(" on ")[0] for diagnostic in error.diagnostics] == [
        "time is negative",
        "time is 0 at an event",
        "count is not a whole number",
    ]


def test_a_cut_past_the_limit():
    error = refusal("p = cut(t, every = 1e-9)\nparam r[p] > 0\nh(t) = r[p]", {"time": [300], "event": [1]})
    assert error.exit_code == 1
    assert "300,000,000,000 intervals, and the limit is 5,000" in said(error)


@pytest.mark.parametrize("source", [weibull("1 + factor(id)"), "param r[id] > 0\nh(t) = r[id]"])
def test_a_factor_of_ids_is_past_the_limit(source):
    error = refusal(source, {"time": range(1, 20_001), "event": [1] * 20_000, "id": range(20_000)})
    assert error.exit_code == 1
    assert "the limit is 5,000" in said(error)
    assert "`random`" in said(error)

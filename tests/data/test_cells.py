import csv
from datetime import date

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hazardlang.data import read, spell_number, truth_of
from hazardlang.diagnostics import DataError

NAN = np.nan


@pytest.fixture
def column(tmp_path):
    def column_of(cells, separator=",", beside="1"):
        with (tmp_path / "data.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator).writerows([("y", "x"), *((beside, cell) for cell in cells)])
        return read(tmp_path / "data.csv", ["x", "y"]).column("x")

    return column_of


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "#N/A", ".", "", "n/a", "None", "NaN", "-"], [1, *[NAN] * 8]),
        (["inf", "-Inf", "1e3", "+.5", "."], [np.inf, -np.inf, 1000, 0.5, NAN]),
        (["1,5", "1,234"], [1.5, 1.234]),
        (["1,234.5", "2,000", "7"], [1234.5, 2000, 7]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1 234", "\N{MINUS SIGN}2"], [1234, -2]),
        (["1.234", "."], [1.234, NAN]),
        (["12000000000000000", "13000000000000000000000"], [1.2e16, 1.3e22]),
        (["", "NA"], [NAN, NAN]),
    ],
)
def test_numbers(column, cells, values):
    found = column(cells)
    assert found.kind == "number"
    assert_array_equal(found.values, values)


def test_other_columns_settle_the_decimal_mark(column):
    assert column(["1,234"], ";", beside="0,5").values[0] == 1.234
    assert column(["1.234"], ";", beside="0.5").values[0] == 1.234
    for cell, beside in [("1.234", "0,5"), ("1,234", "0.5"), ("1.234", "1"), ("1,234", "1")]:
        with pytest.raises(DataError, match=r"could mean 1234 or 1\.234"):
            column([cell], ";", beside)


@pytest.mark.parametrize(
    "cell",
    [
        *("2021-03-25", "2021/3/25", "25/03/2021", "3/25/21", "25.03.2021", "25MAR2021", "25-Mar-21"),
        *("March 25, 2021", "2021-03-25T02:00:00+02:00", "3/25/2021 12:00 AM", "2021-03-25 00:00:00"),
    ],
)
@pytest.mark.parametrize("missing", ["", "#N/A"])
def test_dates_are_days(column, cell, missing):
    found = column([cell, missing])
    assert found.kind == "date"
    assert_array_equal(found.values, [(date(2021, 3, 25) - date(1970, 1, 1)).days, NAN])


def test_one_date_settles_the_order_for_its_column(column):
    assert_array_equal(column(["02/01/1970", "13/01/1970 18:00"]).values, [1, 12.75])
    assert_array_equal(column(["02/01/1970", "01/13/1970"]).values, [31, 12])


@pytest.mark.parametrize(
    ("cells", "levels", "codes"),
    [
        (["b", "B2", " a ", "a"], ("B2", "a", "b"), [2, 0, 1, 1]),
        (["TRUE", "FALSE"], ("FALSE", "TRUE"), [1, 0]),
        (["yes", "Yes", "no", "yes", "YES"], ("no", "yes"), [1, 1, 0, 1, 1]),
        (["None", "Mild", "NA", "", "Na"], ("Mild", "Na", "None"), [2, 0, NAN, NAN, 1]),
        (["None"], ("None",), [0]),
        (["1", "2", "3+"] * 3, ("1", "2", "3+"), [0, 1, 2] * 3),
        (["é", "e\N{COMBINING ACUTE ACCENT}"], ("é",), [0, 0]),
        (["12:30:00", "08:00:00"], ("08:00:00", "12:30:00"), [1, 0]),
        ([str(2**53), str(2**53 + 1)], (str(2**53), str(2**53 + 1)), [0, 1]),
        ([str(10**25), str(10**25 + 1)], (str(10**25), str(10**25 + 1)), [0, 1]),
    ],
)
def test_levels(column, cells, levels, codes):
    found = column(cells)
    assert (found.kind, found.levels) == ("text", levels)
    assert_array_equal(found.values, codes)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["61", "7O", "55"], '"7O" on line 3, which is not a number'),
        (["0", "1", "unknown"] * 5, '"unknown" on line 4'),
        (["1", "2", "1_0"], '"1_0" on line 4'),
        (["<0.1"] * 30 + [str(value) for value in range(20)], '"<0.1" on line 2'),
        ([f"{value}%" for value in range(20)], "a number with a unit"),
        (["12", "1,234"], '"1,234" on line 3, which could mean 1234 or 1.234'),
        (["1.5", "2.5", "3,5"], '"3,5" on line 4, but other cells have a decimal point'),
        (["01/02/2024", "03/04/2024"], '"01/02/2024" on line 2, which could have the day or the month first'),
        (["13/02/2024", "14/02/2024", "02/15/2024"], '"02/15/2024" on line 4'),
        (["2024-01-05", "2024-02-30"], '"2024-02-30" on line 3, which is not in the calendar'),
        (["2024-01-05", "2024-01-06", "soon"], '"soon" on line 4, which is not a date'),
        (["25/03/55"], "two centuries"),
        (["male", "male", "Male"], '"Male" on line 4, which differs from "male"'),
        (["arm A", "arm A", "arm  A"], "letter case or spacing"),
    ],
)
def test_what_cannot_be_read_safely_is_named(column, cells, message):
    with pytest.raises(DataError, match=message) as caught:
        column(cells)
    assert caught.value.diagnostics[0].mend


def test_truth_and_number_spellings():
    assert [truth_of(level) for level in ("YES", "False", "maybe")] == [1, 0, None]
    assert [spell_number(value) for value in (2.0, -0.0, 0.1 + 0.2)] == ["2", "0", "0.3"]
    assert spell_number(1234567890123456.0) == "1234567890123456"

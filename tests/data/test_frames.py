from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from hazardlang.data import read
from hazardlang.diagnostics import DataError

NAN = np.nan


def sliced_arrow(columns):
    table = pa.table(columns)
    return pa.concat_tables([table, table]).combine_chunks().slice(len(table))


MAKERS = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "polars": pl.DataFrame,
    "polars lazy": pl.LazyFrame,
    "arrow": pa.table,
    "arrow slice": sliced_arrow,
    "arrow batch": pa.record_batch,
}


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize(
    ("cells", "kind", "values", "levels"),
    [
        ([1.5, None, np.inf], "number", [1.5, NAN, np.inf], ()),
        ([1, None, -3], "number", [1, NAN, -3], ()),
        (["1", "NA", " 0"], "number", [1, NAN, 0], ()),
        ([Decimal("1.5"), None], "number", [1.5, NAN], ()),
        ([None, None], "number", [NAN, NAN], ()),
        (["b", None, "NA", ""], "text", [1, NAN, 0, NAN], ("NA", "b")),
        ([True, None, False], "text", [1, NAN, 0], ("False", "True")),
        ([2**60 + 1, 2**60], "text", [1, 0], (str(2**60), str(2**60 + 1))),
        ([date(1970, 1, 3), None], "date", [2, NAN], ()),
        ([datetime(1970, 1, 3, 12), None], "date", [2.5, NAN], ()),
        ([timedelta(hours=36), None], "number", [1.5, NAN], ()),
    ],
)
def test_every_library_gives_the_same_column(maker, cells, kind, values, levels):
    column = read(MAKERS[maker]({"x": cells}), ["x"]).column("x")
    assert (column.kind, column.levels) == (kind, levels)
    assert_array_equal(column.values, values)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"x": pd.Categorical(["1", None, "3"], ["3", "2", "1"])}),
        pd.DataFrame({"x": pd.Categorical([1, None, 3], [3, 2, 1])}),
        pl.DataFrame({"x": pl.Series(["1", None, "3"], dtype=pl.Enum(["3", "2", "1"]))}),
        pa.table({"x": pa.DictionaryArray.from_arrays([2, None, 0], ["3", "2", "1"])}),
    ],
)
def test_categories_keep_their_order(frame):
    column = read(frame).column("x")
    assert (column.kind, column.levels) == ("text", ("3", "2", "1"))
    assert_array_equal(column.values, [2, NAN, 0])


def test_a_polars_categorical_sorts_as_text():
    column = read(pl.DataFrame({"x": pl.Series(["b", "a", None], dtype=pl.Categorical)})).column("x")
    assert column.levels == ("a", "b")
    assert_array_equal(column.values, [1, 0, NAN])


@pytest.mark.parametrize(
    "make", [dict, lambda columns: pd.DataFrame(columns, copy=False), pl.DataFrame, pa.table]
)
def test_floats_are_not_copied(make):
    values = np.arange(5.0)
    assert np.shares_memory(read(make({"x": values})).column("x").values, values)


def test_errors_name_the_index():
    frame = pd.DataFrame({"age": [61, "old", 55]}, index=["ann", "bob", "cy"])
    with pytest.raises(DataError, match='"old" on row bob'):
        read(frame).column("age")


def test_single_values_stand_for_every_row():
    data = read({"arm": "B", "age": [50, 60], "dose": np.float64(2)})
    assert (data.size, data.cells("arm")) == (2, ["B", "B"])
    assert_array_equal(data.column("dose").values, [2, 2])
    assert read({"arm": "B"}).size == 1
    assert read(data) is data


def test_masked_and_structured_arrays():
    array = np.ma.array([(1, "a"), (2, "b")], dtype=[("x", int), ("g", "U1")], mask=[(0, 1), (1, 0)])
    assert_array_equal(read(array).column("x").values, [1, NAN])
    assert_array_equal(read(array).column("g").values, [NAN, 0])
    assert read(array.data).column("g").levels == ("a", "b")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"a": [1, 2], "b": [1, 2], "x": [1, 2, 3]}, "`x` has 3 values, but other columns have 2"),
        ({"x": np.ones((2, 2))}, "not a single column"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "could mean columns"),
        (np.ones(3), "not a table"),
        (pd.Series([1.0]), "not a table"),
    ],
)
def test_what_is_not_a_table_is_refused(data, message):
    with pytest.raises(DataError, match=message):
        read(data).column("x")

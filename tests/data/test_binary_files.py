from datetime import date

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from hazardlang.data import read
from hazardlang.diagnostics import DataError

FRAME = pd.DataFrame(
    {"time": [1.5, np.nan, 3], "arm": ["b", "a", "b"], "start": [date(1970, 1, day) for day in (2, 3, 4)]}
)
WRITERS = {
    "parquet": pd.DataFrame.to_parquet,
    "xlsx": lambda frame, path: frame.to_excel(path, engine="xlsxwriter"),
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_columns(tmp_path, suffix):
    WRITERS[suffix](FRAME, tmp_path / f"data.{suffix}")
    data = read(tmp_path / f"data.{suffix}", ["time", "arm"])
    assert_array_equal(data.column("time").values, [1.5, np.nan, 3])
    assert_array_equal(data.column("arm").values, [1, 0, 1])
    assert_array_equal(data.column("start").values, [1, 2, 3])
    assert (data.column("arm").levels, data.column("start").kind) == (("a", "b"), "date")


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_damaged_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    WRITERS[suffix](FRAME, path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(DataError, match="can't be read as"):
        read(path)


def test_a_folder_of_parquet_files(tmp_path):
    pd.DataFrame({"ph.ecog": [1, 2, 3], "arm": ["a", "b", "b"]}).to_parquet(tmp_path, partition_cols=["arm"])
    data = read(tmp_path)
    assert_array_equal(data.column("ph.ecog").values, [1, 2, 3])
    assert_array_equal(data.column("arm").values, [0, 1, 1])


def test_the_table_is_found_in_a_workbook(tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx", engine="xlsxwriter") as book:
        pd.DataFrame({"About": ["A trial"]}).to_excel(book, sheet_name="notes")
        table = pd.DataFrame({"time": [5, None, 6, 7], "age": [61, None, "old", 55]})
        table.to_excel(book, sheet_name="trial", startrow=2, startcol=1, index=False)
        book.sheets["trial"].write(0, 0, "Follow-up")
    data = read(tmp_path / "data.xlsx", ["time", "age"])
    assert_array_equal(data.column("time").values, [5, 6, 7])
    with pytest.raises(DataError, match=r'sheet trial.*"old" on row 6'):
        data.column("age")


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels(tmp_path, suffix):
    frame = pd.DataFrame({"dead": [0, 1, 1], "grade": [3, 1, np.nan], "age": [50, 60, 90], "ill": [1, 2, 1]})
    labels = {
        "dead": {0: "alive", 1: "dead"},
        "grade": {1: "low", 2: "medium", 3: "high"},
        "age": {90: "90 or more"},
        "ill": {1: "yes", 2: "no"},
    }
    WRITERS[suffix](frame, tmp_path / f"data.{suffix}", variable_value_labels=labels)
    data = read(tmp_path / f"data.{suffix}")
    assert [data.column(name).levels for name in frame] == [(), ("low", "high"), (), ("yes", "no")]
    assert_array_equal(data.column("dead").values, [0, 1, 1])
    assert_array_equal(data.column("grade").values, [1, 0, np.nan])
    assert_array_equal(data.column("age").values, [50, 60, 90])

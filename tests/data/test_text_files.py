import gzip
import io
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hazardlang.data import read
from hazardlang.diagnostics import DataError

CLEAN = "time,event,site\n1.5,1,Genève\n20.25,0,Zürich\n3,1,Genève\n"
WANTED = ["time", "event", "site"]


@pytest.fixture
def saved(tmp_path):
    def save(content, wanted=WANTED, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, wanted)

    return save


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons with points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs with commas": CLEAN.replace(",", "\t").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with no bom": CLEAN.encode("utf-16-le"),
    "windows": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Survival time by event and site\nExported,2024\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("Genève", '"Genève"'),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "header case": CLEAN.replace("time,event", "Time ,EVENT"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": CLEAN.replace("\n", ",\n").replace("site,", "site"),
    "write.csv": '"","time","event","site"\n"1",1.5,1,"Genève"\n"2",20.25,0,"Zürich"\n"3",3,1,"Genève"\n',
    "write.table": '"time" "event" "site"\n"1" 1.5 1 "Genève"\n"2" 20.25 0 "Zürich"\n"3" 3 1 "Genève"\n',
    "messy unused": "time,x,x,event,site\n1.5,1,1/2/03,1,Genève\n20.25,?!,a,0,Zürich\n3,2,A,1,Genève\n",
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("wanted", [WANTED, None, ["tmie", "event"]])
def test_a_file_reads_the_same_however_it_was_saved(saved, form, wanted):
    data = saved(FORMS[form], wanted)
    assert data.size == 3
    assert_array_equal(data.column("time").values, [1.5, 20.25, 3])
    assert_array_equal(data.column("event").values, [1, 0, 1])
    assert_array_equal(data.column("site").values, [0, 1, 0])
    assert data.column("site").levels == ("Genève", "Zürich")
    assert data.column("tmie") is None


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (CLEAN, [2, 3, 4]),
        ("A title\n\n" + CLEAN, [4, 5, 6]),
        ("time,event\n1,1\n\n2,0\n,\n3,1\n", [2, 4, 6]),
        ('time,event,note\n1,1,"a\n\nb"\n2,0,c\n3,1,d\n', [2, 5, 6]),
        ('time,event,note\n1,1,"a\rb"\n2,0,c\n3,1,d\n', [2, 4, 5]),
        ('time,event,"a\r\nnote"\r\n1,1,a\r\n2,0,c\r\n3,1,d', [3, 4, 5]),
    ],
)
def test_rows_are_named_by_their_lines(saved, text, lines):
    assert saved(text).row_labels(np.arange(3)) == lines


def test_a_row_that_is_empty_only_in_the_wanted_columns_is_kept(saved):
    data = saved("id,time,event\n1,5,1\n2,,\n,,\n3,6,0\n")
    assert_array_equal(data.column("time").values, [5, np.nan, 6])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,event\n1,1\n2\n3,0\n", "line 3 has 1 cell, but the header"),
        ("time,event,note\n1,1,\n2,5,0,\n3,0,\n", "line 3 has 4 cells"),
        ("time,event\n1,5,1\n2,5,0\n", "line 2 has 3 cells"),
        ('time,event,note\n1,1,"a\n2,0,b\n3,1,c\n', "quote on line 2 is not closed"),
        ('time,event,note\n1,1,"\n2,0,b\n3,1,"\n4,1,c\n', "quote on line 2 is not closed"),
        ("time\tevent\n9\t1\t0\n2\t0\t1\n", "line 2 has 3 cells"),
        ("time,event,time\n1,1,2\n", "could mean columns 1"),
        ("id,time,event\na,1,1\nb,2,0\nTotal,3,1\n", "line 4 looks like a row of totals"),
        ("\n\n", "empty"),
        (bytes(range(256)) * 4, "not a text file"),
        (gzip.compress(CLEAN.encode())[:-9], "gzip"),
    ],
)
def test_a_broken_file_is_refused(saved, text, message):
    with pytest.raises(DataError, match=message):
        saved(text).column("time")


@pytest.mark.parametrize("level", ["café", "España", "décès", "Größe", "µg"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_few_accents_keep_their_spelling(saved, level, encoding):
    assert saved(f"time,site\n1,{level}\n".encode(encoding)).column("site").levels == (level,)


@pytest.mark.parametrize(("levels", "encoding"), [("муж жен", "cp1251"), ("東京 大阪", "cp932")])
def test_other_code_pages_keep_their_groups(saved, levels, encoding):
    text = "time,site\n" + "".join(f"1,{level}\n" for level in levels.split() * 20)
    assert len(saved(text.encode(encoding)).column("site").levels) == 2


def test_total_may_be_a_level(saved):
    assert saved("surgery,time\nTotal,1\nPartial,2\nTotal,3\n").size == 3


def test_a_header_alone_has_no_rows(saved):
    data = saved("time,event")
    assert (data.size, data.column("time").values.size, data.cells("time")) == (0, 0, [])
    assert data.row_labels(np.arange(0)) == []


def test_an_exact_name_wins(saved):
    data = saved("t,T\n1,2\n", ["T"])
    assert (data.column("t").values[0], data.column("T").values[0]) == (1, 2)
    assert data.column("T") is data.column("T")


def test_cells_keep_their_spelling(saved):
    assert saved("id,time\n007,1.50\n008,NA\n").cells("time") == ["1.50", "NA"]


def test_what_comes_late_in_a_large_file_is_noticed(saved):
    rows = "time,event,site\n" + "1000000,1,a-long-name-for-a-site\n" * 150_000
    data = saved(rows + "2.5,oops,Zürich\n")
    assert data.column("time").values[-1] == 2.5
    assert data.column("site").levels == ("Zürich", "a-long-name-for-a-site")
    assert_array_equal(data.column("site").values[[0, -2, -1]], [1, 1, 0])
    with pytest.raises(DataError, match='"oops" on line 150002'):
        data.column("event")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert read("-", WANTED).size == 3


def test_a_path_is_never_a_pattern(saved, tmp_path):
    assert saved(CLEAN, name="data[1].csv").size == 3
    with pytest.raises(DataError, match=r"(?s)no such file.*did you mean"):
        read(tmp_path / "data*.csv")


def test_reading_a_file_imports_no_data_frame_library(tmp_path):
    (tmp_path / "data.csv").write_text(CLEAN + "NA,,\n", encoding="utf-8")
    script = (
        "import sys; from hazardlang.data import read; data = read('data.csv');"
        "[data.column(name) for name in data.names]; print({'pandas', 'polars', 'chardet'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip() == "set()"


def test_ids_may_mix_numbers_and_text(saved):
    data = saved("id\n1001\n1002a\n1003\nNA\n1001\n", ["id"])
    column = read(data, ids=["id"]).column("id")
    assert column.levels == ("1001", "1002a", "1003")
    assert_array_equal(column.values, [0, 1, 2, np.nan, 0])
    with pytest.raises(DataError, match="1002a"):
        data.column("id")

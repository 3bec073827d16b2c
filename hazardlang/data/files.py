"""A local file of any supported format, handed to the library that reads it."""

from __future__ import annotations

import gzip
import io
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hazardlang.data.frames import Frame
from hazardlang.data.layout import HEAD_ROWS, find_header, names_held
from hazardlang.data.table import Table, refusal
from hazardlang.data.vectors import spell
from hazardlang.diagnostics import DataError, nearest

_FORMATS = "save the data as CSV, Parquet or xlsx, or as a Stata, SPSS or SAS file"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PACKAGES = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_UNSUPPORTED = {".json", ".jsonl", ".rds", ".rda", ".rdata", ".pkl", ".pdf", ".zip", ".bz2", ".xz", ".zst"}


def from_path(path: str, wanted: Collection[str] | None) -> Table:
    """Libraries get bytes, never the path, which they might take for a URL or a pattern."""
    name = "standard input" if path == "-" else path
    if path not in ("-", "") and Path(path).expanduser().is_dir():
        return _parquet_folder(name, Path(path).expanduser())
    content = _contents(path)
    if content.startswith(b"\x1f\x8b"):
        with _reading(name, "gzip"):
            content = gzip.decompress(content)
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    if suffix in _UNSUPPORTED:
        raise refusal(name, f"{suffix} files can't be read", _FORMATS)
    if suffix in _PACKAGES:
        from hazardlang.data.labelled import read_labelled

        with _reading(name, suffix):
            return read_labelled(name, content, _PACKAGES[suffix])
    if content.startswith(b"PAR1\x15") or suffix == ".parquet":
        return _parquet(name, content)
    if content.startswith(_WORKBOOKS):
        return _workbook(name, content, wanted)
    from hazardlang.data.delimited import Delimited

    return Delimited(name, _as_utf8(name, content), wanted)


def _contents(path: str) -> bytes:
    if path == "-":
        return sys.stdin.buffer.read()
    file = Path(path).expanduser()
    try:
        return file.read_bytes()
    except FileNotFoundError:
        mend = "download it first: only local files are read" if "://" in path else "check the path"
        with suppress(OSError):
            if similar := nearest(file.name, (entry.name for entry in file.parent.iterdir())):
                mend = f"did you mean {file.with_name(similar)}?"
        raise refusal(path, "there is no such file", mend) from None
    except (OSError, ValueError) as error:
        cause = f"the file can't be opened: {getattr(error, 'strerror', error)}"
        raise refusal(path[:200], cause, "check the path and the file's permissions") from None


@contextmanager
def _reading(name: str, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into a diagnostic."""
    try:
        yield
    except DataError:
        raise
    except Exception as error:
        cause = f"this can't be read as {kind} data: {error}"
        raise refusal(
            name, cause, "check that the file is whole and has no password, or save it again"
        ) from None


def _as_utf8(name: str, content: bytes) -> bytes:
    if content.isascii() and b"\0" not in content:
        return content
    from charset_normalizer import from_bytes

    text = from_bytes(content).best()
    if text is None:
        raise refusal(name, "this is not a text file in a known encoding", _FORMATS)
    return str(text).encode()


def _parquet(name: str, content: bytes) -> Table:
    import pyarrow as pa
    import pyarrow.parquet

    with _reading(name, "Parquet"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        return _columnar(name, file.schema_arrow.names, file.metadata.num_rows, file.read)


def _parquet_folder(name: str, folder: Path) -> Table:
    import pyarrow.dataset
    import pyarrow.fs

    root = folder.resolve()
    parts = [part.relative_to(root) for part in root.rglob("*") if part.suffix.lower() == ".parquet"]
    # Writers keep their unfinished work under names that start with `_` or `.`.
    files = [root / part for part in parts if not any(step[0] in "._" for step in part.parts)]
    if not any(file.is_file() for file in files):
        raise refusal(name, "this is a folder with no .parquet files in it", "give the path of the data file")
    with _reading(name, "Parquet"):
        dataset = pyarrow.dataset.dataset(
            sorted(str(file) for file in files if file.is_file()),
            format="parquet",
            filesystem=pyarrow.fs.LocalFileSystem(),
            partitioning="hive",
            partition_base_dir=str(root),
        )
        return _columnar(name, dataset.schema.names, dataset.count_rows(), dataset.to_table)


def _columnar(name: str, names: list[str], size: int, read: Any) -> Table:
    def fetch(position: int) -> Any:
        with _reading(name, "Parquet"):
            return read(columns=[names[position]])[0]

    return Frame(name, names, size, fetch, range(1, size + 1))


def _workbook(name: str, content: bytes, wanted: Collection[str] | None) -> Table:
    """The first sheet that has the most of the wanted columns."""
    from python_calamine import CalamineWorkbook

    sheets = []
    with _reading(name, "spreadsheet"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for title in book.sheet_names:
            grid = enumerate(book.get_sheet_by_name(title).to_python(skip_empty_area=False), 1)
            rows = [(number, row) for number, row in grid if any(spell(cell).strip() for cell in row)]
            if rows:
                head = [[spell(cell).strip() for cell in row] for _, row in rows[:HEAD_ROWS]]
                header = find_header(head, wanted)
                sheets.append((title, head[header], rows[header + 1 :]))
    if not sheets:
        raise refusal(name, "the workbook is empty", "give a header of column names, then the rows")
    title, names, body = max(sheets, key=lambda sheet: names_held(sheet[1], wanted))
    place = f"{name}, sheet {title}" if len(sheets) > 1 else name
    numbers = [number for number, _ in body]
    frame = Frame(place, names, len(body), lambda position: [row[position] for _, row in body], numbers)
    frame.spells_missing = True
    return frame

"""A local file of any supported format, handed to the library that reads it."""

from __future__ import annotations

import gzip
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hazardlang.data.frames import Frame
from hazardlang.data.table import Table, refusal
from hazardlang.diagnostics import DataError, nearest
from hazardlang.encoding import as_utf8

_FORMATS = "save the data as CSV, Parquet or xlsx, or as a Stata, SPSS or SAS file"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PACKAGES = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_UNSUPPORTED = {".json", ".jsonl", ".rds", ".rda", ".rdata", ".pkl", ".pdf", ".zip", ".bz2", ".xz", ".zst"}


def from_path(path: str, wanted: Collection[str] | None) -> Table:
    """Libraries get bytes, never the path, which they might take for a URL or a pattern."""
    name = "standard input" if path == "-" else path
    path = os.path.expanduser(path)  # noqa: PTH111 - Path's own raises on a name such as ~data.csv
    if path != "-" and os.path.isdir(path):  # noqa: PTH112 - and on a name that is too long
        return _parquet_folder(name, Path(path))
    content = _contents(path)
    if content.startswith(b"\x1f\x8b"):
        with reading(name, "gzip"):
            content = gzip.decompress(content)
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    if suffix in _UNSUPPORTED:
        raise refusal(name, f"{suffix} files can't be read", _FORMATS)
    if suffix in _PACKAGES:
        from hazardlang.data.labelled import read_labelled

        with reading(name, suffix):
            return read_labelled(name, content, _PACKAGES[suffix])
    if content.startswith(b"PAR1\x15") or suffix == ".parquet":
        return _parquet(name, content)
    if content.startswith(_WORKBOOKS):
        from hazardlang.data.workbook import read_workbook

        with reading(name, "spreadsheet"):
            return read_workbook(name, content, wanted)
    from hazardlang.data.delimited import Delimited

    if (text := as_utf8(content)) is None:
        raise refusal(name, "this is not a text file", _FORMATS)
    return Delimited(name, text, wanted)


def _contents(path: str) -> bytes:
    file = Path(path)
    try:
        return sys.stdin.buffer.read() if path == "-" else file.read_bytes()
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
def reading(name: str, kind: str) -> Iterator[None]:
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


def _parquet(name: str, content: bytes) -> Table:
    import pyarrow as pa
    import pyarrow.parquet

    with reading(name, "Parquet"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        return _columnar(name, file.schema_arrow.names, file.metadata.num_rows, file.read)


def _parquet_folder(name: str, folder: Path) -> Table:
    dataset = parquet_dataset(name, folder)
    with reading(name, "Parquet"):
        return _columnar(name, dataset.schema.names, dataset.count_rows(), dataset.to_table)


def parquet_dataset(name: str, folder: Path) -> Any:
    import pyarrow.dataset
    import pyarrow.fs

    root = folder.resolve()
    parts = [part.relative_to(root) for part in root.rglob("*") if part.suffix.lower() == ".parquet"]
    # Writers keep their unfinished work under names that start with `_` or `.`.
    files = [root / part for part in parts if not any(step[0] in "._" for step in part.parts)]
    if not any(file.is_file() for file in files):
        raise refusal(name, "this is a folder with no .parquet files in it", "give the path of the data file")
    with reading(name, "Parquet"):
        return pyarrow.dataset.dataset(
            sorted(str(file) for file in files if file.is_file()),
            format="parquet",
            filesystem=pyarrow.fs.LocalFileSystem(),
            partitioning="hive",
            partition_base_dir=str(root),
        )


def _columnar(name: str, names: list[str], size: int, read: Any) -> Table:
    def fetch(position: int) -> Any:
        with reading(name, "Parquet"):
            return read(columns=[names[position]])[0]

    return Frame(name, names, size, fetch, range(1, size + 1))

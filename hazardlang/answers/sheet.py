"""A table of results, on its way to a data frame or a file."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from hazardlang.arrays import Ints
from hazardlang.data.vectors import spell
from hazardlang.output import replacing

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

MOST_ROWS = 100_000_000
# What a spreadsheet would run as a formula. A signed number, or a sign alone, is harmless.
_FORMULA = re.compile(r"[\t\r]|\s*(?:[=@]|[-+](?!(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)?\Z))")
_PARQUET = (".parquet", ".pq")


@dataclass(frozen=True)
class Labels:
    """A column that repeats a few of the user's own values. If `ordered`, they are not in sorted order."""

    values: Sequence[object]
    codes: Ints
    ordered: bool = False


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, NDArray[Any] | Labels]
    notes: tuple[str, ...] = ()

    def to_pandas(self) -> pd.DataFrame:
        """The notes are in its `attrs`."""
        import pandas as pd

        def expanded(column: Labels) -> Any:
            values = pd.Series(column.values, dtype=None if len(column.values) else object)
            if column.ordered:
                values = values.astype(pd.CategoricalDtype(values.dropna()))
            return values.array.take(column.codes)

        columns = {name: expanded(c) if isinstance(c, Labels) else c for name, c in self.columns.items()}
        frame = pd.DataFrame(columns, copy=False)
        frame.attrs["notes"] = [*self.notes]
        return frame

    def write(self, path: str) -> None:
        """As Parquet if the name says so, and else as CSV."""
        with replacing(path) as file:
            if PurePath(path).suffix.lower() in _PARQUET:
                import pyarrow.parquet

                pyarrow.parquet.write_table(self._to_arrow(guarded=False), file)
            else:
                self.write_csv(file)

    def write_csv(self, file: BinaryIO) -> None:
        """Each number has the digits that read back as the same number."""
        import pyarrow.csv

        header = io.StringIO()
        csv.writer(header, lineterminator="\n").writerow(map(_as_text, self.columns))
        file.write(header.getvalue().encode(errors="backslashreplace"))
        options = pyarrow.csv.WriteOptions(include_header=False, batch_size=16_384)
        pyarrow.csv.write_csv(self._to_arrow(guarded=True), file, options)

    def _to_arrow(self, guarded: bool) -> pa.Table:
        import pyarrow as pa

        arrays = [
            _from_cells(column.values, guarded).take(_from_numpy(column.codes))
            if isinstance(column, Labels)
            else _from_numpy(column)
            for column in self.columns.values()
        ]
        return pa.Table.from_arrays(arrays, [*self.columns])


def _as_text(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) else cell


def _from_numpy(values: NDArray[Any]) -> pa.Array:
    """`pa.array` would import pandas, which takes longer than most predictions."""
    import pyarrow as pa

    present = pa.py_buffer(np.packbits(values == values, bitorder="little"))
    if values.dtype == np.dtype("datetime64[D]"):
        return pa.Array.from_buffers(
            pa.date32(), len(values), [present, pa.py_buffer(values.astype(np.int32))]
        )
    content = pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [present, content])


def _from_cells(cells: Sequence[object], guarded: bool) -> pa.Array:
    import pyarrow as pa

    if {*map(type, cells)} in ({int}, {float}) and (numbers := np.array(cells)).dtype != object:
        return _from_numpy(numbers)
    texts = [
        (_as_text(text) if guarded else text).encode(errors="backslashreplace") for text in map(spell, cells)
    ]
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    parts = (np.packbits(sizes > 0, bitorder="little"), np.append(0, sizes.cumsum()), b"".join(texts))
    return pa.Array.from_buffers(pa.large_string(), len(texts), [*map(pa.py_buffer, parts)])

"""Data that is already in columns: data frames, dicts of arrays, and what file libraries return."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from hazardlang.arrays import Ints
from hazardlang.data.dataset import Column
from hazardlang.data.table import Table, Words, positions_of, refusal
from hazardlang.data.vectors import as_list, library_of, load
from hazardlang.diagnostics import counted

_NAME = "the data"


class Frame(Table):
    """Columns that `fetch` supplies by position. `index` labels the rows, by default from 0."""

    def __init__(
        self, name: str, names: Sequence[object], size: int, fetch: Callable[[int], Any], index: Any = None
    ) -> None:
        super().__init__(name, [str(label) for label in names], size)
        self._fetch = fetch
        self._index = range(size) if index is None else index

    def _load(self, position: int) -> Column | Words:
        return load(self._fetch(position))

    def _cells(self, position: int) -> Sequence[object]:
        return as_list(self._fetch(position))

    def row_labels(self, rows: Ints) -> Sequence[object]:
        return [self._index[row] for row in np.asarray(rows).tolist()]


def from_memory(data: Any, wanted: Collection[str] | None) -> Frame:
    if isinstance(data, Mapping):
        return _from_mapping(data, wanted)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _from_mapping({name: data[name] for name in data.dtype.names}, wanted)
    libraries = {(base.__module__.partition(".")[0], base.__name__) for base in type(data).__mro__}
    if ("pandas", "DataFrame") in libraries:
        return _from_pandas(data)
    if ("polars", "DataFrame") in libraries:
        return Frame(_NAME, data.columns, data.height, data.to_series)
    if ("polars", "LazyFrame") in libraries:
        return _from_lazy(data, wanted)
    if hasattr(data, "__arrow_c_stream__") and type(data).__name__ not in ("Series", "ChunkedArray"):
        import pyarrow as pa

        table = data if isinstance(data, pa.Table) else pa.RecordBatchReader.from_stream(data).read_all()
        return Frame(_NAME, table.column_names, table.num_rows, table.column)
    raise refusal(
        _NAME,
        f"a value of type {type(data).__name__} is not a table with named columns",
        'give a path, a data frame, or a dict such as {"time": [5, 8], "event": [1, 0]}',
    )


def _from_pandas(frame: Any) -> Frame:
    labels, unique = frame.columns.tolist(), frame.columns.is_unique

    def fetch(position: int) -> Any:
        return frame[labels[position]] if unique else frame.iloc[:, position]

    return Frame(_NAME, labels, len(frame), fetch, frame.index)


def _from_lazy(lazy: Any, wanted: Collection[str] | None) -> Frame:
    import polars as pl

    # One query, because a second might return the rows in another order.
    names = lazy.collect_schema().names()
    positions = positions_of(names, wanted) or list(range(len(names)))
    frame = lazy.select(pl.nth(positions)).collect()

    def fetch(position: int) -> Any:
        if position in positions:
            return frame.to_series(positions.index(position))
        return lazy.select(pl.nth(position)).collect().to_series()

    return Frame(_NAME, names, frame.height, fetch)


def _from_mapping(data: Mapping[Any, Any], wanted: Collection[str] | None) -> Frame:
    names, vectors = [str(key) for key in data], list(data.values())
    lengths = [_length(vector) for vector in vectors]
    used = [lengths[at] for at, name in enumerate(names) if wanted is None or name in wanted]
    sizes = [length for length in used if length is not None] or [n for n in lengths if n is not None]
    size = Counter(sizes).most_common(1)[0][0] if sizes else 1

    def fetch(position: int) -> Any:
        name, vector, length = names[position], vectors[position], lengths[position]
        if isinstance(vector, Mapping | set | frozenset) or _is_nested(vector):
            raise refusal(_NAME, f"`{name}` is not a single column", "give a flat list or a 1-D array")
        if length is None:
            return np.full(size, vector) if isinstance(vector, np.ndarray | np.generic) else [vector] * size
        if length != size:
            cause = f"column `{name}` has {counted(length, 'value')}, but other columns have {size:,}"
            raise refusal(_NAME, cause, "give every column one value for each row")
        foreign = hasattr(vector, "__array__") and library_of(vector) not in ("pandas", "polars", "pyarrow")
        return np.asanyarray(vector) if foreign else vector

    return Frame(_NAME, names, size, fetch)


def _length(vector: Any) -> int | None:
    """None for a single value, which stands for every row."""
    single = (
        isinstance(vector, str | bytes) or not hasattr(vector, "__len__") or getattr(vector, "ndim", 1) == 0
    )
    return None if single else len(vector)


def _is_nested(vector: Any) -> bool:
    if isinstance(vector, list | tuple):
        return bool(vector) and _length(vector[0]) is not None
    return len(getattr(vector, "shape", ())) > 1 or hasattr(vector, "__next__")

"""One column of NumPy, Arrow, pandas, Polars or plain Python, with no copy of float64 values."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardlang.arrays import Mask
from hazardlang.data.dataset import EXACT_INTEGERS, Column
from hazardlang.data.table import Words

_BOOLEANS = ("False", "True")


def library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def load(vector: Any) -> Column | Words:
    """The column, or its spellings where its type doesn't say what it means."""
    if type(vector) is np.ndarray:
        return _from_numpy(vector)
    if isinstance(vector, np.ndarray):
        return _from_numpy(np.asarray(vector), np.ma.getmaskarray(vector))
    loaders = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}
    return loaders.get(library_of(vector), _from_sequence)(vector)


def as_list(vector: Any) -> list[object]:
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(vector, method):
            return list(getattr(vector, method)())
    return list(vector)


def spell(value: object) -> str:
    """A Python value as a clean CSV file would have it."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    text = "" if value is None else str(value)
    if text in ("nan", "NaN", "NaT", "<NA>"):
        return ""
    if isinstance(value, timedelta | np.timedelta64):
        return str(
            value / timedelta(days=1) if isinstance(value, timedelta) else value / np.timedelta64(1, "D")
        )
    return text.removesuffix(".0") if isinstance(value, float) else text


def _from_sequence(values: Sequence[object]) -> Column | Words:
    types = set(map(type, values))
    if types == {bool}:
        return _from_numpy(np.array(values))
    if types <= {float, int, np.float64, np.int64, type(None)}:
        with suppress(OverflowError):
            numbers = np.array(values, float)
            if not (np.abs(numbers) >= EXACT_INTEGERS).any():
                return Column("number", numbers)
    return _from_objects(values)


def _from_objects(values: Sequence[object]) -> Words:
    try:
        code_of = {value: code for code, value in enumerate(dict.fromkeys(values))}
    except TypeError:
        return _from_objects([spell(value) for value in values])
    codes = np.fromiter(map(code_of.__getitem__, values), np.intp, len(values))
    return Words([spell(value) for value in code_of], codes)


def _from_numpy(array: NDArray[Any], missing: Mask | None = None) -> Column | Words:
    kind = array.dtype.kind
    if kind not in "fiubmM" or (kind in "iu" and _would_collide(array)):
        return _from_objects(
            (array if missing is None else np.where(missing, np.array(None), array)).tolist()
        )
    if kind in "mM":
        if np.datetime_data(array.dtype)[0] in ("Y", "M", "generic"):
            array = array.astype(f"{kind}8[D]")
        array = (array - np.datetime64(0, "D") if kind == "M" else array) / np.timedelta64(1, "D")
    values = np.asarray(array, np.float64)
    if missing is not None:
        values = np.where(missing, np.nan, values)
    if kind == "b":
        return Column("text", values, _BOOLEANS)
    return Column("date" if kind == "M" else "number", values)


def _would_collide(integers: NDArray[Any]) -> bool:
    if not integers.size or max(int(integers.max()), -int(integers.min())) <= EXACT_INTEGERS:
        return False
    return len(np.unique(integers.astype(float))) < len(np.unique(integers))


def _categories(levels: Sequence[object], codes: NDArray[Any], missing: Mask | None, own: bool) -> Words:
    codes = codes.astype(np.intp)
    if missing is not None:
        codes[missing] = len(levels)
    return Words([*map(spell, levels), ""], codes, categorical=own)


def _from_pandas(series: Any) -> Column | Words:
    if isinstance(series.dtype, np.dtype):
        return _from_numpy(series.to_numpy())
    array = getattr(series, "array", series)
    if array.dtype.name == "category":
        return _categories(list(array.categories), array.codes, array.codes < 0, own=True)
    if array.dtype.name.startswith(("period", "interval", "Sparse")):
        return _from_numpy(np.asarray(array))
    import pyarrow as pa

    return _from_arrow(pa.array(array))


def _from_polars(series: Any) -> Column | Words:
    import polars as pl

    if series.dtype.is_float() or (series.dtype.is_integer() and series.dtype != pl.Int128):
        if not series.has_nulls():
            return _from_numpy(series.to_numpy())
    elif series.dtype in (pl.Object, pl.Int128):
        return _from_objects(series.to_list())
    elif series.dtype in (pl.Categorical, pl.Enum):
        # Only an Enum has an order of its own; a Categorical sorts as text.
        text = series.cast(pl.String)
        levels = series.dtype.categories if series.dtype == pl.Enum else text.drop_nulls().unique().sort()
        codes = text.cast(pl.Enum(levels)).to_physical().fill_null(0).to_numpy()
        return _categories(levels.to_list(), codes, series.is_null().to_numpy(), own=True)
    return _from_arrow(series.to_arrow())


def _from_arrow(array: Any) -> Column | Words:
    import pyarrow as pa

    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind, types = array.type, pa.types
    if types.is_dictionary(kind):
        return arrow_words(array, own=True)
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return arrow_words(array.dictionary_encode(), own=False)
    if types.is_boolean(kind):
        return _from_numpy(_bits(array, 1), _nulls(array))
    if types.is_floating(kind) or types.is_integer(kind):
        return _from_numpy(_numbers(array), _nulls(array))
    if types.is_date(kind) or types.is_timestamp(kind) or types.is_duration(kind):
        unit = getattr(kind, "unit", "D" if types.is_date32(kind) else "ms")
        ticks = _numbers(array).astype(f"{'m' if types.is_duration(kind) else 'M'}8[{unit}]")
        return _from_numpy(ticks, _nulls(array))
    return _from_objects(array.to_pylist())


def arrow_words(array: Any, own: bool) -> Words:
    """The spellings of an Arrow dictionary array; `own` if they are the user's own categories."""
    return _categories(array.dictionary.to_pylist(), _numbers(array.indices), _nulls(array), own)


def _numbers(array: Any) -> NDArray[Any]:
    # Arrow's own `to_numpy` imports pandas, which takes longer than a whole small fit.
    import pyarrow as pa

    kind = array.type
    letter = "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
    values = np.frombuffer(array.buffers()[1] or b"", f"{letter}{kind.byte_width}", array.offset + len(array))
    return values[array.offset :]


def _bits(array: Any, buffer: int) -> Mask:
    bits = np.unpackbits(np.frombuffer(array.buffers()[buffer] or b"", np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(np.bool_)


def _nulls(array: Any) -> Mask | None:
    return ~_bits(array, 0) if array.null_count else None

"""Files and data frames, read into columns of numbers, dates and levels."""

from __future__ import annotations

import os
from collections.abc import Collection

from hazardlang.data.dataset import Column, Dataset, spell_number, truth_of
from hazardlang.data.frames import from_memory
from hazardlang.diagnostics import DataError

__all__ = ["Column", "Dataset", "read", "spell_number", "truth_of"]


def read(data: object, wanted: Collection[str] | None = None, ids: Collection[str] = ()) -> Dataset:
    """Open a local file ("-" is standard input), a data frame or a dict of arrays.

    `wanted` names the columns that will be asked for. They are read in one pass, and they tell the
    header from a title above it. Any other column can still be asked for. Columns of `ids` only tell
    rows apart, so they may mix numbers and text.
    """
    if isinstance(data, str | os.PathLike):
        from hazardlang.data.files import from_path

        data = from_path(os.fsdecode(data), wanted)
    dataset = data if isinstance(data, Dataset) else from_memory(data, wanted)
    for name in ids:
        try:
            dataset.column(name)
        except DataError:
            dataset = dataset.with_levels(name)
    return dataset

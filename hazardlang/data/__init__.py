"""Files and data frames, read into columns of numbers, dates and levels."""

from __future__ import annotations

import os
from collections.abc import Collection

from hazardlang.data.dataset import Column, Dataset, spell_number, truth_of
from hazardlang.data.frames import from_memory

__all__ = ["Column", "Dataset", "read", "spell_number", "truth_of"]


def read(data: object, wanted: Collection[str] | None = None) -> Dataset:
    """Open a local file ("-" is standard input), a data frame or a dict of arrays.

    `wanted` names the columns that will be asked for. They are read in one pass, and they tell the
    header from a title above it. Any other column can still be asked for.
    """
    if isinstance(data, Dataset):
        return data
    if isinstance(data, str | os.PathLike):
        from hazardlang.data.files import from_path

        return from_path(os.fsdecode(data), wanted)
    return from_memory(data, wanted)

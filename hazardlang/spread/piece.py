"""A partition's rows as plain arrays, which Dask can size, spill and shuffle, and as `bind` sees them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardlang.arrays import Ints, Mask
from hazardlang.bind.observations import Observations
from hazardlang.bind.roles import Roles
from hazardlang.bind.selection import Selection
from hazardlang.data.dataset import Column, Dataset, Kind

# The keys are PART and ROW, `column x` for each column, each role once it is read, and GROUP.
Arrays = dict[str, NDArray[Any]]
PART, ROW, GROUP = "part", "row", "group"


def column_key(name: str) -> str:
    return f"column {name}"


@dataclass(frozen=True)
class Layout:
    """What all the partitions share, such as the levels that a text column's codes stand for."""

    name: str
    parts: Sequence[str]
    columns: Mapping[str, tuple[Kind, tuple[str, ...]]]


def label_rows(parts: Sequence[str], arrays: Arrays, rows: Ints) -> list[str]:
    return [f"{arrays[ROW][row]} ({parts[arrays[PART][row]]})" for row in rows]


class Piece(Dataset):
    row_noun = "row"

    def __init__(self, arrays: Arrays, layout: Layout) -> None:
        self.name, self.names, self.size = layout.name, [*layout.columns], len(arrays[ROW])
        self._arrays, self._layout = arrays, layout

    def column(self, name: str) -> Column | None:
        if name not in self._layout.columns:
            return None
        kind, levels = self._layout.columns[name]
        return Column(kind, self._arrays[column_key(name)], levels)

    def row_labels(self, rows: Ints) -> Sequence[object]:
        return label_rows(self._layout.parts, self._arrays, rows)

    def cells(self, name: str) -> Sequence[object]:
        levels, values = self._layout.columns[name][1], self._arrays[column_key(name)].tolist()
        return [None if np.isnan(value) else levels[int(value)] if levels else value for value in values]


def take(arrays: Arrays, rows: Ints | Mask | None) -> Arrays:
    return arrays if rows is None else {key: values[rows] for key, values in arrays.items()}


def size_of(arrays: Arrays) -> int:
    return len(arrays[ROW])


def observations_of(arrays: Arrays, layout: Layout, mean_weight: float) -> Observations:
    """`mean_weight` is that of all the partitions, so that each scales its weights alike."""
    roles = Roles(**{role.name: arrays[role.name] for role in fields(Roles) if role.name in arrays})
    observations = Observations(Selection(Piece(arrays, layout)), roles)
    observations.mean_weight = mean_weight
    return observations

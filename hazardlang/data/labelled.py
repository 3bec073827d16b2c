"""Stata, SPSS and SAS files, whose numbers may carry labels."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyreadstat

from hazardlang.data.dataset import Column, truth_of
from hazardlang.data.frames import Frame
from hazardlang.data.table import Words


class Labelled(Frame):
    """A column whose every value has a label is a set of levels, in the order of their numbers."""

    def __init__(self, name: str, columns: dict[str, Sequence[object]], labels: dict[str, Any]) -> None:
        vectors = list(columns.values())
        size = len(vectors[0]) if vectors else 0
        super().__init__(name, list(columns), size, vectors.__getitem__, range(1, size + 1))
        self._labels = labels

    def _load(self, position: int) -> Column | Words:
        loaded = super()._load(position)
        labels = self._labels.get(self.names[position])
        if not labels or any(isinstance(value, str) for value in self._cells(position)):
            return loaded
        values, codes = np.unique(np.array(self._cells(position), float), return_inverse=True)
        present = values[~np.isnan(values)].tolist()
        if not present or any(value not in labels for value in present):
            return loaded
        # 0 and 1 stay numbers, to serve as an event, unless their labels serve as well.
        if set(present) <= {0, 1} and any(truth_of(labels[value]) != value for value in present):
            return loaded
        levels = [labels[value] for value in present]
        return Words([*levels, ""], codes, categorical=True) if len(set(levels)) == len(levels) else loaded


def read_labelled(name: str, content: bytes, kind: str) -> Labelled:
    columns, about = getattr(pyreadstat, f"read_{kind}")(io.BytesIO(content), output_format="dict")
    return Labelled(name, columns, about.variable_value_labels)

"""Text in expressions, intervals, and the levels of an index."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from hazardlang.arrays import Floats, Ints
from hazardlang.data.dataset import spell_number, truth_of
from hazardlang.emit.runtime.table import Rows, Text, numbers


class Levels:
    """The values that something takes, in order."""

    def __init__(self, values: Floats | Text) -> None:
        if isinstance(values, Text):
            self.labels = values.levels
        else:
            self.values = np.unique(values)
            self.labels = tuple(map(spell_number, self.values))

    def codes(self, values: Floats | Text) -> Ints:
        return values.codes if isinstance(values, Text) else np.searchsorted(self.values, values)


def place(labels: Sequence[str], label: str) -> int:
    """Any spelling of true or of false finds any other."""
    if label in labels:
        return labels.index(label)
    truths = [truth_of(known) for known in labels]
    if None not in truths and truth_of(label) in truths:
        return truths.index(truth_of(label))
    raise ValueError(f"{label!r} is not one of {labels[:20]}")


def text(level: str) -> Text:
    return Text(np.array(0), (level,))


def number_of(literal: str) -> float:
    """A quoted number, or a quoted date as days since 1970."""
    try:
        return float(literal)
    except ValueError:
        return float(pd.to_datetime(literal, format="ISO8601", utc=True).timestamp() / 86400)


def has_level(values: Floats | Text, level: str) -> Floats:
    if isinstance(values, Text):
        return np.where(values.codes == place(values.levels, level), 1.0, 0.0)
    return np.where(values == number_of(level), 1.0, 0.0)


def same(left: Floats | Text, right: Floats | Text) -> Floats:
    if isinstance(left, Text) and isinstance(right, Text):
        meanings = [[truth_of(level) for level in side.levels] for side in (left, right)]
        if None in meanings[0] + meanings[1]:
            return np.where(
                np.array(left.levels)[left.codes] == np.array(right.levels)[right.codes], 1.0, 0.0
            )
    return np.where(numbers(left, "one side of ==") == numbers(right, "one side of =="), 1.0, 0.0)


def either(test: Floats, yes: Any, no: Any) -> Floats | Text:
    """`ifelse`, where the branches may be text."""
    if not (isinstance(yes, Text) and isinstance(no, Text)):
        return np.where(test, numbers(yes, "a branch of ifelse"), numbers(no, "a branch of ifelse"))
    levels = sorted({*yes.levels, *no.levels})
    codes = [np.array([*map(levels.index, side.levels), -1])[side.codes] for side in (yes, no)]
    return Text(np.where(test, codes[0], codes[1]), tuple(levels))


def require_value(rows: Rows, name: str, value: float) -> None:
    """A code that no row has is as surely a slip as a misspelt level."""
    if name not in rows.levels and value not in rows[name]:
        raise ValueError(f"{name} is never {value:g} on the rows in use")


def cut(x: Floats, edges: Floats) -> Text:
    """The interval, open on the left, that holds x. The first and last carry on outward."""
    labels = tuple(f"({spell_number(low)}, {spell_number(high)}]" for low, high in pairwise(edges))
    return Text(np.searchsorted(edges[1:-1], x), labels)


def edges_at(inner: Sequence[float], start: float) -> Floats:
    if not all(low < high for low, high in pairwise(inner)):
        raise ValueError(f"the edges of a cut must rise, but are {inner}")
    return np.array([start, *(edge for edge in inner if start < edge < math.inf), math.inf])


def edges_every(width: float, reached: Sequence[Floats], from_zero: bool) -> Floats:
    """Multiples of `width` that cover every value that is reached."""
    low, high = 0 if from_zero else min(map(np.min, reached)), max(map(np.max, reached))
    if not (width > 0 and (high - low) / width < 10_000):
        raise ValueError(
            f"a cut every {width:g} from {low:g} to {high:g} does not make a usable number of pieces"
        )
    first, last = (math.ceil(float(f"{end / width:.13g}")) for end in (low, high))
    first = 0 if from_zero else first - 1
    # Rounding keeps 3 * 0.3 at the 0.9 that the data would spell.
    return np.array([float(f"{k * width:.15g}") for k in range(first, max(last, first + 1) + 1)])

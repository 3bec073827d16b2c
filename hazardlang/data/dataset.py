"""A table of data as the compiler sees it, wherever it came from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hazardlang.arrays import Floats, Ints
from hazardlang.diagnostics import listing

Kind = Literal["number", "date", "text"]

EXACT_INTEGERS = 2**53  # past this, two whole numbers can be the same float

_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True, eq=False)
class Column:
    """One column. `values` is NaN where a cell is missing, and is never written to.

    A date is a number of days since 1970. Text, booleans included, is a code into `levels`, which
    are sorted by code point or are in a data frame's own category order.
    """

    kind: Kind
    values: Floats
    levels: tuple[str, ...] = ()


def truth_of(level: str) -> float | None:
    """1 or 0 for true/false and yes/no in any letter case, and None for any other text."""
    return _TRUTH.get(level.casefold())


def spell_number(value: float) -> str:
    """A number as it prints in the name of a level: `2`, `0.5`, `inf`."""
    # Ids of 16 to 20 digits print in full, or two groups would share a name.
    return f"{value:.0f}" if 1e15 <= abs(value) < 1e20 else f"{value + 0.0:.15g}"


class Dataset(ABC):
    """Named columns of equal length, each interpreted only when it is asked for."""

    name: str  # what messages call it: the file's name, or "the data"
    names: Sequence[str]
    size: int
    row_noun: str  # "line" in a file, "row" in a frame

    @abstractmethod
    def column(self, name: str) -> Column | None:
        """The column that `name` means, or None. Raises DataError if its cells can't be read safely."""

    @abstractmethod
    def row_labels(self, rows: Ints) -> Sequence[object]:
        """Each row's line in the file, or its index in the frame."""

    @abstractmethod
    def cells(self, name: str) -> Sequence[object]:
        """A column as it was written, to carry through to output unchanged."""

    def with_levels(self, name: str) -> Dataset:
        """The same data, but with this column's cells as levels, however much they look like numbers."""
        return self

    def locate(self, rows: Ints, limit: int = 5) -> str:
        """`line 7`, or `lines 7, 9 and 12`."""
        labels = [*self.row_labels(rows[:limit])]
        if len(rows) > limit:
            labels.append(f"{len(rows) - limit:,} more")
        return f"{self.row_noun}{'s' if len(rows) > 1 else ''} {listing(labels, limit + 1)}"

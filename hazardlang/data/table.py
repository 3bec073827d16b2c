"""What every source shares: finding a column by name, and naming the cell that can't be read."""

from __future__ import annotations

import copy
import unicodedata
from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from hazardlang.arrays import Ints
from hazardlang.data.dataset import Column, Dataset
from hazardlang.diagnostics import DataError, Diagnostic, listing


@dataclass(frozen=True)
class Words:
    """A column whose meaning is still open: its distinct spellings, and each row's index into them."""

    spellings: Sequence[str]
    codes: Ints
    categorical: bool = False  # the source says that these are levels, in this order
    counts: Ints | None = None  # how many rows have each spelling, where `codes` does not list them all


class CellError(Exception):
    """Some spellings can't be read safely. `cause` continues "column x holds ... on line n, "."""

    def __init__(self, spellings: Sequence[int], cause: str, mend: str) -> None:
        self.spellings, self.cause, self.mend = spellings, cause, mend


def fold(text: str) -> str:
    """`text` without the differences that people don't mean: letter case, spacing, Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def quote(text: str) -> str:
    """A cell as a message shows it: short, on one line, and with no control characters."""
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text[:60])
    return f'"{shown}{"..." if len(text) > 60 else ""}"'


def refusal(place: str, cause: str, mend: str) -> DataError:
    return DataError(Diagnostic(cause, mend, place=place))


def positions_of(names: Sequence[str], wanted: Collection[str] | None) -> list[int]:
    """The positions of the columns that any wanted name could mean."""
    folded = {fold(name) for name in (names if wanted is None else wanted)}
    return [position for position, name in enumerate(names) if fold(name) in folded]


class Table(Dataset):
    """A source supplies its columns by position; what they mean is decided here."""

    row_noun = "row"
    decimal_mark: str | None = "."  # None where the source leaves it open
    spells_missing = False  # whether the source, having no mark for a missing value, writes `NA`

    def __init__(self, name: str, names: Sequence[str], size: int) -> None:
        self.name, self.names, self.size = name, names, size
        self._columns: dict[int, Column] = {}

    @abstractmethod
    def _load(self, position: int) -> Column | Words: ...

    @abstractmethod
    def _cells(self, position: int) -> Sequence[object]: ...

    def column(self, name: str) -> Column | None:
        position = self._position(name)
        if position is None:
            return None
        if position not in self._columns:
            loaded = self._load(position)
            self._columns[position] = self._interpret(name, loaded) if isinstance(loaded, Words) else loaded
        return self._columns[position]

    def cells(self, name: str) -> Sequence[object]:
        # Columns that are only carried through may share a name, as unnamed ones do.
        position = self.names.index(name) if name in self.names else self._position(name)
        if position is None:
            raise KeyError(name)
        return self._cells(position)

    def with_levels(self, name: str) -> Table:
        from hazardlang.data.vectors import spell

        position, twin = self._position(name), copy.copy(self)
        if position is not None:
            spellings, codes = np.unique(np.array([*map(spell, self._cells(position))], str), False, True)
            levels = self._interpret(name, Words(spellings.tolist(), codes, categorical=True))
            twin._columns = self._columns | {position: levels}
        return twin

    def _position(self, name: str) -> int | None:
        if self.names.count(name) == 1:
            return self.names.index(name)
        found = positions_of(self.names, [name])
        if len(found) > 1:
            rivals = listing([f"{position + 1} ({quote(self.names[position])})" for position in found])
            raise refusal(self.name, f"`{name}` could mean columns {rivals}", "give each column its own name")
        return found[0] if found else None

    def _interpret(self, name: str, words: Words) -> Column:
        from hazardlang.data.meaning import interpret

        try:
            return interpret(words, self.decimal_mark, self.spells_missing)
        except CellError as error:
            rows = np.flatnonzero(np.isin(words.codes, error.spellings))
            cell = quote(words.spellings[words.codes[rows[0]]].strip())
            cause = f"column `{name}` holds {cell} on {self.locate(rows[:1])}, {error.cause}"
            if len(rows) > 1:
                cause += f" (see also {self.locate(rows[1:])})"
            raise refusal(self.name, cause, error.mend) from None

"""Where the table starts among the first rows of a text file or a sheet."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from statistics import mode

from hazardlang.data.numerals import is_number
from hazardlang.data.table import fold

HEAD_ROWS = 200


def names_held(row: Sequence[str], wanted: Collection[str] | None) -> int:
    return len({fold(name) for name in wanted or ()}.intersection(map(fold, row)))


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str] | None) -> int:
    """The first row with the most wanted names; among equals, the one most like a row of names."""
    filled = [[cell for cell in map(str.strip, row) if cell] for row in rows]
    width = mode(map(len, reversed(filled)))
    folded = {fold(name) for name in wanted or ()}
    words = [[cell for cell in row if not is_number(cell) or cell in folded] for row in filled]
    return max(
        range(len(rows)),
        key=lambda at: (len(folded.intersection(map(fold, words[at]))), min(len(words[at]), width)),
    )

"""Where the table starts and ends in a text file or a sheet."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from hazardlang.data.dataset import Dataset
from hazardlang.data.numerals import is_number
from hazardlang.data.table import fold, refusal

HEAD_ROWS = 100


def names_held(row: Sequence[str], wanted: Collection[str] | None) -> int:
    return len({fold(name) for name in wanted or ()}.intersection(map(fold, row)))


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str] | None) -> int:
    """The first row with the most wanted names; among equals, the one most like a row of names."""
    filled = [[cell for cell in map(str.strip, row) if cell] for row in rows]
    width = Counter(map(len, reversed(filled))).most_common(1)[0][0]
    folded = {fold(name) for name in wanted or ()}
    words = [[cell for cell in row if not is_number(cell) or cell in folded] for row in filled]
    return max(
        range(len(rows)),
        key=lambda at: (len(folded.intersection(map(fold, words[at]))), min(len(words[at]), width)),
    )


def is_total(cell: str) -> bool:
    return fold(cell).strip('":') in ("total", "totals", "grand total", "sum", "mean", "average")


def refuse_total(data: Dataset) -> None:
    """Refuse a last row labelled as a total, unless the label is a level that other rows have too."""
    labels = data.cells(data.names[0])
    if labels.count(labels[-1]) == 1:
        cause = f"{data.locate(np.array([data.size - 1]))} looks like a row of totals, not a row of data"
        raise refusal(data.name, cause, "remove it; if it is data, move it above another row")

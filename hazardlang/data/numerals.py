"""Numbers as people write them: either decimal mark, and thousands in groups."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.data.table import CellError

_MINUS = "\N{MINUS SIGN}"
_GAPS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_MARKS = {".": "point", ",": "comma"}
_OTHER = {".": ",", ",": "."}


def _written_with(mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER[mark]}{_GAPS}]\d{{3}})+(?:[{mark}]\d*)?"
    plain = rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    return re.compile(rf"[-+{_MINUS}]?(?:{plain}|{grouped}|(?ai:inf|infinity))")


_NUMBER = {mark: _written_with(mark) for mark in _MARKS}


def is_number(cell: str) -> bool:
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell leaves no doubt of: `1,5` does, and `1,500` does not."""
    fits = ([mark for mark in _MARKS if _NUMBER[mark].fullmatch(cell)] for cell in cells)
    return {marks[0] for marks in fits if len(marks) == 1}


def read_numbers(cells: dict[int, str], usual_mark: str | None) -> Floats:
    """The values of cells that are each a number. `usual_mark` is what the rest of the file uses."""
    mark = _decimal_mark(cells, usual_mark)
    plain = str.maketrans(mark + _MINUS, ".-", _OTHER[mark] + _GAPS)
    return np.array([float(cell.translate(plain)) for cell in cells.values()])


def _decimal_mark(cells: dict[int, str], usual_mark: str | None) -> str:
    marked = {entry: cell for entry, cell in cells.items() if "." in cell or "," in cell}
    if not marked:
        return "."
    unfit = {
        mark: [entry for entry, cell in marked.items() if not _NUMBER[mark].fullmatch(cell)]
        for mark in _MARKS
    }
    possible = [mark for mark in _MARKS if not unfit[mark]]
    if not possible:
        mark = min(_MARKS, key=lambda mark: (len(unfit[mark]), mark != usual_mark))
        cause = f"but other cells have a decimal {_MARKS[mark]}"
        raise CellError(unfit[mark], cause, "use one decimal mark throughout the column")
    for mark in possible:
        grouped = [entry for entry, cell in marked.items() if _OTHER[mark] in cell]
        # Only `1,234.5` or `1,234,567` proves that a mark separates thousands.
        proven = any(len(re.findall("[.,]", marked[entry])) > 1 for entry in grouped)
        if proven or (not grouped and (len(possible) == 1 or mark == usual_mark)):
            return mark
    doubtful = [entry for entry, cell in marked.items() if not marks_shown([cell])]
    cell = marked[doubtful[0]]
    whole, fraction = re.sub("[.,]", "", cell), cell.replace(",", ".")
    raise CellError(
        doubtful,
        f"which could mean {whole} or {fraction}",
        f"save the column with no thousands separator ({whole}), or with one more decimal ({cell}0)",
    )

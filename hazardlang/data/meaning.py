"""Whether a column of text holds numbers, dates or levels."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.data.dataset import EXACT_INTEGERS, Column, Kind, truth_of
from hazardlang.data.dates import is_date, read_dates
from hazardlang.data.numerals import is_number, read_numbers
from hazardlang.data.table import CellError, Words, fold, quote

# "None", "-" and "?" are often real levels, so they are missing only among numbers or dates.
_MISSING_LEVELS = {"NA", "N/A", "n/a", "#N/A", "#NULL!", "<NA>", "NaN", "nan", "NULL", "\\N", "."}
_MISSING_VALUES = {
    *map(str.casefold, _MISSING_LEVELS),
    *("n.a.", "#na", "#nv", "nat", "none", "missing", "-", "--", "–", "—", "?"),
}
_FEW_LEVELS = 10
_AMOUNT = re.compile(r"[-+]?[$€£¥] ?[-\d.,]+|[-+]?\d[\d.,]*(\s?[%$€£¥]|\s[^\W\d]+)")


def interpret(words: Words, decimal_mark: str | None, spells_missing: bool) -> Column:
    """The column that `words` spell. Each distinct spelling is looked at once."""
    cells = {entry: cell for entry, spelling in enumerate(words.spellings) if (cell := spelling.strip())}
    counts = np.bincount(words.codes, words.counts, len(words.spellings))

    def column(kind: Kind, entries: dict[int, str], values: Floats, levels: Sequence[str] = ()) -> Column:
        by_spelling = np.full(len(counts), np.nan)
        by_spelling[list(entries)] = values
        return Column(kind, by_spelling[words.codes], tuple(levels))

    if not words.categorical:
        present = {entry: cell for entry, cell in cells.items() if cell.casefold() not in _MISSING_VALUES}
        if not present and not _MISSING_LEVELS.issuperset(cells.values()):
            present = cells  # with no number beside it, "None" is a level
        others = {entry: cell for entry, cell in present.items() if not is_number(cell)}
        if not others:
            numbers = read_numbers(present, decimal_mark)
            if not _are_long_ids(present, numbers):
                return column("number", present, numbers)
            cells = present
        elif not (undated := {entry: cell for entry, cell in present.items() if not is_date(cell)}):
            return column("date", present, read_dates(present))
        else:
            _refuse_strays("number", present, others, counts)
            _refuse_strays("date", present, undated, counts)
            _refuse_amounts(others)
    if spells_missing:
        cells = {entry: cell for entry, cell in cells.items() if cell not in _MISSING_LEVELS}
    return column("text", cells, *_read_levels(cells, counts, words.categorical))


def _are_long_ids(cells: dict[int, str], numbers: Floats) -> bool:
    """Whether these are whole numbers that floats can't tell apart."""
    if not (np.abs(numbers) >= EXACT_INTEGERS).any():
        return False
    whole = all(cell.removeprefix("-").isdecimal() for cell in cells.values())
    return whole and len(np.unique(numbers)) < len(set(cells.values()))


def _refuse_strays(kind: Kind, present: dict[int, str], strays: dict[int, str], counts: Ints) -> None:
    """Refuse a column that is of `kind` but for `strays`, unless it reads as a set of levels."""
    fitting = len(present) - len(strays)
    if not fitting:
        return
    stray_counts, rows = counts[list(strays)], counts[list(present)].sum()
    if 2 * stray_counts.sum() > rows and fitting <= max(_FEW_LEVELS, len(strays)):
        return
    # Grades such as 0, 1, 2, 3+ recur and have a digit in them; slips of the hand don't recur.
    recur = stray_counts.min() >= max(3, 0.02 * rows)
    if fitting <= _FEW_LEVELS and recur and all(re.search(r"\d", cell) for cell in strays.values()):
        return
    raise CellError(
        list(strays),
        f"which is not a {kind}, though other cells are",
        f"write a {kind} there, or leave the cell empty if the value is missing\n"
        "if the column holds categories, start each with a letter",
    )


def _refuse_amounts(cells: dict[int, str]) -> None:
    if len(cells) > _FEW_LEVELS and all(map(_AMOUNT.fullmatch, cells.values())):
        raise CellError(list(cells), "which is a number with a unit", "keep only the number in each cell")


def _read_levels(cells: dict[int, str], counts: Ints, keep_order: bool) -> tuple[Floats, list[str]]:
    """Each cell's code, and the levels."""
    spelt = [unicodedata.normalize("NFC", cell) for cell in cells.values()]
    order = None
    if len(set(map(fold, spelt))) < len(set(spelt)):
        spelt, order = _unify(dict(zip(cells, spelt, strict=True)), counts), str.casefold
    levels = list(dict.fromkeys(spelt))
    if not keep_order:
        levels.sort(key=order)
    code_of = {level: code for code, level in enumerate(levels)}
    return np.array([code_of[level] for level in spelt], float), levels


def _unify(cells: dict[int, str], counts: Ints) -> list[str]:
    """Give yes, no, true and false their commonest spellings. Other near matches could be meant."""
    commonest: dict[str, str] = {}
    for entry in sorted(cells, key=lambda entry: (-counts[entry], cells[entry])):
        level = commonest.setdefault(fold(cells[entry]), cells[entry])
        if level != cells[entry] and counts[entry] and truth_of(level) is None:
            raise CellError(
                [entry],
                f"which differs from {quote(level)} only in letter case or spacing",
                "spell the level one way; if they are two groups, give them more distinct names",
            )
    return [commonest[fold(cell)] for cell in cells.values()]

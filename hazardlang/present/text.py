"""Numbers and users' words as they are shown, and tables of them for a terminal."""

from __future__ import annotations

import math
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

ABSENT = "-"
_WIDTH = 100
_MOST_ROWS, _ENDS = 60, 8
_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\u2028\u2029")


def visible(text: str) -> str:
    """Spells out the characters that would steer a terminal or reorder a line, as in `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs") or c in _REORDERING else c for c in text
    )


def number(value: float | None, digits: int = 4) -> str:
    """To `digits` significant digits, but with every digit before the point."""
    if value is None or math.isnan(value):
        return ABSENT
    if value == 0 or math.isinf(value):
        return f"{value + 0.0:g}"
    scientific = f"{value:.{digits - 1}e}"
    power = int(scientific.partition("e")[2])
    return f"{value:.{max(0, digits - 1 - power)}f}" if -4 <= power < 9 else scientific


def digits_for(estimate: float | None, error: float | None) -> int:
    """Four significant digits, or as many more as it takes to show two of the standard error."""
    if not (estimate and error and math.isfinite(estimate) and math.isfinite(error)):
        return 4
    return min(12, max(4, math.floor(math.log10(abs(estimate))) - math.floor(math.log10(error)) + 2))


def brief(value: float) -> str:
    """A number that is a setting or a fact of the data, and so has no trailing zeros."""
    return f"{value + 0.0:.{9 if 1e5 <= abs(value) < 1e9 else 6}g}"


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


@dataclass(frozen=True)
class Table:
    """`align` has a letter for each column: `l` for left, `r` for right, `.` for the decimal point."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str
    footnote: str = ""

    def abridged(self, pointer: str) -> Table:
        """In a very long table, each long vector keeps its ends. `pointer` says where the rest is."""
        if len(self.rows) <= _MOST_ROWS:
            return self
        rows: list[Sequence[str]] = []
        gap, hidden = ["...", *[""] * (len(self.align) - 1)], 0
        for _, run in groupby(self.rows, key=lambda row: row[0].partition("[")[0]):
            vector = [*run]
            if len(vector) > _MOST_ROWS // 2:
                hidden += len(vector) - 2 * _ENDS
                vector[_ENDS:-_ENDS] = [gap]
            rows += vector
        footnote = f"{hidden:,} rows are not shown; {pointer}." if hidden else ""
        return Table(self.header, rows, self.align, footnote)

    def __str__(self) -> str:
        columns = []
        for k, align in enumerate(self.align):
            cells = [visible(row[k]) for row in self.rows]
            cells = [*map(visible, self.header[k : k + 1]), *(on_the_point(cells) if align == "." else cells)]
            width = max(map(_width, cells))
            gaps = [" " * (width - _width(cell)) for cell in cells]
            columns.append([c + gap if align == "l" else gap + c for c, gap in zip(cells, gaps, strict=True)])
        lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
        return "\n".join([*lines, self.footnote] if self.footnote else lines)


def on_the_point(cells: Sequence[str], digit: str = " ", point: str = " ") -> list[str]:
    """Pads numbers on the right, so that their points line up. `digit` and `point` are blanks that wide."""
    tails = [len(cell) - cell.index(".") if "." in cell else 0 for cell in cells]
    longest = max(tails, default=0)
    blank = (point + digit * longest)[:longest]
    return [cell + blank[tail:] for cell, tail in zip(cells, tails, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def paragraph(text: str, lead: str = "") -> str:
    return textwrap.fill(
        visible(text),
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def indented(lines: Iterable[str]) -> str:
    return "\n".join(f"  {visible(line)}" for line in lines)


def stacked(*blocks: object) -> str:
    """The blocks that have anything in them, with an empty line between each."""
    return "\n\n".join(str(block) for block in blocks if block)

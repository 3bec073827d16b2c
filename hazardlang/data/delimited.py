"""CSV and its kin. Arrow reads the columns; the `csv` module finds the header and numbers the lines."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from hazardlang.arrays import Ints
from hazardlang.data.dataset import EXACT_INTEGERS, Column
from hazardlang.data.layout import HEAD_ROWS, find_header, is_total, names_held, refuse_total
from hazardlang.data.numerals import is_number, marks_shown
from hazardlang.data.table import Table, Words, positions_of, refusal
from hazardlang.data.vectors import arrow_words, load
from hazardlang.diagnostics import counted

_SEPARATORS = "\t;|, "
_TEXT = pa.dictionary(pa.int32(), pa.string())
_LONGEST_CELL = 2**31 - 1
_BLOCK_BYTES = 2**22
_HEAD_CELLS = 20_000


class Record(NamedTuple):
    line: int
    cells: list[str]
    text: list[str]  # the lines that it was read from


class Delimited(Table):
    """The table in a UTF-8 text."""

    row_noun = "line"
    spells_missing = True
    _regular = True  # whether each line below the header is one row

    def __init__(self, name: str, content: bytes, wanted: Collection[str] | None) -> None:
        self.name, self._content = name, content
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        self._separator = max(_SEPARATORS, key=lambda separator: self._fitness(separator, wanted))
        head = self._head(self._separator)
        if not head:
            raise refusal(
                name, "the file is empty", "give a header of column names, then a line for each row"
            )
        self._header, *body = head[find_header([record.cells for record in head], wanted) :]
        self.names = self._column_names(body)
        self.decimal_mark = self._decimal_mark(body)
        positions = positions_of(self.names, wanted) or [0]
        if not body:
            super().__init__(name, self.names, 0)
            return
        self._table = self._read_rows(positions)
        super().__init__(name, self.names, self._table.num_rows)
        if is_total(self._last_line().partition(self._separator)[0]):
            refuse_total(self)

    def row_labels(self, rows: Ints) -> Sequence[object]:
        if self._regular:
            return [self._header.line + len(self._header.text) + row for row in np.asarray(rows).tolist()]
        return [self._lines[row] for row in rows]

    def _load(self, position: int) -> Column | Words:
        if not self.size:
            return Column("number", np.empty(0))
        table = self._table if str(position) in self._table.column_names else self._parse([position])
        array = table[str(position)].combine_chunks()
        if array.type != _TEXT:
            column = load(array)
            # Floats this large may have been ids, and Arrow's other guesses (times of day) are not ours.
            if isinstance(column, Column) and not (array.type == pa.float64() and _is_huge(column)):
                return column
            array = self._parse([position], _TEXT)[0].combine_chunks()
        return arrow_words(array, own=False)

    def _cells(self, position: int) -> Sequence[object]:
        cells = self._parse([position], pa.string())[0].to_pylist() if self.size else []
        return [cell.strip() for cell in cells]

    def _text(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self._content), "utf-8")

    def _head(self, separator: str) -> list[Record]:
        """The first records: fewer, if they are very wide."""
        head, cells = [], 0
        for record in islice(_records(enumerate(self._text(), 1), separator), HEAD_ROWS):
            head.append(record)
            cells += len(record.cells)
            if cells > _HEAD_CELLS and len(head) > 2:
                break
        return head

    def _fitness(self, separator: str, wanted: Collection[str] | None) -> tuple[int, int]:
        """How many wanted names the separator brings out, and how many rows it gives one width."""
        rows = [record.cells for record in self._head(separator)]
        # Spaces would find the names among the words of a title.
        names = 0 if separator == " " else max((names_held(row, wanted) for row in rows), default=0)
        return names, max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    def _column_names(self, body: list[Record]) -> list[str]:
        """The header, allowing for separators at the ends of lines and for R's row names."""
        names = [cell.strip() for cell in self._header.cells]
        widths = {len(record.cells) for record in body}
        if len(widths) != 1:
            return names
        width = widths.pop()
        if not any(names[width:]) and not any("".join(record.cells[len(names) :]).strip() for record in body):
            return (names + [""] * width)[:width]
        labelled = self._separator in "\t " or all(record.text[0].startswith('"') for record in body)
        if width == len(names) + 1 and labelled and _are_row_names([record.cells[0] for record in body]):
            return ["", *names]
        return names

    def _decimal_mark(self, body: list[Record]) -> str | None:
        if self._separator == ",":
            return "."
        shown = marks_shown(cell.strip() for record in body for cell in record.cells)
        if len(shown) == 1:
            return shown.pop()
        return None if shown or self._separator == ";" else "."

    def _read_rows(self, positions: list[int]) -> Any:
        """Hand Arrow the rows as they stand if each is one line, and else a tidy copy of them."""
        skipped = self._header.line + len(self._header.text) - 1
        start = next(islice(re.finditer(rb"\r\n?|\n", self._content), skipped - 1, None)).end()
        end = len(self._content)
        while self._content[end - 1] in b"\r\n":
            end -= 1
        self._rows = pa.py_buffer(self._content)[start : end + 1]
        self._regular = self._separator != " "
        if self._regular:
            try:
                table = self._parse(positions)
                if self._is_faithful(table, start, end):
                    return table
            except pa.ArrowInvalid:
                pass  # Arrow doesn't say which line is ragged; tidying does
        self._regular = False
        self._rows = pa.py_buffer(self._tidy())
        try:
            return self._parse(positions)
        except pa.ArrowInvalid as error:
            cause = f"the rows can't be read: {error}"
            raise refusal(self.name, cause, "keep each row under 4 MB, or save the data as Parquet") from None

    def _is_faithful(self, table: Any, start: int, end: int) -> bool:
        """Whether Arrow met no blank row, and no quote that it reads differently from `csv`."""
        if _has_blank_row(table):
            return False
        content = self._content
        if content.find(b'"', start) < 0:
            return True
        breaks = content.count(b"\n", start, end)
        if b"\r" in content:
            breaks += content.count(b"\r", start, end) - content.count(b"\r\n", start, end)
        closed = self._last_line().count('"') % 2 == 0
        return table.num_rows == breaks + 1 and closed and content.find(b' "', start) < 0

    def _last_line(self) -> str:
        return str(self._rows[-(2**16) :].to_pybytes().splitlines()[-1].decode(errors="replace"))

    def _tidy(self) -> bytes:
        tidy = io.StringIO()
        writer = csv.writer(tidy, delimiter=self._separator)
        self._lines: list[int] = []
        width = len(self.names)
        is_plain = _plain_row(self._separator, width).fullmatch
        lines = islice(enumerate(self._text(), 1), self._header.line + len(self._header.text) - 1, None)
        for line, written in lines:
            if self._separator != " " and is_plain(written):
                tidy.write(written)
                self._lines.append(line)
                continue
            if not (record := next(_records(chain([(line, written)], lines), self._separator), None)):
                break
            line, cells, text = record
            if len(text) > 1 and (not text[-1] or self._are_rows(text)):
                raise refusal(
                    self.name,
                    f"a quote on line {line} is not closed, so its cell would swallow the rows below",
                    'close the quote or remove it; inside quotes, a quote is written ""',
                )
            if len(cells) != width:
                raise refusal(
                    self.name,
                    f"line {line} has {counted(len(cells), 'cell')}, but the header "
                    f"(line {self._header.line}) has {width}",
                    "give each row one cell for each column, and put quotes round a cell that holds "
                    f"{self._separator!r}\nremove any line below the header that is not data",
                )
            writer.writerow(cells)
            self._lines.append(line)
        return tidy.getvalue().encode()

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether the lines of one record are whole rows that two stray quotes have joined."""
        return all(line.count(self._separator) == len(self.names) - 1 for line in lines)

    def _parse(self, positions: list[int], kind: Any = None) -> Any:
        """Columns by position, as `kind` or else as whatever type fits every cell."""
        keys = [str(position) for position in positions]
        if kind is None and self.decimal_mark is None:
            kind = _TEXT
        return pyarrow.csv.read_csv(
            pa.BufferReader(self._rows),
            pyarrow.csv.ReadOptions(
                column_names=[str(position) for position in range(len(self.names))], block_size=_BLOCK_BYTES
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator, newlines_in_values=not self._regular, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=keys,
                column_types=dict.fromkeys(keys, kind) if kind else None,
                null_values=["", "NA"],
                true_values=[],
                false_values=[],
                decimal_point=self.decimal_mark or ".",
                auto_dict_encode=True,
                auto_dict_max_cardinality=2**31 - 1,
            ),
        )


def _records(lines: Iterable[tuple[int, str]], separator: str) -> Iterator[Record]:
    """Every record that is not blank, from numbered lines. It reads no line before it is needed."""
    taken: list[tuple[int, str]] = []

    def texts() -> Iterator[str]:
        # The last, empty line ends up inside a record only if a quote is never closed.
        for line in chain(lines, [(0, "")]):
            taken.append(line)
            yield line[1].strip() if separator == " " else line[1]

    for cells in csv.reader(texts(), delimiter=separator, skipinitialspace=True):
        if any(map(str.strip, cells)):
            yield Record(taken[0][0], cells, [text for _, text in taken])
        taken.clear()


def _plain_row(separator: str, width: int) -> re.Pattern[str]:
    """A whole row on one line, not blank, with quotes only round whole cells."""
    cell = rf'(?:"[^"]*+"|[^"{separator}\n]*+)'
    return re.compile(rf'(?=[\s"{separator}]*+.){cell}(?:[{separator}]{cell}){{{width - 1}}}\n')


def _are_row_names(cells: list[str]) -> bool:
    """R's row names are distinct, and are words or row numbers; measurements must not pass for them."""
    rising = all(map(str.isdecimal, cells)) and cells == sorted(cells, key=float)
    return len(set(cells)) == len(cells) and (rising or not any(map(is_number, cells)))


def _has_blank_row(table: Any) -> bool:
    """Whether some row is empty in every column that was read."""
    if any(column.type != _TEXT and not column.null_count for column in table.columns):
        return False
    blank = np.ones(table.num_rows, bool)
    for column in table.columns:
        loaded = load(column)
        if isinstance(loaded, Words):
            blank &= np.array([not cell.strip() for cell in loaded.spellings])[loaded.codes]
        else:
            blank &= np.isnan(loaded.values)
    return bool(blank.any())


def _is_huge(column: Column) -> bool:
    largest = np.max(np.abs(column.values), where=np.isfinite(column.values), initial=0)
    return bool(largest >= EXACT_INTEGERS)

"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
from collections.abc import Collection

from python_calamine import CalamineWorkbook

from hazardlang.data.frames import Frame
from hazardlang.data.layout import HEAD_ROWS, find_header, is_total, names_held, refuse_total
from hazardlang.data.numerals import marks_shown
from hazardlang.data.table import refusal
from hazardlang.data.vectors import spell


def read_workbook(name: str, content: bytes, wanted: Collection[str] | None) -> Frame:
    """The first sheet that has the most of the wanted columns."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = []
    for title in book.sheet_names:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        grid = enumerate(sheet.to_python(skip_empty_area=False), 1)
        rows = [(number, row) for number, row in grid if any(spell(cell).strip() for cell in row)]
        if rows:
            head = [[spell(cell).strip() for cell in row] for _, row in rows[:HEAD_ROWS]]
            header = find_header(head, wanted)
            sheets.append((title, head[header], rows[header + 1 :]))
    if not sheets:
        raise refusal(name, "the workbook is empty", "give a header of column names, then the rows")
    title, names, body = max(sheets, key=lambda sheet: names_held(sheet[1], wanted))

    def fetch(position: int) -> list[object]:
        return [None if row[position] == "" else row[position] for _, row in body]

    place = f"{name}, sheet {title}" if len(sheets) > 1 else name
    frame = Frame(place, names, len(body), fetch, [number for number, _ in body])
    frame.spells_missing = True
    if "," in marks_shown(cell for _, row in body[:HEAD_ROWS] for cell in row if isinstance(cell, str)):
        frame.decimal_mark = None
    if body and is_total(spell(body[-1][1][0])):
        refuse_total(frame)
    return frame

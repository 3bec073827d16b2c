"""Dates as people write them, as days since 1970."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.data.table import CellError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?:(?:[T:]|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT|(?P<sign>[-+])(?P<ahead>\d\d):?(?P<ahead_minutes>\d\d)?)?)?"
)
_FORMS = [
    re.compile(form + _CLOCK, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?" + _YEAR,
        r"(?P<first>\d\d?)[-/](?P<next>\d\d?)[-/]" + _YEAR,
        rf"{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR}",
    )
]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MEND = "write dates as year-month-day, such as 2024-02-01"


def _parts(cell: str) -> dict[str, str]:
    if not (cell[0].isdigit() or cell[:3].lower() in _MONTHS):
        return {}
    for form in _FORMS:
        if match := form.fullmatch(cell):
            return match.groupdict("")
    return {}


def is_date(cell: str) -> bool:
    return bool(_parts(cell))


def read_dates(cells: dict[int, str]) -> Floats:
    """The values of cells that each look like a date."""
    dates = {entry: _parts(cell) for entry, cell in cells.items()}
    _settle_order({entry: parts for entry, parts in dates.items() if "first" in parts})
    doubtful = [entry for entry, parts in dates.items() if 40 <= int(parts["year"]) < 69]
    if doubtful:
        raise CellError(doubtful, "which could be in either of two centuries", _MEND)
    days = []
    for entry, parts in dates.items():
        try:
            days.append((_moment(parts) - _EPOCH) / timedelta(days=1))
        except (ValueError, OverflowError):
            raise CellError([entry], "which is not in the calendar", _MEND) from None
    return np.array(days)


def _settle_order(dates: dict[int, dict[str, str]]) -> None:
    """Name the day and the month of dates such as 03/04/2024, going by those with a day past 12."""
    day_first = [entry for entry, parts in dates.items() if int(parts["first"]) > 12]
    month_first = [entry for entry, parts in dates.items() if int(parts["next"]) > 12]
    if day_first and month_first:
        cause = "but other cells have the day and the month the other way round"
        raise CellError(min(day_first, month_first, key=len), cause, _MEND)
    doubtful = [entry for entry, parts in dates.items() if int(parts["first"]) != int(parts["next"])]
    if doubtful and not day_first and not month_first:
        raise CellError(doubtful, "which could have the day or the month first", _MEND)
    for parts in dates.values():
        pair = parts["first"], parts["next"]
        parts["day"], parts["month"] = pair if day_first else pair[::-1]


def _moment(parts: dict[str, str]) -> datetime:
    year, month = int(parts["year"]), parts["month"].lower()
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    month_number = int(month) if month.isdigit() else _MONTHS.index(month) + 1
    local = datetime(year, month_number, int(parts["day"]), hour, int(parts["minute"] or 0), tzinfo=UTC)
    ahead = timedelta(hours=int(parts["ahead"] or 0), minutes=int(parts["ahead_minutes"] or 0))
    return (
        local + timedelta(seconds=float(parts["second"] or 0)) + (ahead if parts["sign"] == "-" else -ahead)
    )

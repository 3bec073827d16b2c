"""What goes wrong, as values: a place, a cause and a mend."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

Failure = Literal["no_maximum", "not_identified", "not_converged"]

_WIDEST_EXCERPT = 160


@dataclass(frozen=True)
class Source:
    """The text of a model, with the name that messages call it by."""

    name: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Span:
    """The characters from `start` up to `end` of a source."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    """One finding. `place` names a location that is not in a model, such as a data file."""

    cause: str
    mend: str = ""
    span: Span | None = None
    place: str = ""
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        where = self.span or self.place
        lines = [f"{where}: {self.severity}: {self.cause}" if where else f"{self.severity}: {self.cause}"]
        if self.span:
            lines += _excerpt(self.span)
        if self.mend:
            lines.append("  help: " + self.mend.replace("\n", "\n        "))
        return "\n".join(lines)


def _excerpt(span: Span) -> list[str]:
    line = span.source.text.split("\n")[span.line - 1].replace("\t", " ")
    skipped = max(0, span.column - _WIDEST_EXCERPT + 40) if len(line) > _WIDEST_EXCERPT else 0
    line, offset = line[skipped : skipped + _WIDEST_EXCERPT].rstrip(), span.column - 1 - skipped
    width = max(1, min(span.end - span.start, len(line) - offset))
    number = str(span.line)
    return [f"  {number} | {line}", f"  {' ' * len(number)} | {' ' * offset}{'^' * width}"]


class HazardError(Exception):
    """The base of every error that hazardlang raises on purpose."""

    exit_code = 1

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class ModelError(HazardError):
    """The model is invalid."""


class DataError(HazardError):
    """The data is invalid, or does not suit the model."""


class UsageError(HazardError, ValueError):
    """An option has a value that it cannot take."""

    exit_code = 2


class FitError(HazardError):
    """No trustworthy answer exists, or none was found."""

    exit_code = 3

    def __init__(self, *diagnostics: Diagnostic, status: Failure = "not_converged") -> None:
        super().__init__(*diagnostics)
        self.status = status


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `name` is most likely a misspelling of."""
    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def listing(items: Sequence[object], limit: int = 8, last: str = "and") -> str:
    """`a, b and c`, cut short past `limit` items."""
    words = [str(item) for item in items[:limit]]
    if len(items) > limit:
        words.append(f"{len(items) - limit:,} more")
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(number: int, noun: str) -> str:
    """`1 row`, `2 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

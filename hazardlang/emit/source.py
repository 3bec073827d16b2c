"""Pieces of Python source, laid out as `ruff format` would leave them."""

from __future__ import annotations

import builtins
import keyword
import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

WIDTH = 110


def _escaped(text: str, quote: str = "") -> str:
    return "".join("\\" + c if c == quote else c if c in "'\"" else repr(c)[1:-1] for c in text)


def literal(text: str) -> str:
    quote = "'" if text.count('"') > text.count("'") else '"'
    return quote + _escaped(text, quote) + quote


def number(value: float) -> str:
    if not math.isfinite(value):
        return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    return repr(value).removesuffix(".0").replace("e+", "e")


def verbatim(text: str) -> list[str]:
    """Lines that read as this text inside a docstring, whatever it holds."""
    lines = (_escaped(line.expandtabs(4).rstrip()) for line in text.strip().split("\n"))
    return [line.replace('"""', '\\"\\"\\"') for line in lines]


def indented(lines: Iterable[str], depth: int = 1) -> list[str]:
    return [line and "    " * depth + line for line in lines]


@dataclass(frozen=True)
class Bracketed:
    """A call or a collection. It is set on one line where that fits, and else an item to a line."""

    opening: str
    items: Sequence[str | Bracketed]
    closing: str

    def __str__(self) -> str:
        return self.opening + ", ".join(map(str, self.items)) + self.closing

    def after(self, prefix: str) -> Bracketed:
        return Bracketed(prefix + self.opening, self.items, self.closing)

    def lines(self, depth: int, tail: str = "") -> list[str]:
        """`depth` is how far they will be indented."""
        if 4 * depth + len(str(self) + tail) <= WIDTH:
            return [str(self) + tail]
        inner = [[item + ","] if isinstance(item, str) else item.lines(depth + 1, ",") for item in self.items]
        return [self.opening, *indented(line for lines in inner for line in lines), self.closing + tail]


def call(function: str, *arguments: str | Bracketed, **keywords: str | Bracketed | bool | None) -> Bracketed:
    """A keyword that is None or False is left out."""
    named = [
        value.after(f"{name}=") if isinstance(value, Bracketed) else f"{name}={value}"
        for name, value in keywords.items()
        if value
    ]
    return Bracketed(f"{function}(", [*arguments, *named], ")")


def listed(items: Iterable[str | Bracketed]) -> Bracketed:
    return Bracketed("[", [*items], "]")


def mapping(items: Iterable[tuple[str, str | Bracketed]]) -> Bracketed:
    entries = [f"{key}: {item}" if isinstance(item, str) else item.after(f"{key}: ") for key, item in items]
    return Bracketed("{", entries, "}")


class Names:
    """Hands out valid identifiers, each once, as near as it can to the names that are asked for."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._reserved = {*reserved, *keyword.kwlist, *dir(builtins), "l", "I", "O"}
        self._given: set[str] = set()

    def fresh(self, wanted: str) -> str:
        # Python itself folds identifiers this way, so that two spellings of mu would be one variable.
        folded = unicodedata.normalize("NFKC", wanted)
        words = "".join(c if f"x{c}".isidentifier() and c != "_" else " " for c in folded).split()
        stem = unicodedata.normalize("NFKC", "_".join(words)[:24].rstrip("_"))
        stem = stem if stem.isidentifier() else f"x{stem}"
        name, count = f"{stem}_" if stem in self._reserved else stem, 1
        while name in self._given:
            count += 1
            name = f"{stem}_{count}"
        self._given.add(name)
        return name

"""A line of progress on a terminal, for work that turns out to be long. A pipe gets nothing."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

_PATIENCE, _PERIOD = 1.0, 0.1
_ERASE = "\r\x1b[K"


@dataclass
class _Line:
    began: float = field(default_factory=time.monotonic)
    drawn: float = 0


_line: ContextVar[_Line | None] = ContextVar("progress", default=None)


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def shown() -> Iterator[None]:
    """Within this, `update` draws. The line is erased at the end."""
    if _line.get() is not None or not on_terminal():
        yield
        return
    line = _Line()
    token = _line.set(line)
    try:
        yield
    finally:
        _line.reset(token)
        if line.drawn:
            print(_ERASE, end="", file=sys.stderr, flush=True)


def update(doing: str) -> None:
    line, now = _line.get(), time.monotonic()
    if line is not None and now - line.began > _PATIENCE and now - line.drawn > _PERIOD:
        line.drawn = now
        print(f"{_ERASE}{doing} ({now - line.began:.0f} s)", end="", file=sys.stderr, flush=True)

"""A cap on symbolic work. A short model can have an enormous derivative, and must be refused in seconds."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hazardlang import limits
from hazardlang.diagnostics import Diagnostic, ModelError


class _Meter(threading.local):
    left: int | None = None


_meter = _Meter()


@contextmanager
def metered() -> Iterator[None]:
    """One step of the compiler, such as a differentiation. Steps within it share its allowance."""
    before = _meter.left
    _meter.left = limits.ALGEBRA if before is None else before
    try:
        yield
    finally:
        if before is None:
            _meter.left = None


def spend(work: int) -> None:
    if (left := _meter.left) is not None:
        _meter.left = left - work
        if left < work:
            cause = (
                f"the hazard is too intricate to differentiate within the limit of {limits.ALGEBRA:,} steps"
            )
            raise ModelError(Diagnostic(cause, "nest fewer functions, and write long sums as a `linear`"))

"""Prentice's distributions as plain functions of arrays, one for each derivative by the shapes."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from hazardlang.special.density import Shape, log_pdf, steepness
from hazardlang.special.series import Rows
from hazardlang.special.survival import log_sf

# The shapes that each row is a derivative by.
DERIVATIVES = {"Q": ["", "Q", "QQ"], "QP": ["", "Q", "P", "QQ", "QP", "PP"]}

_Quantity = Callable[[Any, Shape, bool], Rows]
_QUANTITIES: dict[str, _Quantity] = {"log_sf": log_sf, "log_pdf": log_pdf, "steepness": steepness}
_LARGEST_KEPT = 2**17


def prentice_function(quantity: str, shapes: str, by: str) -> Callable[..., Any]:
    """A function of w and the shapes. ("log_sf", "QP", "PP") gives the log-F's d2 log S / dP2."""
    compute, row = _QUANTITIES[quantity], DERIVATIVES[shapes].index(by)

    def numeric(*args: Any) -> Any:
        w, *shape = arrays = [np.asarray(arg, dtype=np.float64)[()] for arg in args]
        if not by or np.broadcast(*arrays).size > _LARGEST_KEPT:
            return compute(w, tuple(shape), bool(by))[row]
        return _all_derivatives(compute, *((x.tobytes(), x.shape) for x in arrays))[row].copy()

    return numeric


@lru_cache(maxsize=8)
def _all_derivatives(compute: _Quantity, *frozen: tuple[bytes, tuple[int, ...]]) -> Rows:
    """The derivatives share most of their work and are asked for in turn, so the last few are kept."""
    w, *shape = (np.frombuffer(content).reshape(size)[()] for content, size in frozen)
    return compute(w, tuple(shape), True)

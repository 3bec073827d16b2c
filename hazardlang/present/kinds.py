"""The plots and file formats on offer, apart from matplotlib so that options can be checked at once."""

from __future__ import annotations

import math
import os
from pathlib import Path

from hazardlang.diagnostics import Diagnostic, UsageError, listing

PLOT_KINDS = (
    "survival",
    "cumhaz",
    "hazard",
    "incidence",
    "hazard-ratio",
    "time-varying",
    "probability",
    "residuals",
    "coefficients",
    "trace",
    "energy",
)
_SUFFIXES = (".png", ".svg", ".pdf")


def check_plot_path(path: str | os.PathLike[str]) -> str:
    """The format that a file's suffix asks for."""
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        mend = f"end its name in {listing(_SUFFIXES, last='or')}"
        raise UsageError(Diagnostic("cannot tell which format to draw in", mend, place=os.fspath(path)))
    return suffix[1:]


def check_horizon(horizon: float | None) -> None:
    if horizon is not None and not 0 < horizon < math.inf:
        raise UsageError(Diagnostic(f"the horizon must be a time above 0, but is {horizon}"))

"""hazardlang: write the hazard, get the fit.

>>> import hazardlang as hz
>>> fit = hz.load("model.haz").fit("data.csv")
>>> print(fit.summary())
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hazardlang.diagnostics import DataError, Diagnostic, FitError, HazardError, ModelError, UsageError

if TYPE_CHECKING:
    from hazardlang.comparison import compare
    from hazardlang.fit import Fit
    from hazardlang.model import Model, compile, load
    from hazardlang.saved import load_fit

__all__ = [
    "DataError",
    "Diagnostic",
    "Fit",
    "FitError",
    "HazardError",
    "Model",
    "ModelError",
    "UsageError",
    "compare",
    "compile",
    "load",
    "load_fit",
]

# Each is imported on first use, so that a command or an emitted module pays only for what it needs.
_HOMES = {
    "Fit": "fit",
    "Model": "model",
    "compare": "comparison",
    "compile": "model",
    "load": "model",
    "load_fit": "saved",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Prints a model as a Python module that needs no data until it is run."""

from __future__ import annotations

from hazardlang.check.model import CheckedModel


def emit_module(model: CheckedModel, target: str) -> str:
    """`target` is "autograd" or "pymc"."""
    from hazardlang.emit import for_autograd, for_pymc

    return for_pymc.emit(model) if target == "pymc" else for_autograd.emit(model)

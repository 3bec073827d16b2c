"""Writing a fit as one JSON file: the model and what was learnt, and none of the data's rows."""

from __future__ import annotations

import base64
import hashlib
import json
import math
import os
from dataclasses import asdict
from importlib.metadata import version
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any

import numpy as np

from hazardlang.answers.quantity import Quantity
from hazardlang.arrays import Floats
from hazardlang.diagnostics import Diagnostic, HazardError
from hazardlang.estimate.estimate import Estimate
from hazardlang.output import replacing

if TYPE_CHECKING:
    from hazardlang.fit import Fit

FORMAT, VERSION = "hazardlang fit", 1
MOST_BYTES = 1_000_000_000
QUANTITY = ("estimate", "se", "lower", "upper", "rhat", "ess")


def save_fit(fit: Fit, path: str | os.PathLike[str]) -> None:
    model, result, data = fit.bound.model, fit.result, fit.census.source
    overrides = {
        role.span.source.text for role in model.observe.values() if role.span.source.name == "--observe"
    }
    content = {
        "format": FORMAT,
        "version": VERSION,
        "release": version("hazardlang"),
        "model": {
            "name": _leaf(model.source.name),
            "text": model.source.text,
            "observe": min(overrides, default=None),
        },
        "method": fit.method,
        "level": float(fit.level),
        "intervals": fit.intervals,
        "loglik": fit.loglik,
        "parameters": {name: _store(quantity) for name, quantity in fit.params.items()},
        "reports": {name: _store(quantity) for name, quantity in fit.reports.items()},
        "notes": [note.replace(data, _leaf(data)) for note in result.notes],
        "census": {**asdict(fit.census), "source": _leaf(data)},
        "facts": fit.bound.facts.known,
    }
    if isinstance(result, Estimate):
        content["estimate"] = {
            "point": _pack(result.point),
            "spread": _pack(result.spread),
            "held": np.flatnonzero(result.held).tolist(),
            "robust": bool(result.robust),
            "effects": None if result.effects is None else _pack(result.effects),
            "quadrature": int(result.quadrature),
        }
    else:
        content["posterior"] = {
            "draws": _pack(result.draws),
            "divergences": int(result.divergences),
            "loo": {name: _spell(value) for name, value in result.loo.items()},
            "priors": dict(result.priors),
        }
    text = json.dumps({**content, "sha256": checksum(content)}, indent=1).encode() + b"\n"
    if len(text) > MOST_BYTES:
        cause = f"the fit would take {len(text):,} bytes, and the limit is {MOST_BYTES:,}"
        raise HazardError(Diagnostic(cause, "keep fewer draws", place=os.fspath(path)))
    with replacing(path) as file:
        file.write(text)


def checksum(content: dict[str, Any]) -> str:
    """Of the content and not its layout, which version control or an editor may change."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _leaf(name: str) -> str:
    return PureWindowsPath(name).name or name


def _spell(number: float | None) -> float | str | None:
    """JSON has no number for inf or nan."""
    return None if number is None else float(number) if math.isfinite(number) else str(float(number))


def _store(quantity: Quantity) -> dict[str, Any]:
    stated = {name: _spell(quantity[name]) for name in QUANTITY if quantity[name] is not None}
    return stated | ({"note": quantity.note} if quantity.note else {})


def _pack(array: Floats) -> dict[str, Any]:
    return {"shape": [*array.shape], "float64": base64.b64encode(array.astype("<f8").tobytes()).decode()}

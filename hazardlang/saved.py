"""Opening a saved fit. Everything in the file is checked before it is believed."""

from __future__ import annotations

import base64
import json
import math
import os
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn, get_args

import numpy as np

from hazardlang.answers.archive import FORMAT, MOST_BYTES, QUANTITY, VERSION, checksum
from hazardlang.answers.quantity import Quantity
from hazardlang.arrays import Floats
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.census import Census
from hazardlang.bind.facts import Facts
from hazardlang.check import check
from hazardlang.data.dataset import Kind
from hazardlang.diagnostics import DataError, Diagnostic, HazardError, Source
from hazardlang.estimate.estimate import Estimate
from hazardlang.estimate.posterior import Posterior
from hazardlang.fit import Fit, Intervals, Method
from hazardlang.kernel.quadrature import FINEST_LEVEL

_OPENING = 4096  # bytes, within which a saved fit names its format


def is_saved_fit(path: str | os.PathLike[str]) -> bool:
    """Whether a file begins as JSON does, which no model can."""
    if not Path(path).is_file():  # to look into a pipe is to use it up
        return False
    try:
        with Path(path).open("rb") as file:
            return file.read(_OPENING).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    except OSError:
        return False


def load_fit(path: str | os.PathLike[str]) -> Fit:
    """Open a file that `Fit.save` or `run --save` wrote. Nothing in it is ever run as code."""

    def refuse(
        cause: str, mend: str = "save it again, with `hazardlang run MODEL DATA --save FILE`"
    ) -> NoReturn:
        raise DataError(Diagnostic(cause, mend, place=os.fspath(path))) from None

    try:
        if Path(path).stat().st_size > MOST_BYTES:
            refuse(f"this is larger than a saved fit can be, which is {MOST_BYTES:,} bytes", "")
        with Path(path).open("rb") as file:
            text = file.read(_OPENING)
            if f'"{FORMAT}"'.encode() not in text:
                refuse("this is not a saved fit", "make one with `hazardlang run MODEL DATA --save FILE`")
            text += file.read(MOST_BYTES)
    except OSError as error:
        refuse(f"cannot read the file: {error.strerror}", "")
    try:
        content = json.loads(text)
        if _typed(content["version"], int) > VERSION:
            cause = (
                f"this fit is in version {content['version']} of the format, which is newer than {VERSION}"
            )
            refuse(cause, "upgrade hazardlang")
        _require(content["format"] == FORMAT and content.pop("sha256") == checksum(content))
        try:
            return _restore(content)
        except HazardError as error:
            refuse(f"the model in this saved fit cannot be rebuilt: {error.diagnostics[0].cause}")
    except HazardError:
        raise
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        refuse("this saved fit is damaged: it was cut short or changed")


def _restore(content: dict[str, Any]) -> Fit:
    written, method, level, intervals = (content[key] for key in ("model", "method", "level", "intervals"))
    _require(method in get_args(Method) and intervals in get_args(Intervals) and 0 < _typed(level, float) < 1)
    source = Source(_typed(written["name"], str), _typed(written["text"], str))
    model = check(source, _typed(written["observe"], str, type(None)))
    bound = BoundModel(model, Facts(known=_facts(content["facts"])), with_priors=method != "mle")
    kinds = {"str": str, "int": int, "float": float}
    census = Census(**{f.name: _typed(content["census"][f.name], kinds[str(f.type)]) for f in fields(Census)})
    _require(census.subjects > 0)
    size, groups = bound.ledger.size, sum(len(block.positions) for block in bound.ledger.random)
    loglik, notes = _typed(content["loglik"], float), tuple(_typed(note, str) for note in content["notes"])
    result: Estimate | Posterior
    if method == "bayes":
        part = content["posterior"]
        draws = _unpack(part["draws"], None, None, size + groups)
        _require(draws.size > 0)
        loo = {name: float(value) for name, value in part["loo"].items()}
        priors = {name: _typed(prior, str) for name, prior in part["priors"].items()}
        result = Posterior(draws, loglik, _typed(part["divergences"], int), loo, priors, notes)
    else:
        part = content["estimate"]
        point, spread = _unpack(part["point"], size), _unpack(part["spread"], size, None)
        effects = None if part["effects"] is None else _unpack(part["effects"], 2, groups)
        held, quadrature = np.isin(np.arange(size), part["held"]), _typed(part["quadrature"], int)
        _require(0 <= quadrature <= FINEST_LEVEL)
        result = Estimate(
            point, spread, held, loglik, _typed(part["robust"], bool), notes, effects, quadrature
        )
    fit = Fit(bound, result, census, method, level, intervals)
    # Profiles and averages over the rows cannot be worked out again, so these are taken as stored.
    vars(fit)["params"] = _quantities(content["parameters"], bound.ledger.names)
    vars(fit)["reports"] = _quantities(content["reports"], [*model.reports])
    return fit


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


def _typed(value: Any, *types: type) -> Any:
    _require(type(value) in types)
    return value


def _facts(known: dict[str, Any]) -> dict[str, Any]:
    for key, fact in known.items():
        if key.startswith("column "):
            _require(fact["kind"] in get_args(Kind) and all(type(level) is str for level in fact["levels"]))
            _require((fact["kind"] == "text") == bool(_typed(fact["levels"], list)))
        else:
            numbers = fact if isinstance(fact, list) else [fact]
            _require(all(math.isfinite(_typed(number, float, int)) for number in numbers))
    _require(known["typical time"] > 0)
    return known


def _quantities(stored: dict[str, Any], names: list[str]) -> dict[str, Quantity]:
    _require(len(stored) == len(names))
    return {
        name: Quantity(
            **{field: float(stored[name][field]) for field in QUANTITY if field in stored[name]},
            note=_typed(stored[name].get("note", ""), str),
        )
        for name in names
    }


def _unpack(packed: dict[str, Any], *shape: int | None) -> Floats:
    array = np.frombuffer(base64.b64decode(packed["float64"], validate=True), "<f8").reshape(packed["shape"])
    _require(all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)))
    return array.astype(np.float64)

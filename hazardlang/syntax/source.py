"""The text of a model, from a file as people save it."""

from __future__ import annotations

import os
from pathlib import Path

from hazardlang import limits
from hazardlang.diagnostics import Diagnostic, ModelError, Source
from hazardlang.encoding import as_utf8

_MOST_BYTES = 4 * (limits.MODEL_CHARACTERS + 1)


def read_source(path: str | os.PathLike[str]) -> Source:
    name = os.fspath(path)
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        mend = "give the path of a model file, such as model.haz"
        raise ModelError(Diagnostic(f"cannot read the model: {reason}", mend, place=name)) from None
    if len(content) > _MOST_BYTES:
        raise _too_long(name)
    text = as_utf8(content)
    if text is None or b"\0" in text:
        raise ModelError(Diagnostic("the model is not a text file", "save it as UTF-8 text", place=name))
    return tidy(Source(name, text.decode()))


def tidy(source: Source) -> Source:
    """The source without a byte order mark, and with plain line ends."""
    text = source.text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if len(text) > limits.MODEL_CHARACTERS:
        raise _too_long(source.name)
    return Source(source.name, text)


def _too_long(name: str) -> ModelError:
    cause = f"the model is longer than the limit of {limits.MODEL_CHARACTERS:,} characters"
    return ModelError(Diagnostic(cause, "check that this is the model, and not the data", place=name))

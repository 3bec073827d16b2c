"""The text of a model, from a file as people save it."""

from __future__ import annotations

import os
from pathlib import Path

from hazardlang import limits
from hazardlang.diagnostics import Diagnostic, ModelError, Source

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
    return tidy(Source(name, _decode(content, name)))


def tidy(source: Source) -> Source:
    """The source without a byte order mark, and with plain line ends."""
    text = source.text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if len(text) > limits.MODEL_CHARACTERS:
        raise _too_long(source.name)
    return Source(source.name, text)


def _decode(content: bytes, name: str) -> str:
    try:
        if b"\0" not in content:  # UTF-16 without a byte order mark can also be valid UTF-8
            return content.decode()
    except UnicodeDecodeError:
        pass
    from charset_normalizer import from_bytes

    # A model is too short, and too unlike prose, to tell one code page from another.
    encodings = ["utf_16", "utf_16_le", "utf_16_be"] if b"\0" in content else ["cp1252"]
    match = from_bytes(content, cp_isolation=encodings, threshold=1.0).best()
    if match is None or "\0" in str(match):
        raise ModelError(Diagnostic("the model is not a text file", "save it as UTF-8 text", place=name))
    return str(match)


def _too_long(name: str) -> ModelError:
    cause = f"the model is longer than the limit of {limits.MODEL_CHARACTERS:,} characters"
    return ModelError(Diagnostic(cause, "check that this is the model, and not the data", place=name))

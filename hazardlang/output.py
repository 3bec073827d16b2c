"""Writing a file so that a failure leaves whatever was there before."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hazardlang.diagnostics import Diagnostic, HazardError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must not be renamed over
            with target.open("wb") as file:
                yield file
            return
        target = target.resolve()
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        mend = "check that its folder exists and can be written to"
        raise HazardError(
            Diagnostic(f"cannot write the file: {error.strerror}", mend, place=os.fspath(path))
        ) from None

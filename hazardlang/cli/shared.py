"""Options and steps that several commands have in common."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import click

from hazardlang.diagnostics import FitError
from hazardlang.fit import Method
from hazardlang.model import Model, load

method_option = click.option(
    "--method", type=click.Choice(get_args(Method)), default="mle", show_default=True, help="How to estimate."
)
observe_option = click.option(
    "--observe", metavar="ROLES", help='Override roles, as in "time = T, event = E".'
)
drop_missing_option = click.option(
    "--drop-missing", is_flag=True, help="Leave out rows with a missing value."
)
level_option = click.option(
    "--level", type=float, default=0.95, show_default=True, help="Coverage of intervals."
)
seed_option = click.option("--seed", type=click.IntRange(min=0), help="Make random draws repeatable.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def load_model(path: str, observe: str | None) -> Model:
    model = load(path, observe)
    for warning in model.checked.warnings:
        click.echo(str(warning), err=True)
    return model


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False, ensure_ascii=False))


@contextmanager
def failure_as_json(wanted: bool, method: str) -> Iterator[None]:
    """Where there is no trustworthy answer, JSON still gives the status."""
    try:
        yield
    except FitError as error:
        if wanted:
            notes = [diagnostic.cause for diagnostic in error.diagnostics]
            print_json({"method": method, "status": error.status, "notes": notes})
        raise


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Before any work: each output needs a folder, and must not replace another file of the run."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        target = Path(path).resolve()
        if target in taken:
            raise click.UsageError(f"{path} is already in use by this command; give the output another name")
        if target.is_dir() or not target.parent.is_dir():
            raise click.UsageError(
                f"cannot write {path}: "
                + ("it is a folder" if target.is_dir() else "its folder does not exist")
            )
        taken.add(target)

"""`hazardlang predict`."""

from __future__ import annotations

import sys
from typing import Any, get_args

import click

from hazardlang.answers.predict import predict
from hazardlang.answers.quantity import What
from hazardlang.answers.sheet import Sheet
from hazardlang.cli import shared
from hazardlang.saved import load_fit

_OTHER_FORMATS = (
    ".xlsx",
    ".xls",
    ".ods",
    ".tsv",
    ".json",
    ".gz",
    ".zip",
    ".dta",
    ".sav",
    ".feather",
    ".arrow",
)


def _output(context: click.Context, option: click.Parameter, path: str | None) -> str | None:
    if path and path.lower().endswith(_OTHER_FORMATS):
        raise click.BadParameter("the output is CSV or Parquet: end its name with .csv or .parquet")
    return None if path == "-" else path


output_option = click.option(
    "-o",
    "--output",
    metavar="FILE",
    callback=_output,
    help="Write CSV or Parquet here, not to standard output.",
)


def _numbers(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[float] | None:
    try:
        return [float(part) for text in given for part in text.split(",")] or None
    except ValueError:
        raise click.BadParameter("give numbers with commas between them, as in 1,5,10") from None


def deliver(sheet: Sheet, output: str | None) -> None:
    if output is None:
        sheet.write_csv(sys.stdout.buffer)
    else:
        sheet.write(output)
    for note in sheet.notes:
        click.echo(f"note: {note}", err=True)


@click.command("predict")
@click.argument("fit")
@click.argument("data", required=False)
@click.option(
    "--what",
    type=click.Choice(get_args(What)),
    default="survival",
    show_default=True,
    help="What to predict.",
)
@click.option(
    "--at", metavar="1,5,10", multiple=True, callback=_numbers, help="Times, or a quantile's shares."
)
@click.option("--given", metavar="COLUMN", help="Time already survived. Times then count on from it.")
@click.option("--id", metavar="COLUMN", help="Name each row by this column, not by its number.")
@click.option("--cause", metavar="NAME", help="One of the competing causes.")
@click.option("--level", type=float, help="Coverage of intervals.  [default: the fit's]")
@output_option
def command(fit: str, data: str | None, output: str | None, **options: Any) -> None:
    """Predict from a saved FIT, for each row of DATA."""
    shared.check_outputs([output], [fit, data])
    deliver(predict(load_fit(fit), data, **options, first_row=1), output)

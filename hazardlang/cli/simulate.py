"""`hazardlang simulate`."""

from __future__ import annotations

import re
from typing import Any

import click

from hazardlang.answers.synthetic import simulate_fit, simulate_model
from hazardlang.cli import shared
from hazardlang.cli.predict import deliver, output_option
from hazardlang.saved import is_saved_fit, load_fit

# A name may hold commas and equals signs within its brackets, as `rate[(30, 90]]` and `eta[arm=B]` do.
_SETTING = re.compile(r"\s*([^\s=,\[]+(?:\[.+?\])?)\s*=\s*(\[[^\]]*\]|[^\s,=\[\]]+)\s*(?:,|\Z)")


def _settings(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for text in given:
        found = _SETTING.findall(text)
        try:
            numbers = [[float(part) for part in value.strip("[]").split(",")] for _, value in found]
        except ValueError:
            numbers = []
        if not numbers or _SETTING.sub("", text).strip():
            raise click.BadParameter(f'cannot read "{text}": write it as "shape = 1.5, eta[age] = 0.02"')
        values |= {
            re.sub(r'\["(.*)"\]', r"[\1]", name): own for (name, _), own in zip(found, numbers, strict=True)
        }
    return values


def _time_or_column(context: click.Context, option: click.Parameter, given: str | None) -> float | str | None:
    try:
        return None if given is None else float(given)
    except ValueError:
        return given


@click.command("simulate")
@click.argument("source", metavar="FIT|MODEL")
@click.argument("data", required=False)
@click.option(
    "--set",
    "values",
    metavar="VALUES",
    multiple=True,
    callback=_settings,
    help='For a MODEL: "shape = 1.5, scale = 20".',
)
@click.option("-n", "--n", type=int, help="Number of subjects, drawn from the rows of DATA if there are any.")
@click.option("--censor", metavar="TIME|COLUMN", callback=_time_or_column, help="When follow-up ends.")
@click.option("--dropout", metavar="RATE", type=float, help="Also censor at random, at this rate.")
@shared.observe_option
@shared.seed_option
@output_option
def command(
    source: str,
    data: str | None,
    values: dict[str, Any],
    observe: str | None,
    output: str | None,
    **options: Any,
) -> None:
    """Draw event times from a FIT or a MODEL, for each row of DATA."""
    shared.check_outputs([output], [source, data])
    if not is_saved_fit(source):
        sheet = simulate_model(shared.load_model(source, observe).checked, values, data, **options)
    elif values or observe:
        raise click.UsageError("--set and --observe are for a model, and a saved fit has its own")
    else:
        sheet = simulate_fit(load_fit(source), data, **options)
    deliver(sheet, output)

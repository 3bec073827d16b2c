"""`hazardlang compare`."""

from __future__ import annotations

from typing import Any

import click

from hazardlang.cli import shared
from hazardlang.comparison import compare
from hazardlang.present.kinds import check_horizon, check_plot_path


@click.command("compare")
@click.argument("data")
@click.argument("models", metavar="[MODEL]...", nargs=-1)
@click.option("--standard", metavar="TERMS", help='Add the usual families, with terms such as "1 + arm".')
@shared.observe_option
@shared.method_option
@click.option("--at", metavar="TIMES", help="Give survival and RMST at these times, as in 5,10.")
@click.option("--by", metavar="COLUMN", help="Give them, and the plot, for each level of this column.")
@shared.json_option
@click.option("--plot", metavar="FILE", help="Draw the curves together, as PNG, SVG or PDF.")
@click.option("--horizon", type=float, help="The last time to draw.")
@shared.drop_missing_option
@shared.level_option
@shared.seed_option
def command(
    data: str,
    models: tuple[str, ...],
    at: str | None,
    as_json: bool,
    plot: str | None,
    horizon: float | None,
    **options: Any,
) -> None:
    """Rank models by how well they fit DATA."""
    shared.check_outputs([plot], [data, *models])
    if data.endswith(".haz"):
        raise click.UsageError("the data comes first: hazardlang compare DATA MODEL...")
    check_horizon(horizon)
    if plot:
        check_plot_path(plot)
    with shared.failure_as_json(as_json, options["method"]):
        comparison = compare(data, models, at=None if at is None else at.split(","), **options)
    if as_json:
        shared.print_json(comparison.to_dict())
    else:
        click.echo(comparison.summary())
    if plot:
        comparison.plot(plot, horizon)

"""`hazardlang run`."""

from __future__ import annotations

from typing import Any, get_args

import click

from hazardlang.cli import shared
from hazardlang.fit import Intervals
from hazardlang.present.kinds import PLOT_KINDS, check_horizon, check_plot_path


@click.command("run")
@click.argument("model")
@click.argument("data")
@shared.method_option
@shared.json_option
@shared.drop_missing_option
@shared.observe_option
@shared.level_option
@click.option(
    "--intervals",
    type=click.Choice(get_args(Intervals)),
    default="wald",
    show_default=True,
    help="How to form them.",
)
@shared.seed_option
@click.option("--draws", type=int, help="Posterior draws in each chain.")
@click.option("--tune", type=int, help="Warm-up steps in each chain.")
@click.option("--chains", type=int, help="Number of chains.")
@click.option("--scheduler", metavar="ADDRESS", help="Fit a folder of Parquet files on this Dask cluster.")
@click.option("--save", metavar="FILE", help="Save the fit, for predict and simulate.")
@click.option("--html", metavar="FILE", help="Write a self-contained page.")
@click.option("--plot", metavar="FILE", help="Draw the fit, as PNG, SVG or PDF.")
@click.option(
    "--plot-kind", type=click.Choice(PLOT_KINDS), default="survival", show_default=True, help="What to draw."
)
@click.option("--by", metavar="COLUMN", help="Draw a curve for each level of this column.")
@click.option("--horizon", type=float, metavar="TIME", help="The last time to draw.")
def command(
    model: str,
    data: str,
    as_json: bool,
    observe: str | None,
    save: str | None,
    html: str | None,
    plot: str | None,
    plot_kind: str,
    by: str | None,
    horizon: float | None,
    **options: Any,
) -> None:
    """Fit MODEL to DATA ("-" is standard input)."""
    shared.check_outputs([save, html, plot], [model, data])
    if model.lower().endswith((".csv", ".tsv", ".parquet", ".xlsx")):
        raise click.UsageError("the model comes first: hazardlang run MODEL DATA")
    check_horizon(horizon)
    if plot:
        check_plot_path(plot)
    with shared.failure_as_json(as_json, options["method"]):
        fit = shared.load_model(model, observe).fit(data, **options)
    if as_json:
        shared.print_json(fit.to_dict())
    else:
        click.echo(fit.summary())
    if save:
        fit.save(save)
    if html:
        fit.to_html(html, by=by, horizon=horizon)
    if plot:
        fit.plot(plot_kind, path=plot, by=by, horizon=horizon)

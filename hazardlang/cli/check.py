"""`hazardlang check`."""

from __future__ import annotations

import click
import numpy as np

from hazardlang.answers.reports import check_reports
from hazardlang.bind.census import take_census
from hazardlang.cli import shared
from hazardlang.estimate.marginal import pose
from hazardlang.estimate.search import survey_terrain
from hazardlang.present.inspection import describe_bound_model, describe_model


@click.command("check")
@click.argument("model")
@click.argument("data", required=False)
@shared.method_option
@shared.observe_option
@shared.drop_missing_option
def command(model: str, data: str | None, method: str, observe: str | None, drop_missing: bool) -> None:
    """Show MODEL's parameters and derived hazard, and any mistakes in it or in DATA. Nothing is fitted."""
    loaded = shared.load_model(model, observe)
    if data is None:
        click.echo(describe_model(loaded.checked))
        return
    bound, observations = loaded.bind(data, drop_missing, with_priors=method != "mle")
    check_reports(bound)
    if method == "bayes" and bound.ledger.random:  # sampled, so what limits integrating them does not apply
        start = np.full(bound.ledger.size, np.nan)
    else:
        problem = pose(bound, observations)
        start = bound.ledger.declare(problem.basis.to_free(survey_terrain(problem)[2].origin))
    click.echo(describe_bound_model(bound, take_census(observations), start))

"""`hazardlang check`."""

from __future__ import annotations

import click
import numpy as np

from hazardlang.arrays import Floats
from hazardlang.bind.census import take_census
from hazardlang.cli import shared
from hazardlang.estimate.marginal import pose
from hazardlang.estimate.problem import Problem
from hazardlang.estimate.starts import Starts
from hazardlang.estimate.validity import refuse_impossible, require_continuous
from hazardlang.present.inspection import describe_bound_model, describe_model


@click.command("check")
@click.argument("model")
@click.argument("data", required=False)
@shared.observe_option
@shared.drop_missing_option
def command(model: str, data: str | None, observe: str | None, drop_missing: bool) -> None:
    """Show MODEL's parameters and derived hazard, and any mistakes in it or in DATA. Nothing is fitted."""
    loaded = shared.load_model(model, observe)
    if data is None:
        click.echo(describe_model(loaded.checked))
        return
    bound, observations = loaded.bind(data, drop_missing)
    problem = pose(bound, observations)
    start = bound.ledger.declare(problem.basis.to_free(_starting_point(problem)))
    click.echo(describe_bound_model(bound, take_census(observations), start))


def _starting_point(problem: Problem) -> Floats:
    """Raises what a fit would raise before its first step."""
    objective = problem.sample(600)
    starts = Starts(problem, objective)
    start = starts.points[0] if np.isfinite(starts.values[0]) else starts.widen()
    require_continuous(problem, start + 0.01 * np.cos(np.arange(len(start))))
    if not objective(start, 0).finite:
        refuse_impossible(problem, starts.points)
    return start

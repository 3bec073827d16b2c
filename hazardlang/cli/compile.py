"""`hazardlang compile`."""

from __future__ import annotations

import click

from hazardlang.cli import shared
from hazardlang.model import TARGETS
from hazardlang.output import replacing


@click.command("compile")
@click.argument("model")
@click.option(
    "--target", type=click.Choice(TARGETS), default="autograd", show_default=True, help="What to write."
)
@shared.observe_option
@click.option("-o", "--output", metavar="FILE", help="Write here, not to standard output.")
def command(model: str, target: str, observe: str | None, output: str | None) -> None:
    """Print MODEL as a Python module, or as LaTeX."""
    shared.check_outputs([output], [model])
    text = shared.load_model(model, observe).emit(target)
    if output is None:
        click.echo(text, nl=False)
        return
    with replacing(output) as file:
        file.write(text.encode())

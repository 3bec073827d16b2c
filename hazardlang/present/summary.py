"""What `hazardlang run` prints."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from hazardlang.present import account
from hazardlang.present.text import indented, paragraph, stacked, visible

if TYPE_CHECKING:
    from hazardlang.fit import Fit


def summarise(fit: Fit) -> str:
    model = fit.bound.model
    title = f"{model.source.name} fitted to {fit.census.source} by {account.METHODS[fit.method]}"
    title += " (relative survival)" if account.relative(model) else ""
    tables = [
        table for table in (account.estimates(fit), account.reports(fit), *account.effects(fit)) if table
    ]
    width = max(len(row[0]) for table in tables for row in (table.header, *table.rows))
    return stacked(
        f"{visible(title)}\n{paragraph(account.data_as_read(fit.census))}",
        indented([account.roles_as_read(model), *account.equation_lines(model)]),
        *(replace(table, header=[table.header[0].ljust(width), *table.header[1:]]) for table in tables),
        account.priors(fit),
        "   ".join(f"{name} {value}" for name, value in account.measures(fit))
        + f"\n{paragraph(account.verdict(fit))}",
        "\n".join(paragraph(note, "note: ") for note in fit.notes),
    )

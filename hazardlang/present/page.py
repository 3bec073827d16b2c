"""A fit as one HTML page that needs no network and runs no script, and as a fragment for a notebook."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files
from pathlib import PurePath
from typing import TYPE_CHECKING

from hazardlang.diagnostics import HazardError
from hazardlang.output import replacing
from hazardlang.present import account
from hazardlang.present.kinds import check_horizon
from hazardlang.present.mathml import to_mathml
from hazardlang.present.text import Table, brief, on_the_point, visible

if TYPE_CHECKING:
    from hazardlang.fit import Fit

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_TITLES = {
    "survival": "Survival",
    "incidence": "Cumulative incidence",
    "hazard": "Hazard",
    "time-varying": "Coefficients over time",
    "coefficients": "Parameters",
    "cumhaz": "Cumulative hazard",
    "probability": "Probability plot",
    "residuals": "Cox–Snell residuals",
    "trace": "Chains",
    "energy": "Energy",
}


def tag(name: str, text: str, attributes: str = "") -> str:
    """An element that holds plain text. Users' text enters HTML only through this and the MathML notation."""
    return f"<{name}{attributes}>{escape(visible(text))}</{name}>"


def html_table(table: Table | None) -> str:
    if table is None:
        return ""
    columns = [[row[k] for row in table.rows] for k in range(len(table.align))]
    classes = ["" if align == "l" else ' class="number"' for align in table.align]
    padded = [
        on_the_point(c, "\u2007", "\u2008") if a == "." else c
        for c, a in zip(columns, table.align, strict=True)
    ]
    rows = [("th", table.header), *(("td", row) for row in zip(*padded, strict=True))]
    lines = [
        f"<tr>{''.join(tag(cell, *pair) for pair in zip(row, classes, strict=True))}</tr>"
        for cell, row in rows
    ]
    footnote = tag("p", table.footnote, ' class="small"') if table.footnote else ""
    return '<div class="wide"><table class="figures">\n' + "\n".join(lines) + f"\n</table></div>{footnote}"


def html_notes(notes: Iterable[str]) -> str:
    items = "".join(tag("li", note) for note in notes)
    return f'<ul class="notes">{items}</ul>' if items else ""


def fragment(*parts: str) -> str:
    """Styled within its own element. The classes tell a notebook not to read `$` as mathematics."""
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    body = "\n".join(filter(None, parts))
    return f'<div class="hazardlang tex2jax_ignore mathjax_ignore">\n<style>\n{style}</style>\n{body}\n</div>'


def _verdict(fit: Fit) -> str:
    return tag("p", account.verdict(fit), f' class="verdict {fit.status}"') + html_notes(fit.notes)


def _equations(fit: Fit) -> str:
    return f'<div class="wide">{to_mathml(fit.bound.model, fit.method != "mle")}</div>'


def _measures(fit: Fit) -> str:
    names, values = zip(*account.measures(fit), strict=True)
    return html_table(Table(names, [values], "r" * len(names)))


def notebook_html(fit: Fit) -> str:
    """It draws nothing, so that showing a fit is instant."""
    tables = [account.estimates(fit), account.reports(fit), *account.effects(fit), account.priors(fit)]
    return fragment(
        _equations(fit),
        tag("p", f"By {account.METHODS[fit.method]}, on {account.data_as_read(fit.census)}."),
        *map(html_table, tables),
        _measures(fit),
        _verdict(fit),
    )


def write_page(fit: Fit, path: str | os.PathLike[str] | None, by: str | None, horizon: float | None) -> str:
    check_horizon(horizon)
    model, plots = fit.bound.model, "\n".join(_figures(fit, by, horizon))
    # Folders are left out: the page is made to be handed over.
    name, data = PurePath(model.source.name).name, PurePath(fit.census.source).name
    name = "Survival model" if name == "<model>" else name
    subtitle = f"Fitted to {data} by {account.METHODS[fit.method]}"
    knots = [f"Knots of {term}: {', '.join(map(brief, at))}." for term, at in fit.bound.knots.items()]
    sections = {
        "Model": [_equations(fit), *(tag("p", line, ' class="small"') for line in knots)],
        "Data": [tag("p", account.data_as_read(fit.census) + "."), tag("pre", account.roles_as_read(model))],
        "Estimates": [
            html_table(account.estimates(fit)),
            *map(html_table, account.effects(fit)),
            _measures(fit),
        ],
        "Reports": [html_table(account.reports(fit))],
        "Priors": [html_table(account.priors(fit))],
        "Plots": [f'<div class="plots">{plots}</div>' if plots else ""],
        "Source": ["<pre>" + "\n".join(map(_source_line, model.source.text.strip().split("\n"))) + "</pre>"],
    }
    body = fragment(
        tag("h1", name),
        tag("p", subtitle + (", as relative survival." if account.relative(model) else "."), ' class="lead"'),
        _verdict(fit),
        *(tag("h2", title) + "\n".join(parts) for title, parts in sections.items() if any(parts)),
        tag("footer", "Made with hazardlang"),
    )
    page = (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{tag('title', f'{name}: {data}')}\n</head>\n"
        f'<body class="hazardlang-page">\n{body}\n</body>\n</html>\n'
    )
    if path is not None:
        with replacing(path) as file:
            file.write(page.encode())
    return page


def _source_line(line: str) -> str:
    return tag("span", line.expandtabs(4), ' class="comment"' if line.lstrip().startswith("#") else "")


def _figures(fit: Fit, by: str | None, horizon: float | None) -> Iterator[str]:
    """Each plot that applies: a loaded fit has no rows, and only a posterior has chains."""
    from hazardlang.present.canvas import rendered
    from hazardlang.present.plots import draw_scene
    from hazardlang.present.scene import Scene

    scene = Scene(fit, by, horizon)
    if by:
        _ = scene.groups  # a wrong column is an error, not a reason to leave plots out
    for kind, title in _TITLES.items():
        if kind == "incidence" and len(fit.bound.model.hazards) == 1:
            continue
        try:
            figure = draw_scene(scene, kind)
        except HazardError:
            continue
        image = base64.b64encode(rendered(figure, "svg")).decode()
        size = f"width: {figure.get_figwidth() * 6.4:.1f}rem"
        yield (
            f"<figure>{tag('figcaption', title)}"
            f'<img alt="{title}" style="{size}" src="data:image/svg+xml;base64,{image}"></figure>'
        )

"""What there is to say of a fit, as sentences and tables. The terminal and the page both show these."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from hazardlang.answers.quantity import Quantity
from hazardlang.bind.census import Census
from hazardlang.check.model import CheckedModel, Linear, Parameter
from hazardlang.diagnostics import Span, counted, listing
from hazardlang.estimate.posterior import Posterior
from hazardlang.present.text import ABSENT, Table, brief, digits_for, number, percent
from hazardlang.syntax import tree
from hazardlang.syntax.lines import as_written

if TYPE_CHECKING:
    from hazardlang.fit import Fit

METHODS = {"mle": "maximum likelihood", "map": "maximum a posteriori", "bayes": "posterior sampling"}
_IN_JSON = "--json has them all"
_MOST_EFFECTS, _EXTREMES = 10, 3


def relative(model: CheckedModel) -> bool:
    return "background" in model.observe


def data_as_read(census: Census) -> str:
    """`44 rows: 26 events, 18 right-censored`."""
    size = counted(census.rows, "row")
    if census.subjects != census.rows:
        size += f" ({counted(census.subjects, 'subject')})"
    events = counted(census.events, "event")
    if census.events != census.exact:
        kinds = {"exact": census.exact, "left-censored": census.left, "interval-censored": census.interval}
        events += f" ({', '.join(f'{count:,} {kind}' for kind, count in kinds.items() if count)})"
    parts = [f"{size}: {events}, {census.right:,} right-censored"]
    if census.entered:
        parts.append(f"{census.entered:,} at risk only from a later entry")
    parts.append(f"last time {brief(census.last_time)}")
    left_out = {"by `where`": census.excluded, "for missing values": census.dropped}
    parts += [f"{counted(count, 'row')} left out {why}" for why, count in left_out.items() if count]
    return "; ".join(parts)


def roles_as_read(model: CheckedModel) -> str:
    return "observe " + ", ".join(f"{role} = {as_written(e.span)}" for role, e in model.observe.items())


def equation_lines(model: CheckedModel) -> list[str]:
    """The hazard and what it is made of, as written."""
    lines = []
    for statement in sorted(model.statements, key=lambda s: not isinstance(s, tree.Hazard)):
        match statement:
            case tree.Linear(span=span, formula=formula):
                lines.append(as_written(Span(span.source, span.start, formula[-1][-1][-1].span.end)))
            case tree.Hazard() | tree.Definition() | tree.Function() | tree.Param(random=True):
                lines.append(as_written(statement.span))
    return lines


def _quantities(noun: str, found: Mapping[str, Quantity], fit: Fit) -> Table:
    sampled, level = fit.method == "bayes", percent(fit.level)
    header = [noun, *(("mean", "sd") if sampled else ("estimate", "se")), f"lower {level}", f"upper {level}"]
    rows = []
    for name, one in found.items():
        digits = digits_for(one.estimate, one.se)
        row = [name, number(one.estimate, digits), number(one.se)]
        row += [number(one.lower, digits), number(one.upper, digits)]
        rows.append([*row, _fixed(one.rhat, ".3f"), _fixed(one.ess, ".0f")] if sampled else row)
    return Table([*header, "R-hat", "ESS"] if sampled else header, rows, "l....rr" if sampled else "l....")


def _fixed(value: float | None, spec: str) -> str:
    return ABSENT if value is None or math.isnan(value) else format(value, spec)


def estimates(fit: Fit) -> Table:
    return _quantities("parameter", fit.params, fit).abridged(_IN_JSON)


def reports(fit: Fit) -> Table | None:
    return _quantities("report", fit.reports, fit) if fit.reports else None


def effects(fit: Fit) -> list[Table]:
    """For each random effect, its groups, or the extremes of them."""
    tables = []
    for block in fit.bound.ledger.random:
        found = {name: fit.effects[name] for name in block.names if name in fit.effects}
        if len(found) > _MOST_EFFECTS:
            order = sorted(found, key=lambda name: found[name].estimate)
            shown = {name: found[name] for name in order[:_EXTREMES] + order[-_EXTREMES:]}
            table = _quantities("group effect", shown, fit)
            footnote = f"The {_EXTREMES} lowest and highest of {len(found):,} groups; {_IN_JSON}."
            tables.append(Table(table.header, table.rows, table.align, footnote))
        elif found:
            tables.append(_quantities("group effect", found, fit))
    return tables


def priors(fit: Fit) -> Table | None:
    """Those that the method used."""
    rows = []
    for name, block in fit.bound.ledger.blocks.items():
        declaration = block.declaration
        if fit.method == "mle" or block.random:
            continue
        if declaration.prior:
            rows.append([name, as_written(declaration.prior.span)])
        elif isinstance(fit.result, Posterior) and name in fit.result.priors:
            spelt = fit.result.priors[name]
            spelt = spelt.removesuffix(" (default)")
            # A predictor's defaults differ by element, and come as `label ~ prior, label ~ prior`.
            own = re.findall(r"(.+?) ~ (\w+\([^()]*\))(?:, |$)", spelt)
            pairs = [(f"{name}[{label}]", prior) for label, prior in own] or [(name, spelt)]
            rows += [[element, f"{prior} (default)"] for element, prior in pairs]
        rows += [[f"{name}[{label}]", prior] for label, prior in element_priors(declaration).items()]
    return Table(["parameter", "prior"], rows, "ll").abridged(_IN_JSON) if rows else None


def element_priors(declaration: Parameter | Linear) -> dict[str, str]:
    return {label: as_written(prior.span) for label, prior in declaration.element_priors.items()}


def measures(fit: Fit) -> list[tuple[str, str]]:
    """How well it fits."""
    if isinstance(fit.result, Posterior):
        loo = fit.result.loo
        found = [("mean log-likelihood", f"{fit.loglik:.2f}")]
        if "elpd" in loo:
            found.append(("LOO elpd", f"{_fixed(loo['elpd'], '.2f')} (se {_fixed(loo.get('se'), '.2f')})"))
            found.append(("effective parameters", _fixed(loo.get("p"), ".1f")))
        return found
    return [
        ("log-likelihood", f"{fit.loglik:.3f}"),
        ("parameters", f"{fit.bound.ledger.size:,}"),
        ("AIC", _fixed(fit.aic, ".2f")),
        ("BIC", _fixed(fit.bic, ".2f")),
    ]


def verdict(fit: Fit) -> str:
    """A fit exists only once it has passed its checks, so this says which they were."""
    if isinstance(fit.result, Posterior):
        chains, draws = fit.result.draws.shape[:2]
        rhats = [one.rhat for one in fit.params.values() if one.rhat is not None]
        sizes = [one.ess for one in fit.params.values() if one.ess is not None]
        parts = [f"{counted(chains, 'chain')} of {counted(draws, 'draw')}"]
        parts.append(counted(fit.result.divergences, "divergence"))
        parts += [f"largest R-hat {max(rhats):.3f}"] if rhats else []
        parts += [f"smallest ESS {min(sizes):.0f}"] if sizes else []
        return f"Converged: {', '.join(parts)}."
    summit = "a verified maximum" + (" of the posterior density" if fit.method == "map" else "")
    intervals = "Profile-likelihood intervals." if fit.intervals == "profile" else "Wald intervals."
    if fit.status == "boundary":
        resting = [name for name, held in zip(fit.params, fit.result.held, strict=True) if held]
        return f"On a boundary: {summit}, with {listing(resting)} on a bound. {intervals}"
    return f"Converged: {summit}. {intervals}"

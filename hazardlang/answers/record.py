"""A fit in words and as JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hazardlang.answers.quantity import finite
from hazardlang.check.model import Parameter
from hazardlang.diagnostics import counted, listing
from hazardlang.estimate.estimate import Estimate

if TYPE_CHECKING:
    from hazardlang.fit import Fit

_LARGEST_COVARIANCE = 500


def notes_of(fit: Fit) -> list[str]:
    model, result, notes = fit.bound.model, fit.result, [*fit.result.notes]
    if fit.census.dropped:
        notes.append(f"Left out for missing values: {counted(fit.census.dropped, 'row')}.")
    if "background" in model.observe:
        notes.append("The hazard is the excess over the background, so survival is relative survival.")
    if fit.method == "mle":
        fixed = [d for d in model.declarations.values() if not (isinstance(d, Parameter) and d.random)]
        if any(declaration.prior or declaration.element_priors for declaration in fixed):
            notes.append("The priors are not used by maximum likelihood: --method map or bayes uses them.")
        if idle := [name for name in model.declarations if name not in fit.bound.ledger.blocks]:
            notes.append(f"Used only in priors, and so not estimated: {listing(idle)}.")
    if isinstance(result, Estimate):
        resting = [
            f"{name} = {quantity.estimate:.6g}"
            for (name, quantity), held in zip(fit.params.items(), result.held, strict=True)
            if held
        ]
        if resting:
            notes.append(
                f"On a bound, and so without a standard error: {listing(resting)}. "
                "Other standard errors take that as known."
            )
        if result.robust:
            by = model.observe.get("cluster") or model.observe.get("subject")
            notes.append(f"Standard errors are sandwich estimates{f', by {by.span.text}' if by else ''}.")
    remarks: dict[str, list[str]] = {}
    for name, quantity in (*fit.params.items(), *fit.reports.items()):
        if quantity.note not in ("", "on its bound"):
            remarks.setdefault(quantity.note, []).append(name)
    return notes + [f"{listing(names)}: {note}." for note, names in remarks.items()]


def record_of(fit: Fit) -> dict[str, Any]:
    ledger, result = fit.bound.ledger, fit.result
    record: dict[str, Any] = {
        "method": fit.method,
        "status": fit.status,
        "rows": fit.census.rows,
        "events": fit.census.events,
        "subjects": fit.census.subjects,
        "loglik": finite(fit.loglik),
        "aic": finite(fit.aic),
        "bic": finite(fit.bic),
        "level": fit.level,
        "intervals": fit.intervals if isinstance(result, Estimate) else "posterior",
        "parameters": {name: quantity.to_dict() for name, quantity in fit.params.items()},
        "reports": {name: quantity.to_dict() for name, quantity in fit.reports.items()},
        "notes": fit.notes,
        "covariance": [[*map(finite, row)] for row in fit.covariance.tolist()]
        if ledger.size <= _LARGEST_COVARIANCE
        else None,
        "knots": {label: [*knots] for label, knots in fit.bound.knots.items()},
        "groups": {block.name: len(block.positions) for block in ledger.random},
        "effects": {name: quantity.to_dict() for name, quantity in fit.effects.items()},
    }
    if not isinstance(result, Estimate):
        record["divergences"] = int(result.divergences)
        record["loo"] = {name: finite(value) for name, value in result.loo.items()}
        record["priors"] = dict(result.priors)
        for entry in (*record["parameters"].values(), *record["reports"].values()):
            entry |= {"rhat": entry.get("rhat"), "ess": entry.get("ess")}
    return record

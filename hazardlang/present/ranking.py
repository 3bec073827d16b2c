"""The result of a comparison: ranked, and shown as text, JSON, HTML or a plot."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from hazardlang.answers.quantity import Quantity, finite
from hazardlang.diagnostics import FitError, HazardError, counted, listing
from hazardlang.estimate.posterior import Posterior
from hazardlang.present import account
from hazardlang.present.text import ABSENT, Table, number, paragraph, stacked

if TYPE_CHECKING:
    from hazardlang.fit import Fit


@dataclass(frozen=True)
class Entry:
    """One model, with its `fit` or its `error`. Fits are ranked together only if their `basis` is the same.

    `answers` are by group and then by name. `problems` say why any of them is absent.
    """

    name: str
    fit: Fit | None = None
    error: HazardError | None = None
    basis: Mapping[str, str] = field(default_factory=dict)
    answers: Mapping[str, Mapping[str, Quantity]] = field(default_factory=dict)
    problems: tuple[str, ...] = ()

    @property
    def status(self) -> str:
        return (
            self.fit.status
            if self.fit
            else self.error.status
            if isinstance(self.error, FitError)
            else "invalid"
        )

    @property
    def reason(self) -> str:
        return "; ".join(diagnostic.cause for diagnostic in self.error.diagnostics[:3]) if self.error else ""

    @property
    def loo(self) -> Mapping[str, float]:
        return self.fit.result.loo if self.fit and isinstance(self.fit.result, Posterior) else {}

    @property
    def loss(self) -> float:
        """What it is ranked by: AIC, or the negative of LOO's elpd. Infinite where there is neither."""
        loss = self.fit.aic if self.fit and self.fit.aic is not None else -self.loo.get("elpd", math.nan)
        return math.inf if math.isnan(loss) else loss

    def se_against(self, other: Entry) -> float | None:
        """The standard error of the difference in elpd, from the differences on each unit."""
        mine, theirs = (entry.fit and entry.fit.result for entry in (self, other))
        if not (isinstance(mine, Posterior) and isinstance(theirs, Posterior)) or other is self:
            return None
        if (
            mine.pointwise is None
            or theirs.pointwise is None
            or mine.pointwise.shape != theirs.pointwise.shape
        ):
            return None
        gaps = mine.pointwise - theirs.pointwise
        counts = np.ones(len(gaps)) if mine.counts is None else mine.counts
        return math.sqrt(counts @ (gaps - np.average(gaps, weights=counts)) ** 2)


class Comparison:
    """`rankings` has a list, best first, for each set of fits to the same data. The largest comes first."""

    def __init__(self, entries: Sequence[Entry], times: tuple[float, ...], by: str) -> None:
        self.times, self.by = times, by
        self.failures = [entry for entry in entries if entry.fit is None]
        alike: dict[tuple[str, ...], list[Entry]] = {}
        for entry in entries:
            if entry.fit:
                alike.setdefault((*entry.basis.values(),), []).append(entry)
        self.rankings = [
            sorted(own, key=lambda e: e.loss) for own in sorted(alike.values(), key=len, reverse=True)
        ]
        self.fits: dict[str, Fit] = {e.name: e.fit for ranking in self.rankings for e in ranking if e.fit}
        self.method = self.best.method

    @property
    def best(self) -> Fit:
        """The leader of the first ranking."""
        return next(iter(self.fits.values()))

    @property
    def notes(self) -> list[str]:
        notes, first = [], self.rankings[0][0]
        for ranking in self.rankings[1:]:
            differences = [part for part, digest in ranking[0].basis.items() if digest != first.basis[part]]
            differences = ["rows"] if "rows" in differences else differences
            names = listing([entry.name for entry in ranking], 4)
            notes.append(f"Ranked apart from {first.name}, for other {listing(differences)}: {names}.")
        if self.method != "bayes" and any("weight" in fit.bound.model.observe for fit in self.fits.values()):
            notes.append(
                "With sampling weights the likelihood is not a true one, so AIC and BIC are only a guide."
            )
        if self.method == "map":
            notes.append("AIC and BIC count every parameter in full, although the priors shrink them.")
        sharing: dict[str, list[str]] = {}
        for entry in (entry for ranking in self.rankings for entry in ranking):
            for note in (*self.fits[entry.name].notes, *entry.problems):
                sharing.setdefault(note, []).append(entry.name)
        return notes + [
            n if len(names) == len(self.fits) else f"{listing(names, 4)}: {n}" for n, names in sharing.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        models = [
            self._record(entry)
            | {"set": number, "rank": rank, "delta": finite(entry.loss - ranking[0].loss)}
            | {"delta_se": finite(entry.se_against(ranking[0]))}
            for number, ranking in enumerate(self.rankings, 1)
            for rank, entry in enumerate(ranking, 1)
        ]
        models += [
            {"name": entry.name, "status": entry.status, "reason": entry.reason, "set": None, "rank": None}
            for entry in self.failures
        ]
        criterion = "loo" if self.method == "bayes" else "aic"
        return {
            "method": self.method,
            "criterion": criterion,
            "by": self.by or None,
            "models": models,
            "notes": self.notes,
        }

    def _record(self, entry: Entry) -> dict[str, Any]:
        fit = self.fits[entry.name]
        answers = {
            group: {name: q.to_dict() for name, q in found.items()} for group, found in entry.answers.items()
        }
        return {
            "name": entry.name,
            "status": entry.status,
            "rows": fit.census.rows,
            "events": fit.census.events,
            "parameters": fit.bound.ledger.size,
            "loglik": finite(fit.loglik),
            "aic": finite(fit.aic),
            "bic": finite(fit.bic),
            "loo": {name: finite(value) for name, value in entry.loo.items()} or None,
            "answers": answers if self.by else answers[""],
            "source": fit.bound.model.source.text,
        }

    def _blocks(self) -> Iterator[str | Table]:
        for ranking in self.rankings:
            fit = self.fits[ranking[0].name]
            kind = " (relative survival)" if account.relative(fit.bound.model) else ""
            title = f"{counted(len(ranking), 'model')} fitted by {account.METHODS[self.method]}{kind}"
            yield f"{title}\n{account.data_as_read(fit.census)}"
            yield from self._tables(ranking)
        if self.failures:
            yield Table(
                ["not fitted", "reason"], [[entry.name, entry.reason] for entry in self.failures], "ll"
            )

    def _tables(self, ranking: list[Entry]) -> Iterator[str | Table]:
        """One table if the answers fit beside the ranking, and otherwise one more for each group."""
        criteria = ["LOO elpd", "behind", "its se"] if self.method == "bayes" else ["AIC", "ΔAIC", "BIC"]
        header, rows = ["model", "parameters", "log-lik", *criteria], []
        for entry in ranking:
            fit, behind = self.fits[entry.name], entry.loss - ranking[0].loss
            values = (
                [entry.loo.get("elpd"), behind, entry.se_against(ranking[0])]
                if fit.aic is None
                else [fit.aic, behind, fit.bic]
            )
            cells = [ABSENT if finite(value) is None else f"{value:.2f}" for value in (fit.loglik, *values)]
            rows.append([entry.name, str(fit.bound.ledger.size), *cells])
        apart = bool(self.by) or len(self.times) > 2
        if apart:
            yield Table(header, rows, "lrrrrr")
            header, rows = header[:1], [row[:1] for row in rows]
        for group in ranking[0].answers:
            names = [*{name: None for entry in ranking for name in entry.answers[group]}]
            cells_of = [[_answer(entry.answers[group].get(name)) for name in names] for entry in ranking]
            yield Table(
                [*([f"{self.by} = {group}"] if self.by else header), *names],
                [[*row, *cells] for row, cells in zip(rows, cells_of, strict=True)],
                "lrrrrr"[: len(header)] + "." * len(names),
            )

    def summary(self) -> str:
        blocks = [
            "\n".join(map(paragraph, b.split("\n"))) if isinstance(b, str) else b for b in self._blocks()
        ]
        return stacked(*blocks, "\n".join(paragraph(note, "note: ") for note in self.notes))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from hazardlang.present.page import fragment, html_notes, html_table, tag

        blocks = [
            tag("p", block.replace("\n", ", on ")) if isinstance(block, str) else html_table(block)
            for block in self._blocks()
        ]
        return fragment(*blocks, html_notes(self.notes))

    def plot(self, path: str | os.PathLike[str] | None = None, horizon: float | None = None) -> Any:
        """The first ranking's curves. By default they run to the last of `times`, or twice the follow-up."""
        from hazardlang.present.overlay import draw_overlay

        last = self.best.census.last_time
        if horizon is None:
            horizon = max(self.times) if max(self.times, default=0) > last else 2 * last
        return draw_overlay({e.name: self.fits[e.name] for e in self.rankings[0]}, self.by, horizon, path)


def _answer(found: Quantity | None) -> str:
    return ABSENT if found is None else "never" if found.estimate == math.inf else number(found.estimate)

"""What a plot of curves is about: a fit, its groups, their outcomes and a stretch of time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from hazardlang.answers.quantity import Band, What
from hazardlang.arrays import Floats
from hazardlang.diagnostics import Diagnostic, UsageError
from hazardlang.present.account import relative
from hazardlang.present.canvas import FAINT, colour, draw_band, literal
from hazardlang.present.groups import Group, covariates, default_column, split
from hazardlang.present.nonparametric import Outcomes, Steps
from hazardlang.present.text import brief, percent
from hazardlang.syntax.lines import as_written

if TYPE_CHECKING:
    from hazardlang.fit import Fit, Given

_POINTS, _MOST_STEPS = 200, 1_200
_VOID = 1e4


@dataclass(frozen=True)
class Scene:
    """With `given` covariates, the curves describe no set of rows, so the data are not drawn beside them."""

    fit: Fit
    by: str | None = None
    horizon: float | None = None
    given: Given | None = None
    paper: str | None = None

    @cached_property
    def column(self) -> str:
        column = default_column(self.fit) if self.by is None else self.by
        return "" if column in (self.given or {}) else column

    @cached_property
    def groups(self) -> list[Group]:
        return [replace(g, given={**(self.given or {}), **g.given}) for g in split(self.fit, self.column)]

    @cached_property
    def everyone(self) -> Outcomes | None:
        return Outcomes.of(self.fit.problem.observations) if self.fit.problem else None

    @cached_property
    def observed(self) -> list[Outcomes]:
        """Each group's outcomes, or none if they cannot be set beside the fitted curves."""
        if self.everyone is None or self.given or relative(self.fit.bound.model):
            return []
        return [self.everyone.take(group.rows) for group in self.groups if group.rows is not None]

    def require_data(self, kind: str) -> None:
        if self.observed:
            return
        if self.everyone is None:
            cause, mend = "a saved fit holds none", "draw it from a fresh fit"
        elif self.given:
            cause, mend = "no rows belong to a curve with `given` covariates", "leave `given` out"
        else:
            cause, mend = (
                "their deaths are from all causes, not the excess alone",
                "draw `survival` or `hazard`",
            )
        raise UsageError(Diagnostic(f"the {kind} plot needs the rows, and {cause}", mend))

    @cached_property
    def span(self) -> tuple[float, float]:
        """Time starts at 0, unless nobody is at risk until much later, as when time is age."""
        end = self.horizon or self.fit.census.last_time
        first = 0.0 if self.everyone is None else float(self.everyone.entry.min())
        return first if end / 4 < first < end else 0.0, end

    @cached_property
    def times(self) -> Floats:
        """Closer together at the start, where curves bend most."""
        start, end = self.span
        return start + (end - start) * np.append([0.0005, 0.001, 0.0025], np.arange(1, _POINTS + 1) / _POINTS)

    def frame(self, axes: Axes, quantity: str) -> None:
        observe = self.fit.bound.model.observe
        written = as_written(observe["time"].span).strip("`") if "time" in observe else "time"
        axes.set_xlabel("Time" if written.lower() in ("t", "time") else f"Time ({literal(written)})")
        axes.set_ylabel(quantity)
        axes.set_xlim(*self.span)
        axes.grid(axis="y")
        if self.extrapolates:
            axes.axvline(self.fit.census.last_time, color=FAINT, linestyle=":", linewidth=0.9)

    @property
    def extrapolates(self) -> bool:
        return self.span[1] > self.fit.census.last_time

    def draw_fit(self, axes: Axes, what: What, cause: str | None = None) -> list[Band]:
        """Each group's curve, with its band."""
        bands = []
        for place, group in enumerate(self.groups):
            band = group.curve(self.fit, what, self.times, cause)
            # Long before the first event, an interval on the log scale can span a hundred powers of ten.
            risk, most = (
                (1 - band.estimate, 1 - band.lower) if what == "survival" else (band.estimate, band.upper)
            )
            void = np.logical_and.accumulate(most > _VOID * risk)
            bands.append(
                replace(
                    band, lower=np.where(void, np.nan, band.lower), upper=np.where(void, np.nan, band.upper)
                )
            )
            draw_band(axes, self.times, bands[-1], colour(place), group.label)
        return bands

    def survival(self, place: int) -> Steps:
        """A group's own curve. Truncated rows show only a part, whose ends are pinned to the fit."""
        outcomes = self.observed[place]
        ends, fitted = np.array([outcomes.entry.min(), outcomes.until.max()]), np.array([1.0, 0.0])
        if (cut := (ends > 0) & np.isfinite(ends)).any():
            fitted[cut] = self.groups[place].curve(self.fit, "survival", ends[cut]).estimate
        steps = outcomes.survival
        return replace(steps, values=fitted[1] + steps.values * (fitted[0] - fitted[1]), initial=fitted[0])

    def draw_steps(self, axes: Axes, place: int, steps: Steps, shade: str, label: str = "") -> None:
        outcomes = self.observed[place]
        corners = steps.thinned(_MOST_STEPS).outline(outcomes.entry.min(), outcomes.last)
        axes.plot(*corners, color=shade, linewidth=0.8, label=label)

    def about_fit(self, bands: Sequence[Band] = ()) -> str:
        fit, kind = self.fit, "credible" if self.fit.method == "bayes" else "confidence"
        averaged = set(covariates(fit)) - {self.column, *(self.given or {})}
        return (
            "Thick lines: the fit"
            + (f" at {settings(self.given)}" if self.given else "")
            + (", averaged over the rows" if averaged else "")
            + f", with pointwise {percent(fit.level)} {kind} bands."
            + (" Dotted: the end of follow-up." if self.extrapolates else "")
            + "".join([f" Note: {note}." for band in bands for note in band.notes][:1])
        )

    def about_data(self, sentence: str, pinned: bool = True) -> str:
        if not self.observed or self.fit.problem is None:
            return ""
        problem = self.fit.problem
        if pinned and any(own.entry.min() > 0 or own.until.max() < np.inf for own in self.observed):
            sentence += ", pinned to the fit where truncation hides the rest"
        if problem.sampled:
            sentence += f", from a sample of {problem.observations.size:,} of {problem.size:,} rows"
        return sentence + "."

    @property
    def estimator(self) -> str:
        return " and ".join(dict.fromkeys(own.name for own in self.observed))


def settings(given: Given) -> str:
    return ", ".join(f"{name} = {v if isinstance(v, str) else brief(v)}" for name, v in given.items())

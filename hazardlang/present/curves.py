"""Plots of fitted curves over time, beside what the rows say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hazardlang.answers.quantity import Band
from hazardlang.diagnostics import Diagnostic, UsageError, listing
from hazardlang.present.account import relative
from hazardlang.present.canvas import (
    FAINT,
    HEIGHT,
    caption,
    colour,
    draw_band,
    legend,
    literal,
    new_figure,
    plain_log_axis,
)
from hazardlang.present.groups import contrast, covariates
from hazardlang.present.nonparametric import Outcomes, minus_log
from hazardlang.present.scene import Scene, settings
from hazardlang.present.text import percent

_MOST_MARKS = 120
_RISK_LINE = 0.18  # inches
_MOST_PANELS = 12


def survival(scene: Scene) -> Figure:
    fit, counted = scene.fit, bool(scene.observed) and all(own.simple for own in scene.observed)
    counted = counted and not (fit.problem and fit.problem.sampled)
    below = _RISK_LINE * len(scene.groups)
    figure = new_figure(HEIGHT + (below + 0.3 if counted else 0))
    panels = figure.subplots(1 + counted, squeeze=False, height_ratios=[3.4, below][: 1 + counted])[:, 0]
    axes = panels[0]
    bands = scene.draw_fit(axes, "survival")
    censored = [np.unique(own.lower[np.isinf(own.upper)]) for own in scene.observed]
    marked = counted and 0 < sum(map(len, censored)) <= _MOST_MARKS and not fit.census.entered
    for place in range(len(scene.observed)):
        steps = scene.survival(place)
        scene.draw_steps(axes, place, steps, colour(place))
        if marked:
            axes.plot(censored[place], steps.at(censored[place]), "|", color=colour(place), ms=5, mew=0.8)
    scene.frame(axes, "Relative survival" if relative(fit.bound.model) else "Survival")
    lowest = axes.dataLim.y0
    axes.set_ylim(*((0, 1.02) if lowest < 0.75 else (lowest - 0.1 * (1 - lowest), 1 + 0.02 * (1 - lowest))))
    legend(axes, scene.column)
    if counted:
        _numbers_at_risk(scene, panels[1], axes)
    data = f"Thin lines: {scene.estimator}" + (", with a tick at each censored time" if marked else "")
    caption(figure, [scene.about_fit(bands), scene.about_data(data)])
    return figure


def _numbers_at_risk(scene: Scene, table: Axes, above: Axes) -> None:
    start, end = scene.span
    above.locator_params(axis="x", nbins=8 if scene.fit.census.subjects < 100_000 else 6)
    ticks = np.array(
        [tick for tick in above.get_xticks() if start <= tick <= min(end, scene.fit.census.last_time)]
    )
    moments = np.where(ticks == start, np.nextafter(start, np.inf) if start else 0, ticks)
    for place, outcomes in enumerate(scene.observed):
        for tick, count in zip(ticks, outcomes.at_risk(moments, outcomes.count), strict=True):
            table.text(
                tick, place, f"{count:,.0f}", ha="center", va="center_baseline", color=colour(place), size=8.5
            )
    # A bare number would be read as one of the counts.
    labels = [f"{scene.column} {g.label}" if g.label[:1].isdigit() else g.label for g in scene.groups]
    table.set(xlim=scene.span, ylim=(len(scene.groups) - 0.5, -0.5), xticks=[], frame_on=False)
    table.set_yticks(range(len(scene.groups)), [*map(literal, labels)], size=8.5)
    table.tick_params(length=0, pad=12 + 2.5 * len(f"{scene.fit.census.subjects:,}"))
    for place, label in enumerate(table.get_yticklabels()):
        label.set_color(colour(place))
    table.set_title("Number at risk", size=8.5, pad=4)


def cumhaz(scene: Scene) -> Figure:
    figure = new_figure()
    axes = figure.subplots()
    bands = scene.draw_fit(axes, "cumhaz")
    for place, outcomes in enumerate(scene.observed):
        steps = minus_log(scene.survival(place))
        if outcomes.simple:
            steps = replace(
                outcomes.cumhaz, values=outcomes.cumhaz.values + steps.initial, initial=steps.initial
            )
        scene.draw_steps(axes, place, steps, colour(place))
    scene.frame(axes, "Cumulative excess hazard" if relative(scene.fit.bound.model) else "Cumulative hazard")
    _fit_in_view(axes, bands)
    legend(axes, scene.column)
    data = "Thin lines: " + scene.estimator.replace("Kaplan–Meier", "Nelson–Aalen")
    caption(figure, [scene.about_fit(bands), scene.about_data(data)])
    return figure


def _fit_in_view(axes: Axes, bands: Sequence[Band], skip: int = 0) -> None:
    """A band that flares, or a hazard that is infinite at 0, must not flatten the rest."""
    peak, flare = (
        max(values[np.isfinite(values)].max(initial=0) for values in arrays)
        for arrays in ([b.estimate[skip:] for b in bands], [b.upper[skip:] for b in bands])
    )
    axes.set_ylim(0, 1.05 * min(max(peak, flare), 1.8 * peak) or None)


def _panels(titles: Sequence[str], sharey: bool = False) -> tuple[Figure, list[Axes]]:
    across = min(len(titles), 2)
    down = -(-len(titles) // across)
    figure = new_figure(HEIGHT if len(titles) == 1 else 0.5 + 2.9 * down, 6.4 if across == 1 else 7.6)
    panels = [*figure.subplots(down, across, squeeze=False, sharey=sharey).flat]
    for spare in panels[len(titles) :]:
        spare.remove()
    for axes, title in zip(panels, titles, strict=False):
        axes.set_title(literal(title))
    return figure, panels[: len(titles)]


def hazard(scene: Scene) -> Figure:
    """A panel for each cause."""
    causes = [written.cause for written in scene.fit.bound.model.hazards]
    figure, panels = _panels([cause or "" for cause in causes])
    shown = False
    for number, (axes, cause) in enumerate(zip(panels, causes, strict=True)):
        bands = scene.draw_fit(axes, "hazard", cause)
        _fit_in_view(axes, bands, skip=5)
        for place, outcomes in enumerate(scene.observed):
            if _has_counts(outcomes, cause) and (rates := outcomes.rates(number if cause else None)):
                middles, reach = (rates[0][1:] + rates[0][:-1]) / 2, np.diff(rates[0]) / 2
                axes.errorbar(
                    middles, rates[1], xerr=reach, fmt="o", color=colour(place), ms=3, elinewidth=0.5
                )
                axes.set_ylim(
                    0, min(max(axes.get_ylim()[1], 1.05 * rates[1].max()), 1.5 * axes.get_ylim()[1])
                )
                shown = True
        scene.frame(axes, "Excess hazard" if relative(scene.fit.bound.model) else "Hazard")
    legend(panels[0], scene.column)
    data = (
        scene.about_data("Points: events divided by time at risk, over the span of each bar", pinned=False)
        if shown
        else ""
    )
    caption(figure, [scene.about_fit(bands), data])
    return figure


def _has_counts(outcomes: Outcomes, cause: str | None) -> bool:
    return outcomes.simple and (cause is None or bool((outcomes.cause[outcomes.exact] >= 0).all()))


def incidence(scene: Scene) -> Figure:
    """The probability of having had each cause."""
    causes = [written.cause for written in scene.fit.bound.model.hazards]
    figure, panels = _panels([cause or "" for cause in causes], sharey=True)
    shown = False
    for number, (axes, cause) in enumerate(zip(panels, causes, strict=True)):
        bands = scene.draw_fit(axes, "incidence", cause)
        for place, outcomes in enumerate(scene.observed):
            if cause is None:
                steps = scene.survival(place)
                steps = replace(steps, values=1 - steps.values, initial=1 - steps.initial)
            elif _has_counts(outcomes, cause):
                steps, first = outcomes.incidence(number), outcomes.entry.min(keepdims=True)
                if first[0] > 0:
                    before = scene.groups[place].curve(scene.fit, "incidence", first, cause).estimate[0]
                    steps = replace(
                        steps, values=before + scene.survival(place).initial * steps.values, initial=before
                    )
            else:
                continue
            scene.draw_steps(axes, place, steps, colour(place))
            shown = True
        scene.frame(axes, "" if number % 2 else "Cumulative incidence")
    panels[0].set_ylim(bottom=0)
    legend(panels[0], scene.column)
    data = "Thin lines: " + ("Aalen–Johansen" if causes[0] else scene.estimator)
    caption(figure, [scene.about_fit(bands), scene.about_data(data) if shown else ""])
    return figure


def hazard_ratio(scene: Scene) -> Figure:
    """Each value of a covariate against its first, with the other covariates held still."""
    fit, known = scene.fit, covariates(scene.fit)
    by = scene.column or next((name for name in known if name not in (scene.given or {})), "")
    values, typical = contrast(fit, by) if by in known else ([], {})
    if len(values) < 2:
        mend = f"use --by with {listing(known, last='or')}" if known else "the model has none"
        raise UsageError(Diagnostic("a hazard ratio needs a covariate of the model that varies", mend))
    held, causes = {**typical, **(scene.given or {})}, [written.cause for written in fit.bound.model.hazards]
    figure, panels = _panels([cause or "" for cause in causes])
    for axes, cause in zip(panels, causes, strict=True):
        ratios = [1.0]
        for place, value in enumerate(values[1:], 1):
            band = fit.curve("hazard", scene.times, {**held, by: value}, None, cause, {**held, by: values[0]})
            draw_band(axes, scene.times, band, colour(place), settings({by: value}))
            usual = np.r_[band.estimate[5:], np.median(band.lower), np.median(band.upper)]
            ratios += usual[np.isfinite(usual) & (usual > 0)].tolist()
        low, high = min(ratios) / 1.5, max(ratios) * 1.5
        axes.axhline(1, color=FAINT, linewidth=0.8)
        scene.frame(axes, "Excess hazard ratio" if relative(fit.bound.model) else "Hazard ratio")
        axes.set(yscale="log", ylim=(low, high))
        plain_log_axis(axes.yaxis, low, high)
    legend(panels[0])
    against = f"Against {settings({by: values[0]})}" + (f", at {settings(held)}" if held else "")
    caption(figure, [f"{against}, with pointwise {percent(fit.level)} bands."])
    return figure


def time_varying(scene: Scene) -> Figure:
    """A panel for each coefficient that changes with time."""
    terms = scene.fit.varying_terms(scene.times)
    if not terms:
        mend = "add a term such as arm:log(t) to a `linear`, or draw `hazard-ratio`"
        raise UsageError(Diagnostic("no coefficient of this model changes with t", mend))
    figure, panels = _panels([*terms][:_MOST_PANELS])
    for axes, band in zip(panels, terms.values(), strict=False):
        draw_band(axes, scene.times, band, colour(0))
        axes.axhline(0, color=FAINT, linewidth=0.8)
        scene.frame(axes, "Coefficient")
        usual = np.r_[0, band.lower[5:], band.estimate[5:], band.upper[5:]]
        usual = usual[np.isfinite(usual)]
        axes.set_ylim(usual.min() - 0.05 * np.ptp(usual), usual.max() + 0.05 * (np.ptp(usual) or 1))
    more = f"The first {_MOST_PANELS} of {len(terms)} are shown." if len(terms) > _MOST_PANELS else ""
    caption(figure, [f"With pointwise {percent(scene.fit.level)} bands.", more])
    return figure

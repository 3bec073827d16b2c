"""Plots that test the model's shape: probability paper and Cox-Snell residuals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from scipy.special import logit, ndtri

from hazardlang.answers.quantity import Band
from hazardlang.arrays import Floats
from hazardlang.diagnostics import Diagnostic, UsageError, listing
from hazardlang.ir.node import find
from hazardlang.present.canvas import (
    FAINT,
    caption,
    colour,
    draw_band,
    legend,
    literal,
    new_figure,
    plain_log_axis,
)
from hazardlang.present.scene import Scene
from hazardlang.present.text import percent

# Each stretches the share failed so that one family is a straight line in log t.
_PAPERS: dict[str, tuple[str, Callable[[Floats], Floats]]] = {
    "weibull": ("Weibull", lambda failed: np.log(-np.log1p(-failed))),
    "lognormal": ("log-normal", ndtri),
    "loglogistic": ("log-logistic", logit),
}
_SHARES = np.array(
    [1e-6, 1e-5, 1e-4, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999]
)
_MOST_POINTS = 320


def probability(scene: Scene) -> Figure:
    scene.require_data("probability")
    normal = any(find(written.expression.node, ["Phi"]) for written in scene.fit.bound.model.hazards)
    paper = scene.paper or ("lognormal" if normal else "weibull")
    if paper not in _PAPERS:
        raise UsageError(Diagnostic(f"paper cannot be {paper!r}", f"use {listing([*_PAPERS], last='or')}"))
    name, stretch = _PAPERS[paper]
    figure = new_figure(4.8)
    axes = figure.subplots()
    points = [_plotting_positions(scene, place) for place in range(len(scene.groups))]
    times, shares = (np.concatenate(values) for values in zip(*points, strict=True))
    end = scene.span[1] * 1.15
    grid = np.geomspace(times.min(initial=end / 2) / 1.3, end, 120)
    for place, group in enumerate(scene.groups):
        band = group.curve(scene.fit, "survival", grid)
        estimate, lower, upper = (stretch(1 - values) for values in (band.estimate, band.upper, band.lower))
        lower, upper = (np.nan_to_num(values, nan=np.nan, neginf=-50, posinf=50) for values in (lower, upper))
        draw_band(axes, grid, Band(estimate, band.se, lower, upper), colour(place), group.label)
        axes.plot(
            points[place][0],
            stretch(points[place][1]),
            "o",
            color=colour(place),
            ms=5 if len(times) < 150 else 3,
            mec="white",
            mew=0.3 if len(times) < 150 else 0,
        )
    scene.frame(axes, f"Share with the event, on {name} paper")
    low, high = stretch(np.array([shares.min(initial=0.1) / 2, shares.max(initial=shares.min(initial=0.1))]))
    high += 0.12 * (high - low)
    ticks = [_SHARES[0]]
    for share in _SHARES[1:]:
        ticks += [share] if np.diff(stretch(np.array([ticks[-1], share])))[0] > (high - low) / 24 else []
    axes.set_yticks(stretch(np.array(ticks)), [*map(percent, ticks)])
    axes.set(xlim=(grid[0], end), ylim=(low, high), xscale="log")
    plain_log_axis(axes.xaxis, grid[0], end)
    axes.grid(axis="x")
    legend(axes, scene.column, loc="upper left")
    straight = f"A {name} distribution is a straight line."
    caption(figure, [scene.about_fit(), scene.about_data(f"Points: {scene.estimator}"), straight])
    return figure


def _plotting_positions(scene: Scene, place: int) -> tuple[Floats, Floats]:
    """An exact time is plotted halfway up its step, and an interval's end at the top."""
    steps = scene.survival(place)
    halfway = (np.append(steps.initial, steps.values)[:-1] + steps.values) / 2
    steps = replace(steps, values=np.where(steps.starts == steps.times, halfway, steps.values))
    steps = steps.thinned(_MOST_POINTS)
    inside = (steps.values > 1e-9) & (steps.values < 1)
    return steps.times[inside], 1 - steps.values[inside]


def residuals(scene: Scene) -> Figure:
    """If the model is right, each row's H at its own time is a censored draw from the unit exponential."""
    scene.require_data("residuals")
    everyone = scene.everyone
    assert everyone is not None

    def accumulated(times: Floats) -> Floats:
        inside = np.isfinite(times) & (times > everyone.entry)
        if not inside.any():
            return np.where(np.isinf(times), np.inf, 0)
        found = scene.fit.cumhaz_of_rows(np.where(inside, times, everyone.entry + everyone.last))
        return np.where(inside, found, np.where(np.isinf(times), np.inf, 0))

    lower = accumulated(everyone.lower)
    upper = np.where(everyone.exact, lower, accumulated(np.where(everyone.exact, np.inf, everyone.upper)))
    found = replace(everyone, lower=lower, upper=upper, entry=0 * lower, until=accumulated(everyone.until))
    figure = new_figure(4.8, 5.2)
    axes, reach = figure.subplots(), 0.0
    for place, group in enumerate(scene.groups):
        own = found if group.rows is None else found.take(group.rows)
        steps = own.cumhaz
        if (hidden := np.exp(-own.until.max())) > 0:
            steps = replace(
                own.survival, values=-np.log(hidden + (1 - hidden) * own.survival.values), initial=0.0
            )
        last = steps.times.max(initial=0)
        axes.plot(
            *steps.thinned(1_200).outline(0, last), color=colour(place), lw=1.2, label=literal(group.label)
        )
        reach = max(reach, last, steps.values.max(initial=0))
    axes.axline((0, 0), slope=1, color=FAINT, linestyle="--", linewidth=0.9)
    limits = (0, 1.04 * reach or 1)
    axes.set(
        xlabel="Cox–Snell residual", ylabel="Cumulative hazard of the residuals", xlim=limits, ylim=limits
    )
    axes.grid()
    legend(axes, scene.column, loc="upper left")
    sentence = "If the model is right, the lines follow the diagonal until few rows remain"
    caption(figure, [scene.about_data(sentence, pinned=False)])
    return figure

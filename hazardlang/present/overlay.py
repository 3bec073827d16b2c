"""Rival fits on one plot, carried on past the data."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from hazardlang.present.account import relative
from hazardlang.present.canvas import INK, caption, colour, literal, new_figure, save, styled
from hazardlang.present.kinds import check_horizon, check_plot_path
from hazardlang.present.scene import Scene

if TYPE_CHECKING:
    from hazardlang.fit import Fit

_DASHES = ("-", (0, (5, 1.5)), (0, (4, 1.2, 1, 1.2)))


def draw_overlay(
    fits: Mapping[str, Fit], by: str, horizon: float, path: str | os.PathLike[str] | None
) -> Figure:
    """Survival and hazard side by side, in a row for each group. The fits share their rows, best first."""
    check_horizon(horizon)
    if path is not None:
        check_plot_path(path)
    scenes = {name: Scene(fit, by, horizon) for name, fit in fits.items()}
    best = next(iter(scenes.values()))
    excess = relative(best.fit.bound.model)
    with styled(), np.errstate(all="ignore"):
        figure = new_figure(max(3.9, 0.7 + 2.7 * len(best.groups)), 9.2)
        grid = figure.subplots(len(best.groups), 2, squeeze=False)
        for place, (left, right) in enumerate(grid):
            peaks = []
            for rank, (name, scene) in enumerate(scenes.items()):
                line = {"color": colour(rank), "linestyle": _DASHES[rank % 3], "lw": 1.1 if rank else 2}
                group = scene.groups[place]
                left.plot(
                    best.times,
                    group.curve(scene.fit, "survival", best.times).estimate,
                    label=literal(name),
                    **line,
                )
                hazard = group.curve(scene.fit, "hazard", best.times).estimate
                right.plot(best.times, hazard, **line)
                peaks.append(hazard[4:][np.isfinite(hazard[4:])].max(initial=0))
            if best.observed:
                best.draw_steps(left, place, best.survival(place), INK, best.estimator)
            best.frame(left, "Relative survival" if excess else "Survival")
            best.frame(right, "Excess hazard" if excess else "Hazard")
            left.set_ylim(0, 1.02)
            # One runaway hazard must not flatten the others.
            right.set_ylim(0, 1.05 * min(max(peaks), 2 * max(peaks[0], float(np.median(peaks)))) or None)
            left.set_title(literal(f"{by} = {best.groups[place].label}") if by else "")
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right upper", handlelength=2.6)
        dotted = "Dotted: the end of follow-up." if best.extrapolates else ""
        caption(
            figure,
            [
                "Models are listed best first.",
                dotted,
                best.about_data(f"Black: {best.estimator}"),
            ],
        )
    if path is not None:
        save(figure, path)
    return figure

"""Every plot of a fit, by name."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from hazardlang.diagnostics import Diagnostic, UsageError, listing, nearest
from hazardlang.present import checks, curves, parameters
from hazardlang.present.canvas import save, styled
from hazardlang.present.kinds import PLOT_KINDS, check_horizon, check_plot_path
from hazardlang.present.scene import Scene

if TYPE_CHECKING:
    from hazardlang.fit import Fit, Given

_PLOTS: dict[str, Callable[[Scene], Figure]] = {
    "survival": curves.survival,
    "cumhaz": curves.cumhaz,
    "hazard": curves.hazard,
    "incidence": curves.incidence,
    "hazard-ratio": curves.hazard_ratio,
    "time-varying": curves.time_varying,
    "probability": checks.probability,
    "residuals": checks.residuals,
    "coefficients": lambda scene: parameters.coefficients(scene.fit),
    "trace": lambda scene: parameters.trace(scene.fit),
    "energy": lambda scene: parameters.energy(scene.fit),
}


def draw(
    fit: Fit,
    kind: str = "survival",
    path: str | os.PathLike[str] | None = None,
    *,
    by: str | None = None,
    horizon: float | None = None,
    given: Given | None = None,
    paper: str | None = None,
) -> Figure:
    """`by` is a column to split the curves on: None picks a factor of the model, and "" keeps them whole.

    `horizon` is the last time to draw. `given` sets covariates. `paper` is the probability plot's scale.
    """
    if kind not in PLOT_KINDS:
        guess = nearest(str(kind), PLOT_KINDS)
        mend = f"did you mean {guess!r}?" if guess else f"use {listing(PLOT_KINDS, len(PLOT_KINDS), 'or')}"
        raise UsageError(Diagnostic(f"there is no plot called {kind!r}", mend))
    if path is not None:
        check_plot_path(path)
    check_horizon(horizon)
    figure = draw_scene(Scene(fit, by, horizon, given, paper), kind)
    if path is not None:
        save(figure, path)
    return figure


def draw_scene(scene: Scene, kind: str) -> Figure:
    """Plots of one scene share the work of splitting and sorting its rows."""
    with styled(), np.errstate(all="ignore"):
        return _PLOTS[kind](scene)

"""Plots of the parameters themselves: their intervals, and how the sampler moved among them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hazardlang.arrays import Floats
from hazardlang.bind.ledger import Block
from hazardlang.check.model import Linear
from hazardlang.diagnostics import Diagnostic, UsageError
from hazardlang.estimate.posterior import Posterior
from hazardlang.present.canvas import FAINT, caption, colour, literal, new_figure
from hazardlang.present.text import number, percent

if TYPE_CHECKING:
    from hazardlang.fit import Fit

_MOST_ROWS, _MOST_PANELS, _MOST_TRACES = 40, 8, 8
_TRACE_POINTS = 500


def coefficients(fit: Fit) -> Figure:
    """A panel for each declaration, since they share no scale."""
    blocks = [block for block in fit.bound.ledger.blocks.values() if not block.random]
    panels = [names for block in blocks if (names := _of_interest(block))] or [b.names for b in blocks]
    total, panels = sum(map(len, panels)), panels[:_MOST_PANELS]
    room = max(k for k in range(_MOST_ROWS + 1) if sum(min(k, len(names)) for names in panels) <= _MOST_ROWS)
    shown = [names[:room] for names in panels]
    count = sum(map(len, shown))
    figure = new_figure(0.6 + 0.27 * count + 0.45 * len(shown), 7.2)
    grid = figure.subplots(len(shown), squeeze=False, height_ratios=[len(names) + 0.4 for names in shown])
    for axes, names in zip(grid[:, 0], shown, strict=True):
        _forest(axes, fit, names)
    what = "Posterior means" if fit.method == "bayes" else "Estimates"
    left_out = "Intercepts and spline terms are left out." if total < fit.bound.ledger.size else ""
    more = f"{count} of {total:,} are shown." if count < total else ""
    caption(figure, [f"{what} with {percent(fit.level)} intervals.", left_out, more])
    return figure


def _of_interest(block: Block) -> list[str]:
    if not isinstance(block.declaration, Linear):
        return block.names
    return [name for name in block.names[block.declaration.intercept :] if "spline(" not in name]


def _forest(axes: Axes, fit: Fit, names: list[str]) -> None:
    found, places = [fit.params[name] for name in names], np.arange(len(names))
    values, lower, upper = np.array([[q.estimate, q.lower, q.upper] for q in found], dtype=np.float64).T
    axes.plot(values, places, "o", color=colour(0), markersize=4.5)
    for ends in (lower, upper):
        axes.plot(ends[np.isfinite(ends)], places[np.isfinite(ends)], "|", color=colour(0), markersize=5)
    if not fit.bound.ledger.limits_at(fit.bound.ledger.names.index(names[0])):
        axes.plot([0, 0], [-0.7, len(names) - 0.3], color=FAINT, linewidth=0.8)
    view = axes.get_xlim()
    axes.hlines(
        places, np.maximum(lower, view[0]), np.minimum(upper, view[1]), color=colour(0), linewidth=1.4
    )
    axes.set_yticks(places, [*map(literal, names)])
    axes.set(xlim=view, ylim=(len(names) - 0.3, -0.7))
    axes.locator_params(axis="x", nbins=6)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    for place, one in enumerate(found):
        interval = one.note if one.lower is None else f"{number(one.lower, 3)} to {number(one.upper, 3)}"
        text = f"{number(one.estimate, 3)} ({interval})"
        axes.text(1.03, place, text, transform=axes.get_yaxis_transform(), va="center", size=8.5)


def _posterior(fit: Fit, kind: str) -> Posterior:
    if not isinstance(fit.result, Posterior):
        raise UsageError(Diagnostic(f"the {kind} plot needs posterior draws", "fit with --method bayes"))
    return fit.result


def trace(fit: Fit) -> Figure:
    """Each chain's density and path, for the parameters that mixed worst."""
    ledger = fit.bound.ledger
    draws = ledger.declare(_posterior(fit, "trace").draws[..., : ledger.size])
    positions = sorted(np.argsort([one.ess or 0 for one in fit.params.values()])[:_MOST_TRACES])
    figure = new_figure(0.7 + 1.15 * len(positions), 7.6)
    grid = figure.subplots(len(positions), 2, squeeze=False, width_ratios=[1, 2])
    steps = np.arange(0, draws.shape[1], -(-draws.shape[1] // _TRACE_POINTS))
    for (left, right), position in zip(grid, positions, strict=True):
        for chain, values in enumerate(draws[..., position]):
            left.plot(*_density(values), color=colour(chain), linewidth=1)
            right.plot(steps, values[steps], color=colour(chain), linewidth=0.4, alpha=0.7)
        name = ledger.names[position]
        left.set_title(literal(name))
        left.set(yticks=[], ylim=(0, None))
        left.spines["left"].set_visible(False)
        one = fit.params[name]
        right.set_title(
            f"R-hat {one.rhat or np.nan:.3f}, ESS {number(one.ess, 1)}", loc="right", size=8, color=FAINT
        )
        right.set_xlim(0, draws.shape[1])
    grid[-1, 1].set_xlabel("Draw")
    some = f"These {len(positions)} of {ledger.size:,} parameters have the smallest ESS."
    caption(figure, ["A colour for each chain.", some if len(positions) < ledger.size else ""])
    return figure


def energy(fit: Fit) -> Figure:
    _posterior(fit, "energy")
    energies = np.asarray(fit.idata["sample_stats"]["energy"], dtype=np.float64)
    marginal, moves = energies - energies.mean(), np.diff(energies, axis=1)
    figure = new_figure(3.6)
    axes = figure.subplots()
    for place, (label, values) in enumerate([("Marginal energy", marginal), ("Energy transition", moves)]):
        axes.fill_between(
            *_density(values.ravel(), values.std()), color=colour(place), alpha=0.4, linewidth=0, label=label
        )
    axes.set(xlabel="Energy, centred", yticks=[], ylim=(0, None))
    axes.spines["left"].set_visible(False)
    axes.legend()
    fractions = ", ".join(f"{bfmi:.2f}" for bfmi in (moves**2).mean(axis=1) / energies.var(axis=1, ddof=1))
    caption(figure, [f"BFMI by chain: {fractions}. Below 0.3, the sampler explores the tails poorly."])
    return figure


def _density(values: Floats, margin: float = 0) -> tuple[Floats, Floats]:
    """A Gaussian kernel estimate over the range of the draws and a `margin`, reflected at its ends."""
    from scipy.ndimage import gaussian_filter1d

    heights, edges = np.histogram(values, 160, (values.min() - margin, values.max() + margin), density=True)
    width = 0.9 * values.std() * len(values) ** -0.2 / (edges[1] - edges[0])
    return (edges[1:] + edges[:-1]) / 2, gaussian_filter1d(heights, max(width, 1))

"""The table of parameters, on the declared scale."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hazardlang.answers.quantity import Quantity, finite, posterior_band, wald_band
from hazardlang.arrays import Floats
from hazardlang.bind.ledger import Ledger
from hazardlang.estimate.estimate import Estimate
from hazardlang.estimate.posterior import Posterior, convergence
from hazardlang.ir.node import Node
from hazardlang.ir.normalise import normalise
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.table import Table


def declared_point(ledger: Ledger, estimate: Estimate) -> Floats:
    """A parameter that rests on a bound takes the bound's value exactly."""
    values = ledger.declare(estimate.point)
    for position in np.flatnonzero(estimate.held).tolist():
        ends = np.hstack(ledger.ends(ledger.limits_at(position), estimate.point))
        values[position] = ends[np.abs(ends - values[position]).argmin()]
    return values


def parameter_table(ledger: Ledger, result: Estimate | Posterior, level: float) -> dict[str, Quantity]:
    if isinstance(result, Posterior):
        draws = ledger.declare(result.draws[..., : ledger.size])
        return dict(zip(ledger.names, of_draws(draws, level), strict=True))
    values = declared_point(ledger, result)
    # Unlike a sum of squares, this does not overflow for a parameter such as 1e200.
    errors = np.hypot.reduce(ledger.push(result.point, result.spread), axis=1, initial=0)
    band = wald_band(values, errors, level)
    for positions, limits in ledger.bounded:
        span = limits.range(ledger.with_ranges)
        own = wald_band(values[positions], errors[positions], level, span.low, span.high)
        band.lower[positions], band.upper[positions] = own.lower, own.upper
    return {
        name: Quantity(found.estimate, note="on its bound") if held else found
        for name, found, held in zip(ledger.names, band.quantities(), result.held.tolist(), strict=True)
    }


def points_of(result: Estimate | Posterior) -> Floats:
    """A row for each draw, or the one row of an estimate."""
    if isinstance(result, Posterior):
        return result.draws.reshape(-1, result.draws.shape[-1])
    return result.point[None]


def covariance_of(ledger: Ledger, result: Estimate | Posterior) -> Floats:
    """NaN in the row and column of a parameter that rests on a bound."""
    if isinstance(result, Posterior):
        draws = ledger.declare(points_of(result)[:, : ledger.size])
        return np.atleast_2d(np.cov(draws, rowvar=False))
    spread = ledger.push(result.point, result.spread)
    with np.errstate(all="ignore"):
        return np.where(result.held | result.held[:, None], np.nan, spread @ spread.T)


def effect_table(ledger: Ledger, result: Estimate | Posterior, level: float) -> dict[str, Quantity]:
    table: dict[str, Quantity] = {}
    for block in ledger.random:
        if isinstance(result, Posterior):
            codes = np.arange(len(block.positions), dtype=np.float64)
            code = Node("role", (), "group")
            pick = ledger.to_free(Node("pick", (code,), (block.first, len(codes))))
            with np.errstate(all="ignore"):
                kernel = Kernel(normalise(pick), Table(len(codes)).extend({code: codes}), 0)
                found = of_draws(kernel.values(result.draws), level)
        elif result.effects is not None:
            mean, sd = result.effects[:, block.first - ledger.size : block.positions.stop - ledger.size]
            span = block.limits.range(ledger.with_ranges)
            found = wald_band(mean, sd, level, span.low, span.high).quantities()
        else:
            continue
        table |= zip(block.names, found, strict=True)
    return table


def of_draws(draws: Floats, level: float) -> list[Quantity]:
    """From chains by draws by quantities."""
    found = posterior_band(draws.reshape(-1, draws.shape[-1]), level).quantities()
    rhats, sizes = (map(finite, measure.tolist()) for measure in convergence(draws))
    return [replace(one, rhat=rhat, ess=ess) for one, rhat, ess in zip(found, rhats, sizes, strict=True)]

"""Drawing event times from a model at given parameter values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hazardlang.answers.cohorts import columns_of, population_of, variate_of
from hazardlang.answers.measures import Measure, turning_time
from hazardlang.answers.population import Population, variate_grid
from hazardlang.answers.roots import reach
from hazardlang.arrays import Floats, Ints, Mask
from hazardlang.bind.bound import BoundModel
from hazardlang.diagnostics import Diagnostic, FitError
from hazardlang.estimate.objective import in_shares
from hazardlang.ir.node import Node
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.table import Table, tally
from hazardlang.likelihood.rows import ENTRY, UNTIL

_BLOCK_ROWS = 16_384
_SWEEPS = 4  # of one effect given the others, where several are drawn among survivors


def draw_events(
    bound: BoundModel,
    table: Table,
    point: Floats,
    rng: np.random.Generator,
    groups: Mapping[str, Ints] | None = None,
    first_spells: Mask | None = None,
    watched: Floats | None = None,
) -> tuple[Floats, Ints | None]:
    """Each row's event time, infinite if it has none, and with competing risks its cause, or -1.

    Times fall after the table's ENTRY and by its UNTIL, where it has those. A `point` that includes
    the random effects uses them. Otherwise each of the `groups` (the table's own by default) gets a
    new one. The hazard must be sound up to the event, or to the time that the row is `watched` until.
    """
    ledger, size = bound.ledger, table.size
    entry = table.column(ENTRY) if ENTRY in table.own else np.zeros(size)
    until = table.column(UNTIL) if UNTIL in table.own else np.full(size, np.inf)
    fresh = len(point) == ledger.size
    effects = {
        block.name: ledger.to_free(bound.standardise(block, variate_of(block))[0] if fresh else block.use)
        for block in ledger.random
    }
    with np.errstate(all="ignore"):
        whole = population_of(bound, table, point[None], effects)
        if fresh and ledger.random:
            codes = groups or {b.name: table.column(b.use.args[0]).astype(np.intp) for b in ledger.random}
            whole = _draw_variates(bound, whole, codes, entry, until, first_spells, rng)
        chance, choice = rng.random(size), rng.random(size)
        times, causes = np.empty(size), np.full(size, -1)
        for entered in (False, True):
            who = np.flatnonzero((entry > 0) == entered)
            if not len(who):
                continue
            population = replace(whole, entered=entered)
            population = Measure("quantile").settle(population, who, chance[who])
            elapsed = _solve(population, who, chance[who], (until - entry)[who])
            horizon = np.fmin(elapsed, np.inf if watched is None else (watched - entry)[who])
            _require_sound(population, who, elapsed, horizon)
            times[who] = np.minimum(entry[who] + elapsed, until[who])
            if len(bound.hazards) > 1:
                who, elapsed = who[np.isfinite(elapsed)], elapsed[np.isfinite(elapsed)]
                rates = np.cumsum(
                    [population.hazard(who, elapsed, k)[0] for k in range(len(bound.hazards))], 0
                )
                causes[who] = (rates[:-1] <= choice[who] * rates[-1]).sum(axis=0)
            else:
                causes[who[np.isfinite(elapsed)]] = 0
    return times, None if bound.hazards[0][0] is None else causes


def _solve(population: Population, who: Ints, chance: Floats, window: Floats) -> Floats:
    closed = np.isfinite(window)
    chance[closed] *= Measure("incidence")(population, who[closed], window[closed])[0]
    target = -np.log1p(-chance)

    def work(starts: Sequence[int]) -> list[Floats]:
        blocks = ((who[k : k + _BLOCK_ROWS], target[k : k + _BLOCK_ROWS]) for k in starts)
        return [
            reach(population, *block) if (jet := population.solved(*block)) is None else jet[0]
            for block in blocks
        ]

    return np.concatenate(
        [part for share in in_shares(work, range(0, len(who), _BLOCK_ROWS)) for part in share]
    )


def _require_sound(population: Population, who: Ints, elapsed: Floats, horizon: Floats) -> None:
    turning = turning_time(population, who, horizon)
    if not np.isnan(turning).all():
        cause = f"the hazard is negative at t = {np.nanmin(turning):.6g}, so no event times can be drawn"
        raise FitError(Diagnostic(cause, "censor before then, or model the log hazard: h(t) = exp(...)"))
    if np.isnan(elapsed).any():
        cause = "the cumulative hazard is undefined or jumps, so no event times can be drawn"
        raise FitError(Diagnostic(cause, "check that the parameters and covariates make it a rising number"))


def _draw_variates(
    bound: BoundModel,
    population: Population,
    groups: Mapping[str, Ints],
    entry: Floats,
    until: Floats,
    first_spells: Mask | None,
    rng: np.random.Generator,
) -> Population:
    """Draws from each density on a fine grid, among the groups that would get into the data."""
    densities = dict(population_of(bound, population.table, population.points).variates)
    population = replace(population, table=population.table.extend(dict.fromkeys(densities, 0.0)))
    late = np.flatnonzero((entry > 0) if first_spells is None else (entry > 0) & first_spells)
    closed = np.flatnonzero(np.isfinite(until))
    selected = bool(len(late) or len(closed))

    def with_variate(variate: Node, values: Floats) -> Population:
        return replace(population, table=population.table.extend({variate: values}))

    def log_selection(trial: Population, codes: Ints, count: int) -> Floats:
        survived = tally(codes[late], -trial.cumhaz(late, entry[late])[0], count)
        before, by_then = (Measure("cumhaz")(trial, closed, end[closed])[0] for end in (entry, until))
        return survived + tally(codes[closed], np.log(-np.expm1(before - by_then)), count)

    for block in bound.ledger.random * (_SWEEPS if selected and len(densities) > 1 else 1):
        variate, codes = variate_of(block), groups[block.name]
        examples, codes = np.unique(codes, return_index=True, return_inverse=True)[1:]
        count, varies = len(examples), bool(columns_of(densities[variate]))
        z, widths = variate_grid(1 / 64 if selected or varies else 1 / 1024)
        table = population.table.take(examples[:1].repeat(len(z))).extend({variate: z})
        mass = (
            np.nan_to_num(np.exp(Kernel(densities[variate], table, 0).values(population.points[0]))) * widths
        )
        if selected or varies:
            # The largest of the log masses, each with Gumbel noise, falls on a node in proportion to them.
            best, chosen = np.full(count, -np.inf), np.zeros(count, dtype=np.intp)
            for k in np.flatnonzero(mass > (0 if varies else 1e-16)):
                trial = with_variate(variate, z[k])
                score = Kernel(densities[variate], trial.table.take(examples), 0).values(trial.points[0])
                score = (
                    score + np.log(widths[k]) + log_selection(trial, codes, count) + rng.gumbel(size=count)
                )
                chosen[score > best], best = k, np.fmax(best, score)
        else:
            chosen = rng.choice(len(z), count, p=mass / mass.sum())
        population = with_variate(variate, (z[chosen] + widths[chosen] * (rng.random(count) - 0.5))[codes])
    return population

"""Starting values, in any units, for a model that gives none.

A parameter is nearly always a pure number, a time, a rate, or the log of one of those. Every such
reading is tried at once, on a sample of the rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice, product

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.bind.ledger import Block
from hazardlang.bind.resolve import refuse
from hazardlang.check.model import Linear, Parameter
from hazardlang.estimate.dimensions import time_powers
from hazardlang.estimate.objective import Objective
from hazardlang.estimate.problem import Problem
from hazardlang.estimate.readings import Reading, loose_covariates, readings, ruggedness
from hazardlang.ir.node import ONE, TIME, Node, T, find
from hazardlang.kernel.kernel import design_matrix
from hazardlang.kernel.table import Table

_MOST_TRIED = 729
_BATCH = 81
_PROBE_ROWS = 256


@dataclass(frozen=True)
class _Choice:
    """Each row of `options` is a setting, on the free scale, of the parameters at `positions`.

    `step` is a change in the first of them that ought to matter. Any option but the first must
    gain `reluctance` in log-likelihood, for each event, to be preferred.
    """

    positions: Ints
    options: Floats
    step: float = 1.0
    reluctance: float = 0.0


class Starts:
    """Candidate points in the working coordinates, best first, with the objective's `values` there."""

    def __init__(self, problem: Problem, objective: Objective, heed_given: bool = True) -> None:
        self._problem, self._ledger, self._objective = problem, problem.ledger, objective
        self._given = _given_starts(problem) if heed_given else np.full(problem.ledger.size, np.nan)
        self._log_time = math.log(problem.observations.typical_time)
        self._powers = time_powers(tuple(problem.bound.hazards))
        self._time_logs = [0.0, *(sign * log for log in self._log_lives for sign in (1, -1))]
        blocks = [block for block in self._ledger.blocks.values() if not block.random]
        self._choices = [choice for block in blocks for choice in self._choices_of(block)]
        self.points, self.values = self._search()

    def lively(self) -> Floats:
        """The best point at which every parameter matters. One that switches a component off is a trap."""
        leaders = self.points[: min(_BATCH // 2, np.isfinite(self.values).sum())]
        nudged = [choice for choice in self._choices if len(choice.options) > 1]
        nudges = np.zeros((len(nudged), 2, self._ledger.size))
        for nudge, choice in zip(nudges, nudged, strict=True):
            nudge[:, choice.positions[0]] = choice.step, -choice.step
        deaths = []
        for point, value in zip(leaders, self.values, strict=False):
            moved = self._values((point + nudges).reshape(-1, self._ledger.size)).reshape(-1, 2)
            deaths.append(
                np.count_nonzero(np.abs(moved - value).max(axis=1) < 2e-3 * self._objective.evidence)
            )
            if not deaths[-1]:
                break
        best: Floats = leaders[np.argmin(deaths)]
        return best

    def scatter(self, centre: Floats, units: Floats) -> Iterator[Floats]:
        """Endless points round `centre`, evenly spread and the same on every run.

        A parameter that is a time ranges over the times in the data. The slopes of predictors stay put.
        """
        width = 2 * units
        early, late = np.quantile(np.log(self._typical(T)), [0.03, 0.97]) - self._log_time
        reach = max(1.5, (late - early) / 2)
        shift = np.zeros(len(centre))
        for choice in self._choices:
            first = choice.positions[0]
            width[choice.positions] = np.minimum(width[choice.positions], 4 * choice.step)
            if self._ledger.limits_at(first):
                power = self._powers.get(first, 0)
            else:  # an intercept that starts at the log of a time or of a rate
                power = (
                    centre[first] / self._log_time if abs(centre[first]) == abs(self._log_time) != 0 else 0
                )
            if power:
                width[choice.positions], shift[choice.positions] = (
                    reach * abs(power),
                    (early + late) / 2 * power,
                )
        for block in self._ledger.blocks.values():
            if isinstance(block.declaration, Linear):
                width[block.positions[block.declaration.intercept :]] = 0
        # The square roots of distinct square-free numbers make a sequence that leaves no large gap.
        steps = np.sqrt(
            [
                *islice(
                    (k for k in count(2) if all(k % d**2 for d in range(2, math.isqrt(k) + 1))), len(centre)
                )
            ]
        )
        for number in count(1):
            yield centre + shift + width * (2 * (number * steps % 1) - 1)

    def widen(self) -> Floats:
        """The best point after trying each parameter alone at every order of magnitude."""
        best, value = self.points[0], self.values[0]
        powers = np.arange(-36.0, 37, 1.5)
        for choice in 2 * self._choices[:40]:
            bounded = self._ledger.limits_at(choice.positions[0])
            settings = powers if bounded else np.concatenate([powers, np.exp(powers), -np.exp(powers)])
            trials = np.tile(best, (len(settings), 1))
            trials[:, choice.positions if bounded else choice.positions[:1]] = settings[:, None]
            values = self._values(trials)
            if values.max() > value:
                best, value = trials[values.argmax()], values.max()
        found: Floats = best
        return found

    def _search(self) -> tuple[Floats, Floats]:
        sizes = [len(choice.options) for choice in self._choices]
        if math.prod(sizes) <= _MOST_TRIED:
            picks = np.array([*product(*map(range, sizes))], dtype=np.intp)
            values = self._values(points := self._points(picks))
        else:
            random = np.random.default_rng(0)
            picks = random.integers(sizes, size=(_MOST_TRIED, len(sizes)))
            picks *= random.random(picks.shape) < np.linspace(0, 1.5, _MOST_TRIED)[:, None]
            values = self._values(self._points(picks))
            for place, size in 2 * [*enumerate(sizes)]:
                trials = np.tile(picks[values.argmax()], (size, 1))
                trials[:, place] = np.arange(size)
                picks = np.concatenate([picks, trials])
                values = np.append(values, self._values(self._points(trials)))
            points = self._points(picks)
        costs = (
            (picks > 0) @ np.array([choice.reluctance for choice in self._choices]) * self._objective.evidence
        )
        order = np.argsort(costs - values, kind="stable")
        return points[order], values[order]

    def _points(self, picks: Ints) -> Floats:
        free = np.zeros((len(picks), self._ledger.size))
        for choice, chosen in zip(self._choices, picks.T, strict=True):
            free[:, choice.positions] = choice.options[chosen]
        if not np.isnan(self._given).all():
            # A start on a closed bound is moved just inside it.
            free = np.nan_to_num(self._ledger.impose(free, self._given), nan=np.nan, neginf=-10, posinf=10)
        return self._problem.basis.to_working(free)

    def _values(self, points: Floats) -> Floats:
        batches = [self._objective.values(points[k : k + _BATCH]) for k in range(0, len(points), _BATCH)]
        values = np.concatenate([np.empty(0), *batches])
        return np.where(np.isfinite(values), values, -np.inf)

    @cached_property
    def _table(self) -> Table:
        return self._problem.probe(_PROBE_ROWS)[1]

    def _typical(self, node: Node) -> Floats:
        return np.nan_to_num(self._table.column(node), posinf=0, neginf=0)

    @cached_property
    def _log_lives(self) -> list[float]:
        """The log of a typical time, and of the time at risk for each event if events are far rarer."""
        return [self._log_time, self._log_life] if self._log_life > self._log_time + 2 else [self._log_time]

    @cached_property
    def _log_life(self) -> float:
        """What a constant hazard would make the mean life."""
        observations = self._problem.observations
        times, count = observations.last_seen, observations.roles.count
        return math.log((times.sum() if count is None else count @ times) / max(observations.events, 1))

    @cached_property
    def _logs(self) -> list[float]:
        """The logs of 1, and of the sizes of time and of loose covariates, each with either sign."""
        sizes = [float(np.abs(self._typical(node)).mean()) for node in loose_covariates(self._problem.curve)]
        scales = {round(math.log(size)): math.log(size) for size in sizes if size and not 0.1 < size < 10}
        return [0.0, *(sign * log for log in [*self._log_lives, *scales.values()][:4] for sign in (1, -1))]

    @cached_property
    def _effect_spreads(self) -> dict[int, float]:
        """A random slope's spread must suit its covariate. An objective with no spread cannot tell."""
        bound, found = self._problem.bound, dict[int, float]()
        for block in self._ledger.random:
            for multiplier in readings(bound.curve).get(block.first, Reading()).multipliers[:1]:
                size = np.abs(self._typical(multiplier)).mean() or 1
                slots = find(bound.standardise(block, T)[0], ["coef"])
                found |= {
                    slot.value: -math.log(2 * size)
                    for slot in slots
                    if self._ledger.range_at(slot.value).low == 0
                }
        return found

    def _choices_of(self, block: Block) -> Iterator[_Choice]:
        if not np.isnan(self._given[block.first : block.positions.stop]).any():
            return
        if isinstance(block.declaration, Linear):
            yield from self._predictor_choices(block)
            return
        power, step = self._powers.get(block.first), 1.0
        if block.first in self._effect_spreads:
            settings, reluctance = [self._effect_spreads[block.first]], 0.0
        elif block.limits:
            settings, reluctance = self._bounded(block, power)
        else:
            settings, step = self._unbounded(readings(self._problem.curve).get(block.first, Reading()), power)
            reluctance = 0
        options = np.array([*dict.fromkeys(settings)])[:, None]
        yield _Choice(np.array(block.positions), options, step, reluctance)

    def _bounded(self, block: Block, power: float | None) -> tuple[list[float], float]:
        """The reading that its units suggest comes first, and any other must be much better to win."""
        logs = self._logs if power is None else [*(power * log for log in self._log_lives), *self._logs]
        logs = logs[:1] if power == 0 and not loose_covariates(self._problem.curve) else logs
        reluctance, known = 0 if power is None else 2, self._ledger.range_at(block.first)
        two_sided = bool(block.limits.lower and block.limits.upper)
        if not two_sided and not known.low < 0 < known.high:
            return logs, reluctance
        # A loose bound says nothing of where the value lies, so the usual values are tried as they are.
        values = [math.exp(log) for log in logs] + (self._time_logs if known.low < 0 else [])
        declared = np.full((len(values), self._ledger.size), np.nan)
        declared[:, block.first] = values
        inside = self._ledger.impose(np.zeros(declared.shape), declared)[:, block.first]
        if not two_sided:
            return [*logs, *inside[np.isfinite(inside)]], reluctance
        # Within (0, 1) it is most likely a share, for which the middle is the safest start.
        is_share = known.high - known.low <= 1 and not power
        first = [] if np.isfinite(inside[0]) and power is not None and not is_share else [0.0]
        return [*first, *inside[np.isfinite(inside)], 0.0], 1 if is_share else reluctance

    def _unbounded(self, reading: Reading, power: float | None) -> tuple[list[float], float]:
        settings, step = [0.0], 1.0
        if reading.bare:
            sizes = self._time_logs if power is None else [power * self._log_time]
            settings += self._time_logs + ([math.exp(log) for log in sizes] if reading.direct else [])
        elif reading.multipliers and (size := np.abs(self._typical(reading.multipliers[0])).mean()):
            step = float(1 / size)
            settings += [step / 2, -step / 2] if reading.direct else []
        for offset in reading.offsets[:1]:
            values = self._typical(offset)
            settings, step = [*settings, float(values.mean())], float(values.std()) or step
            if offset is T:  # it is a time itself: a location, or a threshold before them all
                return [float(np.median(values)), 0.0, float(2 * values.min() - np.median(values))], step
        return settings, step

    def _predictor_choices(self, block: Block) -> Iterator[_Choice]:
        """The coefficients that make the predictor a constant, or else a line in log t."""
        constrained = block.positions if block.limits or block.exceptions else ()
        bounded = [k for k in constrained if self._ledger.limits_at(k)]
        if bounded:
            yield _Choice(np.array(bounded), np.array([[-10.0], *([log - 2] for log in self._logs)]))
        for dot in find(block.use, ["dot"]):
            reading = readings(self._problem.curve).get(dot.value[0], Reading())
            levels = self._time_logs.copy()
            levels += [math.exp(level) for level in levels] if reading.direct and not dot.needs & TIME else []
            free = [k for k, position in enumerate(dot.value) if position not in bounded]
            if dot.args[0] is ONE and not dot.needs & TIME:
                if 0 in free:
                    levels += [self._log_life, -self._log_life] * (not ruggedness(self._problem.curve))
                    step = float(self._typical(T).std()) if T in reading.offsets else 1.0
                    yield _Choice(np.array(dot.value[:1]), np.array(levels)[:, None], step)
            elif free:
                with np.errstate(all="ignore"):
                    columns = np.nan_to_num(design_matrix(dot, self._table)[free], posinf=0, neginf=0)
                targets = [np.full(self._table.size, level) for level in levels]
                if dot.needs & TIME:
                    log_times = np.log(self._typical(T))
                    targets += [log_times - self._log_time, log_times]
                sizes = np.sqrt((columns**2).mean(axis=1)) + 1e-300
                fitted = np.linalg.lstsq(columns.T / sizes, np.transpose(targets), rcond=1e-9)[0]
                yield _Choice(np.array(dot.value)[free], fitted.T / sizes, float(1 / sizes[0]))


def _given_starts(problem: Problem) -> Floats:
    ledger, given = problem.ledger, np.full(problem.ledger.size, np.nan)
    for block in ledger.blocks.values():
        if isinstance(block.declaration, Parameter) and (start := block.declaration.start):
            value, known = problem.bound.resolver.constant(start), ledger.range_at(block.first)
            if not (known.low < value < known.high or (known.closed and value in (known.low, known.high))):
                cause = f"{block.name} starts at {value:g}, not within ({known.low:g}, {known.high:g})"
                refuse(start.span, cause, "move the start inside its bounds, or leave it out")
            given[block.positions] = value
    return given

"""Starting values, in any units, for a model that gives none.

A parameter is nearly always a pure number, a time, a rate, or the log of one of those. Every such
reading is tried at once, on a sample of the rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.bind.ledger import Block
from hazardlang.bind.resolve import refuse
from hazardlang.check.model import Linear, Parameter
from hazardlang.estimate.objective import Objective
from hazardlang.estimate.problem import Problem, expressions_of
from hazardlang.ir.algebra import factors_of
from hazardlang.ir.expand import is_slot
from hazardlang.ir.functions import COMPARISONS, FUNCTIONS
from hazardlang.ir.node import ONE, PARAMETERS, TIME, Node, T, find, is_data, walk
from hazardlang.kernel.kernel import design_matrix
from hazardlang.likelihood.curve import Curve

_MOST_TRIED = 729
_BATCH = 81
_PROBE_ROWS = 256


@dataclass(frozen=True)
class _Choice:
    """Each row of `options` is a setting, on the free scale, of the parameters at `positions`."""

    positions: Ints
    options: Floats


class Starts:
    """Candidate points, in the working coordinates."""

    def __init__(self, problem: Problem, objective: Objective) -> None:
        self._problem, self._objective = problem, objective
        self._given = _given_starts(problem)
        self._log_time = math.log(problem.observations.typical_time)
        self._log_scales = [self._log_time, *_log_data_scales(problem)]
        blocks = [block for block in problem.ledger.blocks.values() if not block.random]
        self._choices = [choice for block in blocks for choice in self._choices_of(block)]
        self._picks, self.values = self._search()
        self.points = self._points(self._picks)

    def lively(self) -> Floats:
        """The best point at which every parameter matters. One that switches a component off is a trap."""
        leaders = self.points[: min(24, np.isfinite(self.values).sum())]
        nudged = [choice.positions for choice in self._choices if len(choice.options) > 1]
        nudges = np.zeros((len(nudged), self._problem.ledger.size))
        for nudge, positions in zip(nudges, nudged, strict=True):
            nudge[positions[0]] = 0.5
        moved = self._values((leaders[:, None] + nudges).reshape(-1, leaders.shape[1])).reshape(
            len(leaders), -1
        )
        dead = np.abs(moved - self.values[: len(leaders), None]) < 1e-3
        best: Floats = leaders[np.argmin(dead.sum(axis=1))]
        return best

    def scatter(self, centre: Floats, units: Floats) -> Iterator[Floats]:
        """Endless points round `centre`, the same on every run. Slopes stay put."""
        slopes = [
            position
            for block in self._problem.ledger.blocks.values()
            if isinstance(block.declaration, Linear)
            for position in block.positions[block.declaration.intercept :]
        ]
        width = units.copy()
        width[slopes] = 0
        random = np.random.default_rng(0)
        while True:
            for spread in (1.0, 0.5, 1.5):
                shift = spread * width * random.standard_normal(len(centre))
                yield from (centre + shift, centre - shift)

    def widen(self) -> Floats:
        """The best point after trying each parameter alone at every order of magnitude."""
        best, value = self.points[0], self.values[0]
        powers = np.arange(-36.0, 37, 1.5)
        for choice in (
            2 * [choice for choice in self._choices if np.isnan(self._given[choice.positions[0]])][:40]
        ):
            bounded = self._problem.ledger.limits_at(choice.positions[0])
            settings = powers if bounded else np.concatenate([powers, np.exp(powers), -np.exp(powers)])
            trials = np.tile(best, (len(settings), 1))
            trials[:, choice.positions[:1] if not bounded else choice.positions] = settings[:, None]
            values = self._values(trials)
            if values.max() > value:
                best, value = trials[values.argmax()], values.max()
        found: Floats = best
        return found

    def _search(self) -> tuple[Ints, Floats]:
        sizes = [len(choice.options) for choice in self._choices]
        if math.prod(sizes) <= _MOST_TRIED:
            picks = np.array([*product(*map(range, sizes))], dtype=np.intp)
            values = self._values(self._points(picks))
        else:
            picks = np.random.default_rng(0).integers(sizes, size=(_MOST_TRIED, len(sizes)))
            picks[: _MOST_TRIED // 2] *= np.random.default_rng(1).random((_MOST_TRIED // 2, len(sizes))) < 0.3
            picks[0] = 0
            values = self._values(self._points(picks))
            for place, size in 2 * [*enumerate(sizes)]:
                trials = np.tile(picks[values.argmax()], (size, 1))
                trials[:, place] = np.arange(size)
                picks, values = (
                    np.concatenate([picks, trials]),
                    np.append(values, self._values(self._points(trials))),
                )
        order = np.argsort(-values, kind="stable")
        return picks[order], values[order]

    def _points(self, picks: Ints) -> Floats:
        free = np.zeros((len(picks), self._problem.ledger.size))
        for choice, chosen in zip(self._choices, picks.T, strict=True):
            free[:, choice.positions] = choice.options[chosen]
        if not np.isnan(self._given).all():
            # A start on a closed bound is moved just inside it.
            free = np.nan_to_num(
                self._problem.ledger.impose(free, self._given), nan=np.nan, neginf=-10, posinf=10
            )
        return self._problem.basis.to_working(free)

    def _values(self, points: Floats) -> Floats:
        batches = [self._objective.values(points[k : k + _BATCH]) for k in range(0, len(points), _BATCH)]
        values = np.concatenate([np.empty(0), *batches])
        return np.where(np.isfinite(values), values, -np.inf)

    def _choices_of(self, block: Block) -> Iterator[_Choice]:
        positions = np.array(block.positions)
        if not np.isnan(self._given[positions]).any():
            return
        if isinstance(block.declaration, Linear):
            bounded = (
                [k for k in positions if self._problem.ledger.limits_at(k)]
                if block.limits or block.exceptions
                else []
            )
            yield from self._predictor_choices(block, set(bounded))
            if bounded:
                yield _Choice(
                    np.array(bounded), np.array([[-2.0], [-10.0], *([-2 - s] for s in self._log_scales)])
                )
            return
        logs = [0.0, *(sign * scale for scale in self._log_scales for sign in (1, -1))]
        if block.limits.lower and block.limits.upper:
            low, high = (
                float(np.mean(end))
                for end in self._problem.ledger.ends(block.limits, np.zeros(self._problem.ledger.size))
            )
            shares = [(math.exp(log) - low) / (high - low) for log in logs] if high > low else []
            settings = [0.0, *(math.log(share / (1 - share)) for share in shares if 0 < share < 0.5)]
        elif block.limits:
            settings = logs
        else:
            sizes = (
                [math.exp(log) for log in logs[:3]]
                if block.first in _divisors_or_offsets(self._problem.curve)
                else []
            )
            settings = [*logs[:3], *sizes]
        yield _Choice(positions, np.array([*dict.fromkeys(settings)])[:, None])

    def _predictor_choices(self, block: Block, bounded: set[int]) -> Iterator[_Choice]:
        """The coefficients that make the predictor a constant, or else a line in log t."""
        for dot in find(block.use, ["dot"]):
            levels = [0.0, self._log_time, -self._log_time]
            if dot.value[0] in _divisors_or_offsets(self._problem.curve):
                levels += [math.exp(level) for level in levels]
            if dot.args[0] is ONE and not dot.needs & TIME:
                if dot.value[0] not in bounded:
                    yield _Choice(np.array(dot.value[:1]), np.array(levels)[:, None])
                return
            table = self._problem.probe(_PROBE_ROWS)[1]
            with np.errstate(all="ignore"):
                columns = np.nan_to_num(design_matrix(dot, table), posinf=0, neginf=0)
            targets = [np.full(table.size, level) for level in levels]
            if dot.needs & TIME:
                relative = np.log(table.column(T)) - self._log_time
                targets += [relative, relative + self._log_time]
            free = [k for k, position in enumerate(dot.value) if position not in bounded]
            sizes = np.sqrt((columns[free] ** 2).mean(axis=1)) + 1e-300
            fitted = np.linalg.lstsq(columns[free].T / sizes, np.transpose(targets), rcond=1e-9)[0]
            if free:
                yield _Choice(np.array(dot.value)[free], fitted.T / sizes)


def _given_starts(problem: Problem) -> Floats:
    ledger, given = problem.ledger, np.full(problem.ledger.size, np.nan)
    for block in ledger.blocks.values():
        if isinstance(block.declaration, Parameter) and (start := block.declaration.start):
            value, known = problem.bound.resolver.constant(start), ledger.range_at(block.first)
            if not (known.low < value < known.high or (known.closed and value in (known.low, known.high))):
                cause = f"{block.name} starts at {value:g}, not within ({known.low:g}, {known.high:g})"
                refuse(start.span, cause, "move the start inside them, or leave it out")
            given[block.positions] = value
    return given


def _log_data_scales(problem: Problem) -> list[float]:
    """The size of each covariate that meets a parameter outside any predictor, if it is far from 1."""
    loose = _loose_covariates(problem.curve)
    if not loose:
        return []
    table = problem.probe(_PROBE_ROWS)[1]
    sizes = [float(np.abs(np.nan_to_num(table.column(node), posinf=0, neginf=0)).mean()) for node in loose]
    return [
        *{round(math.log(size)): math.log(size) for size in sizes if size and not 0.1 < size < 10}.values()
    ][:3]


@lru_cache(maxsize=256)
def _loose_covariates(curve: Curve) -> list[Node]:
    return [
        node
        for node in walk(*expressions_of(curve), stop=lambda n: is_slot(n) or is_data(n))
        if is_data(node)
    ]


@lru_cache(maxsize=256)
def _divisors_or_offsets(curve: Curve) -> set[int]:
    """Unbounded parameters that may be a time, a rate or a shape, and so cannot all start at 0.

    They meet t directly, or have their log taken, or stand outside every exponential.
    """
    roots = expressions_of(curve)
    suspects = [*walk(*roots, stop=lambda node: node.op == "exp")]
    for node in walk(*roots):
        timed_term = node.op in ("sum", "product") and T in node.args
        if node.op in ("log", "positive") or timed_term:
            suspects += walk(node, stop=lambda inner: inner.op == "exp")
        elif node.op == "product" and node.needs & TIME:
            suspects += [arg for arg in node.args if arg.needs & PARAMETERS]
    found: set[int] = set()
    for node in suspects:
        if node.op in ("coef", "pick", "dot"):
            found.update([node.value] if node.op == "coef" else node.value[:1])
    return found


@lru_cache(maxsize=256)
def may_have_several_maxima(curve: Curve) -> bool:
    """Mixtures, cure fractions, competing modes, moving kinks and waves may; a plain family does not."""
    for node in walk(*expressions_of(curve), stop=is_slot):
        if node.needs & PARAMETERS and node.needs & TIME:
            if node.op in ("logaddexp", "log1p", "sin", "cos", *COMPARISONS):
                return True
            if node.op == "sum" and _has_rival_terms(node):
                return True
    return False


def _has_rival_terms(node: Node) -> bool:
    """Whether two terms have parameters, and the shape in time of one of them depends on its own."""
    terms = [term for term in node.args if term.needs & PARAMETERS]
    factors = [factor for term in terms for factor in factors_of(term)[1]]
    shaped = [f for f in factors if f.op in FUNCTIONS and f.needs & TIME and f.needs & PARAMETERS]
    return len(terms) > 1 and bool(shaped)

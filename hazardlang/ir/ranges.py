"""What values an expression can take. The algebra asks before it splits a logarithm."""

from __future__ import annotations

import math
import weakref
from dataclasses import dataclass

import numpy as np

from hazardlang.ir.functions import FUNCTIONS
from hazardlang.ir.node import Node, walk


@dataclass(frozen=True)
class Range:
    """An interval. `closed` says that either end may be reached."""

    low: float = -math.inf
    high: float = math.inf
    closed: bool = False

    @property
    def positive(self) -> bool:
        return self.low > 0 or (self.low == 0 and not self.closed)

    @property
    def negative(self) -> bool:
        return self.high < 0 or (self.high == 0 and not self.closed)

    def scaled(self, factor: float) -> Range:
        ends = sorted([self.low * factor, self.high * factor])
        return Range(ends[0], ends[1], self.closed)


ANYTHING, POSITIVE = Range(), Range(0, math.inf)

_known: weakref.WeakKeyDictionary[Node, Range] = weakref.WeakKeyDictionary()


def assume(node: Node, within: Range) -> Node:
    return node if within == ANYTHING else Node("assume", (node,), within)


def range_of(root: Node) -> Range:
    if root not in _known:
        for node in walk(root, stop=_known.__contains__):
            if node not in _known:
                _known[node] = _infer(node, [_known[arg] for arg in node.args])
    return _known[root]


def _infer(node: Node, args: list[Range]) -> Range:
    match node.op:
        case "const":
            return ANYTHING if math.isnan(node.value) else Range(node.value, node.value, True)
        case "t" | "clock" | "positive":
            return POSITIVE
        case "assume":
            within: Range = node.value
            return within
        case "sum":
            constant, coefficients = node.value
            parts = [arg.scaled(factor) for arg, factor in zip(args, coefficients, strict=True)]
            low, high = constant + sum(p.low for p in parts), constant + sum(p.high for p in parts)
            return ANYTHING if math.isnan(low - high) else Range(low, high, all(p.closed for p in parts))
        case "product":
            return _product(args, node.value)
        case "ifelse":
            _, yes, no = args
            low, high = min(yes.low, no.low), max(yes.high, no.high)
            if yes.positive and no.positive and (yes.closed or no.closed):
                return POSITIVE
            return Range(low, high, yes.closed or no.closed)
        case "expm1_over" | "log1p_over":
            return _product(args[:1], (1,), bounded=False)
        case "logaddexp":
            return Range(max(args[0].low, args[1].low), math.inf)
    if node.op not in FUNCTIONS:
        return ANYTHING
    function = FUNCTIONS[node.op]
    low, high = function.image
    if not function.increasing:
        return Range(low, high, function.closed)
    with np.errstate(all="ignore"):
        at_low, at_high = (
            float(function.numeric(np.float64(end))) if math.isfinite(end) else math.nan
            for end in (args[0].low, args[0].high)
        )
    closed = args[0].closed or (function.closed and not args[0].positive)
    if closed and not function.closed and (math.isnan(at_low), low) == (True, 0):
        # exp(x) for x <= 0 reaches 1 but never 0, and the sign is the fact worth keeping.
        return Range(0, high if math.isnan(at_high) else math.nextafter(at_high, math.inf))
    return Range(low if math.isnan(at_low) else at_low, high if math.isnan(at_high) else at_high, closed)


def _product(bases: list[Range], exponents: tuple[float, ...], bounded: bool = True) -> Range:
    sign, closed = 1.0, False
    for base, exponent in zip(bases, exponents, strict=True):
        if exponent % 2 == 1 and base.low < 0:
            if base.high > 0:
                return ANYTHING
            sign = -sign
        closed |= not (base.positive or base.negative)
        bounded &= exponent > 0 and base.low >= -1 and base.high <= 1
    closed |= bounded and all(base.closed for base in bases)
    return Range(0, 1 if bounded else math.inf, closed).scaled(sign)

"""An estimated number with its uncertainty, and the same for arrays of them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.diagnostics import Diagnostic, UsageError

What = Literal["survival", "hazard", "cumhaz", "incidence", "quantile", "rmst"]


@dataclass(frozen=True)
class Quantity:
    """What does not exist is None, and `note` says why. An end with no bound is infinite."""

    estimate: float
    se: float | None = None
    lower: float | None = None
    upper: float | None = None
    rhat: float | None = None
    ess: float | None = None
    note: str = ""

    def __float__(self) -> float:
        return self.estimate

    def __format__(self, spec: str) -> str:
        return format(self.estimate, spec) if spec else repr(self)

    def __repr__(self) -> str:
        stated = {name: value for name, value in vars(self).items() if value not in (None, "")}
        parts = (f"{k}={v!r}" if isinstance(v, str) else f"{k}={v:.6g}" for k, v in stated.items())
        return f"Quantity({', '.join(parts)})"

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def get(self, name: str, default: Any = None) -> Any:
        return vars(self).get(name, default)

    def keys(self) -> list[str]:
        """The fields of its JSON entry. With this, `dict(quantity)` works."""
        sampled = ["rhat", "ess"] if self.ess is not None else []
        return ["estimate", "se", "lower", "upper", *sampled, *(["note"] if self.note else [])]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON, in which a number that is not finite is null."""
        return {name: self.note if name == "note" else finite(self[name]) for name in self}


@dataclass(frozen=True)
class Band:
    """Arrays of one shape. NaN marks what does not exist, and `notes` say why."""

    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats
    notes: tuple[str, ...] = ()

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.estimate, self.se, self.lower, self.upper

    def quantities(self) -> list[Quantity]:
        columns = (array.ravel().tolist() for array in self.arrays)
        return [
            Quantity(value, _known(se), _known(lower), _known(upper))
            for value, se, lower, upper in zip(*columns, strict=True)
        ]


def _known(number: float) -> float | None:
    return None if math.isnan(number) else number


def finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def normal_quantile(level: float) -> float:
    """How many standard errors an interval reaches to each side."""
    return -NormalDist().inv_cdf((1 - level) / 2)


def wald_band(
    value: Floats, se: Floats, level: float, low: float = -math.inf, high: float | Floats = math.inf
) -> Band:
    """Symmetric on the scale that opens (low, high) out to the whole line: plain, log or logit."""
    reach, capped = normal_quantile(level) * se, high < math.inf
    uncapped = not (capped if isinstance(capped, bool) else capped.any())
    if low == -math.inf and uncapped:
        return Band(value, se, value - reach, value + reach)
    with np.errstate(all="ignore"):
        above, below = value - low, high - value
        # At the very end of its range, a value has only rounding for an error.
        growth = np.exp(np.where(np.minimum(above, below) > 0, reach / above + reach / below, 0 * reach))
        if uncapped:
            return Band(value, se, low + above / growth, low + above * growth)
        if low == -math.inf:
            return Band(value, se, high - below * growth, high - below / growth)
        share = np.where(above == 0, 0, above / (high - low))
        lower, upper = (low + above / (share + (1 - share) * by) for by in (growth, 1 / growth))
        return Band(value, se, lower, np.minimum(upper, high))


def posterior_band(draws: Floats, level: float) -> Band:
    """The mean, standard deviation and equal-tailed interval, over the first axis."""
    count, tail = len(draws), (1 - level) / 2
    with np.errstate(all="ignore"):
        ordered = np.sort(np.moveaxis(draws, 0, -1))
        ends = []
        for place in (tail * (count - 1), (1 - tail) * (count - 1)):
            before, after = ordered[..., math.floor(place)], ordered[..., math.ceil(place)]
            # np.quantile would make NaN of two infinite draws.
            between = np.where(before == after, before, before + (after - before) * (place % 1))
            ends.append(np.where(np.isnan(ordered[..., -1]), np.nan, between))
        return Band(ordered.mean(axis=-1), ordered.std(axis=-1, ddof=count > 1), ends[0], ends[1])


def check_level(level: float) -> None:
    if not 0 < level < 1:
        cause = f"level must lie between 0 and 1, but is {level}"
        raise UsageError(Diagnostic(cause, "for 95% intervals, use 0.95"))

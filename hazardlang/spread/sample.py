"""A sample of the rows, small enough for one machine, on which the search finds its way."""

from __future__ import annotations

import math

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.bind.observations import Observations
from hazardlang.spread.piece import GROUP, Arrays, Layout, observations_of, take
from hazardlang.spread.shards import Shards

SAMPLE_ROWS = 50_000
_ENOUGH_GROUPS = 100
_STANDS_FOR = "stands for"


def draw_sample(shards: Shards, layout: Layout, mean_weight: float, causes: int) -> Observations:
    """Rare events and causes get more than their share of it, and `weights` makes up for that."""
    counts = shards.then(_count, causes + 2).fold(np.add)
    sizes, groups = counts[:-1], counts[-1]
    share = SAMPLE_ROWS / sizes.sum()
    shares = np.clip(SAMPLE_ROWS / (4 * np.count_nonzero(sizes)) / np.maximum(sizes, 1), share, None).clip(
        0, 1
    )
    parts = shards.then(
        _draw, shares, share * groups >= _ENOUGH_GROUPS, each=range(len(shards.tasks))
    ).collect()
    arrays = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    sample = observations_of(arrays, layout, mean_weight)
    if sample.size < sizes.sum():
        # An event keeps its weight, as the search measures its steps in events.
        stands_for = arrays[_STANDS_FOR] / arrays[_STANDS_FOR].min()
        sample.weights = stands_for if sample.weights is None else stands_for * sample.weights
    return sample


def _strata(arrays: Arrays) -> Ints:
    """0 for a censored row, 1 for an event of no known cause, and a number for each cause."""
    had_event = np.isfinite(arrays["upper"]) if "upper" in arrays else arrays["exact"]
    strata: Ints = had_event * (arrays["cause"] + 2 if "cause" in arrays else 1)
    return strata


def _count(arrays: Arrays, strata: int) -> Ints:
    """The rows in each stratum, and then the groups."""
    return np.append(np.bincount(_strata(arrays), minlength=strata), len(np.unique(arrays.get(GROUP, []))))


def _draw(arrays: Arrays, seed: int, shares: Floats, by_group: bool) -> Arrays:
    strata, random = _strata(arrays), np.random.default_rng(seed)
    stands_for = _choose(strata, shares, random)
    if by_group:
        labels, groups = np.unique(arrays[GROUP], return_inverse=True)
        of_group = np.zeros(len(labels), np.intp)
        for stratum in np.argsort(shares, kind="stable"):
            of_group[groups[strata == stratum]] = stratum
        whole = _choose(of_group, shares, random)[groups]
        if np.count_nonzero(whole) <= 4 * np.count_nonzero(stands_for):
            stands_for = whole
    return take({**arrays, _STANDS_FOR: stands_for}, stands_for > 0)


def _choose(strata: Ints, shares: Floats, random: np.random.Generator) -> Floats:
    """How many units each stands for, which is 0 unless it is chosen."""
    stands_for = np.zeros(len(strata))
    for stratum in np.unique(strata):
        units = np.flatnonzero(strata == stratum)
        chosen = random.choice(units, math.ceil(shares[stratum] * len(units)), replace=False)
        stands_for[chosen] = len(units) / len(chosen)
    return stands_for

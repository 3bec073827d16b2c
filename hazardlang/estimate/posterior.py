"""Draws from a posterior, as the rest of the program sees them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hazardlang.arrays import Floats

_VALUES_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Sampling:
    """How to sample. None leaves the choice to the compiler."""

    draws: int | None = None
    tune: int | None = None
    chains: int | None = None
    seed: int | None = None


@dataclass(frozen=True)
class Posterior:
    """`draws` is chains by draws by positions, on the ledger's free scale, random effects included.

    `loglik` is the posterior mean of the log-likelihood. `loo` has `elpd`, `se`, `p` and `high_k`.
    `pointwise` has the elpd of each unit that LOO leaves out, and `counts` how many each stands for.
    `priors` spells each declaration's prior. `idata` is ArviZ's object, which a loaded fit lacks.
    """

    draws: Floats
    loglik: float
    divergences: int
    loo: Mapping[str, float]
    priors: Mapping[str, str]
    notes: tuple[str, ...] = ()
    idata: Any = field(default=None, repr=False)
    pointwise: Floats | None = field(default=None, repr=False)
    counts: Floats | None = field(default=None, repr=False)


def convergence(samples: Floats) -> tuple[Floats, Floats]:
    """Rank-normalised split R-hat and bulk effective sample size, from chains by draws by quantities.

    These are the definitions of Vehtari et al. (2021) that ArviZ uses, computed for all quantities at
    once. Both are NaN for a quantity that is constant or has a NaN, and with fewer than 4 draws.
    """
    chains, draws, count = samples.shape
    rhat, ess = np.full(count, np.nan), np.full(count, np.nan)
    half, step = draws // 2, max(1, _VALUES_AT_ONCE // (chains * draws))
    usable = np.flatnonzero(samples.min(axis=(0, 1)) < samples.max(axis=(0, 1)))
    for first in range(0, len(usable) if half > 1 else 0, step):
        own = usable[first : first + step]
        block = samples[..., own].transpose(2, 0, 1)
        split = np.concatenate([block[..., :half], block[..., -half:]], axis=1)
        with np.errstate(all="ignore"):
            bulk = _normal_scores(split)
            folded = _normal_scores(np.abs(split - np.median(split, axis=(1, 2), keepdims=True)))
            rhat[own], ess[own] = np.fmax(_rhat(bulk), _rhat(folded)), _ess(bulk)
    return rhat, ess


def _normal_scores(values: Floats) -> Floats:
    from scipy.special import ndtri
    from scipy.stats import rankdata

    ranks = rankdata(values.reshape(len(values), -1), axis=1)
    scores: Floats = ndtri((ranks - 0.375) / (ranks.shape[1] + 0.25))
    return scores.reshape(values.shape)


def _variances(values: Floats) -> tuple[Floats, Floats]:
    """Within the chains, and over them all."""
    within = values.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / values.shape[2]) + values.mean(axis=2).var(axis=1, ddof=1)


def _rhat(values: Floats) -> Floats:
    within, overall = _variances(values)
    return np.sqrt(overall / within)


def _ess(values: Floats) -> Floats:
    _, chains, draws = values.shape
    spectrum = np.abs(np.fft.rfft(values - values.mean(axis=2, keepdims=True), 2 * draws)) ** 2
    covariance = np.fft.irfft(spectrum.mean(axis=1))[:, :draws] / draws
    within, overall = _variances(values)
    correlation = 1 - (within[:, None] - covariance) / overall[:, None]
    correlation[:, 0] = 1
    # Geyer's rule: lags are summed in pairs, which must fall, up to the first pair that is negative.
    even, odd = correlation[:, : draws - 1 : 2], correlation[:, 1::2]
    pairs = np.minimum.accumulate(even + odd, axis=1)
    last = np.minimum((pairs > 0).sum(axis=1), pairs.shape[1] - 1)
    rest = np.maximum(even[np.arange(len(even)), last], 0)
    time = 2 * np.maximum(pairs, 0).sum(axis=1) - 1 + rest
    size: Floats = chains * draws / np.maximum(time, 1 / np.log10(chains * draws))
    return size

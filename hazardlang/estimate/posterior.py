"""Draws from a posterior, as the rest of the program sees them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hazardlang.arrays import Floats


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
    `priors` spells each declaration's prior. `idata` is ArviZ's object, which a loaded fit lacks.
    """

    draws: Floats
    loglik: float
    divergences: int
    loo: Mapping[str, float]
    priors: Mapping[str, str]
    notes: tuple[str, ...] = ()
    idata: Any = field(default=None, repr=False)

"""How well the chains have mixed, by ArviZ's measures."""

from __future__ import annotations

import warnings

import numpy as np

from hazardlang.answers.quantity import finite
from hazardlang.arrays import Floats

_FEWEST_DRAWS = 8


def mixing(draws: Floats) -> tuple[float | None, float | None]:
    """R-hat and the bulk effective sample size of chains by draws."""
    if draws.shape[1] < _FEWEST_DRAWS or np.isnan(draws).any() or draws.min() == draws.max():
        return None, None
    if len(draws) == 1:
        draws = draws[:, draws.shape[1] % 2 :].reshape(2, -1)
    # Both measures go by rank, so an infinite draw can stand as a large one.
    draws = np.clip(draws, -1e300, 1e300)
    with warnings.catch_warnings(action="ignore"):
        import arviz

        return finite(float(arviz.rhat(draws))), finite(float(arviz.ess(draws)))

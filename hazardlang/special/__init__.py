"""Special functions on NumPy arrays, accurate in the far tails and through removable singularities."""

from hazardlang.special.elementary import (
    Phi,
    expit,
    expm1_over,
    exprel,
    lgamma,
    log1mexp,
    log1p_over,
    log1prel,
    log_event,
    log_expit,
    log_Phi,
    logaddexp,
    logit,
    polygamma,
)

__all__ = [
    "Phi",
    "expit",
    "expm1_over",
    "exprel",
    "lgamma",
    "log1mexp",
    "log1p_over",
    "log1prel",
    "log_Phi",
    "log_event",
    "log_expit",
    "logaddexp",
    "logit",
    "polygamma",
]

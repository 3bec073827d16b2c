"""Special functions on NumPy arrays, accurate in the far tails and through removable singularities."""

from hazardlang.special.elementary import (
    Phi,
    expit,
    expm1_over,
    exprel,
    log1mexp,
    log1p_over,
    log1prel,
    log_event,
    log_expit,
    log_Phi,
    logaddexp,
    logit,
)
from hazardlang.special.gamma import lgamma, log_rising, polygamma
from hazardlang.special.prentice import DERIVATIVES, prentice_function

__all__ = [
    "DERIVATIVES",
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
    "log_rising",
    "logaddexp",
    "logit",
    "polygamma",
    "prentice_function",
]

"""Special functions on NumPy arrays, accurate in the far tails and through removable singularities."""

from hazardlang.special.elementary import (
    HALF_LOG_2PI,
    Phi,
    expit,
    expm1_over,
    exprel,
    log1mexp,
    log1p_over,
    log1prel,
    log_event,
    log_expit,
    log_mills,
    log_Phi,
    log_Phi_inverse,
    logaddexp,
    logit,
    mills_gap,
)
from hazardlang.special.gamma import lgamma, log_rising, polygamma
from hazardlang.special.prentice import DERIVATIVES, prentice_function

__all__ = [
    "DERIVATIVES",
    "HALF_LOG_2PI",
    "Phi",
    "expit",
    "expm1_over",
    "exprel",
    "lgamma",
    "log1mexp",
    "log1p_over",
    "log1prel",
    "log_Phi",
    "log_Phi_inverse",
    "log_event",
    "log_expit",
    "log_mills",
    "log_rising",
    "logaddexp",
    "logit",
    "mills_gap",
    "polygamma",
    "prentice_function",
]

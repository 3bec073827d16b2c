"""Functions of one or two arguments. SciPy is imported on first use, as that takes 0.3 s."""

import math
from typing import Any

import numpy as np


def _scipy() -> Any:
    import scipy.special

    return scipy.special


def expit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def logit(p: Any) -> Any:
    return np.log(p) - np.log1p(-p)


def log_expit(x: Any) -> Any:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def logaddexp(a: Any, b: Any) -> Any:
    return np.maximum(a, b) + np.log1p(np.exp(-np.abs(a - b)))


def log1mexp(x: Any) -> Any:
    """log(1 - exp(x))."""
    return np.where(x > -math.log(2), np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


def log_event(z: Any) -> Any:
    """log(1 - exp(-exp(z))): the log probability of an event, from a log cumulative hazard."""
    return np.where(z < -40, z, log1mexp(-np.exp(z)))


def Phi(z: Any) -> Any:
    return _scipy().ndtr(z)


def log_Phi(z: Any) -> Any:
    return _scipy().log_ndtr(z)


def lgamma(x: Any) -> Any:
    return _scipy().gammaln(x)


def polygamma(x: Any, n: Any) -> Any:
    return _scipy().polygamma(int(n), x)


def exprel(z: Any, n: Any) -> Any:
    """The nth derivative of expm1(z) / z."""
    n = int(n)
    far = np.expm1(z) / z
    for k in range(1, n + 1):
        far = (np.exp(z) - k * far) / z
    near = np.polyval([1 / (math.factorial(k) * (n + k + 1)) for k in range(12, -1, -1)], z)
    return np.where(np.abs(z) < 0.25, near, far)


def log1prel(z: Any, n: Any) -> Any:
    """The nth derivative of log1p(z) / z."""
    n = int(n)
    far = np.log1p(z) / z
    for k in range(1, n + 1):
        far = ((-1) ** (k - 1) * math.factorial(k - 1) / (1 + z) ** k - k * far) / z
    near = np.polyval([(-1) ** (n + k) * math.perm(n + k, n) / (n + k + 1) for k in range(18, -1, -1)], z)
    return np.where(np.abs(z) < 0.1, near, far)


def expm1_over(x: Any, b: Any) -> Any:
    """expm1(b x) / b, which is x at b = 0."""
    return np.where(b == 0, x, np.expm1(b * x) / b)


def log1p_over(x: Any, b: Any) -> Any:
    """log1p(b x) / b, which is x at b = 0."""
    return np.where(b == 0, x, np.log1p(b * x) / b)

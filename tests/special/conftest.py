import mpmath
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _numerics():
    """Special functions run with floating-point warnings off, and their references with 60 digits."""
    with np.errstate(all="ignore"), mpmath.workdps(60):
        yield

import numpy as np
import pytest


@pytest.fixture
def no_compiler():
    import pytensor

    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"), np.errstate(all="ignore"):
        yield

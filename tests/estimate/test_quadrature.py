import numpy as np
import pytest

import hazardlang as hz


def test_a_step_that_repeats_is_integrated_exactly():
    random = np.random.default_rng(2)
    time, event = random.exponential(20, 400), random.random(400) < 0.8
    model = hz.compile("param high > 0\nparam low > 0\nh(t) = ifelse(sin(2 * pi * t / 7) > 0, high, low)")
    fit = model.fit({"time": time, "event": event})
    # Each rate is its events over its time at risk, and the first half of each week is high.
    in_high, high_time = time % 7 < 3.5, (3.5 * (time // 7) + np.minimum(time % 7, 3.5)).sum()
    assert fit.params["high"].estimate == pytest.approx((event & in_high).sum() / high_time, rel=1e-7)
    assert fit.params["low"].estimate == pytest.approx(
        (event & ~in_high).sum() / (time.sum() - high_time), rel=1e-7
    )

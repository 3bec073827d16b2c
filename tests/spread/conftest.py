import numpy as np
import pandas as pd
import pytest

from hazardlang.spread import sample


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """So that no answer here could have come from the sample alone."""
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 600)


@pytest.fixture(scope="session")
def rows():
    """Weibull times. The rows are in order of site, so that each partition lacks some."""
    random, size = np.random.default_rng(7), 3000
    ward = random.integers(600, size=size)
    age, arm = random.normal(60, 10, size), random.integers(2, size=size)
    frailty = random.normal(0, 0.6, 600)[ward]
    latent = 10 * np.exp(0.4 * arm - 0.02 * (age - 60) - frailty / 1.3) * random.weibull(1.3, size)
    censoring = random.uniform(1, 30, size)
    time = np.minimum(latent, censoring)
    return pd.DataFrame(
        {
            "time": time,
            "event": (latent <= censoring).astype(int),
            "age": age,
            "arm": np.array(["A", "B"])[arm],
            "site": np.sort(random.choice(["west", "north", "east"], size))[::-1],
            "ward": ward,
            "hospital": [f"h{k // 10}" for k in ward],
            "dose": random.integers(1, 4, size),
            "n": random.integers(0, 4, size),
            "w": random.lognormal(3, 1, size),
            "start": time * random.uniform(0, 0.5, size) * (random.random(size) < 0.5),
            "why": random.choice(["wear", "shock"], size, p=[0.97, 0.03]),
        }
    )


@pytest.fixture(scope="session")
def assert_same_fit():
    def check(spread, local):
        assert spread.problem.sampled
        assert spread.loglik == pytest.approx(local.loglik, abs=1e-6, rel=1e-12)
        assert {**vars(spread.census), "source": ""} == {**vars(local.census), "source": ""}
        for ours, theirs in [(spread.params, local.params), (spread.effects, local.effects)]:
            assert [*ours] == [*theirs]
            for name, expected in theirs.items():
                assert ours[name].estimate == pytest.approx(expected.estimate, abs=1e-3 * expected.se)
                assert ours[name].se == pytest.approx(expected.se, rel=1e-4)

    return check

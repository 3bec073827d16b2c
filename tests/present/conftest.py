from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import hazardlang as hz
from hazardlang.cli import main
from hazardlang.estimate.posterior import Posterior

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def examples():
    return EXAMPLES


@pytest.fixture(scope="session")
def weibull():
    text = "linear eta: 1 + metastized\nparam shape > 0\nH(t) = (t / exp(eta)) ^ shape"
    return hz.compile(text).fit(EXAMPLES / "data/mastectomy.csv")


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)


@pytest.fixture(scope="session")
def sampled(weibull):
    """A posterior made of normal draws round the maximum, so that no sampler has to be compiled."""
    random = np.random.default_rng(0)
    draws = weibull.result.point + random.standard_normal((4, 250, 3)) @ weibull.result.spread.T
    posterior = Posterior(
        draws,
        loglik=-158.0,
        divergences=0,
        loo={"elpd": -159.5, "se": 14.25, "p": 2.9, "high_k": 0},
        priors={
            "eta": "Intercept ~ Normal(5, 9), metastized=yes ~ Normal(0, 4) (default)",
            "shape": "LogNormal(0, 2)",
        },
        idata={"sample_stats": {"energy": random.gamma(3, size=(4, 250))}},
    )
    return replace(weibull, result=posterior, method="bayes")

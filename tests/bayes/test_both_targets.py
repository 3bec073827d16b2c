"""PyTensor's values and reverse-mode gradients against NumPy's symbolic ones, for the whole table."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from bayes.table import FAMILIES, MODELS, survival_data
from pytensor.compile.mode import Mode

import hazardlang as hz
from hazardlang.targets.pymc import special
from hazardlang.targets.pymc.defaults import all_priors
from hazardlang.targets.pymc.geometry import Geometry
from hazardlang.targets.pymc.labels import with_effects
from hazardlang.targets.pymc.pilot import fit_pilot
from hazardlang.targets.pymc.terms import add_up, likelihood_terms

UNCOMPILED = Mode(linker="py", optimizer=None)
DATA = survival_data(30)


@pytest.fixture(autouse=True)
def no_compiler():
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"), np.errstate(all="ignore"):
        yield


def split(model):
    """The likelihood, and the priors, as functions of one vector of declared values."""
    loglik = model.observed_RVs[0].owner.inputs[2]
    return loglik, model.observed_RVs[0].owner.inputs[3].owner.inputs[0]


def loglik_and_gradient(model, declared):
    loglik, point = split(model)
    leaf = pt.dvector()
    total = pytensor.clone_replace(loglik, {point: pt.specify_shape(leaf, point.type.shape)}).sum()
    return pytensor.function([leaf], [total, pytensor.grad(total, leaf)], mode=UNCOMPILED)(declared)


@pytest.mark.parametrize("name", MODELS)
def test_the_sampler_and_the_pymc_model_have_one_likelihood(name):
    model = hz.compile(MODELS[name])
    bound, observations = model.bind(DATA, with_priors=True)
    pilot = fit_pilot(bound, observations)
    geometry, ledger = Geometry(pilot, all_priors(pilot)[0]), with_effects(bound.ledger)
    free = geometry.start + 0.02 * np.cos(np.arange(ledger.size))
    value, gradient = loglik_and_gradient(model.to_pymc(DATA), ledger.declare(free))
    expected, slopes = add_up([*likelihood_terms(bound, observations, 2)], free)
    assert value == pytest.approx(expected * observations.mean_weight, abs=1e-6)
    chained = gradient @ ledger.push(free, np.eye(ledger.size))
    assert chained == pytest.approx(slopes * observations.mean_weight, abs=1e-5)

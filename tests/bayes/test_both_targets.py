"""The PyMC model's values and reverse-mode gradients against the likelihood that `mle` maximises."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from bayes.table import FAMILIES, MODELS, survival_data
from pytensor.compile.mode import Mode
from pytensor.graph.replace import clone_replace
from scipy.special import logsumexp

import hazardlang as hz
from hazardlang.estimate.marginal import pose
from hazardlang.targets.pymc import build
from hazardlang.targets.pymc.defaults import all_priors
from hazardlang.targets.pymc.geometry import Geometry
from hazardlang.targets.pymc.labels import with_effects
from hazardlang.targets.pymc.pilot import fit_pilot
from hazardlang.targets.pymc.terms import add_up, prior_terms

UNCOMPILED = Mode(linker="py", optimizer=None)
DATA = survival_data(24)
FINE = 2

pytestmark = pytest.mark.usefixtures("no_compiler")


def evaluate(model, declared):
    """The log density of the data and its gradient, by one vector of declared values."""
    observed = model.observed_RVs[0]
    point, leaf = observed.owner.inputs[-1].owner.inputs[0], pt.dvector()
    total = pm.logp(observed, model.rvs_to_values[observed]).sum()
    total += model.named_vars.get("selection", 0)
    total = clone_replace(total, {point: pt.specify_shape(leaf, point.type.shape)})
    return pytensor.function([leaf], [total, pytensor.grad(total, leaf)], mode=UNCOMPILED)(declared)


def prepare(source, monkeypatch):
    problem = pose(*hz.compile(source).bind(DATA, with_priors=True))
    pilot = fit_pilot(problem.bound, problem.observations)
    monkeypatch.setattr(build, "fit_pilot", lambda *_: pilot)
    geometry = Geometry(pilot, all_priors(pilot)[0])
    return problem, geometry, geometry.start + 0.02 * np.cos(np.arange(len(geometry.start)))


def assert_equal_at(free, model, problem, geometry, **tolerance):
    ledger = with_effects(problem.ledger)
    value, gradient = evaluate(model, ledger.declare(free))
    if problem.ledger.random:
        expected, slopes = add_up(geometry.data_terms(FINE), free)
    else:
        at = problem.likelihood(FINE)(problem.basis.to_working(free), 1)
        expected = at.value * problem.weight_scale
        slopes = np.linalg.solve(
            problem.basis.pull_back(np.eye(len(free))).T, at.gradient * problem.weight_scale
        )
    assert np.isfinite(expected) and value == pytest.approx(expected, **tolerance)
    assert gradient @ ledger.push(free, np.eye(len(free))) == pytest.approx(slopes, rel=1e-6, abs=1e-5)
    return value


@pytest.mark.parametrize("name", MODELS)
def test_both_targets_have_one_likelihood(name, monkeypatch):
    problem, geometry, free = prepare(MODELS[name], monkeypatch)
    assert_equal_at(free, build.build_model(problem), problem, geometry, abs=1e-6)


@pytest.mark.parametrize("name", FAMILIES)
def test_they_agree_far_in_both_tails(name, monkeypatch):
    source = "observe lower = low, upper = high\n" + FAMILIES[name].replace("; ", "\n")
    problem, geometry, free = prepare(source, monkeypatch)
    model = build.build_model(problem)
    # A gamma's H grows with its rate, and past 1e9 its slope by the shape is rounding on any target.
    for shift in (-25, 9 if name == "gamma" else 25):
        far = free + shift * (np.arange(len(free)) == 0)
        assert assert_equal_at(far, model, problem, geometry, rel=1e-9) < -200


@pytest.mark.parametrize("name", [name for name in MODELS if "frailty" in name or "random" in name])
def test_summing_out_the_sampled_effects_gives_the_marginal_likelihood(name, monkeypatch):
    problem, geometry, free = prepare(
        MODELS[name].replace("~ Exponential(2)", "~ Gamma(50, 100)"), monkeypatch
    )
    ledger = problem.ledger
    effects = [prior for prior in all_priors(build.fit_pilot())[0] if prior.block.random]
    terms = [*geometry.data_terms(0), *prior_terms(ledger, effects)]
    total = base = add_up(terms, free)[0]
    grid = np.arange(-12, 5, 0.1) if "gamma" in name else np.arange(-5, 5, 0.08)
    for position in ledger.random[0].positions:
        along = [add_up(terms, np.where(np.arange(len(free)) == position, u, free))[0] for u in grid]
        total += logsumexp(along) + np.log(grid[1] - grid[0]) - base
    marginal = problem.likelihood(FINE)(problem.basis.to_working(free[: ledger.size]), 0).value
    assert total == pytest.approx(marginal, abs=1e-4)


def test_late_entry_with_crossed_effects_is_refused():
    source = MODELS["crossed effects"].replace("event = event", "event = event, entry = start, subject = id")
    with pytest.raises(hz.HazardError, match="u and v are several"):
        hz.compile(source).to_pymc(DATA)

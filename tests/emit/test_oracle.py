"""Plain autograd on the emitted module checks the kernel, which shares only the formulas with it."""

import autograd.numpy as anp
import numpy as np
import pytest
from autograd import grad, hessian
from emit.samples import INTERVALS, MODELS, imported, table
from scipy.optimize import minimize

import hazardlang as hz


def emitted_loglik(model, names):
    emitted = imported(model.emit("autograd")).Model(table())
    emitted.likelihood.refine()
    assert sorted(name for one in emitted.parameters for name in one.names) == sorted(names)

    def loglik(x):
        places = {one: np.array([*map(names.index, one.names)]) for one in emitted.parameters}
        return emitted.likelihood({one.name: x[k if one.labels else k[0]] for one, k in places.items()})

    return loglik


def assert_agree(ours, oracle, x):
    with np.errstate(all="ignore"):
        value, slope, bend = oracle(x), grad(oracle)(x), hessian(oracle)(x)
    unit = np.abs(bend.diagonal()) ** -0.5
    assert np.isfinite(value + unit.sum())
    assert ours(x) == pytest.approx(value, rel=1e-8)
    assert grad(ours)(x) * unit == pytest.approx(slope * unit, rel=1e-5, abs=1e-6)
    assert hessian(ours)(x) * np.outer(unit, unit) == pytest.approx(bend * np.outer(unit, unit), abs=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_the_kernel_agrees_with_plain_autograd(name):
    model = hz.compile(MODELS[name])
    objective = model.to_autograd(table())
    x = objective.start * (1 + 0.02 * np.cos(np.arange(len(objective.names))))
    x = np.where(np.abs(x) < 1e-9, 1e-8 if "spline" in name else 1e-3, x)
    assert_agree(objective.loglik, emitted_loglik(model, objective.names), x)


def test_derivatives_hold_on_a_closed_bound():
    model = hz.compile(MODELS["closed bound"])
    objective = model.to_autograd(table())
    assert objective.bounds[0] == (0, None)
    assert_agree(objective.loglik, emitted_loglik(model, objective.names), np.array([0.0, 400.0]))


def test_a_tail_that_underflows_leaves_the_derivatives_finite():
    model = hz.compile(f"{INTERVALS}\nparam m\nparam s > 0\nS(t) = 1 - exp(-exp((m - t) / s))")
    objective = model.to_autograd(table())
    assert_agree(objective.loglik, emitted_loglik(model, objective.names), np.array([440.0, 60.0]))


def test_the_objective_suits_scipy():
    objective = hz.compile("param rate > 0\nH(t) = rate * t / 365").to_autograd(table())
    cost = lambda x: -objective.loglik(x)  # noqa: E731
    found = minimize(cost, objective.start, jac=grad(cost), bounds=objective.bounds, tol=1e-14)
    assert found.x[0] == pytest.approx(365 * table().event.sum() / table().time.sum(), rel=1e-6)


def test_the_objective_composes_with_other_autograd_code():
    objective = hz.compile("param rate > 0\nH(t) = rate * t").to_autograd(table())
    on_log_scale = lambda z: objective.loglik([anp.exp(z)]) - z**2  # noqa: E731
    assert grad(grad(on_log_scale))(-6.0) == pytest.approx(-np.exp(-6) * table().time.sum() - 2)


def test_values_outside_the_bounds_have_no_likelihood():
    objective = hz.compile(MODELS["mixture"]).to_autograd(table())
    assert np.isfinite(objective.loglik([0.5, 100, 500]))
    assert objective.loglik([0.5, 500, 100]) == objective.loglik([1.5, 100, 500]) == -np.inf
    with pytest.raises(hz.HazardError, match="one value for each"):
        objective.loglik([0.5])

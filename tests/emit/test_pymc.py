"""The emitted PyMC model has the density that was declared. Nothing here is compiled to C."""

from types import SimpleNamespace

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from autograd import value_and_grad
from emit.samples import MODELS, PRIORS, imported, table
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor.compile.mode import Mode
from xarray import DataArray

import hazardlang as hz

PLAIN = Mode(linker="py", optimizer=None)


@pytest.fixture(autouse=True)
def without_c():
    with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"), np.errstate(all="ignore"):
        yield


def by_name(emitted, names, x):
    places = {one: np.array([*map(names.index, one.names)]) for one in emitted.parameters}
    return {one.name: x[k if one.labels else k[0]] for one, k in places.items()}


@pytest.mark.parametrize(
    "name",
    [
        *("lognormal", "gengamma", "every kind of row", "indexed", "spline in time", "pieces", "threshold"),
        *("undefined branch", "causes in intervals", "names"),
    ],
)
def test_the_likelihood_and_its_gradient_are_the_kernel_s(name):
    model = hz.compile(MODELS[name])
    objective, emitted = model.to_autograd(table()), imported(model.emit("pymc")).Model(table())
    x, point = pt.dvector(), objective.start * 1.01 + 1e-8
    loglik = emitted.loglik(by_name(emitted, objective.names, x))
    value, slope = pytensor.function([x], [loglik, pt.grad(loglik, x)], mode=PLAIN)(point)
    expected, expected_slope = value_and_grad(objective.loglik)(point)
    assert value == pytest.approx(expected, rel=1e-7)
    assert slope == pytest.approx(expected_slope, rel=1e-5, abs=1e-6)


def density_of(built, names):
    """From PyMC's unconstrained vector to the named values, and the log density of those values."""
    start, outputs = built.initial_point(), built.replace_rvs_by_values([built[name] for name in names])
    function = pytensor.function(built.value_vars, [built.logp(), *outputs], mode=PLAIN)
    shapes = [start[variable.name].shape for variable in built.value_vars]
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])

    def at(free):
        return function(*map(np.reshape, np.split(free, ends[:-1]), shapes))

    free = 0.3 * np.cos(np.arange(ends[-1])) + np.hstack([start[v.name] for v in built.value_vars])
    jacobian = [np.hstack(at(free + h)[1:]) - np.hstack(at(free - h)[1:]) for h in 1e-5 * np.eye(len(free))]
    logp, *values = at(free)
    return dict(zip(names, values, strict=True)), logp - np.linalg.slogdet(np.array(jacobian) / 2e-5)[1]


@pytest.mark.parametrize("name", PRIORS)
def test_the_posterior_is_the_likelihood_times_the_prior(name):
    source, log_prior = PRIORS[name]
    model = hz.compile(source)
    built = imported(model.emit("pymc")).build_model(table())
    p, density = density_of(built, [*model.checked.declarations])
    objective = model.to_autograd(table())
    x = np.hstack([p[name] for name in dict.fromkeys(name.partition("[")[0] for name in objective.names)])
    assert density == pytest.approx(objective.loglik(x) + log_prior(p), abs=1e-5)


@pytest.mark.parametrize("name", ["gamma frailty", "normal effect"])
def test_default_priors_and_random_effects_are_those_of_to_pymc(name):
    model = hz.compile(MODELS[name])
    names = [*model.checked.declarations]
    p, density = density_of(imported(model.emit("pymc")).build_model(table()), names)
    theirs = remove_value_transforms(model.to_pymc(table()))
    assert density == pytest.approx(theirs.compile_logp(mode=PLAIN)(p), abs=1e-3)


def test_the_variables_have_the_user_s_names_and_labels():
    built = imported(hz.compile(PRIORS["plain"][0]).emit("pymc")).build_model(table())
    assert [variable.name for variable in built.free_RVs] == ["eta", "shape"]
    assert built.coords["eta_term"] == ("Intercept", "arm=B", "arm=C")


def test_sampling_starts_near_the_data_with_no_slope_at_zero():
    module = imported(hz.compile(PRIORS["plain"][0]).emit("pymc"))
    model = module.Model(table())
    built = model.build()
    start = module.initial_point(built, model.parameters, model.rows)
    assert 100 < np.exp(start["eta"][0]) < 1000
    assert np.abs(built.compile_dlogp(mode=PLAIN)(start)).min() > 0


@pytest.mark.parametrize("apart", [0, 1])
def test_chains_that_disagree_are_refused(apart, monkeypatch):
    module = imported(hz.compile("param a ~ Normal(0, 9)\nH(t) = t * exp(a)").emit("pymc"))
    draws = np.random.default_rng(0).normal(-6 + apart * np.arange(4)[:, None], 0.1, (4, 1000))
    idata = SimpleNamespace(posterior={"a": DataArray(draws)}, sample_stats={"diverging": np.zeros(1)})
    sampler = SimpleNamespace(compile_pymc_model=lambda *_, **__: None, sample=lambda *_, **__: idata)
    monkeypatch.setattr(module, "nutpie", sampler)
    if apart:
        with pytest.raises(ArithmeticError, match="cannot be trusted"):
            module.run(table())
    else:
        assert module.run(table()).table.loc["a", "se"] == pytest.approx(0.1, rel=0.05)

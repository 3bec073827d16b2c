"""The sampler's coordinates: exact gradients, exact Jacobians and exact integrals."""

import numpy as np
import pytest
from bayes.table import HIERARCHIES, MODELS, survival_data
from scipy.special import logsumexp

import hazardlang as hz
from hazardlang.targets.pymc.defaults import all_priors
from hazardlang.targets.pymc.geometry import Geometry
from hazardlang.targets.pymc.pilot import fit_pilot
from hazardlang.targets.pymc.terms import add_up

DATA = survival_data(40)
RESHAPED = [
    *HIERARCHIES,
    "piecewise",
    "piecewise in intervals",
    "crossed effects",
    "gamma frailty, late entry",
]


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def pilot_of(source, data=DATA):
    return fit_pilot(*hz.compile(source).bind(data, with_priors=True))


def density_of(source):
    pilot = pilot_of(source)
    return Geometry(pilot, all_priors(pilot)[0]).density(0)


def differences(function, z):
    return np.array([(function(z + step) - function(z - step)) / 2e-5 for step in 1e-5 * np.eye(len(z))])


def declared_density(density, z):
    """The plain log posterior, with a numerical Jacobian and the conjugates summed over a grid."""
    point, moving = density.free(z), np.concatenate([density.dense, density.loose])
    at_peak = total = add_up(density.terms, point)[0]
    grid = np.sinh(np.arange(-7, 2.5, 0.05))
    for position in density.conjugates.positions:
        along = [add_up(density.terms, point + x * (np.arange(len(point)) == position))[0] for x in grid]
        total += logsumexp(along, b=np.hypot(1, grid)) - at_peak
    return total + np.linalg.slogdet(differences(lambda z: density.free(z)[moving], z))[1]


@pytest.mark.parametrize("name", RESHAPED)
def test_a_change_of_coordinates_keeps_the_posterior(name):
    density = density_of(MODELS[name])
    one, other = 0.7 * np.random.default_rng(0).standard_normal((2, density.size))
    assert density(one)[1] == pytest.approx(differences(lambda z: density(z)[0], one), abs=1e-5)
    expected = declared_density(density, one) - declared_density(density, other)
    assert density(one)[0] - density(other)[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "count"),
    [("piecewise", 3), ("gamma rates", 5), ("gamma frailty, late entry", 5), ("piecewise in intervals", 0)],
)
def test_only_true_conjugates_are_integrated_out(name, count):
    assert len(density_of(MODELS[name]).conjugates.positions) == count


def test_a_mode_on_a_corner_is_whitened_by_its_surroundings():
    density = density_of("linear eta: 1 + x + w ~ Laplace(0, 0.01)\nH(t) = t * exp(eta)")
    # The prior all but decides two of the coefficients, and the data the third.
    spreads = np.linalg.svd(density.spread, compute_uv=False)
    assert spreads.min() > 0.005 and spreads.max() < 0.03


def test_default_priors_follow_the_units():
    def defaults(time, x):
        pilot = pilot_of(
            "linear eta: 1 + x\nparam k > 0\nH(t) = (t / exp(eta)) ^ k", {**DATA, "time": time, "x": x}
        )
        return [[*prior.columns.values()] for prior in all_priors(pilot)[0]]

    (centres, widths), shape = defaults(DATA["time"], DATA["x"])
    (moved, scaled), same_shape = defaults(1e4 * DATA["time"], 1e-6 * DATA["x"])
    assert moved - centres == pytest.approx([np.log(1e4), 0], abs=0.1)
    assert scaled / widths == pytest.approx([1, 1e6], rel=0.1)
    assert np.array(same_shape) == pytest.approx(np.array(shape), abs=0.11)

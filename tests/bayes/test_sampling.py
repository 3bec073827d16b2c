"""Whole runs, against posteriors known without MCMC, and the diagnostics against ArviZ."""

from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
import pytest
from bayes.table import MODELS, survival_data
from scipy import stats
from scipy.special import digamma, softmax

import hazardlang as hz
from hazardlang.estimate.posterior import convergence
from hazardlang.targets.pymc import loo, sample, workers
from hazardlang.targets.pymc.chains import Chains

DATA = survival_data(40)
WEIBULL = "param a ~ Normal(0, 2)\nparam k > 0 ~ Gamma(2, 1)\nH(t) = t ^ k * exp(a)"
CONSTANT = "param rate ~ Gamma(2, 3)\nh(t) = rate"
SHORT = {"draws": 100, "tune": 60, "chains": 2}


@pytest.fixture(scope="module")
def weibull():
    return hz.compile(WEIBULL).fit(DATA, "bayes", seed=1)


def test_the_posterior_matches_a_grid(weibull):
    a, k = np.meshgrid(np.linspace(-5, 1, 300), np.linspace(0.3, 3, 300))
    time, event = DATA["time"], DATA["event"]
    loglik = event.sum() * (a + np.log(k)) + (k - 1) * np.log(time[event]).sum()
    loglik -= np.exp(a) * (time ** k[..., None]).sum(axis=-1)
    mass = softmax(loglik + stats.norm(0, 2).logpdf(a) + stats.gamma(2).logpdf(k))
    for name, values in {"a": a, "k": k}.items():
        mean, found = (mass * values).sum(), weibull.params[name]
        spread = np.sqrt((mass * (values - mean) ** 2).sum())
        assert found["estimate"] == pytest.approx(mean, abs=0.08 * spread)
        assert found["se"] == pytest.approx(spread, rel=0.07)
        assert found["rhat"] <= 1.01 and found["ess"] >= 400
    assert weibull.loglik == pytest.approx((mass * loglik).sum(), abs=0.1)
    assert weibull.to_dict()["divergences"] == 0


def test_loo_matches_arviz(weibull):
    theirs, ours = az.loo(weibull.idata, reff=1.0), weibull.result.loo
    elpd, p = (theirs.elpd, theirs.p) if hasattr(theirs, "elpd") else (theirs.elpd_loo, theirs.p_loo)
    assert (ours["elpd"], ours["p"]) == pytest.approx((elpd, p), abs=2e-3)
    # ArviZ 1 divides the variance by n - 1, and ArviZ 0 by n.
    assert ours["se"] * (np.sqrt(40 / 39) if hasattr(theirs, "elpd") else 1) == pytest.approx(
        theirs.se, abs=2e-3
    )


def test_a_heavy_tail_of_weights_is_flagged():
    uniform = (np.arange(4000) + 0.5) / 4000
    _, k = loo.smoothed_elpd(np.outer([0.3, 0.9], np.log(uniform)))
    assert k == pytest.approx([0.3, 0.9], abs=0.03)


def test_convergence_matches_arviz():
    noise = np.random.default_rng(0).standard_normal((4, 501, 3))
    for k in range(1, 501):
        noise[:, k] += np.array([0.9, 0, -0.3]) * noise[:, k - 1]
    noise[0, :, 1] *= 2
    rhat, ess = convergence(np.dstack([noise, np.ones((4, 501))]))
    assert rhat[:3] == pytest.approx([float(az.rhat(noise[..., k])) for k in range(3)], abs=1e-4)
    assert ess[:3] == pytest.approx([float(az.ess(noise[..., k])) for k in range(3)], rel=0.01)
    assert np.isnan([rhat[3], ess[3]]).all()


def test_a_conjugate_baseline_is_drawn_exactly_and_does_not_underflow():
    source = f"period = cut(t, [2, {DATA['time'][DATA['event']].max() + 1e-6}])\n"
    source += "param rate[period] ~ Gamma(0.01, 0.01)\nh(t) = rate[period]"
    logs = hz.compile(source).fit(DATA, "bayes", seed=1).result.draws.reshape(-1, 3)
    events = (DATA["event"] & (DATA["time"] <= 2)).sum()
    first = stats.gamma(0.01 + events, 0, 1 / (0.01 + np.minimum(DATA["time"], 2).sum()))
    assert stats.kstest(np.exp(logs[:, 0]), first.cdf).pvalue > 1e-3
    assert np.isfinite(logs).all() and logs[:, 2].mean() == pytest.approx(digamma(0.01), abs=8)


@pytest.mark.parametrize("role", ["count = n", "cluster = site", "subject = site"])
def test_loo_leaves_out_one_unit(role, monkeypatch):
    monkeypatch.setattr(loo, "_ROWS_AT_ONCE", 7)
    data = {**DATA, "site": np.arange(40) % 20}
    fit = hz.compile(f"observe time = time, event = event, {role}\n{CONSTANT}").fit(data, "bayes", seed=1)
    count = data["n"] if "count" in role else np.ones(20)
    units = np.arange(40) if "count" in role else data["site"]
    events, time = np.bincount(units, data["event"]), np.bincount(units, data["time"])
    shape, rate = 2 + count @ events - events, 3 + count @ time - time
    exact = (
        stats.nbinom.logpmf(events, shape, rate / (rate + time)) - stats.poisson.logpmf(events, time) - time
    )
    assert fit.result.loo["elpd"] == pytest.approx(count @ exact, abs=0.15)
    assert fit.idata["log_likelihood"]["event_time"].shape == (4, 1000, count.sum())


def test_a_row_that_is_left_out_takes_its_own_frailty_with_it():
    source = "param rate ~ Gamma(2, 3)\nrandom u[id] ~ Gamma(0.8, 0.8)\nh(t) = u[id] * rate"
    fit = hz.compile(source).fit(DATA, "bayes", seed=1, chains=2, draws=400, tune=60)
    rates = np.linspace(0.01, 3, 600)
    lomax = stats.lomax(0.8, 0, 0.8 / rates[:, None])
    loglik = np.where(DATA["event"], lomax.logpdf(DATA["time"]), lomax.logsf(DATA["time"]))
    mass = softmax(loglik.sum(axis=1) + stats.gamma(2, 0, 1 / 3).logpdf(rates))
    assert fit.result.pointwise == pytest.approx(-np.log(mass @ np.exp(-loglik)), abs=0.04)
    assert fit.result.loo["high_k"] == 0


@pytest.mark.parametrize(("method", "options"), [("bayes", {"seed": 1}), ("map", {})])
def test_the_units_of_weights_do_not_matter(method, options):
    model = hz.compile(f"observe time = time, event = event, weight = w\n{CONSTANT}")
    small, large = (model.fit({**DATA, "w": DATA["w"] * unit}, method, **options) for unit in (1e-3, 1e3))
    assert small.params["rate"]["se"] == pytest.approx(large.params["rate"]["se"])


def test_a_seed_fixes_the_draws_on_any_number_of_cores(monkeypatch, capfd):
    model = hz.compile(WEIBULL)
    monkeypatch.setattr(workers, "cores", lambda: 2)
    first, other = (model.fit(DATA, "bayes", seed=seed, **SHORT) for seed in (3, 4))
    monkeypatch.setattr(workers, "cores", lambda: 1)
    assert np.array_equal(first.result.draws, model.fit(DATA, "bayes", seed=3, **SHORT).result.draws)
    assert not np.array_equal(first.result.draws, other.result.draws)
    assert any("too few to rely on" in note for note in first.notes)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("source", "code", "message"),
    [
        ("param a ~ Flat()\nparam b ~ Flat()\nH(t) = t * exp(a + b)", 3, "improper"),
        ("linear eta: 1 + spared ~ Flat()\nH(t) = t * exp(eta)", 3, r"improper.*eta\[spared\]"),
        ("param a > 0\nH(t) = a * t + (t > 1)", 1, "jumps"),
        ("param a > 0\nH(t) = exp(-a * t)", 1, "falls"),
    ],
)
def test_no_answer_is_given_where_none_exists(source, code, message):
    with pytest.raises(hz.HazardError, match=message) as raised:
        hz.compile(source).fit({**DATA, "spared": 1.0 * ~DATA["event"]}, "bayes", seed=1)
    assert raised.value.exit_code == code


def test_chains_that_disagree_are_retried_and_then_refused(monkeypatch):
    def stick_one_chain(run, draws, diverging):
        draws[0, :, 1] += 5
        diverging[:] = True

    plans = scripted(monkeypatch, stick_one_chain)
    with pytest.raises(hz.HazardError, match="do not agree on k") as raised:
        hz.compile(WEIBULL).fit(DATA, "bayes", seed=1)
    assert raised.value.exit_code == 3 and plans[1].acceptance > plans[0].acceptance


def scripted(monkeypatch, alter):
    """Stands independent draws in for the sampler's. `alter` spoils a run, and the plans are returned."""
    plans = []

    def run_chains(density, plan, random, doing):
        plans.append(plan)
        draws = 0.1 * random.standard_normal((plan.chains, plan.draws, 2))
        diverging = np.zeros(draws.shape[:2], dtype=bool)
        alter(len(plans), draws, diverging)
        return Chains(draws, draws, {"diverging": diverging})

    monkeypatch.setattr(sample, "run_chains", run_chains)
    return plans


def test_a_report_that_mixes_slowly_lengthens_the_run(monkeypatch):
    def stick_the_difference(run, draws, diverging):
        if run == 1:
            draws[..., 1] = draws[..., 0] + 1e-3 * np.arange(4)[:, None]

    plans = scripted(monkeypatch, stick_the_difference)
    fit = hz.compile(f"{WEIBULL}\nreport gap = log(k) - a").fit(DATA, "bayes", seed=1)
    assert [plan.draws for plan in plans] == [1000, 4000]
    assert fit.reports["gap"].rhat <= 1.01 and fit.reports["gap"].ess >= 400


def test_one_divergence_is_retried_even_after_longer_runs(monkeypatch):
    def slow_then_divergent(run, draws, diverging):
        draws[0] += 0.04 * (run <= 2)
        diverging[0, 0] = 2 < run <= 5

    plans = scripted(monkeypatch, slow_then_divergent)
    fit = hz.compile(WEIBULL).fit(DATA, "bayes", seed=1)
    assert [plan.acceptance for plan in plans] == [0.85, 0.85, 0.85, 0.95, 0.99, 0.998]
    assert fit.to_dict()["divergences"] == 0


def test_too_many_draws_are_refused_at_once():
    with pytest.raises(hz.HazardError, match="limit"):
        hz.compile(WEIBULL).fit(DATA, "bayes", draws=10**8)


def test_the_examples_hazard_ratio_is_about_two():
    examples = Path(__file__).parents[2] / "examples"
    model = hz.load(examples / "bayes/piecewise.haz")
    fit = model.fit(examples / "data/mastectomy.csv", "bayes", seed=1, chains=2, draws=300, tune=100)
    # By quadrature, with the baseline integrated out, the log of the ratio is 0.787 with sd 0.491.
    assert fit.params["effect"]["estimate"] == pytest.approx(0.787, abs=0.1)
    assert fit.params["effect"]["se"] == pytest.approx(0.491, rel=0.15)


@pytest.mark.usefixtures("no_compiler")
def test_the_pymc_model_has_the_users_names_and_draws_event_times():
    model = hz.compile(MODELS["normal frailty, late entry"]).to_pymc(DATA)
    assert [variable.name for variable in model.free_RVs] == ["eta", "k", "sigma", "u"]
    assert model.coords["eta_term"] == ("Intercept", "x") and model.coords["u_level"] == (*"abcde",)
    fixed = pm.do(model, {"eta": np.array([-1.0, 0.5]), "k": 2.0, "u": np.full(5, 0.3)})
    times = pm.draw(fixed["event_time"], 20, random_seed=2)
    hazards = (times**2 - DATA["start"] ** 2) * np.exp(-0.7 + 0.5 * DATA["x"])
    assert stats.kstest(hazards.ravel(), "expon").pvalue > 1e-3


@pytest.mark.usefixtures("no_compiler")
def test_pymc_computes_the_same_pointwise_likelihood(weibull):
    thinned = weibull.idata.isel(draw=[0, 1, 2, 3, 4])
    model = hz.compile(WEIBULL).to_pymc(DATA)
    found = pm.compute_log_likelihood(thinned, model=model, extend_inferencedata=False, progressbar=False)
    assert found["event_time"].values == pytest.approx(thinned["log_likelihood"]["event_time"].values)

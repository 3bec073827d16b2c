"""One table of models, with every family, kind of row, feature and prior, and data that suits them all."""

import numpy as np


def survival_data(size=60, seed=0):
    random = np.random.default_rng(seed)
    x, site = random.normal(size=size), random.integers(5, size=size)
    time = 3 * random.weibull(1.4, size) * np.exp(-0.3 * x + 0.3 * np.sin(site)) + 0.02
    event, coding = random.random(size) < 0.75, np.arange(size) % 4
    return {
        "time": time,
        "event": event,
        "x": x,
        "site": np.array([*"abcde"])[site],
        "ward": np.array([*"pqr"])[np.arange(size) % 3],
        "arm": np.array([*"AB"])[random.integers(2, size=size)],
        "start": time * random.random(size) * (np.arange(size) % 3 > 0) * 0.8,
        "low": time * np.array([1, 0, 0.7, 1])[coding],
        "high": time * np.array([1, 1, 1.2, np.inf])[coding],
        "limit": time * (1.3 + random.random(size)),
        "n": random.integers(1, 4, size),
        "w": 5 + 10 * random.random(size),
        "rate0": 0.05 * random.random(size),
        "why": np.array(["relapse", "death"])[random.integers(2, size=size)],
        "id": np.arange(size),
    }


EXACT = "observe time = time, event = event"
ENTRY = EXACT + ", entry = start"
INTERVALS = "observe lower = low, upper = high"
EVERY_ROW = (
    INTERVALS + ", entry = 0.5 * start * (low > 0), until = ifelse(id < 20 and low < 1, 4 * limit, 1 / 0)"
)
ETA = "linear eta: 1 + x ~ Normal(0, 3)"
K = "param k > 0 ~ LogNormal(0, 1)"
WEIBULL = f"{ETA}; {K}; H(t) = t ^ k * exp(eta)"
SIGMA = "param sigma > 0 ~ HalfNormal(1)"
Q, P = "param Q ~ Normal(0, 1)", "param P > 0 ~ Exponential(1)"
FRAILTY = f"{ETA}; {K}; {SIGMA}; random u[site] ~ Normal(0, sigma)"
GAMMA_FRAILTY = f"{ETA}; {K}; param theta > 0 ~ Exponential(2); random u[site] ~ Gamma(1 / theta, 1 / theta)"
PIECES = "period = cut(t, [1, 2.5]); param rate[period] > 0 ~ Gamma(0.1, 0.1); param b ~ Normal(0, 1)"

FAMILIES = {
    "exponential": f"{ETA}; H(t) = exponential.H(t, exp(eta))",
    "weibull": f"{ETA}; {K}; H(t) = weibull.H(t, exp(eta), k)",
    "lognormal": f"{ETA}; {K}; H(t) = lognormal.H(t, eta, k)",
    "loglogistic": f"{ETA}; {K}; H(t) = loglogistic.H(t, exp(eta), k)",
    "gompertz": f"{ETA}; {Q}; H(t) = gompertz.H(t, exp(eta), Q)",
    "gamma": f"{ETA}; {K}; H(t) = gamma.H(t, exp(eta), k)",
    "gengamma": f"{ETA}; {K}; {Q}; H(t) = gengamma.H(t, eta, k, Q)",
    "genf": f"{ETA}; {K}; {Q}; {P}; H(t) = genf.H(t, eta, k, Q, P)",
}

FEATURES = {
    "count": f"{EXACT}, count = n; {WEIBULL}",
    "weight and cluster": f"{EXACT}, weight = w, cluster = site; {WEIBULL}",
    "background": f"{EXACT}, background = rate0; {WEIBULL}",
    "right truncation": f"observe time = time, event = 1, until = limit; {WEIBULL}",
    "competing risks": f'{EXACT}, cause = why; {ETA}; {K}; {P}; H["relapse"](t) = t ^ k * exp(eta); '
    'h["death"](t) = P',
    "competing risks in intervals": f"{INTERVALS}, cause = why; {ETA}; {K}; {P}; "
    'H["relapse"](t) = t ^ k * exp(eta); h["death"](t) = P',
    "piecewise": f"{ENTRY}; {PIECES}; h(t) = rate[period] * exp(b * x)",
    "piecewise in intervals": f"{INTERVALS}; {PIECES}; h(t) = rate[period] * exp(b * x)",
    "quadrature": f"{ENTRY}; {ETA}; {K}; h(t) = exp(eta) * t ^ (k - 1) / (1 + t)",
    "varying effect": f"{EXACT}; linear eta: 1 + spline(log(t), df = 2) + arm + x:t ~ Normal(0, 3); "
    "h(t) = exp(eta)",
    "spline": f"{EXACT}; linear eta: 1 + spline(log(t), df = 3) + x; H(t) = exp(eta)",
    "cure": f"{EXACT}; {ETA}; {K}; param cured in (0, 1) ~ Beta(1, 3); "
    "S(t) = cured + (1 - cured) * weibull.S(t, exp(eta), k)",
    "threshold": f"{EXACT}; {ETA}; param k > 2 ~ LogNormal(1, 0.3); param delay in (0, min(t)); "
    "H(t) = weibull.H(t - delay, exp(eta), k)",
    "undefined branch": f"{EXACT}; {ETA}; {K}; "
    "H(t) = t * exp(eta + ifelse(x > 0, sqrt(k * x), ifelse(x < -1, log(-k * x), 0)))",
    "moving kink": f"{EXACT}; {ETA}; {Q}; param bend in (1, 3); h(t) = exp(eta + Q * min(t, bend))",
    "normal frailty": f"{EXACT}; {FRAILTY}; H(t) = t ^ k * exp(eta + u[site])",
    "normal frailty, late entry": f"{ENTRY}, subject = id; {FRAILTY}; H(t) = t ^ k * exp(eta + u[site])",
    "gamma frailty, late entry": f"{ENTRY}, subject = id; {GAMMA_FRAILTY}; H(t) = u[site] * t ^ k * exp(eta)",
    "random scale, late entry": f"{ENTRY}, subject = id; {FRAILTY}; "
    "H(t) = loglogistic.H(t, exp(eta + u[site]), k)",
    "frailty, truncated": f"observe time = time, event = 1, until = limit; {FRAILTY}; "
    "H(t) = t ^ k * exp(eta + u[site])",
    "laplace, late entry": f"{ENTRY}, subject = id; {FRAILTY.replace('Normal(0, s', 'Laplace(0, s')}; "
    "H(t) = t ^ k * exp(eta + u[site])",
    "crossed effects": f"{EXACT}; {FRAILTY}; {P}; random v[ward] ~ Normal(0, P); "
    "H(t) = t ^ k * exp(eta + u[site] + v[ward])",
}

_RATE = "H(t) = t * exp(a)"
_BY_SITE = "H(t) = t * exp(a[site])"
HIERARCHIES = {
    "few groups": f"{EXACT}; {Q}; {SIGMA}; param a[site] ~ Normal(Q, sigma); {_BY_SITE}",
    "heavy tails": f"{EXACT}; {Q}; {SIGMA}; param a[site] ~ StudentT(4, Q, sigma); {_BY_SITE}",
    "cut groups": f"{EXACT}; {Q}; {SIGMA}; param a[site] > 0 ~ Normal(Q, sigma); h(t) = a[site]",
    "local scales": f"{EXACT}; param s[site] > 0 ~ Gamma(3, 3); "
    f"param a[site] ~ Normal(0, s[site]); {_BY_SITE}",
    "ridge": f"{EXACT}; {SIGMA}; linear a: 1 + x + arm + site ~ Normal(0, sigma); "
    f'a["Intercept"] ~ Cauchy(0, 5); {_RATE}',
    "walk": f"{EXACT}; {SIGMA}; period = cut(t, every = 1); "
    "param a[period] ~ RandomWalk(sigma, first = Normal(-1, 2)); h(t) = exp(a[period])",
    "bounded walk": f"{EXACT}; {SIGMA}; period = cut(t, [1, 2]); param a[period] > 0 ~ RandomWalk(sigma); "
    "h(t) = a[period]",
    "gamma rates": f"{EXACT}; {K}; {P}; param a[site] ~ Gamma(k, P); H(t) = a[site] * t",
    "cut to a parameter": f"{EXACT}; {Q}; {SIGMA}; param a < Q ~ Normal(-1, sigma); {_RATE}",
    "defaults": f"{EXACT}; linear eta: 1 + x + arm; param k > 0.1; param c >= 0; param sigma > 0; "
    "random u[site] ~ Normal(0, sigma); H(t) = c * t + t ^ k * exp(eta + u[site])",
    "flat": f"{EXACT}; param a ~ Flat(); param k > 0 ~ Flat(); H(t) = t ^ k * exp(a)",
}

MODELS = {
    name: text.replace("; ", "\n")
    for name, text in {
        **{name: f"{EVERY_ROW}; {text}" for name, text in FAMILIES.items()},
        **FEATURES,
        **HIERARCHIES,
    }.items()
}

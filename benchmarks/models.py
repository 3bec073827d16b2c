"""The models that are timed, written out by hand as a user would."""

from simulated import terms

TERMS = " + ".join(terms())


def weibull(predictor: str = TERMS) -> str:
    return f"linear eta: 1 + {predictor}\nparam shape > 0\nH(t) = (t / exp(eta)) ^ shape\n"


WEIBULL = weibull()
INTERVALS = WEIBULL + "observe lower = lower, upper = upper\n"
CURE = f"""
linear eta: 1 + {TERMS}
linear odds: 1 + {TERMS}
param shape > 0
S(t) = expit(odds) + (1 - expit(odds)) * exp(-(t / exp(eta)) ^ shape)
"""
ROYSTON_PARMAR = f"linear s: 1 + spline(log(t), df = 4) + {TERMS}\nH(t) = exp(s)\n"
GENERALISED_GAMMA = f"linear mu: 1 + {TERMS}\nparam sigma > 0\nparam Q\nH(t) = gengamma.H(t, mu, sigma, Q)\n"
LOG_HAZARD_SPLINE = f"linear s: 1 + spline(log(t), df = 4) + {TERMS}\nh(t) = exp(s)\n"
GAMMA_FRAILTY = f"""
linear eta: 1 + {TERMS}
param shape > 0
param k > 0
random z[group] ~ Gamma(k, k)
H(t) = z[group] * (t / exp(eta)) ^ shape
"""
NORMAL_FRAILTY = f"""
linear eta: 1 + {TERMS}
param shape > 0
param sigma > 0
random u[group] ~ Normal(0, sigma)
H(t) = exp(u[group]) * (t / exp(eta)) ^ shape
"""


def piecewise(pieces: int) -> str:
    """Equal pieces up to time 15, after which the last carries on."""
    edges = ", ".join(f"{15 * k / pieces:.6g}" for k in range(1, pieces))
    return f"""
piece = cut(t, [{edges}])
param rate[piece] > 0
linear eta: 0 + {TERMS}
h(t) = rate[piece] * exp(eta)
"""

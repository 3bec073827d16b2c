"""The names that the language gives a meaning, and what to write for those of other languages."""

from __future__ import annotations

import math

from hazardlang.ir.functions import FUNCTIONS

SUMMARIES = ("min", "max", "mean", "median", "sd")
CURVES = ("S", "H", "h", "F", "rmst", "quantile")
CONSTANTS = {
    **dict.fromkeys(["inf", "Inf"], math.inf),
    **dict.fromkeys(["true", "True", "TRUE"], 1.0),
    **dict.fromkeys(["false", "False", "FALSE"], 0.0),
}
BUILT_IN = frozenset(
    [*(name for name, entry in FUNCTIONS.items() if entry.public), *SUMMARIES, "cut", "factor", "spline"]
)

_INSTEAD = {
    "ln": "write `log(x)`, the natural logarithm",
    "log10": "write `log(x) / log(10)`",
    "log2": "write `log(x) / log(2)`",
    "pow power": "write `x ^ y`",
    "C as.factor categorical Categorical": "write `factor(x)`",
    "relevel": 'write `factor(x, ref = "A")`',
    "I": "brackets alone are enough, as in `(age ^ 2)`",
    "c": "write a list in square brackets, as in `[30, 90]`",
    "ns bs rcs cr s pspline": "write `spline(x, df = 4)`",
    "poly": "write each power as a term, as in `x + (x ^ 2)`",
    "scale standardize center": "write `((x - mean(x)) / sd(x))`",
    "offset": "add the offset where the predictor is used, as in `exp(eta + log(exposure))`",
    "strata": "give each stratum its own parameter, as in `param shape[site] > 0`",
    "frailty": "declare `random u[site] ~ Normal(0, sigma)`",
    "cluster": "add `cluster = id` to `observe`",
    "Surv": "write `observe time = ..., event = ...`",
    "pnorm norm.cdf ndtr": "write `Phi(z)`",
    "plogis sigmoid logistic inv_logit invlogit": "write `expit(x)`",
    "qlogis": "write `logit(p)`",
    "pmin minimum fmin": "write `min(a, b)`",
    "pmax maximum fmax": "write `max(a, b)`",
    "where if if_else": "write `ifelse(test, yes, no)`",
    "gammaln": "write `lgamma(x)`",
    "std": "write `sd(x)`",
    "var": "write `sd(x) ^ 2`",
    "as.numeric as.integer int float": "leave it out: a comparison is already worth 0 or 1",
    "is.na isna isnan": "rows with missing values are refused, or left out by `--drop-missing`",
}
FOREIGN_FUNCTIONS = {name: mend for names, mend in _INSTEAD.items() for name in names.split()}

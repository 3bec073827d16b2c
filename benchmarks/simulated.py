"""Seeded data. Each table has `time`, `event` and covariates x1, x2, ..., of which every second is binary."""

from __future__ import annotations

import numpy as np
import pandas as pd


def terms(count: int = 10) -> list[str]:
    return [f"x{k}" for k in range(1, count + 1)]


def _covariates(rows: int, count: int = 10) -> tuple[np.random.Generator, dict[str, np.ndarray], np.ndarray]:
    random, columns, predictor = np.random.default_rng(rows + count), {}, np.zeros(rows)
    for k, name in enumerate(terms(count)):
        columns[name] = random.integers(2, size=rows).astype(float) if k % 2 else random.normal(size=rows)
        predictor += 0.7 * np.cos(k) / count**0.5 * columns[name]
    return random, columns, predictor


def _censored(
    random: np.random.Generator, columns: dict[str, np.ndarray], latent: np.ndarray
) -> pd.DataFrame:
    limit = random.uniform(1, 30, len(latent))
    outcome = {"time": np.minimum(latent, limit), "event": (latent <= limit).astype(float)}
    return pd.DataFrame(outcome | columns, copy=False)


def weibull(rows: int, count: int = 10) -> pd.DataFrame:
    random, columns, predictor = _covariates(rows, count)
    return _censored(random, columns, 10 * np.exp(predictor) * random.weibull(1.4, rows))


def wide(rows: int) -> pd.DataFrame:
    return weibull(rows, 200)


def cured(rows: int) -> pd.DataFrame:
    random, columns, predictor = _covariates(rows)
    latent = 4 * np.exp(predictor) * random.weibull(1.4, rows)
    is_cured = random.random(rows) < 1 / (1 + np.exp(1 - 0.5 * columns["x1"]))
    return _censored(random, columns, np.where(is_cured, np.inf, latent))


def generalised_gamma(rows: int) -> pd.DataFrame:
    random, columns, predictor = _covariates(rows)
    return _censored(random, columns, 5 * np.exp(predictor) * random.gamma(2.5, size=rows) ** 0.7)


def inspected(rows: int) -> pd.DataFrame:
    """Seen only at whole times. An empty `lower` or `upper` is an open end."""
    frame = weibull(rows)
    lower, upper = np.floor(frame.time), np.ceil(frame.time)
    return frame.assign(lower=lower.where(lower > 0), upper=upper.where(frame.event == 1))


def grouped(rows: int) -> pd.DataFrame:
    """Groups of 20 that share a gamma frailty."""
    random, columns, predictor = _covariates(rows)
    group = np.arange(rows) // 20
    frailty = random.gamma(2, 0.5, group[-1] + 1)[group]
    latent = 10 * np.exp(predictor) * random.weibull(1.4, rows) / frailty ** (1 / 1.4)
    return _censored(random, columns | {"group": group}, latent)


def many_sites(rows: int) -> pd.DataFrame:
    """A site for every 100 rows."""
    return weibull(rows).assign(site=[f"s{k % (rows // 100):04}" for k in range(rows)])

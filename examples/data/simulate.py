"""Writes the simulated tables beside this file: `python examples/data/simulate.py`.

Each function states the true parameters, and draws its times without hazardlang.
"""

import csv
from pathlib import Path

import numpy as np
from scipy.special import expit, ndtr

SEED = 1


def invert(cumulative, targets, latest):
    """The times at which a cumulative hazard reaches its targets, or infinity if not by `latest`."""
    low, high = np.zeros_like(targets), np.full_like(targets, latest)
    for _ in range(60):
        middle = (low + high) / 2
        early = cumulative(middle) < targets
        low, high = np.where(early, middle, low), np.where(early, high, middle)
    return np.where(high < latest, high, np.inf)


def follow(times, ends, digits):
    """The time observed, rounded up so that none is 0, and whether it was an event."""
    return np.ceil(np.minimum(times, ends) * 10**digits) / 10**digits, (times <= ends).astype(int)


def bearings(rng, n=120):
    hours, failed = follow(400 + 900 * rng.weibull(2.6, n), 1600, 1)
    return {"hours": hours, "failed": failed}


def pumps(rng, n=200):
    load, vibration = rng.integers(40, 101, n), rng.gamma(6, 0.5, n).round(1)
    seal = rng.choice(["gland", "mechanical"], n)
    scale = np.exp(8 - 0.015 * load - 0.2 * vibration + 0.5 * (seal == "mechanical"))
    days, failed = follow(scale * rng.weibull(1.7, n), rng.uniform(400, 1500, n), 0)
    return {"days": days, "failed": failed, "load": load, "vibration": vibration, "seal": seal}


def remission(rng, n=300):
    arm = rng.choice(["control", "treated"], n)
    cured = rng.random(n) < expit(-0.8 + 0.9 * (arm == "treated"))
    months, relapsed = follow(np.where(cured, np.inf, 14 * rng.weibull(1.5, n)), rng.uniform(24, 84, n), 1)
    return {"months": months, "relapsed": relapsed, "arm": arm}


def policies(rng, n=1000):
    age_in, smoker = rng.integers(25, 76, n), rng.choice(["no", "yes"], n, p=[0.7, 0.3])
    level = np.exp(-11 + 0.7 * (smoker == "yes"))

    def cumulative(age):
        return 0.004 * age + level * np.exp(0.105 * age) / 0.105

    death = invert(cumulative, cumulative(age_in) + rng.exponential(size=n), 130)
    age_out, died = follow(death, age_in + rng.uniform(15, 35, n), 2)
    return {"age_in": age_in, "age_out": age_out, "died": died, "smoker": smoker}


def drives(rng, n=400):
    first = np.minimum(400_000 * rng.weibull(0.5, n), 45_000 * rng.weibull(5, n))
    hours, failed = follow(first, 50_000, 0)
    return {"hours": hours, "failed": failed}


def subscribers(rng, n=800):
    plan = rng.choice(["basic", "premium"], n)
    level = np.exp(-5.2 - 0.5 * (plan == "premium"))

    def cumulative(day):
        return level * day**0.7 / 0.7 + 0.015 * 10 * np.sqrt(2 * np.pi) * ndtr((day - 365) / 10)

    days, cancelled = follow(invert(cumulative, rng.exponential(size=n), 700), rng.uniform(200, 700, n), 0)
    return {"days": days, "cancelled": cancelled, "plan": plan}


def vaccine(rng, n=1000):
    vaccinated, grid = np.arange(n) % 2, np.linspace(0, 540, 5401)
    protected = np.cumsum(0.002 * np.exp(-2.5 * 0.5 ** (grid / 120))) * 0.1

    def cumulative(day):
        return np.where(vaccinated, np.interp(day, grid, protected), 0.002 * day)

    days, infected = follow(invert(cumulative, rng.exponential(size=n), 540), 540, 0)
    return {"days": days, "infected": infected, "vaccinated": vaccinated}


def spells(rng, frailty):
    """An engine's start, stop, event and load in each spell: none, if it fails before it is first seen."""
    loads, entry = rng.uniform(0, 1, 2).round(2), rng.integers(0, 20) / 10
    change, end = entry + 3, entry + 7

    def cumulative(years):
        before, total = (0.04 * t + 0.004 * t**3 / 3 for t in (np.minimum(years, change), years))
        return frailty * (np.exp(0.8 * loads[0]) * before + np.exp(0.8 * loads[1]) * (total - before))

    (stop,), (failed,) = follow(invert(cumulative, rng.exponential(size=1), end), end, 2)
    if stop > change:
        return [(entry, change, 0, loads[0]), (change, stop, failed, loads[1])]
    return [(entry, stop, failed, loads[0])] if stop > entry else []


def fleet(rng, depots=30):
    """A depot is recorded only if all ten of its engines run until they are first seen."""
    rows, depot = [], 1
    while depot <= depots:
        frailty = np.exp(rng.normal(0, 0.6))
        engines = {100 * depot + number: spells(rng, frailty) for number in range(10)}
        if all(engines.values()):
            rows += [(depot, engine, *spell) for engine in engines for spell in engines[engine]]
            depot += 1
    names = ["depot", "engine", "start", "stop", "failed", "load"]
    return dict(zip(names, zip(*rows, strict=True), strict=True))


def loans(rng, n=500):
    score = rng.normal(680, 50, n).round()
    default = np.exp(-2 + 0.01 * score) * rng.weibull(1.3, n)
    repaid = np.exp(6.4 - 0.004 * score + rng.logistic(size=n) / 2)
    months, ended = follow(np.minimum(default, repaid), rng.uniform(24, 60, n), 1)
    outcome = np.where(ended, np.where(default < repaid, "default", "repaid"), "open")
    return {"months": months, "outcome": outcome, "score": score}


def inspections(rng, n=240):
    looks = [180, 360, 600, 900, 1200, 1500, 1800]
    welds = np.bincount(np.searchsorted(looks, 1700 * rng.weibull(1.6, n)))
    return {"last_sound": [0, *looks], "found_cracked": [*looks, ""], "welds": welds}


def registry(rng, n=600):
    age, stage = rng.integers(50, 86, n), rng.choice(["local", "spread"], n)
    cancer = (rng.exponential(size=n) / np.exp(-2.5 + 1.3 * (stage == "spread"))) ** (1 / 0.8)
    at_diagnosis = np.exp(-10.5 + 0.095 * age)
    other = np.log1p(0.095 * rng.exponential(size=n) / at_diagnosis) / 0.095
    years, died = follow(np.minimum(cancer, other), 10, 2)
    expected = (at_diagnosis * np.exp(0.095 * years)).round(5)
    return {"years": years, "died": died, "stage": stage, "age": age, "expected": expected}


TABLES = [
    bearings,
    pumps,
    remission,
    policies,
    drives,
    subscribers,
    vaccine,
    fleet,
    loans,
    inspections,
    registry,
]

if __name__ == "__main__":
    for number, table in enumerate(TABLES):
        columns = table(np.random.default_rng([SEED, number]))
        with Path(__file__).with_name(f"{table.__name__}.csv").open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(columns)
            for row in zip(*columns.values(), strict=True):
                writer.writerow(cell if isinstance(cell, str) else f"{cell:.8g}" for cell in row)

"""Simulates the tutorials' three tables into the current folder. None describes anything real."""

import csv
from pathlib import Path

import numpy as np


def write(name, **columns):
    with Path(name).open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(columns)
        table.writerows(zip(*columns.values(), strict=True))


def trial(random, size=480):
    """Log-logistic times with medians of 14 and 21 months, and 24 to 36 months of follow-up."""
    arm = np.repeat(["control", "treated"], size // 2)
    death = np.where(arm == "treated", 21, 14) * np.exp(random.logistic(size=size) / 1.6)
    closed = random.uniform(24, 36, size)
    write("trial.csv", arm=arm, months=np.minimum(death, closed).round(2), died=(death <= closed) * 1)


def capacitors(random, size=120):
    """Weibull lives of shape 2.2 under Arrhenius's law at 0.7 eV, inspected until 3,000 hours."""
    inspections = np.array([0, 100, 250, 500, 750, 1000, 1500, 2000, 2500, 3000])
    rows = []
    for celsius in (105, 125, 145):
        scale = 1800 * np.exp(0.7 * 11604.518 * (1 / (celsius + 273.15) - 1 / 398.15))
        found = np.bincount(np.searchsorted(inspections, scale * random.weibull(2.2, size // 3)) - 1)
        for k in np.flatnonzero(found):
            rows.append((celsius, inspections[k], [*inspections, ""][k + 1], found[k]))
    write(
        "capacitors.csv",
        **dict(zip(["celsius", "passed", "failed", "units"], zip(*rows, strict=True), strict=True)),
    )


def customers(random, size=900):
    """A hazard that falls in steps with tenure, for sign-ups spread over two years."""
    plan = random.choice(["basic", "plus", "team"], size, p=[0.5, 0.3, 0.2])
    tickets = random.poisson(1.2, size)
    risk = np.exp(np.select([plan == "plus", plan == "team"], [-0.4, -0.9]) + 0.2 * tickets)
    edges, rates = np.array([0, 30, 90, 365, 1e6]), np.array([0.005, 0.002, 0.001, 0.0007])
    cumulative = np.append(0, np.cumsum(rates * np.diff(edges)))
    stay = np.ceil(np.interp(random.exponential(size=size) / risk, cumulative, edges)).astype(int)
    known = random.integers(1, 731, size)
    names = [f"C{k:04}" for k in range(1, size + 1)]
    days, left = np.minimum(stay, known), np.where(stay <= known, "yes", "no")
    write("customers.csv", customer=names, plan=plan, tickets=tickets, days=days, left=left)
    current = np.flatnonzero(left == "no")[:5]
    write(
        "current.csv",
        customer=np.array(names)[current],
        plan=plan[current],
        tickets=tickets[current],
        days=days[current],
    )


if __name__ == "__main__":
    for seed, simulate in enumerate([trial, capacitors, customers]):
        simulate(np.random.default_rng(seed))

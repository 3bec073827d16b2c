"""What a contender is, and how it is timed."""

from __future__ import annotations

import gc
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

PATIENCE = 150  # seconds, for another process


class UnavailableError(Exception):
    """A peer gave no answer. The message goes in the table."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    loglik: float | None = None


@dataclass
class Trial:
    """One workload's data. Work is repeated `repeats` times, or until it has used `budget` seconds."""

    frame: pd.DataFrame
    folder: Path
    repeats: int
    budget: float

    @cached_property
    def csv(self) -> Path:
        self.frame.to_csv(self.folder / "data.csv", index=False)
        return self.folder / "data.csv"

    def best(self, work: Callable[[], float | None]) -> Timing:
        """`work` returns the log-likelihood, if it has one."""
        times: list[float] = []
        gc.collect()
        while len(times) < self.repeats and sum(times) < self.budget:
            began = time.perf_counter()
            loglik = work()
            times.append(time.perf_counter() - began)
        return Timing(min(times), loglik)


Contender = Callable[[Trial], Timing]


def output_of(command: Sequence[object]) -> str:
    try:
        done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        raise UnavailableError(f"no answer in {PATIENCE} s") from None
    if done.returncode:
        raise UnavailableError("failed: " + " ".join(done.stderr.split())[-160:])
    return done.stdout

"""hazardlang's side of each workload. A model is compiled before the clock starts, except by the command."""

from __future__ import annotations

import json
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import Any

from models import TERMS
from timing import Contender, Timing, Trial, output_of

import hazardlang as hz

_COMMAND = Path(sysconfig.get_path("scripts"), "hazardlang")


def fit(source: str, **options: Any) -> Contender:
    """`fit` works out the standard errors and intervals before it returns."""

    def contender(trial: Trial) -> Timing:
        model = hz.compile(source)
        return trial.best(lambda: model.fit(trial.frame, **options).loglik)

    return contender


def after_fit(source: str, ask: Callable[[hz.Fit, Trial], object]) -> Contender:
    def contender(trial: Trial) -> Timing:
        fitted = hz.compile(source).fit(trial.frame)

        def work() -> None:
            ask(fitted, trial)

        return trial.best(work)

    return contender


def command(name: str, source: str) -> Contender:
    def contender(trial: Trial) -> Timing:
        (model := trial.folder / "model.haz").write_text(source)
        line = [_COMMAND, name, model, trial.csv]
        # The untimed run warms the file cache, and gives the log-likelihood in full.
        warm = output_of([*line, "--json"] if name == "run" else line)
        loglik = json.loads(warm)["loglik"] if name == "run" else None

        def work() -> float | None:
            output_of(line)
            return loglik

        return trial.best(work)

    return contender


def compare_standard(trial: Trial) -> Timing:
    def work() -> None:
        hz.compare(trial.frame, standard=f"1 + {TERMS}")

    return trial.best(work)


def peak_memory(rows: int) -> tuple[float, int, int]:
    """Seconds for a fit, the peak bytes of a fresh process that holds the data, and the data's own bytes."""
    seconds, peak, columns = output_of([sys.executable, Path(__file__).with_name("memory.py"), rows]).split()
    return float(seconds), int(peak), int(columns)

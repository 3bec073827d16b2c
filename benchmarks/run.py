"""Times hazardlang beside its peers on simulated data, and prints one Markdown table.

Name some workloads, or the start of their names, to run only those. R is `Rscript` on PATH, or $RSCRIPT.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

# These settings slow a run down, and take effect only when a process starts.
_HANDICAPS = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"}
if _HANDICAPS & os.environ.keys():
    os.execve(sys.executable, sys.orig_argv, {k: v for k, v in os.environ.items() if k not in _HANDICAPS})

from ours import peak_memory  # noqa: E402
from timing import Contender, Timing, Trial, UnavailableError  # noqa: E402
from workloads import WORKLOADS, Workload  # noqa: E402

_HEADER = ["work", "rows", "hazardlang", "peer", "its time", "ratio", "target", "log-likelihood"]
_MEMORY_ROWS, _MEMORY_TARGET = 10_000_000, 3
_QUICK_SHARE = 50


def main() -> int:
    keys = [*(workload.key for workload in WORKLOADS), "memory"]
    parser = argparse.ArgumentParser(description=__doc__, epilog="workloads: " + ", ".join(keys))
    parser.add_argument("names", nargs="*", metavar="WORKLOAD")
    parser.add_argument(
        "--quick", action="store_true", help="one run on a fiftieth of the rows, with no targets"
    )
    parser.add_argument("--no-peers", action="store_true", help="time only hazardlang")
    options = parser.parse_args()
    for name in options.names:
        if not any(key.startswith(name) for key in keys):
            parser.error(f"no workload starts with {name!r}: choose from {', '.join(keys)}")
    chosen = [key for key in keys if key.startswith(tuple(options.names or [""]))]
    _print(_HEADER)
    _print(["---", "--:", "--:", "---", "--:", "--:", "---", "---"])
    # A child's peak memory starts at its parent's, so it is measured while this process is still small.
    memory, failed = "memory" in chosen and _memory_line(options.quick), False
    for workload in WORKLOADS:
        if workload.key in chosen:
            for line in _lines(workload, options.quick, not options.no_peers):
                failed |= line[2].startswith("failed")
                _print(line)
    if memory:
        _print(memory)
    return int(failed)


def _print(cells: list[str]) -> None:
    padded = [cell.replace("|", "/") for cell in cells] + [""] * (len(_HEADER) - len(cells))
    print("| " + " | ".join(padded) + " |", flush=True)


def _lines(workload: Workload, quick: bool, with_peers: bool) -> Iterator[list[str]]:
    rows = max(workload.least, workload.rows // _QUICK_SHARE) if quick else workload.rows
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(workload.data(rows), Path(folder), repeats=1 if quick else 30, budget=3)
        own = _attempt(workload.ours, trial)
        start = [workload.title, f"{rows:,}", own if isinstance(own, str) else _spell(own.seconds)]
        if isinstance(own, str) or not (with_peers and workload.peers):
            yield start
            return
        for name, contender in workload.peers.items():
            with warnings.catch_warnings(action="ignore"):
                peer = _attempt(contender, trial)
            if isinstance(peer, str):
                yield [*start, name, peer]
                continue
            ratio, target = peer.seconds / own.seconds, None if quick else workload.target
            verdict = "" if target is None else f"{target:g}x, {'met' if ratio >= target else 'MISSED'}"
            yield [*start, name, _spell(peer.seconds), f"{ratio:,.1f}x", verdict, _judge(own, peer)]


def _attempt(contender: Contender, trial: Trial) -> Timing | str:
    try:
        return contender(trial)
    except ModuleNotFoundError as error:
        return f"not installed: {error.name}"
    except UnavailableError as error:
        return str(error)
    except Exception as error:  # a peer may raise anything, and the other rows are still wanted
        return f"failed: {type(error).__name__}: {' '.join(str(error).split())[:160]}"


def _judge(own: Timing, peer: Timing) -> str:
    if own.loglik is None or peer.loglik is None:
        return ""
    lead = own.loglik - peer.loglik
    if abs(lead) < 1e-6 + 1e-11 * abs(own.loglik):
        return "equal"
    return f"higher by {lead:.2g}" if lead > 0 else f"LOWER by {-lead:.2g}"


def _memory_line(quick: bool) -> list[str]:
    rows = _MEMORY_ROWS // (_QUICK_SHARE if quick else 1)
    seconds, peak, columns = peak_memory(rows)
    met = "met" if peak < _MEMORY_TARGET * columns else "MISSED"
    return [
        "Weibull, peak memory of the process",
        f"{rows:,}",
        f"{peak / 1e6:,.0f} MB, in {_spell(seconds)}",
        "the columns in use",
        f"{columns / 1e6:,.0f} MB",
        f"{peak / columns:.2f}x the columns",
        "" if quick else f"under {_MEMORY_TARGET}x, {met}",
    ]


def _spell(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


if __name__ == "__main__":
    sys.exit(main())

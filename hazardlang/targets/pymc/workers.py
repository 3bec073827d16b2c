"""Running jobs side by side in forked processes, as threads would only queue for the interpreter."""

from __future__ import annotations

import multiprocessing
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from hazardlang.estimate.objective import cores

_Result = TypeVar("_Result")
Report = Callable[[float], None]  # takes the share of the work that is done
Job = Callable[[Report], _Result]


def run_jobs(jobs: Sequence[Job[_Result]], report: Report) -> list[_Result]:
    """The results are the same with any number of cores. Ctrl-C ends every worker."""
    shares = [0.0] * len(jobs)

    def note(k: int, share: float) -> None:
        shares[k] = share
        report(sum(shares) / len(jobs))

    # Elsewhere forking is unsafe or missing, and a daemon may not have children.
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    count = min(cores(), len(jobs)) if can_fork else 1
    if count == 1:
        return [job(partial(note, k)) for k, job in enumerate(jobs)]

    context, results = multiprocessing.get_context("fork"), dict[int, _Result]()
    workers, pipes = [], []
    try:
        for first in range(count):
            ours, theirs = context.Pipe(duplex=False)
            pipes.append(ours)
            worker = context.Process(target=_work, args=(jobs, first, count, theirs, pipes), daemon=True)
            with warnings.catch_warnings():
                # The threads that Python warns of are the idle pools of BLAS and Arrow, which expect forks.
                warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
                worker.start()
            workers.append(worker)
            theirs.close()
        while pipes:
            for pipe in [pipe for ready in [wait(pipes)] for pipe in pipes if pipe in ready]:
                try:
                    kind, k, content = pipe.recv()
                except EOFError:
                    raise MemoryError("a process that was sampling was killed") from None
                if kind == "error":
                    raise content
                if kind == "share":
                    note(k, content)
                    continue
                results[k] = content
                if k + count >= len(jobs):
                    pipes.remove(pipe)
    finally:
        for worker in workers:
            worker.kill()
            worker.join()
    return [results[k] for k in range(len(jobs))]


def _work(
    jobs: Sequence[Job[Any]], first: int, step: int, pipe: Connection, parents: list[Connection]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # With no other reader left, the next report ends this process if its parent has gone.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for end in parents:
        end.close()

    def report(k: int, share: float) -> None:
        pipe.send(("share", k, share))

    for k in range(first, len(jobs), step):
        try:
            pipe.send(("result", k, jobs[k](partial(report, k))))
        except Exception as error:
            pipe.send(("error", k, error))
            return

"""One value for each partition, worked on where it lies."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any
from uuid import uuid4

import dask
import numpy as np

from hazardlang import progress
from hazardlang.diagnostics import DataError, HazardError, counted
from hazardlang.spread.cluster import Runner

_FAN_IN = 8


class _Call:
    """Opaque to Dask, which would otherwise look for tasks inside the arguments."""

    def __init__(self, work: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self.work, self.arguments = work, arguments


def _apply(call: _Call, *own: Any) -> Any:
    """A refusal travels as a value, so that the first partition's is the one shown and no worker logs it."""
    for value in own:
        if isinstance(value, HazardError):
            return value
    try:
        with np.errstate(all="ignore"):
            return call.work(*own, *call.arguments)
    except HazardError as error:
        return error.with_traceback(None)


def _literal(value: object) -> Any:
    return dask.delayed(value, traverse=False, pure=False)


def _task(work: Callable[..., Any], call: Any, *own: Any) -> Any:
    """Named for its work, as the scheduler learns how long tasks take by their names."""
    return dask.delayed(_apply)(call, *own, dask_key_name=f"{work.__name__.strip('_')}-{uuid4().hex}")


@dataclass(frozen=True)
class Shards:
    """Nothing runs until `collect`, `fold` or `kept`."""

    runner: Runner
    tasks: Sequence[Any]
    storage: object = None

    def then(self, work: Callable[..., Any], *shared: Any, each: Iterable[Any] | None = None) -> Shards:
        """`work(value, *shared)` or, with an item of `each` for each, `work(value, item, *shared)`."""
        call = _literal(_Call(work, shared))
        own = zip(self.tasks) if each is None else zip(self.tasks, map(_literal, each), strict=True)
        return replace(self, tasks=[_task(work, call, *arguments) for arguments in own])

    def only(self, wanted: Iterable[object]) -> Shards:
        return replace(self, tasks=[task for task, keep in zip(self.tasks, wanted, strict=True) if keep])

    def kept(self) -> Shards:
        return Shards(self.runner, *self.runner.keep(self.tasks))

    def collect(self) -> list[Any]:
        return self._compute(self.tasks)

    def fold(self, combine: Callable[[Any, Any], Any]) -> Any:
        """Combines the values on the workers, always in the same order."""
        tasks, call = self.tasks, _literal(_Call(_fold, [combine]))
        while len(tasks) > 1:
            tasks = [_task(_fold, call, *tasks[k : k + _FAN_IN]) for k in range(0, len(tasks), _FAN_IN)]
        return self._compute(tasks)[0]

    def _compute(self, tasks: Sequence[Any]) -> list[Any]:
        progress.update(f"passing over {counted(len(self.tasks), 'partition')}")
        results = self.runner.compute(tasks)
        faults = [result for result in results if isinstance(result, HazardError)]
        if len(faults) > 1 and isinstance(faults[0], DataError):
            *others, last = faults[0].diagnostics
            more = (
                f"this is the first of {len(faults):,} partitions with a fault, and only its rows are counted"
            )
            raise DataError(*others, replace(last, mend=f"{last.mend}\n{more}".strip()))
        if faults:
            raise faults[0]
        return results


def _fold(*values_then_combine: Any) -> Any:
    *values, combine = values_then_combine
    return reduce(combine, values)


def shards_of(runner: Runner, values: Iterable[object]) -> Shards:
    return Shards(runner, [*map(_literal, values)])

"""The partitions of a Dask DataFrame or of a folder of Parquet files, with only the columns in use."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hazardlang.arrays import Ints
from hazardlang.bind.selection import columns_used, require_columns
from hazardlang.check.model import CheckedModel
from hazardlang.data.files import parquet_dataset, reading
from hazardlang.data.frames import Frame
from hazardlang.data.table import positions_of
from hazardlang.data.vectors import library_of
from hazardlang.diagnostics import Diagnostic, UsageError
from hazardlang.spread.cluster import choose_runner
from hazardlang.spread.shards import Shards, shards_of

_PARTITION_ROWS = 250_000

# Each row's number in messages, and the vectors, under the model's names for them.
Raw = tuple[Ints, dict[str, Any]]


@dataclass(frozen=True)
class Source:
    """Each shard is a `Raw`. `parts` are what messages call them."""

    name: str
    parts: Sequence[str]
    shards: Shards


def open_source(model: CheckedModel, data: Any, scheduler: str | None) -> Source:
    if library_of(data).startswith("dask") and type(data).__name__ == "DataFrame":
        return _from_frame(model, data, scheduler)
    if scheduler is not None and isinstance(data, str | os.PathLike):
        name = os.fsdecode(data)
        if os.path.isdir(folder := os.path.expanduser(name)):  # noqa: PTH111, PTH112 - these never raise
            return _from_folder(model, name, Path(folder), scheduler)
        found, mend = f"{name} is not a folder", "give the folder, or leave the scheduler out"
    else:
        found, mend = f"this is of type {type(data).__name__}", "give one of those, or fit it in memory"
    raise UsageError(
        Diagnostic(f"a cluster fits a Dask DataFrame or a folder of Parquet files: {found}", mend)
    )


def _positions(model: CheckedModel, source: str, labels: Sequence[object]) -> dict[str, int]:
    header = Frame(source, labels, 0, lambda position: [])
    require_columns(model, header)
    names = header.names
    return {
        name: names.index(name) if name in names else positions_of(names, [name])[0]
        for name in columns_used(model)
    }


def _from_frame(model: CheckedModel, frame: Any, scheduler: str | None) -> Source:
    labels = {name: frame.columns[k] for name, k in _positions(model, "the data", frame.columns).items()}
    tasks = frame[[*dict.fromkeys(labels.values())]].to_delayed()
    shards = Shards(choose_runner(scheduler), tasks).then(_read_frame, labels)
    return Source("the data", [f"partition {k}" for k in range(len(tasks))], shards)


def _read_frame(frame: Any, labels: Mapping[str, object]) -> Raw:
    numbered = isinstance(frame.index.dtype, np.dtype) and frame.index.dtype.kind == "i"
    rows = np.asarray(frame.index, np.intp) if numbered else np.arange(len(frame))
    return rows, {name: frame[label] for name, label in labels.items()}


class _Run:
    """Consecutive row groups of one file."""

    def __init__(self, file: str, fragment: Any, first_row: int) -> None:
        self.file, self.fragment, self.first_row = file, fragment, first_row


def _from_folder(model: CheckedModel, name: str, folder: Path, scheduler: str) -> Source:
    dataset = parquet_dataset(name, folder)
    names = dataset.schema.names
    labels = {column: names[k] for column, k in _positions(model, name, names).items()}
    runs = [
        run
        for fragment in dataset.get_fragments()
        for run in _runs(name, os.path.relpath(fragment.path, folder.resolve()), fragment)
    ]
    shards = shards_of(choose_runner(scheduler), runs).then(_read_run, name, dataset.schema, labels)
    return Source(name, [run.file for run in runs], shards)


def _runs(folder: str, file: str, fragment: Any) -> Iterator[_Run]:
    with reading(str(Path(folder, file)), "Parquet"):
        sizes = [group.num_rows for group in fragment.row_groups]
    starts = np.cumsum([0, *sizes])[:-1]
    runs = starts // _PARTITION_ROWS
    if not runs.any():
        yield _Run(file, fragment, 1)
        return
    for run in np.unique(runs):
        groups = np.flatnonzero(runs == run)
        yield _Run(file, fragment.subset(row_group_ids=groups.tolist()), int(starts[groups[0]]) + 1)


def _read_run(run: _Run, folder: str, schema: Any, labels: Mapping[str, str]) -> Raw:
    with reading(str(Path(folder, run.file)), "Parquet"):
        # Each of Arrow's threads would hold on to memory that the worker can't spill.
        table = run.fragment.to_table(schema, [*dict.fromkeys(labels.values())], use_threads=False)
    return run.first_row + np.arange(table.num_rows), {name: table[label] for name, label in labels.items()}

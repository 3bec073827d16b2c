"""Simulated outcomes, written into the columns that the model's `observe` reads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hazardlang.answers.sheet import Labels, Sheet
from hazardlang.arrays import Floats, Ints, Mask
from hazardlang.bind.selection import Selection, columns_in, columns_used, model_expressions
from hazardlang.check.model import CheckedModel
from hazardlang.check.roles import OUTCOMES
from hazardlang.data.dataset import EXACT_INTEGERS
from hazardlang.ir.node import ONE

_NEUTRAL = {"entry": 0, "until": np.inf, "count": 1, "weight": 1, "background": 0}


@dataclass(frozen=True)
class Outcomes:
    """For some of the source's `rows`. `subjects` numbers them afresh, where rows were copied."""

    rows: Ints
    times: Floats
    events: Mask
    causes: Ints | None
    subjects: Ints | None


def lay_out(
    model: CheckedModel, source: Selection, carried: Sequence[str], outcomes: Outcomes, notes: list[str]
) -> Sheet:
    """A role that is not a plain column gets a column of its own name, and a note says how to read that."""
    others = [expression for role, expression in model.observe.items() if role not in OUTCOMES]
    read = columns_in([*others, *model_expressions(model)])
    stale = {name.casefold() for name in columns_used(model) if name not in read}
    columns = {
        name: _carried(model, source, name, outcomes.rows)
        for name in carried
        if name
        and name.casefold() not in stale
        and (name in source.dataset.names or source.dataset.column(name))
    }
    written: set[str] = set()
    overrides = []
    for role, values in _roles(model, source, outcomes).items():
        node = model.observe[role].node
        if role == "event" and node is ONE and outcomes.events.all():
            continue
        name = node.value
        if node.op != "column" or name in written:
            name = role
            while name in columns or name in columns_used(model).keys() - stale:
                name += "_"
            overrides.append(f"{role} = {name}")
        columns[name] = values
        written.add(name)
    if overrides:
        notes = [*notes, f'To fit these rows, add --observe "{", ".join(overrides)}".']
    return Sheet(columns, tuple(notes))


def _roles(model: CheckedModel, source: Selection, outcomes: Outcomes) -> dict[str, Any]:
    """The values of each role that cannot just be carried over."""
    times, size = outcomes.times, len(outcomes.rows)
    roles: dict[str, Any] = {"time": times, "event": outcomes.events.astype(np.int64)}
    roles |= {"lower": times, "upper": np.where(outcomes.events, times, np.nan)}
    if outcomes.causes is not None:
        roles["cause"] = Labels([None, *(hazard.cause for hazard in model.hazards)], outcomes.causes + 1)
    for role, expression in model.observe.items():
        absent = not all(source.dataset.column(name) for name in columns_in([expression]))
        if role in _NEUTRAL and (absent or role == "count"):
            roles[role] = np.full(size, _NEUTRAL[role])
        elif role in ("subject", "cluster") and absent:
            roles[role] = 1 + (np.arange(size) if outcomes.subjects is None else outcomes.subjects)
        elif role == "subject" and outcomes.subjects is not None:
            roles[role] = 1 + outcomes.subjects
    return {role: values for role, values in roles.items() if role in model.observe}


def _carried(model: CheckedModel, source: Selection, name: str, rows: Ints) -> Any:
    if name not in columns_used(model):
        return Labels(source.dataset.cells(name), source.in_dataset(rows))
    column, values = source.column(name), source.values(name)
    if column.kind == "text":
        codes = np.nan_to_num(values + 1).astype(np.intp)[rows]
        return Labels([None, *column.levels], codes, ordered=[*column.levels] != sorted(column.levels))
    whole = bool(((values == np.floor(values)) & (np.abs(values) < EXACT_INTEGERS)).all())
    if column.kind == "date":
        return (
            values.astype("datetime64[D]") if whole else (values * 86400e3).round().astype("datetime64[ms]")
        )[rows]
    return (values.astype(np.int64) if whole else values)[rows]

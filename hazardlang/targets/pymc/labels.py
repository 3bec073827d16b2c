"""The names that PyMC and ArviZ know a model's parts by."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.bind.ledger import Block, Ledger
from hazardlang.check.model import Linear, Parameter
from hazardlang.targets.pymc.loo import Loo

OBSERVED = "event_time"


def unused(name: str, taken: Container[str]) -> str:
    """No variable or dimension of ours may share a name with one of the user's."""
    return unused(name + "_", taken) if name in taken else name


def with_effects(ledger: Ledger) -> Ledger:
    """The same positions, with the random effects named and rescaled like any other parameter."""
    return Ledger(
        [
            replace(block, declaration=replace(block.declaration, random=False))
            if isinstance(block.declaration, Parameter)
            else block
            for block in ledger.blocks.values()
        ]
    )


def variable_name(ledger: Ledger, block: Block) -> str:
    """ArviZ keeps two names for itself."""
    return unused(block.name, ledger.blocks) if block.name in ("chain", "draw") else block.name


def dimension(ledger: Ledger, block: Block) -> str:
    return unused(
        f"{block.name}_{'term' if isinstance(block.declaration, Linear) else 'level'}", ledger.blocks
    )


def coordinates(ledger: Ledger) -> dict[str, list[str]]:
    return {
        dimension(ledger, block): [*block.labels]
        for block in ledger.blocks.values()
        if block.labels is not None
    }


def inference_data(
    ledger: Ledger, draws: Floats, statistics: Mapping[str, Any], loo: Loo, times: Floats
) -> Any:
    """An InferenceData from ArviZ 0, or a DataTree from ArviZ 1."""
    import arviz

    declared = with_effects(ledger).declare(draws)
    observed, posterior, dims = unused(OBSERVED, ledger.blocks), {}, {}
    for block in ledger.blocks.values():
        name, values = variable_name(ledger, block), declared[..., block.first : block.positions.stop]
        posterior[name] = values[..., 0] if block.labels is None else values
        dims[name] = [] if block.labels is None else [dimension(ledger, block)]
    groups = {"posterior": posterior, "sample_stats": {**statistics}}
    if loo.matrix is not None:
        groups["log_likelihood"], dims[observed] = {observed: loo.matrix}, [unused(loo.unit, ledger.blocks)]
        if loo.unit == "row":
            groups["observed_data"] = {
                observed: times if loo.counts is None else np.repeat(times, loo.counts.astype(int))
            }
    labels = {"coords": coordinates(ledger), "dims": dims}
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, **labels)
    return arviz.from_dict(groups, **labels)

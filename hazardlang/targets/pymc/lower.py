"""From a bound kernel to PyTensor. The kernel has the data, the quadrature and the expression already."""

from __future__ import annotations

from typing import Any

import numpy as np
import pytensor.tensor as pt

from hazardlang.ir.expand import expand
from hazardlang.kernel.kernel import Kernel
from hazardlang.kernel.slots import Dot, Linear, Pick, Scalar
from hazardlang.kernel.table import Nest
from hazardlang.targets.pymc.guard import guard_branches
from hazardlang.targets.pymc.special import to_tensor
from hazardlang.targets.pymc.terms import Term


def lower_kernel(kernel: Kernel, point: Any) -> Any:
    """A value for each row. `point` is a tensor with an entry for each position."""
    inputs = {node: pt.as_tensor(np.asarray(values, np.float64)) for node, values in kernel.data.items()}
    inputs |= {node: _linear(slot, point) for node, slot in kernel.linear.items()}
    inputs |= {
        node: _gather(nest, lower_kernel(inner, point)) for node, (nest, inner) in kernel.nested.items()
    }
    values = to_tensor(guard_branches(expand(kernel.expression)), inputs)
    return values if values.ndim else pt.full((kernel.size,), values)


def lower_term(term: Term, point: Any) -> Any:
    values = lower_kernel(term.kernel, point)
    if term.nodes:
        runs = values.reshape((-1, term.nodes))
        highest = pt.max(runs, axis=1)
        values = highest + pt.log(pt.exp(runs - highest[:, None]).sum(axis=1))
    return (values if term.weights is None else values * term.weights).sum()


def _linear(slot: Linear, point: Any) -> Any:
    if isinstance(slot, Pick):
        return point[slot.positions[slot.codes]]
    if isinstance(slot, Dot):
        return pt.dot(point[slot.index], slot.columns)
    assert isinstance(slot, Scalar)
    return sum(point[int(k)] * weight for k, weight in zip(slot.positions, slot.weights, strict=True))


def _gather(nest: Nest, inner: Any) -> Any:
    segments = np.repeat(np.arange(len(nest.counts)), nest.counts)
    sums = pt.zeros(len(nest.counts))[segments].inc(inner if nest.weights is None else inner * nest.weights)
    if (stretches := nest.stretches) is None:
        return sums
    # Each pattern has its own running sum, so that a large one costs a small one no digits.
    borders, lengths = np.array(stretches.borders[:-1]), np.diff(stretches.borders)
    pattern = np.repeat(np.arange(len(lengths)), lengths)
    place = np.arange(len(pattern)) - borders[pattern]
    cells = pattern * lengths.max() + place
    grid = pt.zeros(len(lengths) * int(lengths.max()))[cells].inc(sums)
    running = grid.reshape((len(lengths), -1)).cumsum(axis=1).ravel()
    return running[cells[stretches.last]] - running[cells[stretches.first]]

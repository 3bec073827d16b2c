"""The entries of the function table that PyTensor lacks, or gets wrong in the tails, as its operations.

`special.log_Phi(z)` is the table's own NumPy function, with the table's own derivatives.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch import numba_funcify

from hazardlang.ir.functions import FUNCTIONS
from hazardlang.ir.node import Node, role, walk


def _compute(name: str, *arguments: Any) -> Any:
    with np.errstate(all="ignore"):
        return np.array(np.broadcast_to(FUNCTIONS[name].numeric(*arguments), arguments[0].shape), np.float64)


class TableFunction(Op):  # type: ignore[misc]
    """Takes one matrix, with a row for each argument, so that every function has one signature."""

    __props__ = ("function", "order")

    def __init__(self, function: str, order: int | None) -> None:
        self.function, self.order = function, order

    def __str__(self) -> str:
        return self.function

    def compute(self, rows: Any) -> Any:
        return _compute(self.function, *rows, *([] if self.order is None else [np.float64(self.order)]))

    def make_node(self, rows: Any) -> Any:
        return Apply(self, [rows], [pt.dvector()])

    def perform(self, node: Any, inputs: Sequence[Any], outputs: Sequence[list[Any]]) -> None:
        outputs[0][0] = self.compute(inputs[0])

    def infer_shape(self, *context: Any) -> list[tuple[Any]]:
        return [(context[-1][0][1],)]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        entry, (rows,) = FUNCTIONS[self.function], inputs
        leaves = {role(f"argument {k}"): rows[k] for k in range(entry.arity - (self.order is not None))}
        assert entry.partials is not None
        partials = entry.partials(*leaves, *([] if self.order is None else [self.order]))
        return [pt.stack([cotangents[0] * to_tensor(slope, leaves) for slope in partials[: len(leaves)]])]

    if not hasattr(Op, "pullback"):  # PyTensor 2 knows it by this name
        L_op = pullback


@numba_funcify.register(TableFunction)  # type: ignore[untyped-decorator]
def _for_numba(op: TableFunction, **_: Any) -> Any:
    compute = partial(TableFunction.compute, op)

    def call_back(rows: Any) -> Any:
        with numba.objmode(values="float64[:]"):
            values = compute(rows)
        return values  # noqa: RET504 (numba cannot return from inside the block)

    return numba.njit(call_back)


# Their second argument is the order of a derivative, which is one number.
_ORDERED = frozenset(["polygamma", "exprel", "log1prel"])


def _wrapped(name: str, *arguments: Any) -> Any:
    order = int(pt.get_scalar_constant_value(pt.as_tensor(arguments[1]))) if name in _ORDERED else None
    tensors = [pt.as_tensor(x).astype("float64") for x in (arguments if order is None else arguments[:1])]
    rows = pt.broadcast_arrays(*tensors)
    values = TableFunction(name, order)(pt.stack([row.ravel() for row in rows]))
    return pt.specify_shape(values.reshape(rows[0].shape, ndim=rows[0].ndim), rows[0].type.shape)


@cache
def _function(name: str) -> Callable[..., Any]:
    entry = FUNCTIONS[name]
    if not entry.pytensor:
        return partial(_wrapped, name)
    # The source is the table's own, which `compile --target pymc` prints.
    names = [f"x{k}" for k in range(entry.arity)]
    function: Callable[..., Any] = eval(
        f"lambda {', '.join(names)}: {entry.pytensor.format(*names)}", {"pt": pt}
    )
    return function


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        raise AttributeError(name)
    return _function(name)


def to_tensor(root: Node, inputs: Mapping[Node, Any]) -> Any:
    """An expanded expression, from tensors for its inputs."""
    values = {**inputs}
    for node in walk(root, stop=inputs.__contains__):
        if node in inputs:
            continue
        args = [values[arg] for arg in node.args]
        if node.op == "const":
            values[node] = pt.constant(np.float64(node.value))
        elif node.op == "bin":
            values[node] = pt.searchsorted(np.array(node.value), args[0]).astype("float64")
        elif node.op == "recode":
            values[node] = pt.as_tensor(np.array(node.value, dtype=np.float64))[args[0].astype("int64")]
        else:
            values[node] = _function(node.op)(*args)
    return values[root]

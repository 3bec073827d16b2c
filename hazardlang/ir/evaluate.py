"""Evaluating a graph on NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hazardlang.arrays import Floats
from hazardlang.ir.expand import expand
from hazardlang.ir.functions import FUNCTIONS
from hazardlang.ir.node import Node, walk


def _code(numbers: Floats, x: Any) -> Any:
    place = np.minimum(np.searchsorted(numbers, x), len(numbers) - 1)
    return np.where(numbers[place] == x, place, np.nan)


def _bin(edges: Floats, x: Any) -> Any:
    return np.searchsorted(edges, x).astype(np.float64)


def _recode(numbers: Floats, code: Any) -> Any:
    return np.append(numbers, np.nan)[np.nan_to_num(code, nan=-1).astype(np.intp)]


_LOOKUPS = {"code": _code, "bin": _bin, "recode": _recode}


def operation(node: Node) -> Callable[..., Any]:
    """The NumPy function that computes an expanded node from its arguments."""
    if node.op in _LOOKUPS:
        return partial(_LOOKUPS[node.op], np.array(node.value, dtype=np.float64))
    return FUNCTIONS[node.op].numeric


def is_input(node: Node) -> bool:
    """Whether an expanded node's value has to come from outside the graph."""
    return node.op != "const" and node.op not in FUNCTIONS and node.op not in _LOOKUPS


def constant_value(root: Node) -> float:
    """Of an expression that has no inputs."""
    inputs: dict[Node, Any] = {}
    return root.value if root.op == "const" else float(evaluate(root, inputs.__getitem__))


def evaluate(root: Node, supply: Callable[[Node], Any], known: dict[Node, Any] | None = None) -> Any:
    """`supply` gives the value of each input. `known` holds values to reuse, and is added to."""
    root = expand(root)
    values = {} if known is None else known
    if root in values:
        return values[root]
    with np.errstate(all="ignore"):
        for node in walk(root, stop=lambda node: node in values or is_input(node)):
            if node in values:
                continue
            if node.op == "const":
                values[node] = np.float64(node.value)
            elif is_input(node):
                values[node] = supply(node)
            else:
                values[node] = operation(node)(*(values[arg] for arg in node.args))
    return values[root]

"""The values of expressions that need neither data nor parameters."""

from __future__ import annotations

import numpy as np

from hazardlang.ir.functions import FUNCTIONS
from hazardlang.ir.node import Node, walk


def constant(node: Node) -> float | None:
    """The value of arithmetic on numbers alone, which may be NaN, or None for anything else."""
    values: dict[Node, np.float64] = {}
    for part in walk(node):
        if part.op == "const":
            values[part] = np.float64(part.value)
        elif part.op in FUNCTIONS:
            with np.errstate(all="ignore"):
                values[part] = np.float64(FUNCTIONS[part.op].numeric(*(values[arg] for arg in part.args)))
        else:
            return None
    return float(values[node])

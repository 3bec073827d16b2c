"""What the function table holds for Prentice's log-gamma (w, Q) and log-F (w, Q, P) distributions.

Each has a `log_sf`, a `log_pdf` and a `steepness`, which is -d log_pdf / dw. A suffix names a derivative
by the shapes, as in `logf_log_sf_QP`. Those go up to the second order, and derivatives by w to any.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hazardlang import special
from hazardlang.ir.node import ZERO, Node, call

_FAMILIES = {"Q": "loggamma", "QP": "logf"}


@dataclass(frozen=True)
class Term:
    quantity: str
    shapes: str
    by: str

    @property
    def name(self) -> str:
        return f"{_FAMILIES[self.shapes]}_{self.quantity}_{self.by}".rstrip("_")

    def numeric(self) -> Callable[..., Any]:
        return special.prentice_function(self.quantity, self.shapes, self.by)

    def facts(self) -> dict[str, Any]:
        if self.quantity != "log_sf" or self.by:
            return {}
        return {"image": (-math.inf, 0), "complement": lambda w, Q, *P: (-w, -Q, *P)}

    def partials(self, w: Node, *shape: Node) -> tuple[Node, ...]:
        def term(quantity: str, by: str, at: Node = w) -> Node:
            if len(by) > 2:
                return call("third_order", at)
            by = "".join(sorted(by, key=self.shapes.index))
            return call(replace(self, quantity=quantity, by=by).name, at, *shape)

        def log_hazard(by: str) -> Node:
            return term("log_pdf", by) - term("log_sf", by)

        def drop(by: str) -> Node:
            return term("log_pdf", by, ZERO) - term("log_pdf", by)

        def log_curvature(by: str) -> Node:
            """Q w - P drop, or a derivative of it."""
            total = {"": shape[0] * w, "Q": w}.get(by, ZERO)
            if len(shape) == 2:
                total -= shape[1] * drop(by)
            return total - by.count("P") * drop(by.replace("P", "", 1)) if "P" in by else total

        if self.quantity == "log_sf":
            by_w = -_exp_derivative(log_hazard, self.by)
        elif self.quantity == "log_pdf":
            by_w = -term("steepness", self.by)
        else:
            by_w = _exp_derivative(log_curvature, self.by)
        return by_w, *(term(self.quantity, self.by + name) for name in self.shapes)


def _exp_derivative(exponent: Callable[[str], Node], by: str) -> Node:
    """A derivative of exp(f), from those of f."""
    value = call("exp", exponent(""))
    if len(by) == 2:
        return value * (exponent(by) + exponent(by[0]) * exponent(by[1]))
    return value * exponent(by) if by else value


TERMS = [
    Term(quantity, shapes, by)
    for shapes, derivatives in special.DERIVATIVES.items()
    for quantity in ("log_sf", "log_pdf", "steepness")
    for by in derivatives
]

"""What autograd lacks, such as `special.log_Phi`, as primitives made from the function table."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive
from autograd.numpy.numpy_vjps import unbroadcast_f
from autograd.tracer import getval

from hazardlang.ir.functions import FUNCTIONS
from hazardlang.ir.node import Node, walk


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    """Autograd's own `where` gives a wrong gradient, silently, for a branch that is broadcast."""
    return _choose(np.not_equal(getval(test), 0), yes, no)


_choose = primitive(np.where)
defvjp(
    _choose,
    None,
    lambda _, test, yes, no: unbroadcast_f(yes, lambda slope: _choose(test, slope, 0.0)),
    lambda _, test, yes, no: unbroadcast_f(no, lambda slope: _choose(test, 0.0, slope)),
)


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in FUNCTIONS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _function(name)


@cache
def _function(name: str) -> Callable[..., Any]:
    entry = FUNCTIONS[name]
    if name == "ifelse":
        return ifelse
    if entry.autograd:
        slots = [f"x{k}" for k in range(entry.arity)]
        lowered: Callable[..., Any] = eval(
            f"lambda {', '.join(slots)}: {entry.autograd.format(*slots)}", {"np": anp}
        )
        return lowered

    def numeric(*args: Any) -> Any:
        # The special functions take scalars and vectors, and size their result by the first.
        shape = np.broadcast_shapes(*map(np.shape, args))
        flat = [np.broadcast_to(x, shape).ravel() if np.ndim(x) or not k else x for k, x in enumerate(args)]
        with np.errstate(all="ignore"):
            return np.reshape(entry.numeric(*map(np.float64, flat)), shape)[()]

    numeric.__name__ = name
    wrapped: Callable[..., Any] = primitive(numeric)
    defvjp(wrapped, *(partial(_pull_back, name, position) for position in range(entry.arity)))
    return wrapped


def _pull_back(name: str, position: int, answer: Any, *args: Any) -> Any:
    partials = FUNCTIONS[name].partials
    assert partials is not None
    leaves = tuple(Node("argument", (), k) for k in range(len(args)))
    root = partials(*leaves)[position]
    values = {Node(name, leaves): answer}
    for leaf, arg in zip(leaves, args, strict=True):
        values[leaf] = np.float64(arg) if isinstance(arg, int | float) else arg
    for node in walk(root, stop=values.__contains__):
        if node.op == "const":
            values[node] = np.float64(node.value)
        elif node not in values:
            values[node] = _function(node.op)(*(values[arg] for arg in node.args))
    return unbroadcast_f(args[position], lambda slope: slope * values[root])

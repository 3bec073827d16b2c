"""The expression graph. Nodes are immutable and interned, so equal expressions are one object.

An `op` is either an entry of the function table or one of these:

| op          | value                  | args               | meaning                                    |
|-------------|------------------------|--------------------|--------------------------------------------|
| `const`     | a float                |                    |                                            |
| `text`      | a string               |                    | a level                                    |
| `t`         |                        |                    | running time                               |
| `column`    | its name               |                    | a column of the data                       |
| `role`      | its name               |                    | an array that the compiler derives per row |
| `param`     | its name               |                    | a scalar parameter                         |
| `indexed`   | its name               | index              | `rho[site]`: a parameter or random effect  |
| `element`   | name, label            |                    | `eta["arm=B"]`                             |
| `linear`    | name, times derived    | `t`, if it uses it | a linear predictor                         |
| `summary`   | `min`, `mean`, ...     | x                  | one number from all the rows               |
| `cut`       | `edges` or `every`     | x, edges or width  | the interval that holds x                  |
| `cumhaz`    |                        | body               | the body of a call to some `x.H`           |
| `clock`     | a serial number        |                    | stands for the first argument of `x.h`     |
| `slope`     |                        | body, clock, at    | d body / d clock, where clock = at         |
| `curve`     | what, cause, names     | at, given values   | `S(5, arm = "B")` in a report              |
| `coef`      | position               |                    | one entry of the parameter vector          |
| `pick`      | first position, count  | code               | the entry at first position + code         |
| `dot`       | positions              | columns            | the sum of entries times columns           |
| `effect`    |                        | group              | a random effect that is being integrated   |
| `code`      | sorted numbers         | x                  | x's place among them, or NaN               |
| `bin`       | sorted edges           | x                  | how many of them lie below x               |
| `recode`    | numbers                | code               | the number at that place                   |
| `assume`    | a Range                | x                  | x, which is known to lie in that range     |
| `positive`  |                        | x                  | x, in a branch taken only where x > 0      |
| `sum`       | constant, coefficients | terms              | the algebra's normal form                  |
| `product`   | exponents              | bases              | the algebra's normal form                  |
| `integral`  | integrand, in `t`      | from, to           |                                            |
| `total`     | nest name, expression  |                    | a sum over the rows of a nested table      |

The checker writes the ops down to `curve`. Binding to data replaces names by positions.
"""

from __future__ import annotations

import threading
import weakref
import zlib
from collections.abc import Callable, Container, Hashable, Iterator, Mapping
from typing import Any

from hazardlang.ir.budget import spend

# What a node's value depends on, as bits of `Node.needs`.
PARAMETERS, DATA, TIME = 1, 2, 4

_OWN_NEEDS = {
    "t": TIME,
    "clock": TIME,
    "column": DATA,
    "role": DATA,
    **dict.fromkeys(["param", "element", "coef", "indexed", "curve"], PARAMETERS),
    **dict.fromkeys(["linear", "dot", "pick", "effect", "integral", "total"], PARAMETERS | DATA),
}
_interned: weakref.WeakValueDictionary[Hashable, Node] = weakref.WeakValueDictionary()
_interning = threading.Lock()


class Node:
    """An expression. Python's arithmetic operators build nodes as written, with no simplification."""

    __slots__ = ("__weakref__", "args", "depth", "digest", "needs", "op", "value")
    op: str
    args: tuple[Node, ...]
    value: Any
    needs: int
    depth: int
    digest: int  # the same in every process, so that sorting by it is reproducible

    def __new__(cls, op: str, args: tuple[Node, ...] = (), value: Hashable = None) -> Node:
        spend(5 + len(args))
        key = (op, args, value)
        known = _interned.get(key)
        if known is not None:
            return known
        needs, depth = _OWN_NEEDS.get(op, 0), 0
        for arg in args:
            needs |= arg.needs
            depth = max(depth, arg.depth + 1)
        digest = hash((zlib.crc32(f"{op} {value!r}".encode(errors="replace")), *(a.digest for a in args)))
        node = object.__new__(cls)
        fields = {"op": op, "args": args, "value": value, "depth": depth, "digest": digest}
        for name, field in (*fields.items(), ("needs", 0 if op == "summary" else needs)):
            object.__setattr__(node, name, field)
        with _interning:
            return _interned.setdefault(key, node)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("nodes are immutable")

    def __reduce__(self) -> tuple[type[Node], tuple[Any, ...]]:
        return Node, (self.op, self.args, self.value)

    def __repr__(self) -> str:
        return f"<{self.op} {self.digest:x}>" if self.args else f"<{self.op} {self.value!r}>"

    def __add__(self, other: Node | float) -> Node:
        return call("+", self, other)

    def __radd__(self, other: float) -> Node:
        return call("+", other, self)

    def __sub__(self, other: Node | float) -> Node:
        return call("-", self, other)

    def __rsub__(self, other: float) -> Node:
        return call("-", other, self)

    def __mul__(self, other: Node | float) -> Node:
        return call("*", self, other)

    def __rmul__(self, other: float) -> Node:
        return call("*", other, self)

    def __truediv__(self, other: Node | float) -> Node:
        return call("/", self, other)

    def __rtruediv__(self, other: float) -> Node:
        return call("/", other, self)

    def __pow__(self, other: Node | float) -> Node:
        return call("^", self, other)

    def __neg__(self) -> Node:
        return call("neg", self)


def const(value: float) -> Node:
    return Node("const", (), float(value) + 0.0)  # adding 0.0 turns -0.0 into 0.0


def call(op: str, *args: Node | float) -> Node:
    return Node(op, tuple(arg if isinstance(arg, Node) else const(arg) for arg in args))


def role(name: str) -> Node:
    return Node("role", (), name)


def is_data(node: Node) -> bool:
    """Whether a node varies by row, but with neither time nor parameters."""
    return node.needs == DATA


T = Node("t")
ZERO, ONE = const(0), const(1)


def walk(*roots: Node, stop: Callable[[Node], object] | None = None) -> Iterator[Node]:
    """Each distinct node once, arguments first. The arguments of a `stop` node are not visited."""
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, entered = stack.pop()
        if entered:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if not (stop and stop(node)):
                stack.extend((arg, False) for arg in reversed(node.args))


def find(root: Node, ops: Container[str]) -> list[Node]:
    return [node for node in walk(root) if node.op in ops]


def rewrite(
    root: Node,
    rule: Callable[[Node, tuple[Node, ...]], Node],
    stop: Callable[[Node], object] | None = None,
) -> Node:
    """Rebuild from the leaves up: `rule` gets each node with its new arguments. `stop` nodes stay."""
    new: dict[Node, Node] = {}
    for node in walk(root, stop=stop):
        new[node] = node if stop and stop(node) else rule(node, tuple(new[arg] for arg in node.args))
    return new[root]


def substitute(root: Node, replacements: Mapping[Node, Node]) -> Node:
    """Replace nodes, and change nothing else."""
    return rewrite(root, lambda node, args: replacements.get(node) or Node(node.op, args, node.value))

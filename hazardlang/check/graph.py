"""Building the IR of one expression, within the limits, with the place where each node was written.

Four ops exist only inside the checker: `invalid`, `argument` (in the body of a function), and
`factor` and `spline`, which a linear predictor takes apart.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from hazardlang import limits
from hazardlang.check.model import Expression
from hazardlang.check.scope import INVALID, Scope, Template
from hazardlang.diagnostics import Span
from hazardlang.ir.node import Node, rewrite, walk

_SIMPLIFY = "simplify the model; look for functions or definitions that each use the one before twice"


def label_of(level: str | float) -> str:
    return level if isinstance(level, str) else f"{level:.15g}"


def is_summary(node: Node) -> bool:
    return node.op == "summary"


class Graph:
    """Builds the nodes of one expression, and remembers where each was written."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.summarising = False
        self._parts: dict[Node, Span] = {}
        # A use outside a summary is the one to point at: `min(time)` is allowed where `time` is not.
        self._summarised: dict[Node, Span] = {}

    def make(
        self, span: Span, op: str, *args: Node, value: Hashable = None, summarised: bool = False
    ) -> Node:
        if op == "indexed" and args[0].op in ("text", "const"):
            value = (value, label_of(args[0].value))
            op, args = "element", ()
        node = Node(op, args, value)
        (self._summarised if summarised or self.summarising else self._parts).setdefault(node, span)
        return node

    def adopt(self, expression: Expression) -> None:
        self._parts.update(expression.parts)

    def finish(self, node: Node, span: Span) -> Expression:
        sizes: dict[Node, int] = {}
        for part in walk(node):
            sizes[part] = min(1 + sum(sizes[arg] for arg in part.args), limits.EXPRESSION_SIZE + 1)
        if node.depth > limits.DEPTH:
            cause = f"written out, this is deeper than the limit of {limits.DEPTH} operations"
            return Expression(self.scope.error(span, cause, f"{_SIMPLIFY}, or use `linear`"), span)
        if sizes[node] > limits.EXPRESSION_SIZE:
            cause = f"written out, this has more than the limit of {limits.EXPRESSION_SIZE:,} operations"
            return Expression(self.scope.error(span, cause, _SIMPLIFY), span)
        parts = {part: self._parts.get(part) or self._summarised.get(part, span) for part in sizes}
        return Expression(node, span, parts)

    def inline(self, span: Span, template: Template, given: Mapping[str, Node]) -> Node:
        """The body of a definition or a function, used at `span`."""
        body = template.body
        if not self._afford(span, len(body.parts)):
            return INVALID
        visible = set(walk(body.node, stop=is_summary))
        has_clock = any(part.op == "clock" for part in body.parts)
        shift = last_clock(*given.values()) if has_clock else 0  # keeps nested clocks apart

        def copy(node: Node, args: tuple[Node, ...]) -> Node:
            if node.op == "argument":
                return given[node.value]
            place = span if template.opaque else body.span_of(node)
            value = node.value + shift if node.op == "clock" else node.value
            return self.make(place, node.op, *args, value=value, summarised=node not in visible)

        return rewrite(body.node, copy)

    def _afford(self, span: Span, operations: int) -> bool:
        before = self.scope.expanded
        self.scope.expanded += operations
        if before <= limits.EXPANSION < self.scope.expanded:
            cause = f"the model expands to more than the limit of {limits.EXPANSION:,} operations"
            self.scope.error(span, cause, _SIMPLIFY)
        return self.scope.expanded <= limits.EXPANSION


def last_clock(*nodes: Node) -> int:
    return max((part.value for part in walk(*nodes) if part.op == "clock"), default=0)

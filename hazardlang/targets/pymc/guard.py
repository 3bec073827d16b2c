"""Keeping the branch that is not taken out of a gradient.

Back-propagation multiplies that branch's slope by 0, which leaves NaN where the branch is undefined.
"""

from __future__ import annotations

from hazardlang.ir.expand import is_slot
from hazardlang.ir.functions import FUNCTIONS, ifelse
from hazardlang.ir.node import ONE, PARAMETERS, Node, call, walk


def _is_fixed(node: Node) -> bool:
    """Whether no gradient passes through it to its arguments."""
    is_step = node.op != "ifelse" and (node.op not in FUNCTIONS or FUNCTIONS[node.op].partials is None)
    return is_step or is_slot(node) or not node.needs & PARAMETERS


def _both(a: Node, b: Node) -> Node:
    return b if a is ONE or a is b else call("and", a, b)


def guard_branches(root: Node) -> Node:
    """The same expanded expression. What enters a branch is 1 on the rows that do not take it."""
    nodes = [node for node in walk(root, stop=_is_fixed) if not _is_fixed(node)]
    needed = {root: ONE}  # on which rows each node's value is used
    for node in reversed(nodes):
        here = needed[node]
        where = [here] * len(node.args)
        if node.op == "ifelse":
            where[1:] = _both(here, node.args[0]), _both(here, call("not", node.args[0]))
        for arg, rows in zip(node.args, where, strict=True):
            known = needed.setdefault(arg, rows)
            if known is not rows:
                needed[arg] = ONE if ONE in (known, rows) else call("or", known, rows)

    guarded: dict[Node, Node] = {}
    for node in nodes:
        here, args = needed[node], [guarded.get(arg, arg) for arg in node.args]
        for k, arg in enumerate(node.args):
            enters = is_slot(arg) or (arg in guarded and needed[arg] is not here)
            if enters and here is not ONE and node.op != "ifelse":
                args[k] = ifelse(here, args[k], ONE)
        if node.op == "ifelse":
            args[0] = node.args[0]
        guarded[node] = Node(node.op, (*args,), node.value)
        if node.op == "ifelse" and here is not ONE:
            guarded[node] = ifelse(here, guarded[node], ONE)
    return guarded.get(root, root)

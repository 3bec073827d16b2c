"""Expressions as text, in the language's own notation."""

from __future__ import annotations

import json

from hazardlang.ir.expand import expand
from hazardlang.ir.functions import COMPARISONS
from hazardlang.ir.node import Node, walk

_ATOM = 9
_LEVELS = {
    "or": 1,
    "and": 2,
    "not": 3,
    **dict.fromkeys(COMPARISONS, 4),
    "+": 5,
    "-": 5,
    "*": 6,
    "/": 6,
    "neg": 7,
    "^": 8,
}
_LONGEST = 2000


def to_text(root: Node) -> str:
    """Text past a couple of thousand characters is cut short, since shared parts are written out."""
    root = expand(root)
    printed: dict[Node, tuple[str, int]] = {}
    for node in walk(root):
        text, level = _print(node, [printed[arg] for arg in node.args])
        printed[node] = (text, level) if len(text) <= _LONGEST else (f"({text[:_LONGEST]} ...)", _ATOM)
    return printed[root][0]


def _bracket(printed: tuple[str, int], level: int) -> str:
    return printed[0] if printed[1] >= level else f"({printed[0]})"


def _print(node: Node, args: list[tuple[str, int]]) -> tuple[str, int]:
    op, level = node.op, _LEVELS.get(node.op, _ATOM)
    listed = ", ".join(text for text, _ in args)
    match op:
        case "const":
            return f"{node.value:.15g}", _ATOM if node.value >= 0 else _LEVELS["neg"]
        case "left":
            return args[0]
        case "neg":
            return "-" + _bracket(args[0], level), level
        case "not":
            return "not " + _bracket(args[0], level), level
        case "^":
            return f"{_bracket(args[0], level + 1)} ^ {_bracket(args[1], level)}", level
        case "text":
            text = json.dumps(node.value, ensure_ascii=False)
        case "t" | "clock":
            text = "t"
        case "column":
            plain = node.value.replace(".", "_").isidentifier() and node.value != "t"
            text = node.value if plain else f"`{node.value}`"
        case "param" | "role":
            text = node.value
        case "indexed":
            text = f"{node.value}[{listed}]"
        case "element":
            text = f"{node.value[0]}[{json.dumps(node.value[1], ensure_ascii=False)}]"
        case "linear":
            text = node.value[0] + "'" * node.value[1] + (f"({listed})" if args else "")
        case "summary":
            text = f"{node.value}({listed})"
        case "cut":
            rest = ", ".join(text for text, _ in args[1:])
            text = f"cut({args[0][0]}, " + (f"every = {rest})" if node.value == "every" else f"[{rest}])")
        case "integral":
            text = f"integral({to_text(node.value)}, from = {args[0][0]}, to = {args[1][0]})"
        case _ if op in _LEVELS:
            return (
                f"{_bracket(args[0], level + (op in COMPARISONS))} {op} {_bracket(args[1], level + 1)}",
                level,
            )
        case _:
            text = f"{op}({listed})"
    return text, _ATOM

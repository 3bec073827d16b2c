"""Filling in the function table's source templates, with only the brackets that are needed."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from hazardlang.emit.source import literal, number

ATOM, _UNARY = 9, 7
_OPERATORS = {
    ast.BitOr: ("|", 3),
    ast.BitAnd: ("&", 4),
    ast.Add: ("+", 5),
    ast.Sub: ("-", 5),
    ast.Mult: ("*", 6),
    ast.Div: ("/", 6),
    ast.MatMult: ("@", 6),
    ast.Pow: ("**", 8),
}
_SIMPLE = re.compile(r"-?(?:[\w.]+|[\d.]+e-\d+)")


class Code(NamedTuple):
    """An expression, and how tightly its outermost operator binds."""

    text: str
    level: int = ATOM
    negation_of: Code | None = None

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def constant(value: float) -> Code:
    return Code(number(value), _UNARY if value < 0 else ATOM)


def fill(template: str, args: Sequence[Code], bare: bool = False) -> Code:
    """`bare` leaves off a test's conversion to 0 or 1."""
    tree = _parse(template, len(args))
    if bare:
        assert isinstance(tree, ast.BinOp | ast.Call)
        tree = tree.right if isinstance(tree, ast.BinOp) else tree.args[0]
    return _print(tree, args)


@cache
def _parse(template: str, arity: int) -> ast.expr:
    return ast.parse(template.format(*(f"_{k}" for k in range(arity))), mode="eval").body


def _print(tree: ast.expr, args: Sequence[Code]) -> Code:
    match tree:
        case ast.Name(id=name) if name.startswith("_"):
            return args[int(name[1:])]
        case ast.Constant(value=str(text)):
            return Code(literal(text))
        case ast.Call():
            listed = ", ".join(_print(arg, args).text for arg in tree.args)
            return Code(f"{_print(tree.func, args).text}({listed})")
        case ast.Attribute():
            return Code(f"{_print(tree.value, args).within(ATOM)}.{tree.attr}")
        case ast.Subscript(slice=ast.Name() as index):
            return Code(f"{_print(tree.value, args).within(ATOM)}[{_print(index, args).text}]")
        case ast.UnaryOp(op=ast.USub()):
            operand = _print(tree.operand, args)
            return operand.negation_of or Code("-" + operand.within(_UNARY + 1), _UNARY, operand)
        case ast.BinOp():
            sign, level = _OPERATORS[type(tree.op)]
            left, right = _print(tree.left, args), _print(tree.right, args)
            if sign in "+-" and right.negation_of:
                sign, right = "-" if sign == "+" else "+", right.negation_of
            if sign == "*" and right.text == "1":
                return left
            if sign != "**":
                return Code(f"{left.within(level)} {sign} {right.within(level + 1)}", level)
            sides = left.within(ATOM), right.within(_UNARY)
            return Code(("**" if all(map(_SIMPLE.fullmatch, sides)) else " ** ").join(sides), level)
    assert isinstance(tree, ast.Name | ast.Constant)
    return Code(ast.unparse(tree))

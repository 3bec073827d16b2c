"""The syntax tree: what the file says, with the place of each part. No name is resolved yet."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from hazardlang.diagnostics import Span


class Number(NamedTuple):
    span: Span
    value: float


class Text(NamedTuple):
    span: Span
    value: str


class Name(NamedTuple):
    """A `quoted` name was written in backticks, which `text` leaves out."""

    span: Span
    text: str
    quoted: bool = False


class Unary(NamedTuple):
    span: Span
    operator: str
    operand: Expr


class Chain(NamedTuple):
    """Operands joined by operators of one precedence, to be applied from the left. `**` is `^`."""

    span: Span
    operands: tuple[Expr, ...]
    operators: tuple[str, ...]


class Group(NamedTuple):
    """An expression in round brackets."""

    span: Span
    inner: Expr


class Items(NamedTuple):
    """`[30, 90]`."""

    span: Span
    items: tuple[Expr, ...]


class Subscript(NamedTuple):
    span: Span
    name: Name
    key: Expr


class Argument(NamedTuple):
    span: Span
    name: Name | None
    value: Expr


class Call(NamedTuple):
    """`key` is the cause in `F["relapse"](5)`."""

    span: Span
    name: Name
    key: Expr | None
    arguments: tuple[Argument, ...]


Expr: TypeAlias = Number | Text | Name | Unary | Chain | Group | Items | Subscript | Call


class Observe(NamedTuple):
    span: Span
    roles: tuple[Argument, ...]


class Limit(NamedTuple):
    """One end of a parameter's range."""

    value: Expr
    closed: bool


class Param(NamedTuple):
    """A `param` or a `random` statement."""

    span: Span
    name: Name
    key: Expr | None
    random: bool
    lower: Limit | None = None
    upper: Limit | None = None
    prior: Expr | None = None
    start: Expr | None = None


Interaction: TypeAlias = tuple[Expr, ...]  # joined by `:`
Crossing: TypeAlias = tuple[Interaction, ...]  # joined by `*`


class Linear(NamedTuple):
    span: Span
    name: Name
    formula: tuple[Crossing, ...]
    prior: Expr | None


class ElementPrior(NamedTuple):
    span: Span
    element: Subscript
    prior: Expr


class Definition(NamedTuple):
    span: Span
    name: Name
    body: Expr


class Function(NamedTuple):
    span: Span
    name: Name
    arguments: tuple[Name, ...]
    body: Expr


class Hazard(NamedTuple):
    """`head` is the part before `=`."""

    span: Span
    head: Span
    form: Literal["H", "h", "S"]
    cause: Text | Number | None
    body: Expr


class Report(NamedTuple):
    span: Span
    name: Name
    body: Expr


Statement: TypeAlias = Observe | Param | Linear | ElementPrior | Definition | Function | Hazard | Report


def subexpressions(*roots: Expr | None) -> Iterator[Expr]:
    """Each root and everything inside it, in reading order."""
    stack = list(reversed(roots))
    while stack:
        expr = stack.pop()
        if expr is not None:
            yield expr
        match expr:
            case Unary(operand=inner) | Group(inner=inner):
                stack.append(inner)
            case Chain(operands=parts) | Items(items=parts):
                stack.extend(reversed(parts))
            case Subscript():
                stack += [expr.key, expr.name]
            case Call():
                stack += [*(argument.value for argument in reversed(expr.arguments)), expr.key]

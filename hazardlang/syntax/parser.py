"""Text to syntax tree, by the grammar in grammar/hazardlang.lark."""

from __future__ import annotations

import functools
import math
from pathlib import Path
from typing import Any, Literal, NamedTuple

from lark import Lark, TextSlice, Token, Tree, UnexpectedInput

from hazardlang import limits
from hazardlang.diagnostics import Diagnostic, ModelError, Source, Span
from hazardlang.syntax import tree
from hazardlang.syntax.lines import as_written, statement_spans
from hazardlang.syntax.mistakes import explain, misplaced_tilde

# These rules only gather their children, so they add nothing to the nesting that a reader sees.
_GATHERING = frozenset(["named", "roles", "formula", "crossing", "interaction"])
_FORMS: dict[str, Literal["H", "h", "S"]] = {"H": "H", "h": "h", "S": "S"}


class Broken(NamedTuple):
    """A statement that could not be read."""

    span: Span
    diagnostic: Diagnostic


def read_grammar() -> str:
    package = Path(__file__).parent.parent
    folder = package / "grammar" if (package / "grammar").is_dir() else package.parent / "grammar"
    return (folder / "hazardlang.lark").read_text(encoding="utf-8")


@functools.cache
def _parser() -> Lark:
    return Lark(
        read_grammar(),
        start=["statement", "expression", "roles"],
        parser="lalr",
        lexer="basic",  # the contextual lexer would read `b order` as `b or der`
        propagate_positions=True,
    )


def parse(source: Source) -> tuple[list[tree.Statement], list[Broken]]:
    statements, broken = [], []
    for number, span in enumerate(statement_spans(source)):
        if number == limits.STATEMENTS:
            cause = f"the model has more than the limit of {limits.STATEMENTS:,} statements"
            raise _mistake(span, cause, "index a parameter, as in `param rate[group]`, or use `linear`")
        try:
            statements.append(parse_statement(span))
        except ModelError as error:
            broken.append(Broken(span, error.diagnostics[0]))
            if len(broken) > limits.MISTAKES:
                break
    return statements, broken


def parse_statement(span: Span) -> tree.Statement:
    statement: tree.Statement = _parse(span, "statement")
    return statement


def parse_expression(source: Source) -> tree.Expr:
    expression: tree.Expr = _parse(Span(source, 0, len(source.text)), "expression")
    return expression


def parse_roles(source: Source) -> tree.Observe:
    """An `observe` statement, with or without its keyword."""
    span = Span(source, 0, len(source.text))
    words = source.text.split(maxsplit=2)
    if len(words) > 1 and words[0] == "observe":
        span = Span(source, source.text.index("observe") + len("observe"), span.end)
    return tree.Observe(span, _parse(span, "roles"))


def _parse(span: Span, start: str) -> Any:
    try:
        root = _parser().parse(TextSlice(span.source.text, span.start, span.end), start=start)
    except UnexpectedInput as error:
        raise ModelError(explain(error, span, start)) from None
    built: dict[int, Any] = {}
    nesting: dict[int, int] = {}
    for branch in root.iter_subtrees():  # leaves first, without recursion
        place = Span(span.source, branch.meta.start_pos, branch.meta.end_pos)
        inner = max((nesting.get(id(child), 0) for child in branch.children), default=0)
        nesting[id(branch)] = inner + (branch.data not in _GATHERING)
        if inner > limits.NESTING:
            cause = f"this is nested more deeply than the limit of {limits.NESTING} levels"
            raise _mistake(place, cause, "give the inner parts names, each on a line of its own")
        children = [built[id(child)] if isinstance(child, Tree) else child for child in branch.children]
        built[id(branch)] = _build(str(branch.data), place, children)
    return built[id(root)]


def _mistake(span: Span, cause: str, mend: str) -> ModelError:
    return ModelError(Diagnostic(cause, mend, span))


def _build(rule: str, span: Span, children: list[Any]) -> Any:
    match rule, children:
        case "name", [Token(type="COLUMN") as token]:
            return tree.Name(span, token[1:-1], quoted=True)
        case "name", [token]:
            return tree.Name(span, str(token))
        case "number", [token]:
            if math.isinf(float(token)):
                raise _mistake(span, "this number is too large", "numbers go up to 1e308; infinity is `inf`")
            return tree.Number(span, float(token))
        case "text", [token]:
            return tree.Text(span, token[1:-1])
        case "unary", [operator, operand]:
            return tree.Unary(span, str(operator), operand)
        case "expression" | "conjunction" | "comparison" | "sum" | "product" | "power", _:
            operators = tuple(str(token).replace("**", "^") for token in children[1::2])
            return tree.Chain(span, tuple(children[::2]), operators)
        case "group", [inner]:
            return tree.Group(span, inner)
        case "items", _:
            if any(isinstance(child, tree.Argument) for child in children):
                raise _mistake(span, "the items of a list have no names", "write it as `[30, 90]`")
            return tree.Items(span, tuple(children))
        case "subscript", [name, key]:
            return tree.Subscript(span, name, key)
        case "named", [name, value]:
            return tree.Argument(span, name, value)
        case "call", [name, key, *given]:
            arguments = (a if isinstance(a, tree.Argument) else tree.Argument(a.span, None, a) for a in given)
            return tree.Call(span, name, key, tuple(arguments))
        case "observe", [roles]:
            return tree.Observe(span, roles)
        case "param" | "random", [name, key, *clauses]:
            return _parameter(tree.Param(span, _declared(name), key, rule == "random"), clauses)
        case "bound" | "interval" | "prior" | "start", _:
            return rule, span, children
        case "opening" | "closing", [bracket]:
            return bracket in "[]"
        case "linear", [name, formula, prior]:
            return tree.Linear(span, _declared(name), formula, prior)
        case "report", [name, body]:
            return tree.Report(span, _declared(name), body)
        case "equation", [target, body]:
            return _equation(span, target, body)
        case "element_prior", [target, prior]:
            if not isinstance(target, tree.Subscript):
                raise ModelError(misplaced_tilde(span))
            return tree.ElementPrior(span, target, prior)
    return tuple(children)


def _declared(name: tree.Name) -> tree.Name:
    if name.quoted:
        cause = "a name in backticks is always a column, so it cannot be declared"
        raise _mistake(name.span, cause, "choose a name made of letters, digits, `_` and `.`")
    return name


def _parameter(bare: tree.Param, clauses: list[tuple[str, Span, list[Any]]]) -> tree.Param:
    given: dict[str, Any] = {}
    for rule, span, children in clauses:
        match rule, children:
            case "bound", ["==" | "!=", _]:
                mend = f"use `>`, `>=`, `<` or `<=`; a fixed value is a definition, `{bare.name.text} = 1`"
                raise _mistake(span, f"`{children[0]}` is not a bound", mend)
            case "bound", [sign, value]:
                parts = {"lower" if ">" in sign else "upper": tree.Limit(value, "=" in sign)}
            case "interval", [low_closed, low, high, high_closed]:
                parts = {"lower": tree.Limit(low, low_closed), "upper": tree.Limit(high, high_closed)}
            case _:
                parts = {rule: children[0]}
        for part in sorted(parts.keys() & given.keys()):
            what = part if part == rule else f"{part} bound"
            mend = "keep one" if part == rule else "keep one, or join them with `min(a, b)` or `max(a, b)`"
            raise _mistake(span, f"`{bare.name.text}` already has its {what}", mend)
        given |= parts
    return bare._replace(**given)


def _equation(span: Span, target: tree.Expr, body: tree.Expr) -> tree.Statement:
    if isinstance(target, tree.Name):
        return tree.Definition(span, _declared(target), body)
    if not isinstance(target, tree.Call):
        mend = "the left of `=` is a name, a function such as `f(x)`, or one of `H(t)`, `h(t)` and `S(t)`"
        raise _mistake(target.span, f"`{as_written(target.span)}` cannot be defined", mend)
    name, cause = _declared(target.name), target.key
    if name.text in _FORMS:
        if [as_written(argument.span) for argument in target.arguments] != ["t"]:
            mend = f"write `{name.text}(t) =`; columns and parameters need not be listed"
            raise _mistake(target.span, f"`{name.text}` is a function of `t` alone", mend)
        if not isinstance(cause, tree.Text | tree.Number | None):
            mend = f'write `{name.text}["{as_written(cause.span)}"](t) =`'
            raise _mistake(cause.span, "a cause is written in quotes", mend)
        return tree.Hazard(span, target.span, _FORMS[name.text], cause, body)
    if cause:
        raise _mistake(cause.span, "only `H` and `h` are defined by cause", f"write `{name.text}(...) =`")
    names: dict[str, tree.Name] = {}
    for argument in target.arguments:
        if argument.name or not isinstance(argument.value, tree.Name):
            raise _mistake(argument.span, "a function's arguments are plain names", "write `f(x, y) = ...`")
        if argument.value.text in names:
            raise _mistake(argument.span, f"two arguments are called `{argument.value.text}`", "rename one")
        names[argument.value.text] = _declared(argument.value)
    return tree.Function(span, name, tuple(names.values()), body)

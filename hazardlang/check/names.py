"""Declaring a file's names, and working out their meanings, each after those that it uses."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from hazardlang.check.expressions import define_function, translate
from hazardlang.check.model import Linear
from hazardlang.check.scope import Named, Scope, describe_cycle, in_dependency_order, is_valid
from hazardlang.check.terms import check_linear
from hazardlang.check.usage import ANYTHING, LEVEL, PARAMETER_OPS, check_usage, forbid
from hazardlang.check.vocabulary import BUILT_IN
from hazardlang.syntax import tree
from hazardlang.syntax.parser import Broken

_DECLARES = re.compile(r"(?:\w+\s+)?(?:[-\d.]+\s*<=?\s*)?([\w.]+)(\()?")


def resolve_names(scope: Scope, statements: list[tree.Statement], broken: list[Broken]) -> dict[str, Linear]:
    """Fill the scope, and return the linear predictors. A function's key is its name and `()`."""
    declared = _declare(scope, statements)
    for statement in broken:
        if match := _DECLARES.match(statement.span.text):
            scope.unreadable.update(
                set(_keys(match[1], bool(match[2]))) - declared.keys() - {"H()", "h()", "S()"}
            )

    def report(cycle: list[str]) -> None:
        first = declared[cycle[0]]
        mend = "a name cannot be defined from itself; if you mean a column, use backticks or another name"
        if isinstance(first, tree.Function):
            mend = "a function cannot call itself, directly or through others"
        scope.error(first.name.span, describe_cycle([key.removesuffix("()") for key in cycle]), mend)
        for key in cycle:
            scope.unreadable.update(_keys(key.removesuffix("()"), key.endswith("()")))

    needs = {key: list(_needs(statement, declared)) for key, statement in declared.items()}
    linears = {}
    for key in in_dependency_order(needs, report):
        match declared[key]:
            case tree.Function() as function:
                define_function(scope, function)
            case tree.Linear() as linear:
                linears[key] = check_linear(scope, linear)
            case tree.Definition(body=body):
                scope.values[key] = check_usage(scope, translate(scope, body), ANYTHING)
            case tree.Report(body=body):
                scope.values[key] = translate(scope, body, "report")
            case tree.Param(key=index) if index:
                _check_index(scope, key, index)
    return linears


def _keys(name: str, is_function: bool) -> list[str]:
    if not is_function:
        return [name]
    return [f"{name[:-1]}{form}()" for form in "HhS"] if name.endswith(".H") else [f"{name}()"]


def _declare(scope: Scope, statements: list[tree.Statement]) -> dict[str, Named | tree.Function]:
    declared: dict[str, Named | tree.Function] = {}
    taken: dict[str, tree.Name] = {}
    for statement in statements:
        if not isinstance(statement, Named | tree.Function) or reports_a_name(statement):
            continue
        name, is_function = statement.name, isinstance(statement, tree.Function)
        keys = _keys(name.text, is_function)
        if earlier := next((taken[key] for key in keys if key in taken), None):
            cause = f"`{name.text}` is already declared, on line {earlier.span.line}"
            if earlier.text != name.text:
                cause = f"`{name.text}` clashes with `{earlier.text}`: an `.H` gives its own `.h` and `.S`"
            scope.error(name.span, cause, "remove or rename one of them")
        elif name.text in (BUILT_IN if is_function else ("t",)):
            meaning = "a built-in function" if is_function else "running time"
            scope.error(
                name.span, f"`{name.text}` is {meaning}, and cannot be declared", "choose another name"
            )
        else:
            taken.update(dict.fromkeys(keys, name))
            declared[keys[0]] = statement
            if not isinstance(statement, tree.Function):
                scope.statements[name.text] = statement
    return declared


def reports_a_name(statement: tree.Statement) -> bool:
    """Whether this is `report cured = cured`, which declares nothing new."""
    return isinstance(statement, tree.Report) and statement.body.span.text == statement.name.text


def _needs(statement: Named | tree.Function, declared: dict[str, Named | tree.Function]) -> Iterator[str]:
    roots: list[tree.Expr | None]
    match statement:
        case tree.Param():
            roots = [statement.key]
        case tree.Linear():
            roots = list(itertools.chain(*itertools.chain(*statement.formula)))
        case _:
            roots = [statement.body]
    local = {name.text for name in statement.arguments} if isinstance(statement, tree.Function) else set()
    for expr in tree.subexpressions(*roots):
        if isinstance(expr, tree.Call):
            own = f"{expr.name.text}()"
            yield own if own in declared else re.sub(r"\.[hS]\(\)$", ".H()", own)
        elif isinstance(expr, tree.Name) and not expr.quoted and expr.text not in local:
            is_report = isinstance(declared.get(expr.text), tree.Report)
            if not is_report or isinstance(statement, tree.Report):  # only reports can use reports
                yield expr.text


def _check_index(scope: Scope, name: str, expr: tree.Expr) -> None:
    index = translate(scope, expr, "term")
    mend = "index it by a column or a `cut`"
    if index.node.op == "factor":
        scope.error(expr.span, "an index is categorical already", "leave out `factor`")
    elif not forbid(scope, index, PARAMETER_OPS, "an index", mend) and is_valid(index.node):
        if index.node.needs:
            scope.indexes[name] = check_usage(scope, index, LEVEL)
            return
        scope.error(expr.span, f"the index of `{name}` is the same in every row", mend)
    scope.unreadable.add(name)

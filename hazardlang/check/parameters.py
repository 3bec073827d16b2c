"""Parameters' bounds, starting values and priors."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping

from hazardlang.check.arguments import match_arguments
from hazardlang.check.constants import constant
from hazardlang.check.expressions import translate
from hazardlang.check.graph import label_of
from hazardlang.check.model import Bound, Expression, Linear, Parameter, Prior
from hazardlang.check.scope import Scope, describe_cycle, in_dependency_order, suggest
from hazardlang.check.usage import PARAMETER_OPS, ROW_OPS, check_usage, dependencies, forbid
from hazardlang.diagnostics import Span
from hazardlang.ir.node import ONE, ZERO, Node
from hazardlang.ir.priors import DISTRIBUTIONS
from hazardlang.syntax import tree
from hazardlang.syntax.lines import as_written

Declaration = Parameter | Linear

_DECLARE = "declare a parameter with `param`; a column needs a summary, such as `min(time)`"


def check_parameter(scope: Scope, statement: tree.Param) -> Parameter:
    name, index = statement.name.text, scope.indexes.get(statement.name.text)
    prior = check_prior(scope, statement.prior, index, walks=statement.key is not None)
    start = statement.start and check_usage(scope, translate(scope, statement.start))
    if start:
        mend = "use numbers, and summaries such as `median(t)`"
        forbid(scope, start, PARAMETER_OPS | ROW_OPS, "a starting value", mend)
    lower, upper = _bound(scope, statement.lower, -math.inf), _bound(scope, statement.upper, math.inf)
    parameter = Parameter(
        name, statement.name.span, index, lower, upper, prior, start, random=statement.random
    )
    if statement.random:
        _check_random(scope, statement, prior)
    else:
        _check_range(scope, parameter, statement.span)
    return parameter


def _bound(scope: Scope, limit: tree.Limit | None, unbounded: float) -> Bound | None:
    if limit is None:
        return None
    expression = check_usage(scope, translate(scope, limit.value))
    forbid(scope, expression, ROW_OPS, "a bound", _DECLARE)
    forbid(scope, expression, ("element", "curve"), "a bound", "use numbers, summaries and single parameters")
    return None if constant(expression.node) == unbounded else Bound(expression, limit.closed)


def _known(node: Node | None, otherwise: float) -> float:
    value = constant(node) if node else None
    return otherwise if value is None else value


def _check_range(scope: Scope, parameter: Parameter, span: Span) -> None:
    name, lower, upper, start = parameter.name, parameter.lower, parameter.upper, parameter.start
    low = _known(lower.limit.node if lower else None, -math.inf)
    high = _known(upper.limit.node if upper else None, math.inf)
    if not low < high:
        mend = (
            f"the lower bound must be below the upper; to fix a value, write `{name} = ...` without `param`"
        )
        scope.error(span, f"the bounds of `{name}` leave nothing to estimate", mend)
        return
    if prior := parameter.prior:
        least, most = DISTRIBUTIONS[prior.family].support(*(argument.node for argument in prior.arguments))
        begin, end = _known(least, -math.inf), _known(most, math.inf)
        if begin < end and not max(low, begin) < min(high, end):
            cause = f"`{prior.family}` gives no weight to any value within the bounds of `{name}`"
            scope.error(prior.span, cause, "change the prior or the bounds")
    if start and (value := constant(start.node)) is not None:
        on_closed = (lower and lower.closed and value == low) or (upper and upper.closed and value == high)
        if not (low < value < high or on_closed):
            mend = "move it inside them, or leave it out"
            scope.error(start.span, f"the starting value is outside the bounds of `{name}`", mend)


def _check_random(scope: Scope, statement: tree.Param, prior: Prior | None) -> None:
    name = statement.name.text
    group = as_written(statement.key.span) if statement.key else "group"
    usage = f"write `random {name}[{group}] ~ Normal(0, sigma)`"
    if not statement.key:
        scope.error(statement.name.span, "a random effect needs a group", usage)
    if not statement.prior:
        scope.error(statement.span, "a random effect needs a distribution", usage)
    if prior and prior.family in ("Flat", "RandomWalk"):
        mend = f"{usage}, or declare it with `param`"
        scope.error(prior.span, f"`{prior.family}` cannot be the distribution of a random effect", mend)
    if statement.lower or statement.upper or statement.start:
        mend = "remove them: its distribution sets its range"
        scope.error(statement.span, "a random effect has no bounds or starting value", mend)


def check_prior(
    scope: Scope, expr: tree.Expr | None, index: Expression | None = None, walks: bool = False
) -> Prior | None:
    """`index` is that of the parameter, which its prior may share. `walks` allows a `RandomWalk`."""
    if expr is None:
        return None
    if not isinstance(expr, tree.Call) or expr.key:
        mend = "write a distribution with its arguments, such as `Normal(0, 1)` or `Flat()`"
        scope.error(expr.span, f"`{as_written(expr.span)}` is not a prior", mend)
        return None
    family = expr.name.text
    if family not in DISTRIBUTIONS:
        mend = suggest({"N": "Normal"}.get(family, family), DISTRIBUTIONS, "the distributions are {}")
        scope.error(expr.name.span, f"there is no distribution `{family}`", mend)
        return None
    distribution, is_walk = DISTRIBUTIONS[family], family == "RandomWalk"
    if is_walk and not walks:
        mend = "put it on an indexed parameter, as in `param beta[period] ~ RandomWalk(1)`"
        scope.error(expr.span, "`RandomWalk` needs a sequence of values", mend)
        return None
    given = match_arguments(scope, expr, distribution.arguments, ("first",) if is_walk else ())
    if given is None:
        return None
    arguments = {name: _argument(scope, given[name], index) for name in distribution.arguments}
    values = {name: constant(argument.node) for name, argument in arguments.items()}
    for name, value in values.items():
        if value is not None and not (0 if name in distribution.positive else -math.inf) < value < math.inf:
            needed = "a finite number above 0" if name in distribution.positive else "a finite number"
            mend = f"the arguments are `{family}({', '.join(distribution.arguments)})`"
            scope.error(arguments[name].span, f"`{name}` must be {needed}", mend)
    least, most = distribution.support(*(argument.node for argument in arguments.values()))
    if _known(least, -math.inf) >= _known(most, math.inf):
        scope.error(expr.span, f"this `{family}` covers no values", "put the lower end first")
    first = None
    if is_walk:
        standard = Prior("Normal", (Expression(ZERO, expr.span), Expression(ONE, expr.span)), expr.span)
        first = check_prior(scope, given.get("first")) or standard
    return Prior(family, tuple(arguments.values()), expr.span, first)


def _argument(scope: Scope, expr: tree.Expr, index: Expression | None) -> Expression:
    argument = check_usage(scope, translate(scope, expr))
    for part in dependencies(argument.node, ROW_OPS | {"curve"}):
        use = Expression(part, argument.span, argument.parts)
        if part.op != "indexed":
            forbid(scope, use, (part.op,), "a distribution", _DECLARE)
        elif not (index and part.args[0] is index.node):
            mend = f'pick one level, as in `{part.value}["level"]`, or give both parameters the same index'
            forbid(scope, use, (part.op,), "this distribution", mend)
    return argument


def add_element_priors(
    scope: Scope, declarations: dict[str, Declaration], statements: Iterable[tree.ElementPrior]
) -> None:
    for statement in statements:
        element, prior = statement.element, check_prior(scope, statement.prior)
        name, key = element.name.text, element.key
        owner = declarations.get(name)
        if name in scope.unreadable:
            continue
        if not isinstance(key, tree.Text | tree.Number):
            written = as_written(key.span)
            mend = f'write `{name}["{written}"]`; a prior for them all goes in the declaration'
            scope.error(key.span, "an element is picked by its name, in quotes", mend)
        elif owner is None:
            mend = suggest(name, declarations, "declare it with `linear` or `param`")
            scope.error(element.name.span, f"`{name}` is not a linear predictor or a parameter", mend)
        elif isinstance(owner, Parameter) and (owner.random or not owner.index):
            mend = f"put the distribution on the line that declares `{name}`"
            scope.error(element.span, f"`{name}` has no elements that take their own prior", mend)
        elif (label := label_of(key.value)) in owner.element_priors:
            scope.error(element.span, f"`{as_written(element.span)}` already has a prior", "keep one")
        elif prior:
            declarations[name] = dataclasses.replace(
                owner, element_priors={**owner.element_priors, label: prior}
            )


def _arguments(prior: Prior | None) -> Iterator[Expression]:
    if prior:
        yield from prior.arguments
        yield from _arguments(prior.first)


def settings_of(declaration: Declaration, label: str | None = None) -> list[Expression]:
    """The bounds and the prior's arguments, of a declaration or of an element with its own prior."""
    bounds = (declaration.lower, declaration.upper) if isinstance(declaration, Parameter) else ()
    prior = declaration.prior if label is None else declaration.element_priors[label]
    return [*(bound.limit for bound in bounds if bound), *_arguments(prior)]


def owner_of(node: Node) -> str:
    """The name of the declaration that a parameter's node comes from."""
    return str(node.value[0] if node.op in ("element", "linear") else node.value)


def check_cycles(scope: Scope, declarations: Mapping[str, Declaration]) -> None:
    def key(node: Node) -> tuple[str, str | None]:
        owner = declarations.get(owner_of(node))
        has_own = node.op == "element" and owner and node.value[1] in owner.element_priors
        return owner_of(node), node.value[1] if has_own else None

    def report(cycle: list[tuple[str, str | None]]) -> None:
        names = [name if label is None else f'{name}["{label}"]' for name, label in cycle]
        mend = "state each relation once: a bound or a prior cannot lead back to its own parameter"
        scope.error(declarations[cycle[0][0]].span, describe_cycle(names), mend)

    needs = {
        (name, label): [
            key(part)
            for setting in settings_of(declaration, label)
            for part in dependencies(setting.node, ("param", "indexed", "element"))
        ]
        for name, declaration in declarations.items()
        for label in (None, *declaration.element_priors)
    }
    in_dependency_order(needs, report)

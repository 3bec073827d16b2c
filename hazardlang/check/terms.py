"""The terms of a linear predictor."""

from __future__ import annotations

import itertools

from hazardlang import limits
from hazardlang.check.constants import constant
from hazardlang.check.expressions import translate
from hazardlang.check.model import Expression, Factor, Linear, Term
from hazardlang.check.scope import INVALID, Scope, is_valid
from hazardlang.check.usage import ANYTHING, PARAMETER_OPS, check_usage, dependencies, forbid
from hazardlang.ir.node import Node, T
from hazardlang.syntax import tree
from hazardlang.syntax.lines import as_written

# An operand of `:`, with the node that tells whether two are the same.
_Operand = tuple[Node, Factor]


def check_linear(scope: Scope, statement: tree.Linear) -> Linear:
    """The predictor without its priors. Its value is added to the scope."""
    name, formula, intercept = statement.name, statement.formula, True
    match formula[0]:
        case ((tree.Number(value=0 | 1) as number,),):
            intercept, formula = number.value == 1, formula[1:]
        case _:
            rest = " + ".join(_text(crossing) for crossing in formula if _text(crossing) not in ("0", "1"))
            mend = f"write `1 + {rest}` for an intercept, or `0 + {rest}` for none"
            scope.error(formula[0][0][0].span, "the first term must be `1` or `0`", mend)
            formula = tuple(crossing for crossing in formula if _text(crossing) not in ("0", "1"))
    if not intercept and not formula:
        scope.error(statement.span, f"`{name.text}` has no coefficients", "add a term, or start with `1`")

    terms: dict[frozenset[Node], Term] = {}
    for crossing in formula:
        if len(terms) + 2 ** len(crossing) - 1 > limits.TERMS:
            cause = f"`{name.text}` has more than the limit of {limits.TERMS:,} terms"
            scope.error(statement.span, cause, "`*` gives every interaction; list the ones you need with `:`")
            break
        if sum(map(len, crossing)) > limits.INTERACTION:
            cause = f"an interaction has more than the limit of {limits.INTERACTION} operands"
            scope.error(crossing[0][0].span, cause, "join separate terms with `+`")
            continue
        for operands in _multiply_out(scope, crossing):
            terms.setdefault(frozenset(operands), tuple(operands.values()))

    factors = [factor for term in terms.values() for factor in term]
    uses_time = any(dependencies(factor.expression.node, ("t",)) for factor in factors)
    node = Node("linear", (T,) if uses_time else (), (name.text, 0))
    scope.values[name.text] = Expression(node, name.span)
    if any(factor.expression.node is INVALID for factor in factors):
        scope.unreadable.add(name.text)
    return Linear(name.text, name.span, intercept, tuple(terms.values()))


def _text(crossing: tree.Crossing) -> str:
    return " * ".join(":".join(as_written(expr.span) for expr in part) for part in crossing)


def _multiply_out(scope: Scope, crossing: tree.Crossing) -> list[dict[Node, Factor]]:
    """`a * b` as `a`, `b` and `a:b`."""
    if len(crossing) > 1 or len(crossing[0]) > 1:
        for expr in itertools.chain(*crossing):
            _refuse_bracketed_sum(scope, expr, crossing)
    parts = [[_operand(scope, expr) for expr in interaction] for interaction in crossing]
    if twice := _repeated(list(itertools.chain(*parts))):
        mend = f"for its square, write `({twice.label} ^ 2)`"
        scope.error(twice.expression.span, f"`{twice.label}` cannot interact with itself", mend)
    choices = (itertools.combinations(parts, size + 1) for size in range(len(parts)))
    return [dict(itertools.chain(*chosen)) for chosen in itertools.chain(*choices)]


def _repeated(operands: list[_Operand]) -> Factor | None:
    seen = set()
    for node, factor in operands:
        if node in seen and node is not INVALID:
            return factor
        seen.add(node)
    return None


def _refuse_bracketed_sum(scope: Scope, expr: tree.Expr, crossing: tree.Crossing) -> None:
    inner = expr
    while isinstance(inner, tree.Group):
        inner = inner.inner
    if not (isinstance(inner, tree.Chain) and "+" in inner.operators):
        return
    if sum(bool(translate(scope, operand, "term").node.needs) for operand in inner.operands) < 2:
        return
    whole, bracket = _text(crossing), as_written(expr.span)
    separate = " + ".join(whole.replace(bracket, as_written(operand.span)) for operand in inner.operands[:8])
    mend = (
        f"for separate terms, write `{separate}`;\n"
        f"for their total, define `total = {as_written(inner.span)}` "
        f"and write `{whole.replace(bracket, 'total')}`"
    )
    scope.error(expr.span, f"`{bracket}` could mean separate terms or their total", mend)


def _operand(scope: Scope, expr: tree.Expr) -> _Operand:
    label, whole = as_written(expr.span), translate(scope, expr, "term")
    node = whole.node
    mend = "a term gets a coefficient of its own; add other parameters where the predictor is used"
    if forbid(scope, whole, PARAMETER_OPS, "a term", mend) or not is_valid(node):
        return INVALID, Factor(label, Expression(INVALID, expr.span))
    check_usage(scope, whole, ANYTHING)
    if not node.needs:
        mend = "the first term, `1` or `0`, sets the intercept; scale a column in brackets, as in `(2 * age)`"
        if node.op == "text":
            mend = "a column's name has no quotes; put it in backticks if it has spaces"
        scope.error(expr.span, f"the term `{label}` is the same in every row", mend)
    if node.op not in ("factor", "spline"):
        return node, Factor(label, whole)

    def part(arg: Node) -> Expression:
        return Expression(arg, whole.span_of(arg), whole.parts)

    x, *settings = node.args
    if node.op == "spline" and node.value == "knots":
        return node, Factor(label, part(x), "spline", knots=tuple(map(part, settings)))
    if node.op == "spline":
        df = constant(settings[0])
        return node, Factor(label, part(x), "spline", df=int(df) if df and df.is_integer() else None)
    reference = part(settings[0]) if settings else None
    if reference and reference.node.needs:
        mend = f'write the level in quotes, as in `ref = "{as_written(reference.span)}"`'
        scope.error(reference.span, "`ref` must be one level", mend)
    if isinstance(expr, tree.Call) and expr.name.text == "factor":
        written = next(a.value for a in expr.arguments if not a.name or a.name.text == "x")
        label = as_written(written.span)
    return node, Factor(label, part(x), "factor", reference)

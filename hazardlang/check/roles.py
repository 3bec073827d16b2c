"""The roles of `observe`: how a row of the data is read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from hazardlang.check.expressions import translate
from hazardlang.check.model import Expression
from hazardlang.check.scope import Scope, suggest
from hazardlang.check.usage import NUMBER, PARAMETER_OPS, check_usage, forbid
from hazardlang.diagnostics import ModelError, Source, Span
from hazardlang.ir.node import T
from hazardlang.syntax import tree
from hazardlang.syntax.parser import parse_roles
from hazardlang.syntax.source import tidy

OUTCOMES = ("time", "event", "lower", "upper", "cause")
ROLES = (*OUTCOMES, "entry", "subject", "until", "count", "weight", "cluster", "background", "where")

_DEFAULT = Source("the default observe", "observe time = time, event = event")
_EXACT, _INTERVAL = ("time", "event"), ("lower", "upper")
_SYNONYMS = {
    **dict.fromkeys(["t", "duration", "stop", "exit", "end"], "time"),
    **dict.fromkeys(["status", "observed", "censored", "dead"], "event"),
    **dict.fromkeys(["start", "enter"], "entry"),
    **dict.fromkeys(["subset", "filter", "if"], "where"),
    **{"left": "lower", "right": "upper", "id": "subject", "freq": "count", "n": "count"},
    "bhazard": "background",
}


def check_roles(
    scope: Scope, statements: list[tree.Observe], option: str | None, unreadable: bool
) -> tuple[dict[str, Expression], bool]:
    """Each role's expression, and whether all were understood. `option` is the text of `--observe`."""
    stated = statements or ([] if unreadable else [parse_roles(_DEFAULT)])
    written, complete = _collect(scope, stated)
    complete &= not unreadable
    if option is not None:
        try:
            stated = [parse_roles(tidy(Source("--observe", option)))]
        except ModelError as error:
            scope.add(error.diagnostics[0])
            return {}, False
        replacing, understood = _collect(scope, stated)
        complete &= understood
        dropped = _INTERVAL if replacing.keys() & _EXACT else ()
        dropped_too = (*_EXACT, "background") if replacing.keys() & _INTERVAL else ()
        written = {role: a for role, a in written.items() if role not in (*dropped, *dropped_too)} | replacing
    if complete:
        _check_combination(scope, written, stated[0].span)
    return {role: _expression(scope, role, argument.value) for role, argument in written.items()}, complete


def _collect(scope: Scope, statements: Iterable[tree.Observe]) -> tuple[dict[str, tree.Argument], bool]:
    written: dict[str, tree.Argument] = {}
    understood = True
    for argument in (argument for statement in statements for argument in statement.roles):
        assert argument.name  # by the grammar
        role, span = argument.name.text, argument.name.span
        if role not in ROLES:
            mend = suggest(_SYNONYMS.get(role, role), ROLES, "the roles are {}")
            if role == "censored":
                mend = "say which rows are events, as in `event = censored == 0`"
            scope.error(span, f"`observe` has no role `{role}`", mend)
            understood = False
        elif written.setdefault(role, argument) is not argument:
            mend = "join the conditions with `and`" if role == "where" else "keep one"
            scope.error(span, f"the role `{role}` is given twice", mend)
    return written, understood


def _expression(scope: Scope, role: str, expr: tree.Expr) -> Expression:
    expression = translate(scope, expr, "observe")
    is_label = role == "cause" or (role in ("event", "subject", "cluster") and expression.node.op != "text")
    check_usage(scope, expression, NUMBER | {"text"} if is_label else NUMBER)
    mend = "a function used in `observe` should take all that it needs as arguments"
    forbid(scope, expression, PARAMETER_OPS, "`observe`", mend)
    if T in expression.parts:
        scope.error(expression.span_of(T), "`observe` cannot use running time", mend)
    return expression


def _check_combination(scope: Scope, written: Mapping[str, tree.Argument], span: Span) -> None:
    exact, interval = [role for role in _EXACT if role in written], [r for r in _INTERVAL if r in written]
    either = "give `time` and `event`, or `lower` and `upper`"
    if exact and interval:
        mend = f"{either}; delayed entry is `entry`, and right truncation is `until`"
        scope.error(written[interval[0]].span, f"`{interval[0]}` cannot go with `{exact[0]}`", mend)
    elif not exact and not interval:
        scope.error(span, "`observe` does not say when events happened", either)
    elif exact == ["time"]:
        mend = "add `event = status`, or `event = 1` if nothing is censored"
        scope.error(written["time"].span, "`time` needs `event`", mend)
    elif len(given := exact or interval) == 1:
        partner = {"event": "time", "lower": "upper", "upper": "lower"}[given[0]]
        scope.error(written[given[0]].span, f"`{given[0]}` needs `{partner}`", f"add `{partner} = ...`")
    elif interval and "background" in written:
        cause = "`background` is the hazard at `time`, so it cannot go with `lower` and `upper`"
        scope.error(written["background"].span, cause, "observe `time` and `event`")

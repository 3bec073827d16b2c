"""The hazard statements, and the checks that tie them to the rest of the model."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from hazardlang.check.expressions import translate
from hazardlang.check.graph import is_summary, label_of
from hazardlang.check.model import Expression, Hazard, Linear
from hazardlang.check.parameters import Declaration, owner_of, settings_of
from hazardlang.check.roles import OUTCOMES
from hazardlang.check.scope import Scope, is_valid
from hazardlang.check.usage import PARAMETER_OPS, check_usage, dependencies, forbid
from hazardlang.diagnostics import Source, Span, nearest
from hazardlang.ir.node import Node, walk
from hazardlang.syntax import tree
from hazardlang.syntax.lines import blanked


def check_hazards(scope: Scope, statements: Sequence[tree.Hazard]) -> tuple[Hazard, ...]:
    hazards: list[Hazard] = []
    seen: dict[str | None, Hazard] = {}
    for statement in statements:
        form, cause = statement.form, label_of(statement.cause.value) if statement.cause else None
        expression = check_usage(scope, translate(scope, statement.body))
        hazard = Hazard(form, cause, expression, statement.span)
        mend = "curves are for reports; to share part of a hazard, give it a name or a function of its own"
        forbid(scope, expression, ("curve",), "the hazard", mend)
        if form != "h" and not dependencies(expression.node, ("t",)) and is_valid(expression.node):
            mend = "write `t` for running time, as in `H(t) = rate * t`; a constant hazard is `h(t) = rate`"
            scope.error(statement.body.span, f"`{form}(t)` does not depend on `t`", mend)
        if form == "S" and cause is not None:
            mend = f'write `H["{cause}"](t) =` or `h["{cause}"](t) =`'
            scope.error(statement.head, "a cause has a hazard, but no survival function of its own", mend)
        if (earlier := seen.setdefault(cause, hazard)) is not hazard:
            whose = "the model" if cause is None else f'the cause "{cause}"'
            mend = "keep one of `H(t)`, `h(t)` and `S(t)`: the others are derived from it"
            scope.error(statement.head, f"{whose} already has its hazard, on line {earlier.span.line}", mend)
        elif hazards and (cause is None) != (hazards[0].cause is None):
            mend = "give every hazard a cause, or write a single one without"
            scope.error(statement.head, "hazards with and without a cause cannot be mixed", mend)
        hazards.append(hazard)
    return tuple(hazards)


def report_no_hazard(scope: Scope, source: Source) -> None:
    span, mend = Span(source, 0, 0), "add one of `H(t) = ...`, `h(t) = ...` and `S(t) = ...`"
    if near := re.search(r"^[ \t]*(([HhS])(?=\s*=)|\w+\(t\))", blanked(source.text), re.MULTILINE):
        span = Span(source, *near.span(1))
        mend = f"write `{near[2]}(t) =`" if near[2] else f"{mend}; `{near[1]}` is only a function of your own"
    scope.error(span, "the model has no hazard", mend)


def check_causes(scope: Scope, hazards: Sequence[Hazard], observe: Mapping[str, Expression]) -> None:
    by_cause = [hazard for hazard in hazards if hazard.cause is not None]
    if by_cause and "cause" not in observe:
        mend = "add `cause = COLUMN` to `observe`"
        scope.error(by_cause[0].span, "nothing says which cause each event was", mend)
    if hazards and not by_cause and "cause" in observe:
        mend = 'write a hazard for each, as in `H["relapse"](t) = ...`, or remove `cause`'
        scope.error(observe["cause"].span, "`cause` is observed, but the hazard has no causes", mend)


def covariates(hazards: Iterable[Hazard], declarations: Mapping[str, Declaration]) -> dict[str, Span]:
    """The columns that the hazards read in each row, and where each is first used."""
    expressions = [hazard.expression for hazard in hazards]
    for node in walk(*(expression.node for expression in expressions)):
        if node.op == "linear" and isinstance(linear := declarations.get(owner_of(node)), Linear):
            expressions += [factor.expression for term in linear.terms for factor in term]
    columns: dict[str, Span] = {}
    for expression in dict.fromkeys(expressions):
        for column in dependencies(expression.node, ("column",)):
            columns.setdefault(column.value, expression.span_of(column))
    return columns


def check_outcome(scope: Scope, columns: Mapping[str, Span], observe: Mapping[str, Expression]) -> None:
    refused = set()
    for role in OUTCOMES:
        used = dependencies(observe[role].node, ("column",)) if role in observe else []
        if len(used) == 1 and (name := used[0].value) in columns and name not in refused:
            refused.add(name)
            mend = "write `t` for running time"
            if role in ("event", "cause"):
                mend = "remove it: the hazard may use only `t` and what is known beforehand"
            cause = f"`{name}` is the outcome (the `{role}` of `observe`), so it cannot be a covariate"
            scope.error(columns[name], cause, mend)


def _owners(nodes: Iterable[Node]) -> set[str]:
    return {owner_of(n) for n in walk(*nodes, stop=is_summary) if n.op in PARAMETER_OPS and n.op != "curve"}


def check_unused(
    scope: Scope,
    source: Source,
    hazards: Sequence[Hazard],
    declarations: Mapping[str, Declaration],
    reports: Mapping[str, Expression],
) -> None:
    """Report the parameters that neither a hazard nor another's bounds or prior uses."""
    used = _owners(hazard.expression.node for hazard in hazards)
    for declaration in declarations.values():
        for label in (None, *declaration.element_priors):
            used |= _owners(setting.node for setting in settings_of(declaration, label)) - {declaration.name}
    if scope.mistakes:  # a use may be lost in a part that has one, so any second mention counts
        mentions = Counter(re.findall(r"[^\W\d][\w.]*", blanked(source.text)))
        used |= {name for name in declarations if mentions[name] != 1}
    reported, columns = _owners(report.node for report in reports.values()), covariates(hazards, declarations)
    for name, declaration in declarations.items():
        if name in used:
            continue
        cause, mend = f"`{name}` is declared, but the hazard does not use it", "use it, or remove it"
        if name in reported:
            cause = f"`{name}` appears only in a report, so the data says nothing about it"
            mend = f"use it in the hazard, or fix its value with `{name} = ...`"
        elif typo := nearest(name, columns) or _one_edit_from(name, columns):
            mend = (
                f"`{typo}`, on line {columns[typo].line}, is read as a column: did you mean `{name}` there?"
            )
        scope.error(declaration.span, cause, mend)


def _one_edit_from(name: str, candidates: Iterable[str]) -> str | None:
    """Catches the slips in short names, which are too unlike for `nearest`."""

    def shortened(word: str) -> set[str]:
        return {word, *(word[:k] + word[k + 1 :] for k in range(len(word)))} - {""}

    if len(name) > 4:
        return None
    return next(
        (other for other in candidates if len(other) <= 5 and shortened(name) & shortened(other)), None
    )

"""The whole check, from the text of a model to a `CheckedModel`."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping

from hazardlang.check import hazards as hazard_checks
from hazardlang.check.expressions import translate
from hazardlang.check.model import CheckedModel, Expression, Hazard, Linear, Parameter
from hazardlang.check.names import reports_a_name, resolve_names
from hazardlang.check.parameters import (
    Declaration,
    add_element_priors,
    check_cycles,
    check_parameter,
    check_prior,
)
from hazardlang.check.reports import check_report_expression
from hazardlang.check.roles import check_roles
from hazardlang.check.scope import Scope, is_valid
from hazardlang.check.usage import dependencies
from hazardlang.diagnostics import Diagnostic, Source
from hazardlang.syntax import tree
from hazardlang.syntax.parser import parse, parse_expression
from hazardlang.syntax.source import tidy


def check(source: Source, observe: str | None = None) -> CheckedModel:
    """Check a model, raising a `ModelError` with all its mistakes. `observe` is the text of `--observe`."""
    source, scope = tidy(source), Scope()
    statements, broken = parse(source)
    for statement in broken:
        scope.add(statement.diagnostic)

    def has_broken(pattern: str) -> bool:
        return any(re.search(pattern, statement.span.text) for statement in broken)

    declarations = _declarations(scope, statements, resolve_names(scope, statements, broken))
    stated = [s for s in statements if isinstance(s, tree.Observe)]
    roles, roles_known = check_roles(scope, stated, observe, has_broken(r"(?i)^obs"))
    hazards = hazard_checks.check_hazards(scope, [s for s in statements if isinstance(s, tree.Hazard)])
    hazard_lost = has_broken(r"\b[HhS]\s*[(\[]")
    if not hazards and not hazard_lost:
        hazard_checks.report_no_hazard(scope, source)

    columns = hazard_checks.covariates(hazards, declarations)
    is_whole = bool(hazards) and not hazard_lost and all(is_valid(h.expression.node) for h in hazards)
    reports = _reports(scope, statements, hazards, columns if is_whole else None)
    if hazards:
        hazard_checks.check_unused(scope, source, hazards, declarations, reports)
    hazard_checks.check_outcome(scope, columns, roles)
    if roles_known:
        hazard_checks.check_causes(scope, hazards, roles)
        _check_subject(scope, declarations, roles)
    scope.raise_mistakes()
    warnings = _warnings(scope, roles)
    return CheckedModel(source, roles, declarations, hazards, reports, warnings, tuple(statements), scope)


def check_report(model: CheckedModel, text: str) -> Expression:
    """Check the expression of a report that is asked for after the fit."""
    scope = dataclasses.replace(model.scope or Scope(), mistakes={}, expanded=0)
    report = translate(scope, parse_expression(tidy(Source("report", text))), "report")
    columns = hazard_checks.covariates(model.hazards, model.declarations)
    check_report_expression(scope, report, model.hazards, columns)
    scope.raise_mistakes()
    return report


def _declarations(
    scope: Scope, statements: list[tree.Statement], linears: Mapping[str, Linear]
) -> dict[str, Declaration]:
    declarations: dict[str, Declaration] = {}
    for name, statement in scope.statements.items():
        if isinstance(statement, tree.Param):
            declarations[name] = check_parameter(scope, statement)
        elif isinstance(statement, tree.Linear) and name in linears:
            declarations[name] = dataclasses.replace(linears[name], prior=check_prior(scope, statement.prior))
    add_element_priors(scope, declarations, [s for s in statements if isinstance(s, tree.ElementPrior)])
    check_cycles(scope, declarations)
    return declarations


def _reports(
    scope: Scope,
    statements: list[tree.Statement],
    hazards: tuple[Hazard, ...],
    columns: Mapping[str, object] | None,
) -> dict[str, Expression]:
    reports = {}
    for statement in statements:
        if not isinstance(statement, tree.Report):
            continue
        name = statement.name.text
        if reports_a_name(statement):
            report = translate(scope, statement.body, "report")
        elif scope.statements.get(name) is statement and name in scope.values:
            report = scope.values[name]
        else:
            continue
        reports[name] = check_report_expression(scope, report, hazards, columns)
    return reports


def _check_subject(
    scope: Scope, declarations: Mapping[str, Declaration], roles: Mapping[str, Expression]
) -> None:
    has_random = any(isinstance(d, Parameter) and d.random for d in declarations.values())
    if has_random and "entry" in roles and "subject" not in roles:
        cause = "with `entry`, a random effect needs to know which rows are spells of one subject"
        scope.error(roles["entry"].span, cause, "add `subject = COLUMN` to `observe`")


def _warnings(scope: Scope, roles: Mapping[str, Expression]) -> tuple[Diagnostic, ...]:
    warnings = []
    for role in roles.values():
        for column in dependencies(role.node, ("column",)):
            span = role.span_of(column)
            if isinstance(scope.statements.get(span.text), tree.Definition):
                cause = f"inside `observe`, `{span.text}` is a column, and not the definition of that name"
                mend = "write the expression here, or put the name in backticks if you mean the column"
                warnings.append(Diagnostic(cause, mend, span, severity="warning"))
    return tuple(warnings)

"""A checked model: every name resolved, every definition inlined, and no data seen yet."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from hazardlang.diagnostics import Diagnostic, Source, Span
from hazardlang.ir.node import Node
from hazardlang.syntax.tree import Statement

if TYPE_CHECKING:
    from hazardlang.check.scope import Scope


@dataclass(frozen=True, eq=False)
class Expression:
    """A graph and where it was written. `parts` places its subexpressions, inlined ones too."""

    node: Node
    span: Span
    parts: Mapping[Node, Span] = field(default_factory=dict)

    def span_of(self, part: Node) -> Span:
        return self.parts.get(part, self.span)


@dataclass(frozen=True, eq=False)
class Bound:
    limit: Expression
    closed: bool


@dataclass(frozen=True, eq=False)
class Prior:
    """`arguments` are in the order of the prior table. Only `RandomWalk` has a `first`."""

    family: str
    arguments: tuple[Expression, ...]
    span: Span
    first: Prior | None = None


@dataclass(frozen=True, eq=False)
class Parameter:
    """A `param`, or a `random` effect, whose `prior` is then its distribution.

    The bounds are the ones written; a prior's support is not folded in.
    """

    name: str
    span: Span
    index: Expression | None = None
    lower: Bound | None = None
    upper: Bound | None = None
    prior: Prior | None = None
    start: Expression | None = None
    element_priors: Mapping[str, Prior] = field(default_factory=dict)
    random: bool = False


@dataclass(frozen=True, eq=False)
class Factor:
    """One operand of `:` in a term. For `factor(x)` and `spline(x)`, `expression` is the `x`.

    `label` is how it prints: as written, except that `factor(x, ...)` has the text of `x`.
    """

    label: str
    expression: Expression
    kind: Literal["plain", "factor", "spline"] = "plain"
    reference: Expression | None = None
    df: int | None = None
    knots: tuple[Expression, ...] | None = None


Term = tuple[Factor, ...]


@dataclass(frozen=True, eq=False)
class Linear:
    """A linear predictor, with `a * b` written out as `a + b + a:b` and repeated terms merged."""

    name: str
    span: Span
    intercept: bool
    terms: tuple[Term, ...]
    prior: Prior | None = None
    element_priors: Mapping[str, Prior] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Hazard:
    """An `H(t)`, `h(t)` or `S(t)` line. `span` covers the whole statement."""

    form: Literal["H", "h", "S"]
    cause: str | None
    expression: Expression
    span: Span


@dataclass(frozen=True, eq=False)
class CheckedModel:
    """`declarations` are in file order. `observe` has every role given, or the two defaults.

    `statements` is the file as written. `scope` holds what its names mean, for later reports.
    """

    source: Source
    observe: Mapping[str, Expression]
    declarations: Mapping[str, Parameter | Linear]
    hazards: tuple[Hazard, ...]
    reports: Mapping[str, Expression]
    warnings: tuple[Diagnostic, ...] = ()
    statements: tuple[Statement, ...] = ()
    scope: Scope | None = field(default=None, repr=False)

    @property
    def ids(self) -> list[str]:
        """The columns that name subjects or clusters, unless they are also terms of a predictor."""
        linear = [declared for declared in self.declarations.values() if isinstance(declared, Linear)]
        terms = {factor.expression.node for own in linear for term in own.terms for factor in term}
        nodes = [self.observe[role].node for role in ("subject", "cluster") if role in self.observe]
        return [node.value for node in nodes if node.op == "column" and node not in terms]

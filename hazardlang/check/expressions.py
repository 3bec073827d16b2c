"""From a syntax tree to the IR: names resolved, and definitions and functions written out."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from hazardlang.check.arguments import match_arguments
from hazardlang.check.graph import Graph, label_of, last_clock
from hazardlang.check.model import Expression
from hazardlang.check.scope import INVALID, Scope, Template, suggest
from hazardlang.check.vocabulary import BUILT_IN, CONSTANTS, CURVES, FOREIGN_FUNCTIONS, SUMMARIES
from hazardlang.diagnostics import Source, Span
from hazardlang.ir.functions import COMPARISONS, FUNCTIONS
from hazardlang.ir.node import Node, substitute
from hazardlang.ir.priors import DISTRIBUTIONS
from hazardlang.syntax import tree
from hazardlang.syntax.lines import as_written, statement_spans
from hazardlang.syntax.parser import parse_statement

# Where an expression stands decides what a name can mean. A "term" is also an index.
Place = Literal["model", "observe", "term", "report"]

_ARGUMENT_NAMES = {1: ("x",), 2: ("a", "b"), 3: ("test", "yes", "no")}


def translate(
    scope: Scope, expr: tree.Expr, place: Place = "model", arguments: Collection[str] = ()
) -> Expression:
    translator = _Translator(scope, place, arguments)
    return translator.finish(translator.node(expr), expr.span)


def define_function(scope: Scope, function: tree.Function) -> None:
    """Add a function to the scope, and for `x.H` also `x.h` and `x.S`."""
    name, names = function.name.text, tuple(argument.text for argument in function.arguments)
    body = translate(scope, function.body, arguments=names)
    forms = {name: body.node}
    if name.endswith(".H") and not names:
        scope.error(function.name.span, f"`{name}` needs time as its first argument", f"write `{name}(t) =`")
        scope.unreadable.update(f"{name[:-1]}{form}()" for form in "hS")
    elif name.endswith(".H"):
        time, clock = Node("argument", value=names[0]), Node("clock", value=last_clock(body.node) + 1)
        forms[name] = Node("cumhaz", (body.node,))
        forms[name[:-1] + "S"] = Node("exp", (-forms[name],))
        forms[name[:-1] + "h"] = Node("slope", (substitute(body.node, {time: clock}), clock, time))
    graph = Graph(scope)
    graph.adopt(body)
    for form, node in forms.items():
        scope.functions[form] = Template(names, graph.finish(node, body.span), scope.is_prelude)


@functools.cache
def _prelude_lines() -> dict[str, Span]:
    path = Path(__file__).with_name("prelude.haz")
    spans = statement_spans(Source(path.name, path.read_text(encoding="utf-8")))
    return {span.text.partition(".")[0]: span for span in spans}


@functools.cache
def _family(name: str) -> dict[str, Template]:
    """The functions of one family of the prelude, which is parsed only when a model uses it."""
    scope, function = Scope(is_prelude=True), parse_statement(_prelude_lines()[name])
    assert isinstance(function, tree.Function)
    define_function(scope, function)
    scope.raise_mistakes()
    return scope.functions


class _Translator(Graph):
    def __init__(self, scope: Scope, place: Place, arguments: Collection[str]) -> None:
        super().__init__(scope)
        self.place = place
        self.arguments = arguments

    def node(self, expr: tree.Expr) -> Node:
        match expr:
            case tree.Number():
                return self.make(expr.span, "const", value=expr.value)
            case tree.Text():
                return self.make(expr.span, "text", value=expr.value)
            case tree.Name():
                return self._name(expr)
            case tree.Group(inner=inner) | tree.Unary(operator="+", operand=inner):
                return self.node(inner)
            case tree.Unary():
                operand = self.node(expr.operand)
                if expr.operator == "-" and operand.op == "const":
                    return self.make(expr.span, "const", value=0.0 - operand.value)
                return self.make(expr.span, "neg" if expr.operator == "-" else "not", operand)
            case tree.Chain():
                return self._chain(expr)
            case tree.Subscript():
                return self._subscript(expr)
            case tree.Call():
                return self._call(expr)
            case tree.Items():
                mend = "lists hold the edges of `cut` and the knots of `spline`; group with round brackets"
                return self.scope.error(expr.span, "a list cannot stand here", mend)

    def _chain(self, chain: tree.Chain) -> Node:
        result, *others = [self.node(operand) for operand in chain.operands]
        if len(others) > 1 and chain.operators[0] in COMPARISONS:
            a, b, c = (as_written(operand.span) for operand in chain.operands[:3])
            mend = f"write `{a} {chain.operators[0]} {b} and {b} {chain.operators[1]} {c}`"
            return self.scope.error(chain.span, "comparisons do not chain", mend)
        for operator, operand, node in zip(chain.operators, chain.operands[1:], others, strict=True):
            result = self.make(
                Span(chain.span.source, chain.span.start, operand.span.end), operator, result, node
            )
        return result

    def _declaration(self, name: tree.Name) -> tree.Statement | None:
        if name.quoted or self.place == "observe":
            return None
        statement = self.scope.statements.get(name.text)
        return None if isinstance(statement, tree.Report) and self.place == "term" else statement

    def _name(self, name: tree.Name) -> Node:
        span, text, statement = name.span, name.text, self._declaration(name)
        if not name.quoted and self.place != "observe":
            if text in self.arguments:
                return self.make(span, "argument", value=text)
            if text == "t":
                return self.make(span, "t")
            if text in self.scope.unreadable:
                return INVALID
            if text in ("pi", "π") and not statement:
                return self.make(span, "const", value=math.pi)
        match statement:
            case None if text in CONSTANTS and not name.quoted:
                return self.make(span, "const", value=CONSTANTS[text])
            case None:
                return self.make(span, "column", value=text)
            case tree.Param(key=None):
                return self.make(span, "param", value=text)
            case tree.Param(key=key) if key:
                mend = f'write `{text}[{as_written(key.span)}]`, or `{text}["level"]` for one of them'
                return self.scope.error(span, f"`{text}` has one value for each level", mend)
            case tree.Report() if self.place != "report":
                mend = "make it a definition and report that; if you mean a column, put it in backticks"
                return self.scope.error(span, f"`{text}` is a report, which only reports can use", mend)
        return self.inline(
            span, Template((), self.scope.values[text], isinstance(statement, tree.Linear)), {}
        )

    def _subscript(self, expr: tree.Subscript) -> Node:
        name, statement = expr.name.text, self._declaration(expr.name)
        if name in self.scope.unreadable:
            return INVALID
        outer, self.place = self.place, "report" if self.place == "report" else "term"
        key = self.node(expr.key)
        self.place = outer
        match statement:
            case tree.Linear() if key.op not in ("text", "const", "argument"):
                mend = f'write `{name}["{as_written(expr.key.span)}"]`'
                return self.scope.error(expr.span, "a coefficient is picked by its name, in quotes", mend)
            case tree.Linear() | tree.Param(key=tuple()):
                return self.make(expr.span, "indexed", key, value=name)
            case tree.Param():
                cause, mend = f"`{name}` is a single parameter", "remove the index, or declare it with one: "
            case _:
                cause, mend = f"`{name}` is not an indexed parameter", "declare it: "
        mend += f"`param {name}[{as_written(expr.key.span) if key.op == 'column' else 'group'}]`"
        if not statement:
            known = [
                other for other, s in self.scope.statements.items() if isinstance(s, tree.Param | tree.Linear)
            ]
            mend = suggest(name, known, "") or mend
        return self.scope.error(expr.span, cause, mend)

    def _call(self, call: tree.Call) -> Node:
        name, family = call.name.text, call.name.text.rpartition(".")[0]
        template = self.scope.functions.get(name)
        if not template and f"{name}()" in self.scope.unreadable:
            return INVALID
        if not template and family in _prelude_lines():
            template = _family(family).get(name)
        if name in CURVES and not template:
            return self._curve(call)
        if call.key:
            return self.scope.error(call.key.span, f"`{name}` takes no cause", f"write `{name}(...)`")
        if template:
            given = self._given(call, template.arguments)
            return INVALID if given is None else self.inline(call.span, template, given)
        if name in SUMMARIES and (name not in FUNCTIONS or len(call.arguments) < 2):
            outer, self.summarising = self.summarising, True
            given = self._given(call, ("x",))
            self.summarising = outer
            return self.make(call.span, "summary", given["x"], value=name) if given else INVALID
        if name in FUNCTIONS and (FUNCTIONS[name].public or self.scope.is_prelude):
            given = self._given(call, _ARGUMENT_NAMES[FUNCTIONS[name].arity])
            return self.make(call.span, name, *given.values()) if given else INVALID
        if name == "factor":
            given = self._given(call, ("x",), ("ref",))
            return self.make(call.span, name, *given.values()) if given else INVALID
        if name in ("cut", "spline"):
            return self._cut(call) if name == "cut" else self._spline(call)
        for argument in call.arguments:  # they may have mistakes of their own
            if not isinstance(argument.value, tree.Items):
                self.node(argument.value)
        return self.scope.error(call.name.span, f"there is no function `{name}`", self._instead_of(name))

    def _given(
        self, call: tree.Call, required: tuple[str, ...], optional: tuple[str, ...] = ()
    ) -> dict[str, Node] | None:
        given = match_arguments(self.scope, call, required, optional)
        return None if given is None else {name: self.node(expr) for name, expr in given.items()}

    def _instead_of(self, name: str) -> str:
        module, _, bare = name.partition(".")
        if module in ("np", "numpy", "math", "pt", "pm", "jnp", "scipy", "special", "stats"):
            name = bare.removeprefix("math.").removeprefix("special.").removeprefix("stats.")
            if name in BUILT_IN:
                return f"write `{name}`, with no prefix"
        if name in self.scope.statements or name == "t":
            return f"to multiply, write `{name} * (...)`"
        if name in FOREIGN_FUNCTIONS:
            return FOREIGN_FUNCTIONS[name]
        if (family := name.partition(".")[0].lower()) in _prelude_lines():
            mend = f"write `{family}.H`, `{family}.h` or `{family}.S`"
            return mend + ("; the gamma function is `exp(lgamma(x))`" if name == "gamma" else "")
        if name in DISTRIBUTIONS:
            return f"`{name}` is a prior, which follows `~` in a declaration"
        families = [
            f"{family}.{name[-1] if name[-2:] in ('.h', '.S') else 'H'}" for family in _prelude_lines()
        ]
        known = [
            *self.scope.functions,
            *sorted(BUILT_IN),
            *families,
            *(CURVES if self.place == "report" else ()),
        ]
        return suggest(name, known, "") or f"define it, as in `{name}(x) = ...`"

    def _list(self, expr: tree.Expr, what: str) -> list[Node]:
        if isinstance(expr, tree.Items) and expr.items:
            return [self.node(item) for item in expr.items]
        mend = "write them in square brackets, as in `[30, 90]`"
        if what == "edges":
            mend += ", or give a width, as in `every = 30`"
        return [self.scope.error(expr.span, f"the {what} must be a list of numbers", mend)]

    def _cut(self, call: tree.Call) -> Node:
        given = match_arguments(self.scope, call, ("x",), ("edges", "every"))
        if given is None:
            return INVALID
        if len(given) != 2:
            mend = "write `cut(x, [30, 90])` or `cut(x, every = 30)`"
            return self.scope.error(call.span, "`cut` needs either its edges or a width", mend)
        x = self.node(given["x"])
        if "every" in given:
            return self.make(call.span, "cut", x, self.node(given["every"]), value="every")
        return self.make(call.span, "cut", x, *self._list(given["edges"], "edges"), value="edges")

    def _spline(self, call: tree.Call) -> Node:
        given = match_arguments(self.scope, call, ("x",), ("df", "knots"))
        if given is None:
            return INVALID
        if len(given) != 2:
            mend = "write `spline(x, df = 4)` or `spline(x, knots = [20, 50, 80])`"
            return self.scope.error(call.span, "`spline` needs either `df` or `knots`", mend)
        x = self.node(given["x"])
        if "knots" in given:
            return self.make(call.span, "spline", x, *self._list(given["knots"], "knots"), value="knots")
        return self.make(call.span, "spline", x, self.node(given["df"]), value="df")

    def _curve(self, call: tree.Call) -> Node:
        what, cause, error = call.name.text, None, self.scope.error
        if call.key:
            if what not in ("H", "h", "F"):
                return error(call.key.span, f"`{what}` takes no cause", "`F`, `H` and `h` are given by cause")
            if not isinstance(call.key, tree.Text | tree.Number):
                mend = f'write `{what}["{as_written(call.key.span)}"](...)`'
                return error(call.key.span, "a cause is written in quotes", mend)
            cause = label_of(call.key.value)
        given: dict[str, Node] = {}
        at, *others = call.arguments or [None]
        usage = f'write `{what}({0.5 if what == "quantile" else 5})` or `{what}(..., arm = "B")`'
        if at is None or (at.name and (at.name.text != "t" or what == "quantile")):
            return error(
                call.span, f"`{what}` needs a {'share' if what == 'quantile' else 'time'} first", usage
            )
        for argument in filter(None, others):
            if not argument.name:
                return error(argument.span, "a covariate is given with its name", usage)
            if argument.name.text in given:
                return error(argument.span, f"`{argument.name.text}` is given twice", "keep one")
            given[argument.name.text] = self.node(argument.value)
        return self.make(
            call.span, "curve", self.node(at.value), *given.values(), value=(what, cause, tuple(given))
        )

"""A model's statements as mathematics: one walk of the syntax tree, for any notation."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hazardlang.check.model import CheckedModel
from hazardlang.ir.functions import COMPARISONS
from hazardlang.present.text import visible
from hazardlang.syntax import tree

_LOWER = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon"
_UPPER = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
GREEK = {
    name: unicodedata.lookup(
        f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}"
    )
    for name in f"{_LOWER} phi chi psi omega {_UPPER}".split()
}
_SUBSCRIPTED = re.compile(r"([^\W\d_]+)(?:_?([0-9]+)|_([^\W_]+))")
_SIGNS = {"==": "=", "!=": "≠", "<=": "≤", ">=": "≥", "-": "−", "*": "⋅"}
_LINE = 64  # characters of a predictor's terms, as typed, on one line


@dataclass(frozen=True)
class Notation:
    """How to spell each construct. `forms` are templates over parts that are already spelt.

    `escape` makes any text safe to put in the forms `word` and `text`.
    """

    forms: Mapping[str, str]
    escape: Callable[[str], str]
    sign: Callable[[str], str]
    letter: Callable[[str], str]
    is_atom: Callable[[str], object] = bool  # whether a script can be put straight on it


Equation = tuple[str, str]  # the left side, and the relation with the right side


def equations(model: CheckedModel, notation: Notation, with_priors: bool = True) -> list[Equation]:
    """The hazards first, then what they are made of, the parameters, and the reports."""
    setter = _Setter(model, notation, with_priors)
    order = [
        tree.Hazard,
        tree.Function,
        tree.Definition,
        tree.Linear,
        tree.ElementPrior,
        tree.Param,
        tree.Report,
    ]
    statements = sorted((s for s in model.statements if type(s) in order), key=lambda s: order.index(type(s)))
    return [equation for statement in statements for equation in setter.statement(statement)]


def _bare(expr: tree.Expr) -> tree.Expr:
    """Without the brackets that a fraction bar or an exponent makes needless."""
    return _bare(expr.inner) if isinstance(expr, tree.Group) else expr


def _is_test(expr: tree.Expr) -> bool:
    if isinstance(expr, tree.Unary):
        return expr.operator == "not"
    return isinstance(expr, tree.Chain) and expr.operators[0] in (*COMPARISONS, "and", "or")


def _is_letter(name: str) -> bool:
    return name in GREEK or name in GREEK.values() or (len(name) == 1 and name.isascii() and name.isalpha())


class _Setter:
    def __init__(self, model: CheckedModel, notation: Notation, with_priors: bool) -> None:
        self._notation, self._with_priors, self._sign = notation, with_priors, notation.sign
        self._predictors = {s.name.text for s in model.statements if isinstance(s, tree.Linear)}

    def _form(self, name: str, *parts: str) -> str:
        return self._notation.forms[name].format(*parts)

    def _scripted(self, form: str, base: str, script: str) -> str:
        return self._form(form, base if self._notation.is_atom(base) else self._form("group", base), script)

    def _literal(self, form: str, text: str) -> str:
        return self._form(form, self._notation.escape(visible(text)))

    def _listed(self, parts: Sequence[str]) -> str:
        return self._sign(",").join(parts)

    def statement(self, statement: tree.Statement) -> Iterator[Equation]:
        equals = self._sign("=")
        match statement:
            case tree.Hazard(form=form, cause=cause, body=body):
                head = self._symbol(form)
                head = self._scripted("sub", head, self._value(cause)) if cause else head
                yield self._applied(head, self._symbol("t")), equals + self._value(_bare(body))
            case tree.Function(name=name, arguments=arguments, body=body):
                head = self._applied(self._function(name.text), self._listed([*map(self._value, arguments)]))
                yield head, equals + self._value(_bare(body))
            case tree.Definition(name=name, body=body) | tree.Report(name=name, body=body):
                yield self._value(name), equals + self._value(_bare(body))
            case tree.Linear():
                yield from self._predictor(statement)
            case tree.ElementPrior(element=element, prior=prior) if self._with_priors:
                yield self._value(element), self._distributed(prior)
            case tree.Param():
                yield from self._parameter(statement)

    def _predictor(self, linear: tree.Linear) -> Iterator[Equation]:
        """Its vector of coefficients times its terms, over as many lines as they need."""
        coefficients, name = self._form("coefficients"), self._value(linear.name)
        left, right, used = name, self._sign("=") + self._form("transposed", coefficients, name), 0
        right += self._sign("[")
        crossings = [c for k, c in enumerate(linear.formula) if k or c[0][0].span.text != "0"]
        for k, crossing in enumerate(crossings):
            length = crossing[-1][-1].span.end - crossing[0][0].span.start + 2
            right += self._sign(",") if k else ""
            if used and used + length > _LINE:
                yield left, right
                left, right, used = "", self._form("space") * 4, 0
            terms = [self._sign(":").join(map(self._value, interaction)) for interaction in crossing]
            right, used = right + self._sign("*").join(terms), used + length
        yield left, right + self._sign("]")
        if linear.prior and self._with_priors:
            yield self._scripted("sub", coefficients, name), self._distributed(linear.prior)

    def _parameter(self, param: tree.Param) -> Iterator[Equation]:
        name, lower, upper = self._value(param.name), param.lower, param.upper
        name = self._scripted("sub", name, self._value(param.key)) if param.key else name
        if lower and upper:
            ends = self._listed([self._value(lower.value), self._value(upper.value)])
            bounds = self._sign("∈") + self._sign("(["[lower.closed]) + ends + self._sign(")]"[upper.closed])
        elif end := lower or upper:
            bounds = self._sign((">≥" if lower else "<≤")[end.closed]) + self._value(end.value)
        else:
            bounds = ""
        if param.prior and (param.random or self._with_priors):
            restriction = bounds and self._sign(",") + self._form("space") + name + bounds
            yield name, self._distributed(param.prior) + restriction
        else:
            yield name, bounds or self._sign("∈") + self._form("reals")

    def _distributed(self, prior: tree.Expr) -> str:
        return self._sign("~") + self._value(prior)

    def _symbol(self, name: str) -> str:
        """`lambda0` and `sigma_u` become a letter with a subscript."""
        if _is_letter(name):
            return self._notation.letter(GREEK.get(name, name))
        if (parts := _SUBSCRIPTED.fullmatch(name)) and _is_letter(parts[1]):
            below = self._form("number", parts[2]) if parts[2] else self._symbol(parts[3])
            return self._scripted("sub", self._symbol(parts[1]), below)
        return self._form("infinity") if name == "inf" else self._literal("word", name)

    def _function(self, name: str) -> str:
        family, _, quantity = name.rpartition(".")
        if family and quantity in ("H", "h", "S"):
            return self._scripted("sub", self._symbol(quantity), self._literal("word", family))
        return self._literal("word", name) if name == "Gamma" else self._symbol(name)

    def _applied(self, head: str, inside: str) -> str:
        return self._form("applied", head, self._bracketed(inside))

    def _bracketed(self, inside: str) -> str:
        tall = any(self._notation.forms[form].partition("{")[0] in inside for form in ("fraction", "cases"))
        return self._form("tall" if tall else "brackets", inside)

    def _value(self, expr: tree.Expr) -> str:
        """A comparison that is used as a number is an indicator."""
        if _is_test(_bare(expr)):
            return self._form("indicator", self._expression(_bare(expr)))
        return self._expression(expr)

    def _expression(self, expr: tree.Expr) -> str:
        match expr:
            case tree.Number():
                mantissa, _, power = expr.span.text.lower().partition("e")
                if not power:
                    return self._form("number", mantissa)
                exponent = self._form("number", power.lstrip("+-0") or "0")
                sign = self._sign("−") if power.startswith("-") else ""
                tens = self._scripted("power", self._form("number", "10"), sign + exponent)
                return self._form("group", self._form("number", mantissa) + self._sign("×") + tens)
            case tree.Text():
                return self._literal("text", expr.value)
            case tree.Name():
                return self._literal("text", expr.text) if expr.quoted else self._symbol(expr.text)
            case tree.Unary(operator="not"):
                return self._sign("¬") + self._bracketed(self._expression(_bare(expr.operand)))
            case tree.Unary():
                sign = self._sign(_SIGNS.get(expr.operator, expr.operator))
                return self._form("group", sign + self._value(expr.operand))
            case tree.Group():
                return self._bracketed(self._expression(expr.inner))
            case tree.Items():
                return self._sign("[") + self._listed([*map(self._value, expr.items)]) + self._sign("]")
            case tree.Subscript(name=name, key=key) if name.text in self._predictors:
                below = self._listed([self._value(name), self._value(key)])
                return self._scripted("sub", self._form("coefficients"), below)
            case tree.Subscript():
                return self._scripted("sub", self._value(expr.name), self._value(expr.key))
            case tree.Chain():
                return self._chain(expr.operands, expr.operators)
            case tree.Call():
                return self._call(expr)

    def _chain(self, operands: Sequence[tree.Expr], operators: Sequence[str]) -> str:
        if operators[0] == "^":
            base = self._value(operands[0])
            base = self._bracketed(base) if "e" in _digits(operands[0]) else base
            return self._scripted("power", base, self._value(_bare(operands[1])))
        if operators[0] in ("*", "/"):
            pairs = [*zip(("*", *operators), operands, strict=True)]
            above, below = ([operand for sign, operand in pairs if sign == side] for side in "*/")
            if below:
                return self._form("fraction", self._product(above), self._product(below))
            return self._product(above)
        logical = operators[0] in ("and", "or")
        parts = [*map(self._expression if logical else self._value, operands)]
        signs = [self._sign(_SIGNS.get(sign, sign)) for sign in operators]
        return parts[0] + "".join(sign + part for sign, part in zip(signs, parts[1:], strict=True))

    def _product(self, factors: Sequence[tree.Expr]) -> str:
        return self._sign("⋅").join(self._value(f if len(factors) > 1 else _bare(f)) for f in factors)

    def _call(self, call: tree.Call) -> str:
        name, given = call.name.text, [_bare(argument.value) for argument in call.arguments]
        named, one = any(argument.name for argument in call.arguments), self._form("number", "1")
        if name == "ifelse" and not named:
            return self._form(
                "cases", self._value(given[1]), self._expression(given[0]), self._value(given[2])
            )
        parts = [
            (self._literal("word", a.name.text) + self._sign("=") if a.name else "") + self._value(value)
            for a, value in zip(call.arguments, given, strict=True)
        ]
        match name:
            case "sqrt" | "abs":
                return self._form(name, parts[0])
            case "log1p":
                return self._applied(self._function("log"), one + self._sign("+") + parts[0])
            case "expm1":
                return self._bracketed(self._applied(self._function("exp"), parts[0]) + self._sign("−") + one)
        head = self._function(name)
        head = self._scripted("sub", head, self._value(call.key)) if call.key else head
        return self._applied(head, self._listed(parts))


def _digits(expr: tree.Expr) -> str:
    return expr.span.text.lower() if isinstance(expr, tree.Number) else ""

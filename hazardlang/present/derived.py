"""The hazard that the compiler derives, put back into the functions that users know."""

from __future__ import annotations

import math
from collections.abc import Callable

from hazardlang.bind.symbolic import symbolic_curve
from hazardlang.check.model import CheckedModel
from hazardlang.ir.expand import expand
from hazardlang.ir.functions import exp, log
from hazardlang.ir.node import ONE, ZERO, Node, T, call, rewrite, walk
from hazardlang.ir.printer import to_text

_GLOSSARY = {
    "phi": "phi is the standard normal density.",
    "loggamma_S": "loggamma_S and loggamma_f are the survival and density of Prentice's log-gamma variable.",
    "logf_S": "logf_S and logf_f are the survival and density of Prentice's log-F variable.",
}


def _exp(x: Node) -> Node:
    """Takes logs out of an exponent: exp(a + b * log(x)) is exp(a) * x ^ b."""
    signed = _terms(x, True)
    powers = [(_as_power(term), added) for term, added in signed]
    rest = [term for term, (power, _) in zip(signed, powers, strict=True) if power is None]
    factors = [(power, added) for power, added in powers if power is not None]
    return _ratio([*factors, (exp(_total(rest)), True)] if rest else factors)


def _terms(x: Node, added: bool) -> list[tuple[Node, bool]]:
    if x.op == "neg":
        return _terms(x.args[0], not added)
    if x.op in ("+", "-"):
        return _terms(x.args[0], added) + _terms(x.args[1], added == (x.op == "+"))
    return [(x, added)]


def _as_power(term: Node) -> Node | None:
    if term.op == "log":
        return term.args[0]
    for inner, exponent in (term.args, term.args[::-1]) if term.op == "*" else ():
        if any(part.op == "log" and T in walk(part) for part, _ in _terms(inner, True)):
            return _exp(inner) ** exponent
    return None


def _total(terms: list[tuple[Node, bool]]) -> Node:
    (first, added), *others = terms
    total = first if added else _negative(first)
    for term, added in others:
        total = total + term if added else total - term
    return total


def _factors(x: Node, above: bool) -> list[tuple[Node, bool]]:
    if x.op in ("*", "/"):
        return _factors(x.args[0], above) + _factors(x.args[1], above == (x.op == "*"))
    return [] if x is ONE else [(x, above)]


def _ratio(factors: list[tuple[Node, bool]]) -> Node:
    """One flat product, with every divisor after one bar."""
    flat = []
    for factor, above in factors:
        is_reciprocal = factor.op == "exp" and factor.args[0].op == "neg" and T not in walk(factor)
        flat += [(exp(factor.args[0].args[0]), not above)] if is_reciprocal else _factors(factor, above)
    top, bottom = ([factor for factor, above in flat if above == side] or [ONE] for side in (True, False))
    numerator = math.prod(top[1:], start=top[0])
    return numerator if bottom == [ONE] else numerator / math.prod(bottom[1:], start=bottom[0])


def _negative(x: Node) -> Node:
    return x.args[0] if x.op == "neg" else -x


_PLAIN: dict[str, Callable[..., Node]] = {
    "exp": _exp,
    "neg": _negative,
    "*": lambda a, b: _ratio([(a, True), (b, True)]),
    "/": lambda a, b: _ratio([(a, True), (b, False)]),
    "log_expit": lambda x: log(call("expit", x)),
    "log_Phi": lambda z: log(call("Phi", z)),
    "log_mills": lambda z, _: log(call("phi", z) / call("Phi", z)),
    "log1mexp": lambda x: log(1 - _exp(x)),
    "log_event": lambda z: log(1 - exp(-_exp(z))),
    "logaddexp": lambda a, b: log(_exp(a) + _exp(b)),
    "expm1_over": lambda x, b: (exp(b * x) - 1) / b,
    "log1p_over": lambda x, b: log(1 + b * x) / b,
    "loggamma_log_sf": lambda *args: log(call("loggamma_S", *args)),
    "loggamma_log_pdf": lambda *args: log(call("loggamma_f", *args)),
    "logf_log_sf": lambda *args: log(call("logf_S", *args)),
    "logf_log_pdf": lambda *args: log(call("logf_f", *args)),
}


def plainly(root: Node) -> Node:
    """The same value, without the log-space forms that keep it exact in the tails."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "exprel" and args[1] is ZERO:
            return (exp(args[0]) - 1) / args[0]
        return _PLAIN[node.op](*args) if node.op in _PLAIN else Node(node.op, args, node.value)

    return rewrite(expand(root), rule)


def derived_lines(model: CheckedModel) -> list[str]:
    """For each cause, the forms that were not written."""
    lines, shown = [], []
    for written, cause in zip(model.hazards, symbolic_curve(model).causes, strict=True):
        key = "" if cause.name is None else f'["{cause.name}"]'
        for form, node in (("h", cause.hazard), ("H", cause.cumulative)):
            if node is None:
                lines.append(f"H{key}(t) = the integral of h{key} from 0 to t")
            elif form != written.form:
                shown.append(plainly(node))
                lines.append(f"{form}{key}(t) = {to_text(shown[-1])}")
    used = [*walk(*shown)]
    lines += [meaning for name, meaning in _GLOSSARY.items() if any(node.op == name for node in used)]
    if any(node.op == "linear" and node.value[1] for node in used):
        lines.append("A prime marks the derivative by t.")
    return lines

"""The function table: each operation's arity, range, derivative and lowerings, in one entry."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hazardlang import special
from hazardlang.ir import prentice
from hazardlang.ir.node import ONE, ZERO, Node, call

HALF_LOG_2PI = special.HALF_LOG_2PI
_ANY, _POSITIVE, _NEGATIVE, _UNIT = (-math.inf, math.inf), (0, math.inf), (-math.inf, 0), (0, 1)


@dataclass(frozen=True)
class Function:
    """An elementwise operation.

    `partials` maps the arguments to the derivative by each; a step function has none.
    `autograd` and `pytensor` are source templates over the arguments. Where one is empty, that
    target wraps `numeric` and `partials` as a primitive of its own.
    """

    name: str
    arity: int
    numeric: Callable[..., Any]
    partials: Callable[..., tuple[Node, ...]] | None
    autograd: str = ""
    pytensor: str = ""
    image: tuple[float, float] = _ANY  # open at both ends, unless `closed`
    closed: bool = False
    increasing: bool = False
    public: bool = False  # users may call it by name
    # For a log-probability f: the arguments at which f is the log of the complementary probability.
    complement: Callable[..., tuple[Node, ...]] | None = None
    # The same value in terms of other entries: less exact alone, but its terms may cancel in log h - H.
    expansion: Callable[..., Node] | None = None


def _operator(name: str, numeric: Callable[..., Any], partials: Callable[..., tuple[Node, ...]]) -> Function:
    template = "{0} " + name.replace("^", "**") + " {1}"
    return Function(name, 2, numeric, partials, template, template)


def _test(name: str, ufunc: np.ufunc, pytensor: str) -> Function:
    def numeric(*args: Any) -> Any:
        return ufunc(*args).astype(np.float64)

    slots = ", ".join(f"{{{k}}}" for k in range(ufunc.nin))
    lowerings = f"1.0 * np.{ufunc.__name__}({slots})", f"pt.cast({pytensor}, 'float64')"
    return Function(name, ufunc.nin, numeric, None, *lowerings, image=_UNIT, closed=True)


def _unary(name: str, numeric: Callable[..., Any], slope: Callable[[Node], Node], **facts: Any) -> Function:
    if isinstance(numeric, np.ufunc):
        facts = {"autograd": f"np.{name}({{0}})", "pytensor": f"pt.{name}({{0}})", **facts}
    return Function(name, 1, numeric, lambda x: (slope(x),), **facts)


def exp(x: Node | float) -> Node:
    return call("exp", x)


def log(x: Node | float) -> Node:
    return call("log", x)


def ifelse(test: Node, yes: Node | float, no: Node | float) -> Node:
    return call("ifelse", test, yes, no)


def _log_phi(z: Node) -> Node:
    return -0.5 * z**2 - HALF_LOG_2PI


def _choose(test: Any, yes: Any, no: Any) -> Any:
    return np.where(test != 0, yes, no)


def _just_before(time: Any) -> Any:
    return time * (1 - 2.0**-48)


def _refuse(_: Any) -> Any:
    raise NotImplementedError("derivatives by a shape are available up to the second order")


def _rising(order: int) -> Function:
    """log_rising(a, n), or its derivative of this order by a."""
    names = ["log_rising", "log_rising_a", "log_rising_aa"]

    def partials(a: Node, n: Node) -> tuple[Node, ...]:
        by_a = call(names[order + 1], a, n) if order < 2 else call("third_order", a)
        return by_a, call("polygamma", a + n, order) - (log(a), 1 / a, -1 / a**2)[order]

    return Function(names[order], 2, partial(special.log_rising, order=order), partials)


_USER = {"public": True}
_RISING = {"public": True, "increasing": True}

_ENTRIES = [
    _operator("+", operator.add, lambda a, b: (ONE, ONE)),
    _operator("-", operator.sub, lambda a, b: (ONE, -ONE)),
    _operator("*", operator.mul, lambda a, b: (b, a)),
    _operator("/", operator.truediv, lambda a, b: (1 / b, -a / b**2)),
    _operator("^", operator.pow, lambda a, b: (b * a ** (b - 1), a**b * log(a))),
    Function("neg", 1, operator.neg, lambda x: (-ONE,), "-{0}", "-{0}"),
    _test("<", np.less, "pt.lt({0}, {1})"),
    _test("<=", np.less_equal, "pt.le({0}, {1})"),
    _test(">", np.greater, "pt.gt({0}, {1})"),
    _test(">=", np.greater_equal, "pt.ge({0}, {1})"),
    _test("==", np.equal, "pt.eq({0}, {1})"),
    _test("!=", np.not_equal, "pt.neq({0}, {1})"),
    _test("and", np.logical_and, "pt.neq({0}, 0) & pt.neq({1}, 0)"),
    _test("or", np.logical_or, "pt.neq({0}, 0) | pt.neq({1}, 0)"),
    _test("not", np.logical_not, "pt.eq({0}, 0)"),
    # The differentiator has its own rule for `ifelse`, which keeps the branch not taken out.
    Function("ifelse", 3, _choose, None, pytensor="pt.switch({0}, {1}, {2})", public=True),
    Function(
        "min",
        2,
        np.minimum,
        lambda a, b: (call("<", a, b), call(">=", a, b)),
        "np.minimum({0}, {1})",
        "pt.minimum({0}, {1})",
        public=True,
    ),
    Function(
        "max",
        2,
        np.maximum,
        lambda a, b: (call(">", a, b), call("<=", a, b)),
        "np.maximum({0}, {1})",
        "pt.maximum({0}, {1})",
        public=True,
    ),
    _unary("exp", np.exp, exp, image=_POSITIVE, **_RISING),
    _unary("log", np.log, lambda x: 1 / x, **_RISING),
    _unary("log1p", np.log1p, lambda x: 1 / (1 + x), **_RISING),
    _unary("expm1", np.expm1, exp, image=(-1, math.inf), **_RISING),
    _unary("sqrt", np.sqrt, lambda x: 0.5 / call("sqrt", x), image=_POSITIVE, closed=True, **_RISING),
    _unary("abs", np.abs, lambda x: 2 * call(">", x, 0) - 1, image=_POSITIVE, closed=True, **_USER),
    _unary("sin", np.sin, lambda x: call("cos", x), image=(-1, 1), closed=True, **_USER),
    _unary("cos", np.cos, lambda x: -call("sin", x), image=(-1, 1), closed=True, **_USER),
    _unary(
        "tanh", np.tanh, lambda x: 4 * call("expit", 2 * x) * call("expit", -2 * x), image=(-1, 1), **_RISING
    ),
    _unary(
        "expit",
        special.expit,
        lambda x: call("expit", x) * call("expit", -x),
        pytensor="pt.sigmoid({0})",
        image=_UNIT,
        **_RISING,
    ),
    _unary(
        "logit",
        special.logit,
        lambda p: 1 / (p * (1 - p)),
        autograd="np.log({0}) - np.log1p(-{0})",
        pytensor="pt.log({0}) - pt.log1p(-{0})",
        **_RISING,
    ),
    _unary("Phi", special.Phi, lambda z: exp(_log_phi(z)), image=_UNIT, **_RISING),
    _unary("lgamma", special.lgamma, lambda x: call("polygamma", x, 0), pytensor="pt.gammaln({0})", **_USER),
    # The rest are what the compiler rewrites users' expressions into, to keep them exact in the tails.
    Function("left", 1, _just_before, None, "{0} * (1 - 2.0**-48)", "{0} * (1 - 2.0**-48)", increasing=True),
    Function("polygamma", 2, special.polygamma, lambda x, n: (call("polygamma", x, n + 1), ZERO)),
    _unary(
        "log_expit",
        special.log_expit,
        lambda x: call("expit", -x),
        autograd="-np.logaddexp(0, -{0})",
        pytensor="-pt.softplus(-{0})",
        image=_NEGATIVE,
        increasing=True,
        complement=lambda x: (-x,),
    ),
    _unary(
        "log_Phi",
        special.log_Phi,
        lambda z: exp(call("log_mills", z, call("log_Phi", z))),
        image=_NEGATIVE,
        increasing=True,
        complement=lambda z: (-z,),
    ),
    _unary(
        "log_Phi_inverse",
        special.log_Phi_inverse,
        lambda y: exp(y - _log_phi(call("log_Phi_inverse", y))),
        increasing=True,
    ),
    # In these two the second argument is a known function of z, so the first partial is the whole slope.
    Function(
        "log_mills",
        2,
        special.log_mills,
        lambda z, log_cdf: (-call("mills_gap", z, exp(call("log_mills", z, log_cdf))), ZERO),
        expansion=lambda z, log_cdf: _log_phi(z) - log_cdf,
    ),
    Function(
        "mills_gap",
        2,
        special.mills_gap,
        lambda z, mills: (1 - mills * call("mills_gap", z, mills), ZERO),
        image=_POSITIVE,
    ),
    _unary(
        "log1mexp",
        special.log1mexp,
        lambda x: -exp(x - call("log1mexp", x)),
        pytensor="pt.log1mexp({0})",
        image=_NEGATIVE,
    ),
    _unary(
        "log_event",
        special.log_event,
        lambda z: exp(z - exp(z) - call("log_event", z)),
        image=_NEGATIVE,
        increasing=True,
    ),
    Function(
        "logaddexp",
        2,
        special.logaddexp,
        lambda a, b: (exp(a - call("logaddexp", a, b)), exp(b - call("logaddexp", a, b))),
        "np.logaddexp({0}, {1})",
        "pt.logaddexp({0}, {1})",
    ),
    Function("exprel", 2, special.exprel, lambda z, n: (call("exprel", z, n + 1), ZERO), image=_POSITIVE),
    Function("log1prel", 2, special.log1prel, lambda z, n: (call("log1prel", z, n + 1), ZERO)),
    Function("expm1_over", 2, special.expm1_over, lambda x, b: (exp(b * x), x**2 * call("exprel", b * x, 1))),
    Function(
        "log1p_over", 2, special.log1p_over, lambda x, b: (1 / (1 + b * x), x**2 * call("log1prel", b * x, 1))
    ),
    *map(_rising, range(3)),
    # Stands for a derivative that is not available, so that only evaluating one is an error.
    _unary("third_order", _refuse, lambda x: call("third_order", x)),
    *(
        Function(term.name, 1 + len(term.shapes), term.numeric(), term.partials, **term.facts())
        for term in prentice.TERMS
    ),
]

FUNCTIONS = {entry.name: entry for entry in _ENTRIES}
COMPARISONS = frozenset(["<", "<=", ">", ">=", "==", "!="])

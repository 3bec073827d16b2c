"""Printing an expression as Python statements, with a name for each part that is shared or long."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Protocol

from hazardlang.emit.source import WIDTH, Bracketed, Names, call, indented, listed, literal
from hazardlang.emit.symbols import Symbols, inner_parts, shield_branches
from hazardlang.emit.templates import Code, constant, fill
from hazardlang.ir.expand import expand
from hazardlang.ir.functions import FUNCTIONS
from hazardlang.ir.node import PARAMETERS, TIME, Node, T, walk

_ROOM = WIDTH - 42  # what is left of a line after its indent and a name
_INPUTS = ("param", "element", "role", "linear", "indexed")
_WORDS = {"+": "plus", "-": "minus", "*": "times", "/": "over"}
_OWN_RULE = frozenset(["indexed", "linear", "integral", "cut", "upright"])


class Context(Protocol):
    """The module around a formula. Each method gives the code for something that it has prepared."""

    symbols: Symbols
    target: str
    approximate: bool  # whether any formula so far needs quadrature

    def fact(self, node: Node) -> str: ...

    def levels(self, name: str) -> str: ...

    def is_random(self, name: str) -> bool: ...


def printable(root: Node) -> Node:
    return expand(shield_branches(root), reverse_mode=True)


def may_be_text(node: Node) -> bool:
    if node.op == "ifelse":
        return all(map(may_be_text, node.args[1:]))
    return node.op in ("column", "text", "cut")


def _compares_text(node: Node) -> bool:
    is_text = [arg.op == "text" for arg in node.args]
    return node.op in ("==", "!=") and (any(is_text) or all(map(may_be_text, node.args)))


class Block:
    """The body of one function. It reads parameters from `p` and columns from `rows`.

    `titles` are names for expanded nodes. A `terse` block names nothing that it need not, and one
    that is `by_level` takes an indexed parameter whole. `given` is the code for any further leaves.
    """

    def __init__(
        self,
        context: Context,
        names: Names,
        titles: Mapping[Node, str] | None = None,
        given: Mapping[Node, str] | None = None,
        terse: bool = False,
        by_level: bool = False,
    ) -> None:
        self.lines: list[str] = []
        self._context, self._names, self._titles = context, names, titles or {}
        self._terse, self._by_level = terse, by_level
        self._known = {T: Code("t")} | {node: Code(text) for node, text in (given or {}).items()}
        self._uses, self._as_number = Counter[Node](), set[Node]()
        self._exponents, self._bare = set[Node](), set[Node]()  # `_bare` tests are true or false, not 1 or 0
        self._outer: Block | None = None

    def number(self, root: Node) -> str:
        root = printable(root)
        self._count(root)
        inputs = [node for node in inner_parts(root) if node.op in _INPUTS and not node.needs & TIME]
        for node in () if self._terse else sorted(inputs, key=lambda node: _INPUTS.index(node.op)):
            self._value(printable(node))
        return self._value(root, last=True).text

    def returning(self, result: str) -> list[str]:
        """The whole body. A last statement that only names the result returns it instead."""
        starts = [k for k, line in enumerate(self.lines) if line[:1].isidentifier()]
        if not (starts and self.lines[starts[-1]].startswith(f"{result} = ")):
            return [*self.lines, f"return {result}"]
        last = self.lines[starts[-1]].replace(f"{result} =", "return", 1)
        return [*self.lines[: starts[-1]], last, *self.lines[starts[-1] + 1 :]]

    def label(self, root: Node) -> str:
        """For a place where text is allowed too."""
        root = printable(root)
        self._count(root)
        return self._label(root).text

    def kinks(self, times: list[Node]) -> Bracketed | None:
        return listed(map(self.number, times)) if times else None

    def _count(self, root: Node) -> None:
        self._as_number.add(root)
        for node in walk(root, stop=lambda node: node.op == "integral"):
            args = [*map(printable, (node.value, *node.args))] if node.op == "integral" else node.args
            for arg in args if node.op == "integral" else ():
                self._count(arg)
            self._uses.update(args)
            self._as_number.update(args[node.op == "ifelse" :])
            self._exponents.update(args if node.op == "exp" else ())
        for node in self._bare & self._as_number:
            self._bare.remove(node)
            self._known.pop(node, None)

    def _home(self, node: Node) -> Block:
        """What does not depend on `t` is worked out before an integrand, not in it."""
        return self._outer._home(node) if self._outer and not node.needs & TIME else self

    def _value(self, root: Node, last: bool = False) -> Code:
        def is_known(node: Node) -> bool:
            return node in self._home(node)._known

        for node in walk(root, stop=lambda n: is_known(n) or n.op in _OWN_RULE or _compares_text(n)):
            if not is_known(node):
                self._home(node)._settle(node, last and node is root)
        return self._home(root)._known[root]

    def _settle(self, node: Node, last: bool) -> None:
        self._known[node] = self._print(node)
        is_input = node.op in (*_INPUTS, "column")
        wanted = node in self._titles or (is_input and not self._terse)
        shared = self._uses[node] > 1 and node.needs and node.args
        if node.op != "const" and not last and (wanted or shared):
            self._name(node)

    def _name(self, node: Node) -> Code:
        home = self._home(node)
        code = home._known[node]
        if not code.text.isidentifier():
            name = self._names.fresh(self._title(node))
            home.lines.append(f"{name} = {code.text}")
            home._known[node] = Code(name)
        return home._known[node]

    def _title(self, node: Node) -> str:
        if node in self._titles:
            return self._titles[node]
        match node.op:
            case "param" | "role" | "column" | "indexed":
                return str(node.value)
            case "element":
                return " ".join(node.value)
            case "linear":
                at = f" {self._title(node.args[0])}" if node.args and node.args[0].op == "role" else ""
                return f"{node.value[0]}{' slope' * node.value[1]}{at.removesuffix(' time')}"
            case "left":
                return "just_before"
        if node in self._exponents:
            return "exponent"
        if node.op in _WORDS:
            sides = [self._home(arg)._known[arg].text for arg in node.args]
            if all(side.isalnum() or side.isidentifier() for side in sides) and len("".join(sides)) < 15:
                return f" {_WORDS[node.op]} ".join(sides)
        if node.op.isidentifier() and len(node.args) == 1:
            inner = self._home(node.args[0])._known[node.args[0]].text
            return f"{node.op}_{inner}" if inner.isidentifier() and len(inner) < 12 else f"{node.op}_part"
        return "test" if node.op in FUNCTIONS and FUNCTIONS[node.op].image == (0, 1) else "part"

    def _fill(self, template: str, args: list[Node | Code], bare: bool = False) -> Code:
        """Names the longest arguments, until the whole fits on a line."""
        codes = [arg if isinstance(arg, Code) else self._value(arg) for arg in args]
        for k in sorted(range(len(args)), key=lambda k: -len(codes[k].text)):
            if len(fill(template, codes, bare).text) <= _ROOM or len(codes[k].text) < 12:
                break
            if isinstance(arg := args[k], Node):
                codes[k] = self._name(arg)
            elif arg.text[-1] == ")":
                self.lines.append(f"{(name := self._names.fresh('level'))} = {arg.text}")
                codes[k] = Code(name)
        return fill(template, codes, bare)

    def _print(self, node: Node) -> Code:
        context = self._context
        match node.op:
            case "const":
                return constant(node.value)
            case "text":
                return Code(f"number_of({literal(node.value)})")
            case "column":
                return Code(f"rows[{literal(node.value)}]")
            case "role":
                return Code(f"rows.{node.value}")
            case "fact":
                return Code(context.fact(node))
            case "upright":
                ends = "1:-1" if node.args[0].value.written.op == "cut" else ":"
                return Code(f"{context.fact(node.args[0])}[{ends}, None]")
            case "param" | "element" | "indexed" | "linear":
                return self._parameter(node)
            case "integral":
                return self._integral(node)
        if _compares_text(node):
            left, right = sorted(node.args, key=lambda arg: arg.op == "text")
            if right.op == "text":
                equal = self._fill("has_level({0}, {1})", [self._label(left), Code(literal(right.value))])
            else:
                equal = self._fill("same({0}, {1})", [self._label(left), self._label(right)])
            return equal if node.op == "==" else fill("1 - {0}", [equal])
        is_test = FUNCTIONS[node.op].partials is None and FUNCTIONS[node.op].image == (0, 1)
        if is_test and node not in self._as_number:
            self._bare.add(node)
        return self._fill(self._template(node), [*node.args], node in self._bare)

    def _template(self, node: Node) -> str:
        """Plain NumPy does whatever has no parameter in it."""
        entry, slots = FUNCTIONS[node.op], ", ".join(f"{{{k}}}" for k in range(len(node.args)))
        in_pymc = self._context.target == "pymc"
        if not node.needs & PARAMETERS:
            lacking = (
                "np.where" if node.op == "ifelse" else f"{'numeric' if in_pymc else 'special'}.{node.op}"
            )
            return entry.autograd or f"{lacking}({slots})"
        if in_pymc and node.op == "ifelse" and all(arg.op == "const" for arg in node.args[1:]):
            # PyTensor would give two small literals a small type.
            return entry.pytensor.format("{0}", "np.float64({1})", "{2}")
        lowered = entry.pytensor if in_pymc else entry.autograd.replace("np.", "anp.")
        return lowered or f"special.{node.op}({slots})"

    def _label(self, node: Node) -> Code:
        if not may_be_text(node):
            return self._value(node, last=True)
        match node.op:
            case "column":
                return Code(f"rows.raw({literal(node.value)})")
            case "text":
                return Code(f"text({literal(node.value)})")
            case "cut":
                return self._fill("cut({0}, {1})", [*node.args])
        return self._fill("either({0}, {1}, {2})", [node.args[0], *map(self._label, node.args[1:])])

    def _parameter(self, node: Node) -> Code:
        name = node.value if isinstance(node.value, str) else node.value[0]
        whole = Code(f"p[{literal(name)}]")
        if node.op == "param" or (node.op == "indexed" and self._by_level):
            return whole
        owner = self._context.levels(name)
        if node.op == "element":
            found = self._fill(f"place({owner}.labels, {{0}})", [Code(literal(node.value[1]))])
            return self._fill("{0}[{1}]", [whole, found])
        if node.op == "indexed":
            codes = self._fill(f"{owner}.codes({{0}})", [self._label(node.args[0])])
            picked = self._fill("{0}[{1}]", [whole, codes]).text
            # A random effect has a row for each node at which it is integrated.
            return Code(picked.replace("][", "][..., ", 1) if self._context.is_random(name) else picked)
        assert node.value[1] < 2
        columns = f"{owner}.{'slopes' if node.value[1] else 'design'}(rows{', {1}' * len(node.args)})"
        product = (
            f"pt.dot({columns}, {{0}})" if self._context.target == "pymc" else f"anp.dot({columns}, {{0}})"
        )
        return self._fill(product, [whole, *node.args])

    def _integral(self, node: Node) -> Code:
        symbols = self._context.symbols
        inner = Block(self._context, self._names, self._titles, terse=self._terse)
        inner._outer, inner._uses = self, self._uses
        inner._as_number, inner._exponents = self._as_number, self._exponents
        result = inner._value(printable(node.value), last=True).text
        limits = [self._value(printable(limit)).text for limit in node.args]
        kinks = self.kinks([time for time in symbols.kinks(node.value)[0] if not time.needs & PARAMETERS])
        function, name = self._names.fresh("integrand"), self._names.fresh(self._titles.get(node, "area"))
        rule = "step_integral" if symbols.is_stepwise(node.value) else "integral"
        self._context.approximate |= rule == "integral"
        self.lines += ["", f"def {function}(t):", *indented(inner.returning(result)), ""]
        self.lines += call(f"{name} = {rule}", function, "rows", *limits, kinks=kinks).lines(self._depth())
        return Code(name)

    def _depth(self) -> int:
        return self._outer._depth() + 1 if self._outer else 2

"""The statements with which an emitted model reads its rows and learns its levels, knots and summaries."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from hazardlang.bind.covariates import hazard_expressions
from hazardlang.bind.selection import columns_in, columns_used, model_expressions
from hazardlang.check.model import Factor, Linear, Parameter
from hazardlang.data.dataset import spell_number
from hazardlang.emit.formulas import Block
from hazardlang.emit.library import helpers
from hazardlang.emit.source import Bracketed, Names, call, indented, listed, literal, number
from hazardlang.emit.symbols import Symbols, knots_of, with_facts
from hazardlang.ir.node import TIME, ZERO, Node, T, find, is_data, role, substitute, walk
from hazardlang.ir.printer import to_text

_LOCALS = (
    *("self", "p", "rows", "t", "z", "data", "drop_missing", "effect", "formulas", "source", "written"),
    *("coords", "defaults", "parameters", "model", "Model", "special", "numeric", "hazardlang"),
    "default_arguments",
)
_ATTRIBUTES = ("rows", "likelihood", "parameters", "defaults", "loglik", "build", "require_valid")
_LAST_SEEN = role("last_seen")


class Preparation:
    """`lines` are the body of `Model.__init__`. Each thing is added to them when it is first asked for."""

    def __init__(self, symbols: Symbols, target: str) -> None:
        self.symbols, self.target, self.model = symbols, target, symbols.model
        self.lines: list[str] = []
        self.approximate = False
        self.attributes, self._locals = Names(_ATTRIBUTES), self.names()
        self._known: dict[object, str] = {}
        self._select_rows()
        self._read_roles()
        self._check_covariates()

    @staticmethod
    def names() -> Names:
        return Names([*_LOCALS, *helpers()])

    def add(self, statement: Bracketed) -> None:
        self.lines += statement.lines(2)

    def is_random(self, name: str) -> bool:
        declaration = self.model.declarations[name]
        return isinstance(declaration, Parameter) and declaration.random

    def value(self, node: Node, text: bool = False, at: Node = _LAST_SEEN) -> str:
        """The code for something that has no parameters in it, and whose facts are placed already."""
        block = Block(self, self._locals, terse=True)
        code = (block.label if text else block.number)(substitute(node, {T: at}))
        self.lines += block.lines
        return code

    def function(self, name: str, arguments: str, write: Callable[[Block], str]) -> str:
        """A lambda where one short expression will do, and else the name of a function defined here."""
        block = Block(self, self.names(), terse=True, by_level=True)
        result = write(block)
        if not block.lines:
            return f"lambda {arguments}: {result}"
        name = self._locals.fresh(name)
        self.lines += ["", f"def {name}({arguments}):", *indented(block.returning(result)), ""]
        return name

    def fact(self, node: Node) -> str:
        if node not in self._known:
            written, stage = node.value
            title, learning = self._learn(written)
            name = f"self.{self.attributes.fresh(title)}" if stage == "model" else self._locals.fresh(title)
            self.add(learning.after(f"{name} = "))
            self._known[node] = name
        return self._known[node]

    def levels(self, name: str) -> str:
        """The object that has a predictor's or an indexed parameter's labels."""
        declaration = self.model.declarations[name]
        if isinstance(declaration, Linear):
            return self._known.get(name) or self._predictor(declaration)
        assert declaration.index is not None
        written = declaration.index.node
        if (key := ("levels", written)) not in self._known:
            found = self.value(with_facts(written), text=True)
            self._known[key] = f"self.{self.attributes.fresh(self.title(written))}"
            self.add(call(f"{self._known[key]} = Levels", found))
        return self._known[key]

    def title(self, written: Node) -> str:
        return self.symbols.definitions.get(written) or (
            "pieces" if written.op == "cut" else to_text(written)
        )

    def _learn(self, written: Node) -> tuple[str, Bracketed]:
        x, *settings = written.args
        timed, about = bool(x.needs & TIME), "" if find(x, ["fact"]) else to_text(x)
        if written.op == "summary":
            learning = call("summary", "rows", literal(written.value), self.value(x), at_events=timed)
            return f"{written.value} {about}", learning
        given = [*map(self.value, settings)]
        match written.op, written.value:
            case "spline", "df":
                return f"{about} knots", call(
                    "quantile_knots", "rows", self.value(x), *given, at_events=timed
                )
            case "spline", _:
                return f"{about} knots", call("np.array", listed(given))
            case "cut", "edges":
                return f"{about} edges", call("edges_at", listed(given), start="0" if x is T else "-np.inf")
        reached = listed(self.value(x, at=end) for end in [role("entry"), _LAST_SEEN][not timed :])
        return f"{about} edges", call("edges_every", *given, reached, from_zero=str(x is T))

    def _predictor(self, linear: Linear) -> str:
        terms = listed(listed(map(self._variable, term)) for term in linear.terms)
        kind = "TimedPredictor" if self.symbols.timed_factors(linear.name) else "Predictor"
        name = self._known[linear.name] = f"self.{self.attributes.fresh(linear.name)}"
        self.add(call(f"{name} = {kind}", terms, intercept=str(linear.intercept)))
        return name

    def _variable(self, factor: Factor) -> str:
        written, ref = factor.expression.node, factor.reference and factor.reference.node
        if (key := (factor.label, factor.kind, written, ref)) in self._known:
            return self._known[key]
        x = self.symbols.normal(written) if written.needs & TIME else with_facts(written)
        arguments = ["rows", literal(factor.label)]
        if factor.kind == "spline" or written is not Node("column", (), factor.label):
            write = Block.number if factor.kind == "spline" else Block.label
            arguments.append(self.function(f"{factor.label} value", "rows, t", lambda block: write(block, x)))
        settings: dict[str, str | bool | None] = {}
        if written.needs & TIME and (slope := self.symbols.slope(factor)) is not ZERO:
            settings["slope"] = self.function(f"{factor.label} slope", "rows, t", lambda b: b.number(slope))
        settings["factor"] = factor.kind == "factor"
        if ref and ref.op in ("text", "const"):
            settings["ref"] = literal(ref.value if ref.op == "text" else spell_number(ref.value))
        elif ref:
            settings["ref"] = f"spell_number({self.value(with_facts(ref))})"
        if factor.kind == "spline" or to_text(written) != factor.label:
            settings["of"] = literal(to_text(written))
        if factor.kind == "spline":
            settings["knots"] = self.fact(knots_of(factor))
        name = self._known[key] = self._locals.fresh("curve" if factor.kind == "spline" else factor.label)
        self.add(
            call(f"{name} = {'Spline' if factor.kind == 'spline' else 'Variable'}", *arguments, **settings)
        )
        return name

    def _select_rows(self) -> None:
        observe = self.model.observe
        self.add(call("rows = read_rows", "data", listed(map(literal, columns_used(self.model)))))
        if "where" in observe:
            self.add(call("rows = where", "rows", self._verdict(observe["where"].node), "drop_missing"))
        whole = [given for name, given in observe.items() if name not in ("lower", "upper", "cause", "where")]
        needed = columns_in([*whole, *model_expressions(self.model)])
        self.add(call("rows = complete", "rows", listed(map(literal, needed)), "drop_missing"))

    def _verdict(self, test: Node) -> str:
        """A missing value matters only where the other side of `and` or `or` leaves the answer open."""
        if test.op in ("and", "or"):
            joined = (" & " if test.op == "and" else " | ").join(map(self._verdict, test.args))
            self.lines.append(f"{(name := self._locals.fresh('passes'))} = {joined}")
            return name
        test = with_facts(test, "where")
        columns = listed(literal(column.value) for column in find(test, ["column"]))
        self.add(
            call(f"{(name := self._locals.fresh('passes'))} = verdict", "rows", self.value(test), columns)
        )
        return name

    def _read_roles(self) -> None:
        labels = ("event", "cause", "subject", "cluster")
        # Every expression is worked out first, as a summary here takes no account of counts or weights.
        given: Mapping[str, str] = {
            name: self.value(with_facts(expression.node, "observe"), text=name in labels)
            for name, expression in self.model.observe.items()
            if name != "where"
        }
        reader, ends = ("times", ("time", "event")) if "time" in given else ("intervals", ("lower", "upper"))
        self.add(call(f"observe_{reader}", "rows", **{name: given[name] for name in ends}))
        for name in (name for name in ("entry", "until", "count") if name in given):
            self.add(call(f"observe_{name}", "rows", given[name]))
        for name in (name for name in ("weight", "background") if name in given):
            self.add(call(f"rows.{name} = nonnegative", "rows", literal(name), given[name]))
        for name in (name for name in ("subject", "cluster") if name in given):
            self.add(call(f"rows.{name} = group_codes", given[name]))
        if "cause" in given:
            causes = listed(literal(hazard.cause or "") for hazard in self.model.hazards)
            self.add(call("observe_cause", "rows", given["cause"], causes))
        if "count" in given or "weight" in given:
            self.lines.append("rows = without_empty_rows(rows)")
        if "subject" in given:
            self.lines.append("mark_first_spells(rows)")
        self.lines += ["require_events(rows)", "self.rows = rows", ""]

    def _check_covariates(self) -> None:
        hazards = [hazard.expression.node for hazard in self.model.hazards]
        for node in walk(*hazards, stop=lambda node: is_data(node) or node.op in ("ifelse", "summary")):
            x = node.args[0] if node.op == "cut" else node
            if is_data(node) and find(x, ["log", "log1p", "logit", "sqrt", "/", "^"]):
                self.add(call("require_finite", "rows", literal(to_text(x)), self.value(with_facts(x))))
        for node in walk(*(expression.node for expression in hazard_expressions(self.model))):
            if node.op in ("==", "!=") and [arg.op for arg in node.args] == ["column", "const"]:
                self.add(
                    call("require_value", "rows", literal(node.args[0].value), number(node.args[1].value))
                )

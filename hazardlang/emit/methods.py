"""The methods of an emitted model: the one likelihood, printed for each kind of row that can occur."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import product

from hazardlang.check.model import CheckedModel, Parameter
from hazardlang.emit.formulas import Block, printable
from hazardlang.emit.preparation import Preparation
from hazardlang.emit.source import Bracketed, call, indented, literal, mapping
from hazardlang.emit.symbols import with_facts
from hazardlang.ir.algebra import add, from_terms, multiply, scale, subtract, terms_of
from hazardlang.ir.node import ONE, ZERO, Node, T, find, role
from hazardlang.ir.normalise import replace
from hazardlang.ir.priors import DISTRIBUTIONS
from hazardlang.ir.ranges import POSITIVE, assume, range_of
from hazardlang.likelihood.rows import ENTRY, TIME, UPPER, Outcome, RowKind, row_loglik, row_selection

_VARIATE = Node("param", (), "")
_OUTCOMES: Mapping[Outcome, tuple[str, str]] = {
    "exact": ("event", "The event was at `time`"),
    "right": ("censored", "There was no event by `time`"),
    "left": ("left_censored", "The event was by `upper`"),
    "interval": ("interval", "The event was between `time` and `upper`"),
}


def possible_kinds(model: CheckedModel) -> Iterator[RowKind]:
    roles = model.observe
    entries = [False, True] if "entry" in roles else [False]
    truncations = [False, True] if "until" in roles else [False]
    causes = [*range(len(model.hazards)), None] if "cause" in roles else [None]
    all_exact = "event" in roles and roles["event"].node is ONE
    for truncated, entered, outcome, cause in product(truncations, entries, _OUTCOMES, causes):
        censored = outcome != "exact" and cause is None and not all_exact
        if (
            outcome == "exact"
            or (outcome == "right" and censored and not truncated)
            or (outcome != "right" and ("upper" in roles or (censored and truncated)))
        ):
            yield RowKind(outcome, entered, truncated, cause, "background" in roles)


class Methods:
    """`lines` are the methods printed so far."""

    def __init__(self, preparation: Preparation) -> None:
        self.lines: list[str] = []
        self._preparation, self._symbols = preparation, preparation.symbols
        self._curve, self._kinds = self._symbols.curve, [*possible_kinds(preparation.model)]
        self._titles: dict[Node, str] = {}
        for written, name in self._symbols.definitions.items():
            if not find(written, ["curve", "text", "cut", "factor", "spline"]):
                normal = self._symbols.normal(written)
                for suffix, time in (("_upper", UPPER), ("_entry", ENTRY), ("", TIME), ("", T)):
                    at_time = normal if time is T else replace(normal, {T: assume(time, POSITIVE)})
                    self._titles[printable(at_time)] = name + suffix

    def add(self, name: str, arguments: str, about: str, body: list[str]) -> str:
        signature = f"def {name}({', '.join(filter(None, ['self', arguments]))}):"
        self.lines += ["", signature, *indented([f'"""{about}."""', *body])]
        return f"self.{name}"

    def formula(
        self, name: str, about: str, root: Node, titles: Mapping[Node, str] | None = None, timed: bool = False
    ) -> str:
        self._symbols.require_printable(root)
        own = {printable(node): title for node, title in (titles or {}).items() if node.args}
        block = Block(self._preparation, self._preparation.names(), own | self._titles)
        body = block.returning(block.number(root))
        return self.add(self._preparation.attributes.fresh(name), "p, rows" + ", t" * timed, about, body)

    def row_formulas(self) -> Bracketed:
        return mapping((self._key(kind), self._row_formula(kind)) for kind in self._kinds)

    def selections(self) -> Bracketed | None:
        """For a random effect: the probability that a row is in the data, where that is not 1."""
        printed: dict[Node, str] = {}
        found = []
        for kind in self._kinds:
            first, later = (row_selection(self._curve, kind, first_spell) for first_spell in (True, False))
            root = add(later, multiply(role("first_spell"), subtract(first, later)))
            if root is not ZERO:
                about = "The log probability of being in the data. Only a subject's first entry selects"
                printed[root] = printed.get(root) or self.formula("selected" + _suffix(kind), about, root)
                found.append((self._key(kind), printed[root]))
        return mapping(found) if found else None

    def effect(self, effect: Parameter) -> tuple[str, str]:
        """The code for each row's group, and a method that gives the effect from its standard variate."""
        assert effect.prior is not None and effect.index is not None
        preparation, standard = self._preparation, DISTRIBUTIONS[effect.prior.family].standard
        assert standard is not None
        written = standard(_VARIATE, *(argument.node for argument in effect.prior.arguments))
        block = Block(preparation, preparation.names(), given={_VARIATE: "z"}, by_level=True)
        value, density = (block.number(self._symbols.normal(node)) for node in written)
        body = [*block.lines, f"effect = {value}", f"return effect, {density}"]
        about = "The random effect when its standard variate is z, and the log density of z"
        groups = f"self.{preparation.attributes.fresh('groups')}"
        labels = preparation.value(with_facts(effect.index.node), text=True)
        preparation.add(call(f"{groups} = {preparation.levels(effect.name)}.codes", labels))
        return groups, self.add(preparation.attributes.fresh(f"{effect.name} effect"), "p, z", about, body)

    def checks(self, centred: bool) -> bool:
        """Adds `require_valid`, unless the algebra shows that every value gives a survival curve."""
        block, lines = Block(self._preparation, self._preparation.names(), terse=True), []
        for cause in self._curve.causes:
            if range_of(cause.hazard).low < 0:
                hazard = self.formula(f"hazard {cause.name or ''}", "The hazard", cause.hazard, timed=True)
                lines.append(f"require_rising({hazard}, p, rows)")
            if cause.cumulative is None:
                continue
            kinks = block.kinks(self._symbols.kinks(cause.cumulative, smooth=False)[0])
            may_start_low = range_of(cause.cumulative).low < 0
            if kinks or may_start_low:
                title = f"cumulative {cause.name or ''}"
                cumulative = self.formula(title, "The cumulative hazard", cause.cumulative, timed=True)
                lines += [f"require_start_at_one({cumulative}, p, rows)"] * may_start_low
                lines += call("require_continuous", cumulative, "p", "rows", kinks).lines(2) if kinks else []
        if lines:
            body = [*["p = self.likelihood.centred(p)"] * centred, *block.lines, *lines]
            self.add(
                "require_valid", "p, rows", "Raises an error unless these values give a survival curve", body
            )
        return bool(lines)

    @staticmethod
    def _key(kind: RowKind) -> str:
        cause = None if kind.cause is None else str(kind.cause)
        marks = {"entered": kind.entered, "truncated": kind.truncated}
        return str(call("Kind", literal(kind.outcome), **marks, cause=cause))

    def _row_formula(self, kind: RowKind) -> str:
        curve, (name, about) = self._curve, _OUTCOMES[kind.outcome]
        if kind.cause is not None:
            name = f"{name} {curve.causes[kind.cause].name}"
            about += f", from cause {kind.cause}"
        elif len(curve.causes) > 1 and kind.outcome != "right":
            about += ", from a cause that is not known"
        about += "; at risk from `entry`" * kind.entered + "; seen only if by `until`" * kind.truncated
        time, start = assume(TIME, POSITIVE), assume(ENTRY, POSITIVE) if kind.entered else ZERO
        pieces = [(curve.log_hazard(time, kind.cause), 1)] if kind.outcome == "exact" else []
        titles = {piece: "log_h" for piece, _ in pieces}
        pieces += [(curve.accumulated(start, time), -1)] if kind.outcome != "left" else []
        titles |= {piece: "H_since_entry" if kind.entered else "H" for piece, sign in pieces if sign < 0}
        for suffix, end in (("_upper", UPPER), ("_entry", ENTRY), ("", TIME)):
            cumulative = curve.accumulated(ZERO, assume(end, POSITIVE))
            titles[cumulative] = f"H{suffix}"
            if cumulative.op == "exp":
                titles[cumulative.args[0]] = f"log_H{suffix}"
        return self.formula(name + _suffix(kind), about, _regrouped(row_loglik(curve, kind), pieces), titles)


def _suffix(kind: RowKind) -> str:
    return "_entered" * kind.entered + "_truncated" * kind.truncated


def _regrouped(total: Node, pieces: list[tuple[Node, int]]) -> Node:
    """The same sum, as `log_h - H` and the rest, wherever no terms cancelled between those."""
    kept = []
    for piece, sign in pieces:
        constant, terms = terms_of(total)
        offset, own = terms_of(scale(piece, sign))
        if own and all(terms.get(term) == coefficient for term, coefficient in own.items()):
            total = from_terms(constant - offset, {term: c for term, c in terms.items() if term not in own})
            kept.append((piece, sign))
    for piece, sign in kept:
        if total is ZERO:
            total = piece if sign > 0 else -piece
        else:
            total = total + piece if sign > 0 else total - piece
    return total

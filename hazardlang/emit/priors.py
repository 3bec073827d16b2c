"""The statements that declare each parameter to PyMC, from the prior table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from hazardlang.bind.ledger import Limits
from hazardlang.check.model import Linear, Prior
from hazardlang.emit.bounds import Declaration, stated_limits, within_support
from hazardlang.emit.formulas import Block, printable
from hazardlang.emit.preparation import Preparation
from hazardlang.emit.source import Bracketed, Names, call, listed, literal
from hazardlang.emit.symbols import with_facts
from hazardlang.ir.node import ONE, PARAMETERS, ZERO, Node, find
from hazardlang.ir.priors import DISTRIBUTIONS, Distribution
from hazardlang.ir.ranges import assume
from hazardlang.targets.pymc.defaults import default_family
from hazardlang.targets.pymc.labels import unused


def _given(title: str) -> Node:
    """A leaf whose code is handed to the block that prints it."""
    return Node("given", (Node("param", (), ""),), title)


_VALUE, _PREVIOUS = _given("value"), _given("previous")


class Priors:
    """`lines` fill `p`, inside the model's context. `coords` has the labels of each dimension."""

    def __init__(self, preparation: Preparation, active: Sequence[Declaration]) -> None:
        self.lines: list[str] = []
        self.coords: dict[str, str] = {}
        self.needs_defaults = False
        self._preparation, self._active = preparation, active
        self._names: Names = preparation.names()
        for declaration in active:
            self._declare(declaration)

    def _code(self, node: Node, given: Mapping[Node, str] | None = None, chosen: str | None = None) -> str:
        """Indexed arguments share the index of the parameter. `chosen` picks some of its elements."""
        given = dict(given or {})
        for pick in find(node, ["indexed"]) if chosen else ():
            given[printable(pick)] = f"p[{literal(pick.value)}][{chosen}]"
        block = Block(self._preparation, self._names, given=given, terse=True, by_level=True)
        code = block.number(node)
        self.lines += block.lines
        return code

    def _add(self, statement: Bracketed) -> None:
        self.lines += statement.lines(3)

    def _declare(self, declaration: Declaration) -> None:
        name, prior, model = declaration.name, declaration.prior, self._preparation.model
        # ArviZ keeps two names for itself.
        variable = f"{name} value" if name in ("chain", "draw") else name
        dims = None
        if isinstance(declaration, Linear) or declaration.index:
            kind = "term" if isinstance(declaration, Linear) else "level"
            dims = literal(unused(f"{name}_{kind}", model.declarations))
            self.coords[dims] = f"{self._preparation.levels(name)}.labels"
        limits = within_support(stated_limits(declaration), prior, self._active)
        made = None if declaration.element_priors else self._by_pymc(declaration, variable, limits, dims)
        if made is None:
            made = call("within_bounds", literal(variable), f"parameters[{literal(name)}]", "p", dims=dims)
            self._add(made.after(f"p[{literal(name)}] = "))
            self._add_densities(declaration, limits)
        else:
            self._add(made.after(f"p[{literal(name)}] = "))

    def _by_pymc(
        self, declaration: Declaration, name: str, limits: Limits, dims: str | None
    ) -> Bracketed | None:
        """One of PyMC's own distributions, where there is one that fits."""
        prior = declaration.prior
        family = prior.family if prior else default_family(self._preparation.model, declaration.name)
        if family in ("Flat", "Uniform") and limits.lower and limits.upper:
            return self._distribution("Uniform", name, [limits.lower, limits.upper], dims)
        if prior is None:
            self.needs_defaults = True
            defaults = f"**defaults[{literal(declaration.name)}]"
            if not limits or limits.lower is ZERO:
                return call(f"pm.{family}", literal(name), defaults, dims=dims)
            gap = self._names.fresh(f"{name} gap")
            self._add(call(f"{gap} = pm.{family}", literal(f"{name} free"), defaults, dims=dims))
            value = limits.lower + _VALUE if limits.lower else (limits.upper or ZERO) - _VALUE
            return self._deterministic(name, self._code(with_facts(value), {_VALUE: gap}), dims)
        arguments = [argument.node for argument in prior.arguments]
        if any(_cuts(DISTRIBUTIONS[family], arguments, limits)):
            return None
        if family == "RandomWalk":
            return self._walk(prior, name, dims)
        standard = DISTRIBUTIONS[family].standard
        if standard and family in ("Normal", "LogNormal") and arguments[1].needs & PARAMETERS:
            # Sampled as it stands, a spread that is itself a parameter makes a funnel.
            z = self._names.fresh(f"{name} standard")
            self._add(self._distribution("Normal", f"{name} standard", [ZERO, ONE], dims).after(f"{z} = "))
            value = self._preparation.symbols.normal(standard(_VALUE, *arguments)[0])
            return self._deterministic(name, self._code(value, {_VALUE: z}), dims)
        return self._distribution(family, name, arguments, dims)

    def _walk(self, prior: Prior, name: str, dims: str | None) -> Bracketed | None:
        assert prior.first is not None and dims is not None
        if prior.first.family != "Normal":
            return None
        z, steps = self._names.fresh(f"{name} standard"), self._names.fresh(f"{name} steps")
        self._add(self._distribution("Normal", f"{name} standard", [ZERO, ONE], dims).after(f"{z} = "))
        mu, sigma = (argument.node for argument in prior.first.arguments)
        self.lines.append(
            f"{steps} = {self._code(with_facts(prior.arguments[0].node * _VALUE), {_VALUE: z})}"
        )
        first = self._code(self._preparation.symbols.normal(mu + sigma * _VALUE), {_VALUE: f"{z}[0]"})
        return self._deterministic(name, f"{steps}[0].set({first}).cumsum()", dims)

    def _distribution(self, family: str, name: str, arguments: Sequence[Node], dims: str | None) -> Bracketed:
        codes = [self._code(with_facts(argument)) for argument in arguments]
        keywords = dict(zip(DISTRIBUTIONS[family].pymc, codes, strict=True))
        return call(f"pm.{family}", literal(name), **keywords, dims=dims)

    @staticmethod
    def _deterministic(name: str, value: str, dims: str | None) -> Bracketed:
        return call("pm.Deterministic", literal(name), value, dims=dims)

    def _add_densities(self, declaration: Declaration, limits: Limits) -> None:
        name, prior, stated = declaration.name, declaration.prior, stated_limits(declaration)
        chosen = None
        if declaration.element_priors or (prior and prior.first):
            labels = f"{self._preparation.levels(name)}.labels"
            for label, own in declaration.element_priors.items():
                own_limits = within_support(stated, own, self._active)
                self._add_density(
                    name, f"{name} {label}", own, own_limits, f"place({labels}, {literal(label)})"
                )
            chosen = self._names.fresh(f"{name} others")
            self._add(call(f"{chosen} = all_but", labels, listed(map(literal, declaration.element_priors))))
        if prior and prior.first:
            first_limits = within_support(stated, prior.first, self._active)
            self._add_density(name, f"{name} first", prior.first, first_limits, f"{chosen}[{chosen} == 0]")
            self.lines.append(f"{chosen} = {chosen}[{chosen} > 0]")
        self._add_density(name, name, prior, limits, chosen)

    def _add_density(
        self, name: str, title: str, prior: Prior | None, limits: Limits, chosen: str | None
    ) -> None:
        symbols, whole = self._preparation.symbols, f"p[{literal(name)}]"
        given = {_VALUE: f"{whole}[{chosen}]" if chosen else whole}
        value = assume(_VALUE, limits.range(symbols.normal))
        family = DISTRIBUTIONS[prior.family if prior else default_family(symbols.model, name)]
        arguments = [argument.node for argument in prior.arguments] if prior else []
        if family.name in ("Flat", "Uniform") and limits.lower and limits.upper:
            family, arguments = DISTRIBUTIONS["Uniform"], [limits.lower, limits.upper]
        elif family.name == "Flat":
            return
        elif family.name == "RandomWalk":
            family, arguments = DISTRIBUTIONS["Normal"], [_PREVIOUS, *arguments]
            given[_PREVIOUS] = f"{whole}[{chosen} - 1]"
        elif prior is None:
            self.needs_defaults, arguments = True, [*map(_given, family.pymc)]
            given |= {
                leaf: f"defaults[{literal(name)}][{literal(leaf.value)}][{chosen}]" for leaf in arguments
            }
            value = value - limits.lower if limits.lower else limits.upper - value if limits.upper else value
            limits = Limits()
        density = family.log_density(value, *arguments)
        density -= family.log_mass(*_cuts(family, arguments, limits), *arguments)
        density = symbols.normal(density)
        # A density that is the same for every element is still counted once for each.
        code = self._code(
            density if _VALUE in find(density, ["given"]) else density + 0 * _VALUE, given, chosen
        )
        self._add(call("pm.Potential", literal(f"{title.replace('::', ' ')} prior"), f"pt.sum({code})"))


def _cuts(family: Distribution, arguments: Sequence[Node], limits: Limits) -> tuple[Node | None, Node | None]:
    """The bounds that lie inside the family's support."""
    least, most = family.support(*arguments)
    return None if limits.lower is least else limits.lower, None if limits.upper is most else limits.upper

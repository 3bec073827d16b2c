"""The module that builds a model in PyMC, and samples its posterior."""

from __future__ import annotations

from collections.abc import Sequence

from hazardlang.bind.bound import active_declarations
from hazardlang.check.model import CheckedModel, Parameter
from hazardlang.diagnostics import Diagnostic, ModelError
from hazardlang.emit.bounds import in_order, print_parameters
from hazardlang.emit.layout import assemble, observe_option
from hazardlang.emit.library import Import
from hazardlang.emit.methods import Methods
from hazardlang.emit.preparation import Preparation
from hazardlang.emit.priors import Priors
from hazardlang.emit.source import call, indented, listed, literal, mapping
from hazardlang.emit.symbols import Symbols
from hazardlang.ir.node import TIME

_ABOUT = (
    "Builds this hazardlang model in PyMC, and samples its posterior.",
    """
Run it as `python THIS_FILE data.csv`, or import it: `build_model(data)` is a `pm.Model` to extend
and sample, and `run(data)` gives the posterior.
""",
)
_IMPORTS = {
    "special": Import("hazardlang.targets.pymc", "special"),
    "numeric": Import("hazardlang.targets.autograd", "special", "numeric"),
    "hazardlang": Import("hazardlang"),
    "default_arguments": Import("hazardlang.targets.pymc.defaults", "default_arguments"),
}


def emit(model: CheckedModel) -> str:
    preparation = Preparation(Symbols(model), "pymc")
    methods, active = Methods(preparation), in_order(active_declarations(model, with_priors=True))
    random = [one for one in active if isinstance(one, Parameter) and one.random]
    parameters, priors = print_parameters(preparation, active, with_priors=True), Priors(preparation, active)
    body = methods.row_formulas().after("formulas = ").lines(2)
    selection = _selection(preparation, methods, random)
    total = "sum_of_rows(self.rows, formulas, p)"
    body += [*selection, f"return {total} + selection"] if selection else [f"return {total}"]
    methods.add("loglik", "p", "Of all the rows" + ", given the random effects" * bool(random), body)
    methods.add("build", "", "The priors and the likelihood, as a `pm.Model`", _build(priors))
    checks = methods.checks(centred=False)
    preparation.lines.append("")
    preparation.add(parameters.after("self.parameters = "))
    if priors.needs_defaults:
        _learn_defaults(preparation)

    sampler = "sample_accurately" if selection or preparation.approximate else "sample_posterior"
    sampling = call(sampler, "model", listed(literal(one.name) for one in active), "seed")
    run = [
        '"""Raises ValueError for invalid data, and ArithmeticError if the chains cannot be trusted."""',
        "model = Model(data, drop_missing)",
        *sampling.after("posterior = " if checks else "return ").lines(1),
        *(["model.require_valid(posterior.values, model.rows)", "return posterior"] if checks else []),
    ]
    functions = [
        "def build_model(data, drop_missing=False):",
        "    return Model(data, drop_missing).build()",
        *["", "", "def run(data, drop_missing=False, seed=None):", *indented(run)],
    ]
    return assemble(preparation, methods, _ABOUT, "\n".join(functions), _IMPORTS)


def _build(priors: Priors) -> list[str]:
    def uses(name: str) -> bool:
        return any(f"{name}[" in line for line in priors.lines)

    return [
        *(mapping(priors.coords.items()).after("coords = ").lines(2) if priors.coords else []),
        *(["parameters = {parameter.name: parameter for parameter in self.parameters}"] * uses("parameters")),
        *(["defaults = self.defaults"] * priors.needs_defaults),
        f"with pm.Model({'coords=coords' * bool(priors.coords)}) as model:",
        *indented(["p = {}", *priors.lines, 'pm.Potential("log likelihood", self.loglik(p))']),
        "return model",
    ]


def _selection(preparation: Preparation, methods: Methods, random: Sequence[Parameter]) -> list[str]:
    selections = methods.selections() if random else None
    if selections is None:
        return []
    effect = random[-1]
    if len(random) > 1 or (effect.index and effect.index.node.needs & TIME):
        cause = (
            "late entry and truncation select groups by their random effect, so each row must have just one"
        )
        mend = "keep one `random`, and declare the others with `param`, which takes the groups as given"
        raise ModelError(Diagnostic(cause, mend, effect.span))
    groups, standardise = methods.effect(effect)
    selection = call("log_selection", "rows", "selections", "p", literal(effect.name), groups, standardise)
    return [
        "rows = self.rows",
        *selections.after("selections = ").lines(2),
        *selection.after("selection = ").lines(2),
    ]


def _learn_defaults(preparation: Preparation) -> None:
    model = preparation.model
    written = [line.strip() for line in model.source.text.split("\n")]
    lines = listed(literal(line) for line in written if line and not line.startswith("#")).after("source = ")
    option = observe_option(model)
    preparation.lines += [
        "",
        "# Default priors follow the units of the data, which takes a rough fit to learn.",
    ]
    preparation.add(lines)
    preparation.add(
        call("written = hazardlang.compile", '"\\n".join(source)', observe=option and literal(option))
    )
    preparation.lines.append(
        "self.defaults = default_arguments(*written.bind(data, drop_missing, with_priors=True))"
    )

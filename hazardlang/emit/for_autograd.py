"""The module that fits a model by maximum likelihood, with autograd."""

from __future__ import annotations

from collections.abc import Sequence

from hazardlang.bind.bound import active_declarations
from hazardlang.check.model import CheckedModel, Parameter
from hazardlang.diagnostics import Diagnostic, ModelError, listing
from hazardlang.emit.bounds import (
    in_order,
    print_parameters,
)
from hazardlang.emit.layout import assemble
from hazardlang.emit.library import Import
from hazardlang.emit.methods import Methods
from hazardlang.emit.preparation import Preparation
from hazardlang.emit.source import Bracketed, call, indented, literal
from hazardlang.emit.symbols import Symbols
from hazardlang.estimate.readings import ruggedness
from hazardlang.ir.node import TIME, find

_STARTS = (None, "4", "12")  # for a plain family, a cure model and a mixture
_ABOUT = (
    "Fits this hazardlang model by maximum likelihood, with autograd.",
    """
Run it as `python THIS_FILE data.csv`, or import it: `run(data)` gives the estimates, and
`Model(data).likelihood(p)` is the log-likelihood at a dict of parameter values.
""",
)


def emit(model: CheckedModel) -> str:
    preparation = Preparation(Symbols(model), "autograd")
    methods, active = Methods(preparation), in_order(active_declarations(model, with_priors=False))
    random = [one for one in active if isinstance(one, Parameter) and one.random]
    _require_integrable(model, random)
    parameters, formulas = print_parameters(preparation, active, with_priors=False), methods.row_formulas()
    likelihood = _marginal(methods, random[0]) if random else call("Likelihood", "rows", "formulas")
    checks = methods.checks(centred=bool(random))
    preparation.lines.append("")
    preparation.add(parameters.after("self.parameters = "))
    preparation.add(formulas.after("formulas = "))
    preparation.add(likelihood.after("self.likelihood = "))
    fitting = call(
        "fit = maximum_likelihood" if checks else "return maximum_likelihood",
        "model.likelihood",
        "model.parameters",
        starts=_STARTS[min(ruggedness(preparation.symbols.curve), 2)],
        sandwich=("weight" in model.observe or "cluster" in model.observe) and "cluster_scores",
    )
    run = [
        '"""Raises ValueError for invalid data, and ArithmeticError if no maximum is verified."""',
        "model = Model(data, drop_missing)",
        *fitting.lines(1),
        *(["model.require_valid(fit.values, model.rows)", "return fit"] if checks else []),
    ]
    function = "\n".join(["def run(data, drop_missing=False):", *indented(run)])
    imports = {"special": Import("hazardlang.targets.autograd", "special")}
    return assemble(preparation, methods, _ABOUT, function, imports)


def _require_integrable(model: CheckedModel, random: Sequence[Parameter]) -> None:
    for effect in random:
        assert effect.index is not None
        picked = (node for h in model.hazards for node in find(h.expression.node, ["element"]))
        if effect is not random[0]:
            names = listing([one.name for one in random])
            cause = f"{names} are separate random effects, and maximum likelihood integrates out only one"
        elif effect.index.node.needs & TIME or any(node.value[0] == effect.name for node in picked):
            cause = f"to integrate {effect.name} out, each row must use the effect of just one group"
        else:
            continue
        raise ModelError(Diagnostic(cause, "use --target pymc", effect.span))


def _marginal(methods: Methods, effect: Parameter) -> Bracketed:
    assert effect.prior is not None
    groups, standardise = methods.effect(effect)
    return call(
        "MarginalLikelihood",
        "rows",
        "formulas",
        literal(effect.name),
        groups=groups,
        effect=standardise,
        selections=methods.selections(),
        corner=effect.prior.family == "Laplace",
    )

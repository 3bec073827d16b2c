"""Weak, proper priors for the parameters that have none, in the units of the data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.bind.bound import BoundModel, priors_of
from hazardlang.bind.ledger import Block
from hazardlang.bind.observations import Observations
from hazardlang.check.model import CheckedModel, Linear, Parameter
from hazardlang.estimate.penalty import PriorTerm, declared_terms, prior_term
from hazardlang.ir.node import const, find, role
from hazardlang.ir.priors import DISTRIBUTIONS
from hazardlang.targets.pymc.pilot import Pilot, fit_pilot

_UNITS, _ERRORS = 2.5, 5.0  # a default is at least this wide, in natural units and in standard errors


def default_family(model: CheckedModel, name: str) -> str:
    """With one bound, the family is that of the distance from it."""
    declaration = model.declarations[name]
    ends = [] if isinstance(declaration, Linear) else [*filter(None, (declaration.lower, declaration.upper))]
    if len(ends) != 1:
        return "Uniform" if ends else "Normal"
    # A bound such as min(t) marks a threshold, at which the likelihood may be infinite.
    may_vanish = ends[0].closed or bool(find(ends[0].limit.node, ["summary"]))
    may_vanish = may_vanish or any(argument == "spread" for argument, _ in _uses(model, name))
    return "HalfNormal" if may_vanish else "LogNormal"


def default_arguments(bound: BoundModel, observations: Observations) -> dict[str, dict[str, Floats | float]]:
    """By PyMC's keywords, for each declaration without a prior. Emitted modules call this."""
    pilot, found = fit_pilot(bound, observations), {}
    for name, block in bound.ledger.blocks.items():
        if block.declaration.prior is None and (family := default_family(bound.model, name)) != "Uniform":
            values = [float(v[0]) if block.labels is None else v for v in _arguments(pilot, block, family)]
            found[name] = dict(zip(DISTRIBUTIONS[family].pymc, values, strict=True))
    return found


def all_priors(pilot: Pilot) -> tuple[list[PriorTerm], dict[str, str]]:
    """A term for every position in the ledger, and how each declaration's prior is spelt."""
    bound, terms, spelt = pilot.problem.bound, [], {}
    for name, block in bound.ledger.blocks.items():
        own, prior = [*declared_terms(bound, block)], block.declaration.prior
        rest = np.setdiff1d(np.arange(len(block.positions)), [k for term in own for k in term.offsets[:1]])
        if prior:
            spelt[name] = prior.span.text
        elif len(rest):
            own.append(_default(pilot, block, rest))
            spelt[name] = _spell(own[-1]) + " (default)"
        terms += own
    return terms, spelt


def _default(pilot: Pilot, block: Block, offsets: Ints) -> PriorTerm:
    ledger, family = pilot.problem.ledger, default_family(pilot.problem.bound.model, block.name)
    if family == "Uniform":
        return prior_term(ledger, block, offsets, family, ())
    columns = {
        role(f"argument {k}"): values[offsets] for k, values in enumerate(_arguments(pilot, block, family))
    }
    arguments = [leaf if np.ptp(values) else const(values[0]) for leaf, values in columns.items()]
    term = prior_term(ledger, block, offsets, family, arguments)
    return replace(term, columns=columns, from_bound=family != "Normal")


def _uses(model: CheckedModel, name: str) -> Iterator[tuple[str, str]]:
    """Where a parameter is itself an argument of a distribution: as what, and of which declaration."""
    for owner in model.declarations.values():
        for prior in priors_of(owner):
            for argument, written in zip(DISTRIBUTIONS[prior.family].arguments, prior.arguments, strict=True):
                if written.node.op in ("param", "indexed") and written.node.value == name:
                    spread = argument == "sigma" or (argument == "scale" and prior.family != "InverseGamma")
                    yield "spread" if spread else argument, owner.name


def _arguments(pilot: Pilot, block: Block, family: str) -> list[Floats]:
    centre, width = _place(pilot, block)
    for argument, name in _uses(pilot.problem.bound.model, block.name):
        owner = pilot.problem.ledger.blocks.get(name)
        if (
            owner is None
            or len(centre) > 1
            or _in_likelihood(pilot, block)
            or (owner.random and argument != "spread")
        ):
            continue
        middle, breadth = (np.zeros(1), _effect_width(pilot)) if owner.random else _place(pilot, owner)
        if argument == "spread":
            # A spread is on the free scale of its owner, unless that is a Normal cut to a bound.
            cut = owner.limits and owner.declaration.prior and owner.declaration.prior.family != "LogNormal"
            typical = 10 * np.exp(middle.max()) if cut else max(np.median(breadth), 2 * middle.std())
            return [_rounded(np.array([typical]))]
        if argument in ("mu", "rate", "scale"):
            centre = np.median(middle, keepdims=True) * (-1 if argument == "rate" else 1)
            width = np.median(breadth, keepdims=True)
    if family == "HalfNormal":
        return [_rounded(np.exp(centre + np.minimum(width, 5)))]
    digits = 10.0 ** np.floor(np.log10(width) - 1)
    return [_rounded(np.round(centre / digits) * digits, 10), _rounded(width)]


def _in_likelihood(pilot: Pilot, block: Block) -> bool:
    slots = [slot for _, _, node in pilot.problem.bound.hazards for slot in find(node, ["coef"])]
    return block.use in slots


def _effect_width(pilot: Pilot) -> Floats:
    """A random effect has the units of the intercept that it is added to."""
    ledger = pilot.problem.ledger
    intercepts = [b.first for b in ledger.blocks.values() if getattr(b.declaration, "intercept", False)]
    return np.array([_UNITS * min(pilot.working_units[intercepts], default=1.0)])


def _place(pilot: Pilot, block: Block) -> tuple[Floats, Floats]:
    """A centre and a width for each element, on the free scale."""
    own, declaration = slice(block.first, block.positions.stop), block.declaration
    estimate, error = pilot.point[own], np.linalg.norm(pilot.spread[own], axis=1)
    width = np.maximum(_UNITS * pilot.units[own], _ERRORS * error)
    if isinstance(declaration, Parameter):
        if block.limits and not _in_likelihood(pilot, block) and block.labels is None:
            return np.zeros(1), np.array([_UNITS])
        middle, common = float(np.median(estimate)), max(np.median(width), 2 * estimate.std())
        middle = middle if block.limits or abs(middle) > common else 0.0
        return np.full(len(width), middle), np.full(len(width), common)
    centre = np.zeros(len(width))
    centre[: declaration.intercept] = estimate[: declaration.intercept]
    return centre, np.maximum(width, 2 * np.abs(estimate - centre))


def _rounded(values: Floats, digits: int = 2) -> Floats:
    """What is printed is exactly what is used."""
    return np.array([float(f"{value:.{digits}g}") + 0.0 for value in values])


def _spell(term: PriorTerm) -> str:
    declaration = term.block.declaration
    ends = [declaration.lower, declaration.upper] if isinstance(declaration, Parameter) else []
    written = [end.limit.span.text for end in ends if end]
    if term.family.name == "Uniform":
        return f"Uniform({', '.join(written)})"
    columns = zip(*term.columns.values(), strict=True)
    each = [f"{term.family.name}({', '.join(f'{value:.10g}' for value in row)})" for row in columns]
    if len({*each}) > 1:
        labels = term.block.labels or ()
        return ", ".join(f"{labels[k]} ~ {one}" for k, one in zip(term.offsets, each, strict=True))
    if not written or (written == ["0"] and term.limits.lower):
        return each[0]
    return f"{written[0]} {'+' if term.limits.lower else '-'} {each[0]}"

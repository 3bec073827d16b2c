"""The model as a `pm.Model`, with the user's names and PyMC's own distributions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform

from hazardlang.answers.simulate import draw_events
from hazardlang.arrays import Floats
from hazardlang.bind.ledger import Block, Ledger
from hazardlang.diagnostics import FitError
from hazardlang.estimate.penalty import PriorTerm
from hazardlang.estimate.problem import Problem
from hazardlang.ir.expand import expand, is_slot
from hazardlang.ir.node import PARAMETERS, Node, walk
from hazardlang.targets.pymc import labels
from hazardlang.targets.pymc.defaults import all_priors
from hazardlang.targets.pymc.geometry import Geometry
from hazardlang.targets.pymc.lower import lower_kernel, lower_term
from hazardlang.targets.pymc.pilot import fit_pilot
from hazardlang.targets.pymc.selection import selection_terms
from hazardlang.targets.pymc.special import to_tensor
from hazardlang.targets.pymc.terms import row_kernels

_QUADRATURE_ERROR = 3e-7


def build_model(problem: Problem) -> Any:
    """Its one observed variable has a log-likelihood for each row, and draws event times."""
    bound, observations, ledger = problem.bound, problem.observations, problem.ledger
    with np.errstate(all="ignore"):
        pilot = fit_pilot(bound, observations)
        priors = all_priors(pilot)[0]
        geometry = Geometry(pilot, priors)
        level = geometry.finer_level(pilot.level, geometry.start[None], _QUADRATURE_ERROR)
        kernels = [*row_kernels(bound, observations, np.arange(observations.size), level, declared=True)]
        selection = selection_terms(bound, observations, level, declared=True)
    rows = labels.unused("row", ledger.blocks)
    with pm.Model(coords={**labels.coordinates(ledger), rows: np.arange(observations.size)}) as model:
        point = _Variables(ledger, priors).point()
        loglik = pt.zeros(observations.size)
        for places, kernel in kernels:
            loglik = loglik[places].set(lower_kernel(kernel, point))
        if observations.weights is not None:
            loglik *= observations.weights
        if observations.mean_weight != 1:
            rescaled = (1 / observations.mean_weight - 1) * loglik.sum()
            pm.Potential(labels.unused("weight_scale", ledger.blocks), rescaled)
        if selection:
            total = sum(lower_term(term, point) for term in selection)
            pm.Potential(labels.unused("selection", ledger.blocks), total)

        def draw(_: Floats, values: Floats, rng: np.random.Generator, size: Any = None) -> Floats:
            return _event_times(problem, values.ravel(), rng)

        pm.CustomDist(
            labels.unused(labels.OBSERVED, ledger.blocks),
            loglik,
            point,
            logp=lambda time, loglik, point: loglik,
            random=draw,
            signature="(),(p)->()",
            observed=observations.last_seen,
            dims=rows,
        )
    return model


def _event_times(problem: Problem, declared: Floats, random: np.random.Generator) -> Floats:
    """Uncensored, and NaN where the values make no survival curve, as a draw from a prior may not."""
    free = labels.with_effects(problem.ledger).impose(np.zeros(len(declared)), declared)
    try:
        return draw_events(problem.bound, problem.table, free, random)[0]
    except FitError:
        return np.full(problem.size, np.nan)


class NonCentred(Transform):  # type: ignore[misc]
    """Samplers see a Normal in its own standard deviations, which opens the funnel of a hierarchy."""

    name, ndim_supp = "standard", 0

    def forward(self, value: Any, *inputs: Any) -> Any:
        return (value - inputs[-2]) / inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return inputs[-2] + inputs[-1] * value

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(inputs[-1]) + pt.zeros_like(value)


class _Variables:
    """Declares each variable when it is first needed, so that a prior follows its own parameters."""

    def __init__(self, ledger: Ledger, priors: Sequence[PriorTerm]) -> None:
        self._ledger = ledger
        self._priors = {block: [p for p in priors if p.block is block] for block in ledger.blocks.values()}
        self._terms: dict[PriorTerm, Any] = {}
        self._blocks: dict[Block, Any] = {}

    def point(self) -> Any:
        """Every position, on the declared scale."""
        return pt.concatenate([pt.atleast_1d(self._block(block)) for block in self._priors])

    def _block(self, block: Block) -> Any:
        if block not in self._blocks:
            terms = self._priors[block]
            if len(terms) == 1:
                self._blocks[block] = self._term(terms[0])
            else:
                joined = pt.concatenate([pt.atleast_1d(self._term(term)) for term in terms])
                ordered = joined[np.argsort(np.concatenate([term.offsets for term in terms]))]
                self._blocks[block] = pm.Deterministic(**self._whole(block), var=ordered)
        return self._blocks[block]

    def _element(self, position: int) -> Any:
        block = self._ledger.block_at(position)
        term = next(term for term in self._priors[block] if position in term.positions)
        values = self._term(term)
        return values[int(np.searchsorted(term.positions, position))] if values.ndim else values

    def _whole(self, block: Block) -> dict[str, Any]:
        dims = None if block.labels is None else labels.dimension(self._ledger, block)
        return {"name": labels.variable_name(self._ledger, block), "dims": dims}

    def _naming(self, term: PriorTerm) -> dict[str, Any]:
        block = term.block
        if len(self._priors[block]) == 1:
            return self._whole(block)
        if len(term.offsets) == 1:
            return {"name": block.names[term.offsets[0]]}
        dims = labels.unused(f"{block.name}_other", self._ledger.blocks)
        pm.modelcontext(None).add_coord(dims, [(block.labels or ())[k] for k in term.offsets])
        return {"name": f"{block.name}[others]", "dims": dims}

    def _term(self, term: PriorTerm) -> Any:
        if term not in self._terms:
            naming = self._naming(term)
            self._terms[term] = self._walk(term, naming) if term.walk else self._declare(term, naming)
        return self._terms[term]

    def _declare(self, term: PriorTerm, naming: dict[str, Any], before: Any = None) -> Any:
        nodes = term.arguments[1:] if term.walk else term.arguments
        arguments = [*([before] if term.walk else []), *(self._value(node, term) for node in nodes)]
        family, keywords = getattr(pm, term.family.name), dict(zip(term.family.pymc, arguments, strict=True))
        if term.from_bound and (end := term.limits.lower or term.limits.upper):
            family, start = pm.HalfFlat if family is pm.Flat else family, self._value(end, term)
            if end.op == "const" and end.value == 0 and term.limits.lower:
                return family(**naming, **keywords)
            gap = family(f"{naming['name']}_from_bound", dims=naming.get("dims"), **keywords)
            return pm.Deterministic(**naming, var=start + gap if term.limits.lower else start - gap)
        if any(term.cuts):
            lower, upper = (end and self._value(end, term) for end in (term.limits.lower, term.limits.upper))
            return pm.Truncated(**naming, dist=family.dist(**keywords), lower=lower, upper=upper)
        if family is pm.Normal and term.arguments[1].needs & PARAMETERS:
            keywords["default_transform"] = NonCentred()
        return family(**naming, **keywords)

    def _walk(self, term: PriorTerm, naming: dict[str, Any]) -> Any:
        block, first = term.block, int(term.positions[0])
        if not term.limits and (np.diff(term.offsets) == 1).all() and "dims" in naming:
            sigma = self._value(term.arguments[1], term)
            steps = pm.Normal(f"{block.name}[steps]", dims=naming["dims"])
            return self._element(first - 1) + pt.cumsum(sigma * steps)
        # Bounds, or elements with priors of their own, leave no way but a step at a time.
        values: dict[int, Any] = {}
        for k in term.offsets.tolist():
            before = values[k - 1] if k - 1 in values else self._element(block.first + k - 1)
            values[k] = self._declare(replace(term, offsets=np.array([k])), {"name": block.names[k]}, before)
        return pt.stack([*values.values()])

    def _value(self, node: Node, term: PriorTerm) -> Any:
        """An argument or a bound: one number, or one for each element."""
        root, inputs, table = expand(node), {}, term.table
        for part in walk(root, stop=lambda part: is_slot(part) or not part.needs & PARAMETERS):
            if part.op == "coef":
                inputs[part] = self._element(part.value)
            elif part.op == "pick":
                inputs[part] = self._block(self._ledger.block_at(part.value[0]))[np.squeeze(term.offsets)]
            elif not part.needs & PARAMETERS:
                inputs[part] = pt.as_tensor(np.squeeze(table.evaluate(part)))
        return to_tensor(root, inputs)

"""Several models on one dataset, ranked."""

from __future__ import annotations

import hashlib
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PurePath

import numpy as np
from numpy.typing import ArrayLike

from hazardlang import progress
from hazardlang.answers.quantity import Quantity, What
from hazardlang.arrays import Floats, Ints
from hazardlang.bind.selection import columns_used
from hazardlang.data import read
from hazardlang.diagnostics import Diagnostic, HazardError, Source, Span, UsageError, listing
from hazardlang.fit import Fit, Method
from hazardlang.model import Model, load
from hazardlang.present.account import roles_as_read
from hazardlang.present.groups import split
from hazardlang.present.nonparametric import Outcomes
from hazardlang.present.ranking import Comparison, Entry
from hazardlang.present.text import brief
from hazardlang.syntax import tree
from hazardlang.syntax.lines import as_written
from hazardlang.syntax.parser import parse_statement

Candidate = Model | str | os.PathLike[str]

_SHAPE, _SIGMA = "param {shape} > 0\nH(t) = ", "param {sigma} > 0\nH(t) = "
# Each family's terms after the user's, and the rest of its text.
_STANDARD = {
    "exponential": ("", "H(t) = exponential.H(t, exp({eta}))"),
    "Weibull": ("", _SHAPE + "weibull.H(t, exp({eta}), {shape})"),
    "Gompertz": ("", "param {shape}\nH(t) = gompertz.H(t, exp({eta}), {shape})"),
    "log-normal": ("", _SIGMA + "lognormal.H(t, {eta}, {sigma})"),
    "log-logistic": ("", _SHAPE + "loglogistic.H(t, exp({eta}), {shape})"),
    "gamma": ("", _SHAPE + "gamma.H(t, exp({eta}), {shape})"),
    "generalised gamma": ("", "param {Q}\n" + _SIGMA + "gengamma.H(t, {eta}, {sigma}, {Q})"),
    **{f"spline, {df} df": (f" + spline(log(t), df = {df})", "H(t) = exp({eta})") for df in (2, 3, 4)},
}


def compare(
    data: object,
    models: Candidate | Iterable[Candidate] | Mapping[str, Candidate] = (),
    *,
    standard: str | None = None,
    observe: str | None = None,
    method: Method = "mle",
    at: ArrayLike | None = None,
    by: str | None = None,
    drop_missing: bool = False,
    level: float = 0.95,
    seed: int | None = None,
) -> Comparison:
    """Fit `models`, and the usual families with the terms in `standard`, as in "1 + arm".

    Survival and restricted means are given `at` some times, for each level of the column `by`.
    A model that fails gets an entry with its reason. If all fail, the first one's error is raised.
    """
    times = _checked_times(at)
    candidates = _candidates(models, standard, observe)
    usable = [model for model in candidates.values() if isinstance(model, Model)]
    dataset = usable and read(
        data, [*{c: 0 for m in usable for c in columns_used(m.checked)}, *([by] if by else [])]
    )
    entries = []
    with progress.shown():
        for name, model in candidates.items():
            progress.update(f"fitting {name}")
            try:
                if isinstance(model, HazardError):
                    raise model
                fit = model.fit(dataset, method, drop_missing=drop_missing, level=level, seed=seed)
            except UsageError:
                raise
            except HazardError as error:
                entries.append(Entry(name, error=error))
            else:
                entries.append(_with_answers(Entry(name, fit, basis=_basis(fit)), fit, times, by or ""))
    if not any(entry.fit for entry in entries):
        assert entries[0].error is not None
        raise entries[0].error
    return Comparison(entries, times, by or "")


def _checked_times(at: ArrayLike | None) -> tuple[float, ...]:
    try:
        times = (
            () if at is None else tuple(dict.fromkeys(np.ravel(np.asarray(at, dtype=np.float64)).tolist()))
        )
    except (TypeError, ValueError):
        times = (math.nan,)
    if not all(0 < time < math.inf for time in times):
        raise UsageError(Diagnostic("`at` takes times above 0", "as in --at 5,10, or at=[5, 10] in Python"))
    return times


def _candidates(
    models: Candidate | Iterable[Candidate] | Mapping[str, Candidate],
    standard: str | None,
    observe: str | None,
) -> dict[str, Model | HazardError]:
    if isinstance(models, Mapping):
        named = [(str(name), model) for name, model in models.items()]
    else:
        listed = [models] if isinstance(models, Model | str | os.PathLike) else [*models]
        paths = [_path(model) or f"model {k}" for k, model in enumerate(listed, 1)]
        short = [PurePath(path).name for path in paths]
        named = [*zip(short if len({*short}) == len({*paths}) else paths, listed, strict=True)]
    loaded = [(name, _load(model, observe)) for name, model in named]
    if standard is not None:
        first = next((model for _, model in loaded if isinstance(model, Model)), None)
        if first is not None:
            roles = {role: e for role, e in first.checked.observe.items() if role != "cause"}
            observe = roles_as_read(replace(first.checked, observe=roles))
        loaded += standard_models(standard, observe).items()
    if not loaded:
        raise UsageError(Diagnostic("there is nothing to compare", 'name some models, or add --standard "1"'))
    seen: Counter[str] = Counter()
    found = {}
    for name, model in loaded:
        seen[name] += 1
        found[name if seen[name] == 1 else f"{name} ({seen[name]})"] = model
    return found


def _path(model: object) -> str:
    if isinstance(model, Model):
        return "" if model.checked.source.name == "<model>" else model.checked.source.name
    return str(model)


def _load(model: object, observe: str | None) -> Model | HazardError:
    if not isinstance(model, Model | str | os.PathLike):
        cause = f"compare takes models or their paths, not a {type(model).__name__}"
        raise UsageError(Diagnostic(cause, "use hz.load(path) or hz.compile(text)"))
    try:
        if isinstance(model, Model):
            return model if observe is None else Model(model.checked.source, observe)
        return load(model, observe)
    except HazardError as error:
        return error


def standard_models(terms: str, observe: str | None = None) -> dict[str, Model]:
    """The usual candidates, each with `terms` on its location."""
    names = {}
    for name in ("eta", "shape", "sigma", "Q"):
        names[name] = name
        while names[name] in re.findall(r"[\w.]+", terms):  # a column of that name must stay a column
            names[name] += "_"
    text = f"linear {names['eta']}: {terms}"
    linear = parse_statement(Span(Source("--standard", text), 0, len(text)))
    assert isinstance(linear, tree.Linear)
    formula = as_written(Span(linear.span.source, 0, linear.formula[-1][-1][-1].span.end))
    prior = f" ~ {as_written(linear.prior.span)}" if linear.prior else ""
    return {
        name: Model(Source("--standard", f"{formula}{more}{prior}\n{rest.format(**names)}\n"), observe)
        for name, (more, rest) in _STANDARD.items()
    }


def _basis(fit: Fit) -> dict[str, str]:
    """A digest of each thing that two likelihoods must share before they can be ranked."""
    assert fit.problem is not None
    observations = fit.problem.observations
    roles, outcomes = observations.roles, Outcomes.of(observations)
    causes = [hazard.cause or "" for hazard in fit.bound.model.hazards]
    ranks = np.append(np.argsort(np.argsort(causes)), -1) if len(causes) > 1 else np.array([-1, -1])
    left_out = (roles.subject if roles.cluster is None else roles.cluster) if fit.method == "bayes" else None
    parts: dict[str, list[Floats | Ints]] = {
        "rows": [observations.in_dataset(np.arange(observations.size))],
        "times or events": [outcomes.lower, outcomes.upper],
        "truncation": [outcomes.entry, outcomes.until],
        "weights": [outcomes.weight],
        "causes": [ranks[outcomes.cause]],
        "background": [] if roles.background is None else [roles.background],
        "units left out by LOO": [] if left_out is None else [left_out],
    }
    return {
        name: hashlib.sha256(b"".join((array + 0.0).tobytes() for array in arrays)).hexdigest()
        for name, arrays in parts.items()
    }


def _with_answers(entry: Entry, fit: Fit, times: tuple[float, ...], by: str) -> Entry:
    """The median, and survival and the restricted mean at each time, for each group."""
    questions: list[tuple[What, tuple[float, ...], list[str]]] = [("quantile", (0.5,), ["median"])]
    if times:
        questions.append(("survival", times, [f"S({brief(time)})" for time in times]))
        questions.append(("rmst", times, [f"RMST({brief(time)})" for time in times]))
    answers: dict[str, dict[str, Quantity]] = {}
    problems = []
    for group in split(fit, by, exactly=True):
        found = answers[group.label] = {}
        for what, at, names in questions:
            try:
                band = group.curve(fit, what, np.array(at))
                found.update(zip(names, band.quantities(), strict=True))
                problems += [f"{note}." for note in band.notes if np.isnan(band.estimate).any()]
            except HazardError as error:
                problems.append(f"{listing(names)}: {error.diagnostics[0].cause}")
    return replace(entry, answers=answers, problems=tuple(dict.fromkeys(problems)))

"""A fitted model: one front for everything that can be asked of it."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike

from hazardlang.answers.parameters import covariance_of, effect_table, parameter_table
from hazardlang.answers.quantity import Band, Quantity, What
from hazardlang.answers.record import notes_of, record_of
from hazardlang.arrays import Floats, Ints, Mask
from hazardlang.bind.bound import BoundModel
from hazardlang.bind.census import Census
from hazardlang.bind.facts import Facts
from hazardlang.check import check_report
from hazardlang.diagnostics import Diagnostic, UsageError
from hazardlang.estimate.estimate import Estimate
from hazardlang.estimate.posterior import Posterior
from hazardlang.estimate.problem import Problem

if TYPE_CHECKING:
    import pandas as pd

Method = Literal["mle", "map", "bayes"]
Intervals = Literal["wald", "profile"]
Given = Mapping[str, str | float]


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """`problem` holds the rows, and so is None in a fit that was loaded from a file."""

    bound: BoundModel
    result: Estimate | Posterior
    census: Census
    method: Method
    level: float
    intervals: Intervals
    problem: Problem | None = field(default=None)

    @property
    def loglik(self) -> float:
        return float(self.result.loglik)

    @property
    def status(self) -> str:
        return "boundary" if isinstance(self.result, Estimate) and self.result.held.any() else "converged"

    @property
    def aic(self) -> float | None:
        """None under `bayes`, which has LOO instead."""
        return self._penalised(2)

    @property
    def bic(self) -> float | None:
        """With the number of subjects as the size of the sample."""
        return self._penalised(math.log(self.census.subjects))

    def _penalised(self, cost: float) -> float | None:
        return None if self.method == "bayes" else cost * self.bound.ledger.size - 2 * self.loglik

    @cached_property
    def params(self) -> Mapping[str, Quantity]:
        table = parameter_table(self.bound.ledger, self.result, self.level)
        if self.intervals == "profile":
            from hazardlang.answers.profile import profile_parameters

            return profile_parameters(self, table)
        return table

    @cached_property
    def reports(self) -> Mapping[str, Quantity]:
        if not (written := self.bound.model.reports):
            return {}
        from hazardlang.answers.reports import answer_report

        return {name: answer_report(self, expression) for name, expression in written.items()}

    @cached_property
    def effects(self) -> Mapping[str, Quantity]:
        """Each group's random effect, given the data."""
        return effect_table(self.bound.ledger, self.result, self.level)

    @cached_property
    def covariance(self) -> Floats:
        """Of `params`, in their order and on the declared scale."""
        return covariance_of(self.bound.ledger, self.result)

    @property
    def notes(self) -> list[str]:
        return notes_of(self)

    @property
    def idata(self) -> Any:
        """ArviZ's own object."""
        if not isinstance(self.result, Posterior) or self.result.idata is None:
            cause = "a saved fit keeps only the draws" if self.method == "bayes" else "this fit has no draws"
            raise UsageError(Diagnostic(f"there is no `idata`: {cause}", 'fit with method="bayes"'))
        return self.result.idata

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return record_of(self)

    def report(self, text: str) -> Quantity:
        """Anything that a `report` statement could hold, as in `fit.report('S(5, arm = "B")')`."""
        from hazardlang.answers.reports import answer_report

        model = self.bound.model
        expression = check_report(model, text)
        stated = [name for name, written in model.reports.items() if written.node is expression.node]
        return self.reports[stated[0]] if stated else answer_report(self, expression)

    def curve(
        self,
        what: What,
        times: ArrayLike,
        given: Given | None = None,
        rows: Ints | Mask | None = None,
        cause: str | None = None,
        versus: Given | None = None,
    ) -> Band:
        """The curve averaged over the fit's rows, or some `rows` of them, with the `given` covariates set.

        With `versus`, it is divided by the curve that has those covariates instead: a hazard ratio.
        """
        from hazardlang.answers.bands import curve_band

        return curve_band(self, what, times, given or {}, rows, cause, versus)

    def varying_terms(self, times: ArrayLike) -> dict[str, Band]:
        """Each coefficient that changes with `t`, as `eta[arm=B]` does beside `arm:log(t)`."""
        from hazardlang.answers.bands import varying_terms

        return varying_terms(self, times)

    def cumhaz_of_rows(self, times: ArrayLike) -> Floats:
        """H for each of the fit's rows, from its entry up to its own time: a Cox-Snell residual."""
        from hazardlang.answers.bands import cumhaz_of_rows

        return cumhaz_of_rows(self, times)

    def predict(
        self,
        data: object = None,
        what: What = "survival",
        at: ArrayLike | None = None,
        *,
        given: str | None = None,
        id: str | None = None,
        cause: str | None = None,
        level: float | None = None,
    ) -> pd.DataFrame:
        """A line for each row of `data` and each of `at`. `given` is a column of times already survived."""
        from hazardlang.answers.predict import predict

        return predict(self, data, what, at, given=given, id=id, cause=cause, level=level).to_pandas()

    def simulate(
        self,
        data: object = None,
        *,
        n: int | None = None,
        censor: float | str | None = None,
        dropout: float | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """New outcomes for the rows of `data`, or for the fit's own, ready to be fitted again."""
        from hazardlang.answers.synthetic import simulate_fit

        return simulate_fit(self, data, n=n, censor=censor, dropout=dropout, seed=seed).to_pandas()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `hz.load_fit`, `predict` and `simulate`. It holds none of the rows."""
        from hazardlang.answers.archive import save_fit

        save_fit(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        """Between processes a fit travels as a saved one does: with its answers, and without its rows."""
        bound = BoundModel(self.bound.model, Facts(known=self.bound.facts.known), self.bound.with_priors)
        fields = (bound, self.result, self.census, self.method, self.level, self.intervals)
        return Fit, fields, {"params": self.params, "reports": self.reports}

    def summary(self) -> str:
        from hazardlang.present.summary import summarise

        return summarise(self)

    def __repr__(self) -> str:
        return self.summary()

    def plot(self, kind: str = "survival", path: str | os.PathLike[str] | None = None, **options: Any) -> Any:
        from hazardlang.present.plots import draw

        return draw(self, kind, path, **options)

    def to_html(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        by: str | None = None,
        horizon: float | None = None,
    ) -> str:
        """A self-contained page, which is also written to `path` if there is one."""
        from hazardlang.present.page import write_page

        return write_page(self, path, by, horizon)

    def _repr_html_(self) -> str:
        from hazardlang.present.page import notebook_html

        return notebook_html(self)

"""Fitting rows that are spread over a Dask cluster, with the kernels and the search used in memory."""

from __future__ import annotations

from importlib.util import find_spec

from hazardlang.bind.census import Census
from hazardlang.check.model import CheckedModel
from hazardlang.diagnostics import Diagnostic, UsageError
from hazardlang.estimate.problem import Problem


def pose_on_cluster(
    model: CheckedModel, data: object, method: str, drop_missing: bool, scheduler: str | None
) -> tuple[Problem, Census]:
    """`data` is a Dask DataFrame or, with a `scheduler`, the path of a folder of Parquet files."""
    if method == "bayes":
        raise UsageError(
            Diagnostic(
                "`bayes` does not run on a cluster: a sampler would pass over the rows thousands of times",
                "use `map`, which applies the priors; or bring the rows into memory",
            )
        )
    if not all(map(find_spec, ["dask", "distributed"])):
        raise UsageError(
            Diagnostic(
                "fitting on a cluster needs Dask, which is not installed",
                'install hazardlang with its `dask` extra, or run: pip install "dask[dataframe,distributed]"',
            )
        )
    from hazardlang.spread.binding import bind_on_cluster
    from hazardlang.spread.sources import open_source

    return bind_on_cluster(model, open_source(model, data, scheduler), drop_missing, method != "mle")

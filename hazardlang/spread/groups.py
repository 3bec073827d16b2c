"""Moving rows between partitions, so that each cluster, group and subject lies within one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from hazardlang.diagnostics import DataError, Diagnostic, Span, listing
from hazardlang.spread.piece import PART, ROW, Arrays, size_of, take
from hazardlang.spread.shards import Shards


def keep_whole(shards: Shards, groupings: Mapping[str, Span]) -> Shards:
    """`groupings` name the arrays of labels, the one likeliest to hold the others first."""
    if not groupings:
        return shards
    ranges = shards.then(_ranges, [*groupings]).collect()
    if all(a[1] < b[0] for key in groupings for a, b in pairwise(sorted(own[key] for own in ranges))):
        return shards
    for key in groupings:
        moved = _shuffle(shards, key).then(_in_order).kept()
        moved = moved.only(moved.then(size_of).collect())
        if all(_is_whole(moved, other) for other in groupings if other != key):
            return moved
    kinds = listing([f"{key}s" for key in groupings])
    raise DataError(
        Diagnostic(
            f"the {kinds} cut across one another, so no partitioning keeps each of them whole",
            "let each lie within one of the widest kind, or fit in memory",
            next(iter(groupings.values())),
        )
    )


def _ranges(arrays: Arrays, keys: Sequence[str]) -> dict[str, tuple[float, float]]:
    return {key: (arrays[key].min(), arrays[key].max()) for key in keys}


def _shuffle(shards: Shards, key: str) -> Shards:
    """Shards of data frames, with all the rows of a label in one."""
    import dask.dataframe

    frames = shards.then(_to_frame, key)
    empty = replace(shards, tasks=shards.tasks[:1]).then(take, np.arange(0)).then(_to_frame, key).collect()[0]
    frame = dask.dataframe.from_delayed(frames.tasks, meta=empty, verify_meta=False)
    moved = frame.shuffle(on=key, ignore_index=True, shuffle_method=shards.runner.shuffle_method)
    return replace(shards, tasks=moved.to_delayed())


def _to_frame(arrays: Arrays, key: str) -> Any:
    import pandas as pd

    return pd.DataFrame({**arrays, key: arrays[key] + 0.0})  # -0.0 would hash apart from 0.0


def _in_order(frame: Any) -> Arrays:
    """Rows arrive in any order, and a fit should not vary with it even by rounding."""
    arrays = {key: frame[key].to_numpy() for key in frame.columns}
    return take(arrays, np.lexsort((arrays[ROW], arrays[PART])))


def _is_whole(shards: Shards, key: str) -> bool:
    return not any(_shuffle(shards.then(_labels, key), key).then(_has_repeats, key).collect())


def _labels(arrays: Arrays, key: str) -> Arrays:
    return {key: np.unique(arrays[key])}


def _has_repeats(frame: Any, key: str) -> bool:
    return not frame[key].is_unique

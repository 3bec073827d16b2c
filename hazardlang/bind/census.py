"""The data as it was read, in a few numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hazardlang.bind.observations import Observations


@dataclass(frozen=True)
class Census:
    """`rows` counts lines of data. `subjects` and the four kinds of outcome respect `count`."""

    source: str
    rows: int
    subjects: int
    exact: int
    right: int
    left: int
    interval: int
    entered: int
    excluded: int  # by `where`
    dropped: int  # for missing values
    last_time: float

    @property
    def events(self) -> int:
        return self.exact + self.left + self.interval


def take_census(observations: Observations) -> Census:
    roles = observations.roles

    def how_many(chosen: np.ndarray) -> int:
        return int(np.count_nonzero(chosen) if roles.count is None else roles.count @ chosen)

    total = observations.size if roles.count is None else int(roles.count.sum())
    exact, rows = how_many(roles.exact), observations.size + observations.empty
    left = 0 if roles.upper is None else how_many(roles.had_event & (roles.time == 0))
    return Census(
        source=observations.dataset.name,
        rows=rows,
        subjects=observations.units,
        exact=exact,
        right=total - observations.events,
        left=left,
        interval=observations.events - exact - left,
        entered=0 if roles.entry is None else how_many(roles.entry > 0),
        excluded=observations.dataset.size - rows - observations.dropped,
        dropped=observations.dropped,
        last_time=float(observations.last_seen.max()),
    )

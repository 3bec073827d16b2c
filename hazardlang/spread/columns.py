"""What each column means, decided once from all the partitions, as it would be from one table."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.data.dataset import EXACT_INTEGERS, Column, Kind
from hazardlang.data.table import Table, Words, refusal
from hazardlang.data.vectors import as_list, load, spell
from hazardlang.diagnostics import HazardError
from hazardlang.spread.piece import PART, ROW, Arrays, Layout, column_key, label_rows
from hazardlang.spread.shards import Shards
from hazardlang.spread.sources import Raw, Source

MOST_DISTINCT = 20_000_000


@dataclass(frozen=True)
class _Glance:
    """One partition's column. It has no `kind` while its meaning is open."""

    kind: Kind | None
    levels: tuple[str, ...]
    distinct: int  # at most


@dataclass(frozen=True)
class _Vocabulary:
    """One partition's spellings, with how many rows have each, and the first that does."""

    spellings: Sequence[str]
    counts: Ints
    first_rows: Ints
    categorical: bool


def read_columns(source: Source, only_labels: Collection[str]) -> tuple[Shards, Layout]:
    """Shards of `Arrays`. Columns that are `only_labels` become numbers, as nothing needs their levels."""
    try:
        raw = source.shards.kept()
        glances = raw.then(_glance).collect()
    except HazardError:
        raise
    except Exception as error:
        cause = f"a partition can't be computed: {type(error).__name__}: {error}"
        raise refusal(source.name, cause, "mend the steps that make the Dask DataFrame") from error
    columns: dict[str, tuple[Kind, tuple[str, ...]]] = {}
    meanings: list[dict[str, Floats]] = [{} for _ in glances]
    for name in glances[0]:
        seen = [own[name] for own in glances if own[name]] or [_Glance("number", (), 0)]
        if seen[0].kind and all(glance.kind == seen[0].kind for glance in seen):
            columns[name] = seen[0].kind, seen[0].levels
            continue
        if sum(glance.distinct for glance in seen) > MOST_DISTINCT:
            cause = f"column `{name}` is text with over {MOST_DISTINCT:,} spellings, the limit on a cluster"
            raise refusal(source.name, cause, "store it as numbers or dates")
        spellings = _Spellings(source, name, raw.then(_vocabulary, name).collect())
        column = spellings.column(name)
        assert column is not None
        columns[name] = ("number", ()) if name in only_labels else (column.kind, column.levels)
        for meaning, places in zip(meanings, spellings.places, strict=True):
            meaning[name] = column.values[places]
    coded = raw.then(_code, each=map(_Key, range(len(meanings)), meanings))
    return coded, Layout(source.name, source.parts, columns)


def _glance(raw: Raw) -> dict[str, _Glance | None]:
    return {name: _glance_at(vector) for name, vector in raw[1].items()}


def _glance_at(vector: Any) -> _Glance | None:
    """None where there is no value, and so no evidence of what the column holds."""
    loaded = load(vector)
    if isinstance(loaded, Words):
        filled = len(loaded.codes) and any(spelling.strip() for spelling in loaded.spellings)
        return _Glance(None, (), len(loaded.spellings)) if filled else None
    if np.isnan(loaded.values).all():
        return None
    glance = _Glance(loaded.kind, loaded.levels, len(loaded.levels or loaded.values))
    # Long ids that floats tell apart here may still collide with those of another partition.
    long = (np.abs(loaded.values) >= EXACT_INTEGERS).any() and any(type(x) is int for x in as_list(vector))
    return replace(glance, kind=None) if long else glance


def _words(vector: Any) -> Words:
    loaded = load(vector)
    if not isinstance(loaded, Words):
        loaded = load([spell(value) for value in as_list(vector)])
    return loaded if isinstance(loaded, Words) and len(loaded.codes) else Words([], np.empty(0, np.intp))


def _vocabulary(raw: Raw, name: str) -> _Vocabulary:
    words = _words(raw[1][name])
    first_rows = np.zeros(len(words.spellings), np.intp)
    first_rows[words.codes[::-1]] = raw[0][::-1]
    counts = np.bincount(words.codes, minlength=len(first_rows))
    return _Vocabulary(words.spellings, counts, first_rows, words.categorical or not any(words.spellings))


class _Spellings(Table):
    """A table with a row for each spelling, placed where it first occurs. `places` finds each partition's."""

    def __init__(self, source: Source, name: str, vocabularies: Sequence[_Vocabulary]) -> None:
        known: dict[str, int] = {}
        self.places = [
            np.array([known.setdefault(spelling, len(known)) for spelling in own.spellings], np.intp)
            for own in vocabularies
        ]
        super().__init__(source.name, [name], len(known))
        counts = np.zeros(self.size, np.intp)
        self._parts, self._first = source.parts, {PART: counts.copy(), ROW: counts.copy()}
        for part, (own, places) in enumerate(zip(vocabularies, self.places, strict=True)):
            new = counts[places] == 0
            self._first[PART][places[new]], self._first[ROW][places[new]] = part, own.first_rows[new]
            np.add.at(counts, places, own.counts)
        categorical = all(own.categorical for own in vocabularies)
        self._words = Words([*known], np.arange(self.size), categorical, counts)

    def _load(self, position: int) -> Words:
        return self._words

    def _cells(self, position: int) -> Sequence[object]:
        return self._words.spellings

    def row_labels(self, rows: Ints) -> Sequence[object]:
        return label_rows(self._parts, self._first, rows)


class _Key:
    """A partition's number, and the value of each of its spellings."""

    def __init__(self, part: int, meanings: Mapping[str, Floats]) -> None:
        self.part, self.meanings = part, meanings


def _code(raw: Raw, key: _Key) -> Arrays:
    rows, vectors = raw
    arrays: Arrays = {PART: np.full(len(rows), key.part, np.int32), ROW: rows}
    for name, vector in vectors.items():
        if name in key.meanings:
            values = key.meanings[name][_words(vector).codes]
        else:
            loaded = load(vector)
            values = loaded.values if isinstance(loaded, Column) else np.full(len(rows), np.nan)
        arrays[column_key(name)] = values
    return arrays

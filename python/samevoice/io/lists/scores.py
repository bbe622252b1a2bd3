"""Score lists, and joining them to trial lists."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from samevoice.arrays import Doubles, as_finite, frozen
from samevoice.errors import SamevoiceError
from samevoice.io.lists.pairs import (
    PAIR_HEADINGS,
    CodedColumn,
    GrowingArray,
    PairIndex,
    Pairs,
    side_position,
    write_rows,
)
from samevoice.io.lists.table import Schema, Table, to_number
from samevoice.io.lists.trials import Trials, to_label

_SCHEMA = Schema(
    synonyms=PAIR_HEADINGS | {"score": ["score", "scores", "llr", "similarity", "value"]},
    required=["enroll", "test", "score"],
    is_value=lambda field: math.isfinite(to_number(field)),
)


@dataclass(frozen=True, eq=False)
class Scores:
    """A score for each pair. Iterates as (enroll, test, score); `scores[enroll, test]` finds one."""

    pairs: Pairs
    values: Doubles
    name: str = "scores"

    def __post_init__(self) -> None:
        values = as_finite(self.values, np.float64, (len(self.pairs),), self.name)
        object.__setattr__(self, "values", frozen(values))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Read `enroll test score [label]` or `score enroll test` lines, or a table with a header."""
        table = Table(path, _SCHEMA)
        side = side_position(table)
        first, second, score_position = (0, 1, 3) if side and not table.header else _positions(table)
        enroll, test = CodedColumn(table, first), CodedColumn(table, second, side)
        values = GrowingArray(np.float64)
        for batch in table.batches():
            enroll.add(batch)
            test.add(batch)
            values.extend(table.numbers(batch.columns[score_position], batch.lines, "score"))
        pairs = Pairs(enroll.fields, test.fields, enroll.indices, test.indices)
        return cls(pairs, values.finish(), table.name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `enroll test score` lines, with the digits to read back the very same numbers."""
        write_rows(path, self.pairs, lambda rows: map(repr, self.values[rows].tolist()))

    def aligned(self, trials: Trials) -> Doubles:
        """Return the score of each trial, in the trials' order. Other scores are ignored."""
        rows = self._index.find(trials.pairs)
        if len(missing := np.flatnonzero(rows < 0)):
            cause = f"has no score for {len(missing):,} of the {len(trials):,} trials in {trials.name}"
            raise SamevoiceError(f"{self.name}: {cause}, first {trials.pairs[missing[0]]}; score that list")
        return self.values[rows]

    def __getitem__(self, pair: tuple[str, str]) -> float:
        enroll, test = pair
        if (row := self._index.find(Pairs.product([enroll], [test]))[0]) < 0:
            raise KeyError(pair)
        return float(self.values[row])

    def __iter__(self) -> Iterator[tuple[str, str, float]]:
        return ((*pair, float(value)) for pair, value in zip(self.pairs, self.values, strict=True))

    def __len__(self) -> int:
        return len(self.pairs)

    @cached_property
    def _index(self) -> PairIndex:
        index = PairIndex(self.pairs)
        if rows := index.conflict(self.values):
            cause = "has conflicting scores for {}, {} and {}".format(self.pairs[rows[0]], *self.values[list(rows)])
            raise SamevoiceError(f"{self.name}: {cause}; remove one of them")
        return index


ScoresSource = str | os.PathLike[str] | Scores


def as_scores(source: ScoresSource) -> Scores:
    return source if isinstance(source, Scores) else Scores.read(source)


def _positions(table: Table) -> tuple[int, int, int]:
    """Return where the enrollment, the test and the score are."""
    if named := table.columns:
        return named["enroll"], named["test"], named["score"]
    columns = list(zip(*table.sample, strict=True))
    is_label = [all(to_label(field) is not None for field in column) for column in columns]
    # Ids and labels may be numbers too, but only scores have fractions.
    has_fractions = [any(to_number(field) % 1 > 0 for field in column) for column in columns]
    if len(columns) == 3:
        if not has_fractions[0] or has_fractions[2]:
            return 0, 1, 2
        if not any(map(_SCHEMA.is_value, columns[2])):
            return 1, 2, 0
    elif len(columns) == 8 and is_label[3] and not is_label[2]:  # WeSpeaker adds magnitudes and cohort means
        return 0, 1, 2
    elif len(columns) == 4 and is_label[2] != is_label[3]:
        if is_label[3] and (has_fractions[2] or columns[3][0][0].isalpha()):
            return 0, 1, 2
        if has_fractions[3]:
            return 0, 1, 3
    cure = "write `enroll test score` lines, or name the columns in a header"
    raise SamevoiceError(f"{table.name}: cannot tell which of its {len(columns)} column(s) holds the scores; {cure}")

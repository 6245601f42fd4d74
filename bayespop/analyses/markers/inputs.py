"""From a user's table to an outcome, candidate markers and subjects, or to a clear refusal."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayespop.io.columns import align, column, is_numeric
from bayespop.io.identifiers import identifiers
from bayespop.io.labels import factorise
from bayespop.io.store import stored


@stored("marker-cohort")
@dataclass(frozen=True)
class Cohort:
    """What was analysed, in counts."""

    outcome: str
    event: str
    rows: int
    events: int
    subjects: int | None
    dropped: int

    @classmethod
    def of(
        cls, outcome: object, event: str, y: np.ndarray, groups: np.ndarray | None, given: int
    ) -> "Cohort":
        """Count the rows that were used, out of those `given`."""
        subjects = None if groups is None else int(groups.max()) + 1
        name = "outcome" if outcome is None else str(outcome)
        return cls(name, event, len(y), int(y.sum()), subjects, given - len(y))

    def describe(self) -> str:
        """The counts as a phrase."""
        source = "" if self.subjects is None else f" from {self.subjects:,} subjects"
        return f"{self.rows:,} rows{source}, {self.events:,} with {self.outcome} = {self.event}"

    def warnings(self) -> list[str]:
        """What a reader must know of the rows."""
        if not self.dropped:
            return []
        given = self.rows + self.dropped
        return [f"{self.dropped:,} of {given:,} rows had missing values and were left out."]


def with_subjects(table: pd.DataFrame, groups: Any) -> tuple[pd.DataFrame, str | None]:
    """The table with a column of subjects, and its name. `groups` is a name or the labels."""
    if groups is None:
        return table, None
    if isinstance(groups, str):
        return table, str(column(table, groups).name)
    labels = align(table, groups)[1]
    name = labels.name
    if not isinstance(name, str) or (name in table and not table[name].equals(labels)):
        name = "(groups)"
    return table.assign(**{name: labels}), name


def subject_codes(table: pd.DataFrame, name: str | None) -> np.ndarray | None:
    """Each row's subject, numbered from zero."""
    return None if name is None else factorise(table[name])[0]


def measurements(table: pd.DataFrame) -> list[str]:
    """The columns that hold quantities or ordered grades, and are not identifiers."""
    left_out = set(identifiers(table))
    return [
        str(name)
        for name, values in table.items()
        if name not in left_out and (is_numeric(values) or getattr(values.dtype, "ordered", False))
    ]

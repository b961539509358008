"""Rewards summed over stretches of time, which is all that the tests and the fits need."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from driftbandit.tables import Times
from driftbandit.tables.times import DAY

MIN_SAMPLES = 30  # inside an interval and outside it, for the normal approximation to hold
MIN_SUMMED_ROWS = 4  # the same for rows that are already sums of many trials
SWEEPS = 60  # of alternating fits to the rows and the columns of a table
_TABLES = ("counts", "sums", "squares", "decisions")


@dataclass(frozen=True)
class Bins:
    """Each array is [bin, arm]. Rows with the same time share a bin."""

    counts: np.ndarray  # of independent samples, which may be fewer than the decisions
    sums: np.ndarray
    squares: np.ndarray
    decisions: np.ndarray
    starts: Times  # of each bin's first row
    ends: np.ndarray  # the time of each bin's last row
    min_samples: int = MIN_SAMPLES

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def rates(self) -> np.ndarray:
        """Each arm's mean reward over the whole log."""
        return ratio(self.sums.sum(axis=0), self.counts.sum(axis=0))

    @property
    def elapsed(self) -> np.ndarray:
        """How many decisions came before each bin, and then how many there are in all."""
        return np.r_[0, np.cumsum(self.decisions.sum(axis=1))].round().astype(int)

    def merged(self, firsts: np.ndarray) -> Self:
        """Fewer bins, which begin at these."""
        tables: Any = {name: np.add.reduceat(getattr(self, name), firsts) for name in _TABLES}
        starts = replace(self.starts, values=self.starts.values[firsts])
        return replace(self, starts=starts, ends=np.maximum.reduceat(self.ends, firsts), **tables)

    def of(self, arms: slice) -> Self:
        return replace(self, **{name: getattr(self, name)[:, arms] for name in _TABLES})

    def pooled(self) -> Self:
        """All the arms as one."""
        return replace(self, **{n: getattr(self, n).sum(axis=1, keepdims=True) for n in _TABLES})

    def coarsened(self, count: int) -> Self:
        return self.merged(np.unique(np.arange(count) * len(self) // count))

    def label(self, index: int) -> str:
        """When a bin begins, or the last one ends, no more finely than the bins can tell."""
        edges = np.r_[self.starts.values, self.ends[-1]]
        step = np.diff(self.starts.local(self.starts.values)).min() if len(self) > 1 else DAY
        return self.starts.label(edges[index], resolution=step)

    def deviations(self, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sums of the rewards' differences from the given means, and of their squares."""
        squares = self.squares - 2 * means * self.sums + self.counts * means**2
        return self.sums - self.counts * means, np.maximum(squares, 0)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """top / bottom, and 0 where nothing was counted."""
    return top / np.where(bottom > 0, bottom, np.inf)


def additive(counts: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The effects of a table's rows and of its columns whose sums fit its means best."""
    by_row, by_column = sums.sum(axis=1), sums.sum(axis=0)
    row_counts, column_counts = counts.sum(axis=1), counts.sum(axis=0)
    columns = ratio(by_column, column_counts)
    for _ in range(SWEEPS):
        rows = ratio(by_row - counts @ columns, row_counts)
        columns = ratio(by_column - rows @ counts, column_counts)
    return rows, columns

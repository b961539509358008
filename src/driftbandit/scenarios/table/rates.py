"""What the wide and long forms of a table of rates have in common."""

from dataclasses import dataclass

import numpy as np

from driftbandit.errors import InputError
from driftbandit.tables.table import Table


@dataclass
class Rates:
    """What a table says, and where, so that a fault can name its cell."""

    means: np.ndarray  # [period, arm]; NaN where none is given
    rows: np.ndarray  # [period, arm]: the table's row, or -1 if it has none
    columns: list[str]  # for each arm, the column that holds its means
    arms: list[str]
    labels: list[str] | None
    pulls: np.ndarray | None
    dates: np.ndarray | None  # in seconds, by the table's own clock

    def require(self, table: Table, good: np.ndarray, problem: str) -> None:
        for period, arm in np.argwhere(~good)[:1]:
            if self.rows[period, arm] >= 0:
                raise table.fault(self.rows[period, arm], self.columns[arm], problem)
            label = self.labels[period] if self.labels else period + 1
            raise InputError(f"{table.name}: arm {self.arms[arm]!r} in period {label} {problem}.")


def read_pulls(table: Table, column: str) -> np.ndarray:
    pulls = table.numbers(column, whole=True)
    table.require(pulls >= 1, column, "must be at least 1")
    return pulls

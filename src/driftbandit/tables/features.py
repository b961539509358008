"""Columns of a table as the features of a linear model."""

from collections.abc import Sequence

import numpy as np

from driftbandit.errors import InputError
from driftbandit.limits import MAX_CELLS, MAX_FEATURES, MAX_MAGNITUDE
from driftbandit.tables.table import Table

CLIP = 5.0  # standard deviations; one huge value must not swamp the rest
_TAIL = 0.005  # the share at each end that has no say in the scale


def read_features(table: Table, columns: Sequence[str], *, missing: bool = False) -> np.ndarray:
    """[row, feature]: an intercept, each number standardised, and each category one-hot.

    If `missing` allows an empty number, it takes the column's mean.
    """
    blocks, width = [np.ones((len(table), 1))], 1
    for column in columns:
        if table.is_numeric(column):
            _check_width(table, width := width + 1, f"the column {column!r} is one too many")
            values = table.numbers(column, missing=missing)
            table.require(~(np.abs(values) > MAX_MAGNITUDE), column, "is too large for a feature")
            known, scaled = table.kept & ~np.isnan(values), np.zeros(len(values))
            if known.any():
                scaled[known] = _standardised(values[known])
            blocks.append(scaled[:, None])
            continue
        codes, names = table.labels(column, strict=False)
        width += len(names)
        _check_width(table, width, f"the {len(names):,} categories in {column!r} are too many")
        blocks.append(codes[:, None] == np.argsort(names))
    return np.hstack(blocks)


def _check_width(table: Table, width: int, problem: str) -> None:
    if width > MAX_FEATURES or width * len(table) > MAX_CELLS:
        raise InputError(
            f"{table.name}: {problem}. "
            f"The limits are {MAX_FEATURES:,} features, and {MAX_CELLS:,} features times rows."
        )


def _standardised(values: np.ndarray) -> np.ndarray:
    # Interpolated quantiles would let the outlier of a short table back in.
    low = np.quantile(values, _TAIL, method="higher")
    high = np.quantile(values, 1 - _TAIL, method="lower")
    usual = np.clip(values, low, high) if low < high else values
    spread = usual.std()
    if np.ptp(usual) == 0 or spread == 0:
        return np.zeros(len(values))
    return np.clip(values - usual.mean(), -CLIP * spread, CLIP * spread) / spread

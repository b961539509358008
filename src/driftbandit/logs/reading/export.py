"""A live bandit's own export, whose columns are known and never guessed."""

import json
from itertools import takewhile

import numpy as np

from driftbandit.tables import Table
from driftbandit.tables.table import FILE_COLUMN

_FIRST = ["id", "time", "arm", "probability", "reward"]
_DETAILS = ("segment", "key", "position", "holdout", "available", "visit", "arm_features")


def is_export(table: Table) -> bool:
    columns = table.columns
    return columns[:5] == _FIRST and ("reward_time" in columns or "trials" not in columns)


def is_reserved(column: str) -> bool:
    """Whether a column holds what an export records beside the decision and its reward."""
    return column in ("reward_time", "arm_features") or column.startswith(("metric.", "context."))


def export_roles(table: Table) -> list[str]:
    """The columns that are named after their roles. A feature may be called "position" too."""
    features = export_features(table)
    return [*_FIRST[1:], *(c for c in _DETAILS if c in table.columns and c not in features)]


def export_features(table: Table) -> list[str]:
    """They stand between the reward and `reward_time`, which older exports lack."""
    columns = takewhile(lambda column: column != "reward_time", table.columns[len(_FIRST) :])
    return [c for c in columns if c != FILE_COLUMN and not c.startswith("metric.")]


def read_available(
    table: Table, column: str, chosen: np.ndarray, arms: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """A code for each row's set of arms, and [set, arm]. An empty cell allows every arm."""
    codes, texts = table.categories(column, missing=True)
    sets = np.array([_allowed(text, arms) for text in texts])
    table.require(sets[codes, chosen], column, "is not a JSON list that holds the chosen arm")
    return codes, sets


def _allowed(text: str, arms: list[str]) -> list[bool]:
    try:
        listed = set(map(str, json.loads(text))) if text else set(arms)
    except (ValueError, TypeError, RecursionError):
        listed = set()
    return [arm in listed for arm in arms]

"""How to read a log: the options that `diagnose` and `replay` share."""

from collections.abc import Sequence

from driftbandit.tables.options import TableOptions


class ReadingOptions(TableOptions, total=False):
    probability: str | None
    context: Sequence[str]
    segment: str | None
    key: str | None  # the column that tells which decisions were one user's
    id: str | None  # the column that tells which event rows belong to one decision
    success: Sequence[str]  # the values of the reward column that count as 1
    missing_reward: str | float | None  # "skip", or the value of an empty cell
    bandit: str | None  # its name in a store

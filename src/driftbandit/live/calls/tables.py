"""A frame or file as the rows that `imports` takes. The columns of an export are among those read."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from driftbandit.errors import InputError, suggestion
from driftbandit.live.calls.imports import Rows
from driftbandit.live.configuration import Configuration
from driftbandit.live.log import METRIC
from driftbandit.live.metrics import plus, times
from driftbandit.tables import Table, names, read_table

MAX_ROWS = 10**6
_ORDER_NAMES = ("idempotency_key", "order_id", "order", "order_number", "transaction_id")


def orders(source: Any, config: Configuration) -> Rows:
    table = _read(source)
    fields: dict[str, Any] = {"key": _texts(table, _needed(table, "key", names.USER))}
    fields["reward"] = _rewards(table, config, missing=False)[0]
    if time := table.find(names.TIME):
        fields["time"] = _times(table, time)
    if name := table.find(_ORDER_NAMES):
        fields["idempotency_key"] = _texts(table, name, missing=True)
    return _rows(table, fields)


def counts(source: Any, arms: list[str], needs_time: bool = True) -> Rows:
    table = source if isinstance(source, Table) else _read(source)
    fields: dict[str, Any] = {"arm": _texts(table, _needed(table, "arm", names.ARM), arms)}
    fields["trials"] = table.numbers(_needed(table, "trials", names.TRIALS)).tolist()
    fields["reward"] = table.numbers(
        _needed(table, "reward", (*names.SUCCESSES, *names.REWARD))
    ).tolist()
    if time := _needed(table, "time", names.TIME) if needs_time else table.find(names.TIME):
        fields["time"] = _times(table, time)
    if squares := table.find(["squares"]):
        fields["squares"] = table.numbers(squares).tolist()
    if segment := table.find(["segment"]):
        fields["segment"] = _texts(table, segment, missing=True)
    return _rows(table, fields)


def past(source: Any, arms: list[str], config: Configuration) -> Rows:
    """A row a decision, or counts. No reward means what silence counts as, or else no row."""
    table = _read(source)
    columns = list(table.columns)
    later = columns[columns.index("reward_time") :] if "reward_time" in columns else []
    if not (later or config.contextual) and table.find(names.TRIALS):
        return counts(table, arms, needs_time=False)
    arm, chance = _needed(table, "arm", names.ARM), table.find(["probability", "propensity"])
    rewards, reward_columns = _rewards(table, config, missing=True)
    empty = sum(reward is None for reward in rewards)
    is_silent = "default_reward" in later or (2 * empty > len(rewards) and 0 not in rewards)
    default = config.zero if config.may_be_silent and is_silent else config.default
    fields: dict[str, Any] = {"arm": _texts(table, arm, arms), "reward": rewards}
    if chance:
        chances = table.numbers(chance)
        table.require((chances > 0) & (chances <= 1), chance, "is not above 0 and at most 1")
        fields["probability"] = chances.tolist()
    segment = table.find(["segment"])
    if segment and (segment in later or not config.contextual):
        fields["segment"] = _texts(table, segment, missing=True)
    if "arm_features" in later and config.contextual:
        fields["arm_features"] = [
            cell and json.loads(cell) for cell in _texts(table, "arm_features", missing=True)
        ]

    features: dict[str, Any] = {}
    time = table.find(
        ("time", "timestamp", "datetime", "date") if config.contextual else names.TIME
    )
    taken = arm, chance, time, table.find(["id"]), table.find(["reward"]), *reward_columns, *later
    for name, column in _feature_columns(table, config, taken).items():
        kind = (config.settings.features or {}).get(name)
        numeric = kind == "number" if kind else table.is_numeric(column)
        allowed = kind if isinstance(kind, list) else None
        features[name] = (
            table.numbers(column).tolist() if numeric else _texts(table, column, allowed)
        )
        time = None if column == time else time
    fields["context"] = [
        {name: values[row] for name, values in features.items()} for row in range(len(table))
    ]
    order = (
        np.argsort(table.times(time).values, kind="stable").tolist() if time else range(len(table))
    )
    if "fallback" in later:  # which is no fair trial
        order = [
            row
            for row, is_one in zip(
                order, table.numbers("fallback", missing=True)[order] == 1, strict=True
            )
            if not is_one
        ]
    if "key" in later and "visit" in later:
        keys, visits = _texts(table, "key", missing=True), table.numbers("visit", missing=True)
        order = _merge_visits(rewards, ((row, keys[row], visits[row]) for row in order), default)
    if isinstance(default, dict):
        default = dict.fromkeys(next(filter(None, rewards), ()), 0.0) | default
    rewards[:] = [default if reward is None else reward for reward in rewards]
    rows = _rows(table, fields, skip=False)
    return [rows[row] for row in order if rewards[row] is not None and table.kept[row]]


def _read(source: Any) -> Table:
    if len(table := read_table(source)) > MAX_ROWS:
        raise InputError(f"{table.name} may have at most {MAX_ROWS:,} rows.")
    return table


class _Place(NamedTuple):
    """Only an error needs a row's number in its file, which takes a query."""

    table: Table
    row: int

    def __str__(self) -> str:
        return str(self.table.fault(self.row, self.table.columns[0], "")).rpartition(", column ")[0]


def _rows(table: Table, fields: dict[str, Any], skip: bool = True) -> Rows:
    rows = enumerate(zip(table.kept.tolist(), *fields.values(), strict=True))
    return [
        (_Place(table, n), dict(zip(fields, row, strict=True)))
        for n, (is_kept, *row) in rows
        if is_kept or not skip
    ]


def _needed(table: Table, name: str, others: Iterable[str]) -> str:
    if (column := table.find([name, *others])) is None:
        raise InputError(
            f"{table.name} has no column {name!r}. It has: {', '.join(table.columns)}."
        )
    return column


def _times(table: Table, column: str) -> list[float]:
    return table.times(column).values.tolist()


def _merge_visits(rewards: list[Any], visits: Iterable[Any], default: Any) -> list[int]:
    """Give each term's value to its first row, as the live bandit did. Gives the rows that are trials."""
    terms, trials = dict[str, list[int]](), list[list[int]]()
    for row, key, visit in visits:
        if key is None or visit == 1 or key not in terms:
            trials.append([])
            terms[key] = trials[-1]
        terms[key].append(row)
    for rows in trials:
        if len(rows) > 1 and (given := [rewards[row] for row in rows if rewards[row] is not None]):
            total = given[0]
            for reward in given[1:]:
                total = plus(total, reward)
            rewards[rows[0]] = (
                times(total, 1 / len(given))
                if default is None
                else plus(total, default, 1 - len(given))
            )
    return [rows[0] for rows in trials]


def _rewards(table: Table, config: Configuration, missing: bool) -> tuple[list[Any], list[str]]:
    """Each row's reward or None, and the columns that they came from."""
    if config.settings.objective is None:
        column, (low, high) = _needed(table, "reward", (*names.REWARD, *names.MONEY)), config.bounds
        rewards = table.numbers(column, missing=missing)
        if missing:
            outside = (rewards < low) | (rewards > high)
            table.require(~outside, column, f"is not from {low:g} to {high:g}, the reward_range")
        return [None if np.isnan(reward) else reward for reward in rewards.tolist()], [column]
    exported = {c.removeprefix(METRIC): c for c in table.columns if c.startswith(METRIC)}
    columns = {} if config.settings.metrics else dict(exported)
    columns |= {m: exported.get(m) or _needed(table, m, ()) for m in config.metrics}
    values = np.array([table.numbers(column, missing=missing) for column in columns.values()])
    is_empty = np.isnan(values).all(axis=0)
    for column, numbers in zip(columns.values(), values, strict=True):
        table.require(is_empty | ~np.isnan(numbers), column, "is empty, unlike other metrics")
    rows = zip(is_empty, values.T.tolist(), strict=True)
    return [None if empty else dict(zip(columns, row, strict=True)) for empty, row in rows], list(
        columns.values()
    )


def _feature_columns(table: Table, config: Configuration, taken: Any) -> dict[str, str]:
    """`export` writes context.NAME for a feature that is named like one of the log's columns."""
    if not config.contextual:
        return {}
    found = {name.removeprefix("context."): name for name in table.columns if name not in taken}
    if (features := config.settings.features) is None:
        return found
    return {name: found.get(name) or _needed(table, name, ()) for name in features}


def _texts(
    table: Table, column: str, allowed: list[str] | None = None, missing: bool = False
) -> list[Any]:
    """A name that differs from just one allowed one in its letter case is that one."""
    codes, values = table.categories(column, missing=missing)
    for code, value in enumerate(values if allowed else ()):
        alike = [name for name in allowed or () if name.casefold() == value.casefold()]
        if len(alike) == 1 or value in alike:
            values[code] = value if value in alike else alike[0]
        else:
            table.require(
                codes != code, column, "is unknown", suggestion(value, (allowed or [])[:20])
            )
    return [values[code] or None for code in codes]

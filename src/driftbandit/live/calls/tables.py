"""A frame or file as the rows that `imports` takes. An export is read as its columns say."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from driftbandit.errors import InputError, suggestion
from driftbandit.live.calls.imports import Rows
from driftbandit.live.configuration import Configuration
from driftbandit.live.export import METRIC, Export, first_visits, settled, term_values
from driftbandit.protocol.settings import AUTO
from driftbandit.tables import Table, names, read_table
from driftbandit.tables.observations import Observations
from driftbandit.tables.roles import Roles
from driftbandit.tables.text import listing
from driftbandit.tables.times import DAY
from driftbandit.tables.timing import has_time_of_day, read_times, time_columns

MAX_ROWS = 10**6
_ORDER_NAMES = ("idempotency_key", "order_id", "order", "order_number", "transaction_id")
_REWARDS = (*names.REWARD, *names.SUCCESSES, *names.MONEY)


@contextmanager
def _without_options() -> Iterator[None]:
    """The reader's advice names the options of commands, which a bandit's methods lack."""
    try:
        yield
    except InputError as error:
        fault, *advice = re.split(r"(?<=\.) (?=[A-Z][^.]* --[a-z])", str(error), maxsplit=1)
        remedy = (
            " Use UTF-8 and the manual's column names, with plain numbers, dates such as "
            "2024-01-31, and each period's own counts. Or pass the rows as mappings."
        )
        raise InputError(fault + remedy * bool(advice)) from None


@_without_options()
def orders(source: Any, config: Configuration) -> Rows:
    table = _read(source)
    used = [_needed(table, "key", names.USER), *_reward_columns(table, config).values()]
    fields: dict[str, Any] = {"key": _texts(table, used[0])}
    fields["reward"] = _rewards(_values(table, config, missing=False), table, config)
    if name := table.find(_ORDER_NAMES):
        fields["idempotency_key"] = _texts(table, name, missing=True)
    if found := time_columns(table, [c for c in table.columns if c not in (*used, name)])[0]:
        fields["time"] = _seconds(table, time := _only(table, "time", found))
        if not (has_time_of_day(table, time) or np.mod(fields["time"], DAY).any()):
            raise InputError(
                f"{table.name}: {time!r} has no time of day, so an order would seem to come before "
                "that day's visit. Give full times, or leave the column out to date them now."
            )
    return _rows(table, fields, np.flatnonzero(table.kept))


@_without_options()
def counts(source: Any, arms: list[str]) -> Rows:
    roles = _roles(_read(source))
    for role in {"time", "trials"} - roles.keys():
        raise _lacks(roles.table, role)
    return _counts(roles, arms, is_dated=True)


@_without_options()
def past(source: Any, arms: list[str], config: Configuration) -> Rows:
    """A row a decision, or counts. No reward means what silence counts as, or else no row."""
    table, time = _read(source), None
    if export := Export.of(table):
        arm, time = export.columns["arm"], export.columns["time"]
        if export.setting("minimize") and not config.settings.minimize:
            raise InputError(f"{table.name} holds costs, so this bandit needs minimize=True.")
    elif (config.contextual or config.settings.objective) and not table.find(["trials"]):
        arm = _needed(table, "arm", names.ARM)
        time = table.find(("time", "timestamp", "datetime", "date"))
    elif "trials" in (roles := _roles(table)):
        return _counts(roles, arms, is_dated=False)
    else:
        arm, time = roles["arm"], roles.get("time")
    fields: dict[str, Any] = {"arm": _texts(table, arm, arms)}
    if chance := table.find(["probability", "propensity"]):
        chances = table.numbers(chance)
        table.require((chances > 0) & (chances <= 1), chance, "is not above 0 and at most 1")
        fields["probability"] = chances.tolist()
    segment = export.columns.get("segment") if export else table.find(["segment"])
    if segment and (export or not config.contextual):
        fields["segment"] = _texts(table, segment, missing=True)
    if config.contextual:
        if export and "arm_features" in export:
            cells = _texts(table, export.columns["arm_features"], missing=True)
            fields["arm_features"] = [cell and json.loads(cell) for cell in cells]
        taken = arm, chance, time, *table.find_all(["id", "reward"])
        taken += tuple(_reward_columns(table, config).values())
        free = export.features if export else [c for c in table.columns if c not in taken]
        fields["context"] = _contexts(table, config, free)
        time = None if not export and time in (config.settings.features or ()) else time

    values = _values(table, config, missing=True)
    times = read_times(table, time, None, True).values if time else np.arange(len(table))
    silence = _silence(table, export, config, values)
    rows = np.flatnonzero(table.kept)[times[table.kept].argsort(kind="stable")]
    if export and "key" in export and "visit" in export and len(rows):
        keys, visits = table.identities(export.columns["key"]), export.numbers("visit")
        origins = first_visits(keys[rows], table.identities(arm)[rows], visits[rows], None)
        firsts, terms = np.unique(origins, return_inverse=True)
        for metric, default in zip(values, silence, strict=True):
            metric[rows[firsts]] = term_values(terms, metric[rows], default)
        rows = rows[firsts]
    if export and export.is_silent():
        surplus = export.numbers("reward") - export.silence(export.columns["reward"])
        rows = rows[settled(export, table.identities(arm), times, surplus)[0][rows]]
    values = np.where(np.isnan(values), silence[:, None], values)
    fields["reward"] = _rewards(values, table, config)
    return _rows(table, fields, rows[~np.isnan(values[:, rows]).any(axis=0)])


def _read(source: Any) -> Table:
    if len(table := read_table(source)) > MAX_ROWS:
        raise InputError(f"{table.name} may have at most {MAX_ROWS:,} rows.")
    return table


def _roles(table: Table) -> Roles:
    """The manual's own names mean what it says. Others are found as `diagnose` finds them."""
    options: dict[str, Any] = {role: table.find([role]) for role in ("trials", "segment")}
    if reward := table.find(["reward"]):
        options["reward"] = reward
        options |= {"summed": True, "cumulative": False} if options["trials"] else {}
    roles = Roles(table, options, ("trials", "segment", "reward"))
    roles.taken += table.find_all(["squares", "probability", "propensity"])
    roles.guess((*_REWARDS, "rate", "conversion_rate", "ctr", "cvr"))
    return roles


def _counts(roles: Roles, arms: list[str], is_dated: bool) -> Rows:
    table = roles.table
    found = Observations(
        roles, table.numbers(roles["reward"], missing=True), read_times, exact=True
    )
    rows = np.flatnonzero(table.kept).tolist()  # a row of no trials may revise earlier counts
    found.add_up()
    table.require(~np.isnan(found.rewards), roles["reward"], "has no value")
    fields: dict[str, Any] = {"arm": _texts(table, roles["arm"], arms)}
    assert found.trials is not None
    fields |= {"trials": found.trials.tolist(), "reward": np.nan_to_num(found.rewards).tolist()}
    if "time" in roles:
        fields["time"] = _seconds(table, roles["time"]) if is_dated else found.times.values.tolist()
    if squares := table.find(["squares"]):
        fields["squares"] = table.numbers(squares).tolist()
    if "segment" in roles:
        fields["segment"] = _texts(table, roles["segment"], missing=True)
    return _rows(
        table, fields, [row for row in rows if table.kept[row] or fields["arm"][row] in arms]
    )


class _Place(NamedTuple):
    """Only an error needs a row's number in its file, which takes a query."""

    table: Table
    row: int

    def __str__(self) -> str:
        return self.table.place(self.row)


def _rows(table: Table, fields: dict[str, Any], rows: Iterable[int]) -> Rows:
    return [(_Place(table, n), {name: cells[n] for name, cells in fields.items()}) for n in rows]


def _needed(table: Table, name: str, others: Iterable[str] = ()) -> str:
    if not (found := table.find_all([name, *others])):
        raise _lacks(table, name)
    return _only(table, name, found)


def _lacks(table: Table, name: str) -> InputError:
    return InputError(f"{table.name} has no column {name!r}. It has {listing(table.columns)}.")


def _only(table: Table, name: str, found: list[str]) -> str:
    if len(found) > 1 and table.find([name]) not in found:
        raise InputError(f"{table.name}: the {name} could be {listing(found)}. Name one {name!r}.")
    return found[0] if len(found) == 1 else str(table.find([name]))


def _seconds(table: Table, column: str) -> list[float]:
    times = table.times(column)
    if not (times.calendar or column in table.find_all(["time", "timestamp"])):
        raise InputError(f"{table.name}: {column!r} holds no dates. Write them as 2024-01-31.")
    return times.values.tolist()


def _reward_columns(table: Table, config: Configuration) -> dict[str, str]:
    """For each metric, or for the one reward."""
    if config.settings.objective is None:
        return {"reward": _needed(table, "reward", _REWARDS)}
    exported = {c.removeprefix(METRIC): c for c in table.columns if c.startswith(METRIC)}
    columns = {} if config.settings.metrics else dict(exported)
    return columns | {m: exported.get(m) or _needed(table, m) for m in config.metrics}


def _values(table: Table, config: Configuration, missing: bool) -> np.ndarray:
    """[metric, row], with NaN where a row has no reward."""
    columns, (low, high) = _reward_columns(table, config).values(), config.bounds
    values = np.array([table.numbers(column, missing=missing) for column in columns])
    for column, numbers in zip(columns, values, strict=True):
        is_whole = np.isnan(values).all(axis=0) | ~np.isnan(numbers)
        table.require(is_whole, column, "is empty, unlike other metrics")
        if missing and config.settings.objective is None:
            outside = (numbers < low) | (numbers > high)
            table.require(~outside, column, f"is not from {low:g} to {high:g}, the reward_range")
    return values


def _rewards(values: np.ndarray, table: Table, config: Configuration) -> list[Any]:
    if config.settings.objective is None:
        return values[0].tolist()
    metrics = _reward_columns(table, config)
    return [dict(zip(metrics, row, strict=True)) for row in values.T.tolist()]


def _silence(
    table: Table, export: Export | None, config: Configuration, values: np.ndarray
) -> np.ndarray:
    """What no reward counts as in each metric, or NaN. The bandit's own setting comes first."""
    columns, default = _reward_columns(table, config), config.default
    if export and export.is_silent() and config.settings.default_reward == AUTO:
        return np.array(list(map(export.silence, columns.values())))
    if config.may_be_silent and np.isnan(values).mean() > 0.5 and not (values == 0).all(0).any():
        default = config.zero
    if isinstance(default, dict):
        return np.array([default.get(metric, 0.0) for metric in columns], float)
    return np.full(len(columns), default, float)


def _contexts(table: Table, config: Configuration, free: list[str]) -> list[dict[str, Any]]:
    """`export` writes context.NAME for a feature that is named like one of the log's columns."""
    found, kinds = {name.removeprefix("context."): name for name in free}, config.settings.features
    features = {}
    for name in found if kinds is None else kinds:
        column, kind = found.get(name) or _needed(table, name), (kinds or {}).get(name)
        if kind == "number" if kind else table.is_numeric(column):
            features[name] = table.numbers(column).tolist()
        else:
            features[name] = _texts(table, column, kind if isinstance(kind, list) else None)
    return [{name: cells[row] for name, cells in features.items()} for row in range(len(table))]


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
            hint = suggestion(value, (allowed or [])[:20])
            table.require(codes != code, column, "is unknown", hint)
    return [values[code] or None for code in codes]

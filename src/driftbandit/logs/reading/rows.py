"""Makes a log of a table's rows, once the role of each column is known."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.limits import MAX_MAGNITUDE
from driftbandit.logs.log import Log
from driftbandit.logs.reading.columns import ROLES
from driftbandit.logs.reading.events import join_events, successes
from driftbandit.logs.reading.export import is_export, read_available
from driftbandit.logs.stored import settled
from driftbandit.tables.features import read_features
from driftbandit.tables.observations import Observations, placeholder_warning, read_names
from driftbandit.tables.roles import Roles, require_direction
from driftbandit.tables.timing import read_times

if TYPE_CHECKING:
    from driftbandit.protocol.settings import Settings

MIN_PROBABILITY = 1e-100  # so that squared weights stay finite


def read_rows(roles: Roles, features: list[str], waiting: "Settings | None") -> Log:
    """`waiting` holds a store's settings, if its log must end at the oldest pending decision."""
    table = roles.table
    rows = Observations(roles, _rewards(roles), read_times, exact=is_export(table))
    named = np.array(list(map(bool, rows.arms)))[rows.chosen]
    if "id" in roles:
        join_events(rows, named)
    table.require(named, roles["arm"], "is empty")
    _fill_missing(rows, roles.options.get("missing_reward"))
    rows.add_up()
    if waiting:
        rows.rewards = settled(table, rows.times.values, rows.rewards, waiting)
    table.leave_out(np.isnan(rows.rewards), "for having no reward")
    details, present = _details(rows, features), rows.present()
    arms = tuple(rows.arms[arm] for arm in np.flatnonzero(present))
    chosen = (np.cumsum(present, dtype=np.int32) - 1)[rows.chosen]
    if "arm_sets" in details:
        details["arm_sets"] = details["arm_sets"][:, present]
    details |= {"summed": rows.summed, "unit": table.units.get(roles["reward"], "").strip("%")}
    log = Log(table.name, arms, rows.times, chosen, rows.rewards, rows.trials, **details)
    log = log if table.kept.all() else log.take(table.kept)
    if roles.options.get("minimize"):  # costs in [0, 1] stay there
        trials, origin = 1 if log.trials is None else log.trials, float(log.reward_range == (0, 1))
        table.notes += placeholder_warning(log.rewards / trials)
        log = replace(log, rewards=origin * trials - log.rewards, cost_origin=origin)
    return replace(log, notes=tuple(table.notes))


def _rewards(roles: Roles) -> np.ndarray:
    table, column = roles.table, roles["reward"]
    if wanted := roles.options.get("success"):
        return successes(table, column, wanted)
    if not table.is_numeric(column):  # skipping most rows would be no way on
        row = int(np.isnan(table.peek(column).values).argmax())
        raise InputError(
            f"{table.fault(row, column, 'is not a number')} "
            "If the column names events, give the one that counts with --success VALUE, and with "
            "--id COLUMN what joins the rows of one decision."
        )
    advice = "If it marks a failure, write what that costs: leaving it out would flatter its arm."
    values = table.numbers(column, missing=True, advice=advice * ("minimize" in roles.options))
    table.require(~(np.abs(values) > MAX_MAGNITUDE), column, f"is above {MAX_MAGNITUDE:g} in size")
    require_direction(table, roles.options, column)
    return values


def _fill_missing(rows: Observations, missing: Any) -> None:
    """A row without trials needs no reward."""
    table, empty = rows.table, np.isnan(rows.rewards) & (rows.trials != 0)
    if missing is None:
        advice = "Give --missing-reward skip, or a number such as 0 (missing_reward= in Python)."
        table.require(~empty, rows.roles["reward"], "has no value", advice)
    elif missing != "skip":
        try:
            value = float(missing)
        except (TypeError, ValueError):
            value = np.nan
        if not abs(value) <= MAX_MAGNITUDE:
            raise InputError(f"--missing-reward must be skip or a number, not {missing!r}.")
        if count := int((empty & table.kept).sum()):
            table.notes.append(f"Counted {count:,} empty reward{'s' * (count > 1)} as {value:g}.")
        rows.rewards[empty] = value


def _details(rows: Observations, features: list[str]) -> dict[str, Any]:
    """The fields of a log that say how each decision was made, and for whom."""
    table, roles = rows.table, rows.roles
    details: dict[str, Any] = {"columns": {r: roles[r] for r in (*ROLES, *roles) if r in roles}}
    if column := roles.get("probability"):
        details["probabilities"] = chances = table.numbers(column)
        usable = (chances >= MIN_PROBABILITY) & (chances <= 1)
        table.require(usable, column, "is not a probability above 0 and at most 1")
    if column := roles.get("segment"):
        details["segments"], names = read_names(table, column, "segment", is_export(table))
        details["segment_names"] = tuple(names)
    if column := roles.get("key"):
        details["keys"] = table.identities(column)
    for role in roles.keys() & {"position", "visit"}:
        numbers = table.numbers(roles[role], missing=True, whole=True)
        details[f"{role}s"] = np.nan_to_num(numbers, nan=1).astype(int)
    if column := roles.get("arm_features"):
        details["arm_features"], texts = table.categories(column, missing=True)
        details["arm_feature_sets"] = tuple(texts)
    if column := roles.get("holdout"):
        details["holdout"] = table.numbers(column, missing=True) > 0
    if column := roles.get("available"):
        found = read_available(table, column, rows.chosen, rows.arms)
        details["available"], details["arm_sets"] = found
    if features:
        try:
            details["contexts"] = read_features(
                table, features, missing=not roles.options.get("context")
            )
            details["columns"]["context"] = ", ".join(features)
        except InputError as error:
            if roles.options.get("context"):
                raise
            table.notes.append(f"Did not use the context. {error} --context picks features.")
    return details

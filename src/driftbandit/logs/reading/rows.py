"""Makes a log of a table's rows, once the role of each column is known."""

from dataclasses import replace
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.limits import MAX_MAGNITUDE
from driftbandit.live.export import Export
from driftbandit.logs.log import Log
from driftbandit.logs.reading.columns import ROLES, ask_about_mix
from driftbandit.logs.reading.events import join_events, successes
from driftbandit.logs.reading.export import finished, read_available, silence_of
from driftbandit.tables.features import read_features
from driftbandit.tables.observations import Observations, placeholders, read_names
from driftbandit.tables.roles import Roles, require_direction
from driftbandit.tables.timing import read_times

MIN_PROBABILITY = 1e-100  # so that squared weights stay finite


def read_rows(roles: Roles, features: list[str], export: Export | None) -> Log:
    table, missing = roles.table, _missing(roles.options.get("missing_reward"))
    exact, export = bool(export), export if export and "reward_time" in export else None
    for option in ("trials", "id", "cumulative") if export else ():
        if roles.options.get(option) not in (None, False, "none"):
            raise InputError(f"--{option} does not apply to a bandit's own log.")
    rows = Observations(roles, _rewards(roles), read_times, exact=exact)
    named = np.array(list(map(bool, rows.arms)))[rows.chosen]
    if "id" in roles:
        join_events(rows, named)
    table.require(named, roles["arm"], "is empty")
    if not export:
        _fill_missing(rows, missing)
        rows.add_up()
    details = _details(rows, features, exact)
    details |= {"summed": rows.summed, "unit": table.units.get(roles["reward"], "").strip("%")}
    is_unasked = bool(features and not roles.options.get("context"))
    details["targeted"] = is_unasked or bool(export and export.setting("contextual"))
    arms = tuple(rows.arms)
    log = Log(table.name, arms, rows.times, rows.chosen, rows.rewards, rows.trials, **details)
    if roles.options.get("minimize"):  # costs in [0, 1] stay there
        known = table.kept & ~np.isnan(log.rewards)
        origin = float(known.any() and log.take(known).reward_range == (0, 1))
        trials = 1 if log.trials is None else log.trials
        log = replace(log, rewards=origin * trials - log.rewards, cost_origin=origin)
    if export:
        log = finished(log, export, silence_of(export, rows, missing))
    elif log.probabilities is None:
        ask_about_mix(roles, log)
    table.leave_out(np.isnan(log.rewards), "for having no reward")
    present = rows.present()
    return replace(
        log,
        arms=tuple(arms[arm] for arm in np.flatnonzero(present)),
        chosen=(np.cumsum(present, dtype=np.int32) - 1)[log.chosen],
        arm_sets=None if log.arm_sets is None else log.arm_sets[:, present],
        notes=tuple(table.notes),
    ).take(slice(None) if table.kept.all() else table.kept)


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


def _missing(given: Any) -> float | str | None:
    try:
        if given in (None, "skip") or abs(given := float(given)) <= MAX_MAGNITUDE:
            return given
    except (TypeError, ValueError):
        pass
    raise InputError(f"--missing-reward must be skip or a number, not {given!r}.")


def _fill_missing(rows: Observations, missing: float | str | None) -> None:
    """A row without trials needs no reward."""
    table, column = rows.table, rows.roles["reward"]
    if rows.options.get("minimize") and (marked := placeholders(rows.rewards)).any():
        advice = "Give what a failure costs with --missing-reward NUMBER, or --missing-reward skip."
        table.require(~marked | (missing is not None), column, "seems to mark a failure", advice)
        rows.rewards[marked] = np.nan
    empty = np.isnan(rows.rewards) & (rows.trials != 0)
    if missing is None:
        advice = (
            "Give --missing-reward 0 if that means no success, or another number, or "
            "--missing-reward skip if it is unknown (missing_reward= in Python)."
        )
        table.require(~empty, column, "has no value", advice)
    elif missing != "skip":
        if count := int((empty & table.kept).sum()):
            table.notes.append(f"Counted {count:,} empty reward{'s' * (count > 1)} as {missing:g}.")
        rows.rewards[empty] = missing


def _details(rows: Observations, features: list[str], exact: bool) -> dict[str, Any]:
    """The fields of a log that say how each decision was made, and for whom."""
    table, roles = rows.table, rows.roles
    details: dict[str, Any] = {"columns": {r: roles[r] for r in (*ROLES, *roles) if r in roles}}
    if column := roles.get("probability"):
        details["probabilities"] = chances = table.numbers(column)
        usable = (chances >= MIN_PROBABILITY) & (chances <= 1)
        table.require(usable, column, "is not a probability above 0 and at most 1")
    if column := roles.get("segment"):
        details["segments"], names = read_names(table, column, "segment", exact)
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

"""Decides which column of a user's table plays which role in a log."""

from typing import Any

import numpy as np
from scipy import special

from driftbandit.errors import InputError
from driftbandit.live.export import METRIC, Export
from driftbandit.logs.log import Log
from driftbandit.tables import Table, names
from driftbandit.tables.roles import Roles, group_means
from driftbandit.trends.bins import ratio

ROLES = ("time", "arm", "reward", "trials", "probability", "segment", "key", "id")
_EXPORTED = (
    *("time", "arm", "probability", "reward", "segment", "key"),
    *("position", "holdout", "available", "visit", "arm_features"),
)
_MOST_SEGMENTS = 50  # in the first rows of a column that is only called "segment"
_MOST_MIXED = 10**6  # rows, in which other columns are searched for a reversal
_FEW_IDS = 30  # a column with fewer values names campaigns or the like, and not users


def choose_columns(
    table: Table, options: dict[str, Any], export: Export | None, with_probabilities: bool
) -> tuple[Roles, list[str]]:
    """The columns that the user named, with guesses for the others, and the features."""
    reward = options.get("reward", "reward")
    if (metric := table.find([METRIC + str(reward)])) and reward != "reward":
        options["reward"] = metric if export or not table.find([reward]) else reward
    roles = Roles(table, options, ROLES)
    features = [table.column(name, "--context") for name in options.get("context", ())]
    if export:
        roles.taken += names.INDEX
        features = features or roles.free(export.features)
        for role in _EXPORTED:
            roles.pick(role, [export.columns[role]] if role in export else [])
        is_objective = roles.get("reward") == export.columns["reward"]
        if is_objective and export.setting("minimize") and not options.get("maximize"):
            options["minimize"] = True
    else:
        roles.taken += (c for c in table.columns if c.startswith((METRIC, "context.")))
        roles.taken += ("reward_time", "arm_features")
        chances = table.find_all(names.PROBABILITY)
        if not with_probabilities:  # they only weigh the rows, so a faulty column is no fault
            chances = [c for c in chances if (abs(table.peek(c).values - 0.5 - 1e-12) <= 0.5).all()]
        roles.pick("probability", chances)
        few = [
            c for c in table.find_all(["segment"]) if len(set(table.sample(c))) <= _MOST_SEGMENTS
        ]
        roles.pick("segment", few)
        roles.guess(names.REWARD + names.SUCCESSES)
        roles.taken += features
        is_readable = options.get("success") or table.is_numeric(roles["reward"])
        if is_readable and roles.is_open("key") and not {"id", "trials"} & roles.keys():
            _find_key(roles)
        roles.note_unused()
    if leaked := {roles.get("arm"), roles.get("reward")} & set(features):
        raise InputError(f"--context: {leaked.pop()!r} is not known before the decision is made.")
    if "id" in roles and "trials" in roles:
        raise InputError("--id joins rows of single events, so it cannot go with --trials.")
    if options.get("success") and options.get("summed"):
        raise InputError("Give only one of --success and --summed.")
    return roles, features


def ask_about_mix(roles: Roles, log: Log) -> None:
    """The arm that leads overall may trail in every part of the traffic: Simpson's paradox."""
    table, n_arms = roles.table, len(log.arms)
    if not roles.is_open("segment") or "id" in roles or len(table) > _MOST_MIXED:
        return
    kept = table.kept & ~np.isnan(log.rewards)
    sums, trials = np.where(kept, log.rewards, 0), kept * (1 if log.trials is None else log.trials)
    mean = float(ratio(sums.sum(), trials.sum()))
    variance = ratio((sums - mean * trials) ** 2, trials).sum() / max(kept.sum(), 1)
    variance = variance if log.trials is None or log.summed else mean * (1 - mean)

    def leads(parts: np.ndarray, leader: int | None = None) -> tuple[int, np.ndarray]:
        """In standard errors, within the parts."""
        cells, size = parts * n_arms + log.chosen, (parts.max() + 1) * n_arms
        n, total = (np.bincount(cells, x, size).reshape(-1, n_arms) for x in (trials, sums))
        leader = int(ratio(total[0] + 20 * mean, n[0] + 20).argmax()) if leader is None else leader
        weights, means = ratio(n * n[:, [leader]], n + n[:, [leader]]), ratio(total, n)
        gaps = (weights * (means[:, [leader]] - means)).sum(axis=0)
        return leader, ratio(gaps, np.sqrt(weights.sum(axis=0) * variance))

    leader, overall = leads(np.zeros(len(table), int))
    flags = [column for column in roles.free()[:100] if names.has(column, names.STATUS)]
    for column in dict.fromkeys([*roles.labels(), *flags]):
        if (parts := table.identities(column) + 1).max() > _MOST_SEGMENTS:
            continue
        if (reversed_ := (overall > 2) & (leads(parts, leader)[1] < -2)).any():
            raise InputError(
                f"{table.name}: {log.arms[leader]!r} does best overall, but "
                f"{log.arms[reversed_.argmax()]!r} does better for the same {column!r}. Give "
                f"--segment {column!r} to compare like with like, --where to keep one value, or "
                "--segment none to pool them all."
            )


def _find_key(roles: Roles) -> None:
    """A user who returns is one unit. Any other id that repeats may be a user, or a decision."""
    table, reward = roles.table, roles["reward"]
    users, ids = (roles.free(table.find_all(usual)) for usual in (names.USER, names.ID))
    others = [column for column in roles.free() if names.words(column)[-1:] == ["id"]]
    kinds = roles.free(table.find_all(["event", "event_name", "event_type"]))
    are_events = any(len(set(table.sample(column))) > 1 for column in kinds)
    are_events |= bool(roles.options.get("success")) and names.has(reward, names.EVENT)
    for column in dict.fromkeys([*ids, *users, *others]):
        codes = table.identities(column, in_file=column in ids)
        repeats = np.count_nonzero(codes >= 0) - codes.max() - 1
        if not repeats or (column not in users and not are_events and repeats < len(table) / 20):
            continue
        if column in users and not are_events:
            roles["key"] = column
            table.notes.append(f"Each {column!r} counts as one user. --key none ignores it.")
            return
        if column in ids + users or (
            codes.max() >= _FEW_IDS and (are_events or _alike(roles, codes))
        ):
            raise InputError(
                f"{table.name}: the same {column!r} appears in several rows. Give --id {column!r} "
                "if they are the events of one decision, such as a view and its click, --key "
                f"{column!r} if they are one user's decisions, or --key none if they are unrelated."
            )


def _alike(roles: Roles, codes: np.ndarray) -> bool:
    """Whether the rewards of one id are more alike than chance and the arms explain: an F-test."""
    rewards, arms = roles.table.peek(roles["reward"]).values, roles.table.identities(roles["arm"])
    rows = np.isfinite(rewards) & (codes >= 0) & (arms >= 0)
    errors = rewards[rows] - group_means(arms[rows], rewards[rows])
    means, count = group_means(codes[rows], errors), len(np.unique(codes[rows]))
    if not (errors.any() and 1 < count < len(errors)):
        return False
    share = min(1.0, means @ means / (errors @ errors))
    return bool(special.betainc((len(errors) - count) / 2, (count - 1) / 2, 1 - share) < 1e-4)

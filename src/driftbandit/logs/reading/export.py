"""A live bandit's own log, whose decisions may still be waiting for their rewards."""

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np

from driftbandit.errors import InputError
from driftbandit.evidence.results import Experiment
from driftbandit.live.export import Export, delays_of, first_visits, settled, term_values
from driftbandit.logs.log import Log
from driftbandit.logs.results import clock, tabulated
from driftbandit.logs.units import Units
from driftbandit.tables import Table
from driftbandit.tables.observations import Observations

UNSURE = (
    "outcomes still come as late as any decision has waited, so slow arms look worse than they are"
)


def silence_of(export: Export, rows: Observations, missing: float | str | None) -> float:
    """What a decision without a reward counts as, or NaN if it is left out."""
    table, column = export.table, rows.roles["reward"]
    if isinstance(missing, float):
        return missing
    if export.is_silent():
        if missing:
            raise InputError(
                f"--missing-reward skip: in {table.name}, silence counts as a reward, so skipping "
                "it would leave only the successes. Leave the option out."
            )
        return export.silence(column)
    rewards = rows.rewards[table.kept]
    is_sparse = 2 * np.isnan(rewards).sum() > len(rewards) and (rewards > 0).any()
    if is_sparse and not (missing or (rewards <= 0).any() or rows.options.get("minimize")):
        raise InputError(
            f"{table.name}: most decisions have no reward, and none has 0. Give --missing-reward 0 "
            "if only successes were reported, or --missing-reward skip if the rest are unknown."
        )
    return math.nan


def finished(log: Log, export: Export, silence: float) -> Log:
    """The decisions whose outcomes are in, with the table of evidence of all.

    `log` has every row of the export, and NaN for no reward.
    """
    table, units = export.table, Units.of(log)
    default = units.shown(silence)  # which turns a cost both ways
    surplus = log.rewards - np.nan_to_num(default)
    experiment, doubt = _experiment(log, export, default), ""
    if not math.isnan(silence):
        kept, is_sure = settled(export, log.chosen, log.times.values, surplus)
        if not kept.any():
            raise InputError(f"{table.name}: no decision has yet had the time to get its reward.")
        table.notes.append(f"A decision without a reward counts as {silence:g}.")
        if waiting := np.count_nonzero(table.kept & ~kept):
            table.notes.append(
                f"The latest {waiting:,} decisions may still get their rewards. They count only in "
                "the comparison of the arms, as far as their outcomes have come."
            )
        if not is_sure:
            table.notes.append(f"Warning: {UNSURE}. Only the comparison of the arms allows for it.")
        table.kept, doubt = kept, "" if is_sure else "the log's outcomes are still coming"
        log = replace(log, rewards=np.where(np.isnan(surplus), default, log.rewards))
    return replace(log, experiment=experiment, doubt=doubt)


def _experiment(log: Log, export: Export, default: float) -> Experiment | None:
    """As the live bandit has it: a sticky key's term is one trial."""
    table, is_silent = export.table, not math.isnan(default)
    if not log.times.calendar:
        return None
    rows = np.flatnonzero(table.kept)[log.times.values[table.kept].argsort(kind="stable")]
    is_objective = log.columns["reward"] == export.columns["reward"]
    metrics = export.metrics if is_objective else {}
    columns = [log.rewards, *(table.numbers(c, missing=True) for c in metrics.values())]
    silence = [default, *(export.silence(c) if is_silent else default for c in metrics.values())]
    log, is_news = log.take(rows), np.abs(log.rewards - default) > 0 if is_silent else True
    heard = np.where(is_news, export.times("reward_time"), np.nan)[rows]
    firsts = terms = np.arange(len(rows))
    if log.keys is not None and log.visits is not None:
        origins = first_visits(log.keys, log.chosen, log.visits, log.positions)
        firsts, terms = np.unique(origins, return_inverse=True)
    outcomes = [term_values(terms, x[rows], s) for x, s in zip(columns, silence, strict=True)]
    np.fmin.at(first_heard := np.full(len(firsts), np.nan), terms, heard)
    is_contextual = bool(export.setting("contextual"))
    trials = replace(log.take(firsts), rewards=outcomes[0])
    if table.selected and not is_contextual:  # a part of the rows need not match the probabilities
        trials = replace(trials, probabilities=None)
    strata = tabulated(trials, outcomes, silence, weighted=is_contextual)
    window = export.setting("expire_after", math.inf) + export.setting("sticky_for")
    for evidence in strata.values():
        evidence.window = window
    east = clock(log)[-1] - log.times.values[-1]
    now, baseline = export.now() + east, export.text("baseline")
    delays = delays_of(trials.chosen, clock(trials), first_heard + east, len(log.arms), now, window)
    paused = np.array(log.arms)[_listed(export.text("paused") or "[]", log.arms)].tolist()
    baseline = baseline if baseline in log.arms else min(log.arms)
    paused *= len(paused) < len(log.arms)
    return Experiment(log.arms, strata, delays, now, baseline, [*metrics], paused, is_contextual)


def read_available(
    table: Table, column: str, chosen: np.ndarray, arms: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """A code for each row's set of arms, and [set, arm]. An empty cell allows every arm."""
    codes, texts = table.categories(column, missing=True)
    sets = np.array([_listed(text, arms) for text in texts])
    table.require(sets[codes, chosen], column, "is not a JSON list that holds the chosen arm")
    return codes, sets


def _listed(text: str, arms: Any) -> list[bool]:
    try:
        listed = set(map(str, json.loads(text))) if text else set(arms)
    except (ValueError, TypeError, RecursionError):
        listed = set()
    return [arm in listed for arm in arms]

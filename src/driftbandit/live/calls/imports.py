"""Rows as warehouses have them: a night's orders, counts by day and arm, and a warm start.

Call these atomically, so that a bad row changes nothing.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from driftbandit.errors import Conflict, ExpiredDecision, InputError, UnknownDecision
from driftbandit.live.calls import keys, outcomes
from driftbandit.live.calls.requests import check_room_for_segments
from driftbandit.live.configuration import check_arm
from driftbandit.live.features import check_features, inferred
from driftbandit.live.ledger.ledger import COUNTS, RECEIPT
from driftbandit.live.state.journal import Journal, log
from driftbandit.live.state.state import plain_digest
from driftbandit.protocol import events
from driftbandit.protocol.events import Counts, Details
from driftbandit.protocol.requests import CountRow, OrderRow, PastRow
from driftbandit.protocol.values import shown

Rows = list[tuple[Any, Any]]  # each with its place, as an error names it
DAY_AHEAD = 86_400.0  # a date without a zone may begin so far ahead of the clock


def reward_keys(journal: Journal, rows: Rows, wait: bool) -> int:
    """An order of someone who saw no arm is passed over, and counted as unmatched once."""
    state, checked = journal.state, list[Any]()
    for place, fields in rows:
        with naming(place):
            row = OrderRow.of(fields)
            when = journal.now if row.time is None else outcomes.happened(journal, row.time)
            checked.append((when, len(checked), place, row))
    names = _names(journal, [row for *_, row in checked])
    orders: list[Any] = [(*order, name) for order, name in zip(checked, names, strict=True)]
    digests = [state.digest(row.key) for *_, row, _ in orders]
    receipts = [
        outcomes.receipt_key(journal, plain_digest(row.key), name) for *_, row, name in orders
    ]
    marks = [state.digest(f"unmatched\0{receipt}") for receipt in receipts]
    journal.ledger.read_ahead(state, (), [*digests, *receipts, *marks])
    new = unknown = 0
    for when, number, place, row, name in sorted(orders):
        with naming(place):
            try:
                new += outcomes.reward_key(journal, row.key, row.reward, name, when, wait)
            except (UnknownDecision, outcomes.NothingToRefund):
                unknown += not journal.ledger.get(RECEIPT, marks[number])
                journal.ledger.put(RECEIPT, marks[number], True, journal.now)
            except ExpiredDecision:  # it is counted as refused
                pass
    if unknown:
        journal.write(events.Unmatched(journal.now, unknown))
        if unknown == len(orders):
            log.warning("None of these %d orders has a key that had seen an arm by then.", unknown)
    return new


def _names(journal: Journal, rows: list[Any]) -> Iterator[str]:
    """An order without a name is known by its content and, without a time, by its job and term."""
    contents = [json.dumps([row.key, row.time, row.reward], sort_keys=True) for row in rows]
    job, seen = plain_digest("".join(sorted(contents))), Counter[str]()
    for row, content in zip(rows, contents, strict=True):
        if row.time is None and not row.idempotency_key:
            person = keys.person_of(journal, journal.state.digest(row.key))[1]
            term = keys.term_at(person, journal.now)
            content += f"{job}{term and term.trial.number}"
        seen[content] += 1
        yield row.idempotency_key or plain_digest(f"{content}{seen[content]}")


def record_counts(journal: Journal, rows: Rows) -> int:
    """Gives the number of rows that were new or revised."""
    state, config, places, changed = journal.state, journal.state.config, dict[str, Any](), []
    if rows and (config.settings.objective or config.contextual):
        kind = "metrics" if config.settings.objective else "contexts"
        raise InputError(f"This bandit needs each decision's {kind}, which counts do not have.")
    segments: set[str] = set()
    for place, fields in rows:
        with naming(place):
            row = CountRow.of(fields)
            check_arm("arm", row.arm, state.arms)
            _check_counts(journal, row)
            if row.segment and row.segment not in state.learning.segments.by_name:
                segments.add(row.segment)
                check_room_for_segments(state, len(segments))
            time = journal.now if row.time is None else row.time
            name = json.dumps([row.time, row.arm, state.arms[row.arm].added, row.segment])
            first = places.setdefault(key := state.digest(f"counts\0{name}"), place)
            if first is not place and row.time is not None:
                raise Conflict(f"{first} has the same time and arm. Add such rows together first.")
            counts = Counts(row.trials, row.reward, row.squares)
            before = None if row.time is None else journal.ledger.get(COUNTS, key)
            if before is None or tuple(before) != counts:
                changed.append([time, row.arm, row.segment, counts, before])
                journal.ledger.put(COUNTS, key, counts, journal.now)
    if changed:
        journal.write(events.Counted(journal.now, sorted(changed, key=lambda row: row[0])))
    return len(changed)


def warm_start(journal: Journal, rows: Rows) -> None:
    counts = [row for row in rows if isinstance(row[1], Mapping) and "trials" in row[1]]
    if counts and len(counts) < len(rows):
        raise InputError(f"{counts[0][0]} has trials, so every row must.")
    record_counts(journal, counts)
    for place, row in () if counts else rows:
        with naming(place):
            if isinstance(row, tuple | list) and len(row) == 2:
                row = {"arm": row[0], "reward": row[1]}
            if not isinstance(row, Mapping):
                raise InputError(f"expected (arm, reward) or a mapping, not {shown(row)}.")
            _import(journal, PastRow.of(row))
    journal.write(events.Ticked(journal.now, True))


def _check_counts(journal: Journal, row: Any) -> None:
    if row.time is not None and row.time > journal.now + DAY_AHEAD:
        raise InputError("time is in the future.")
    if not row.trials and row.reward:
        raise InputError(f"reward is {row.reward:g}, but there are no trials.")
    if row.trials:
        journal.state.config.check_range(row.reward / row.trials, "reward over trials")
        if row.squares is not None and row.squares * row.trials < row.reward**2 * (1 - 1e-6):
            raise InputError("squares is too small to be the sum of these rewards' squares.")


def _import(journal: Journal, row: Any) -> None:
    state, implied = journal.state, dict[str, Any]()
    config, settings = state.config, state.settings
    check_arm("arm", row.arm, state.arms)
    value = config.reward(row.reward)
    if isinstance(value, dict) and settings.metrics is None:
        implied["metrics"] = list(value)
    if row.segment is not None and row.segment not in state.learning.segments.by_name:
        check_room_for_segments(state, 1)
    context = arm_features = None
    if config.contextual:
        standing = (settings.arm_features or {}).get(row.arm)
        arm_features = ({row.arm: standing} if standing else {}) | (row.arm_features or {})
        if row.context is None and (settings.features or not arm_features):
            raise InputError(f"context is missing, and {config.policy.name} needs one.")
        if (context := row.context) and settings.features is None:
            implied["features"] = inferred(context)
        if arm_features and settings.arm_feature_kinds is None:
            implied["arm_feature_kinds"] = inferred(next(iter(arm_features.values())))
    if implied:
        config.changed(implied).check(state.arms)
        journal.write(events.Configured(journal.now, implied))
    if context:
        check_features("context", context, state.settings.features)
    if kinds := state.settings.arm_feature_kinds:
        for name in (row.arm, *(arm_features or ())):
            check_features(f"arm_features.{name}", (arm_features or {}).get(name, {}), kinds)
    details = Details(row.segment, context=context, arm_features=arm_features or None)
    probability = row.probability or 1 / len(state.arms)
    journal.write(events.Imported(journal.now, row.arm, value, probability, details))


@contextmanager
def naming(place: Any) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
